//! The symbolic layer: the information, the limit Jacobian, the expansion's coefficients and the matching class.

mod class;
mod compare;
mod exact;
mod exclusion;
mod expansion;
mod expectation;
mod limit;
mod matching;
mod series;
mod third;
mod twins;
mod unknowns;

use std::cell::{Cell, OnceCell, RefCell};

use rustc_hash::FxHashMap;

pub use class::{Class, Member};
pub use compare::{compare, whole_region, with_tails};
pub use expansion::{Expansion, Term};
pub use matching::Order;
pub use third::size_needed;

use crate::algebra::Domain;
use crate::expr::Expr;
use crate::kernel::{Evaluator, Grounds};
use crate::model::{Form, Jacobian, Model};

/// Why `solve` has nothing to give.
pub struct NoSolution {
    pub reason: String,
    /// Otherwise one may exist all the same.
    pub is_proved: bool,
}

/// An expression, the true value, and the address of the equation that makes the data.
type Averaged = (Expr, Expr, usize);

/// Derives each thing when it is first asked for.
pub struct Theory<'a> {
    pub model: &'a Model,
    /// One observation's log-likelihood and its derivatives.
    likelihood: RefCell<Vec<Expr>>,
    expectations: RefCell<FxHashMap<Averaged, (Expr, Grounds)>>,
    /// What the work under way has relied on.
    relied: Cell<Grounds>,
    exactness: RefCell<FxHashMap<String, Option<(String, Grounds)>>>,
    expansions: RefCell<FxHashMap<String, Expansion>>,
    exact_forms: OnceCell<Vec<exact::ExactForm>>,
    folds: OnceCell<Vec<Expr>>,
    twins: RefCell<FxHashMap<u64, Option<f64>>>,
}

impl<'a> Theory<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self {
            model,
            likelihood: vec![model.equation.log_density.clone()].into(),
            expectations: RefCell::default(),
            relied: Grounds::Proved.into(),
            exactness: RefCell::default(),
            expansions: RefCell::default(),
            exact_forms: OnceCell::new(),
            folds: OnceCell::new(),
            twins: RefCell::default(),
        }
    }

    fn rely_on(&self, grounds: Grounds) {
        self.relied.set(self.relied.get().and(grounds));
    }

    /// A result, with what the signs that went into it rest on.
    pub fn tracked<T>(&self, work: impl FnOnce() -> T) -> (T, Grounds) {
        let before = self.relied.replace(Grounds::Proved);
        (work(), self.relied.replace(before))
    }

    /// What the equations behind a Jacobian rest on.
    fn grounds_of(&self, jacobian: &Jacobian) -> Grounds {
        let own = if let Form::Terms(terms) = &jacobian.form { terms.equation.grounds } else { Grounds::Proved };
        own.and(self.model.equation.grounds)
    }

    /// The derivative of this order of one observation's log-likelihood.
    fn score(&self, order: usize) -> Expr {
        let mut known = self.likelihood.borrow_mut();
        while known.len() <= order {
            let next = known[known.len() - 1].diff(self.model.theta());
            known.push(next);
        }
        known[order].clone()
    }

    /// The expectation under the model, at the parameter itself.
    fn mean_of(&self, expr: &Expr) -> Expr {
        self.expect(&self.model.equation, expr, &self.model.theta().into(), &self.model.domain)
    }

    /// Why the model has no expansion, if so.
    pub fn irregularity(&self) -> Option<String> {
        let (equation, theta) = (&self.model.equation, self.model.theta());
        let moving = equation.support_moves.then(|| format!("the support moves with {theta}"));
        moving.or(equation.likelihood_has_kinks.then(|| format!("the likelihood has kinks in {theta}")))
    }

    pub fn information(&self) -> Expr {
        self.mean_of(&if self.model.equation.likelihood_has_kinks { self.score(1).pow(2) } else { -self.score(2) })
    }

    pub fn m3(&self) -> Expr {
        self.mean_of(&self.score(3))
    }

    /// The normal form, unless it is longer for a formula with integrals or fails a numeric comparison.
    fn tidy(&self, expr: &Expr, domain: &Domain) -> Expr {
        let tidy = domain.simplify(expr);
        if !tidy.is_closed_form() {
            return if tidy.size() <= expr.size() { tidy } else { expr.clone() };
        }
        if expr.is_closed_form() && self.differ(expr, &tidy) { expr.clone() } else { tidy }
    }

    /// Whether two formulas are plainly apart at one point.
    fn differ(&self, a: &Expr, b: &Expr) -> bool {
        let frame = &self.model.frame;
        let mut values = frame.values_at(&[frame.range().point(0.37).0]);
        values.insert(frame.truth(), frame.range().point(0.29).0);
        let mut at = Evaluator::new(values);
        let (first, second) = (at.value(a), at.value(b));
        let allowed = 1e-6 * first.abs().min(second.abs());
        (first - second).abs() > allowed && (at.enclosure(a) - at.enclosure(b)).abs().low > allowed
    }
}
