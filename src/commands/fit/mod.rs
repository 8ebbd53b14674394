//! `fit`: each candidate's distribution for one data set.

mod sample;
mod solver;

use itertools::Itertools;
pub use sample::Sample;

use super::{DEFAULT_LEVELS, Derivation, checked_levels, names, recipe};
use crate::error::Result;
use crate::evidence::Layout;
use crate::methods::Recipe;
use crate::model::Candidate;
use crate::numeric::Interval;
use crate::report::{Command, Quantity, Record, Report};
use crate::theory::Theory;

/// What `fit` computes.
#[derive(Clone, Debug)]
pub struct FitOptions {
    /// The levels of the quantiles. Each one's mirror image is added.
    pub levels: Vec<f64>,
    /// Values of the first parameter at which to give H.
    pub at: Vec<f64>,
    /// Whether to return each distribution function on a fine grid, for plotting.
    pub curves: bool,
}

impl Default for FitOptions {
    fn default() -> Self {
        Self { levels: DEFAULT_LEVELS.into(), at: Vec::new(), curves: false }
    }
}

/// One candidate's H for one parameter.
#[derive(Clone, Debug)]
pub struct Curve {
    /// The candidate's name.
    pub candidate: String,
    /// The parameter's name.
    pub parameter: String,
    /// Values of the parameter, each with H there.
    pub points: Vec<(f64, f64)>,
}

impl Derivation {
    /// The MLE, and each candidate's quantiles and H, for one data set.
    pub fn fit(&self, sample: &Sample, options: &FitOptions) -> Result<(Report, Vec<Curve>)> {
        self.check_methods()?;
        let (model, theory, mut report) =
            (&self.model, Theory::new(&self.model), Report::new(Command::Fit, &self.model));
        let (equation, raw, n) = self.read_sample(sample, &mut report)?;
        let convert = |candidate: &Candidate| Ok(recipe(&theory, candidate)?.in_columns_of(model, equation));
        let obstacle = |candidate: &Candidate| {
            let too_small =
                candidate.terms().and_then(|terms| terms.equation.check_at(&model.frame.values_with_size(n)).err());
            let needs_raw = || {
                matches!(convert(candidate), Result::Ok(None))
                    .then(|| "it needs the raw data, not only these statistics".into())
            };
            candidate.lacks_values().or(too_small.map(|error| error.message().into())).or_else(needs_raw)
        };
        let candidates = model.select(&mut report.notes, obstacle)?;
        let recipes: Vec<Recipe> = candidates
            .iter()
            .map(|candidate| convert(candidate).map(|recipe| recipe.expect("it was selected")))
            .try_collect()?;
        let mirrored = Layout::intervals(&options.levels).into_iter().flat_map(crate::evidence::ends);
        let levels = checked_levels(&[checked_levels(&options.levels)?, mirrored.chain([0.5]).collect()].concat())?;
        (report.inputs.candidates, report.inputs.levels, report.inputs.n) =
            (names(&candidates), levels.clone(), vec![n]);
        report.inputs.at.values_mut().for_each(Vec::clear);
        report.inputs.at[0] = options.at.clone();

        let parameters = model.frame.parameter_names();
        let (mut solver, maxima) = if parameters.len() > 1 {
            self.fit_several(&recipes, &raw)?
        } else {
            self.fit_one(equation, &candidates, &recipes, &raw, n, &mut report)?
        };
        let record = |quantity, candidate, parameter: usize, value| Record {
            n: Some(n),
            parameter: Some(parameters[parameter].to_string()),
            ..Record::new(quantity, candidate, None, value)
        };
        report
            .results
            .extend(maxima.into_iter().enumerate().map(|(parameter, top)| record(Quantity::Mle, None, parameter, top)));
        let slots = itertools::iproduct!(&candidates, 0..parameters.len()).collect_vec();
        for ((candidate, parameter), [cdf, quantiles]) in
            slots.iter().zip(solver(&report.inputs.at.values().cloned().collect_vec(), &levels))
        {
            let (name, range) = (Some(candidate.name.as_str()), model.frame.parameters[*parameter].range);
            if cdf.iter().chain(&quantiles).any(|value| value.is_nan()) {
                let cause = if parameters.len() > 1 {
                    "the likelihood has no maximum inside the ranges, or the data contradict the model"
                } else {
                    "it cannot be computed to the accuracy needed"
                };
                let message = format!("`{}` has no answer for these data: {cause}", candidate.name);
                if candidates.len() == 1 || !model.chosen.is_empty() {
                    return Err(candidate.place.error(message));
                }
                report.note(message);
                continue;
            } else if quantiles.iter().any(|value| *value < range.low || *value > range.high) {
                report.note(format!("an interval of `{}` reaches outside the range {range}", candidate.name));
            }
            report.results.extend(levels.iter().zip(quantiles).map(|(level, value)| Record {
                level: Some(*level),
                ..record(Quantity::Quantile, name, *parameter, value)
            }));
            report.results.extend(options.at.iter().zip(cdf).map(|(theta, value)| Record {
                theta: Some(*theta),
                ..record(Quantity::Cdf, name, *parameter, value)
            }));
        }
        if !options.curves {
            return Ok((report, Vec::new()));
        }
        let spans = solver(&vec![Vec::new(); parameters.len()], &[0.004, 0.05, 0.95, 0.996]);
        let grids = (0..parameters.len())
            .map(|own| {
                plot_grid(
                    spans.iter().skip(own).step_by(parameters.len()).map(|[_, span]| &span[..]),
                    model.frame.parameters[own].range,
                )
            })
            .collect_vec();
        let curve = |((candidate, own), [cdf, _]): (&(&&Candidate, usize), [Vec<f64>; 2])| Curve {
            candidate: candidate.name.clone(),
            parameter: parameters[*own].to_string(),
            points: grids[*own].iter().copied().zip(cdf).collect(),
        };
        Ok((report, slots.iter().zip(solver(&grids, &[])).map(curve).collect()))
    }
}

/// Points that span the distributions, each given by four quantiles, but do not follow a heavy tail far.
fn plot_grid<'a>(spans: impl Iterator<Item = &'a [f64]>, range: Interval) -> Vec<f64> {
    const POINTS: usize = 320;
    let ends = spans.flat_map(|span| {
        [span[0].max(span[1] - 0.7 * (span[2] - span[1])), span[3].min(span[2] + 0.7 * (span[2] - span[1]))]
    });
    let (low, high) = ends
        .filter(|end| end.is_finite())
        .map(|end| end.clamp(range.low, range.high))
        .minmax()
        .into_option()
        .unwrap_or((0.0, 1.0));
    let margin = if high > low { 0.03 * (high - low) } else { 0.5 };
    let (low, high) = ((low - margin).max(range.low), (high + margin).min(range.high));
    (0..POINTS).map(|step| low + (high - low) * (step as f64 + 0.5) / POINTS as f64).collect()
}
