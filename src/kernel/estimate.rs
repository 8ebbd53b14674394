//! Values with their errors. Where rounding leaves too few digits, the work is done again with more.

use super::average::Group;
use super::enclose::enclose;
use super::precise::Precise;
use super::{Bounds, Evaluator};
use crate::expr::{Binder, Expr, Node};
use crate::numeric::{Interval, Trouble};

const BITS: [usize; 3] = [192, 512, 1536];

#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub value: f64,
    pub error: f64,
}

/// Why there is no value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Doubt {
    Diverges,
    Undefined,
    TooLarge,
    Inaccurate,
}

impl std::fmt::Display for Doubt {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Diverges => "an expectation in it is infinite",
            Self::Undefined => "its formula is not defined there",
            Self::TooLarge => "it is too large for floating point",
            Self::Inaccurate => "quadrature and rounding leave too few of its digits",
        })
    }
}

/// How closely a value is wanted.
#[derive(Clone, Copy)]
pub struct Wanted {
    /// The error allowed is this share of the value's size, or of `floor` if that is larger.
    pub share: f64,
    pub floor: f64,
    /// Whether to take integrals again with more digits if need be, which costs about a second.
    pub is_thorough: bool,
}

impl Wanted {
    /// Just enough to know the sign of any value that floating point can hold.
    pub const SIGN: Self = Self { share: 0.5, floor: 1e-290, is_thorough: false };
    pub const CLOSELY: Self = Self { share: 1e-8, ..Self::SIGN };

    pub(super) fn allows(self, Estimate { value, error }: Estimate) -> bool {
        error <= self.share * value.abs().max(self.floor) && value.is_finite()
    }
}

impl Evaluator {
    pub fn estimate(&mut self, expr: &Expr, wanted: Wanted) -> Result<Estimate, Doubt> {
        crate::workers::stop_if_interrupted();
        self.enclose_averages_of(expr);
        let (value, enclosure) = (self.value(expr), self.enclosure(expr));
        // What cannot be told from 0 is given as 0.
        let value = if enclosure.abs().low == 0.0 && !value.is_nan() { 0.0 } else { value };
        let plain = Estimate { value, error: (enclosure.high - value).max(value - enclosure.low) };
        if wanted.allows(plain) {
            return Ok(plain);
        } else if let Some(doubt) = self.trouble(expr) {
            return Err(doubt);
        }
        let attempts = match expr.is_closed_form() {
            true => BITS.map(|bits| (bits, false)).to_vec(),
            false => [(BITS[0], false)].into_iter().chain(wanted.is_thorough.then_some((BITS[0], true))).collect(),
        };
        for (bits, integrates) in attempts {
            let ball = Precise::new(self, bits, integrates).with_averages_of(expr).value(expr);
            let value = if ball.sign().is_some() { ball.value() } else { 0.0 };
            let error = (if value == 0.0 { ball.reach() } else { ball.radius }).exp2() + f64::EPSILON * value.abs();
            if !ball.is_defined() {
                return Err(Doubt::Undefined);
            } else if value.is_infinite() {
                return Err(Doubt::TooLarge);
            } else if wanted.allows(Estimate { value, error }) {
                return Ok(Estimate { value, error });
            }
        }
        Err(Doubt::Inaccurate)
    }

    /// Whether a closed form is 0 here, or within the rounding of its names' values.
    pub fn may_vanish(&mut self, expr: &Expr) -> bool {
        let (names, sides): (Vec<_>, Vec<_>) =
            self.values().iter().map(|(name, x)| (*name, Interval::around(*x, 4.0 * f64::EPSILON * x.abs()))).unzip();
        let enclosure = if expr.is_closed_form() {
            Bounds::new(expr, &names, self.values()).over(&sides)
        } else {
            self.enclosure(expr)
        };
        enclosure.abs().low == 0.0 && enclosure.width().is_finite()
    }

    /// The worst that has befallen the outermost integrals.
    pub fn trouble(&mut self, expr: &Expr) -> Option<Doubt> {
        if let Some(known) = self.troubles.get(expr) {
            return *known;
        }
        let trouble = match expr.node() {
            _ if expr.is_closed_form() => None,
            _ if let Some(sum) = expr.as_sum() => self.trouble(&sum),
            Node::Bind(Binder::Root, ..) => self.value(expr).is_nan().then_some(Doubt::Undefined),
            Node::Bind(..) => match self.integral(expr).1 {
                Ok(_) => None,
                Err(Trouble::Diverges) => Some(Doubt::Diverges),
                Err(_) => Some(Doubt::Inaccurate),
            },
            node => node.children().iter().filter_map(|child| self.trouble(child)).min_by_key(|doubt| *doubt as u8),
        };
        self.troubles.insert(expr.clone(), trouble);
        trouble
    }

    /// An interval that holds the value, whatever rounding and quadrature did.
    pub fn enclosure(&mut self, expr: &Expr) -> Interval {
        if let Some(known) = self.enclosed.get(expr) {
            return *known;
        }
        let enclosure = match expr.node() {
            Node::Sym(name) if let Some(value) = self.values().get(name) => Interval::around(*value, 0.0),
            Node::Bind(..) => {
                let (value, error, scale) = self.found(expr);
                Interval::around(value, error) * Interval::around(scale, 2.0 * f64::EPSILON * scale.abs()).exp()
            }
            Node::Average(..) if let Some(sum) = expr.as_sum() => self.enclosure(&sum),
            Node::Average(..) => self.enclosed_averages(&Group::of(expr))[0],
            node => enclose(expr, |child| self.enclosure(&node.children()[child])),
        };
        self.enclosed.insert(expr.clone(), enclosure);
        enclosure
    }

    /// The value and the error of an integral or a root, and the logarithm of their unit.
    pub(super) fn found(&mut self, expr: &Expr) -> (f64, f64, f64) {
        let Node::Bind(Binder::Root, x, [body, ..]) = expr.node() else {
            return self
                .integral(expr)
                .1
                .as_ref()
                .map_or((f64::NAN, f64::NAN, 0.0), |own| (own.mass, own.error, own.height));
        };
        let root = self.value(expr);
        let mut there = self.with(*x, root);
        (root, 2.0 * there.enclosure(body).abs().high / there.value(&body.diff(*x)).abs(), 0.0)
    }
}
