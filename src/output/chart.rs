//! Charts as SVG.

use itertools::Itertools;
use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::legend::{Key, Legend};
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
pub const GAP: RGBColor = RGBColor(140, 140, 140);
pub const FONT: &str = "Helvetica, Arial, sans-serif";
/// The library rounds to whole units, so a pixel is this many of them.
pub const PX: i32 = 8;
const PANEL: (u32, u32) = (430 * PX as u32, 340 * PX as u32);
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
    /// A thin line across the panel at this height.
    Rule(f64),
    /// A filled outline, and its shade from −1 to 1.
    Region(f64, Vec<(f64, f64)>),
    /// Opposite corners of a box in which there is no value.
    Gap([(f64, f64); 2]),
}

#[derive(Default)]
pub struct Panel {
    pub title: String,
    pub x_label: String,
    pub y_label: String,
    /// Whether x is a base-2 logarithm, to be labelled with the number itself.
    pub x_is_log: bool,
    /// Where to label the x axis, in place of round values.
    pub x_ticks: Vec<f64>,
    /// Whether each colour has its own dashes and marker too, for print and for curves that coincide.
    pub is_patterned: bool,
    /// Without a margin around the marks.
    pub is_tight: bool,
    pub marks: Vec<Mark>,
    /// Further points that the axes must reach.
    pub in_view: Vec<(f64, f64)>,
}

pub fn colour(index: usize) -> RGBColor {
    let (red, green, blue) = PALETTE[index % PALETTE.len()];
    RGBColor(red, green, blue)
}

/// From blue through white to red.
pub fn shade(level: f64) -> RGBColor {
    let (red, green, blue) = PALETTE[usize::from(level > 0.0)];
    let mix = |channel: u8| (250.0 - (250.0 - f64::from(channel)) * level.abs()) as u8;
    RGBColor(mix(red), mix(green), mix(blue))
}

pub type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// A line through pixels, in the dashes of this pattern. The first is solid.
pub fn draw_line(area: &Area, pixels: Vec<(i32, i32)>, pattern: usize, colour: RGBColor) -> Drawn {
    const DASHES: [(i32, i32); 5] = [(0, 0), (7, 4), (2, 3), (13, 4), (4, 7)];
    match (DASHES[pattern % DASHES.len()], colour.stroke_width(THICK)) {
        ((0, _), style) => area.draw(&PathElement::new(pixels, style)),
        ((on, off), style) => area.draw(&DashedPathElement::new(pixels, on * PX, off * PX, style)),
    }
}

/// A disc, a square, a triangle either way up, or a diamond.
pub fn draw_marker(area: &Area, (x, y): (i32, i32), pattern: usize, colour: RGBColor) -> Drawn {
    const CORNERS: [&[(i32, i32)]; 5] = [
        &[],
        &[(-6, -6), (6, -6), (6, 6), (-6, 6)],
        &[(0, -9), (8, 5), (-8, 5)],
        &[(0, -9), (8, 0), (0, 9), (-8, 0)],
        &[(0, 9), (8, -5), (-8, -5)],
    ];
    let corner = |(right, down): &(i32, i32)| (x + right * PX / 2, y + down * PX / 2);
    match CORNERS[pattern % CORNERS.len()] {
        [] => area.draw(&Circle::new((x, y), 13 * PX / 4, colour.filled())),
        corners => area.draw(&Polygon::new(corners.iter().map(corner).collect_vec(), colour.filled())),
    }
}

/// Panels two abreast, above one legend.
pub fn svg(panels: &[Panel], legend: &[(Key, String)]) -> String {
    let (rows, columns) = (panels.len().div_ceil(2).max(1), panels.len().clamp(1, 2));
    let (mut text, width, height) = (String::new(), PANEL.0 * columns as u32, PANEL.1 * rows as u32);
    let legend = Legend::new(legend, width);
    let whole = height + legend.height();
    let draw = |root: Area| -> Drawn {
        root.fill(&WHITE)?;
        let (plots, below) = root.split_vertically(height);
        panels.iter().zip(plots.split_evenly((rows, columns))).try_for_each(|(panel, area)| panel.draw(&area))?;
        legend.draw(&below).and_then(|()| root.present())
    };
    draw(SVGBackend::with_string(&mut text, (width, whole)).into_drawing_area())
        .expect("drawing to memory cannot fail");
    let size = |unit: u32| format!("width=\"{}\" height=\"{}\"", width / unit, whole / unit);
    text.replacen(&size(1), &size(THIN), 1)
}

impl Panel {
    /// Gives the panels the same ranges.
    pub fn share_scale(panels: &mut [Self]) {
        let points = panels.iter().flat_map(Self::points).collect_vec();
        panels.iter_mut().for_each(|panel| panel.in_view.clone_from(&points));
    }

    /// If nothing in it passes this size, it shows 0, and not the rounding around that.
    pub fn with_floor(self, size: f64) -> Self {
        let is_flat = !self.points().any(|(_, y)| y.abs() > size);
        Self { in_view: if is_flat { vec![(f64::NAN, -0.1), (f64::NAN, 0.1)] } else { Vec::new() }, ..self }
    }

    fn points(&self) -> impl Iterator<Item = (f64, f64)> {
        self.marks.iter().flat_map(|mark| match mark {
            Mark::Line(_, points) | Mark::Dashed(_, points) | Mark::Region(_, points) => points.clone(),
            Mark::Points(_, points) => points.iter().flat_map(|(x, y, bar)| [(*x, y - bar), (*x, y + bar)]).collect(),
            Mark::Gap(corners) => corners.to_vec(),
            Mark::Band(y) => vec![(f64::NAN, -y), (f64::NAN, *y)],
            Mark::Rule(y) => vec![(f64::NAN, *y)],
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

    fn draw(&self, area: &Area) -> Drawn {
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
        let y_tick = |y: &f64| tick(y_origin + y * y_unit, y_unit);
        let letters = RangedCoordf64::from(low.1..high.1).key_points(8).iter().map(|y| y_tick(y).chars().count()).max();
        let mut chart = ChartBuilder::on(area)
            .margin(12 * PX)
            .margin_top(if self.title.is_empty() { 12 } else { 34 } * PX)
            .x_label_area_size(48 * PX)
            .y_label_area_size((38 + 8 * letters.unwrap_or(0).max(5) as i32) * PX)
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
            .x_labels(if !self.x_ticks.is_empty() {
                0
            } else if x_origin.abs() > 1e3 * x_unit {
                3
            } else {
                8
            })
            .y_labels(8)
            .label_style((FONT, 18 * PX))
            .axis_desc_style((FONT, 20 * PX))
            .axis_style(BLACK.stroke_width(THIN))
            .set_all_tick_mark_size(5 * PX);
        mesh.x_label_formatter(&x_tick)
            .y_label_formatter(&y_tick)
            .x_desc(one_line(&self.x_label))
            .y_desc(one_line(&self.y_label))
            .draw()?;
        let corner = area.get_base_pixel();
        let pixel = |point: (f64, f64)| {
            let (x, y) = chart.backend_coord(&place(point));
            (x - corner.0, y - corner.1)
        };
        let segment =
            |ends: [(i32, i32); 2], colour: RGBAColor| area.draw(&PathElement::new(ends, colour.stroke_width(THIN)));
        let write = |text: String, at: (i32, i32), side: VPos| {
            area.draw(&Text::new(text, at, TextStyle::from((FONT, 18 * PX)).pos(Pos::new(HPos::Center, side))))
        };
        for tick in &self.x_ticks {
            let (x, y) = pixel((*tick, ys.start));
            segment([(x, y), (x, y + 5 * PX)], BLACK.into())?;
            write(x_tick(&place((*tick, 0.0)).0), (x, y + 10 * PX), VPos::Top)?;
        }
        if !self.title.is_empty() {
            let (x, y) = pixel((xs.start.midpoint(xs.end), ys.end));
            write(one_line(&self.title), (x, y - 6 * PX), VPos::Bottom)?;
        }
        let rule = |y: f64| segment([xs.start, xs.end].map(|x| pixel((x, y))), BLACK.mix(0.35));
        if ys.contains(&0.0) && !self.is_tight {
            rule(0.0)?;
        }
        let runs = |points: &[(f64, f64)]| {
            let runs = points.split(|(x, y)| !(x.is_finite() && y.is_finite())).filter(|run| !run.is_empty());
            runs.map(|run| run.iter().copied().map(pixel).collect_vec()).collect_vec().into_iter()
        };
        let pattern = |index: &usize| if self.is_patterned { *index } else { 0 };
        self.marks.iter().try_for_each(|mark| match mark {
            Mark::Line(index, points) => {
                runs(points).try_for_each(|run| draw_line(area, run, pattern(index), colour(*index)))
            }
            Mark::Dashed(index, points) => runs(points).try_for_each(|run| draw_line(area, run, 1, colour(*index))),
            Mark::Rule(y) => rule(*y),
            Mark::Band(y) => {
                area.draw(&Rectangle::new([(xs.start, *y), (xs.end, -y)].map(pixel), BLACK.mix(0.1).filled()))
            }
            Mark::Gap([(left, low), (right, high)]) => {
                area.draw(&Rectangle::new([(*left, *high), (*right, *low)].map(pixel), GAP.filled()))
            }
            Mark::Region(level, outline) => {
                runs(outline).try_for_each(|run| area.draw(&Polygon::new(run, shade(*level).filled())))
            }
            Mark::Points(index, points) => points.iter().try_for_each(|(x, y, bar)| {
                segment([y - bar, y + bar].map(|end| pixel((*x, end))), colour(*index).into())?;
                draw_marker(area, pixel((*x, *y)), pattern(index), colour(*index))
            }),
        })
    }
}
