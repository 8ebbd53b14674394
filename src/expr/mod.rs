//! The expression type that every layer shares: an immutable tree, tidied as it is built.

mod average;
mod build;
mod diff;
mod envelope;
mod func;
mod latex;
mod named;
mod parse;
mod print;
mod separate;
mod steps;
mod table;
#[cfg(test)]
pub mod tests;
mod walk;

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use num_traits::{One, Signed, ToPrimitive, Zero};
use xxhash_rust::xxh3::xxh3_128;

pub use average::{Distinct, Rows};
pub use diff::Derivatives;
pub use func::{Bessel, Func, Kind};
pub use latex::{Latex, as_greek, escape_latex, spelled_out};
pub use parse::{Parsed, SyntaxError, is_identifier, parse, parse_call};
pub use print::{Level, Notation, over_the_bar, reading_order};
pub use separate::{Pairs, Separator, Slots, hoist};
pub use table::Table;

pub type Name = ustr::Ustr;
pub type Rational = num_rational::BigRational;
/// Numbers for names.
pub type Values = BTreeMap<Name, f64>;

/// Two expressions are equal when their 128-bit digests are.
#[derive(Clone)]
pub struct Expr(Arc<Stored>);

struct Stored {
    node: Node,
    digest: u128,
    /// One bit per name, so that most searches for a name end at once.
    names: u64,
    size: usize,
    costly: bool,
    binds: bool,
}

pub enum Node {
    Num(Rational),
    Sym(Name),
    Add(Vec<Expr>),
    Mul(Vec<Expr>),
    /// Base and exponent.
    Pow([Expr; 2]),
    Call(Func, Expr),
    Max([Expr; 2]),
    /// The first where it is finite, and else the second.
    Else([Expr; 2]),
    /// A body, with the low and high end of its variable.
    Bind(Binder, Name, [Expr; 3]),
    /// The average of a body over a design.
    Average(Rows, Expr),
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Binder {
    Integral,
    /// An integral whose body integrates to 0 up to `end`, so either tail gives it.
    Tail {
        end: End,
    },
    /// Over the whole numbers from one end to the other.
    Sum,
    /// The zero of a monotone body.
    Root,
}

/// The far end of a [`Binder::Tail`].
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct End(u64);

impl End {
    pub fn new(value: f64) -> Self {
        Self(value.to_bits())
    }

    pub fn value(self) -> f64 {
        f64::from_bits(self.0)
    }
}

fn name_bit(name: Name) -> u64 {
    1 << (name.precomputed_hash() % 64)
}

impl Node {
    pub fn children(&self) -> &[Expr] {
        match self {
            Node::Num(_) | Node::Sym(_) => &[],
            Node::Add(parts) | Node::Mul(parts) => parts,
            Node::Pow(parts) | Node::Max(parts) | Node::Else(parts) => parts,
            Node::Call(_, argument) | Node::Average(_, argument) => std::slice::from_ref(argument),
            Node::Bind(_, _, parts) => parts,
        }
    }

    fn digest(&self) -> u128 {
        let mut bytes = Vec::with_capacity(32 + 16 * self.children().len());
        match self {
            Node::Num(value) => {
                bytes.extend([0, u8::from(value.is_negative())]);
                bytes.extend(value.numer().bits().to_le_bytes());
                let digits = value.numer().iter_u64_digits().chain(value.denom().iter_u64_digits());
                digits.for_each(|digit| bytes.extend_from_slice(&digit.to_le_bytes()));
            }
            Node::Sym(name) => bytes.extend([1].iter().chain(name.as_bytes())),
            Node::Add(_) => bytes.push(2),
            Node::Mul(_) => bytes.push(3),
            Node::Pow(_) => bytes.push(4),
            Node::Else(_) => bytes.push(5),
            Node::Max(_) => bytes.push(8),
            Node::Call(Func::Polygamma(order), _) => bytes.extend([6, *order]),
            Node::Call(Func::Bessel(own), _) => bytes.extend(format!("{own:?}").bytes()),
            Node::Call(func, _) => bytes.extend([7].iter().chain(func.name().as_bytes())),
            Node::Bind(binder, variable, _) => bytes.extend(format!("{binder:?} {variable}").bytes()),
            Node::Average(rows, _) => bytes.extend(rows.identity().bytes()),
        }
        self.children().iter().for_each(|child| bytes.extend_from_slice(&child.0.digest.to_le_bytes()));
        xxh3_128(&bytes)
    }
}

impl Expr {
    fn new(node: Node) -> Self {
        let children = node.children();
        let own = if let Node::Sym(name) = node { name_bit(name) } else { 0 };
        Self(Arc::new(Stored {
            digest: node.digest(),
            names: children.iter().fold(own, |bits, child| bits | child.0.names),
            size: children.iter().fold(1, |size, child| child.size().saturating_add(size)),
            costly: matches!(node, Node::Bind(..)) || children.iter().any(|child| child.0.costly),
            binds: matches!(node, Node::Bind(..) | Node::Average(..)) || children.iter().any(Self::binds),
            node,
        }))
    }

    pub fn node(&self) -> &Node {
        &self.0.node
    }

    /// The number of nodes when written out.
    pub fn size(&self) -> usize {
        self.0.size
    }

    /// False where an integral, a sum over counts or a numeric root remains.
    pub fn is_closed_form(&self) -> bool {
        !self.0.costly
    }

    /// Whether an integral, a root or an average over a design occurs.
    pub fn binds(&self) -> bool {
        self.0.binds
    }

    pub fn as_number(&self) -> Option<&Rational> {
        if let Node::Num(value) = self.node() { Some(value) } else { None }
    }

    pub fn as_integer(&self) -> Option<i64> {
        self.as_number().filter(|value| value.is_integer())?.numer().to_i64()
    }

    pub fn as_name(&self) -> Option<Name> {
        if let Node::Sym(name) = self.node() { Some(*name) } else { None }
    }

    pub fn argument_of(&self, wanted: Func) -> Option<&Expr> {
        match self.node() {
            Node::Call(func, argument) if *func == wanted => Some(argument),
            _ => None,
        }
    }

    pub fn is_zero(&self) -> bool {
        self.as_number().is_some_and(Zero::is_zero)
    }

    pub fn is_one(&self) -> bool {
        self.as_number().is_some_and(One::is_one)
    }

    pub fn is_infinite(&self) -> bool {
        self.has("inf".into())
    }

    pub fn terms(&self) -> &[Expr] {
        if let Node::Add(terms) = self.node() { terms } else { std::slice::from_ref(self) }
    }

    pub fn factors(&self) -> &[Expr] {
        if let Node::Mul(factors) = self.node() { factors } else { std::slice::from_ref(self) }
    }

    pub fn base_and_exponent(&self) -> (Expr, Expr) {
        match self.node() {
            Node::Pow([base, exponent]) => (base.clone(), exponent.clone()),
            _ => (self.clone(), Expr::int(1)),
        }
    }

    /// The numeric coefficient, and what it multiplies.
    pub fn split_coefficient(&self) -> (Rational, Expr) {
        match (self.factors()[0].as_number(), &self.factors()[1..]) {
            (None, _) => (Rational::one(), self.clone()),
            (Some(number), []) => (number.clone(), Expr::int(1)),
            (Some(number), [rest]) => (number.clone(), rest.clone()),
            (Some(number), rest) => (number.clone(), Expr::new(Node::Mul(rest.to_vec()))),
        }
    }

    pub fn looks_negative(&self) -> bool {
        self.factors()[0].as_number().is_some_and(Signed::is_negative)
    }
}

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        self.0.digest == other.0.digest
    }
}

impl Eq for Expr {}

impl Hash for Expr {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.digest as u64);
    }
}

impl fmt::Debug for Expr {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
