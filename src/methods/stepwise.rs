//! Several parameters: Fisher's distribution for each given the earlier ones, and the marginals of their product.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use itertools::Itertools;

use super::lineup::Recipe;
use super::pivot::{Confidence, Pivot};
use crate::density::{Answers, Lane, inside};
use crate::expr::{Expr, Name, Values};
use crate::kernel::Program;
use crate::model::{Interest, Model};
use crate::numeric::special::{normal_density, normal_quantile};
use crate::numeric::{Axis, Estimate, Interval, Quadrature, Row, Tails, tolerance};
use crate::spec::Side;

const MAX_STEPS: usize = 3;

#[derive(Clone)]
pub struct Steps {
    parameters: Vec<(Name, Interval)>,
    columns: Vec<Name>,
    /// The constants, and a point in the middle of each range.
    known: Values,
    pivots: Vec<Arc<Pivot>>,
}

/// One step's distribution given the earlier parameters, and the next step at each normal score of it that has been needed.
struct Branch {
    known: Values,
    confidence: Confidence,
    next: HashMap<u64, Branch>,
    /// The last two of those scores, each with its quantile on the range's line.
    trail: [(f64, f64); 2],
}

/// H at some points, and some quantiles.
type Marginal = [Vec<f64>; 2];

impl Steps {
    /// Those of recipes whose obstacles were looked for.
    pub fn of(model: &Model, recipes: &[Recipe]) -> Vec<Self> {
        let own =
            |recipe: &Recipe| if let Recipe::Method(_, side, _) = recipe { Self::new(model, *side).ok() } else { None };
        recipes.iter().filter_map(own).collect()
    }

    /// The error says why the method does not apply.
    pub fn new(model: &Model, side: Side) -> Result<Self, String> {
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
        if names.len() > MAX_STEPS {
            return Err(format!("step by step, the limit is {MAX_STEPS} parameters"));
        } else if let Some(interest) = model.studied_interests().into_iter().find(|interest| !interest.is_parameter()) {
            return Err(format!(
                "step by step there is a distribution for each parameter, but none for `{}`",
                interest.name
            ));
        }
        let pivots = (0..names.len()).map(step).try_collect()?;
        let parameters = frame.parameters.iter().map(|parameter| (parameter.name, parameter.range)).collect_vec();
        let known = frame
            .values
            .clone()
            .into_iter()
            .chain(parameters.iter().map(|(name, range)| (*name, range.point(-0.5).0)))
            .collect();
        Ok(Self { parameters, columns: equation.columns.clone(), known, pivots })
    }

    /// One parameter's marginal for one data set, with its errors.
    pub fn fit(&self, raw: &[f64], step: usize, points: &[f64], levels: &[f64]) -> [Vec<Estimate>; 2] {
        const ACCURACY: f64 = 1e-9;
        let [cdf, quantiles] = self.marginal(raw, step, points, levels, ACCURACY);
        let accuracy = |level: f64| {
            self.pivots[..=step].iter().map(|pivot| pivot.accuracy(level)).sum::<f64>() + ACCURACY * step as f64
        };
        let near = |near: &[f64]| self.marginal(raw, step, near, &[], ACCURACY)[0].clone();
        [
            cdf.iter().map(|level| Estimate::of_level(*level, accuracy(*level))).collect(),
            Estimate::of_quantiles(&quantiles, levels, accuracy, near),
        ]
    }

    fn marginal(&self, raw: &[f64], step: usize, points: &[f64], levels: &[f64], tolerance: f64) -> Marginal {
        let (tree, range) = (Tree { steps: self, raw, tolerance }, self.parameters[step].1);
        let mut root = tree.branch(0, self.known.clone());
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
        let quantiles = levels.iter().map(|level| quantile(normal_quantile(*level))).collect();
        [points.iter().map(|theta| tree.level(&mut root, 0, step, *theta)).collect(), quantiles]
    }
}

/// The marginals by the columns' totals.
type ByTotals = HashMap<Vec<u64>, Vec<Marginal>>;

/// Answers a study's data sets for one parameter.
#[derive(Clone)]
pub struct Stepper {
    methods: Vec<Steps>,
    step: usize,
    truth: f64,
    levels: Vec<f64>,
    /// Only for counts.
    known: Option<Arc<Mutex<ByTotals>>>,
}

impl Stepper {
    pub fn new(model: &Model, recipes: &[Recipe], interest: &Interest, truth: &[f64], levels: &[f64]) -> Self {
        let (step, known) = (interest.replaces, model.equation.totals_suffice(&model.frame).then(Arc::default));
        Self { methods: Steps::of(model, recipes), step, truth: truth[step], levels: levels.to_vec(), known }
    }

    pub fn count(&self) -> usize {
        self.methods.len()
    }

    pub fn answer(&self, raw: &[f64], answers: &mut Answers, lane: usize) {
        let solve = |raw: &[f64]| {
            let marginal =
                |own: &Steps| own.marginal(raw, self.step, &[self.truth], &self.levels, tolerance::SIMULATION);
            self.methods.iter().map(marginal).collect_vec()
        };
        let remembered = |known: &Arc<Mutex<ByTotals>>| {
            let (width, known) = (self.methods[0].columns.len(), || known.lock().expect("no thread panics"));
            let total = |column: usize| raw.iter().skip(column).step_by(width).sum::<f64>().round() as u64;
            let (totals, n) = ((0..width).map(total).collect_vec(), raw.len() / width);
            let found = known().get(&totals).cloned();
            let marginals = found
                .unwrap_or_else(|| solve(&totals.iter().map(|total| *total as f64 / n as f64).collect_vec().repeat(n)));
            known().entry(totals).or_insert(marginals).clone()
        };
        for (slot, [level, quantiles]) in
            self.known.as_ref().map_or_else(|| solve(raw), remembered).into_iter().enumerate()
        {
            answers.set(slot, lane, Tails::of_level(level[0]), quantiles.into_iter());
        }
    }
}

struct Tree<'a> {
    steps: &'a Steps,
    raw: &'a [f64],
    tolerance: f64,
}

impl Tree<'_> {
    fn branch(&self, step: usize, known: Values) -> Branch {
        let (pivot, size) = (&self.steps.pivots[step], self.raw.len() / self.steps.columns.len());
        let mean = |term: &Expr| {
            let mut values = Vec::new();
            f64::map(
                &mut Program::of_names(&self.steps.columns, std::slice::from_ref(term), &known).machine(),
                self.raw,
                &mut values,
            );
            values.iter().sum::<f64>() / size as f64
        };
        Branch {
            confidence: pivot.given(&known, size, &pivot.terms.iter().map(mean).collect_vec()),
            known,
            next: HashMap::new(),
            trail: [(f64::NAN, f64::NAN); 2],
        }
    }

    fn child<'b>(&self, branch: &'b mut Branch, depth: usize, score: f64) -> &'b mut Branch {
        branch.next.entry(score.to_bits()).or_insert_with(|| {
            let (name, range) = self.steps.parameters[depth];
            let [before, last] = branch.trail;
            let step = (last.1 - before.1) / (last.0 - before.0) * (score - last.0);
            let quantile = match step.is_normal() {
                true => branch.confidence.quantile_near(score, last.1 + step, (step.abs() / 10.0).clamp(1e-6, 0.5)),
                false => branch.confidence.quantile(score),
            };
            if (score - last.0).abs() > 1e-6 || last.0.is_nan() {
                branch.trail = [last, (score, range.to_line(quantile))];
            }
            let value = inside(Axis { range, centre: 0.0, scale: 1.0 }, &Row::splat(quantile))[0];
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
