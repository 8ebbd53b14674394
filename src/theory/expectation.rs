//! Expectations over one observation: in closed form where a rule applies, and else as integrals.

use itertools::Itertools;

use super::Theory;
use super::cases::Cut;
use crate::algebra::Domain;
use crate::expr::{Binder, Expr, Func, Name, Node};
use crate::kernel::{Evaluator, Grounds};
use crate::model::{Draw, Equation, Family, Point};

const MAX_TERMS: usize = 600;
/// A sum over no more counts than this is written out.
const MAX_COUNTS: i64 = 4;

/// Where the data are drawn.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum DataAt {
    Parameters,
    /// At θ0, which stays apart from the θ in the expression.
    Truth,
}

/// Columns in terms of the draws that make them, before any censoring. The fixed covariates stay as names.
#[derive(Clone)]
pub struct Source {
    pub draws: Vec<Draw>,
    pub columns: Vec<(Name, Expr)>,
    pub cuts: Vec<Cut>,
    pub domain: Domain,
}

impl Theory<'_> {
    /// The expectation of an expression in the equation's columns, averaged over the design.
    pub(super) fn expect(&self, equation: &Equation, expr: &Expr, data: DataAt, domain: &Domain) -> Expr {
        let key = (expr.clone(), data, std::ptr::from_ref(equation).addr());
        self.remembered(&self.kept.expectations[1], key, || {
            self.averaged(&self.expect_in_row(equation, expr, data, domain), &domain.joined(&equation.domain))
        })
    }

    /// The same for one row, in terms of its fixed covariates.
    pub(super) fn expect_in_row(&self, equation: &Equation, expr: &Expr, data: DataAt, domain: &Domain) -> Expr {
        let key = (expr.clone(), data, std::ptr::from_ref(equation).addr());
        self.remembered(&self.kept.expectations[0], key, || {
            let smoother = expr.resolve_signs(&|argument| self.steady_sign(equation, argument));
            self.expect_from(&self.source(equation, data, domain), &smoother)
        })
    }

    pub(super) fn source(&self, equation: &Equation, data: DataAt, domain: &Domain) -> Source {
        let at_truth = if data == DataAt::Truth { self.model.frame.truths() } else { Vec::new() };
        let (design, values) = (&equation.design, [&at_truth[..], &equation.design.generated].concat());
        let responses = equation.generated.iter().map(|(name, value)| (*name, value.with_all(&values)));
        Source {
            draws: design
                .draws
                .iter()
                .cloned()
                .chain(equation.draws.iter().map(|draw| draw.with_all(&values)))
                .collect(),
            columns: responses.chain(design.generated.iter().cloned()).collect(),
            cuts: equation.censors.iter().map(|censor| self.cut(equation, censor).with_all(&at_truth)).collect(),
            domain: domain.joined(&equation.domain),
        }
    }

    pub(super) fn over_draws(&self, Source { draws, domain, cuts, .. }: &Source, in_draws: &Expr) -> Expr {
        // Terms in different draws are integrated apart, so that their dimensions do not add up.
        let held = |term: &Expr| draws.iter().map(|draw| term.has(draw.name)).collect_vec();
        let groups = in_draws.terms().iter().cloned().sorted_by_cached_key(held).chunk_by(held);
        let one_group = |(held, terms): (Vec<bool>, _)| {
            let written: Expr = Iterator::sum(terms);
            // The table cannot integrate such a tail over a random threshold, and is slow to find that out.
            let is_tail = |part: &Expr| {
                (part.argument_of(Func::Erfc).is_some() || matches!(part.node(), Node::Bind(..)))
                    && draws.iter().any(|draw| !draw.is_discrete() && part.has(draw.name))
            };
            if !cuts.is_empty() && !written.find(is_tail).is_empty() {
                return by_quadrature(&written, draws, domain);
            }
            let body = self.tidy(&written, domain);
            // The normal form would take a random threshold apart.
            let body = if cuts.is_empty() || body.size() < written.size() { body } else { written.clone() };
            let by_rules = (0..draws.len()).rev().fold(body.clone(), |body, last| {
                let rest = integrate_out(&body, &draws[..=last], domain);
                let even = (!rest.is_closed_form()).then(|| self.even_part(&body, &draws[last], domain)).flatten();
                even.map_or(rest, |even| integrate_out(&even, &draws[..=last], domain))
            });
            // Multiplied out, an integrand may be many times as long, and cancel where the written one does not.
            let has_swollen = by_rules.size() > 3 * written.size();
            let is_off_centre = || draws.iter().zip(&held).any(|(draw, held)| *held && draw.is_off_centre());
            if !by_rules.is_closed_form()
                && (has_swollen && held.iter().filter(|held| **held).count() > 1 || is_off_centre())
            {
                return by_quadrature(&written, draws, domain);
            }
            let checkable = by_rules.is_closed_form()
                && !draws.iter().any(Draw::is_discrete)
                && held.iter().filter(|held| **held).count() <= 2;
            // The test needs one value, for which no algebra pays.
            let plainly = |body: Expr, draw: &Draw| {
                let ((varying, fixed), [low, high]) = (body.split_terms(|term| term.has(draw.name)), draw.ends());
                fixed + (varying * draw.density()).integral(draw.name, &low, &high)
            };
            if checkable && self.differ(&by_rules, &draws.iter().rev().fold(body.clone(), plainly)) {
                by_quadrature(&body, draws, domain)
            } else {
                by_rules
            }
        };
        self.tidy(&groups.into_iter().map(one_group).sum(), domain)
    }

    /// What is left under a symmetric law, if that is much shorter and the odd part has an expectation.
    fn even_part(&self, body: &Expr, draw: &Draw, domain: &Domain) -> Option<Expr> {
        let mirrored = |expr: &Expr| expr.with(draw.name, &-Expr::sym(draw.name));
        let ([low, high], density) = (draw.ends(), draw.density());
        let is_symmetric = || low == -high && domain.simplify(&(mirrored(&density) / &density)).is_one();
        (body.is_closed_form() && body.has(draw.name) && is_symmetric()).then_some(())?;
        // The product of the two denominators is written as a sum, so that roots cancel in it.
        let is_below = |factor: &Expr| factor.has(draw.name) && factor.base_and_exponent().1.looks_negative();
        let (inverse, above) = domain.try_simplify(body)?.split_factors(is_below);
        let (below, opposite) = (inverse.recip(), mirrored(&inverse).recip());
        let crossed = (&above * &opposite + mirrored(&above) * &below) * 2;
        let even = domain.try_simplify(&(crossed / ((&below + &opposite).pow(2) - (&below - &opposite).pow(2))))?;
        (3 * even.size() < 2 * body.size()).then_some(())?;
        let (frame, whole) = (&self.model.frame, as_integral(body, draw, domain));
        let values = |point: &Point| self.example().into_iter().chain(frame.values_at(point)).collect();
        let is_finite = |point: &Point| Evaluator::new(values(point)).trouble(&whole).is_none();
        self.points.iter().take(20).chain(self.probes.iter().take(7)).all(is_finite).then_some(even)
    }

    /// The sign of a function of the data, if it is the same whatever they and the constants are.
    fn steady_sign(&self, equation: &Equation, expr: &Expr) -> Option<i64> {
        let frame = &self.model.frame;
        let known = [&equation.columns[..], &frame.constant_names(), &frame.parameter_names()].concat();
        // A sign that only this design's rows give would not hold for another design.
        let is_other = |name: &Name| !known.contains(name) || equation.design.table.names.contains(name);
        if !expr.has_any(&equation.columns) || expr.names().iter().any(is_other) {
            return None;
        }
        let mut held = equation.responses().iter().filter(|column| expr.has(**column));
        if let Some(sign) = held.find_map(|column| equation.domain.sign_by_slope(expr, *column, 2)) {
            return Some(sign);
        }
        let (sign, grounds) = equation.outcomes.crossed().over(frame.free_constants()).sign(expr)?;
        if grounds != Grounds::Proved && equation.draws.len() <= 2 && self.strays(equation, &(expr * sign)) {
            return None;
        }
        self.rely_on(grounds);
        Some(sign)
    }

    /// Whether a function of the data is negative with a chance that quadrature can see, at a study point.
    fn strays(&self, equation: &Equation, expr: &Expr) -> bool {
        let below = (-expr.call(Func::Sign) + 1) * expr.call(Func::Sign).abs();
        let Source { draws, columns, domain, .. } = self.source(equation, DataAt::Parameters, &equation.domain);
        let chance = by_quadrature(&below.with_all(&columns), &draws, &domain);
        let values = |point: &Point| self.example().into_iter().chain(self.model.frame.values_at(point)).collect();
        self.points.iter().take(5).any(|point| chance.value(&values(point)) > 1e-12)
    }
}

/// Takes the expectation over the last of the draws.
fn integrate_out(body: &Expr, draws: &[Draw], domain: &Domain) -> Expr {
    let draw = &draws[draws.len() - 1];
    let one_term = |term: &Expr| -> Option<Expr> {
        let by_table = || domain.integrate(&(term * draw.density()), draw.name, &draw.ends()[0], &draw.ends()[1]);
        let by_powers = || {
            term.expand_in(&[draw.name], MAX_TERMS)?
                .iter()
                .map(|(part, factor)| Some(moment(part, draw)? * factor))
                .sum::<Option<Expr>>()
        };
        let by_table = || (!draw.is_discrete()).then(by_table)?;
        by_powers().or_else(|| folded_normal(&untilted(term, draw), draws, domain)).or_else(by_table)
    };
    let (mut closed, mut open) = (Vec::new(), Vec::new());
    for term in body.terms() {
        match one_term(term) {
            Some(value) => closed.push(value),
            None => open.push(term.clone()),
        }
    }
    let closed: Expr = closed.into_iter().sum();
    (if closed == *body { closed } else { domain.simplify(&closed) })
        + as_integral(&open.into_iter().sum(), draw, domain)
}

pub fn by_quadrature(body: &Expr, draws: &[Draw], domain: &Domain) -> Expr {
    draws.iter().rev().fold(body.clone(), |body, draw| as_integral(&body, draw, domain))
}

fn as_integral(body: &Expr, draw: &Draw, domain: &Domain) -> Expr {
    let (varying, fixed) = body.split_terms(|term| term.has(draw.name));
    if varying.is_zero() { fixed } else { fixed + weighted_integral(&varying, draw, &draw.ends(), domain) }
}

/// The integral of the body times the density between two ends. For a count it is a sum.
pub fn weighted_integral(varying: &Expr, draw: &Draw, [low, high]: &[Expr; 2], domain: &Domain) -> Expr {
    if draw.is_discrete() {
        let at = |count: i64| {
            domain.simplify(&draw.density().with(draw.name, &count.into())) * varying.with(draw.name, &count.into())
        };
        return match low.as_integer().zip(high.as_integer()) {
            Some((low, high)) if high - low < MAX_COUNTS => (low..=high).map(at).sum(),
            _ => (varying * draw.density()).bind(Binder::Sum, draw.name, low, high),
        };
    }
    let weighted = varying * draw.density();
    let shorter =
        (!draw.is_off_centre()).then(|| domain.simplify(&weighted)).filter(|tidy| tidy.size() < weighted.size());
    // A normalizing constant stays inside, or the integral could overflow where the expectation does not.
    let stays = |factor: &Expr| {
        factor.has(draw.name)
            || (factor.may_overflow()
                && factor.base_and_exponent().1.as_number().is_none_or(|power| power.is_integer()))
    };
    let (inside, outside) = shorter.unwrap_or(weighted).split_factors(stays);
    outside * inside.integral(draw.name, low, high)
}

/// The expectation of a whole power of a draw, times an exponential in a count, where its generating function is simple.
fn moment(part: &Expr, draw: &Draw) -> Option<Expr> {
    if part.is_one() {
        return Some(1.into());
    }
    let is_entire = matches!(draw.family, Family::Binomial | Family::Poisson);
    let (tilt, part) = part.split_factors(|factor| is_entire && factor.argument_of(Func::Exp).is_some());
    let [offset, rate] = &tilt.log().coefficients(draw.name, 1)?[..] else { return None };
    let (base, power) = if part.is_one() { (draw.name.into(), 0.into()) } else { part.base_and_exponent() };
    let power = power.as_integer().filter(|power| (0..=60).contains(power) && base.as_name() == Some(draw.name))?;
    let (shapes, growth) = (&draw.shapes, Expr::sym(draw.name).exp() - 1);
    let generating = match draw.family {
        Family::Normal => return Some(Expr::int(0).normal_moment(&1.into(), power)),
        Family::Gamma => return Some((0..power).map(|step| &shapes[0] + step).product()),
        Family::Binomial => (growth * &shapes[1] + 1).pow(&shapes[0]),
        Family::Poisson => (growth * &shapes[0]).exp(),
        Family::NegativeBinomial => (-growth * &shapes[1] + 1).pow(-&shapes[0]),
        _ => return None,
    };
    Some(generating.derivatives(draw.name, power as usize).pop()?.with(draw.name, rate) * offset.exp())
}

/// An exponential in a normal draw shifts its mean. This has the same expectation, without that factor.
fn untilted(term: &Expr, draw: &Draw) -> Expr {
    let (tilt, rest) = term.split_factors(|factor| factor.argument_of(Func::Exp).is_some() && factor.has(draw.name));
    let is_folded = draw.family == Family::Normal && !rest.kinks(draw.name).is_empty();
    match tilt.log().coefficients(draw.name, 1).filter(|_| is_folded).as_deref() {
        Some([offset, rate]) => (offset + rate.pow(2) / 2).exp() * rest.with(draw.name, &(rate + draw.name)),
        _ => term.clone(),
    }
}

/// A polynomial in normal draws, times the absolute value or the sign of a + Σ b·z.
///
/// With G(a) the expectation of that factor alone, E[z^k·g] is E[(z + b·∂/∂a)^k] applied to G.
fn folded_normal(term: &Expr, draws: &[Draw], domain: &Domain) -> Option<Expr> {
    let last = draws.last().filter(|draw| draw.family == Family::Normal)?.name;
    let (a, d) = (Name::from("@a"), Name::from("@d"));
    let one_part = |part: &Expr| {
        let (fold, polynomial) = part.split_factors(
            |factor| matches!(factor.node(), Node::Call(Func::Abs | Func::Sign, inner) if inner.has(last)),
        );
        let Node::Call(func, line) = fold.node() else { return moment(part, &draws[draws.len() - 1]) };
        let (mut rest, mut slopes, mut operator) = (line.clone(), Vec::new(), polynomial);
        for draw in draws
            .iter()
            .rev()
            .filter(|draw| draw.family == Family::Normal && draws.iter().all(|other| !other.has(draw.name)))
        {
            let is_free = |slopes: &[Expr]| slopes.iter().all(|slope| !slope.has(draw.name));
            let linear = rest.coefficients(draw.name, 1).filter(|line| !line[1].is_zero() && is_free(&slopes));
            let Some(([constant, slope], powers)) =
                linear.as_deref().and_then(|line| line.first_chunk()).zip(operator.coefficients(draw.name, 16))
            else {
                continue;
            };
            operator = (0..)
                .zip(powers)
                .filter(|(_, factor)| !factor.is_zero())
                .map(|(power, factor)| factor * (slope * d).normal_moment(&1.into(), power))
                .sum();
            rest = constant.clone();
            slopes.push(slope.clone());
        }
        let spread = domain.simplify(&slopes.iter().map(|slope| slope.pow(2)).sum::<Expr>().sqrt());
        let ratio = Expr::sym(a) / &spread / Expr::int(2).sqrt();
        let absolute = &spread * (Expr::int(2) / Expr::pi()).sqrt() * (-ratio.pow(2)).exp() + ratio.call(Func::Erf) * a;
        let alone = if *func == Func::Abs { absolute } else { ratio.call(Func::Erf) };
        let orders =
            operator.coefficients(d, 32).filter(|_| !(rest.has(last) || operator.has(last) || spread.has(last)))?;
        let derivatives = alone.derivatives(a, orders.iter().rposition(|factor| !factor.is_zero()).unwrap_or(0));
        Some(
            orders
                .into_iter()
                .zip(derivatives)
                .map(|(factor, derivative)| factor * derivative)
                .sum::<Expr>()
                .with(a, &rest),
        )
    };
    // The other normals' powers stay with each part, since the fold takes them too.
    let normals = draws.iter().filter(|draw| draw.family == Family::Normal).map(|draw| draw.name).collect_vec();
    let each = |(part, factor): &(Expr, Expr)| {
        let (own, others) = part.split_factors(|factor| factor.has(last));
        let value = if own.kinks(last).is_empty() { one_part(&own)? * others } else { one_part(part)? };
        Some(value * factor)
    };
    term.expand_in(&normals, MAX_TERMS)?.iter().map(each).sum()
}
