//! From one data set to the MLE and to every candidate's distribution.

use itertools::Itertools;

use crate::commands::Derivation;
use crate::density::{Data, Lane, Likelihood, Marginals, Maximum, Plan, inside};
use crate::error::{Error, Result};
use crate::methods::{Lineup, Recipe, Several};
use crate::model::{Candidate, Equation, Kind};
use crate::numeric::{Estimate, Row, Trouble, tolerance};
use crate::report::Report;
use crate::spec::Method;

/// Takes each parameter's points, and levels, to H and the quantiles for each candidate and within it each parameter.
pub type Solver<'a> = Box<dyn FnMut(&[Vec<f64>], &[f64]) -> Vec<[Vec<Estimate>; 2]> + 'a>;

/// The data, by observation, in the columns of an equation.
#[derive(Clone, Copy)]
pub struct Observed<'a> {
    pub equation: &'a Equation,
    pub raw: &'a [f64],
    pub n: usize,
}

impl Derivation {
    pub(super) fn fit_several<'a>(&self, recipes: &[Recipe], raw: &'a [f64]) -> Result<(Solver<'a>, Vec<f64>)> {
        let method = |method: Method, side| Several::new(&self.model, method, side).map_err(Error::new);
        let methods: Vec<Several> = recipes
            .iter()
            .filter_map(
                |recipe| if let Recipe::Method(own, side, _) = recipe { Some(method(*own, *side)) } else { None },
            )
            .try_collect()?;
        let maxima = method(Method::Wald, Default::default())?.maximum(raw).unwrap_or_default();
        let solver = move |points: &[Vec<f64>], levels: &[f64]| {
            methods.iter().flat_map(|method| method.fit(raw, points, levels)).collect()
        };
        Ok((Box::new(solver), maxima))
    }

    /// `least` is the smallest tail that will be asked for.
    pub(super) fn fit_one(
        &self,
        observed: Observed,
        (candidates, recipes): (&[&Candidate], &[Recipe]),
        least: f64,
        report: &mut Report,
    ) -> Result<(Solver<'static>, Vec<f64>)> {
        let (range, theta) = (self.model.frame.range(), self.model.theta());
        let Some((lineup, mut data, maximum)) = self.centred_lineup(observed, recipes) else {
            return Err(Error::new(format!("no value of {theta} in {range} allows all of these data"))
                .help("check the data, and that the right columns are read"));
        };
        let (Lineup { mut likelihood, fiducial, mut methods, slots, .. }, top) = (lineup, maximum.top);
        if !range.contains(top) {
            let stand_in = candidates.iter().any(|candidate| matches!(candidate.kind, Kind::Method(method, _) if !matches!(method, Method::Root | Method::Fisher)));
            let rule =
                if stand_in { ", so `wald`, `expansion`, `rstar` and `pstar` take the answer of `root`" } else { "" };
            report.note(format!("the likelihood is highest on the boundary, at {theta} = {top}{rule}"));
        }
        data.features[0] = inside(likelihood.guess, &Row::splat(top))[0];
        let scattered = || {
            Error::new(format!(
                "the likelihood has too many peaks in {range} for its mass to be found, and may not integrate"
            ))
            .help(format!("if it is periodic, give {theta} a range of fewer periods"))
        };
        let marginals = fiducial
            .map(|mut fiducial| {
                fiducial.marginals(&mut likelihood, &mut data, tolerance::FIT, least).ok_or_else(scattered)
            })
            .transpose()?;
        let jacobians = marginals.as_ref().map_or(0, |marginals| marginals.totals.len());
        for (candidate, slot) in candidates.iter().zip(&slots).filter(|(_, slot)| **slot < jacobians) {
            marginals.iter().try_for_each(|marginals| integrates(candidate, marginals.totals[*slot]))?;
        }
        let solver = move |points: &[Vec<f64>], levels: &[f64]| {
            let of_jacobian = |(marginals, slot): (&Marginals, usize)| {
                [
                    points[0].iter().map(|theta| marginals.cdf(slot, *theta)).collect(),
                    levels.iter().map(|level| marginals.at_level(slot, *level)).collect(),
                ]
            };
            let mut answers = itertools::iproduct!(&marginals, 0..jacobians).map(of_jacobian).collect_vec();
            answers.extend(
                methods.iter_mut().flat_map(|methods| methods.fit(&mut likelihood, &data, maximum, &points[0], levels)),
            );
            slots.iter().map(|slot| answers[*slot].clone()).collect()
        };
        Ok((Box::new(solver), vec![top]))
    }

    /// The candidates, with their sums centred on the likelihood's peak. None if it is nowhere positive.
    fn centred_lineup(&self, observed: Observed, recipes: &[Recipe]) -> Option<(Lineup, Data<f64>, Maximum)> {
        let (Observed { equation, raw, n }, frame) = (observed, &self.model.frame);
        let width = equation.columns.len();
        let part = raw.chunks(width).step_by((raw.len() / width).div_ceil(64)).flatten().copied().collect_vec();
        let typical = (0..width).map(|column| part.iter().skip(column).step_by(width).copied().collect()).collect_vec();
        let plan = |raw: &[f64], anchor: f64| {
            let mut plan = Plan::new(equation, frame, n, raw.len() / width, &[anchor], &typical);
            plan.interpolates = false;
            plan
        };
        // A part of the data, taken term by term, mostly finds the peak well enough.
        let somewhere = frame.range().point(0.37).0;
        let mut rough = plan(&part, somewhere);
        rough.separates = false;
        let first =
            Likelihood::new(&mut rough, equation, frame, true).global_maximum(&f64::read(&mut rough.reader(), &part));
        let around = |guess: Option<Maximum>| {
            let mut lineup =
                Lineup::new(plan(raw, guess.map_or(somewhere, |guess| guess.near)), equation, frame, recipes, true);
            guess.into_iter().for_each(|guess| lineup.likelihood.centre_on(guess));
            let data = f64::read(&mut lineup.reader, raw);
            let maximum = lineup.likelihood.global_maximum(&data)?;
            lineup.likelihood.centre_on(maximum);
            Some((lineup, data, maximum))
        };
        let found = around(first)?;
        let is_near = first.is_some_and(|first| (first.near - found.2.near).abs() < 1e4 * found.2.width);
        if is_near { Some(found) } else { around(Some(found.2)) }
    }
}

fn integrates(candidate: &Candidate, total: std::result::Result<f64, Trouble>) -> Result<()> {
    let cause = match total {
        Ok(_) => return Ok(()),
        Err(Trouble::Diverges) => "is improper for these data: it does not integrate",
        Err(Trouble::Unsettled) => "cannot be integrated to the accuracy needed",
        Err(Trouble::Undefined) => "is 0 or not defined for these data",
    };
    Err(candidate
        .place
        .error(format!("the density of `{}` {cause}", candidate.name))
        .help("use more data, or leave it out with --candidate"))
}
