//! Expressions to text. One layout serves every notation.

use std::fmt;

use itertools::Itertools;
use num_bigint::BigInt;
use num_traits::{One, Signed, ToPrimitive};

use super::{Binder, Expr, Func, Name, Node, Rational, Rows};

/// How tightly a piece of text holds together.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Level {
    Sum,
    Product,
    Power,
    Atom,
}

/// The spelling of each part. The defaults are the derivation file's.
pub trait Notation {
    fn name(&self, name: Name) -> String {
        name.to_string()
    }

    fn integer(&self, value: &BigInt) -> String {
        value.to_string()
    }

    fn group(&self, inner: &str) -> String {
        format!("({inner})")
    }

    fn times(&self) -> &'static str {
        "*"
    }

    fn quotient(&self, above: &[Expr], below: &[Expr]) -> String {
        let divisor = self.factors(below);
        format!("{}/{}", self.factors(above), if below.len() > 1 { self.group(&divisor) } else { divisor })
    }

    fn power(&self, base: &Expr, exponent: &Expr) -> String {
        format!("{}^{}", self.at_least(Level::Atom, base), self.at_least(Level::Atom, exponent))
    }

    fn sqrt(&self, argument: &str) -> String {
        format!("sqrt({argument})")
    }

    fn max(&self, first: &str, second: &str) -> String {
        format!("max({first}, {second})")
    }

    fn call(&self, func: Func, argument: &str) -> String {
        match func {
            Func::Polygamma(order @ 2..) => format!("polygamma({order}, {argument})"),
            Func::Bessel(own) => format!("{}({}, {argument})", func.name(), own.order()),
            _ => format!("{}({argument})", func.name()),
        }
    }

    fn bind(&self, binder: Binder, variable: Name, [body, low, high]: &[Expr; 3]) -> String {
        let name = match binder {
            Binder::Root => "root",
            Binder::Sum => "sum",
            _ => "integral",
        };
        format!("{name}({}, {}, {}, {})", self.write(body), self.name(variable), self.write(low), self.write(high))
    }

    fn average(&self, _: &Rows, body: &Expr) -> String {
        self.call(Func::Mean, &self.write(body))
    }

    /// A name that stands for this part.
    fn alias(&self, _: &Expr) -> Option<String> {
        None
    }

    fn write(&self, expr: &Expr) -> String {
        self.alias(expr).unwrap_or_else(|| self.layout(expr).0)
    }

    fn at_least(&self, level: Level, expr: &Expr) -> String {
        let (text, own) = self.alias(expr).map_or_else(|| self.layout(expr), |name| (name, Level::Atom));
        if own < level { self.group(&text) } else { text }
    }

    fn factors(&self, factors: &[Expr]) -> String {
        factors.iter().map(|factor| self.at_least(Level::Power, factor)).join(self.times())
    }

    fn layout(&self, expr: &Expr) -> (String, Level) {
        match expr.node() {
            Node::Num(value) if value.is_integer() && !value.is_negative() => {
                (self.integer(value.numer()), Level::Atom)
            }
            Node::Sym(name) => (self.name(*name), Level::Atom),
            Node::Add(terms) => {
                let mut texts = reading_order(terms).into_iter().map(|term| self.write(&term));
                let first = texts.next().unwrap_or_default();
                let signed = texts.map(|text| {
                    text.strip_prefix('-').map_or_else(|| format!(" + {text}"), |rest| format!(" - {rest}"))
                });
                (first + &signed.collect::<String>(), Level::Sum)
            }
            Node::Pow([base, exponent]) if *exponent == Expr::ratio(1, 2) => {
                (self.sqrt(&self.write(base)), Level::Atom)
            }
            Node::Pow([base, exponent]) if !divides(expr) => (self.power(base, exponent), Level::Power),
            Node::Call(func, argument) => (self.call(*func, &self.write(argument)), Level::Atom),
            Node::Max([first, second]) => (self.max(&self.write(first), &self.write(second)), Level::Atom),
            Node::Else([first, second]) => {
                (format!("else({}, {})", self.write(first), self.write(second)), Level::Atom)
            }
            Node::Bind(binder, variable, parts) => (self.bind(*binder, *variable, parts), Level::Atom),
            Node::Average(rows, body) => (self.average(rows, body), Level::Atom),
            Node::Num(_) | Node::Mul(_) | Node::Pow(_) => {
                let (above, below) = over_the_bar(expr);
                let text = if below.is_empty() { self.factors(&above) } else { self.quotient(&above, &below) };
                if expr.looks_negative() { (format!("-{text}"), Level::Sum) } else { (text, Level::Product) }
            }
        }
    }
}

fn divides(factor: &Expr) -> bool {
    matches!(factor.node(), Node::Pow([base, exponent]) if !base.is_zero() && exponent.terms().iter().all(Expr::looks_negative))
}

/// The factors above and below the fraction bar, without the sign.
pub fn over_the_bar(expr: &Expr) -> (Vec<Expr>, Vec<Expr>) {
    let (coefficient, rest) = expr.split_coefficient();
    let kind = |factor: &Expr| match factor.base_and_exponent().0.node() {
        Node::Num(_) => 0,
        Node::Sym(_) if factor.base_and_exponent().1.as_number().is_some() => 1,
        Node::Sym(_) => 2,
        Node::Add(_) | Node::Mul(_) => 3,
        Node::Bind(..) | Node::Average(..) => 5,
        _ => 4,
    };
    let factors = rest.factors().iter().filter(|factor| !factor.is_one());
    let (below, above): (Vec<Expr>, Vec<Expr>) =
        sorted(factors.cloned(), |factor| (kind(factor), factor.clone())).into_iter().partition(divides);
    let whole = |value: BigInt| (!value.is_one()).then(|| Expr::num(Rational::from_integer(value)));
    let mut above: Vec<Expr> = whole(coefficient.numer().abs()).into_iter().chain(above).collect();
    if above.is_empty() {
        above.push(Expr::int(1));
    }
    (above, whole(coefficient.denom().clone()).into_iter().chain(below.iter().map(Expr::recip)).collect())
}

/// Short parts first, and A2 before A10.
fn sorted<Rank: Ord>(exprs: impl Iterator<Item = Expr>, rank: impl Fn(&Expr) -> (Rank, Expr)) -> Vec<Expr> {
    let ranked = exprs.map(|expr| (rank(&expr), expr)).map(|((rank, part), expr)| ((rank, part.size()), part, expr));
    let mut ranked = ranked.sorted_by(|a, b| a.0.cmp(&b.0)).collect_vec();
    // Names are slow to find in a large part, so only ties look for them.
    let key = |name: Name| (name.as_str().trim_end_matches(|letter: char| letter.is_ascii_digit()), name.len(), name);
    for tied in ranked.chunk_by_mut(|a, b| a.0 == b.0) {
        tied.sort_by_cached_key(|(_, part, _)| part.names().into_iter().map(key).sorted().collect_vec());
    }
    ranked.into_iter().map(|(.., expr)| expr).collect()
}

/// Low degrees first, but never a minus sign first where a plus is to be had.
pub fn reading_order(terms: &[Expr]) -> Vec<Expr> {
    let degree = |factor: &Expr| match factor.node() {
        Node::Num(_) => 0,
        Node::Sym(_) => 6,
        Node::Pow([base, power]) if base.as_name().is_some() => {
            power.as_number().and_then(ToPrimitive::to_f64).map_or(600, |power| (6.0 * power.abs()) as i64)
        }
        _ => 6000,
    };
    let key = |term: &Expr| (term.factors().iter().map(degree).sum::<i64>(), term.split_coefficient().1);
    let mut terms = sorted(terms.iter().cloned(), key);
    let first_positive = terms.iter().position(|term| !term.looks_negative()).unwrap_or(0);
    terms[..=first_positive].rotate_right(1);
    terms
}

/// The derivation file's own syntax.
pub struct Text;

impl Notation for Text {}

impl fmt::Display for Expr {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&Text.write(self))
    }
}
