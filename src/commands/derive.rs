//! `derive`: the formulas, their values, and their comparison with expected or saved ones.

use itertools::Itertools;

use super::values::{value_of, values_at};
use super::{Derivation, check_order, names};
use crate::error::{Error, Result};
use crate::expr::{self, Expr};
use crate::format::significant;
use crate::kernel::{Evaluator, Finding, Grounds, Wanted};
use crate::model::Candidate;
use crate::report::{Command, Comparison, Quantity, Record, Report, Standing, Status};
use crate::theory::{self, Expansion, Order, Term, Theory, size_needed};
use crate::verdict::Verdict;

pub(super) fn has_no_expansion(candidate: &Candidate) -> Option<String> {
    candidate.jacobian().is_none().then(|| "a method has no Jacobian to expand; use `simulate` or `fit`".into())
}

impl Derivation {
    /// I, m3, and each candidate's J, Δs and order of matching. The `order` is 2 or 3.
    pub fn derive(&self, order: usize) -> Result<Report> {
        let (model, theory) = (&self.model, Theory::new(&self.model));
        let mut report = Report::new(Command::Derive, model);
        let candidates = model.select(&mut report.notes, has_no_expansion)?;
        let expansions = describe(&theory, &candidates, order, &mut report)?;
        let own = report
            .formulas
            .iter()
            .filter(|formula| formula.candidate.is_none())
            .filter_map(|formula| Some((formula.quantity, formula.tree.clone()?)))
            .collect_vec();
        for theta in model.thetas() {
            let mut at = Evaluator::new(model.frame.values_at(&[theta]));
            // m3 counts against the information, which comes first.
            let mut floor = 0.0;
            for (quantity, expr) in &own {
                let value = value_of(expr, floor, &mut at);
                floor = value.map_or(0.0, |information| information.value.abs().powf(1.5));
                report.add_value(Record::new(*quantity, None, Some(theta), f64::NAN), expr, value);
            }
            for (candidate, expansion) in
                candidates.iter().zip(&expansions).filter(|(candidate, _)| candidate.unknowns.is_empty())
            {
                let values = values_at(&theory, candidate, expansion, theta, &mut at, &mut report);
                let record =
                    |quantity: Quantity, value: f64| Record::new(quantity, Some(&candidate.name), Some(theta), value);
                for (term, value) in &values {
                    report.add_value(
                        record((*term).into(), f64::NAN),
                        expansion.term(*term).expect("it has a value"),
                        *value,
                    );
                }
                let is_exact = report
                    .candidates
                    .iter()
                    .any(|standing| standing.candidate == candidate.name && standing.matching == Order::Exact);
                let terms = values
                    .iter()
                    .filter(|(term, _)| *term != Term::Delta2Published)
                    .map(|(_, value)| value.map_or(f64::NAN, |own| own.value))
                    .collect_array();
                report.results.extend(
                    terms
                        .map(size_needed)
                        .or((is_exact && order == 3).then_some(1.0))
                        .map(|size| record(Quantity::NNeeded, size)),
                );
            }
        }
        Ok(report)
    }

    /// What `export` writes: the same, with the matching class of each candidate that has sufficient statistics.
    pub fn formulas(&self, order: usize) -> Result<Report> {
        let (theory, mut report) = (Theory::new(&self.model), self.derive(order)?);
        for name in report.inputs.candidates.clone().into_iter().filter(|_| theory.irregularity().is_none()) {
            let candidate = self.model.candidate(&name)?;
            let class = candidate
                .terms()
                .filter(|terms| terms.equation.of_statistics)
                .and_then(|terms| theory.class(candidate, terms).ok());
            class.iter().for_each(|class| report.add_class(&name, class));
        }
        Ok(report)
    }

    /// Derives, and compares with an earlier result as mathematics. A formula that differs or is gone makes the status `Refuted`.
    pub fn derive_against(&self, order: usize, saved: &Report) -> Result<Report> {
        if saved.formulas.is_empty() || !matches!(saved.command, Command::Derive | Command::Check) {
            return Err(Error::new("the saved file holds no derived formulas")
                .help("save one with `fidcheck derive FILE --json -o SAVED.json`"));
        }
        let (model, mut report) = (&self.model, self.derive(order.max(saved.inputs.order.unwrap_or(2)))?);
        let theory = Theory::new(model);
        let is_wanted = |name: &String| model.chosen.is_empty() || model.chosen.contains(name);
        for old in saved.formulas.iter().filter(|old| {
            !matches!(old.quantity, Quantity::Condition | Quantity::WeightRatio)
                && old.candidate.as_ref().is_none_or(is_wanted)
        }) {
            let candidate = old.candidate.as_ref().and_then(|name| model.candidate(name).ok());
            let (verdict, reason) = match report.formula(old.quantity, old.candidate.as_deref()) {
                None => (Verdict::Disagree, "it was saved, but is no longer derived".into()),
                Some(new) if new.expr == old.expr => (Verdict::Agree, "it is as saved".into()),
                Some(new) => {
                    let unreadable = |cause: String| {
                        Error::new(format!(
                            "the saved {} of `{}` cannot be read: {cause}",
                            old.quantity.key(),
                            old.candidate.as_deref().unwrap_or("the model")
                        ))
                    };
                    let pair = [
                        new.tree.clone().expect("it was just derived"),
                        theory::with_tails(
                            &expr::parse(&old.expr).map_err(|error| unreadable(error.message))?.expr,
                            &model.frame,
                        ),
                    ];
                    // J is defined up to a factor free of θ.
                    let [new, saved] =
                        pair.map(
                            |expr| if old.quantity == Quantity::Jacobian { expr.log_diff(model.theta()) } else { expr },
                        );
                    let spread = || if model.equation.support_moves { 0.into() } else { theory.information().sqrt() };
                    let (floor, what) = match old.quantity {
                        Quantity::Jacobian => (spread(), "slope of the saved log J"),
                        Quantity::FisherInformation => (0.into(), "saved formula"),
                        Quantity::M3 => (spread().pow(3), "saved formula"),
                        _ => (1.into(), "saved formula"),
                    };
                    compared(&theory, candidate, [&new, &saved, &floor], what)
                }
            };
            report.compare(Comparison {
                parameter: None,
                candidate: old.candidate.clone(),
                quantity: old.quantity,
                verdict,
                reason,
            });
        }
        let added = report
            .inputs
            .candidates
            .iter()
            .filter(|name| saved.formulas.iter().all(|old| old.candidate.as_ref() != Some(name)))
            .cloned()
            .collect_vec();
        added
            .into_iter()
            .for_each(|name| report.note(format!("`{name}` is not in the saved file, so it was not compared")));
        Ok(report)
    }
}

impl Report {
    fn compare(&mut self, comparison: Comparison) {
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

/// Adds the formulas, the orders of matching and the comparisons with `expect`.
pub(super) fn describe(
    theory: &Theory,
    candidates: &[&Candidate],
    order: usize,
    report: &mut Report,
) -> Result<Vec<Expansion>> {
    check_order(order)?;
    (report.inputs.order, report.inputs.candidates) = (Some(order), names(candidates));
    if !theory.model.equation.support_moves {
        report.add_formula(Quantity::FisherInformation, None, None, &theory.information());
    }
    match theory.irregularity() {
        Some(reason) => {
            report.note(format!("there is no expansion, since {reason}; `simulate` and `fit` work without one"))
        }
        None => report.add_formula(Quantity::M3, None, None, &theory.m3()),
    }
    let mut expansions = Vec::new();
    for candidate in candidates {
        let (name, expansion, matching) =
            (candidate.name.as_str(), theory.expansion_to(candidate, order)?, theory.matching(candidate)?);
        report.candidates.push(Standing {
            parameter: None,
            candidate: name.into(),
            matching: matching.order,
            reason: matching.reason,
        });
        expansion
            .jacobian
            .iter()
            .for_each(|jacobian| report.add_formula(Quantity::Jacobian, Some(name), None, jacobian));
        expansion.terms.iter().for_each(|(term, expr)| report.add_formula((*term).into(), Some(name), None, expr));
        for (quantity, term, expected) in expectations(candidate) {
            let missing = || (Verdict::Inconclusive, "there is no such term to compare it with".into());
            let (verdict, reason) = expansion.term(term).map_or_else(missing, |derived| {
                compared(theory, Some(candidate), [derived, expected, &1.into()], "expected formula")
            });
            report.compare(Comparison { parameter: None, candidate: Some(name.into()), quantity, verdict, reason });
        }
        expansions.push(expansion);
    }
    if let Some(formula) = report.formulas.iter().find(|formula| !formula.closed_form) {
        let first = formula.candidate.as_ref().map_or("the model".into(), |name| format!("`{name}`"));
        report.note(format!("no closed form was found for some expectations, starting with {} of {first}: the integrals are kept, and the values come from quadrature", formula.quantity.label()));
    }
    Ok(expansions)
}

pub(super) fn expectations(candidate: &Candidate) -> impl Iterator<Item = (Quantity, Term, &Expr)> {
    let kinds = [(Quantity::ExpectDelta1, Term::Delta1), (Quantity::ExpectDelta2, Term::Delta2)];
    kinds
        .into_iter()
        .zip(&candidate.expected)
        .filter_map(|((quantity, term), expected)| Some((quantity, term, expected.as_ref()?)))
}

/// A gap counts against the sizes of the derived formula and of the floor.
fn compared(
    theory: &Theory,
    candidate: Option<&Candidate>,
    [derived, other, floor]: [&Expr; 3],
    what: &str,
) -> (Verdict, String) {
    let (model, unknowns) = (theory.model, candidate.map_or(&[][..], |candidate| &candidate.unknowns));
    let domain = candidate.and_then(Candidate::jacobian).map_or(&model.domain, |jacobian| &jacobian.domain);
    let region = theory::whole_region(&model.frame, unknowns);
    match theory::compare(derived, other, floor, &region, &model.frame, domain) {
        Finding::Holds(grounds) => {
            let expansion = candidate.filter(|own| own.jacobian().is_some()).and_then(|own| theory.expansion(own).ok());
            let grounds = grounds.and(expansion.map_or(Grounds::Proved, |expansion| expansion.grounds));
            (Verdict::Agree, format!("they are equal ({})", grounds.describe(model.theta())))
        }
        Finding::Unknown => (Verdict::Inconclusive, "there is no point at which both could be evaluated".into()),
        Finding::Fails(point) => {
            let mut at = Evaluator::new(point.clone());
            let [ours, theirs] = [derived, other].map(|expr| {
                let estimate = at.estimate(expr, Wanted::CLOSELY).or_else(|_| at.estimate(expr, Wanted::SIGN));
                estimate.map_or("no number".into(), |estimate| significant(estimate.value, 8))
            });
            let names = region.coordinates.iter().map(|own| own.name);
            let held = names.filter(|name| *name == model.theta() || derived.has(*name) || other.has(*name));
            let point =
                held.filter_map(|name| Some(format!("{name} = {}", significant(*point.get(&name)?, 15)))).join(", ");
            (Verdict::Disagree, format!("at {point} the derived value is {ours}, but the {what} gives {theirs}"))
        }
    }
}
