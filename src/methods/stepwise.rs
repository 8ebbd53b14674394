//! Several parameters: Fisher's distribution for each given the earlier ones, and the marginals of their product.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;

use super::pivot::{Confidence, Pivot};
use super::wald::NormalLimit;
use crate::density::{Lane, inside};
use crate::expr::{Expr, Name, Values};
use crate::kernel::Program;
use crate::model::Model;
use crate::numeric::special::{normal_cdf, normal_density, normal_quantile};
use crate::numeric::{Axis, Estimate, Interval, Quadrature, Row, Tails};
use crate::spec::{Method, Side};

const MAX_STEPS: usize = 3;

/// A method for a model of several parameters.
#[derive(Clone)]
pub struct Several {
    parameters: Vec<(Name, Interval)>,
    columns: Vec<Name>,
    /// The constants, and a point in the middle of each range.
    known: Values,
    kind: Kind,
}

#[derive(Clone)]
enum Kind {
    Steps(Vec<Arc<Pivot>>),
    Normal(NormalLimit),
}

/// One step's distribution given the earlier parameters, and the next step at each normal score of it that has been needed.
struct Branch {
    known: Values,
    confidence: Confidence,
    next: HashMap<u64, Branch>,
}

/// For one parameter: H at some points, and some quantiles.
pub type Marginal = [Vec<f64>; 2];

impl Several {
    /// The error says why the method does not apply.
    pub fn new(model: &Model, method: Method, side: Side) -> Result<Self, String> {
        let (equation, frame, names) = (&model.equation, &model.frame, model.frame.parameter_names());
        let last_used = |column: usize| {
            let column = &equation.system.columns[column];
            names
                .iter()
                .rposition(|name| column.value.has(*name) || column.draw.as_ref().is_some_and(|draw| draw.has(*name)))
        };
        let step = |parameter: usize| match (0..equation.columns.len())
            .filter(|column| last_used(*column) == Some(parameter))
            .collect_vec()
        {
            columns if columns.is_empty() => Err(format!(
                "no column's law has `{}` without a later parameter, so there is no step for it",
                names[parameter]
            )),
            columns => Pivot::fisher(equation, frame, &columns, parameter, side).map(Arc::new),
        };
        let kind = match method {
            Method::Fisher if names.len() > MAX_STEPS => {
                return Err(format!("step by step, the limit is {MAX_STEPS} parameters"));
            }
            Method::Fisher => Kind::Steps((0..names.len()).map(step).try_collect()?),
            Method::Wald => Kind::Normal(NormalLimit::new(equation, frame)),
            _ => return Err("for several parameters, the methods are `fisher` and `wald`".into()),
        };
        let parameters = frame.parameters.iter().map(|parameter| (parameter.name, parameter.range)).collect_vec();
        let known = frame
            .values
            .clone()
            .into_iter()
            .chain(parameters.iter().map(|(name, range)| (*name, range.point(-0.5).0)))
            .collect();
        Ok(Self { parameters, columns: equation.columns.clone(), known, kind })
    }

    /// The MLE, if this is the normal limit and the maximum is inside the ranges.
    pub fn maximum(&self, raw: &[f64]) -> Option<Vec<f64>> {
        let Kind::Normal(normal) = &self.kind else { return None };
        Some(normal.fit(raw)?.into_iter().map(|(top, _)| top).collect())
    }

    /// The marginals of one data set, with their errors.
    pub fn fit(&self, raw: &[f64], points: &[Vec<f64>], levels: &[f64]) -> Vec<[Vec<Estimate>; 2]> {
        const ACCURACY: f64 = 1e-9;
        let marginals = self.marginals(raw, points, levels, ACCURACY);
        let estimates = |(step, [cdf, quantiles]): (usize, Marginal)| {
            let Kind::Steps(steps) = &self.kind else {
                let cause = "the likelihood has no maximum inside the ranges, or the data contradict the model";
                let estimate =
                    |value: &f64| if value.is_nan() { Estimate::missing(cause) } else { Estimate::plain(*value) };
                return [cdf, quantiles].map(|values| values.iter().map(estimate).collect());
            };
            let accuracy = |level: f64| {
                steps[..=step].iter().map(|pivot| pivot.accuracy(level)).sum::<f64>() + ACCURACY * step as f64
            };
            let near = |near: &[f64]| {
                let points = (0..points.len()).map(|own| if own == step { near.to_vec() } else { Vec::new() });
                self.marginals(raw, &points.collect_vec(), &[], ACCURACY)[step][0].clone()
            };
            [
                cdf.iter().map(|level| Estimate::of_level(*level, accuracy(*level))).collect(),
                Estimate::of_quantiles(&quantiles, levels, accuracy, near),
            ]
        };
        marginals.into_iter().enumerate().map(estimates).collect()
    }

    /// For each parameter, H at its `points` and the quantiles at the `levels`.
    pub fn marginals(&self, raw: &[f64], points: &[Vec<f64>], levels: &[f64], tolerance: f64) -> Vec<Marginal> {
        let scores = levels.iter().copied().map(normal_quantile).collect_vec();
        let steps = match &self.kind {
            Kind::Steps(steps) => steps,
            Kind::Normal(normal) => {
                let fitted = normal.fit(raw).unwrap_or_else(|| vec![(f64::NAN, f64::NAN); points.len()]);
                let marginal = |((top, error), points): ((f64, f64), &Vec<f64>)| {
                    [
                        points.iter().map(|x| normal_cdf((x - top) / error)).collect(),
                        scores.iter().map(|z| top + z * error).collect(),
                    ]
                };
                return fitted.into_iter().zip(points).map(marginal).collect();
            }
        };
        let tree = Tree { several: self, steps, raw, tolerance };
        let mut root = tree.branch(0, self.known.clone());
        let marginal = |(step, points): (usize, &Vec<f64>)| {
            let range = self.parameters[step].1;
            let mut quantile = |z: f64| {
                let typical =
                    (0..step).fold(&mut root, |branch, depth| tree.child(branch, depth, 0.0)).confidence.quantile(z);
                let start = Some(range.to_line(typical)).filter(|start| start.is_finite()).unwrap_or(0.0);
                if step == 0 {
                    typical
                } else {
                    range.solve(start, 0.05, tolerance, |theta| {
                        Tails::of_level(tree.level(&mut root, 0, step, theta)).score() - z
                    })
                }
            };
            let quantiles = scores.iter().map(|z| quantile(*z)).collect();
            [points.iter().map(|theta| tree.level(&mut root, 0, step, *theta)).collect(), quantiles]
        };
        points.iter().enumerate().map(marginal).collect()
    }
}

struct Tree<'a> {
    several: &'a Several,
    steps: &'a [Arc<Pivot>],
    raw: &'a [f64],
    tolerance: f64,
}

impl Tree<'_> {
    fn branch(&self, step: usize, known: Values) -> Branch {
        let (pivot, size) = (&self.steps[step], self.raw.len() / self.several.columns.len());
        let mean = |term: &Expr| {
            let mut values = Vec::new();
            f64::map(
                &mut Program::of_names(&self.several.columns, std::slice::from_ref(term), &known).machine(),
                self.raw,
                &mut values,
            );
            values.iter().sum::<f64>() / size as f64
        };
        Branch {
            confidence: pivot.given(&known, size, &pivot.terms.iter().map(mean).collect_vec()),
            known,
            next: HashMap::new(),
        }
    }

    fn child<'b>(&self, branch: &'b mut Branch, depth: usize, score: f64) -> &'b mut Branch {
        branch.next.entry(score.to_bits()).or_insert_with(|| {
            let (name, range) = self.several.parameters[depth];
            let value =
                inside(Axis { range, centre: 0.0, scale: 1.0 }, &Row::splat(branch.confidence.quantile(score)))[0];
            self.branch(depth + 1, branch.known.clone().into_iter().chain([(name, value)]).collect())
        })
    }

    /// H of the parameter at `step`, averaged over the parameters from `depth` up to it.
    fn level(&self, branch: &mut Branch, depth: usize, step: usize, theta: f64) -> f64 {
        if depth == step {
            return branch.confidence.tails(theta).below;
        }
        const REACH: f64 = 6.4;
        let quadrature = Quadrature {
            outputs: 1,
            switches: 0,
            tolerance: self.tolerance,
            floor: 1.0,
            limits: Interval::new(-REACH, REACH),
        };
        let mesh = quadrature.integrate(&[-REACH, -2.6, 0.0, 2.6, REACH], &mut |scores, rows| {
            rows[0].set(|lane| {
                normal_density(scores[lane])
                    * self.level(self.child(branch, depth, scores[lane]), depth + 1, step, theta)
            });
        });
        mesh.totals[0].map_or(f64::NAN, |level| level.clamp(0.0, 1.0))
    }
}
