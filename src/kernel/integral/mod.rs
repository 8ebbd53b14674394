//! The value of an `integral` or a `sum`, with its error.

mod abreast;
mod run;
mod value;

use itertools::Itertools;

pub use value::{Integral, estimate_of, value_of};

use super::nested::Nested;
use super::program::Program;
use super::{Bounds, Landmarks};
use crate::expr::{Binder, Expr, Func, Name, Node, Values};
use crate::numeric::{Axis, Interval, LANES, Mesh, Row, Trouble};

/// From this many integrals on, they are taken abreast.
const ENOUGH_ABREAST: usize = 12;

/// The programs' inputs are the free names, and then the bound variable.
pub struct Integrand {
    binder: Binder,
    /// The body and the ends, in the distance from an end where that keeps more digits.
    pub parts: [Expr; 3],
    ends: Program,
    /// The closed-form factor's scale and rest, and the kinks.
    body: Program,
    /// The other factor, and the kinks that hold integrals.
    nested: Option<Nested>,
    landmarks: Landmarks,
    /// Whether the closed-form factor has a single bump, and this is no tail.
    has_one_bump: bool,
    /// For a tail: the other one, where it is better taken in the distance from a singular end.
    upper: Option<Box<Integrand>>,
    /// Of the closed-form factor's scale and rest.
    bounds: [Bounds; 2],
}

/// Whether a logarithm or a power of a polynomial may blow up at an end that floating point cannot come close to.
fn is_singular_at(body: &Expr, x: Name, end: &Expr) -> bool {
    let base = |part: &Expr| match part.node() {
        Node::Pow([base, power]) if power.as_integer().is_none_or(|power| power < 0) => Some(base.clone()),
        _ => part.argument_of(Func::Log).cloned(),
    };
    let vanishes = |base: Expr| base.has(x) && base.with(x, end).is_zero() && base.coefficients(x, 8).is_some();
    !end.is_zero()
        && !end.is_infinite()
        && body.is_closed_form()
        && !body.find(|part| base(part).is_some_and(vanishes)).is_empty()
}

/// The same integral in the distance from its ends, if it is singular at one.
fn from_singular_ends(body: &Expr, x: Name, [low, high]: [&Expr; 2]) -> Option<[Expr; 3]> {
    (is_singular_at(body, x, low) || is_singular_at(body, x, high)).then_some(())?;
    let ends = [(low, 1), (high, -1)].into_iter().filter(|(end, _)| !end.is_infinite());
    let reach = if low.is_infinite() || high.is_infinite() { Expr::infinity() } else { (high - low) / 2 };
    Some([ends.map(|(end, direction)| body.by_distance(x, end, direction)).sum(), 0.into(), reach])
}

impl Integrand {
    pub fn new(expr: &Expr, names: &[Name], known: &Values) -> Self {
        let Node::Bind(binder, variable, parts @ [body, low, high]) = expr.node() else {
            unreachable!("only a binder binds")
        };
        let compile = |outputs: &[Expr]| Program::of_names(&[names, &[*variable]].concat(), outputs, known);
        let reach = |end: &Expr| Bounds::new(end, names, known).over(&vec![Interval::LINE; names.len()]);
        let moved = (*binder == Binder::Integral && reach(&(high - low)).low >= 0.0)
            .then(|| from_singular_ends(body, *variable, [low, high]));
        let parts @ [body, ends @ ..] = &moved.flatten().unwrap_or_else(|| parts.clone());
        let range = match binder {
            Binder::Tail { end } => Interval::new(reach(low).low, end.value()),
            _ => reach(&ends[0]).hull(reach(&ends[1])),
        };
        let (closed, inner) = body.split_factors(Expr::is_closed_form);
        let (kinks, inner_kinks): (Vec<Expr>, Vec<Expr>) =
            body.kinks(*variable).into_iter().partition(Expr::is_closed_form);
        let logs = closed.in_logs();
        let upper =
            matches!(binder, Binder::Tail { .. }).then(|| Expr::decimal(range.high)).filter(|_| range.high.is_finite());
        let upper = upper.filter(|end| is_singular_at(body, *variable, end)).map(|end| {
            Box::new(Self::new(
                &body.by_distance(*variable, &end, -1).integral(*variable, &0.into(), &(end - high)),
                names,
                known,
            ))
        });
        Self {
            binder: *binder,
            parts: parts.clone(),
            ends: compile(ends),
            body: compile(&[vec![logs.scale.clone(), logs.rest.clone()], kinks].concat()),
            nested: (!inner.is_one()).then(|| {
                Nested::new(&[vec![inner], inner_kinks].concat(), &[names, &[*variable]].concat(), range, known)
            }),
            landmarks: Landmarks::new(&closed, *variable, names, known, range),
            has_one_bump: *binder == Binder::Integral && closed.bumps(*variable).len() <= 1,
            upper,
            bounds: [logs.scale, logs.rest].map(|part| Bounds::new(&part, &[names, &[*variable]].concat(), known)),
        }
    }

    /// The closed-form factor's rounding on both sides of the peak, as a share of its size. None where bounds overflow.
    fn noise(&self, arguments: &[f64], axis: Axis, height: f64) -> Option<f64> {
        let [below, above] = [-0.41, 0.37].map(|v| {
            let (x, slope) = axis.point(v);
            let sides: Vec<Interval> = arguments.iter().chain([&x]).map(|x| Interval::at(*x)).collect();
            let [scale, rest] = self.bounds.each_ref().map(|bounds| bounds.over(&sides));
            let [doubt, size] = [rest.width(), rest.abs().high]
                .map(|part| (scale.high + (slope / axis.scale).ln() + part.ln() - height).exp());
            (doubt + size * scale.width(), size)
        });
        // The peak's own height is 1, in case both points miss it.
        Some((below.0 + above.0) / (below.1 + above.1).max(0.1))
            .filter(|share| share.is_finite())
            .map(|share| share.min(2.0))
    }

    /// Where there are no free names.
    pub fn integral(&self) -> Result<Integral, Trouble> {
        self.start().at(Vec::new())
    }

    /// The same, with the panels that gave it.
    pub fn on_mesh(&self) -> Option<(Integral, Mesh)> {
        let mut run = self.start();
        run.keeps_mesh = true;
        run.at(Vec::new()).ok().zip(run.mesh)
    }

    /// What `read` makes of the integral in each lane.
    pub fn each<const N: usize>(
        &self,
        arguments: &[&Row],
        read: fn(&Result<Integral, Trouble>) -> [f64; N],
    ) -> [Row; N] {
        let is_fresh =
            |lane: &usize| *lane == 0 || arguments.iter().any(|row| row[*lane].to_bits() != row[lane - 1].to_bits());
        let (mut run, mut found) = (self.start(), [None; LANES]);
        let mut open = (0..LANES).filter(is_fresh).collect_vec();
        let mut tries = if self.binder == Binder::Integral && run.switches() == 0 { 3 } else { 0 };
        while !open.is_empty() {
            let lane = open.remove(open.len() / 2);
            let own = run.at(arguments.iter().map(|row| row[lane]).collect());
            found[lane] = Some(read(&own));
            if let Ok(Integral { axis: Some(axis), is_settled: true, .. }) = own
                && tries > 0
                && open.len() >= ENOUGH_ABREAST
            {
                let served = run.abreast(arguments, &open, axis);
                tries = if served.len() < ENOUGH_ABREAST { 0 } else { tries - 1 };
                served.into_iter().for_each(|(lane, own)| found[lane] = Some(read(&Ok(own))));
                open.retain(|lane| found[*lane].is_none());
            }
        }
        (1..LANES).for_each(|lane| found[lane] = found[lane].or(found[lane - 1]));
        std::array::from_fn(|part| Row(found.map(|own| own.expect("the first lane is fresh")[part])))
    }
}
