//! The plots of `fit` and of the report.

use contour::ContourBuilder;
use itertools::Itertools;

use super::chart::{Mark, Panel, svg};
use super::legend::Key;
use crate::commands::{Contour, Curve, Graph, Page};
use crate::expr::as_greek;
use crate::format::significant;
use crate::numeric::special::{normal_density, normal_quantile};
use crate::report::{Quantity, Record, Report};

fn legend<'a>(names: impl IntoIterator<Item = &'a String>) -> Vec<(Key, String)> {
    names.into_iter().enumerate().map(|(index, name)| (Key::Colour(index), name.clone())).collect()
}

pub(super) fn panel(x_label: &str, y_label: &str, marks: impl Iterator<Item = Mark>) -> Panel {
    Panel { x_label: as_greek(x_label), y_label: y_label.into(), marks: marks.collect(), ..Panel::default() }
}

/// Each candidate's density and confidence curve |1 − 2H|, as an SVG file.
pub fn fit_plot(curves: &[Curve]) -> String {
    let candidates = curves.iter().map(|curve| &curve.candidate).unique().collect_vec();
    let of_parameter = |parameter: &String| {
        let index = |curve: &Curve| candidates.iter().position(|own| **own == curve.candidate).unwrap_or(0);
        let own = || curves.iter().filter(|curve| curve.parameter == *parameter).map(|curve| (index(curve), curve));
        let density = |pair: &[(f64, f64)]| {
            (
                (pair[0].0 + pair[1].0) / 2.0,
                ((pair[1].1 - pair[0].1) / (pair[1].0 - pair[0].0)).clamp(0.0, f64::INFINITY),
            )
        };
        [
            panel(
                parameter,
                "density",
                own().map(|(index, curve)| Mark::Line(index, curve.points.windows(2).map(density).collect())),
            ),
            panel(
                parameter,
                "confidence curve |1 − 2H|",
                own().map(|(index, curve)| {
                    Mark::Line(index, curve.points.iter().map(|(x, level)| (*x, (1.0 - 2.0 * level).abs())).collect())
                }),
            ),
        ]
        .map(|panel| Panel { is_patterned: true, ..panel })
    };
    let key = |(index, name): (usize, &&String)| (Key::Pattern(index, false), name.to_string());
    svg(
        &curves.iter().map(|curve| &curve.parameter).unique().flat_map(of_parameter).collect_vec(),
        &candidates.iter().enumerate().map(key).collect_vec(),
    )
}

pub(super) fn axis_label(quantity: Quantity) -> String {
    quantity.label().replace('1', "₁").replace('2', "₂").replace('3', "₃")
}

/// A row as a point with a bar of two standard errors.
pub(super) fn with_bar(x: f64, row: &Record, offset: f64) -> Option<(f64, f64, f64)> {
    Some((x, row.value? - offset, 2.0 * row.error?))
}

pub(super) fn rows<'a>(
    report: &'a Report,
    quantity: Quantity,
    candidate: &'a str,
    interest: &'a Option<String>,
) -> impl Iterator<Item = &'a Record> {
    report.rows(quantity, Some(candidate)).filter(move |row| row.parameter == *interest)
}

impl Page {
    fn colour(&self, candidate: &str) -> usize {
        self.coverage.inputs.candidates.iter().position(|name| name == candidate).unwrap_or(0)
    }

    fn legend(&self) -> Vec<(Key, String)> {
        legend(&self.coverage.inputs.candidates)
    }

    /// The interests, as the rows name them. Where every parameter is one, just the first.
    pub(super) fn interests(&self) -> Vec<&Option<String>> {
        let all = self.coverage.results.iter().map(|row| &row.parameter).unique();
        all.take(self.coverage.inputs.interests.len().max(1)).collect()
    }

    fn graphs<'a>(&'a self, interest: &'a Option<String>) -> impl Iterator<Item = &'a Graph> {
        self.graphs.iter().filter(move |graph| graph.interest == *interest)
    }

    /// The indices of the parameters with which some term varies.
    pub(super) fn influences(&self, interest: &Option<String>) -> Vec<usize> {
        self.graphs(interest).filter(|graph| graph.varies()).map(|graph| graph.along).sorted().dedup().collect()
    }

    fn term_panel(&self, check: &Report, interest: &Option<String>, along: usize, pair: (Quantity, Quantity)) -> Panel {
        let ((drawn, measured), influences) = (pair, self.influences(interest));
        let mark =
            |index, points| if drawn == measured { Mark::Line(index, points) } else { Mark::Dashed(index, points) };
        let graphs = self.graphs(interest).filter(|graph| (graph.quantity, graph.along) == (drawn, along));
        let lines = graphs.map(|graph| mark(self.colour(&graph.candidate), graph.points.clone()));
        let is_on_graph =
            |row: &&Record| influences.iter().all(|index| *index == along || row.point[*index] == self.point[*index]);
        let points = |name: &String| {
            let rows = rows(check, measured, name, interest).filter(is_on_graph);
            Mark::Points(self.colour(name), rows.filter_map(|row| with_bar(row.point[along], row, 0.0)).collect())
        };
        let name = check.inputs.at.keys().nth(along).expect("it is a parameter's index");
        // A marginal's terms are measured less closely, and their noise around 0 must not fill a panel.
        let in_view = if self.point.len() > 1 { vec![(f64::NAN, -0.02), (f64::NAN, 0.02)] } else { Vec::new() };
        Panel { in_view, ..panel(name, &axis_label(drawn), lines.chain(check.inputs.candidates.iter().map(points))) }
    }

    /// The derived terms with the measured ones, in pairs of panels: each a drawn and a measured quantity.
    /// There is a pair for each parameter that matters, or else one for the interest or the first parameter.
    pub(super) fn terms_plot(&self, interest: &Option<String>, pairs: [(Quantity, Quantity); 2]) -> Option<String> {
        let check = self.check.as_ref().filter(|_| self.graphs(interest).any(|graph| graph.quantity == pairs[1].0))?;
        let mut parameters = self.influences(interest);
        if parameters.is_empty() {
            parameters.push(interest.as_ref().and_then(|name| check.inputs.at.get_index_of(name)).unwrap_or(0));
        }
        let row = |along: usize| {
            let mut panels = pairs.map(|pair| self.term_panel(check, interest, along, pair));
            if pairs[0].1 == pairs[1].1 {
                Panel::share_scale(&mut panels);
            }
            panels
        };
        Some(svg(&parameters.into_iter().flat_map(row).collect_vec(), &self.legend()))
    }

    /// The error of one-sided coverage against n, under the expansion.
    pub(super) fn coverage_plot(&self, interest: &Option<String>) -> String {
        let sizes = &self.coverage.inputs.n;
        let at_level = |level: f64| {
            let z = normal_quantile(level);
            let marks = self.coverage.inputs.candidates.iter().flat_map(|name| {
                // Side by side, so that the bars do not hide each other.
                let aside =
                    0.05 * (self.colour(name) as f64 - (self.coverage.inputs.candidates.len() - 1) as f64 / 2.0);
                let term = |quantity| {
                    self.check
                        .iter()
                        .flat_map(|check| rows(check, quantity, name, interest))
                        .find(|row| row.point.values().eq(&self.point))
                        .map(|row| row.derived.unwrap_or(f64::NAN))
                };
                let third = term(Quantity::Delta3a).zip(term(Quantity::Delta3b)).map_or(0.0, |(a, b)| a + b * z * z);
                let predicted = |(first, second): (f64, f64)| {
                    let (low, high) = ((sizes[0] as f64).log2(), (sizes[sizes.len() - 1] as f64).log2());
                    let points = (0..=60)
                        .map(|step| low + (high - low) * f64::from(step) / 60.0)
                        .map(|x| (x, (-x / 2.0).exp2()));
                    Mark::Line(
                        self.colour(name),
                        points
                            .map(|(x, root)| {
                                (x, normal_density(z) * root * (first + root * (z * second + root * third)))
                            })
                            .collect(),
                    )
                };
                let measured = rows(&self.coverage, Quantity::OneSided, name, interest)
                    .filter(|row| row.level == Some(level))
                    .filter_map(|row| with_bar((row.n? as f64).log2() + aside, row, level));
                term(Quantity::Delta1)
                    .zip(term(Quantity::Delta2))
                    .map(predicted)
                    .into_iter()
                    .chain([Mark::Points(self.colour(name), measured.collect())])
                    .collect_vec()
            });
            Panel { x_is_log: true, ..panel("n", &format!("coverage − {level}"), marks) }
        };
        svg(&[0.05, 0.95].map(at_level), &self.legend())
    }

    /// The distribution function of H(θ0), less the uniform one.
    pub(super) fn uniformity_plot(&self, interest: &Option<String>) -> String {
        let (report, band) = (&self.distribution, 1.358 / (self.distribution.inputs.reps.unwrap_or(1) as f64).sqrt());
        let at_size = |n: &usize| {
            let line = |name: &String| {
                let inner = rows(report, Quantity::OneSided, name, interest)
                    .filter(|row| row.n == Some(*n))
                    .filter_map(|row| Some((row.level?, row.value.unwrap_or(f64::NAN) - row.level?)));
                Mark::Line(self.colour(name), [(0.0, 0.0)].into_iter().chain(inner).chain([(1.0, 0.0)]).collect())
            };
            panel(
                &format!("level p, at n = {n}"),
                "P[H ≤ p] − p",
                [Mark::Band(band)].into_iter().chain(report.inputs.candidates.iter().map(line)),
            )
        };
        svg(&report.inputs.n.iter().map(at_size).collect_vec(), &self.legend())
    }
}

impl Contour {
    /// Filled contours of each surface, on one scale.
    pub(super) fn plot(&self) -> String {
        const BANDS: i32 = 5;
        let sizes = self
            .surfaces
            .iter()
            .flat_map(|(_, values)| values)
            .map(|value| value.abs())
            .filter(|size| size.is_finite())
            .sorted_by(f64::total_cmp)
            .collect_vec();
        let rough = sizes.get(sizes.len() * 97 / 100).map_or(1.0, |size| size.max(1e-9)) / f64::from(BANDS);
        let step = [1.0, 2.0, 2.5, 5.0, 10.0]
            .map(|round| round * 10f64.powf(rough.log10().floor()))
            .into_iter()
            .find(|step| *step >= rough)
            .unwrap_or(rough);
        let floors =
            (-BANDS..BANDS).map(|band| if band == -BANDS { -f64::MAX } else { f64::from(band) * step }).collect_vec();
        let shade = |band: usize| (band as f64 + 0.5) / f64::from(BANDS) - 1.0;
        let [(x_name, xs), (y_name, ys)] = &self.axes;
        let place = |span: &[f64], at: f64| {
            span[0] + (span[span.len() - 1] - span[0]) * ((at - 0.5) / (span.len() - 1) as f64).clamp(0.0, 1.0)
        };
        let one = |(quantity, values): &(Quantity, Vec<f64>)| {
            let contours = ContourBuilder::new(xs.len(), ys.len(), true)
                .contours(&patched(values, xs.len()), &floors)
                .unwrap_or_default();
            // Each region is painted over those below it. A hole joins its outline by a cut with no width.
            let regions = contours
                .iter()
                .enumerate()
                .flat_map(|(band, contour)| contour.geometry().0.iter().map(move |polygon| (band, polygon)))
                .map(|(band, polygon)| {
                    let rings = [polygon.exterior()]
                        .into_iter()
                        .chain(polygon.interiors())
                        .flat_map(|ring| ring.0.iter().chain(&polygon.exterior().0[..1]));
                    Mark::Region(shade(band), rings.map(|point| (place(xs, point.x), place(ys, point.y))).collect())
                });
            let gap = |index: usize| {
                let (column, row) = ((index % xs.len()) as f64, (index / xs.len()) as f64);
                Mark::Gap([0.0, 1.0].map(|side| (place(xs, column + side), place(ys, row + side))))
            };
            let regions = regions.chain(values.iter().positions(|value| !value.is_finite()).map(gap));
            Panel {
                is_tight: true,
                ..panel(&format!("{}  ({})", as_greek(x_name), axis_label(*quantity)), &as_greek(y_name), regions)
            }
        };
        let label = |band: usize| match (
            significant(floors[band], 3),
            floors.get(band + 1).map(|next| significant(*next, 3)),
        ) {
            (_, Some(next)) if band == 0 => format!("below {next}"),
            (floor, Some(next)) => format!("{floor} to {next}"),
            (floor, None) => format!("above {floor}"),
        };
        let bands = (0..floors.len()).map(|band| (Key::Shade(shade(band)), label(band).replace('-', "−")));
        let has_gaps = self.surfaces.iter().flat_map(|(_, values)| values).any(|value| !value.is_finite());
        svg(
            &self.surfaces.iter().map(one).collect_vec(),
            &bands.chain(has_gaps.then(|| (Key::Gap, "no value".into()))).collect_vec(),
        )
    }
}

/// A grid with the nearest value in each gap, so that no contour is drawn around one.
fn patched(values: &[f64], width: usize) -> Vec<f64> {
    let known = values.iter().positions(|value| value.is_finite()).collect_vec();
    let nearest = |index: usize| {
        let distance =
            |other: &&usize| (index % width).abs_diff(*other % width) + (index / width).abs_diff(*other / width);
        known.iter().min_by_key(distance).map_or(f64::MIN, |other| values[*other])
    };
    (0..values.len()).map(|index| if values[index].is_finite() { values[index] } else { nearest(index) }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_curve_breaks_where_it_has_no_value() {
        let lines = |middle: f64| {
            let points = (0..).map(f64::from).zip([0.1, 0.2, 0.3, middle, 0.7, 0.8, 0.9]).collect();
            let plot = fit_plot(&[Curve { candidate: "c".into(), parameter: "t".into(), points }]);
            plot.lines().filter(|line| line.contains("#0072B2") && !line.contains("points=\"\"")).count()
        };
        assert_eq!(lines(f64::NAN), lines(0.5) + 2);
    }

    #[test]
    fn a_contour_plot_marks_where_it_has_no_value() {
        let axis = |name: &str| (name.to_string(), vec![1.0, 2.0, 3.0]);
        let plot = |middle: f64| {
            let values = vec![1.0, 1.0, 1.0, 1.0, middle, 1.0, 1.0, 1.0, 1.0];
            Contour {
                candidate: "c".into(),
                interest: None,
                axes: [axis("t"), axis("k")],
                surfaces: vec![(Quantity::Delta1, values)],
            }
            .plot()
        };
        let shapes = |plot: &str, kind: &str| plot.lines().filter(|line| line.starts_with(kind)).join("\n");
        let (whole, holed) = (plot(1.0), plot(f64::NAN));
        assert_eq!(shapes(&holed, "<polygon"), shapes(&whole, "<polygon"));
        assert_eq!((whole.matches("#8C8C8C").count(), holed.matches("#8C8C8C").count()), (0, 2));
        assert!(holed.contains("no value"));
    }
}
