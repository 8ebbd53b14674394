//! Writes an expression as Σ a(data)·c(θ), so that the data are summed once and θ is tabulated once.

use itertools::iproduct;

use super::{Expr, Func, Name, Node};

/// Pairs of a(data) and c(θ).
pub type Pairs = Vec<(Expr, Expr)>;

pub struct Separator<'a> {
    pub data: &'a [Name],
    pub parameters: &'a [Name],
    /// Sums are centred here before they are multiplied out, so that (x − θ)² loses no digits when x is large.
    pub anchor: &'a [(Name, Expr)],
}

impl Separator<'_> {
    pub fn separate(&self, expr: &Expr) -> Option<Pairs> {
        let single =
            |part: &Expr| self.separate(part).and_then(|pairs| <[_; 1]>::try_from(pairs).ok()).map(|[pair]| pair);
        let pairs = match expr.node() {
            _ if !expr.has_any(self.data) => vec![(1.into(), expr.clone())],
            _ if !expr.has_any(self.parameters) => vec![(expr.clone(), 1.into())],
            Node::Add(terms) => terms.iter().map(|term| self.separate(term)).collect::<Option<Vec<_>>>()?.concat(),
            Node::Mul(factors) => {
                self.multiply(factors.iter().map(|factor| self.separate(factor)).collect::<Option<_>>()?)?
            }
            Node::Pow([base, power]) if !power.has_any(self.parameters) && !power.has_any(self.data) => {
                match (single(base), power.as_integer()) {
                    (Some((a, c)), Some(_)) => vec![(a.pow(power), c.pow(power))],
                    (Some((a, c)), None) => vec![(a.abs().pow(power), c.abs().pow(power))],
                    (None, Some(count @ 2..=8)) => self.multiply(vec![self.separate(base)?; count as usize])?,
                    _ => return None,
                }
            }
            Node::Call(Func::Abs, inner) => single(inner).map(|(a, c)| vec![(a.abs(), c.abs())])?,
            Node::Call(Func::Log, inner) => match single(inner) {
                Some((a, c)) => vec![(a.log_abs(), 1.into()), (1.into(), c.log_abs())],
                None => {
                    return Some(inner.log_abs())
                        .filter(|logs| logs.terms().len() > 1 || logs.factors().len() > 1)
                        .and_then(|logs| self.separate(&logs));
                }
            },
            Node::Call(Func::Exp, inner) => {
                let (in_data, in_theta): (Pairs, Pairs) =
                    self.centred(self.separate(inner)?).into_iter().partition(|(_, c)| !c.has_any(self.parameters));
                let [a, c] = [in_data, in_theta].map(|pairs| pairs.into_iter().map(|(a, c)| a * c).sum::<Expr>().exp());
                (!c.has_any(self.data)).then(|| vec![(a, c)])?
            }
            _ => return None,
        };
        Some(self.merged(pairs)).filter(|pairs| pairs.len() <= self.max_terms())
    }

    /// The square of a sum with a term for each parameter must fit.
    fn max_terms(&self) -> usize {
        (self.parameters.len() + 3) * (self.parameters.len() + 5)
    }

    fn multiply(&self, factors: Vec<Pairs>) -> Option<Pairs> {
        let sums = factors.iter().filter(|pairs| pairs.len() > 1).count();
        factors.into_iter().try_fold(vec![(1.into(), 1.into())], |product: Pairs, factor| {
            let factor = if sums > 1 && factor.len() > 1 { self.centred(factor) } else { factor };
            Some(self.merged(iproduct!(&product, &factor).map(|(x, y)| (&x.0 * &y.0, &x.1 * &y.1)).collect()))
                .filter(|pairs| pairs.len() <= self.max_terms())
        })
    }

    /// The same sum, as its value at the anchor and terms that vanish there.
    pub fn centred(&self, pairs: Pairs) -> Pairs {
        if self.anchor.is_empty() {
            return pairs;
        }
        let at_anchor = |c: &Expr| c.with_all(self.anchor);
        // The logarithm of a ratio keeps more digits than a difference of logarithms.
        let change = |term: &Expr| {
            let (varying, fixed) = term.split_factors(|factor| factor.has_any(self.parameters));
            varying
                .argument_of(Func::Log)
                .map_or_else(|| term - at_anchor(term), |inner| fixed * (inner / at_anchor(inner)).log())
        };
        let value = pairs.iter().map(|(a, c)| a * at_anchor(c)).sum();
        self.merged(
            [(value, 1.into())]
                .into_iter()
                .chain(pairs.iter().map(|(a, c)| (a.clone(), c.terms().iter().map(change).sum())))
                .collect(),
        )
    }

    /// Joins the terms that share their c, and then those that share their a.
    fn merged(&self, pairs: Pairs) -> Pairs {
        let by_theta = Expr::gather(pairs.into_iter().filter(|(_, c)| !c.is_zero()).map(|(a, c)| {
            let (c, fixed) = c.split_factors(|factor| factor.has_any(self.parameters));
            (c, a * fixed)
        }));
        Expr::gather(by_theta.into_iter().map(|(c, a)| {
            let (a, fixed) = a.split_factors(|factor| factor.has_any(self.data));
            (a, c * fixed)
        }))
    }
}

/// Replaces the largest parts that pass the test, grouping the operands of sums and products.
pub fn hoist(expr: &Expr, is_whole: &dyn Fn(&Expr) -> bool, stand_in: &mut dyn FnMut(&Expr) -> Expr) -> Expr {
    if is_whole(expr) {
        return stand_in(expr);
    }
    let mut grouped = |(whole, rest): (Expr, Expr)| [stand_in(&whole), hoist(&rest, is_whole, stand_in)];
    match expr.node() {
        Node::Add(terms)
            if let parts = expr.split_terms(is_whole)
                && terms.iter().any(is_whole)
                && is_whole(&parts.0) =>
        {
            grouped(parts).into_iter().sum()
        }
        Node::Mul(factors)
            if let parts = expr.split_factors(is_whole)
                && factors.iter().any(is_whole)
                && is_whole(&parts.0) =>
        {
            grouped(parts).into_iter().product()
        }
        Node::Bind(..) | Node::Average(..) => expr.rewrite(&mut |part| {
            part.as_name().filter(|name| expr.has(*name) && is_whole(part)).map(|_| stand_in(part))
        }),
        _ => expr.map_children(|child| hoist(child, is_whole, stand_in)),
    }
}

/// Expressions numbered as they are first met, each with a name of its own.
pub struct Slots {
    pub prefix: &'static str,
    pub exprs: Vec<Expr>,
}

impl Slots {
    pub fn new(prefix: &'static str) -> Self {
        Self { prefix, exprs: Vec::new() }
    }

    pub fn index(&mut self, expr: &Expr) -> usize {
        self.exprs.iter().position(|known| known == expr).unwrap_or_else(|| {
            self.exprs.push(expr.clone());
            self.exprs.len() - 1
        })
    }

    fn name(&self, index: usize) -> Name {
        Name::from(&format!("@{} {index}", self.prefix))
    }

    pub fn stand_in(&mut self, expr: &Expr) -> Expr {
        let index = self.index(expr);
        self.name(index).into()
    }

    pub fn names(&self) -> Vec<Name> {
        (0..self.exprs.len()).map(|index| self.name(index)).collect()
    }
}
