//! Coverage without sampling: an integral over one or two statistics, or a sum over counts.

use itertools::Itertools;

use super::surface::{Point, Surface};
use super::trace::{Crossing, Trace};
use super::{Cell, Contest, Figure, Layout};
use crate::density::Accuracy;
use crate::error::{Error, Result};
use crate::expr::{Expr, Name, Values};
use crate::methods::Recipe;
use crate::model::{Draw, Model};
use crate::numeric::chebyshev::{POINTS, Polynomial, RULE, Samples};
use crate::numeric::special::{normal_cdf, normal_density, normal_quantile};
use crate::numeric::{Interval, LANES, Quadrature, Row, roots};

const ACCURACY: Accuracy = Accuracy { smooth: 1e-8, kinked: 3e-8 };
/// A line is followed this far, in normal scores, on panels with these edges.
const EDGES: [f64; 5] = [-6.4, -2.8, 0.0, 2.8, 6.4];
/// How often the spacing is halved around a turn of H that may reach a level.
const TURN_ROUNDS: usize = 10;
const MAX_OUTCOMES: usize = 2_000_000;

/// For each slot, each of the layout's figures and then the probability of no answer: a value and its error.
pub type Figures = Vec<Vec<(f64, f64)>>;

/// Why a recipe cannot be served exactly, if so.
pub fn exact_obstacle(model: &Model, recipe: &Recipe) -> Option<String> {
    let mut laws = model.statistic_laws().filter(|law| law.is_integrable()).peekable();
    match laws.peek() {
        _ if model.equation.totals_suffice() => None,
        None => Some("--exact needs a candidate that states the law of one or two sufficient statistics".into()),
        Some(_) => laws
            .all(|law| recipe.in_columns_of(model, law).is_none())
            .then(|| "it needs the raw data, not only the statistics".into()),
    }
}

pub fn exact_figures(contest: &Contest, truth: &[f64], n: usize, layout: &Layout) -> Result<Figures> {
    if contest.equation.totals_suffice() {
        return by_summing(contest, truth, n, layout);
    }
    let mut lines =
        Lines { surface: Surface::new(contest, truth[0], n, ACCURACY, &layout.solved)?, layout, truth: truth[0] };
    lines.surface.visit(&[[1.0, 0.0], [-1.0, 0.0], [0.0, 1.0], [0.0, -1.0]]);
    let rise = |axis: usize| lines.surface.score(0, 2 * axis) - lines.surface.score(0, 2 * axis + 1);
    let steepest = Some(rise(1).atan2(rise(0))).filter(|angle| angle.is_finite()).unwrap_or(0.5);
    // Two directions make two independent integrals, whose gap is the error.
    let [first, second] = [steepest, steepest + 0.25].map(|angle| lines.integral(angle));
    let slot = |(own, other): (&[f64], &[f64])| {
        let (own, other) = (figures_from(own, layout), figures_from(other, layout));
        own.into_iter()
            .zip(other)
            .map(|(own, other)| (own, (own - other).abs().max(2e-8 * own.abs().max(1.0))))
            .collect()
    };
    Ok(first.chunks(outputs(layout)).zip(second.chunks(outputs(layout))).map(slot).collect())
}

/// For one slot: the probability of each counted level, the mean of each averaged figure, and the probability of no answer.
fn outputs(layout: &Layout) -> usize {
    layout.counted.len() + layout.averaged().count() + 1
}

fn figures_from(outputs: &[f64], layout: &Layout) -> Vec<f64> {
    let failing = outputs[outputs.len() - 1];
    let mean = |figure: Figure| {
        outputs[layout.counted.len() + layout.averaged().position(|own| own == figure).expect("it is averaged")]
    };
    let value = |figure: &Figure| {
        layout.coverage(*figure, |index| outputs[index]).unwrap_or_else(|| mean(*figure)) / (1.0 - failing)
    };
    layout.figures.iter().map(value).chain([failing]).collect()
}

fn quantiles(cell: &Cell, batch: usize, slot: usize, layout: &Layout) -> Vec<Row> {
    cell.answers[batch].quantiles[slot * layout.solved.len()..][..layout.solved.len()].to_vec()
}

struct Lines<'a> {
    surface: Surface,
    layout: &'a Layout,
    truth: f64,
}

impl Lines<'_> {
    /// Integrates across parallel lines at this angle.
    fn integral(&mut self, angle: f64) -> Vec<f64> {
        if self.surface.dimensions() == 1 {
            return self.along(&[0.0], 0.0).remove(0);
        }
        let count = self.surface.cell.slots.len() * outputs(self.layout);
        let quadrature = Quadrature {
            outputs: count,
            switches: 0,
            tolerance: 2e-6,
            floor: 1.0,
            limits: Interval::new(EDGES[0], EDGES[4]),
        };
        let mesh = quadrature.integrate(&EDGES, &mut |offsets, rows| {
            let lines = self.along(&offsets[..], angle);
            rows.iter_mut()
                .enumerate()
                .for_each(|(output, row)| row.set(|lane| lines[lane][output] * normal_density(offsets[lane])));
        });
        (0..count).map(|output| mesh.panels.iter().map(|panel| panel.rows[output].1.mass).sum()).collect()
    }

    /// The outputs of every slot along each line.
    fn along(&mut self, offsets: &[f64], angle: f64) -> Vec<Vec<f64>> {
        let (layout, recipes) = (self.layout, self.surface.cell.slots.len());
        let point = |line: usize, t: f64| -> Point {
            [t * angle.cos() - offsets[line] * angle.sin(), t * angle.sin() + offsets[line] * angle.cos()]
        };
        let ts = Row::from_fn(|lane| {
            EDGES[lane / POINTS]
                + (EDGES[lane / POINTS + 1] - EDGES[lane / POINTS]) * (RULE.nodes[lane % POINTS] + 1.0) / 2.0
        });
        self.surface.visit(&itertools::iproduct!(0..offsets.len(), ts.0).map(|(line, t)| point(line, t)).collect_vec());
        let wanted = layout.counted.iter().copied().map(normal_quantile).collect_vec();
        let (mut results, mut traces) = (vec![Vec::new(); offsets.len()], Vec::new());
        for (line, recipe) in itertools::iproduct!(0..offsets.len(), 0..recipes) {
            let (known, unknown): (Vec<_>, Vec<_>) = (0..LANES)
                .map(|lane| (lane, self.surface.score(recipe, line * LANES + lane)))
                .partition(|(_, score)| !score.is_nan());
            results[line]
                .extend(wanted.iter().map(|wanted| f64::from(known.last().is_some_and(|(_, score)| score <= wanted))));
            traces.push(Trace {
                line,
                recipe,
                scores: known.into_iter().map(|(lane, score)| (ts[lane], score)).collect(),
            });
            let quantiles = quantiles(&self.surface.cell, line, self.surface.cell.slots[recipe], layout);
            results[line].extend(
                layout.averaged().map(|figure| mean_size(&layout.difference(figure, &quantiles, self.truth), &ts)),
            );
            results[line].push(
                unknown
                    .iter()
                    .map(|(lane, _)| {
                        normal_density(ts[*lane])
                            * RULE.weights[lane % POINTS]
                            * (EDGES[lane / POINTS + 1] - EDGES[lane / POINTS])
                            / 2.0
                    })
                    .sum(),
            );
        }
        for _ in 0..TURN_ROUNDS {
            let probes = traces
                .iter()
                .enumerate()
                .flat_map(|(index, trace)| trace.near_turns(&wanted).map(move |t| (index, t)))
                .collect_vec();
            if probes.is_empty() {
                break;
            }
            self.surface.visit(&probes.iter().map(|(index, t)| point(traces[*index].line, *t)).collect_vec());
            for (probe, (index, t)) in probes.into_iter().enumerate() {
                let trace = &mut traces[index];
                trace.insert(t, self.surface.score(trace.recipe, probe));
            }
        }
        let mut crossings = traces.iter().flat_map(|trace| trace.crossings(&wanted)).collect_vec();
        // The Illinois method, on all crossings at once.
        for round in (0..60).rev() {
            if crossings.is_empty() {
                break;
            }
            let guess = |Crossing { ends: [(a, fa), (b, fb)], .. }: &Crossing| b - fb * (b - a) / (fb - fa);
            self.surface.visit(&crossings.iter().map(|crossing| point(crossing.line, guess(crossing))).collect_vec());
            let mut index = 0;
            crossings.retain_mut(|crossing| {
                let (t, excess) =
                    (guess(crossing), self.surface.score(crossing.recipe, index) - wanted[crossing.level]);
                let [older, newer] = crossing.ends;
                index += 1;
                let kept = if excess * newer.1 < 0.0 {
                    newer
                } else {
                    (older.0, older.1 * Some(1.0 - excess / newer.1).filter(|shrink| *shrink > 0.0).unwrap_or(0.5))
                };
                crossing.ends = [kept, (t, excess)];
                let root = if excess.is_nan() { t } else { guess(crossing) };
                let is_open =
                    (root - t).abs() * normal_density(t) * normal_density(offsets[crossing.line]) > 1e-8 && round > 0;
                if !is_open {
                    results[crossing.line][crossing.recipe * outputs(layout) + crossing.level] +=
                        normal_cdf(if root.is_nan() { t } else { root }) * if crossing.rises { 1.0 } else { -1.0 };
                }
                is_open
            });
        }
        results
    }
}

/// The mean of |value| along a line, from its values at the nodes `ts`.
fn mean_size(values: &Row, ts: &Row) -> f64 {
    let panel = |panel: usize| {
        let samples: Samples = std::array::from_fn(|node| {
            Some(values[panel * POINTS + node] * normal_density(ts[panel * POINTS + node]))
                .filter(|value| !value.is_nan())
                .unwrap_or(0.0)
        });
        let polynomial = Polynomial::through(&samples);
        let zeros = (1..POINTS)
            .filter(|node| samples[node - 1] * samples[*node] < 0.0)
            .filter_map(|node| roots::between(RULE.nodes[node - 1], RULE.nodes[node], 1e-9, |u| polynomial.at(u)));
        let areas = [-1.0].into_iter().chain(zeros).chain([1.0]).map(|u| polynomial.area(u)).collect_vec();
        areas.windows(2).map(|pair| (pair[1] - pair[0]).abs()).sum::<f64>() * (EDGES[panel + 1] - EDGES[panel]) / 2.0
    };
    (0..EDGES.len() - 1).map(panel).sum()
}

/// The data enter through the columns' totals, so each outcome is stood for by n copies of its means.
fn by_summing(contest: &Contest, truth: &[f64], n: usize, layout: &Layout) -> Result<Figures> {
    let mut outcomes: Vec<(Values, f64)> = vec![(contest.known(truth, n), 1.0)];
    for column in &contest.equation.system.columns {
        let mut total = column.draw.clone().expect("a count has a law");
        total.shapes[0] = &total.shapes[0] * n as i64;
        outcomes = outcomes
            .iter()
            .flat_map(|(known, chance)| {
                totals(&total, known, column.name, n).map(move |(known, own)| (known, chance * own))
            })
            .filter(|(_, chance)| *chance > 1e-14)
            .take(MAX_OUTCOMES)
            .collect();
        if outcomes.len() == MAX_OUTCOMES {
            return Err(Error::new(format!("at n = {n} there are more outcomes than the limit of {MAX_OUTCOMES}"))
                .help("leave out --exact"));
        }
    }
    let mut cell = Cell::new(contest, truth, n, ACCURACY, &layout.solved, &[])?;
    let mut sums = vec![vec![0.0; outputs(layout)]; cell.slots.len()];
    for batch in outcomes.chunks(LANES) {
        cell.answer(batch.len(), |_, _| {
            contest
                .equation
                .columns
                .iter()
                .map(|name| Row::padded(&batch.iter().map(|(known, _)| known[name]).collect_vec()))
                .collect()
        });
        for ((slot, sums), truth) in cell.slots.iter().zip(&mut sums).zip(truth.iter().cycle()) {
            let sizes = layout
                .averaged()
                .map(|figure| layout.difference(figure, &quantiles(&cell, 0, *slot, layout), *truth))
                .collect_vec();
            for (lane, (_, chance)) in batch.iter().enumerate() {
                let level = cell.answers[0].below[*slot][lane];
                let own = layout
                    .counted
                    .iter()
                    .map(|limit| f64::from(level <= *limit))
                    .chain(sizes.iter().map(|size| size[lane].abs()));
                if level.is_nan() {
                    sums[outputs(layout) - 1] += chance
                } else {
                    sums.iter_mut().zip(own).for_each(|(sum, value)| *sum += chance * value)
                }
            }
        }
    }
    let lost = (1.0 - outcomes.iter().map(|(_, chance)| chance).sum::<f64>()).abs().max(1e-9);
    Ok(sums
        .iter()
        .map(|sums| figures_from(sums, layout).into_iter().map(|value| (value, lost * value.abs().max(1.0))).collect())
        .collect())
}

/// Each likely total with its probability. Its mean is added to `known`.
fn totals(total: &Draw, known: &Values, column: Name, n: usize) -> impl Iterator<Item = (Values, f64)> {
    let mean = total.shapes.iter().cloned().product::<Expr>().value(known);
    let (reach, log_mass) = (9.0 * mean.sqrt() + 25.0, total.log_density());
    let counts = (mean - reach).max(0.0) as u64..=(mean + reach).min(total.ends()[1].value(known).round()) as u64;
    counts.map(move |count| {
        let mut known = known.clone();
        known.extend([(total.name, count as f64), (column, count as f64 / n as f64)]);
        let chance = log_mass.value(&known).exp();
        (known, chance)
    })
}
