//! The symbolic layer: the information, the limit Jacobian, the expansion's coefficients and the matching class.

mod assumptions;
mod calibration;
mod cases;
mod class;
mod compare;
mod contraction;
mod design;
mod diagonal;
mod exact;
mod exclusion;
mod expansion;
mod expectation;
mod information;
mod kept;
mod limit;
mod matching;
mod minors;
mod relabel;
mod repair;
mod series;
mod third;
mod twins;
mod unknowns;

use std::cell::{Cell, OnceCell, RefCell};
use std::hash::Hash;

use rustc_hash::FxHashMap;

pub use class::Class;
pub use compare::{compare, whole_region, with_tails};
pub use expansion::{Expansion, Term};
pub use kept::Kept;
pub use matching::{Matching, Order};
pub use third::size_needed;
pub use unknowns::Solution;

use crate::algebra::Domain;
use crate::expr::{Derivatives, Expr, Name, Node, Rows, Values};
use crate::kernel::{Evaluator, Grounds};
use crate::model::{Form, Jacobian, Model, Point};
use contraction::Calculus;

/// With several parameters, a step of the formulas is left as it is if it holds more integrals than this.
const MAX_INTEGRALS: usize = 16;
/// Or if it has more nodes than this, or than the second once any step has proved too much for the algebra.
const MAX_NODES: [usize; 2] = [30_000, 150];

/// Why `solve` has nothing to give.
pub struct NoSolution {
    pub reason: String,
    /// Otherwise one may exist all the same.
    pub is_proved: bool,
}

/// Results, each with what it rests on.
type Memory<Key, Value> = RefCell<FxHashMap<Key, (Value, Grounds)>>;

/// Derives each thing when it is first asked for.
pub struct Theory<'a> {
    pub model: &'a Model,
    parameters: Vec<Name>,
    /// Where the formulas will be used.
    points: Vec<Point>,
    /// Otherwise only their values are wanted, and the algebra that shortens them is spared.
    is_shown: bool,
    probes: Vec<Point>,
    /// What the work under way has relied on.
    relied: Cell<Grounds>,
    derivatives: Derivatives,
    kept: Kept,
    exact_forms: OnceCell<Vec<exact::ExactForm>>,
    rows: OnceCell<Rows>,
    switches: OnceCell<Vec<Name>>,
}

impl<'a> Theory<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self {
            model,
            points: model.points().to_vec(),
            is_shown: true,
            parameters: model.frame.parameter_names(),
            probes: model.frame.probes(),
            relied: Grounds::Proved.into(),
            derivatives: Derivatives::default(),
            kept: Kept::default(),
            exact_forms: OnceCell::new(),
            rows: OnceCell::new(),
            switches: OnceCell::new(),
        }
    }

    /// For values at one point, in place of the study's.
    pub fn for_values_at(model: &'a Model, point: Point) -> Self {
        Self { points: vec![point], is_shown: false, ..Self::new(model) }
    }

    fn remembered<K: Eq + Hash, V: Clone>(&self, memory: &Memory<K, V>, key: K, work: impl FnOnce() -> V) -> V {
        let known = memory.borrow().get(&key).cloned();
        let (value, grounds) = known.unwrap_or_else(|| self.tracked(work));
        memory.borrow_mut().insert(key, (value.clone(), grounds));
        self.rely_on(grounds);
        value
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

    /// The parameters among some values.
    fn point_in(&self, values: &Values) -> Point {
        self.parameters.iter().map(|name| values.get(name).copied().unwrap_or(f64::NAN)).collect()
    }

    /// What a claim for all θ rests on, for a message.
    pub fn describe(&self, grounds: Grounds) -> String {
        match (&self.parameters[..], grounds) {
            ([_, _, ..], Grounds::Seen(_)) => "seen numerically at points across the parameter space".into(),
            _ => grounds.describe(self.parameters[0]),
        }
    }

    /// Several parameters take hundreds of steps, so the algebra is tried only on those that it is likely to shorten.
    fn with_calculus<T>(&self, domain: &Domain, work: impl FnOnce(&Calculus) -> T) -> T {
        let most = Cell::new(MAX_NODES[0]);
        let tidy = |expr: &Expr| {
            let integrals = || expr.find(|part| matches!(part.node(), Node::Bind(..))).len();
            if !self.model.frame.is_several() {
                return self.tidy(expr, domain);
            } else if expr.size() > most.get() || integrals() > MAX_INTEGRALS {
                return expr.clone();
            }
            let tidy = self.shortest_form(expr, domain).filter(|tidy| tidy.size() < MAX_NODES[0] / 5);
            most.set(if tidy.is_some() { most.get() } else { MAX_NODES[1] });
            tidy.map_or(expr.clone(), |tidy| self.better(expr, tidy))
        };
        work(&Calculus { parameters: &self.parameters, derivatives: &self.derivatives, tidy: &tidy })
    }

    /// The same for the steps from the information and J to the terms, whose form nothing rests on.
    fn contracting<T>(&self, domain: &Domain, work: impl FnOnce(&Calculus) -> T) -> T {
        match self.is_shown {
            true => self.with_calculus(domain, work),
            false => {
                work(&Calculus { parameters: &self.parameters, derivatives: &self.derivatives, tidy: &Expr::clone })
            }
        }
    }

    /// A formula as it is given out. With one parameter the normal form is short enough.
    pub fn finished(&self, expr: &Expr, domain: &Domain) -> Expr {
        if !self.is_shown {
            return expr.clone();
        }
        let short = if self.model.frame.is_several() { self.better(expr, domain.shorten(expr)) } else { expr.clone() };
        short.upright(&self.example())
    }

    fn tidy(&self, expr: &Expr, domain: &Domain) -> Expr {
        self.shortest_form(expr, domain).map_or(expr.clone(), |tidy| self.better(expr, tidy))
    }

    /// The normal form, with its averages as they are or in partial fractions.
    fn shortest_form(&self, expr: &Expr, domain: &Domain) -> Option<Expr> {
        let apart = Some(expr.in_partial_fractions()).filter(|apart| apart != expr);
        [expr].into_iter().chain(&apart).filter_map(|own| domain.try_simplify(own)).min_by_key(Expr::size)
    }

    /// The normal form, unless it is longer for a formula with integrals or fails a numeric comparison.
    fn better(&self, expr: &Expr, tidy: Expr) -> Expr {
        if !tidy.is_closed_form() {
            return if tidy.size() <= expr.size() { tidy } else { expr.clone() };
        }
        if expr.is_closed_form() && self.differ(expr, &tidy) { expr.clone() } else { tidy }
    }

    /// Whether two formulas are plainly apart at one point.
    fn differ(&self, a: &Expr, b: &Expr) -> bool {
        are_apart(&mut Evaluator::new(self.example()), a, b)
    }
}

fn are_apart(at: &mut Evaluator, a: &Expr, b: &Expr) -> bool {
    let (first, second) = (at.value(a), at.value(b));
    let allowed = 1e-6 * first.abs().min(second.abs());
    (first - second).abs() > allowed && (at.enclosure(a) - at.enclosure(b)).abs().low > allowed
}
