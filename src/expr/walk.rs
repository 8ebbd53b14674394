//! Searching and rewriting expressions. Shared parts are visited once.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Expr, Func, Name, Node, name_bit};

impl Expr {
    /// Whether `name` occurs free.
    pub fn has(&self, name: Name) -> bool {
        self.has_unseen(name, &mut FxHashSet::default())
    }

    fn has_unseen<'a>(&'a self, name: Name, seen: &mut FxHashSet<&'a Expr>) -> bool {
        if self.0.names & name_bit(name) == 0 || (self.size() > 64 && !seen.insert(self)) {
            return false;
        }
        match self.node() {
            Node::Sym(own) => *own == name,
            Node::Bind(_, variable, [_, ends @ ..]) if *variable == name => ends.iter().any(|end| end.has(name)),
            Node::Average(rows, _) if rows.names.contains(&name) => false,
            node => node.children().iter().any(|child| child.has_unseen(name, seen)),
        }
    }

    pub fn has_any(&self, names: &[Name]) -> bool {
        names.iter().any(|name| self.has(*name))
    }

    /// The free names, without `pi` and `inf`.
    pub fn names(&self) -> BTreeSet<Name> {
        let all = self.find(|part| part.as_name().is_some()).into_iter().filter_map(|part| part.as_name());
        all.filter(|name| !matches!(name.as_str(), "pi" | "inf") && (!self.binds() || self.has(*name))).collect()
    }

    /// Every distinct part that passes the test, outer parts first.
    pub fn find(&self, wanted: impl Fn(&Expr) -> bool) -> Vec<Expr> {
        let (mut seen, mut found, mut stack) = (FxHashSet::default(), Vec::new(), vec![self]);
        while let Some(part) = stack.pop() {
            if seen.insert(part) {
                found.extend(wanted(part).then(|| part.clone()));
                stack.extend(part.node().children().iter().rev());
            }
        }
        found
    }

    /// The a and the c of a sum c·exp(a) − c.
    pub fn as_expm1(&self) -> Option<(Expr, Expr)> {
        let [first, second] = self.terms() else { return None };
        let grows =
            |(own, _): &(&Expr, &Expr)| own.factors().iter().any(|factor| factor.argument_of(Func::Exp).is_some());
        [(first, second), (second, first)].into_iter().filter(grows).find_map(|(own, other)| {
            let (growth, factor) = own.split_factors(|factor| factor.argument_of(Func::Exp).is_some());
            Some((growth.argument_of(Func::Exp)?.clone(), factor)).filter(|(_, factor)| -factor == *other)
        })
    }

    /// The x of a sum 1 + x.
    pub fn beside_one(&self) -> Option<Expr> {
        (self.terms().len() > 1 && self.terms().iter().any(Expr::is_one)).then(|| self - 1)
    }

    /// The distinct arguments of these functions.
    pub fn arguments_of(&self, funcs: &[Func]) -> Vec<Expr> {
        let calls = self.find(|part| matches!(part.node(), Node::Call(func, _) if funcs.contains(func)));
        itertools::Itertools::unique(calls.iter().map(|call| call.node().children()[0].clone())).collect()
    }

    /// How many integrals or roots lie within one another.
    pub fn depth(&self) -> usize {
        let inner = || self.node().children().iter().map(Self::depth).max().unwrap_or(0);
        if self.is_closed_form() { 0 } else { inner() + usize::from(matches!(self.node(), Node::Bind(..))) }
    }

    /// Whether a `mean` or an `sd` occurs.
    pub fn aggregates(&self) -> bool {
        !self.arguments_of(&[Func::Mean, Func::Sd]).is_empty()
    }

    /// The arguments of `abs` and `sign` that depend on `name` and on no inner bound variable.
    pub fn kinks(&self, name: Name) -> Vec<Expr> {
        let free = |argument: &Expr| argument.names().iter().all(|inner| self.has(*inner));
        let mut kinks = self.arguments_of(&[Func::Abs, Func::Sign]);
        kinks.retain(|argument| argument.has(name) && free(argument));
        kinks
    }

    /// What must not be negative for the logarithms and roots to be defined, outside any integral.
    pub fn needs(&self) -> Vec<Expr> {
        let needs = self.find(|_| true).into_iter().filter_map(|part| match part.node() {
            Node::Call(Func::Log, argument) => Some(argument.clone()),
            Node::Call(Func::Atanh | Func::Asin | Func::Acos, argument) => Some(-argument.pow(2) + 1),
            Node::Call(Func::Acosh, argument) => Some(argument - 1),
            Node::Call(Func::Qnorm, argument) => Some(argument * (-argument + 1)),
            Node::Call(Func::Bessel(own), argument) if own.is_odd().is_none() => Some(argument.clone()),
            Node::Pow([base, power]) if power.as_integer().is_none() => Some(base.clone()),
            _ => None,
        });
        needs.filter(|need| need.names().iter().all(|name| self.has(*name))).collect()
    }

    /// What is 0 wherever the expression has a pole or a jump in one of the `names`.
    pub fn breaks(&self, names: &[Name]) -> Vec<Expr> {
        let breaks = self.find(|part| part.has_any(names)).into_iter().filter_map(|part| match part.node() {
            Node::Call(Func::Sign, argument) => Some(argument.clone()),
            Node::Call(Func::Tan, argument) => Some(argument.call(Func::Cos)),
            Node::Pow([base, power]) if power.looks_negative() => Some(base.clone()),
            _ => None,
        });
        breaks.collect()
    }

    /// The same node over new children.
    pub fn map_children(&self, change: impl FnMut(&Expr) -> Expr) -> Expr {
        let parts: Vec<Expr> = self.node().children().iter().map(change).collect();
        match self.node() {
            node if parts == node.children() => self.clone(),
            Node::Num(_) | Node::Sym(_) => self.clone(),
            Node::Add(_) => parts.into_iter().sum(),
            Node::Mul(_) => parts.into_iter().product(),
            Node::Pow(_) => parts[0].pow(&parts[1]),
            Node::Call(func, _) => parts[0].call(*func),
            Node::Max(_) => parts[0].max(&parts[1]),
            Node::Else(_) => parts[0].or_else(&parts[1]),
            Node::Bind(binder, variable, _) => parts[0].bind(*binder, *variable, &parts[1], &parts[2]),
            Node::Average(rows, _) => parts[0].average(rows),
        }
    }

    /// Replaces the outermost parts for which `rule` has an answer.
    pub fn rewrite(&self, rule: &mut dyn FnMut(&Expr) -> Option<Expr>) -> Expr {
        fn visit(part: &Expr, rule: &mut dyn FnMut(&Expr) -> Option<Expr>, done: &mut FxHashMap<Expr, Expr>) -> Expr {
            if let Some(known) = done.get(part) {
                return known.clone();
            }
            let result = rule(part).unwrap_or_else(|| part.map_children(|child| visit(child, rule, done)));
            done.insert(part.clone(), result.clone());
            result
        }
        visit(self, rule, &mut FxHashMap::default())
    }

    pub fn replace(&self, old: &Expr, new: &Expr) -> Expr {
        self.rewrite(&mut |part| (part == old).then(|| new.clone()))
    }

    pub fn with(&self, name: Name, value: &Expr) -> Expr {
        self.with_all(&[(name, value.clone())])
    }

    /// Substitutes all at once, renaming a bound variable that would capture a name.
    pub fn with_all(&self, values: &[(Name, Expr)]) -> Expr {
        let bits = values.iter().fold(0, |bits, (name, _)| bits | name_bit(*name));
        self.rewrite(&mut |part| match part.node() {
            _ if part.0.names & bits == 0 => Some(part.clone()),
            Node::Sym(own) => values.iter().find(|(name, _)| name == own).map(|(_, value)| value.clone()),
            Node::Bind(binder, variable, [body, low, high]) => {
                let mut inner: Vec<_> =
                    values.iter().filter(|(name, _)| name != variable && body.has(*name)).cloned().collect();
                let captures = |name: Name| inner.iter().any(|(_, value)| value.has(name));
                let renamed =
                    Self::fresh_name(variable, |name| captures(name) || (name != *variable && body.has(name)));
                inner.push((*variable, renamed.into()));
                Some(body.with_all(&inner).bind(*binder, renamed, &low.with_all(values), &high.with_all(values)))
            }
            Node::Average(rows, body) => {
                let mut inner: Vec<_> = values.iter().filter(|(name, _)| part.has(*name)).cloned().collect();
                let captures = |name: Name| inner.iter().any(|(_, value)| value.has(name));
                let renamed = rows
                    .renamed(|own| Self::fresh_name(&own, |name| captures(name) || (name != own && body.has(name))));
                inner.extend(rows.names.iter().copied().zip(renamed.names.iter().copied().map(Self::sym)));
                Some(body.with_all(&inner).average(&renamed))
            }
            _ => None,
        })
    }

    /// `stem`, with a number appended if it is taken.
    pub fn fresh_name(stem: &str, taken: impl Fn(Name) -> bool) -> Name {
        let mut name = Name::from(stem);
        for count in 1.. {
            if !taken(name) {
                break;
            }
            name = format!("{stem}{count}").as_str().into();
        }
        name
    }

    /// The product of the factors that pass the test, and that of the others.
    pub fn split_factors(&self, test: impl Fn(&Expr) -> bool) -> (Expr, Expr) {
        let (passing, others): (Vec<Expr>, Vec<Expr>) = self.factors().iter().cloned().partition(test);
        (passing.into_iter().product(), others.into_iter().product())
    }

    /// The sum of the terms that pass the test, and that of the others.
    pub fn split_terms(&self, test: impl Fn(&Expr) -> bool) -> (Expr, Expr) {
        let (passing, others): (Vec<Expr>, Vec<Expr>) = self.terms().iter().cloned().partition(test);
        (passing.into_iter().sum(), others.into_iter().sum())
    }

    /// The one term of a sum that has the square root of a sum as a factor, and the other terms.
    pub fn split_root(&self) -> Option<(Expr, Expr)> {
        let is_root = |factor: &Expr| match factor.node() {
            Node::Pow([base, power]) => base.terms().len() > 1 && *power == Expr::ratio(1, 2),
            _ => false,
        };
        let has_root = |term: &Expr| term.factors().iter().any(is_root);
        (self.terms().iter().filter(|term| has_root(term)).count() == 1).then(|| self.split_terms(has_root))
    }

    /// The same two parts, and the first one's square less the second one's.
    pub fn root_and_excess(&self) -> Option<(Expr, Expr, Expr)> {
        let ((root, rest), names) = (self.split_root()?, Vec::from_iter(self.names()));
        let terms = (root.pow(2) - rest.pow(2)).expand_in(&names, 32)?;
        Some((root, rest, terms.into_iter().map(|(part, number)| part * number).sum()))
    }

    /// Multiplies out the sums that hold one of `names`, as pairs of a part in those names and its coefficient.
    /// Gives up past `limit` terms.
    pub fn expand_in(&self, names: &[Name], limit: usize) -> Option<Vec<(Expr, Expr)>> {
        let times = |left: Vec<(Expr, Expr)>, right: &[(Expr, Expr)]| {
            let pairs = itertools::iproduct!(&left, right).map(|(a, b)| {
                let (part, loose) = (&a.0 * &b.0).split_factors(|factor| factor.has_any(names));
                (part, [a.1.clone(), b.1.clone(), loose].into_iter().product())
            });
            (left.len() * right.len() <= 8 * limit).then(|| Self::gather(pairs))
        };
        let one = vec![(Expr::int(1), Expr::int(1))];
        let terms = match self.node() {
            _ if !self.has_any(names) => vec![(Expr::int(1), self.clone())],
            Node::Add(terms) => {
                let parts: Option<Vec<_>> = terms.iter().map(|term| term.expand_in(names, limit)).collect();
                Self::gather(parts?.into_iter().flatten())
            }
            Node::Mul(factors) => {
                factors.iter().try_fold(one, |so_far, factor| times(so_far, &factor.expand_in(names, limit)?))?
            }
            Node::Pow([base, power]) if power.as_integer().is_some_and(|power| (2..=64).contains(&power)) => {
                let base = base.expand_in(names, limit)?;
                (0..power.as_integer()?).try_fold(one, |so_far, _| times(so_far, &base))?
            }
            _ => vec![(self.clone(), Expr::int(1))],
        };
        (terms.len() <= limit).then_some(terms)
    }

    /// The coefficients of 1, `name`, `name`², … up to `degree`, if that is all there is.
    pub fn coefficients(&self, name: Name, degree: usize) -> Option<Vec<Expr>> {
        let mut coefficients = vec![Expr::int(0); degree + 1];
        for (part, coefficient) in self.expand_in(&[name], 64)? {
            let power = (0..=degree).find(|power| part == Expr::sym(name).pow(*power as i64))?;
            coefficients[power] = coefficient;
        }
        Some(coefficients)
    }

    /// The pairs with equal first parts joined, by adding their second parts.
    pub fn gather(pairs: impl Iterator<Item = (Expr, Expr)>) -> Vec<(Expr, Expr)> {
        let mut groups = indexmap::IndexMap::<Expr, Vec<Expr>, rustc_hash::FxBuildHasher>::default();
        for (key, value) in pairs {
            groups.entry(key).or_default().push(value);
        }
        let summed = groups.into_iter().map(|(key, values)| (key, values.into_iter().sum::<Expr>()));
        summed.filter(|(_, value)| !value.is_zero()).collect()
    }
}
