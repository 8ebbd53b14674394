//! `fit`: each candidate's distribution for one data set.

mod censoring;
mod diagnosis;
mod forecast;
mod noise;
mod sample;
mod separation;
mod suitability;

use diagnosis::Diagnosis;
use itertools::Itertools;
use sample::Data;
pub use sample::Sample;

use super::{DEFAULT_LEVELS, Derivation, checked_levels, names, uncalibrated_recipe};
use crate::error::{Error, Result};
use crate::evidence::{Layout, ends};
use crate::expr::Name;
use crate::inference::{Fitted, Replies};
use crate::methods::Recipe;
use crate::model::{Candidate, Interest, Kind, Model};
use crate::numeric::{Estimate, Interval, Trouble};
use crate::report::{Command, Coordinates, Quantity, Record, Report, Status, describe};
use crate::spec::Method;
use crate::workers::enter;

/// What `fit` computes.
#[derive(Clone, Debug)]
pub struct FitOptions {
    /// The levels of the quantiles. Each one's mirror image is added.
    pub levels: Vec<f64>,
    /// The sizes of two-sided intervals, such as 0.95. If there are any, their ends replace `levels`.
    pub confidence: Vec<f64>,
    /// Values of the first interest at which to give H.
    pub at: Vec<f64>,
    /// Whether to return each distribution function on a fine grid, for plotting.
    pub curves: bool,
    /// Columns of the data, each with a text or a number. A row is kept if in each of those columns it has one of its values.
    pub only: Vec<(String, String)>,
    /// Whether to leave out the rows in which a value that the model needs is missing. Otherwise they are refused.
    pub drop_missing: bool,
}

impl Default for FitOptions {
    fn default() -> Self {
        Self {
            levels: DEFAULT_LEVELS.into(),
            confidence: Vec::new(),
            at: Vec::new(),
            curves: false,
            only: Vec::new(),
            drop_missing: false,
        }
    }
}

impl FitOptions {
    /// Both ends of each interval, and the median.
    fn all_levels(&self) -> Result<Vec<f64>> {
        if let Some(size) = self.confidence.iter().find(|size| !Interval::UNIT.contains(**size)) {
            return Err(Error::new(format!("the confidence {size} is not between 0 and 1")).help("write 95% as 0.95"));
        }
        let (own, sizes) = match self.confidence.is_empty() {
            true => (checked_levels(&self.levels)?, Layout::intervals(&self.levels)),
            false => (Vec::new(), self.confidence.clone()),
        };
        checked_levels(&own.into_iter().chain(sizes.into_iter().flat_map(ends)).chain([0.5]).collect_vec())
    }
}

/// One candidate's H for one interest.
#[derive(Clone, Debug)]
pub struct Curve {
    /// The candidate's name, followed in a sweep by the constants' values.
    pub candidate: String,
    /// The name of the interest or the parameter.
    pub parameter: String,
    /// Its values, each with H there.
    pub points: Vec<(f64, f64)>,
}

impl Curve {
    fn at(&self, point: &Coordinates) -> Self {
        let place = if point.is_empty() { String::new() } else { format!(", {}", describe(point)) };
        Self { candidate: self.candidate.clone() + &place, ..self.clone() }
    }
}

impl Derivation {
    /// The MLE, and each candidate's quantiles and H, for one data set.
    pub fn fit(&self, sample: &Sample, options: &FitOptions) -> Result<(Report, Vec<Curve>)> {
        enter(|| {
            let levels = options.all_levels()?;
            if !self.sweep.is_empty() && sample.is_stream() {
                let error =
                    Error::new("a sweep reads the data once for each value, and a stream can be read only once");
                return Err(error.help("save the data in a file"));
            }
            let swept = self.each_at_once(&|_, _| {}, |own| own.fitted(sample, levels.clone(), options))?;
            let curves = swept.parts.iter().flat_map(|part| part.answer.1.iter().map(|curve| curve.at(&part.point)));
            Ok((swept.join(|(report, _)| report.clone()).finished(), curves.collect()))
        })
    }

    fn fitted(&self, sample: &Sample, levels: Vec<f64>, options: &FitOptions) -> Result<(Report, Vec<Curve>)> {
        self.check_methods()?;
        let (mut report, curves) =
            self.with_sample(sample, options, |own, data| own.fit_data(data, levels, options))?;
        (report.inputs.only, report.inputs.drop_missing) = (options.only.clone(), options.drop_missing);
        match sample {
            Sample::File { path, .. } => report.inputs.data = Some(path.display().to_string()),
            Sample::Statistics(given, _) => report.inputs.stat = given.iter().cloned().collect(),
            Sample::Columns(_) | Sample::Table { .. } => {}
        }
        Ok((report, curves))
    }

    fn fit_data(&self, data: &Data, levels: Vec<f64>, options: &FitOptions) -> Result<(Report, Vec<Curve>)> {
        let (model, theory, mut report) = (&self.model, self.theory(), Report::new(Command::Fit, &self.model));
        let (equation, n) = (data.equation, data.n);
        report.notes.extend(data.rows.notes.iter().cloned());
        let diagnosis = Diagnosis::new(model, data);
        let convert =
            |candidate: &Candidate| Ok(uncalibrated_recipe(&theory, candidate)?.in_columns_of(model, equation));
        let obstacle = |candidate: &Candidate| {
            let too_small =
                candidate.terms().and_then(|terms| terms.equation.check_at(&model.frame.values_with_size(n)).err());
            let of_recipe = || match convert(candidate) {
                Result::Ok(None) => Some("it needs the raw data, not only these statistics".into()),
                recipe => recipe.ok()??.size_obstacle(model, n),
            };
            let too_small = too_small.map(|error| error.message().into());
            let irregular = theory.irregularity().filter(|_| candidate.is_calibrated());
            let irregular = irregular.map(|reason| format!("calibration needs an expansion, but {reason}"));
            candidate
                .lacks_values()
                .or(too_small)
                .or(irregular)
                .or_else(|| diagnosis.obstacle(candidate))
                .or_else(of_recipe)
        };
        let candidates = model.select(&mut report.notes, obstacle)?;
        let is_forecast = data.unknown_limit.is_none() && candidates.iter().any(|own| own.jacobian().is_some());
        if !is_forecast && !candidates.iter().any(|candidate| censoring::needs_limits(candidate)) {
            let is_in_limit = |name: Name| equation.censors.iter().any(|censor| censor.limit.has(name));
            report
                .inputs
                .set
                .retain(|name, _| !(is_in_limit(Name::from(name)) && censoring::only_limits(model, Name::from(name))));
        }
        let recipes: Vec<Recipe> = candidates
            .iter()
            .map(|candidate| convert(candidate).map(|recipe| recipe.expect("it was selected")))
            .try_collect()?;
        (report.inputs.candidates, report.inputs.levels, report.inputs.n) =
            (names(&candidates), levels.clone(), vec![n]);
        report.inputs.at.values_mut().for_each(Vec::clear);
        report.inputs.at[0] = options.at.clone();

        (report.inputs.points, report.inputs.interests) = Default::default();

        let interests = model.fitted_interests();
        let mut fitted = Fitted::new(model, data.observed(), &recipes, &interests, levels[0])?;
        let cause = diagnosis.explain(&mut fitted);
        let with_cause = |error: Error| {
            let message = [error.message()].into_iter().chain(cause.as_deref()).join("; ");
            error.reworded(message)
        };
        let mut troubles = candidates.iter().zip(&fitted.troubles);
        troubles.try_for_each(|(candidate, trouble)| integrates(candidate, *trouble)).map_err(with_cause)?;
        report.notes.extend(suitability::remarks(data, &model.frame, &fitted.near).into_iter().chain(cause.clone()));
        fitted.boundary.iter().for_each(|place| report.note(on_boundary(place, &candidates)));
        let record = |quantity, candidate, parameter: usize, Estimate { value, error, reason }| Record {
            n: Some(n),
            parameter: Some(interests[parameter].name.to_string()),
            error,
            reason: reason.map(String::from).or(value.is_infinite().then(|| format!("it is infinite ({value})"))),
            ..Record::new(quantity, candidate, None, value)
        };
        let maxima = fitted.maxima.iter().copied().enumerate();
        report.results.extend(maxima.map(|(parameter, top)| record(Quantity::Mle, None, parameter, top)));
        let slots = itertools::iproduct!(&candidates, 0..interests.len()).collect_vec();
        let mut points = vec![Vec::new(); interests.len()];
        points[0] = options.at.clone();
        let pairs = slots.iter().map(|(candidate, own)| (**candidate, interests[*own])).collect_vec();
        let forecasts = forecast::forecasts(model, data, &fitted, &pairs);
        let maps = forecasts.iter().map(|own| own.map(n)).collect_vec();
        let replies = fitted.replies(&points, &levels, &maps);
        for ((candidate, parameter), (slot, answers)) in slots.iter().zip(replies.iter().cloned().enumerate()) {
            let is_wanted = candidates.len() == 1 || !model.chosen.is_empty();
            let own = slot - parameter..slot - parameter + interests.len();
            if report.lacks_calibration(candidate, &forecasts[own.clone()], is_wanted)?
                || is_unanswered(candidate, &replies[own], is_wanted, &mut report).map_err(with_cause)?
            {
                continue;
            }
            remark_on(
                &subject(model, candidate, interests[*parameter]),
                &answers,
                interests[*parameter].range,
                &mut report,
            );
            let (name, [cdf, quantiles]) = (Some(candidate.name.as_str()), answers);
            report.results.extend(levels.iter().zip(quantiles).map(|(level, value)| Record {
                level: Some(*level),
                ..record(Quantity::Quantile, name, *parameter, value)
            }));
            report.results.extend(options.at.iter().zip(cdf).map(|(theta, value)| Record {
                theta: Some(*theta),
                ..record(Quantity::Cdf, name, *parameter, value)
            }));
        }
        report.add_forecasts(model, &pairs, &forecasts);
        if report.results.iter().all(|row| row.quantity == Quantity::Mle) {
            return Err(
                with_cause(Error::new("no candidate has an answer for these data")).help(report.notes.join("; "))
            );
        } else if !options.curves {
            return Ok((report, Vec::new()));
        }
        let spans = fitted.replies(&vec![Vec::new(); interests.len()], &[0.004, 0.05, 0.95, 0.996], &maps);
        let grids = (0..interests.len())
            .map(|own| {
                plot_grid(
                    spans.iter().skip(own).step_by(interests.len()).map(|[_, span]| &span[..]),
                    interests[own].range,
                )
            })
            .collect_vec();
        let curve = |((candidate, own), [cdf, _]): (&(&&Candidate, usize), Replies)| Curve {
            candidate: candidate.name.clone(),
            parameter: interests[*own].name.to_string(),
            points: grids[*own]
                .iter()
                .copied()
                .zip(cdf)
                .filter(|(_, level)| !level.value.is_nan())
                .map(|(theta, level)| (theta, level.value))
                .collect(),
        };
        let is_served = |curve: &Curve| report.rows(Quantity::Quantile, Some(&curve.candidate)).next().is_some();
        let curves = slots.iter().zip(fitted.replies(&grids, &[], &maps)).map(curve).filter(is_served).collect();
        Ok((report, curves))
    }
}

/// A candidate's distribution of an interest, for a message.
fn subject(model: &Model, candidate: &Candidate, interest: &Interest) -> String {
    format!("`{}`{}", candidate.name, model.label(interest).map(|name| format!(" for {name}")).unwrap_or_default())
}

fn integrates(candidate: &Candidate, trouble: Option<Trouble>) -> Result<()> {
    let cause = match trouble {
        None => return Ok(()),
        Some(Trouble::Diverges) => "is improper for these data: it does not integrate",
        Some(Trouble::Unsettled) => "cannot be integrated to the accuracy needed",
        Some(Trouble::Undefined) => "is 0 or not defined for these data",
    };
    Err(candidate
        .place
        .error(format!("the density of `{}` {cause}", candidate.name))
        .help("use more data, or leave it out with --candidate"))
}

fn on_boundary(place: &str, candidates: &[&Candidate]) -> String {
    let needs_peak = |candidate: &&Candidate| matches!(candidate.kind, Kind::Method(method, _) if !matches!(method, Method::Root | Method::Fisher));
    let rule = if candidates.iter().any(needs_peak) {
        ", so `wald`, `expansion`, `rstar` and `pstar` take the answer of `root`"
    } else {
        ""
    };
    format!("the likelihood is highest on the boundary{}{place}{rule}", if place.is_empty() { "" } else { ", at " })
}

/// Notes it if a candidate has no quantile of any interest, which is an error if it is wanted.
fn is_unanswered(candidate: &Candidate, replies: &[Replies], is_wanted: bool, report: &mut Report) -> Result<bool> {
    let causes: Option<Vec<&str>> = replies.iter().flat_map(|[_, quantiles]| quantiles).map(|own| own.reason).collect();
    let Some(cause) =
        causes.and_then(|causes| causes.into_iter().min_by_key(|cause| Some(*cause) == Estimate::TOO_ROUGH.reason))
    else {
        return Ok(false);
    };
    let message = format!("`{}` has no answer for these data: {cause}", candidate.name);
    if is_wanted {
        return Err(candidate.place.error(message));
    }
    report.note(message);
    Ok(true)
}

/// Notes what is missing from the answers on one interest, or odd in them.
fn remark_on(subject: &str, answers: &Replies, range: Interval, report: &mut Report) {
    if let Some(cause) = answers.iter().flatten().find_map(|answer| answer.reason) {
        report.note(format!("a value of {subject} is missing: {cause}"));
        report.status = Status::Inconclusive;
    }
    if answers[1].iter().any(|quantile| quantile.value.is_infinite()) {
        report.note(format!("an interval of {subject} has an infinite end"));
    } else if answers[1].iter().any(|quantile| quantile.value < range.low || quantile.value > range.high) {
        report.note(format!("an interval of {subject} reaches outside the range {range}"));
    }
}

/// Points that span the distributions, each given by four quantiles, but do not follow a heavy tail far.
fn plot_grid<'a>(spans: impl Iterator<Item = &'a [Estimate]>, range: Interval) -> Vec<f64> {
    const POINTS: usize = 320;
    let ends = spans.flat_map(|span| {
        let span = span.iter().map(|quantile| quantile.value).collect_vec();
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
