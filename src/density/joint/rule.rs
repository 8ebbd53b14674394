//! Trapezoid rules over one nuisance parameter, which a pilot lays for all data sets.

use itertools::Itertools;

use crate::density::grid::beyond;
use crate::numeric::lanes::vectorized;
use crate::numeric::{Interval, LANES, Real, Row};

/// As in a nested rule, a score is sinh(BEND·v)/BEND widths from the centre, with v on an even grid.
const BEND: f64 = 0.3;
/// The steps that are tried.
const STEPS: [f64; 13] = [1.2, 0.95, 0.78, 0.66, 0.57, 0.5, 0.44, 0.38, 0.33, 0.29, 0.25, 0.2, 0.15];
/// A rule whose error is past this share of its sum may have missed its mass altogether.
pub const RESOLVED: f64 = 0.3;

/// Scores of the nuisance parameter, with their weights.
pub type Rule = Vec<(f64, f64)>;

fn rule(centre: f64, width: f64, step: f64, span: Interval) -> Rule {
    let [low, high] = [span.low, span.high].map(|score| (BEND * (score - centre) / width).asinh() / (BEND * step));
    let node = |index: i32| BEND * step * f64::from(index);
    let nodes = (low.floor().min(-2.0) as i32..=high.ceil().max(2.0) as i32).map(node);
    nodes.map(|v| (centre + width * v.sinh() / BEND, width * step * v.cosh())).collect()
}

/// Coarse and wide.
pub fn scan(centre: f64) -> Rule {
    rule(centre, 0.8, 0.7, Interval::around(centre, 60.0))
}

/// The shortest rule that serves the whole pilot, or else the finest. Its mass is looked for around the `guess`.
/// `trial` gives a rule's terms for each of the pilot's integrals, as shares of the error that they may have.
pub fn lay(guess: f64, mut trial: impl FnMut(&Rule) -> Vec<Vec<Row>>) -> Rule {
    let mut laid = scan(guess);
    let most = highest(&trial(&laid));
    let total: f64 = most.iter().sum();
    let mean =
        |of: &dyn Fn(f64) -> f64| laid.iter().zip(&most).map(|(node, own)| of(node.0) * own).sum::<f64>() / total;
    let centre = Some(mean(&|score| score)).filter(|centre| centre.is_finite()).unwrap_or(guess);
    let width = (0.5 * mean(&|score| (score - centre).powi(2)).sqrt()).max(0.5);
    let live =
        laid.iter().zip(&most).filter(|(_, own)| **own > 0.001).map(|(node, _)| Interval::around(node.0, node.1));
    let span = live.fold(Interval::at(centre), Interval::hull);
    for step in STEPS {
        laid = rule(centre, width, step, span);
        let trials = trial(&laid);
        // One node is kept past those that matter, to show that the tail falls.
        let (most, last) = (highest(&trials), laid.len() - 1);
        let matters = || most.iter().positions(|own| *own > 0.01);
        let (low, high) = (matters().next().unwrap_or(last / 2), matters().next_back().unwrap_or(last / 2));
        let kept = low.saturating_sub(1)..(high + 2).min(laid.len());
        laid = laid[kept.clone()].to_vec();
        let serves = |terms: &Vec<Row>| {
            let [totals, errors] = column(&terms[kept.clone()], 1);
            (0..LANES).all(|lane| errors[lane] <= (RESOLVED * totals[lane]).clamp(0.05, 1.0))
        };
        if trials.iter().all(serves) {
            break;
        }
    }
    laid
}

/// Each node's highest term.
fn highest(trials: &[Vec<Row>]) -> Vec<f64> {
    let at = |node: usize| trials.iter().flat_map(|terms| terms[node].0).fold(0.0, f64::max);
    (0..trials[0].len()).map(at).collect()
}

vectorized! {
    /// The sum of every `stride`-th term, and its error.
    pub fn column<T: Real>(terms: &[Row<T>], stride: usize) -> [Row; 2] {
        let (count, mut halves) = (terms.len().div_ceil(stride), [Row::<T>::filled(0.0); 2]);
        let at = |index: usize| &terms[index * stride];
        for (parity, half) in halves.iter_mut().enumerate() {
            let mut sum = Row::<T>::filled(0.0);
            for index in (parity..count).step_by(2) {
                let term = at(index);
                sum.update(|lane, sum| sum + term[lane]);
            }
            *half = sum;
        }
        let ([mut totals, mut errors], low, high) = (halves, (at(0), at(1)), (at(count - 1), at(count - 2)));
        for lane in 0..LANES {
            let (total, gap) = (halves[0][lane] + halves[1][lane], (halves[0][lane] - halves[1][lane]) * T::of(0.5));
            // The gap is the error at twice the step, and halving the step squares it.
            let error = gap * (gap / (total + T::TINY)) + beyond(low.0[lane], low.1[lane]) + beyond(high.0[lane], high.1[lane]);
            (totals[lane], errors[lane]) = (total, error);
        }
        [totals.to(), errors.to()]
    }
}
