//! The formulas of a report, with the orders of matching and the comparisons with `expect`.

use itertools::{Itertools, iproduct};

use super::against::compared;
use super::cache::Session;
use super::names;
use crate::error::Result;
use crate::expr::Expr;
use crate::model::{Candidate, Interest, Model};
use crate::report::{Comparison, Quantity, Record, Report, Standing, Topic, owner};
use crate::theory::{Expansion, Order, Term, Theory};
use crate::verdict::Verdict;

/// What has been derived for a candidate and an interest.
pub(super) struct Derived<'a> {
    pub candidate: &'a Candidate,
    pub interest: &'a Interest,
    pub expansion: Expansion,
    pub matching: Order,
    /// The user's own formulas, which are for the first interest.
    pub expected: Vec<(Quantity, Term, &'a Expr)>,
}

/// A formula that no candidate enters.
pub(super) struct Shared {
    pub quantity: Quantity,
    /// None for an entry of the information matrix.
    pub interest: Option<Interest>,
    pub topic: Topic,
    pub expr: Expr,
    /// An error counts against this, where the value itself is smaller.
    pub floor: Expr,
}

impl Shared {
    pub fn row(&self, model: &Model, point: &[f64]) -> Record {
        let row = Record::at(self.quantity, None, model, self.interest.as_ref().unwrap_or(&model.interests[0]), point);
        let theta = row.theta.filter(|_| self.interest.is_some());
        Record { theta, parameter: self.topic.parameter.clone(), name: self.topic.name.clone(), ..row }
    }
}

pub(super) fn has_no_expansion(candidate: &Candidate) -> Option<String> {
    candidate.jacobian().is_none().then(|| "a method has no Jacobian to expand; use `simulate` or `fit`".into())
}

/// The information, m3 where there is one parameter, and each interest's variance where there is more than θ itself.
pub(super) fn of_model(theory: &Theory) -> Vec<Shared> {
    let (model, names) = (theory.model, theory.model.frame.parameter_names());
    if theory.lacks_information().is_some() {
        return Vec::new();
    }
    let about = |quantity: Quantity, interest: &Interest, expr: Expr, floor: Expr| {
        let topic = Topic { parameter: model.label(interest), ..Topic::default() };
        Shared { quantity, interest: Some(interest.clone()), topic, expr, floor }
    };
    let (information, mut shared) = (theory.information(), Vec::new());
    if let [only] = &information.concat()[..] {
        let theta = Interest::of_parameter(&model.frame, 0);
        shared.push(about(Quantity::FisherInformation, &theta, only.clone(), 0.into()));
        let m3 = || about(Quantity::M3, &theta, theory.m3(), only.sqrt().pow(3));
        shared.extend(theory.irregularity().is_none().then(m3));
    } else {
        let entries =
            iproduct!(0..names.len(), 0..names.len()).filter(|(j, r)| j <= r && !information[*j][*r].is_zero());
        shared.extend(entries.map(|(j, r)| Shared {
            quantity: Quantity::Information,
            interest: None,
            topic: Topic { name: Some(format!("{},{}", names[j], names[r])), ..Topic::default() },
            expr: theory.finished(&information[j][r], &model.domain),
            floor: if j == r { 0.into() } else { (&information[j][j] * &information[r][r]).sqrt() },
        }));
    }
    let interests = model.studied_interests().into_iter().filter(|own| model.label(own).is_some());
    shared.extend(interests.map(|own| about(Quantity::InterestVariance, own, theory.interest_variance(own), 0.into())));
    shared
}

/// Adds them all, and returns what was derived: by candidate, and within that by interest.
pub(super) fn describe<'a>(
    theory: &Session<'a>,
    candidates: &[&'a Candidate],
    order: usize,
    report: &mut Report,
) -> Result<Vec<Derived<'a>>> {
    let (model, interests) = (theory.model, theory.model.studied_interests());
    model.frame.design.require()?;
    theory.check_order(order)?;
    (report.inputs.order, report.inputs.candidates) = (Some(order), names(candidates));
    of_model(theory).into_iter().for_each(|own| report.add_formula(own.quantity, own.topic, &own.expr));
    if let Some(reason) = theory.irregularity() {
        report.note(format!("there is no expansion, since {reason}; `simulate` and `fit` work without one"));
    }
    let mut derived = Vec::new();
    for (candidate, (index, interest)) in iproduct!(candidates, interests.iter().enumerate()) {
        let (expansion, matching) = theory.terms(candidate, interest, order)?;
        let expansion = theory.with_null_terms(expansion, matching.order);
        let (name, parameter) = (&candidate.name, model.label(interest));
        report.candidates.push(Standing {
            parameter: parameter.clone(),
            candidate: name.clone(),
            matching: matching.order,
            reason: matching.reason,
            point: Default::default(),
        });
        if let Some(jacobian) = expansion.jacobian.as_ref().filter(|_| index == 0) {
            report.add_formula(Quantity::Jacobian, Topic::of(name, None), jacobian);
        }
        for (term, expr) in &expansion.terms {
            report.add_formula((*term).into(), Topic { parameter: parameter.clone(), ..Topic::of(name, None) }, expr);
        }
        if !expansion.needs.is_empty() {
            let sides = expansion.needs.iter().map(|need| need.split_terms(Expr::looks_negative));
            let region = sides.map(|(less, more)| format!("{} < {more}", -less)).join(" and ");
            report.note(format!("the terms of `{name}` hold where {region}; elsewhere an expectation is infinite"));
        }
        if order > 2 && expansion.term(Term::Shift).is_some() && expansion.term(Term::Delta3a).is_none() {
            report.note(format!(
                "`{name}` is calibrated, so its third-order terms are not derived; `simulate` shows them"
            ));
        }
        let expected = expectations(candidate).filter(|_| index == 0).collect_vec();
        for (quantity, term, expected) in expected.iter().copied() {
            let missing = || (Verdict::Inconclusive, "there is no such term to compare it with".into());
            let (verdict, reason) = expansion.term(term).map_or_else(missing, |derived| {
                compared(theory, Some(candidate), interest, [derived, expected, &1.into()], "expected formula")
            });
            let (candidate, parameter) = (Some(name.clone()), parameter.clone());
            report.compare(Comparison { parameter, candidate, quantity, verdict, reason, point: Default::default() });
        }
        derived.push(Derived { candidate, interest, expansion, matching: matching.order, expected });
    }
    if let Some(formula) = report.formulas.iter().find(|formula| !formula.closed_form) {
        let (what, first) = (formula.quantity.label(), owner(formula.candidate.as_deref()));
        report.note(format!("no closed form was found for some expectations, starting with {what} of {first}: the integrals are kept, and the values come from quadrature"));
    }
    if report.formulas.iter().any(|formula| formula.quantity == Quantity::Shift) {
        report.note("a calibrated H is Φ((Z + shift/√n)·exp(stretch/n)), with Z = Φ⁻¹(H), and the shift and the stretch at the MLE".into());
    }
    let note = theory.design_note(report.formulas.iter().filter_map(|formula| formula.tree.as_ref()));
    report.notes.extend(note);
    for candidate in candidates.iter().filter(|candidate| theory.is_tied_to_design(candidate)) {
        report.note(format!(
            "the formulas of `{}` rest on the covariates' values, so they hold for this design alone",
            candidate.name
        ));
    }
    Ok(derived)
}

fn expectations(candidate: &Candidate) -> impl Iterator<Item = (Quantity, Term, &Expr)> {
    let kinds = [(Quantity::ExpectDelta1, Term::Delta1), (Quantity::ExpectDelta2, Term::Delta2)];
    kinds
        .into_iter()
        .zip(&candidate.expected)
        .filter_map(|((quantity, term), expected)| Some((quantity, term, expected.as_ref()?)))
}
