//! Distributions that depend on the data through one sufficient statistic: Fisher's, and p* in an exponential family.

use std::cell::{OnceCell, RefCell};
use std::sync::Arc;

use super::family::ExponentialFamily;
use super::inversion::MeanLaw;
use super::request::Question;
use crate::expr::{Expr, Name, Values};
use crate::kernel::{Evaluator, Machine, Program};
use crate::model::{Conditional, Draw, Equation, Family, Frame};
use crate::numeric::incomplete::{log_beta_tail, log_gamma_tail};
use crate::numeric::{Axis, Interval, Profile, Row, Tails, roots, tolerance};
use crate::spec::Side;

#[derive(Clone)]
enum Law {
    /// A total that is binomial, Poisson or negative binomial, with this probability, mean or odds for each observation.
    Count(Family, Expr, Side),
    /// A statistic that is normal or gamma, with its squared skewness.
    Named(ExponentialFamily, Expr),
    /// Any other, with the one draw that makes it and its value in that draw.
    Inverted(ExponentialFamily, Draw, Expr),
    Saddlepoint(ExponentialFamily),
}

#[derive(Clone)]
pub struct Pivot {
    law: Law,
    pub theta: Name,
    pub range: Interval,
    /// What must be averaged over the observations: the statistic, and the size of a law that has one.
    pub terms: Vec<Expr>,
}

/// A pivot with the data put in.
pub struct Confidence {
    pivot: Arc<Pivot>,
    known: Values,
    size: f64,
    mean: f64,
    /// The beta law on the logit scale or the gamma law on the log scale, unless it is a point mass at an end.
    /// Only large shapes need a profile.
    standard: Result<Option<Profile>, Tails>,
    shapes: Shapes,
    /// Whether the statistic's law moves up with θ, once that is asked.
    rises: OnceCell<bool>,
    /// For a count: the machine from θ to its rate, and the law's tails at the ends of the range.
    rate: OnceCell<RefCell<Machine>>,
    ends: OnceCell<[Tails; 2]>,
}

/// A gamma law's shape, or a beta law's two.
#[derive(Clone, Copy)]
struct Shapes(f64, Option<f64>);

impl Shapes {
    /// Past this sum of the shapes, the logarithms in the incomplete functions cancel too far.
    const MODEST: f64 = 1000.0;

    fn tails(self, t: f64) -> Tails {
        let (Tails { below: x, above: rest }, Self(a, b)) = (Tails::of_logit(t), self);
        let (is_high, logarithm) = match b {
            None => (t > a.ln(), log_gamma_tail(a, t.exp(), t > a.ln())),
            Some(b) if t > (a / b).ln() => (true, log_beta_tail(b, a, rest, x)),
            Some(b) => (false, log_beta_tail(a, b, x, rest)),
        };
        Tails { below: logarithm.exp(), above: -logarithm.exp_m1() }.swapped_if(is_high)
    }

    /// Centred at its mode, so that a large shape costs no digits.
    fn log_density(self, t: &Row) -> Row {
        // The beta law is mirrored if need be, so that the smaller shape leads.
        let one = |t: f64| match self {
            Self(a, None) => a * (t - a.ln() - (t - a.ln()).exp_m1()),
            Self(a, Some(b)) => {
                let (a, b, step) = if a <= b { (a, b, t - (a / b).ln()) } else { (b, a, (a / b).ln() - t) };
                a * step - (a + b) * (a / (a + b) * step.exp_m1()).ln_1p()
            }
        };
        Row(t.map(one))
    }
}

impl Pivot {
    /// Fisher's distribution for a parameter, from some of the equation's columns. The error says why there is none.
    pub fn fisher(
        equation: &Equation,
        frame: &Frame,
        columns: &[usize],
        parameter: usize,
        side: Side,
    ) -> Result<Self, String> {
        let (theta, range, domain) =
            (frame.parameters[parameter].name, frame.parameters[parameter].range, &equation.domain);
        let names: Vec<Name> = columns.iter().map(|column| equation.columns[*column]).collect();
        let draws: Vec<&Draw> =
            columns.iter().filter_map(|column| equation.system.columns[*column].draw.as_ref()).collect();
        if draws.iter().any(|draw| draw.is_discrete()) {
            let (family, rate) = (draws[0].family, |draw: &Draw| frame.settle(&draw.shapes[draw.shapes.len() - 1]));
            let joins = |draw: &&Draw| {
                let ratio = domain.simplify(&(rate(draw) / rate(draws[0])));
                draw.family == family
                    && !rate(draw).has_any(&equation.columns)
                    && match family {
                        Family::Poisson => !ratio.has(theta),
                        _ => ratio.is_one() && !draw.shapes[0].has(theta),
                    }
            };
            if draws.len() < columns.len() || !draws.iter().all(joins) {
                return Err(
                    "the total of the counts is not binomial, Poisson or negative binomial with a known size".into()
                );
            }
            let (total, trials) = (
                names.iter().map(|name| Expr::sym(*name)).sum(),
                draws.iter().map(|draw| frame.settle(&draw.shapes[0])).sum(),
            );
            let (rate, terms) = if family != Family::Poisson {
                (rate(draws[0]), vec![total, trials])
            } else {
                (draws.iter().map(|draw| rate(draw)).sum(), vec![total])
            };
            return Ok(Self { law: Law::Count(family, rate, side), theta, range, terms });
        }
        let own = if columns.len() == equation.columns.len() {
            equation.log_density.clone()
        } else {
            equation.log_density_of(columns).ok_or("a continuous step's law uses other columns")?
        };
        let family = ExponentialFamily::recognize(&frame.settle(&own), &names, theta, domain)
            .ok_or("the model is not a one-parameter exponential family")?;
        let terms = vec![family.statistic.clone()];
        let in_draws = frame.settle(&family.statistic.with_all(&equation.generated));
        let law = match (
            family.fixed_skewness(theta, domain),
            &equation.draws.iter().filter(|draw| in_draws.has(draw.name)).collect::<Vec<_>>()[..],
        ) {
            (Some(skewness), _) => Law::Named(family, skewness),
            (_, [draw]) if equation.draws.iter().all(|other| !draw.has(other.name)) => {
                Law::Inverted(family, (*draw).clone(), in_draws)
            }
            _ => return Err("its statistic is neither normal nor gamma, and is made of several columns".into()),
        };
        Ok(Self { law, theta, range, terms })
    }

    pub fn saddlepoint(family: ExponentialFamily, frame: &Frame) -> Self {
        Self {
            terms: vec![family.statistic.clone()],
            law: Law::Saddlepoint(family),
            theta: frame.theta(),
            range: frame.range(),
        }
    }

    /// The error of H, where it is `level`.
    pub fn accuracy(&self, level: f64) -> f64 {
        let by_quadrature =
            (1e4 * tolerance::INTEGRAL * level.min(1.0 - level)).min(tolerance::FIT) + f64::EPSILON * level / 4.0;
        if matches!(self.law, Law::Inverted(..)) { MeanLaw::ACCURACY } else { by_quadrature }
    }

    pub fn needs_interior_maximum(&self) -> bool {
        matches!(self.law, Law::Saddlepoint(_))
    }

    /// The law of the statistic's mean at `known`, where it is found by inversion.
    pub fn law_of_mean(&self, known: &Values, size: usize) -> Option<MeanLaw> {
        let Law::Inverted(_, draw, term) = &self.law else { return None };
        let mut term = Program::of_names(&[draw.name], std::slice::from_ref(term), known).machine();
        MeanLaw::new(&mut Conditional::new(draw, &[], known), &mut term, size)
    }

    /// An axis over the likely values of the statistic's mean at `known`, unless it is a count.
    pub fn statistic_axis(&self, known: &Values, size: usize) -> Option<Axis> {
        let (Law::Named(family, _) | Law::Inverted(family, ..) | Law::Saddlepoint(family)) = &self.law else {
            return None;
        };
        let centre = family.values.to_line(family.cumulants[0].value(known));
        let error = (family.cumulants[1].value(known) / size as f64).sqrt() / family.values.point(centre).1;
        Some(Axis { range: family.values, centre, scale: 2.5 * error })
    }

    /// `means` are those of the terms. `known` has a value of θ from which to search.
    pub fn given(self: &Arc<Self>, known: &Values, size: usize, means: &[f64]) -> Confidence {
        let size = size as f64;
        let shift = |side: &Side| {
            [Side::Left, Side::Geometric, Side::Right]
                .iter()
                .position(|own| own == side)
                .map_or(0.0, |index| index as f64 / 2.0)
        };
        let (a, b) = match &self.law {
            Law::Count(family, _, side) => {
                let count = (size * means[0]).round() + shift(side);
                let other = |total: f64| if *family == Family::Binomial { total.round() + 1.0 - count } else { total };
                (count, means.get(1).map(|mean| other(size * mean)))
            }
            Law::Named(_, skewness) => (4.0 * size / skewness.value(known), None),
            _ => (f64::INFINITY, None),
        };
        let standard = match (a, b) {
            (0.0, _) => Err(Tails::of_level(1.0)),
            (_, Some(0.0)) => Err(Tails::of_level(0.0)),
            _ if a.is_infinite() => Err(Tails::UNKNOWN),
            _ if a + b.unwrap_or(0.0) < Shapes::MODEST => Ok(None),
            _ => Profile::new(Interval::LINE, tolerance::INTEGRAL, &mut |t| Shapes(a, b).log_density(t))
                .map(Some)
                .map_err(|_| Tails::UNKNOWN),
        };
        Confidence {
            pivot: self.clone(),
            known: known.clone(),
            size,
            mean: means[0],
            standard,
            shapes: Shapes(a, b),
            rises: OnceCell::new(),
            rate: OnceCell::new(),
            ends: OnceCell::new(),
        }
    }
}

impl Confidence {
    fn at(&self, theta: f64) -> Values {
        self.known.clone().into_iter().chain([(self.pivot.theta, theta)]).collect()
    }

    fn standard_tails(&self, t: f64) -> Tails {
        match &self.standard {
            Ok(Some(profile)) => profile.far_tails(t, &mut |t| self.shapes.log_density(t)),
            Ok(None) => self.shapes.tails(t),
            Err(tails) => *tails,
        }
    }

    fn rate(&self, rate: &Expr, theta: f64) -> f64 {
        let compile =
            || Program::of_names(&[self.pivot.theta], std::slice::from_ref(rate), &self.known).machine().into();
        self.rate.get_or_init(compile).borrow_mut().call(&[theta]).output(0)[0]
    }

    fn rises(&self) -> bool {
        let mean = match &self.pivot.law {
            Law::Count(_, rate, _) => rate,
            Law::Named(family, _) | Law::Inverted(family, ..) | Law::Saddlepoint(family) => &family.cumulants[0],
        };
        let at = |step: f64| mean.value(&self.at(self.pivot.range.point(self.start() + step).0));
        *self.rises.get_or_init(|| at(0.01) > at(-0.01))
    }

    fn start(&self) -> f64 {
        self.pivot.range.to_line(self.known[&self.pivot.theta])
    }

    pub fn tails(&self, theta: f64) -> Tails {
        match &self.pivot.law {
            Law::Count(family, rate, side) => {
                let on_line = |rate: f64| match family {
                    Family::Binomial => Interval::UNIT.to_line(rate.clamp(0.0, 1.0)),
                    Family::Poisson => (self.size * rate.clamp(0.0, f64::INFINITY)).ln(),
                    _ => rate.clamp(0.0, f64::INFINITY).ln(),
                };
                let falls = !self.rises();
                let plain = |theta: f64| self.standard_tails(on_line(self.rate(rate, theta))).swapped_if(falls);
                if *side != Side::Geometric {
                    return plain(theta);
                }
                // Where the range cuts the law off, the density is normalized on what is left.
                let (own, range) = (plain(theta), self.pivot.range);
                let at_end = |end: f64, t: f64| {
                    Some(plain(end)).filter(|tails| !tails.below.is_nan()).unwrap_or_else(|| plain(range.point(t).0))
                };
                // The mass that is left, from whichever side keeps its digits.
                let [first, last] = *self
                    .ends
                    .get_or_init(|| [at_end(range.low, range.reach().low), at_end(range.high, range.reach().high)]);
                let between = |a: Tails, b: Tails| if a.below < 0.5 { b.below - a.below } else { a.above - b.above };
                let above = if last.above < 0.5 { own.above - last.above } else { last.below - own.below };
                Tails { below: between(first, own), above } * between(first, last).recip()
            }
            Law::Named(family, skewness) => {
                let mut at = Evaluator::new(self.at(theta));
                let [mean, variance, third] = family.cumulants.each_ref().map(|cumulant| at.value(cumulant));
                let (z, shape) =
                    ((self.mean - mean) * (self.size / variance).sqrt(), 4.0 * self.size / at.value(skewness));
                let of_statistic = match shape.is_finite() {
                    true => self
                        .standard_tails((shape + third.signum() * z * shape.sqrt()).max(0.0).ln())
                        .swapped_if(third < 0.0),
                    false => Tails::of_score(z),
                };
                of_statistic.swapped_if(self.rises())
            }
            Law::Inverted(..) => {
                let law = self.pivot.law_of_mean(&self.at(theta), self.size as usize);
                law.map_or(Tails::UNKNOWN, |law| law.tails(self.mean).swapped_if(self.rises()))
            }
            Law::Saddlepoint(family) => {
                let ((top, width), name, known) = (self.centre(), self.pivot.theta, self.at(theta));
                let information = family.natural.diff(name).pow(2) * &family.cumulants[1];
                let log_density = family.log_ratio(name, &known, self.size) + information.log() / 2;
                let mut machine = Program::of_names(&[name], &[log_density], &known).machine();
                let log_density = &mut |estimates: &Row| *machine.call(&[*estimates]).output(0);
                let range = self.pivot.range.seen_from(top, width).within(self.pivot.range.seen_from(theta, width));
                let suspects = if range == self.pivot.range { &[][..] } else { &[theta] };
                Profile::with_suspects(range, tolerance::INTEGRAL, suspects, log_density)
                    .map_or(Tails::UNKNOWN, |profile| profile.far_tails(top, log_density).swapped_if(true))
            }
        }
    }

    /// The MLE and its standard error. NaN for a count, or where the MLE is not inside the range.
    fn centre(&self) -> (f64, f64) {
        let (Law::Named(family, _) | Law::Inverted(family, ..) | Law::Saddlepoint(family)) = &self.pivot.law else {
            return (f64::NAN, f64::NAN);
        };
        let (range, direction) = (self.pivot.range, if self.rises() { 1.0 } else { -1.0 });
        let excess = |theta: f64| family.cumulants[0].value(&self.at(theta)) - self.mean;
        let top = range.point(roots::rising_one(self.start(), 1.0, 1e-13, |t| direction * excess(range.point(t).0))).0;
        let [slope, variance] =
            [&family.natural.diff(self.pivot.theta), &family.cumulants[1]].map(|part| part.value(&self.at(top)));
        // The range's line is coarse far from its ends, which one step of Newton's method makes good.
        let top = Some(top - excess(top) / (slope * variance)).filter(|top| range.contains(*top)).unwrap_or(top);
        (top, 1.0 / ((self.size * variance).sqrt() * slope.abs()))
    }

    pub fn answer(&self, question: Question) -> f64 {
        match question {
            Question::Level(theta) => self.tails(theta).below,
            Question::Quantile(score) => self.quantile(score),
        }
    }

    pub fn quantile(&self, score: f64) -> f64 {
        self.quantile_near(score, self.start(), 0.5)
    }

    /// Where there is no MLE to go by, the search starts at this place on the range's line, with this stride.
    pub fn quantile_near(&self, score: f64, start: f64, stride: f64) -> f64 {
        let tail = Tails::of_score(-score.abs()).below;
        if self.pivot.accuracy(tail) > tolerance::TAIL_AT_WORST * tail {
            return f64::NAN;
        }
        let (whole, (top, width)) = (self.pivot.range, self.centre());
        let gap = |theta: f64| self.tails(theta).score() - score;
        if !(whole.contains(top) && width.is_normal()) {
            return whole.solve(start, stride, tolerance::FIT / (2e3 * stride), gap);
        }
        let range = whole.seen_from(top, width);
        let centre = range.to_line(top);
        let width = if range == Interval::LINE { width } else { (width / range.point(centre).1).min(1.0) };
        range.solve(centre + score * width, width / 4.0, tolerance::FIT, gap).clamp(whole.low, whole.high)
    }
}
