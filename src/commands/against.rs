//! Derived formulas set against saved or expected ones, as mathematics.

use itertools::Itertools;

use super::describe::of_model;
use super::{Derivation, check_order};
use crate::error::{Error, Result};
use crate::expr::{self, Expr};
use crate::format::significant;
use crate::kernel::{Evaluator, Finding, Grounds, Wanted};
use crate::model::{Candidate, Interest, Settings};
use crate::report::{Command, Comparison, Formula, Quantity, Report, Status, agree, owner};
use crate::theory::{self, Theory};
use crate::verdict::Verdict;
use crate::workers::enter;

impl Derivation {
    /// Derives, and compares with an earlier result as mathematics. A formula that differs or is gone makes the status `Refuted`.
    pub fn derive_against(&self, order: usize, saved: &Report) -> Result<Report> {
        if saved.formulas.is_empty() || !matches!(saved.command, Command::Derive | Command::Check) {
            return Err(
                Error::new("the saved file holds no derived formulas").help("save the result of `derive` as JSON")
            );
        }
        let each = |()| self.each_at_once(&|_, _| {}, |own| own.derived_against(order, saved));
        enter(|| Ok(check_order(order).and_then(each)?.report()))
    }

    fn derived_against(&self, order: usize, saved: &Report) -> Result<Report> {
        let model = &self.model;
        let studied = model.studied_interests().iter().map(|own| own.name.to_string()).collect_vec();
        let is_left_out = |old: &Formula| {
            let is_known = |name: &String| !studied.contains(name) && model.interest(name).is_ok();
            old.parameter.as_ref().is_some_and(is_known)
                && !matches!(old.quantity, Quantity::FisherInformation | Quantity::M3)
        };
        let others = saved.formulas.iter().filter(|old| is_left_out(old)).filter_map(|old| old.parameter.clone());
        if self.settings.interests.is_empty() && others.clone().next().is_some() {
            let interests = studied.iter().cloned().chain(others).unique().collect();
            let mut wider = self.with(Settings { interests, ..self.settings.clone() })?;
            wider.model.frame.clone_from(&model.frame);
            return wider.derived_against(order, saved);
        }
        let (mut report, theory) = (self.derived(order.max(saved.inputs.order.unwrap_or(2).min(3)))?, self.theory());
        let constants = report.inputs.set.clone();
        let is_wanted = |name: &String| model.chosen.is_empty() || model.chosen.contains(name);
        for old in saved.formulas.iter().filter(|old| {
            !matches!(old.quantity, Quantity::Condition | Quantity::WeightRatio | Quantity::Eta)
                && old.candidate.as_ref().is_none_or(is_wanted)
                && !is_left_out(old)
                && agree(&old.point, &constants)
        }) {
            let is_same = |new: &&Formula| {
                (new.quantity, &new.candidate, &new.name) == (old.quantity, &old.candidate, &old.name)
                    && (old.parameter.is_none() || new.parameter.is_none() || new.parameter == old.parameter)
            };
            let (verdict, reason) = match report.formulas.iter().find(is_same) {
                None => (Verdict::Disagree, "it was saved, but is no longer derived".into()),
                Some(new) if new.expr == old.expr => (Verdict::Agree, "it is as saved".into()),
                Some(new) => against_saved(&theory, new, &old.expr)?,
            };
            let (candidate, parameter) = (old.candidate.clone(), old.parameter.clone());
            let reason = old.name.as_ref().map_or(reason.clone(), |entry| format!("for {entry}, {reason}"));
            report.compare(Comparison {
                parameter,
                candidate,
                quantity: old.quantity,
                verdict,
                reason,
                point: Default::default(),
            });
        }
        let added = report
            .inputs
            .candidates
            .iter()
            .filter(|name| {
                saved.formulas.iter().all(|old| old.candidate.as_ref() != Some(name) || !agree(&old.point, &constants))
            })
            .cloned()
            .collect_vec();
        added
            .into_iter()
            .for_each(|name| report.note(format!("`{name}` is not in the saved file, so it was not compared")));
        Ok(report)
    }
}

fn against_saved(theory: &Theory, new: &Formula, text: &str) -> Result<(Verdict, String)> {
    let model = theory.model;
    let saved = expr::parse(text).map_err(|error| {
        let (what, whose) = (new.quantity.key(), owner(new.candidate.as_deref()));
        Error::new(format!("the saved {what} of {whose} cannot be read: {}", error.message))
    })?;
    let (derived, saved) = (
        new.tree.as_ref().expect("it was just derived"),
        theory::with_tails(&theory.over_design(&saved.expr), &model.frame),
    );
    let candidate = new.candidate.as_ref().and_then(|name| model.candidate(name).ok());
    let interest = new.parameter.as_ref().and_then(|name| model.interest(name).ok()).unwrap_or(&model.interests[0]);
    if new.quantity != Quantity::Jacobian {
        let shared =
            of_model(theory).into_iter().find(|own| (own.quantity, &own.topic.name) == (new.quantity, &new.name));
        let floor = shared.map_or(1.into(), |own| own.floor);
        return Ok(compared(theory, candidate, interest, [derived, &saved, &floor], "saved formula"));
    }
    // J is defined up to a factor free of θ.
    let slopes = model.frame.parameter_names().into_iter().enumerate().map(|(j, name)| {
        let floor = if model.equation.support_moves { 0.into() } else { theory.information()[j][j].sqrt() };
        let what = match model.frame.is_several() {
            true => format!("slope in {name} of the saved log J"),
            false => "slope of the saved log J".into(),
        };
        compared(theory, candidate, interest, [&derived.log_diff(name), &saved.log_diff(name), &floor], &what)
    });
    let doubt = |(verdict, reason): &(Verdict, String)| (Status::from(*verdict), reason.len());
    Ok(slopes.max_by_key(doubt).expect("there is a parameter"))
}

impl Report {
    pub(super) fn compare(&mut self, comparison: Comparison) {
        self.status = self.status.max(comparison.verdict.into());
        self.comparisons.push(comparison);
    }
}

impl From<Verdict> for Status {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Agree => Self::Done,
            Verdict::Inconclusive => Self::Inconclusive,
            Verdict::Disagree => Self::Refuted,
        }
    }
}

/// A gap counts against the sizes of the derived formula and of the floor.
pub(super) fn compared(
    theory: &Theory,
    candidate: Option<&Candidate>,
    interest: &Interest,
    [derived, other, floor]: [&Expr; 3],
    what: &str,
) -> (Verdict, String) {
    let (model, unknowns) = (theory.model, candidate.map_or(&[][..], |candidate| &candidate.unknowns));
    let domain = candidate.and_then(Candidate::jacobian).map_or(&model.domain, |jacobian| &jacobian.domain);
    let region = theory::whole_region(&model.frame, unknowns);
    match theory::compare(derived, other, floor, &region, &model.frame, domain) {
        Finding::Holds(grounds) => {
            let expansion =
                candidate.filter(|own| own.jacobian().is_some()).and_then(|own| theory.expansion(own, interest).ok());
            let grounds = grounds.and(expansion.map_or(Grounds::Proved, |expansion| expansion.grounds));
            (Verdict::Agree, format!("they are equal ({})", theory.describe(grounds)))
        }
        Finding::Unknown => (Verdict::Inconclusive, "there is no point at which both could be evaluated".into()),
        Finding::Fails(point) => {
            let mut at = Evaluator::new(point.clone());
            let [ours, theirs] = [derived, other].map(|expr| {
                let estimate = at.derived(expr, Wanted::CLOSELY).or_else(|_| at.estimate(expr, Wanted::SIGN));
                estimate.map_or("no number".into(), |estimate| significant(estimate.value, 8))
            });
            let names = region.coordinates.iter().map(|own| own.name);
            let held = names
                .filter(|name| model.frame.parameter_names().contains(name) || derived.has(*name) || other.has(*name));
            let point =
                held.filter_map(|name| Some(format!("{name} = {}", significant(*point.get(&name)?, 15)))).join(", ");
            (Verdict::Disagree, format!("at {point} the derived value is {ours}, but the {what} gives {theirs}"))
        }
    }
}
