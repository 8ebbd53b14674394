//! Recovers each row's noise at a point of the parameter space, as a score that is standard normal if the model holds.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::density::Lane;
use crate::expr::{Expr, Name, Values};
use crate::kernel::Program;
use crate::model::{Conditional, Draw, Equation, Family};
use crate::numeric::Tails;
use crate::numeric::incomplete::{log_beta_tail, log_gamma_tail};

/// A continuous law that differs from row to row is integrated for at most this many of them.
const MAX_LAWS: usize = 1000;
/// The counts below this get a cell each in a table of frequencies.
const CELLS: usize = 5;
/// Where the support moves, the MLE leaves a row within this chance of its end.
const EDGE: f64 = 1e-6;

pub struct Noise {
    /// What a sentence calls it.
    pub name: String,
    pub is_count: bool,
    /// Whether some score may be farther out than could be worked out.
    pub is_capped: bool,
    /// NaN for a row that was passed over.
    pub scores: Vec<f64>,
    /// How often each small count was seen and is expected. The last cell has all larger counts.
    pub frequencies: Vec<(f64, f64)>,
}

/// What a row says of its noise.
#[derive(Clone, Copy)]
enum Position {
    Score(f64),
    /// A count or a censored value stands for a stretch of the law.
    Between(Tails, Tails),
}

impl Position {
    /// All that lies above it, or below it.
    fn beyond(self, is_above: bool) -> Self {
        let (from, to) = match self {
            Self::Score(score) => (Tails::of_score(score), Tails::of_score(score)),
            Self::Between(from, to) => (from, to),
        };
        if is_above { Self::Between(to, TOP) } else { Self::Between(BOTTOM, from) }
    }
}

const BOTTOM: Tails = Tails { below: 0.0, above: 1.0 };
const TOP: Tails = Tails { below: 1.0, above: 0.0 };

/// Rows of data, with a value for everything else that the equation names.
pub struct Rows<'a> {
    pub equation: &'a Equation,
    pub raw: &'a [f64],
    pub known: Values,
}

impl Rows<'_> {
    /// The expressions' values, row after row.
    pub fn values(&self, exprs: &[Expr]) -> Vec<f64> {
        let mut values = Vec::new();
        f64::map(&mut Program::of_names(&self.equation.columns, exprs, &self.known).machine(), self.raw, &mut values);
        values
    }

    fn row(&self, index: usize) -> &[f64] {
        &self.raw[index * self.equation.columns.len()..][..self.equation.columns.len()]
    }

    pub fn noises(&self) -> Vec<Noise> {
        self.equation.system.draws().enumerate().map(|(index, draw)| self.noise(index, draw)).collect()
    }

    fn noise(&self, index: usize, draw: &Draw) -> Noise {
        let equation = self.equation;
        let inverse = Expr::sym(draw.name).with_all(&equation.inverse);
        let values = self.values(std::slice::from_ref(&inverse));
        let (mut positions, mut frequencies) = match draw.family {
            Family::Normal => (values.iter().copied().map(Position::Score).collect(), Vec::new()),
            _ if draw.is_discrete() => self.counts(draw, &values),
            _ => (self.positions(draw, &values), Vec::new()),
        };
        for censor in equation.censors.iter().filter(|censor| censor.draw == index) {
            let hidden = positions.iter_mut().zip(self.values(&[censor.status.into()])).filter(|own| own.1 == 0.0);
            hidden.for_each(|(position, _)| *position = position.beyond(censor.hides_high));
            frequencies.clear();
        }
        let users = equation.system.columns.iter().filter(|column| column.value.has(draw.name));
        let name = match users.exactly_one() {
            Ok(column) if draw.is_discrete() => format!("`{}`", column.name),
            Ok(column) if column.draw.is_some() => format!("the noise of `{}`", column.name),
            _ => format!("the noise `{}`", draw.name),
        };
        let scores = self.scores(&positions, index);
        let is_capped = draw.family != Family::Normal && scores.iter().any(|score| score.abs() > 7.0);
        Noise { name, is_count: draw.is_discrete(), is_capped, scores, frequencies }
    }

    fn positions(&self, draw: &Draw, values: &[f64]) -> Vec<Position> {
        let given: Vec<Name> = self.equation.columns.iter().copied().filter(|name| draw.has(*name)).collect();
        let conditions = self.values(&given.iter().copied().map(Expr::sym).collect_vec());
        let condition = |row: usize| &conditions[row * given.len()..][..given.len()];
        let groups = (0..values.len()).into_group_map_by(|row| bits(condition(*row)));
        let groups = groups.into_values().sorted().collect_vec();
        let (mut law, mut tails) = (Conditional::new(draw, &given, &self.known), vec![Tails::UNKNOWN; values.len()]);
        for rows in groups.iter().step_by(groups.len().div_ceil(MAX_LAWS)) {
            let Ok(profile) = law.profile(condition(rows[0])) else { continue };
            let support = profile.axis.range;
            for row in rows.iter().copied().filter(|row| !values[*row].is_nan()) {
                tails[row] = match values[row] {
                    value if value <= support.low => BOTTOM,
                    value if value >= support.high => TOP,
                    // The far tails are lost in the error of the total, and must not pass for the ends.
                    value => profile.tails(0, value) + Tails { below: 1e-14, above: 1e-14 },
                };
            }
        }
        // The row that has pulled an end of the support to itself says nothing on the law of the others.
        for side in [false, true].into_iter().filter(|_| self.equation.support_moves) {
            let pinned = tails.iter_mut().find(|own| own.swapped_if(side).below <= EDGE);
            pinned.into_iter().for_each(|own| *own = Tails::UNKNOWN);
        }
        off_the_edges(&tails, if self.equation.support_moves { EDGE } else { 0.0 })
    }

    fn counts(&self, draw: &Draw, counts: &[f64]) -> (Vec<Position>, Vec<(f64, f64)>) {
        let shapes = self.values(&[&draw.shapes[..], &[draw.dispersion()]].concat());
        let (mut frequencies, mut known) = (vec![(0.0, 0.0); CELLS + 1], FxHashMap::default());
        let position = |(count, shapes): (&f64, &[f64])| {
            let mut up_to = |count: f64| {
                *known.entry((bits(shapes), count.to_bits())).or_insert_with(|| count_tails(draw.family, shapes, count))
            };
            let edges = (0..CELLS).map(|count| up_to(count as f64).above);
            let chances = [1.0].into_iter().chain(edges).chain([0.0]).tuple_windows().map(|(from, to)| from - to);
            frequencies.iter_mut().zip(chances).for_each(|((_, expected), chance)| *expected += chance);
            frequencies[(*count as usize).min(CELLS)].0 += 1.0;
            Position::Between(up_to(count - 1.0), up_to(*count))
        };
        (counts.iter().zip(shapes.chunks(draw.shapes.len() + 1)).map(position).collect(), frequencies)
    }

    /// Rows that stand for a stretch are spread evenly over it. So chance adds nothing, and nor does their order.
    fn scores(&self, positions: &[Position], index: usize) -> Vec<f64> {
        let stride = [2.0f64, 3.0, 7.0, 11.0, 13.0, 19.0, 29.0, 31.0][index % 8].sqrt();
        let (mut scores, mut stretches) = (vec![f64::NAN; positions.len()], Vec::new());
        for (row, position) in positions.iter().enumerate() {
            match *position {
                Position::Score(score) => scores[row] = score,
                Position::Between(from, to) if (from.below + to.below).is_nan() => {}
                Position::Between(from, to) => stretches.push((from.below + to.below, row, from, to)),
            }
        }
        let key = |(middle, row, ..): &(f64, usize, Tails, Tails)| (*middle, self.row(*row));
        stretches.sort_by(|a, b| key(a).partial_cmp(&key(b)).unwrap_or(std::cmp::Ordering::Equal));
        for (step, (_, row, from, to)) in stretches.into_iter().enumerate() {
            let share = (0.5 + step as f64 * stride).fract();
            scores[row] = (from * (1.0 - share) + to * share).score();
        }
        scores
    }
}

fn bits(values: &[f64]) -> Vec<u64> {
    values.iter().map(|value| value.to_bits()).collect()
}

/// A value at an end of the support was rounded to it, or the MLE put it there. It stands for all up to the next value.
fn off_the_edges(tails: &[Tails], edge: f64) -> Vec<Position> {
    let next = |side: fn(&Tails) -> f64| tails.iter().map(side).filter(|tail| *tail > edge).fold(1.0, f64::min);
    let (lowest, highest) = (next(|own| own.below), next(|own| own.above));
    let position = |own: &Tails| match *own {
        Tails { below, .. } if below.is_nan() => Position::Score(f64::NAN),
        Tails { below, .. } if below <= edge => Position::Between(BOTTOM, Tails::of_level(lowest)),
        Tails { above, .. } if above <= edge => Position::Between(Tails::of_level(highest).swapped_if(true), TOP),
        own => Position::Score(own.score()),
    };
    tails.iter().map(position).collect()
}

/// The chance of at most this count, and of more. The law's `shapes` are followed by its dispersion.
fn count_tails(family: Family, shapes: &[f64], count: f64) -> Tails {
    let (dispersion, shapes) = shapes.split_last().expect("there is a dispersion");
    let mean: f64 = shapes.iter().product();
    let sd = (mean * dispersion).sqrt();
    let of_above = |log_above: f64| Tails::of_level(log_above.exp()).swapped_if(true);
    match (family, shapes) {
        _ if count < 0.0 => BOTTOM,
        (Family::Binomial, [size, _]) if count >= *size => TOP,
        // The incomplete functions converge slowly where the law is nearly normal.
        _ if sd > 50.0 * dispersion.max(1.0) => {
            let (z, skewness) = ((count + 0.5 - mean) / sd, (2.0 * dispersion - 1.0) / sd);
            Tails::of_score(z - skewness * ((z * z).min(100.0) - 1.0) / 6.0)
        }
        (Family::Binomial, [size, p]) => of_above(log_beta_tail(count + 1.0, size - count, *p, 1.0 - p)),
        (Family::NegativeBinomial, [size, odds]) if *odds > 1e-6 => {
            of_above(log_beta_tail(count + 1.0, *size, odds / (1.0 + odds), 1.0 / (1.0 + odds)))
        }
        _ => Tails::of_level(log_gamma_tail(count + 1.0, mean, true).exp()),
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn the_tails_of_counts_are_those_of_r() {
        let cases: [(Family, &[f64], f64, f64); 5] = [
            (Family::Binomial, &[20.0, 0.3, 0.7], 4.0, 0.237_508),
            (Family::Binomial, &[1e6, 0.1, 0.9], 100_400.0, 0.909_005),
            (Family::Poisson, &[3.5, 1.0], 2.0, 0.320_847),
            (Family::NegativeBinomial, &[0.5, 4e4, 40_001.0], 9000.0, 0.497_680),
            (Family::NegativeBinomial, &[2e4, 3.0, 4.0], 59_500.0, 0.153_935),
        ];
        for (family, shapes, count, chance) in cases {
            assert_abs_diff_eq!(count_tails(family, shapes, count).below, chance, epsilon = 1e-5);
        }
    }
}
