//! Numbers on the whole line that stand for the interest and the nuisance parameters, and are 0 at an anchor.
//!
//! Formulas are rewritten in them, so a density can be followed where a positive parameter itself would overflow.

use itertools::Itertools;

use crate::expr::{Expr, Func, Name, Node, Values};
use crate::model::{Frame, Interest, Point};
use crate::numeric::Interval;

/// Takes a number to a value in a range.
#[derive(Clone, Copy)]
pub struct Opening {
    pub range: Interval,
    shift: f64,
}

impl Opening {
    pub fn new(range: Interval, anchor: f64) -> Self {
        Self { range, shift: Some(range.to_line(anchor)).filter(|shift| shift.is_finite()).unwrap_or(0.0) }
    }

    /// The value, and its derivative.
    pub fn value(self, number: f64) -> (f64, f64) {
        self.range.point(number + self.shift)
    }

    pub fn number(self, value: f64) -> f64 {
        self.range.to_line(value.clamp(self.range.low, self.range.high)) - self.shift
    }

    /// A formula for the number, from one for the value.
    fn inverse(self, value: &Expr) -> Expr {
        let ends = [(self.range.low, 1), (self.range.high, -1)].into_iter().filter(|(end, _)| end.is_finite());
        let logs = ends.map(|(end, inward)| ((value - Expr::decimal(end)) * inward).log() * inward);
        logs.reduce(|a, b| a + b).unwrap_or(value.clone()) - Expr::decimal(self.shift)
    }

    fn formula(self, number: Name) -> Expr {
        let ([low, high], number) = ([self.range.low, self.range.high].map(Expr::decimal), Expr::sym(number));
        let odds = |sign: i64| (&number * sign).exp() * Expr::decimal((self.shift * sign as f64).exp());
        match (self.range.low.is_finite(), self.range.high.is_finite()) {
            (false, false) => &number + Expr::decimal(self.shift),
            (true, false) => low + odds(1),
            (false, true) => high - odds(-1),
            (true, true) => (high - &low) / (odds(-1) + 1) + low,
        }
    }
}

/// Each number has a parameter's name. The interest's has that of the parameter which it replaces.
#[derive(Clone)]
pub struct Coordinates {
    pub openings: Vec<Opening>,
    /// The index of the interest's number.
    pub own: usize,
    /// Each parameter, in a number of its own.
    parameters: Vec<(Name, Expr)>,
    /// The replaced parameter's own number, in the numbers.
    replaced: (Name, Expr),
    /// In the numbers. Each is positive where they stand for a point of the parameter space.
    pub conditions: Vec<Expr>,
    interest: Expr,
    constants: Vec<(Name, Expr)>,
}

impl Coordinates {
    pub fn new(frame: &Frame, interest: &Interest, anchor: &[f64]) -> Self {
        let (names, own) = (frame.parameter_names(), interest.replaces);
        let mut openings =
            frame.parameters.iter().zip(anchor).map(|(own, value)| Opening::new(own.range, *value)).collect_vec();
        let parameters =
            names.iter().zip(&openings).map(|(name, opening)| (*name, opening.formula(*name))).collect_vec();
        let inverse =
            if interest.is_parameter() { names[own].into() } else { openings[own].inverse(&interest.inverse) };
        openings[own] = Opening::new(interest.range, interest.at(frame, anchor));
        let mut values = parameters.clone();
        values[own] = (interest.name, openings[own].formula(names[own]));
        let in_numbers = |expr: &Expr| apart(&frame.settle(expr).with_all(&values), &names);
        let replaced = (names[own], if interest.is_parameter() { inverse } else { in_numbers(&inverse) });
        let (conditions, constants) = (interest.conditions.iter().map(in_numbers).collect(), frame.exact.clone());
        let mut coordinates = Self {
            openings,
            own,
            parameters,
            replaced,
            conditions,
            interest: frame.settle(&interest.value),
            constants,
        };
        coordinates.conditions.extend(frame.conditions.iter().map(|gap| coordinates.convert(gap)).collect_vec());
        coordinates
    }

    pub fn names(&self) -> Vec<Name> {
        self.parameters.iter().map(|(name, _)| *name).collect()
    }

    /// From a formula in the parameters and the constants.
    pub fn convert(&self, expr: &Expr) -> Expr {
        self.replace(&self.in_own_numbers(expr))
    }

    /// The same, multiplied out, so that terms cancel which far in a tail would leave only their rounding.
    pub fn expand(&self, expr: &Expr) -> Expr {
        let plain = self.in_own_numbers(expr);
        let terms =
            plain.expand_in(&self.names(), 200).map(|terms| terms.into_iter().map(|(part, factor)| part * factor));
        self.replace(&terms.map_or(plain, Iterator::sum))
    }

    /// Puts in the replaced parameter's number. Where that is the logarithm of a sum, the sum comes back out of an exponential.
    fn replace(&self, expr: &Expr) -> Expr {
        let (name, number) = &self.replaced;
        let (logarithm, rest) =
            number.split_terms(|term| term.argument_of(Func::Log).is_some_and(|inner| inner.has_any(&self.names())));
        let Some(sum) = logarithm.argument_of(Func::Log) else { return expr.with(*name, number) };
        let (sum, stand_in) = (sum.argument_of(Func::Abs).unwrap_or(sum), Name::from("@sum"));
        let outside = expr.rewrite(&mut |part| {
            let [others, power] = &part.argument_of(Func::Exp)?.coefficients(*name, 1)?[..] else { return None };
            power.as_integer().filter(|power| *power != 0).map(|power| Expr::sym(stand_in).pow(power) * others.exp())
        });
        outside.with_all(&[(*name, number.clone()), (stand_in, sum * rest.exp())])
    }

    fn in_own_numbers(&self, expr: &Expr) -> Expr {
        apart(&expr.with_all(&self.constants).with_all(&self.parameters), &self.names())
    }

    /// The logarithm of the map's Jacobian.
    pub fn log_stretch(&self) -> Expr {
        let (name, number) = &self.replaced;
        let own: Expr = self.parameters.iter().map(|(name, value)| value.diff(*name).log_abs()).sum();
        own.with(*name, number) + number.diff(*name).log_abs()
    }

    fn values(&self, values: &[f64]) -> Values {
        self.names().into_iter().zip(values.iter().copied()).collect()
    }

    pub fn interest_at(&self, point: &[f64]) -> f64 {
        self.interest.value(&self.values(point))
    }

    pub fn numbers(&self, point: &[f64]) -> Vec<f64> {
        let value = |index: usize| if index == self.own { self.interest_at(point) } else { point[index] };
        self.openings.iter().enumerate().map(|(index, opening)| opening.number(value(index))).collect()
    }

    pub fn point(&self, numbers: &[f64]) -> Point {
        let mut values = self.values(numbers);
        values.insert(self.replaced.0, self.replaced.1.value(&values));
        self.parameters.iter().map(|(_, value)| value.value(&values)).collect()
    }
}

/// Takes logarithms and powers of products apart, so that a logarithm's number is never put in an exponential.
fn apart(expr: &Expr, names: &[Name]) -> Expr {
    expr.rewrite(&mut |part| match part.node() {
        _ if !part.has_any(names) => Some(part.clone()),
        Node::Bind(..) => Some(part.clone()),
        Node::Call(Func::Log, inner) => Some(apart(inner, names).log_abs()),
        Node::Pow([base, power]) if power.has_any(names) => {
            Some((apart(power, names) * apart(base, names).log_abs()).exp())
        }
        _ => None,
    })
}
