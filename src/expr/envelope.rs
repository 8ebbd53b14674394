//! The size of an expression, in logarithms: forms that do not overflow, and the bumps that hold its mass.

use itertools::{Itertools, iproduct};
use rustc_hash::FxHashMap;

use super::{Expr, Func, Name, Node};

/// The most bumps that one expression is taken apart into. The shortest are kept.
const MAX_BUMPS: usize = 24;

/// An expression as `rest`·exp(`scale`).
#[derive(Clone)]
pub struct InLogs {
    pub scale: Expr,
    pub rest: Expr,
}

impl InLogs {
    fn plain(rest: Expr) -> Self {
        Self { scale: 0.into(), rest }
    }

    fn joined(self) -> Expr {
        self.rest * self.scale.exp()
    }
}

impl Expr {
    /// With whatever can overflow gathered in the scale. Each sum is divided by its largest exponential.
    pub fn in_logs(&self) -> InLogs {
        in_logs(self, true, &mut FxHashMap::default())
    }

    /// The same value, finite wherever that is. Take any derivatives first.
    pub fn overflow_free(&self) -> Expr {
        let mut done = FxHashMap::default();
        self.terms().iter().map(|term| in_logs(term, false, &mut done).joined()).sum()
    }

    /// Multiplies out each sum such as (1 − a) − (1 − b)(1 − c), which is mere rounding once its exponentials are small.
    pub fn with_ones_cancelled(&self) -> Expr {
        self.rewrite(&mut |part| {
            let is_nested = part.terms().len() > 1
                && part.terms().iter().any(|term| term.factors().iter().any(|own| own.terms().len() > 1));
            let vanishing = |own: &Expr| own.argument_of(Func::Exp).map(|_| 0.into());
            let limit = |term: &Expr| term.rewrite(&mut { vanishing });
            (is_nested && limit(part).is_zero() && !part.terms().iter().all(|term| limit(term).is_zero()))
                .then_some(())?;
            let terms = part.expand_in(&part.names().into_iter().collect_vec(), 32)?;
            Some(terms.into_iter().map(|(term, factor)| term * factor).sum())
        })
    }

    /// Functions of `x` that turn wherever this one may have a peak or a step. Unlike a peak, they show from afar.
    pub fn bumps(&self, x: Name) -> Vec<Expr> {
        let mut steps = Vec::new();
        let pieces = pieces(self, x, &mut steps, &mut FxHashMap::default());
        let all = pieces.into_iter().chain(steps.into_iter().map(|step| -step.pow(2)));
        shortest(
            all.filter(|bump| bump.has(x) && bump.is_closed_form() && bump.names().iter().all(|name| self.has(*name))),
        )
    }

    /// With `x` standing for the distance from `end`, upward if `direction` is 1 and downward if it is −1.
    /// A sum that vanishes at the end is multiplied out, so that it keeps its digits there.
    pub fn by_distance(&self, x: Name, end: &Expr, direction: i64) -> Expr {
        self.with(x, &(Expr::sym(x) * direction + end)).rewrite(&mut |part| {
            let vanishes = part.terms().len() > 1 && part.has(x) && part.with(x, &0.into()).is_zero();
            let terms = vanishes.then(|| part.expand_in(&[x], 32))??;
            Some(terms.into_iter().map(|(power, factor)| power * factor).sum())
        })
    }
}

/// `is_outermost` also takes in the powers that are only large, which a sum is better off without.
fn in_logs(expr: &Expr, is_outermost: bool, done: &mut FxHashMap<Expr, InLogs>) -> InLogs {
    if let Some(known) = done.get(expr).filter(|_| !is_outermost) {
        return known.clone();
    }
    let result = match expr.node() {
        Node::Mul(factors) => {
            let parts = factors.iter().map(|factor| in_logs(factor, is_outermost, done));
            let (scales, rests): (Vec<Expr>, Vec<Expr>) = parts.map(|part| (part.scale, part.rest)).unzip();
            let (scale, rest): (Expr, Expr) = (scales.into_iter().sum(), rests.into_iter().product());
            // In Mills' ratio a normal tail underflows just as the exponential beside it overflows.
            let (tail, rest) = rest
                .split_factors(|own| !scale.is_zero() && own.base_and_exponent().0.argument_of(Func::Erfc).is_some());
            InLogs { scale: scale + tail.log_abs(), rest }
        }
        Node::Add(_)
            if expr.is_closed_form()
                && let Some((power, factor)) = expr.as_expm1() =>
        {
            let (power, own) = (in_logs(&power, false, done).joined(), in_logs(&factor, false, done));
            let top = power.max(&0.into());
            InLogs {
                rest: own.rest * ((power - &top).call(Func::Expm1) - (-&top).call(Func::Expm1)),
                scale: own.scale + top,
            }
        }
        Node::Add(terms) => {
            let parts = terms.iter().map(|term| in_logs(term, false, done)).collect_vec();
            let scales = parts.iter().map(|part| part.scale.clone()).unique();
            let scale = scales.reduce(|a, b| a.max(&b)).expect("a sum has terms");
            InLogs { rest: parts.iter().map(|part| &part.rest * (&part.scale - &scale).exp()).sum(), scale }
        }
        Node::Pow([base, power]) if base.argument_of(Func::Erfc).is_some() && power.looks_negative() => {
            InLogs { scale: base.log() * power, rest: 1.into() }
        }
        Node::Pow([base, power]) => {
            let InLogs { scale, rest } = in_logs(base, false, done);
            let own = rest.pow(power);
            match own.may_overflow() && (is_outermost || power.as_number().is_none()) {
                true if power.as_integer().is_some() => {
                    InLogs { scale: (scale + rest.log_abs()) * power, rest: rest.call(Func::Sign).pow(power) }
                }
                true => InLogs { scale: (scale + rest.log()) * power, rest: 1.into() },
                false => InLogs { scale: scale * power, rest: own },
            }
        }
        Node::Call(Func::Exp, argument) if expr.is_closed_form() => {
            let terms = argument.terms().iter().map(|term| in_logs(term, false, done).joined());
            InLogs { scale: terms.sum(), rest: 1.into() }
        }
        Node::Call(Func::Gamma, _) if expr.is_closed_form() => InLogs { scale: expr.log_abs(), rest: 1.into() },
        Node::Call(Func::Bessel(own), x) if !own.is_scaled && expr.is_closed_form() => {
            let x = in_logs(x, false, done).joined();
            let sign = if own.is_odd() == Some(true) { x.call(Func::Sign) } else { 1.into() };
            let size = if own.is_odd().is_some() { x.abs() } else { x };
            InLogs { scale: &size * own.kind.growth(), rest: size.call(own.scaled()) * sign }
        }
        Node::Call(Func::Mean | Func::Sd, _) | Node::Bind(..) | Node::Average(..) => InLogs::plain(expr.clone()),
        Node::Call(func @ (Func::Log | Func::Abs | Func::Sign), argument) => {
            let InLogs { scale, rest } = in_logs(argument, false, done);
            match func {
                Func::Log => InLogs::plain(scale + rest.log()),
                Func::Abs => InLogs { scale, rest: rest.abs() },
                _ => InLogs::plain(rest.call(Func::Sign)),
            }
        }
        _ => InLogs::plain(expr.map_children(|child| in_logs(child, false, done).joined())),
    };
    done.extend((!is_outermost).then(|| (expr.clone(), result.clone())));
    result
}

fn shortest(exprs: impl Iterator<Item = Expr>) -> Vec<Expr> {
    exprs.unique().sorted_by_key(Expr::size).take(MAX_BUMPS).collect()
}

/// The sums of one piece from each part.
fn added(parts: impl Iterator<Item = Vec<Expr>>) -> Vec<Expr> {
    parts.fold(vec![0.into()], |so_far, part| shortest(iproduct!(&so_far, &part).map(|(a, b)| a + b)))
}

/// The logarithm of the size, as it is where one term of each sum leads. `steps` gets what is 0 where the lead changes.
fn pieces(expr: &Expr, x: Name, steps: &mut Vec<Expr>, done: &mut FxHashMap<Expr, Vec<Expr>>) -> Vec<Expr> {
    let flat = vec![Expr::int(0)];
    if let Some(known) = done.get(expr).or((!expr.has(x)).then_some(&flat)) {
        return known.clone();
    }
    let found = match expr.node() {
        Node::Add(terms) => {
            let all = shortest(terms.iter().flat_map(|term| pieces(term, x, steps, done)));
            steps.extend(all.iter().take(4).array_combinations().map(|[a, b]| a - b));
            all
        }
        Node::Mul(factors) => added(factors.iter().map(|factor| pieces(factor, x, steps, done))),
        Node::Pow([base, power]) => match pieces(base, x, steps, done) {
            own if own != flat => own.into_iter().map(|piece| piece * power).collect(),
            _ if power.as_integer().is_some_and(|power| (1..=8).contains(&power)) => flat,
            _ => vec![power * base.log_abs()],
        },
        Node::Call(Func::Exp, argument) => added(argument.terms().iter().map(|term| {
            let (logarithm, power) = term.split_factors(|factor| factor.has(x));
            match logarithm.argument_of(Func::Log).map(|base| pieces(base, x, steps, done)) {
                Some(own) if own != flat => own.into_iter().map(|piece| piece * &power).collect(),
                _ => {
                    steps.extend(inner_steps(term, x));
                    vec![if term.has(x) { term.clone() } else { 0.into() }]
                }
            }
        })),
        Node::Call(Func::Abs, argument) => pieces(argument, x, steps, done),
        Node::Call(Func::Tanh | Func::Cosh | Func::Erf | Func::Erfc | Func::Atan, argument) => {
            steps.push(argument.clone());
            steps.extend(inner_steps(argument, x));
            flat
        }
        _ => {
            steps.extend(expr.node().children().iter().flat_map(|child| inner_steps(child, x)));
            flat
        }
    };
    done.insert(expr.clone(), found.clone());
    found
}

/// The arguments of the functions inside an argument that can make it change suddenly.
fn inner_steps(argument: &Expr, x: Name) -> Vec<Expr> {
    let is_sudden = |part: &Expr| {
        matches!(part.node(), Node::Call(Func::Exp | Func::Tanh | Func::Cosh | Func::Erf | Func::Erfc | Func::Atan, _))
            && part.has(x)
    };
    argument.find(is_sudden).iter().map(|part| part.node().children()[0].clone()).collect()
}
