//! `derive`: the formulas, and their values at the study's points.

use itertools::Itertools;

use super::describe::{describe, has_no_expansion, of_model};
use super::values::{value_of, values_at};
use super::{Derivation, check_order};
use crate::error::Result;
use crate::evidence::Progress;
use crate::kernel::Evaluator;
use crate::report::{Command, Quantity, Record, Report, finite};
use crate::theory::{Order, Term, size_needed};
use crate::workers::enter;

impl Derivation {
    /// The information, and each candidate's J, Δs and order of matching for each interest. The `order` is 2 or 3.
    pub fn derive(&self, order: usize) -> Result<Report> {
        self.derive_with(order, &|_, _| {})
    }

    /// The same, telling how many of a sweep's combinations are done.
    pub fn derive_with(&self, order: usize, progress: Progress) -> Result<Report> {
        enter(|| Ok(check_order(order).and_then(|()| self.each_at_once(progress, |own| own.derived(order)))?.report()))
    }

    /// At one value of each constant.
    pub(super) fn derived(&self, order: usize) -> Result<Report> {
        let (model, theory) = (&self.model, self.theory());
        let mut report = Report::new(Command::Derive, model);
        let candidates = model.select(&mut report.notes, has_no_expansion)?;
        let (derived, shared) = (describe(&theory, &candidates, order, &mut report)?, of_model(&theory));
        for point in model.points() {
            let mut at = Evaluator::new(model.frame.values_at(point));
            for own in &shared {
                let interest = own.interest.as_ref().filter(|_| own.quantity == Quantity::InterestVariance);
                if let Some(reason) = interest.and_then(|interest| theory.fault_at(interest, &mut at)) {
                    report.results.push(Record { reason: Some(reason), ..own.row(model, point) });
                    continue;
                }
                let floor = Some(at.value(&own.floor)).filter(|floor| floor.is_finite()).unwrap_or(0.0);
                report.add_value(own.row(model, point), &own.expr, value_of(&own.expr, floor, &mut at));
            }
            for own in derived.iter().filter(|own| own.candidate.unknowns.is_empty()) {
                let values = values_at(&theory, own, point, &mut at, &mut report);
                let row =
                    |quantity: Quantity| Record::at(quantity, Some(&own.candidate.name), model, own.interest, point);
                for (term, value) in &values {
                    report.add_value(row((*term).into()), own.expansion.term(*term).expect("it has a value"), *value);
                }
                let terms = values
                    .iter()
                    .filter(|(term, _)| *term != Term::Delta2Published && !term.is_of_calibration())
                    .map(|(_, value)| value.map_or(f64::NAN, |own| own.value))
                    .collect_array();
                let size = terms.map(size_needed).or((own.matching == Order::Exact && order == 3).then_some(1.0));
                report.results.extend(size.map(|size| Record { value: finite(size), ..row(Quantity::NNeeded) }));
            }
        }
        Ok(report)
    }

    /// What `export` writes: the same, with the matching class of each candidate that has sufficient statistics.
    /// With several parameters it has the matching equation instead.
    pub fn formulas(&self, order: usize) -> Result<Report> {
        let each = |()| self.each_at_once(&|_, _| {}, |own| own.exported(order));
        enter(|| Ok(check_order(order).and_then(each)?.report()))
    }

    fn exported(&self, order: usize) -> Result<Report> {
        let (mut report, theory) = (self.derived(order)?, self.theory());
        if self.model.frame.is_several() && theory.irregularity().is_none() {
            report.add_equations(&theory, &self.model.studied_interests());
        }
        let has_class = !self.model.frame.is_several() && theory.irregularity().is_none();
        for name in report.inputs.candidates.clone().into_iter().filter(|_| has_class) {
            let candidate = self.model.candidate(&name)?;
            let class = candidate
                .terms()
                .filter(|terms| terms.equation.of_statistics)
                .and_then(|terms| theory.class(candidate, terms).ok());
            class.iter().for_each(|class| report.add_class(&name, class));
        }
        Ok(report)
    }
}
