//! Charts as SVG.

use itertools::Itertools;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::one_line;
use crate::format::significant;

/// The Okabe–Ito colours, which stay apart for colour-blind readers.
const PALETTE: [(u8, u8, u8); 8] = [
    (0, 114, 178),
    (213, 94, 0),
    (0, 158, 115),
    (204, 121, 167),
    (230, 159, 0),
    (86, 180, 233),
    (0, 0, 0),
    (135, 125, 20),
];
const GAP: RGBColor = RGBColor(140, 140, 140);
const FONT: &str = "Helvetica, Arial, sans-serif";
/// The library rounds to whole units, so a pixel is this many of them.
const PX: i32 = 8;
const PANEL: (u32, u32) = (430 * PX as u32, 340 * PX as u32);
const LEGEND: u32 = 170 * PX as u32;
const THIN: u32 = PX as u32;
const THICK: u32 = 7 * THIN / 4;

pub enum Mark {
    /// With the index of its colour. It breaks where y is not finite.
    Line(usize, Vec<(f64, f64)>),
    Dashed(usize, Vec<(f64, f64)>),
    /// Points with the half-width of their error bars.
    Points(usize, Vec<(f64, f64, f64)>),
    /// A grey band from −y to y.
    Band(f64),
    /// A filled outline, and its shade from −1 to 1.
    Region(f64, Vec<(f64, f64)>),
    /// Opposite corners of a box in which there is no value.
    Gap([(f64, f64); 2]),
}

#[derive(Default)]
pub struct Panel {
    pub x_label: String,
    pub y_label: String,
    /// Whether x is a base-2 logarithm, to be labelled with the number itself.
    pub x_is_log: bool,
    /// Without a margin around the marks.
    pub is_tight: bool,
    pub marks: Vec<Mark>,
    /// Further points that the axes must reach.
    pub in_view: Vec<(f64, f64)>,
}

pub enum Key {
    Colour(usize),
    Shade(f64),
    Gap,
}

fn colour(index: usize) -> RGBColor {
    let (red, green, blue) = PALETTE[index % PALETTE.len()];
    RGBColor(red, green, blue)
}

/// From blue through white to red.
fn shade(level: f64) -> RGBColor {
    let (red, green, blue) = PALETTE[usize::from(level > 0.0)];
    let mix = |channel: u8| (250.0 - (250.0 - f64::from(channel)) * level.abs()) as u8;
    RGBColor(mix(red), mix(green), mix(blue))
}

type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// Panels two abreast, with one legend.
pub fn svg(panels: &[Panel], legend: &[(Key, String)]) -> String {
    let (rows, columns) = (panels.len().div_ceil(2).max(1), panels.len().clamp(1, 2));
    let (mut text, width, height) = (String::new(), PANEL.0 * columns as u32, PANEL.1 * rows as u32);
    let draw = |root: DrawingArea<SVGBackend, Shift>| -> Drawn {
        root.fill(&WHITE)?;
        let (plots, side) = root.split_horizontally(width);
        panels.iter().zip(plots.split_evenly((rows, columns))).try_for_each(|(panel, area)| panel.draw(&area))?;
        let step = (290 / legend.len().max(1) as i32).min(22) * PX;
        for ((key, label), y) in legend.iter().zip((0..).map(|row| 24 * PX + row * step)) {
            let swatch =
                |colour: RGBColor| Rectangle::new([(4 * PX, y - step / 2), (26 * PX, y + step / 2)], colour.filled());
            match key {
                Key::Colour(index) => {
                    side.draw(&PathElement::new([(4 * PX, y), (26 * PX, y)], colour(*index).stroke_width(3 * THIN)))?
                }
                Key::Shade(level) => side.draw(&swatch(shade(*level)))?,
                Key::Gap => side.draw(&swatch(GAP))?,
            }
            side.draw(&Text::new(
                one_line(label).chars().take(22).collect::<String>(),
                (32 * PX, y),
                TextStyle::from((FONT, 16 * PX)).pos(Pos::new(HPos::Left, VPos::Center)),
            ))?;
        }
        root.present()
    };
    draw(SVGBackend::with_string(&mut text, (width + LEGEND, height)).into_drawing_area())
        .expect("drawing to memory cannot fail");
    let size = |unit: u32| format!("width=\"{}\" height=\"{}\"", (width + LEGEND) / unit, height / unit);
    text.replacen(&size(1), &size(THIN), 1)
}

impl Panel {
    /// Gives the panels the same ranges.
    pub fn share_scale(panels: &mut [Self]) {
        let points = panels.iter().flat_map(Self::points).collect_vec();
        panels.iter_mut().for_each(|panel| panel.in_view.clone_from(&points));
    }

    fn points(&self) -> impl Iterator<Item = (f64, f64)> {
        self.marks.iter().flat_map(|mark| match mark {
            Mark::Line(_, points) | Mark::Dashed(_, points) | Mark::Region(_, points) => points.clone(),
            Mark::Points(_, points) => points.iter().flat_map(|(x, y, bar)| [(*x, y - bar), (*x, y + bar)]).collect(),
            Mark::Gap(corners) => corners.to_vec(),
            Mark::Band(y) => vec![(f64::NAN, -y), (f64::NAN, *y)],
        })
    }

    fn ranges(&self) -> [std::ops::Range<f64>; 2] {
        let (xs, ys): (Vec<f64>, Vec<f64>) =
            self.points().chain(self.in_view.iter().copied()).filter(|(_, y)| y.is_finite()).unzip();
        [xs, ys].map(|values| {
            let (low, high) =
                values.into_iter().filter(|value| value.is_finite()).minmax().into_option().unwrap_or((0.0, 1.0));
            let margin = if high - low <= 1e-13 * high.abs() {
                0.01 * high.abs().max(1.0)
            } else {
                (high - low) * if self.is_tight { 0.0 } else { 0.04 }
            };
            low - margin..high + margin
        })
    }

    fn draw(&self, area: &DrawingArea<SVGBackend, Shift>) -> Drawn {
        let [xs, ys] = self.ranges();
        // The chart runs over offsets in round units, so that its ticks are round whatever the scale.
        let [(x_origin, x_unit), (y_origin, y_unit)] = [&xs, &ys].map(|range| {
            let unit = 10f64.powf((range.end - range.start).log10().floor());
            ((range.start / (10.0 * unit)).trunc() * 10.0 * unit, unit)
        });
        let place = |(x, y): (f64, f64)| ((x - x_origin) / x_unit, (y - y_origin) / y_unit);
        let tick = |value: f64, unit: f64| {
            significant(if value.abs() < 1e-6 * unit { 0.0 } else { value }, 13).replace('-', "−")
        };
        let (low, high) = (place((xs.start, ys.start)), place((xs.end, ys.end)));
        let mut chart = ChartBuilder::on(area)
            .margin(12 * PX)
            .x_label_area_size(44 * PX)
            .y_label_area_size(68 * PX)
            .build_cartesian_2d(low.0..high.0, low.1..high.1)?;
        let x_tick = |x: &f64| {
            if self.x_is_log {
                significant((x_origin + x * x_unit).exp2(), 3)
            } else {
                tick(x_origin + x * x_unit, x_unit)
            }
        };
        let mut mesh = chart.configure_mesh();
        mesh.disable_mesh()
            .x_labels(if x_origin.abs() > 1e3 * x_unit { 3 } else { 8 })
            .y_labels(8)
            .label_style((FONT, 15 * PX))
            .axis_desc_style((FONT, 17 * PX))
            .axis_style(BLACK.stroke_width(THIN))
            .set_all_tick_mark_size(5 * PX);
        mesh.x_label_formatter(&x_tick)
            .y_label_formatter(&|y| tick(y_origin + y * y_unit, y_unit))
            .x_desc(one_line(&self.x_label))
            .y_desc(one_line(&self.y_label))
            .draw()?;
        let runs = |points: &[(f64, f64)]| {
            points
                .split(|(x, y)| !(x.is_finite() && y.is_finite()))
                .map(|run| run.iter().copied().map(place).collect_vec())
                .collect_vec()
        };
        for mark in &self.marks {
            match mark {
                Mark::Line(index, points) => chart.draw_series(
                    runs(points).into_iter().map(|run| PathElement::new(run, colour(*index).stroke_width(THICK))),
                )?,
                Mark::Dashed(index, points) => {
                    chart.draw_series(runs(points).into_iter().flat_map(|run| {
                        DashedLineSeries::new(run, 6 * PX, 4 * PX, colour(*index).stroke_width(THICK))
                    }))?
                }
                Mark::Band(y) => chart.draw_series([Rectangle::new(
                    [place((xs.start, -y)), place((xs.end, *y))],
                    BLACK.mix(0.1).filled(),
                )])?,
                Mark::Gap(corners) => chart.draw_series([Rectangle::new(corners.map(place), GAP.filled())])?,
                Mark::Region(level, outline) => {
                    chart.draw_series(runs(outline).into_iter().map(|run| Polygon::new(run, shade(*level).filled())))?
                }
                Mark::Points(index, points) => {
                    chart.draw_series(points.iter().map(|(x, y, bar)| {
                        PathElement::new(
                            [place((*x, y - bar)), place((*x, y + bar))],
                            colour(*index).stroke_width(THIN),
                        )
                    }))?;
                    chart.draw_series(
                        points.iter().map(|(x, y, _)| Circle::new(place((*x, *y)), 3 * PX, colour(*index).filled())),
                    )?
                }
            };
        }
        if ys.contains(&0.0) && !self.is_tight {
            chart.draw_series([PathElement::new(
                [place((xs.start, 0.0)), place((xs.end, 0.0))],
                BLACK.mix(0.35).stroke_width(THIN),
            )])?;
        }
        Ok(())
    }
}
