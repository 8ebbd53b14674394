//! From one data set to the MLE and to every candidate's distribution.

use itertools::Itertools;

use crate::commands::Derivation;
use crate::density::{Accuracy, Data, Lane, Likelihood, Plan};
use crate::error::{Error, Result};
use crate::methods::{Lineup, Recipe, Several};
use crate::model::{Candidate, Equation, Kind};
use crate::numeric::{Interval, Trouble};
use crate::report::Report;
use crate::spec::Method;

/// Takes each parameter's points, and levels, to H and the quantiles for each candidate and within it each parameter.
pub type Solver<'a> = Box<dyn FnMut(&[Vec<f64>], &[f64]) -> Vec<[Vec<f64>; 2]> + 'a>;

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
        Ok((
            Box::new(move |points, levels| {
                methods.iter().flat_map(|method| method.marginals(raw, points, levels, 1e-9)).collect()
            }),
            maxima,
        ))
    }

    pub(super) fn fit_one(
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
