//! A tail integral in 64 lanes at once, by one double-exponential rule that runs outward from the moving end.

use itertools::Itertools;

use super::program::{Machine, Program};
use crate::expr::{Binder, Expr, Func, Name, Node, Slots, Values, hoist};
use crate::numeric::lanes::vectorized;
use crate::numeric::{Interval, LANES, Row};

/// The rule's variable runs over this span, in steps that are halved at most `HALVINGS` times.
const SPAN: Interval = Interval::new(-3.25, 15.5);
const STEP: f64 = 0.25;
const HALVINGS: i32 = 3;
/// Each halving about squares the error, so a change this small leaves far less.
const SETTLED: f64 = 3e-7;
/// A term, as a share of the integral of the absolute value.
const NEGLIGIBLE: f64 = 1e-13;
/// A bump whose logarithm rises by more than this in one step may have a peak that the rule steps over.
const RISE: f64 = 1.0;
/// Bumps are watched for some 10⁸ strides. Farther out their logarithms are lost in rounding.
const WATCHED: f64 = 12.0;
/// Past this place on the line, floating point has no more points near an end.
const FAR: f64 = 750.0;

/// The range is opened onto the line, where logarithms of the distance from an end never underflow.
pub struct Outward {
    /// From the free names, to the moving end's place on the line and then the parts that are fixed along it.
    start: Program,
    /// These take the same inputs. The first gives the slope and the curvature of the logarithm of the weight.
    steepness: Program,
    term: Program,
    /// The term, and then the logarithm of each bump.
    term_and_bumps: Program,
    far: f64,
}

impl Outward {
    /// The rules to try in turn. There are none unless this is a smooth tail in closed form, over a fixed range.
    pub fn all(expr: &Expr, names: &[Name], known: &Values) -> Vec<Self> {
        [false, true].into_iter().filter_map(|is_heavy| Self::new(expr, names, known, is_heavy)).collect()
    }

    /// A heavy tail on the whole line may have mass past the largest number, so it is followed in the inverse sinh.
    fn new(expr: &Expr, names: &[Name], known: &Values, is_heavy: bool) -> Option<Self> {
        let Node::Bind(Binder::Tail { end }, x, [body, low, moving]) = expr.node() else { return None };
        (body.is_closed_form() && body.kinks(*x).is_empty() && !low.has_any(names)).then_some(())?;
        let (range, place) = (Interval::new(low.value(known), end.value()), Name::from("@place"));
        (!is_heavy || range == Interval::LINE).then_some(())?;
        let line = if is_heavy { Line::bent(place) } else { Line::new(range, low, place) };
        let (logs, mut fixed) = (body.in_logs(), Slots::new("fixed"));
        let mut on_line = |part: &Expr, stretch: &Expr| {
            let mut stand_in = |part: &Expr| if part.has_any(names) { fixed.stand_in(part) } else { part.clone() };
            hoist(&(line.carry(part, *x) + stretch), &|part| !part.has(place), &mut stand_in)
        };
        let weight = on_line(&logs.scale, &line.log_stretch);
        let term = on_line(&logs.rest, &0.into()) * weight.exp();
        let bumps = body.bumps(*x).iter().map(|bump| on_line(bump, &line.log_stretch)).collect_vec();
        let inputs = [vec![place], fixed.names()].concat();
        let safe = |output: &Expr| if is_heavy { output.overflow_free() } else { output.clone() };
        let compile = |outputs: &[Expr]| Program::of_names(&inputs, &outputs.iter().map(safe).collect_vec(), known);
        Some(Self {
            start: Program::of_names(names, &[vec![line.place_of(moving)], fixed.exprs].concat(), known),
            steepness: compile(&[weight.diff(place), weight.diff(place).diff(place)]),
            term: compile(std::slice::from_ref(&term)),
            term_and_bumps: compile(&[vec![term], bumps].concat()),
            far: if range == Interval::LINE && !is_heavy { f64::INFINITY } else { FAR },
        })
    }

    /// A rough cost per lane, in additions.
    pub fn cost(&self) -> usize {
        self.start.cost() + 50 * self.term_and_bumps.cost() + 30 * self.term.cost()
    }

    /// NaN in the lanes where the rule does not vouch for the value.
    pub fn values(&self, arguments: &[&Row]) -> Row {
        let start = self.start.loaded(arguments).run().outputs().copied().collect_vec();
        let load = |program: &Program| program.loaded(&start.iter().collect_vec());
        let mut steepness = load(&self.steepness);
        let (slope, curvature) = (*steepness.run().output(0), steepness.output(1));
        let stride = Row::from_fn(|lane| {
            let rate = slope[lane].abs() + curvature[lane].abs().sqrt();
            let length = if rate > 0.0 { 1.0 / rate } else { 1.0 + start[0][lane].abs() };
            if slope[lane] > 0.0 { -length } else { length }
        });
        let mut sums = Sums { origin: start[0], stride, total: Row::ZERO, size: Row::ZERO, reach: Row::ZERO };
        scout(&mut sums, &mut load(&self.term_and_bumps), self.far);

        let (mut values, mut term) = (Row::splat(f64::NAN), load(&self.term));
        for step in (1..=HALVINGS).map(|halvings| STEP / 2f64.powi(halvings)) {
            let before = sums.total;
            fill_in(&mut sums, &mut term, step);
            for lane in 0..LANES {
                let (total, size) = (sums.total[lane], sums.size[lane]);
                let is_sound = (1e-280..f64::INFINITY).contains(&size) && !total.is_nan();
                if sums.reach[lane] > SPAN.low && is_sound && (total - 2.0 * before[lane]).abs() <= SETTLED * size {
                    // The whole integral is 0, so the upper tail is the lower one's opposite.
                    values[lane] = -stride[lane] * step * total;
                }
                if !(is_sound && values[lane].is_nan()) {
                    sums.reach[lane] = SPAN.low;
                }
            }
        }
        values
    }
}

/// The map from the line onto a range, as [`Interval::point`] has it.
struct Line {
    place: Expr,
    /// For each finite end: itself, the way inward from it, and the logarithm of the distance from it.
    ends: Vec<(Expr, i64, Expr)>,
    log_stretch: Expr,
    is_bent: bool,
}

impl Line {
    fn new(range: Interval, low: &Expr, place: Name) -> Self {
        let (s, high) = (Expr::sym(place), || Expr::decimal(range.high));
        let (ends, log_width) = match (range.low.is_finite(), range.high.is_finite()) {
            (false, false) => (vec![], 0.into()),
            (true, false) => (vec![(low.clone(), 1, s.clone())], 0.into()),
            (false, true) => (vec![(high(), -1, -&s)], 0.into()),
            (true, true) => {
                let log_width = (high() - low).log();
                let gap = |inward: i64| &log_width - (&s * -inward).max(&0.into()) - ((-s.abs()).exp() + 1).log();
                (vec![(low.clone(), 1, gap(1)), (high(), -1, gap(-1))], log_width)
            }
        };
        Self {
            place: s,
            log_stretch: ends.iter().map(|(.., gap)| gap.clone()).sum::<Expr>() - log_width,
            ends,
            is_bent: false,
        }
    }

    /// The sinh, onto the whole line.
    fn bent(place: Name) -> Self {
        let s = Expr::sym(place);
        Self { log_stretch: ((s.exp() + (-&s).exp()) / 2).log(), place: s, ends: Vec::new(), is_bent: true }
    }

    fn place_of(&self, x: &Expr) -> Expr {
        let logs = self.ends.iter().map(|(end, inward, _)| ((x - end) * *inward).log() * *inward);
        logs.reduce(|a, b| a + b).unwrap_or_else(|| if self.is_bent { x.call(Func::Asinh) } else { x.clone() })
    }

    /// With the place on the line for `x`. A distance from an end keeps all its digits.
    fn carry(&self, expr: &Expr, x: Name) -> Expr {
        let x = Expr::sym(x);
        let gaps = self
            .ends
            .iter()
            .flat_map(|(end, inward, gap)| [(&x - end, gap.exp() * *inward), (end - &x, gap.exp() * -inward)]);
        let open = if self.is_bent { (self.place.exp() - (-&self.place).exp()) / 2 } else { self.place.clone() };
        let point = self.ends.first().map_or(open, |(end, inward, gap)| gap.exp() * *inward + end);
        let rules = gaps.chain([(x.clone(), point)]).collect_vec();
        expr.rewrite(&mut |part| rules.iter().find(|(old, _)| old == part).map(|(_, new)| new.clone()))
    }
}

/// The terms so far, in units of the stride and the step.
struct Sums {
    origin: Row,
    /// The distance over which the weight changes, toward the side on which it falls.
    stride: Row,
    total: Row,
    size: Row,
    /// The rule's variable, where the terms end.
    reach: Row,
}

impl Sums {
    /// Runs the machine at a node, and gives the node's weight.
    /// Distances grow geometrically, except that they hasten toward 0 and, for heavy tails, toward infinity.
    #[inline(always)]
    fn visit(&self, machine: &mut Machine, u: f64) -> f64 {
        let (near, far) = ((-u).exp(), (u - 10.0).exp());
        let distance = (u - near + far).exp();
        machine.input(0).set(|lane| self.stride[lane].mul_add(distance, self.origin[lane]));
        machine.run();
        distance * (1.0 + near + far)
    }
}

vectorized! {
    /// The first terms. They go on far past the last that matters, and spoil the total of a lane in which a bump rises.
    fn scout(sums: &mut Sums, machine: &mut Machine, far: f64) {
        let mut bumps = vec![Row::splat(f64::INFINITY); machine.outputs().count() - 1];
        sums.reach = Row::splat(SPAN.low + STEP);
        for u in (1..).map(|node| SPAN.low + STEP * f64::from(node)).take_while(|u| *u < SPAN.high) {
            let weight = sums.visit(machine, u);
            let terms = machine.output(0);
            for lane in 0..LANES {
                // Once the terms have died away, what has no value has only overflowed.
                let term = if terms[lane].is_nan() & (u > sums.reach[lane]) { 0.0 } else { terms[lane] * weight };
                sums.total[lane] += term;
                sums.size[lane] += term.abs();
                sums.reach[lane] = if term.abs() > NEGLIGIBLE * sums.size[lane] { u + STEP } else { sums.reach[lane] };
            }
            for (index, last) in bumps.iter_mut().enumerate().filter(|_| u <= WATCHED) {
                let heights = machine.output(index + 1);
                sums.total.update(|lane, total| if heights[lane] > last[lane] + RISE { f64::NAN } else { total });
                *last = *heights;
            }
            let (places, mut open) = (machine.input(0), 0u64);
            for lane in 0..LANES {
                open += u64::from((places[lane].abs() < far) | (u < sums.reach[lane]));
            }
            if open == 0 {
                break;
            }
        }
        sums.total.update(|lane, total| if sums.reach[lane] < SPAN.high { total } else { f64::NAN });
    }
}

vectorized! {
    /// Adds the terms midway between those so far, which leaves them `step` apart.
    fn fill_in(sums: &mut Sums, machine: &mut Machine, step: f64) {
        let reach = sums.reach.iter().copied().fold(SPAN.low, f64::max);
        for u in (0..).map(|node| SPAN.low + step * f64::from(2 * node + 1)).take_while(|u| *u < reach) {
            let weight = sums.visit(machine, u);
            let terms = machine.output(0);
            for lane in 0..LANES {
                let term = if u < sums.reach[lane] { terms[lane] * weight } else { 0.0 };
                sums.total[lane] += term;
                sums.size[lane] += term.abs();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::expr::End;
    use crate::expr::tests::{formula, seeded};
    use crate::kernel::{Evaluator, Wanted};
    use crate::numeric::special::normal_cdf;

    fn names() -> [Name; 3] {
        ["x", "a", "b"].map(Name::from)
    }

    /// Minus the slope of a draw x in the parameter a of its law.
    fn tail(log_density: &str, low: &str, high: f64) -> Expr {
        let (log_density, t) = (formula(log_density), Name::from("t"));
        let body = log_density.diff("a".into()) * (&log_density - log_density.with(t, &Expr::sym("x"))).exp();
        body.bind(Binder::Tail { end: End::new(high) }, t, &formula(low), &Expr::sym("x"))
    }

    fn on_line(body: &str) -> Expr {
        formula(body).bind(Binder::Tail { end: End::new(f64::INFINITY) }, "t".into(), &formula("-inf"), &formula("x"))
    }

    /// Holds the rule to the plain evaluator at some of the `xs`, where that is sure, and counts the lanes that it takes.
    fn lanes_taken(tail: &Expr, xs: Row, a: f64, b: f64) -> usize {
        let found =
            Outward::new(tail, &names(), &Values::new(), false).unwrap().values(&[&xs, &Row::splat(a), &Row::splat(b)]);
        let wanted = Wanted { share: 1e-6, floor: 0.0, is_thorough: false };
        for lane in (0..LANES).step_by(9).filter(|lane| !found[*lane].is_nan()) {
            let mut plain = Evaluator::new(names().into_iter().zip([xs[lane], a, b]).collect());
            if let Ok(plain) = plain.estimate(tail, wanted) {
                approx::assert_relative_eq!(found[lane], plain.value, epsilon = plain.error, max_relative = 1e-9);
            } else {
                assert!(a.min(b) < 0.1, "the plain evaluator has no value at {}", xs[lane]);
            }
        }
        found.iter().filter(|value| !value.is_nan()).count()
    }

    /// From far in one tail to far in the other.
    fn around(range: Interval, centre: f64, width: f64) -> Row {
        let place = |lane: usize| centre + width * (lane as f64 - 30.3) / 6.0;
        Row::from_fn(|lane| range.point(place(lane).clamp(-500.0, if range == Interval::UNIT { 14.0 } else { 1e9 })).0)
    }

    const GAMMA: &str = "(a - 1) * log(t) - t - lgamma(a)";
    const BETA: &str = "(a - 1) * log(t) + (b - 1) * log(1 - t) + lgamma(a + b) - lgamma(a) - lgamma(b)";
    const STUDENT: &str = "lgamma((a + 1) / 2) - lgamma(a / 2) - log(a) / 2 - (a + 1) / 2 * log(1 + t^2 / a)";

    proptest! {
        #![proptest_config(seeded(60))]

        #[test]
        fn the_rule_takes_gammas_and_betas_and_agrees_with_quadrature(shapes in prop::array::uniform2(-3.92..11.52f64)) {
            let [a, b] = shapes.map(f64::exp);
            let xs = Row(around(Interval::POSITIVE, a.ln(), a.powf(-0.5)).map(|x| x.min(20.0 * a + 30.0)));
            prop_assert_eq!(lanes_taken(&tail(GAMMA, "0", f64::INFINITY), xs, a, b), LANES);
            let xs = around(Interval::UNIT, (a / b).ln(), (1.0 / a + 1.0 / b).sqrt());
            let least = if a.min(b) > 0.2 { LANES } else { LANES / 2 };
            prop_assert!(lanes_taken(&tail(BETA, "0", 1.0), xs, a, b) >= least);
        }

        #[test]
        fn mass_that_lies_below_the_least_number_is_kept(a in 1e-4..0.1f64) {
            let xs = around(Interval::UNIT, -100.0, 18.0);
            let outward = Outward::new(&tail(BETA, "0", 1.0), &names(), &Values::new(), false).unwrap();
            for (x, found) in xs.iter().zip(outward.values(&[&xs, &Row::splat(a), &Row::splat(1.0)]).0) {
                prop_assert!((found * a / (x * x.ln()) - 1.0).abs() < 1e-9, "{found} at {x}");
            }
        }

        #[test]
        fn the_rule_takes_heavy_tails(df in -1.2..4.6f64) {
            let xs = Row(around(Interval::LINE, 0.0, 1.0).map(f64::sinh));
            prop_assert_eq!(lanes_taken(&tail(STUDENT, "-inf", f64::INFINITY), xs, df.exp(), 1.0), LANES);
        }

        #[test]
        fn a_second_bump_is_not_lost(far in 2.5..9.0f64, a in 0.2..0.8f64) {
            let (xs, b) = (around(Interval::LINE, 0.0, 0.5), far.exp());
            for log_density in [
                "log(a * exp(-t^2 / 2) + (1 - a) * 30 * exp(-(t - b)^2 * 450))",
                "log(a * exp(-t^2 / 2) / sqrt(2 * pi) + (1 - a) * 100 / pi / (1 + (t - b)^2 * 1e4))",
            ] {
                lanes_taken(&tail(log_density, "-inf", f64::INFINITY), xs, a, b);
            }
            // One term whose logarithm has two wells, of which the far one holds all of the integral above it.
            lanes_taken(&on_line("(2 * t - b) * exp(-(t * (t - b) / b)^2)"), xs, a, b);
        }
    }

    /// From mpmath, which differentiated the distribution function in the degrees of freedom.
    #[test]
    fn a_tail_that_reaches_past_the_largest_number_is_kept() {
        let heavy = Outward::new(&tail(STUDENT, "-inf", f64::INFINITY), &names(), &Values::new(), true).unwrap();
        for (x, df, right) in
            [(0.003, 0.09, 1.479037241890e-02), (-2.5, 0.01, -8.518572499550e+02), (4e7, 0.001, 8.460237306277e+11)]
        {
            let found = heavy.values(&[&Row::splat(x), &Row::splat(df), &Row::ZERO])[0];
            approx::assert_relative_eq!(found, right, max_relative = 1e-9);
        }
    }

    #[test]
    fn quadrature_takes_the_lanes_that_the_rule_leaves() {
        let mixture = on_line("(exp(-t^2 / 2) - exp(-(t - b)^2 / 2)) / sqrt(2 * pi)");
        let (xs, a, b) = (around(Interval::LINE, 10.0, 3.0), 1.0, 20.0);
        assert!((1..LANES).contains(&lanes_taken(&mixture, xs, a, b)));
        let mut machine = Program::of_names(&names(), &[mixture], &Values::new()).machine();
        for (x, found) in xs.iter().zip(machine.call(&[xs, Row::splat(a), Row::splat(b)]).output(0).0) {
            let gap = normal_cdf(x.min(b - x)) - normal_cdf(x.min(b - x) - b);
            approx::assert_relative_eq!(found, gap, epsilon = 0.0, max_relative = 1e-9);
        }
    }

    #[test]
    fn one_integral_under_two_names_is_taken_once() {
        let cost = |text: &str| Program::of_names(&names(), &[formula(text)], &Values::new()).cost();
        let once = cost("integral(exp(-t^a), t, 0, x)");
        assert_eq!(cost("integral(exp(-t^a), t, 0, x) + integral(exp(-u^a), u, 0, x)"), once + 1);
    }
}
