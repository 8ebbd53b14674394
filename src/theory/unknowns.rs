//! The values of a family's unknown constants for which it matches.

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};
use rand::{RngExt, SeedableRng};

use super::{Term, Theory};
use crate::error::Result;
use crate::expr::{Expr, Name};
use crate::kernel::Evaluator;
use crate::model::{Candidate, Generator};
use crate::numeric::tolerance;

pub struct Solution {
    pub values: Vec<(Name, Expr)>,
    pub is_proved: bool,
    /// Whether nearby values serve too.
    pub is_one_of_many: bool,
}

/// The terms that must vanish, as functions of the unknowns on their lines.
struct Problem<'a> {
    theory: &'a Theory<'a>,
    candidate: &'a Candidate,
    terms: Vec<Expr>,
}

impl Theory<'_> {
    /// Every solution found, and the least root mean square of the terms that was reached.
    pub fn solve_unknowns(&self, candidate: &Candidate, order: usize) -> Result<(Vec<Solution>, f64)> {
        let expansion = self.expansion(candidate)?;
        if let Some(obstacle) = &expansion.obstacle {
            return Err(candidate.place.error(format!("there is no Δ1 to solve for: {obstacle}")));
        }
        let terms = [Term::Delta1, Term::Delta2]
            .iter()
            .take(order)
            .filter_map(|term| expansion.term(*term))
            .map(|term| self.model.frame.settle(term))
            .collect();
        let problem = Problem { theory: self, candidate, terms };
        let (count, is_cheap) = (candidate.unknowns.len(), problem.terms.iter().all(Expr::is_closed_form));
        let points = self.model.frame.range().probes().take(if is_cheap { 7 } else { 3 } + count).collect_vec();

        let mut generator = Generator::seed_from_u64(4);
        let trials = count * if is_cheap { 60 } else { 10 };
        let starts = (0..trials).map(|trial| {
            DVector::from_fn(count, |at, _| {
                if at == 0 {
                    7.0 * (trial as f64 + 0.47) / trials as f64 - 3.5
                } else {
                    generator.random_range(-3.0..3.0)
                }
            })
        });
        let scored =
            starts.map(|start| (problem.residuals(&start, &points).norm(), start)).filter(|(size, _)| size.is_finite());
        let promising = scored.sorted_by(|a, b| a.0.total_cmp(&b.0)).take(if is_cheap { 40 } else { 3 });
        let (mut solutions, mut least) = (Vec::<(DVector<f64>, Solution)>::new(), f64::INFINITY);
        for (_, start) in promising {
            let (found, slopes) = problem.descend(start, &points);
            let residuals = problem.residuals(&found, &points);
            let is_new =
                solutions.iter().all(|(known, solution)| !solution.is_one_of_many && (known - &found).amax() > 1e-3);
            if residuals.amax() >= tolerance::ZERO {
                least = least.min(residuals.norm() / (residuals.len() as f64).sqrt());
            } else if is_new
                && let Some(solution) = problem.confirm(&found, slopes.rank(1e-5 * slopes.amax().max(1e-3)) < count)
            {
                solutions.push((found, solution));
            }
        }
        Ok((
            solutions.into_iter().sorted_by(|a, b| a.0[0].total_cmp(&b.0[0])).map(|(_, solution)| solution).collect(),
            least,
        ))
    }
}

impl Problem<'_> {
    fn values(&self, position: &DVector<f64>) -> Vec<(Name, f64)> {
        self.candidate.unknowns.iter().zip(position).map(|((name, range), t)| (*name, range.point(*t).0)).collect()
    }

    fn terms_at(&self, values: &[(Name, f64)], theta: f64) -> Vec<f64> {
        let mut at = Evaluator::new(
            self.theory.model.frame.values_at(theta).into_iter().chain(values.iter().copied()).collect(),
        );
        self.terms.iter().map(|term| at.value(term)).collect()
    }

    fn residuals(&self, position: &DVector<f64>, points: &[f64]) -> DVector<f64> {
        points.iter().flat_map(|theta| self.terms_at(&self.values(position), *theta)).collect_vec().into()
    }

    /// Gauss–Newton steps, halved until they help. Returns the end point and the slopes near it.
    fn descend(&self, mut position: DVector<f64>, points: &[f64]) -> (DVector<f64>, DMatrix<f64>) {
        const STEP: f64 = 1e-6;
        let mut residuals = self.residuals(&position, points);
        let mut slopes = DMatrix::zeros(residuals.len(), position.len());
        for _ in 0..40 {
            for at in 0..position.len() {
                let mut moved = position.clone();
                moved[at] += STEP;
                slopes.set_column(
                    at,
                    &((self.residuals(&moved, points) - &residuals) / STEP)
                        .map(|slope| if slope.is_finite() { slope } else { 0.0 }),
                );
            }
            let Ok(step) = slopes.clone().svd(true, true).solve(&residuals, 1e-6 * slopes.amax()) else { break };
            let tries = (0..8).map(|halvings| &position - step.cap_magnitude(1.5) / 2f64.powi(halvings));
            let Some((next, smaller)) = tries
                .map(|next| (self.residuals(&next, points), next))
                .find(|(after, _)| after.norm() < 0.999 * residuals.norm())
                .map(|(after, next)| (next, after))
            else {
                break;
            };
            (position, residuals) = (next, smaller);
            if residuals.amax() < 1e-11 {
                break;
            }
        }
        (position, slopes)
    }

    /// Rounds to simple fractions if they serve, and tries the values on all of θ's range.
    fn confirm(&self, position: &DVector<f64>, is_one_of_many: bool) -> Option<Solution> {
        let (model, found) = (self.theory.model, self.values(position));
        let jacobian = self.candidate.jacobian()?;
        let near_fraction = |value: f64| {
            (1..=24)
                .find(|below| (value * *below as f64 - (value * *below as f64).round()).abs() < 1e-4)
                .map(|below| Expr::ratio((value * below as f64).round() as i64, below))
        };
        let decimal = |value: f64| Expr::decimal(crate::format::significant(value, 11).parse().unwrap_or(value));
        let rounded = found
            .iter()
            .map(|(name, value)| (*name, near_fraction(*value).unwrap_or_else(|| decimal(*value))))
            .collect_vec();
        let numbers = |values: &[(Name, Expr)]| {
            values.iter().map(|(name, value)| (*name, value.value(&Default::default()))).collect_vec()
        };
        // A value that only approaches an end of its range, or one at which J vanishes, is no solution.
        let inside = numbers(&rounded)
            .iter()
            .zip(&self.candidate.unknowns)
            .all(|((_, value), (_, range))| range.contains(*value));
        let sizes = model
            .equation
            .scatter
            .values(&model.in_means(&self.theory.sample_form(jacobian, |expr| expr.with_all(&rounded))));
        if !inside
            || position.amax() > 12.0
                && self.candidate.unknowns.iter().any(|(_, range)| range.low.is_finite() || range.high.is_finite())
            || 2 * sizes.iter().filter(|size| size.is_normal() && **size > 0.0).count() < sizes.len()
        {
            return None;
        }
        let holds = |values: &Vec<(Name, Expr)>| {
            let terms = model.frame.parameters[0].probes().into_iter().enumerate().flat_map(|(index, theta)| {
                self.terms_at(&numbers(values), theta).into_iter().map(move |term| (index, term))
            });
            terms.into_iter().all(|(index, term)| {
                term.abs() < tolerance::ZERO * if index < 9 { 1.0 } else { 1e3 } || (index >= 9 && !term.is_finite())
            })
        };
        let values =
            [rounded, found.iter().map(|(name, value)| (*name, decimal(*value))).collect()].into_iter().find(holds)?;
        let is_proved = self.terms.iter().all(|term| jacobian.domain.simplify(&term.with_all(&values)).is_zero());
        Some(Solution { values, is_proved, is_one_of_many })
    }
}
