//! `fit`: each candidate's distribution for one data set.

use std::path::PathBuf;

use itertools::Itertools;

use super::{DEFAULT_LEVELS, Derivation, checked_levels, names, recipe};
use crate::density::{Accuracy, Data, Lane, Likelihood, Plan};
use crate::error::{Error, Result, quoted, suggestion};
use crate::evidence::Layout;
use crate::expr::Expr;
use crate::format::significant;
use crate::kernel::Program;
use crate::methods::{Lineup, Recipe, Several};
use crate::model::{Candidate, Equation, Kind, MAX_SIZE};
use crate::numeric::{Interval, Trouble};
use crate::report::{Command, Quantity, Record, Report};
use crate::spec::Method;
use crate::spec::data::{DataFile, Decimal};
use crate::theory::Theory;

/// The data to fit.
#[derive(Clone, Debug)]
pub enum Sample {
    /// A data file.
    File {
        /// Its path, or `-` for standard input.
        path: PathBuf,
        /// For a column of the model, its name or number in the file, where the names differ.
        columns: Vec<(String, String)>,
        /// The decimal mark, where the file leaves it open.
        decimal: Option<Decimal>,
    },
    /// The values of each of the model's columns, by name.
    Columns(Vec<(String, Vec<f64>)>),
    /// The values of sufficient statistics, and n.
    Statistics(Vec<(String, f64)>, usize),
}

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

/// Takes each parameter's points, and levels, to H and the quantiles for each candidate and within it each parameter.
type Solver<'a> = Box<dyn FnMut(&[Vec<f64>], &[f64]) -> Vec<[Vec<f64>; 2]> + 'a>;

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

    /// The equation that the data are in, their values by observation, and n.
    fn read_sample(&self, sample: &Sample, report: &mut Report) -> Result<(&Equation, Vec<f64>, usize)> {
        let (model, mut equation) = (&self.model, &*self.model.equation);
        let columns = equation.columns.iter().map(|name| name.as_str()).collect_vec();
        let (raw, n, file) = match sample {
            Sample::File { path, columns: renamed, decimal } => {
                let (file, raw) = DataFile::read(path, &columns, renamed, *decimal)?;
                report.inputs.data = Some(path.display().to_string());
                report.notes.extend(file.notes.iter().cloned());
                (raw, file.rows(), Some(file))
            }
            Sample::Columns(given) => {
                let find = |name: &&str| {
                    given
                        .iter()
                        .find(|(own, _)| own == name)
                        .map(|(_, values)| values)
                        .ok_or_else(|| Error::new(format!("the data have no column `{name}`")))
                };
                let values: Vec<&Vec<f64>> = columns.iter().map(find).try_collect()?;
                let n = values
                    .iter()
                    .map(|column| column.len())
                    .all_equal_value()
                    .ok()
                    .filter(|n| *n > 0)
                    .ok_or_else(|| Error::new("the columns are empty, or of different lengths"))?;
                (itertools::iproduct!(0..n, &values).map(|(row, column)| column[row]).collect(), n, None)
            }
            Sample::Statistics(given, n) => {
                let known = || model.statistics.iter().map(|(name, _)| name.as_str());
                if let Some((name, _)) = given.iter().find(|(name, _)| !known().contains(&name.as_str())) {
                    return Err(Error::new(format!("--stat: `{name}` is not a statistic of this model"))
                        .help(suggestion(name, known())));
                } else if !(1..=1000 * MAX_SIZE).contains(n) || !given.iter().map(|(name, _)| name).all_unique() {
                    return Err(Error::new(format!(
                        "--n must be from 1 to {}, and each statistic given once",
                        1000 * MAX_SIZE
                    )));
                }
                let value = |name: &crate::expr::Name| {
                    given.iter().find(|(own, _)| own == name.as_str()).map(|(_, value)| *value)
                };
                let sets = model.statistic_laws().map(|law| quoted(&law.columns)).unique().join("; or ");
                let help = if sets.is_empty() {
                    "add a candidate with an equation for sufficient statistics".into()
                } else {
                    format!("give {sets}")
                };
                let found = model
                    .statistic_laws()
                    .filter(|law| law.columns.len() == given.len())
                    .find_map(|law| Some((law, law.columns.iter().map(value).collect::<Option<Vec<f64>>>()?)));
                let (law, raw) = found
                    .ok_or_else(|| Error::new("no candidate states the law of just these statistics").help(help))?;
                law.check_at(&model.frame.values_with_size(*n))?;
                (equation, report.inputs.stat) = (law, given.iter().cloned().collect());
                (raw, *n, None)
            }
        };
        let Some(row) = self.impossible_row(equation, &raw, n) else { return Ok((equation, raw, n)) };
        let values = equation
            .columns
            .iter()
            .zip(&raw[row * equation.columns.len()..])
            .map(|(name, value)| format!("{name} = {}", significant(*value, 12)))
            .join(", ");
        let error = Error::new(format!("the model cannot produce {values}"))
            .help("check the value, and that the right column is read");
        Err(file.map_or(error.clone(), |file| error.at(&file.place(row))))
    }

    /// The first observation that no value of the parameter could have produced.
    fn impossible_row(&self, equation: &Equation, raw: &[f64], n: usize) -> Option<usize> {
        let (frame, width) = (&self.model.frame, equation.columns.len());
        let holds_everywhere = |gap: &&Expr| !equation.support_moves || !gap.has(frame.theta());
        // Wherever the support does not move, one value of each parameter stands for all.
        let known = frame
            .values_with_size(n)
            .into_iter()
            .chain(frame.parameters.iter().map(|parameter| (parameter.name, parameter.range.point(-0.5).0)))
            .collect();
        let in_range = equation
            .columns
            .iter()
            .map(|name| (Expr::sym(*name), equation.domain.range(&Expr::sym(*name))))
            .flat_map(|(x, range)| [&x - Expr::decimal(range.low), Expr::decimal(range.high) - x]);
        let gaps = equation
            .constraints
            .iter()
            .filter(holds_everywhere)
            .cloned()
            .chain(in_range.filter(|gap| !gap.is_infinite()))
            .collect_vec();
        let logs = equation
            .log_density
            .arguments_of(&[crate::expr::Func::Log])
            .into_iter()
            .filter(|inner| !equation.is_discrete() && !inner.has_any(&frame.parameter_names()));
        let outputs = gaps.iter().cloned().chain(logs.map(|inner| inner.log().abs().recip())).collect_vec();
        let mut values = Vec::new();
        f64::map(&mut Program::of_names(&equation.columns, &outputs, &known).machine(), raw, &mut values);
        let is_count =
            |column: usize| equation.system.columns[column].draw.as_ref().is_some_and(|draw| draw.is_discrete());
        let outside = values
            .iter()
            .enumerate()
            .position(|(at, value)| {
                value.is_nan() || *value < 0.0 || (*value == 0.0 && at % outputs.len() >= gaps.len())
            })
            .map(|at| at / outputs.len());
        outside
            .into_iter()
            .chain(
                raw.iter()
                    .enumerate()
                    .position(|(at, value)| !value.is_finite() || (is_count(at % width) && value.fract() != 0.0))
                    .map(|at| at / width),
            )
            .min()
    }

    fn fit_several<'a>(&self, recipes: &[Recipe], raw: &'a [f64]) -> Result<(Solver<'a>, Vec<f64>)> {
        let method = |method: Method, side| Several::new(&self.model, method, side).map_err(Error::new);
        let methods: Vec<Several> = recipes
            .iter()
            .filter_map(
                |recipe| if let Recipe::Method(own, side, _) = recipe { Some(method(*own, *side)) } else { None },
            )
            .try_collect()?;
        let maxima = method(Method::Wald, Default::default())?.maximum(raw).unwrap_or_default();
        Ok((
            Box::new(move |points, levels| {
                methods.iter().flat_map(|method| method.marginals(raw, points, levels, 1e-9)).collect()
            }),
            maxima,
        ))
    }

    fn fit_one(
        &self,
        equation: &Equation,
        candidates: &[&Candidate],
        recipes: &[Recipe],
        raw: &[f64],
        n: usize,
        report: &mut Report,
    ) -> Result<(Solver<'static>, Vec<f64>)> {
        let (frame, width, theta) = (&self.model.frame, equation.columns.len(), self.model.theta());
        let typical = (0..width)
            .map(|column| raw.iter().skip(column).step_by(width * (raw.len() / width).div_ceil(64)).copied().collect())
            .collect_vec();
        let plan = |raw: &[f64], anchor: f64| {
            let mut plan = Plan::new(equation, frame, n, raw.len() / width, anchor, &typical);
            plan.interpolates = false;
            plan
        };
        let nowhere = || {
            Error::new(format!("no value of {theta} in {} allows all of these data", frame.range()))
                .help("check the data, and that the right columns are read")
        };
        // The sums are centred on the likelihood's peak, which a part of the data finds well enough.
        let part = raw.chunks(width).step_by((raw.len() / width).div_ceil(500)).flatten().copied().collect_vec();
        let (mut anchor, mut scale) = (frame.range().point(0.37).0, 1.0);
        for _ in 0..2 {
            let mut plan = plan(&part, anchor);
            plan.separates = false;
            let mut likelihood = Likelihood::new(&mut plan, equation, frame, true);
            likelihood.guess.scale = scale;
            let Some((top, width)) = likelihood
                .maximum(&f64::read(&mut plan.reader(), &part))
                .filter(|(top, _)| frame.range().contains(*top))
            else {
                break;
            };
            (anchor, scale) = (
                top,
                if equation.support_moves {
                    1.0
                } else if frame.range() == Interval::LINE {
                    width
                } else {
                    width.min(1.0)
                },
            );
        }
        let Lineup { mut likelihood, fiducial, mut methods, mut reader, slots, .. } =
            Lineup::new(plan(raw, anchor), equation, frame, recipes, true);
        likelihood.guess.scale = scale;
        let mut data: Data<f64> = f64::read(&mut reader, raw);
        let (top, _) = likelihood.maximum(&data).ok_or_else(nowhere)?;
        if !frame.range().contains(top) {
            let stand_in = candidates.iter().any(|candidate| matches!(candidate.kind, Kind::Method(method, _) if !matches!(method, Method::Root | Method::Fisher)));
            let rule =
                if stand_in { ", so `wald`, `expansion`, `rstar` and `pstar` take the answer of `root`" } else { "" };
            report.note(format!("the likelihood is highest on the boundary, at {theta} = {top}{rule}"));
        }
        data.features[0] = crate::density::inside(likelihood.guess, &crate::numeric::Row::splat(top))[0];
        let profile = fiducial
            .map(|mut fiducial| fiducial.profile(&mut likelihood, &mut data, Accuracy::FIT).ok_or_else(nowhere))
            .transpose()?;
        let totals = profile.iter().flat_map(|profile| profile.mesh.totals.clone()).collect_vec();
        for (candidate, total) in
            candidates.iter().zip(&slots).filter_map(|(candidate, slot)| Some((candidate, totals.get(*slot)?)))
        {
            let cause = match total {
                Ok(total) if *total > 0.0 => continue,
                Err(Trouble::Diverges) => "is improper for these data: it does not integrate",
                Err(Trouble::Unsettled) => "cannot be integrated to the accuracy needed",
                _ => "is 0 or not defined for these data",
            };
            return Err(candidate
                .place
                .error(format!("the density of `{}` {cause}", candidate.name))
                .help("use more data, or leave it out with --candidate"));
        }
        let solver = move |points: &[Vec<f64>], levels: &[f64]| {
            let of_profile = |(profile, output): (&crate::numeric::Profile, usize)| {
                [
                    points[0].iter().map(|theta| profile.tails(output, *theta).below).collect(),
                    levels.iter().map(|level| profile.level(output, *level)).collect(),
                ]
            };
            let mut answers: Vec<[Vec<f64>; 2]> =
                itertools::iproduct!(&profile, 0..totals.len()).map(of_profile).collect();
            answers.extend(
                methods.iter_mut().flat_map(|methods| methods.fit(&mut likelihood, &data, top, &points[0], levels)),
            );
            slots.iter().map(|slot| answers[*slot].clone()).collect()
        };
        Ok((Box::new(solver), vec![top]))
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
