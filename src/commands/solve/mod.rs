//! `solve`: the matching equation, the matching class of a candidate's statistics, or the values of its unknowns.

mod class;
mod equation;
mod text;
mod unknowns;

use itertools::Itertools;
use text::{Keys, with_candidate};

use super::Derivation;
use super::cache::Session;
use crate::error::{Error, Result, quoted};
use crate::model::{Candidate, Interest, Settings};
use crate::report::{Command, Quantity, Report, Status};
use crate::theory::{NoSolution, Order};
use crate::workers::enter;

/// One run of `solve`.
struct Solver<'a> {
    derivation: &'a Derivation,
    theory: Session<'a>,
    candidate: &'a Candidate,
    interests: Vec<&'a Interest>,
    order: usize,
    report: Report,
}

impl Derivation {
    /// Solves Δ1 = 0 for the one chosen candidate, and with `order` 2 also Δ2 = 0.
    /// With several parameters, that is for the chosen interests together, or else for the file's first.
    ///
    /// If there is a solution, also returns the derivation's text with it added as `[candidate.solved]`.
    /// A sweep over constants has no such text, since each of their values may have its own solution.
    pub fn solve(&self, order: usize) -> Result<(Report, Option<String>)> {
        enter(|| {
            if !(1..=2).contains(&order) {
                return Err(Error::new(format!("--order must be 1 or 2, not {order}")));
            }
            let swept = self.each_at_once(&|_, _| {}, |own| own.solved(order))?;
            let text = swept.parts[0].answer.1.clone().filter(|_| self.sweep.is_empty());
            Ok((swept.join(|(report, _)| report.clone()).finished(), text))
        })
    }

    fn solved(&self, order: usize) -> Result<(Report, Option<String>)> {
        let (model, theory) = (&self.model, self.theory());
        model.frame.design.require()?;
        let candidate = self.candidate_to_solve()?;
        if let Some(reason) = theory.irregularity() {
            return Err(candidate.place.error(format!("there is no Δ1 to solve for, since {reason}")));
        }
        let (mut report, mut interests) = (Report::new(Command::Solve, model), model.studied_interests());
        (report.inputs.order, report.inputs.candidates) = (Some(order), vec![candidate.name.clone()]);
        if model.frame.is_several() {
            interests.truncate(self.settings.interests.len().max(1));
            report.inputs.interests.truncate(interests.len());
            report.add_equations(&theory, &interests);
        }
        let mut solver = Solver { derivation: self, theory, candidate, interests, order, report };
        let text = match candidate.terms() {
            _ if !candidate.unknowns.is_empty() => solver.solve_unknowns()?,
            Some(terms) if !model.frame.is_several() => solver.solve_class(terms)?,
            _ => solver.test_equation().map(|()| None)?,
        };
        Ok((solver.report, text))
    }

    fn candidate_to_solve(&self) -> Result<&Candidate> {
        let model = &self.model;
        let is_solvable = |candidate: &&Candidate| match model.frame.is_several() {
            true => candidate.jacobian().is_some(),
            false => !candidate.unknowns.is_empty() || candidate.terms().is_some_and(|own| own.equation.of_statistics),
        };
        let solvable = model.candidates.iter().filter(is_solvable).collect_vec();
        let families = solvable.iter().filter(|own| model.frame.is_several() && !own.unknowns.is_empty());
        let advice = if solvable.is_empty() {
            "give it an `unknown` constant, or an equation for sufficient statistics".into()
        } else {
            format!("choose from {} with --candidate", quoted(super::names(&solvable)))
        };
        let candidate = match (&model.chosen[..], &solvable[..], families.exactly_one()) {
            ([name], ..) => model.candidate(name)?,
            ([], [only], _) | ([], _, Ok(only)) => only,
            _ => return Err(Error::new("`solve` works on one candidate").help(advice)),
        };
        let message = format!(
            "`{}` has no unknown and no statistics to transform, so there is nothing to solve for",
            candidate.name
        );
        Some(candidate).filter(is_solvable).ok_or_else(|| candidate.place.error(message).help(advice))
    }
}

impl Solver<'_> {
    /// The text with a member added, and what `derive` finds for the member there.
    fn member(&self, keys: Keys) -> Result<(String, Report)> {
        let model = self.theory.model;
        let name = (1..)
            .map(|count| if count == 1 { "solved".into() } else { format!("solved{count}") })
            .find(|name| model.candidate(name).is_err())
            .unwrap_or_default();
        let keys = [vec![(vec!["from".into()], self.candidate.name.clone())], keys].concat();
        let names = self.interests.iter().map(|own| own.name).join(",");
        let comment = model.frame.is_several().then(|| format!("solved for --interest {names}"));
        let text = with_candidate(&model.source.text, &name, &keys, comment);
        let settings = self.settings_for(&name);
        let report = Derivation::from_text(&model.source.name, &text, &settings)?.derive(2)?;
        Ok((text, report))
    }

    /// For one candidate, and the interests that are solved for.
    fn settings_for(&self, candidate: &str) -> Settings {
        let mut settings = Settings { candidates: vec![candidate.into()], ..self.derivation.settings.clone() };
        if self.theory.model.frame.is_several() {
            settings.interests = self.interests.iter().map(|own| own.name.to_string()).collect();
        }
        settings
    }

    /// The order of matching that is asked for.
    fn wanted(&self) -> Order {
        if self.order == 1 { Order::First } else { Order::Second }
    }
}

impl Report {
    fn deny(&mut self, NoSolution { reason, is_proved }: NoSolution) {
        self.status = if is_proved { Status::Refuted } else { Status::Inconclusive };
        self.note(format!("{}: {reason}", if is_proved { "there is no solution" } else { "none found" }));
    }

    /// Takes over a candidate's terms and its orders of matching.
    fn adopt(&mut self, derived: Report) {
        let is_term = |quantity: Quantity| matches!(quantity, Quantity::Delta1 | Quantity::Delta2);
        self.formulas.extend(derived.formulas.into_iter().filter(|formula| is_term(formula.quantity)));
        self.results.extend(derived.results.into_iter().filter(|row| is_term(row.quantity)));
        self.candidates = derived.candidates;
        let more = derived.inputs.refused.into_iter().filter(|own| !self.inputs.refused.contains(own)).collect_vec();
        self.inputs.refused.extend(more);
    }
}
