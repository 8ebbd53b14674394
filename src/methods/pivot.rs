//! Distributions that depend on the data through one sufficient statistic: Fisher's, and p* in an exponential family.

use std::sync::Arc;

use super::family::ExponentialFamily;
use super::inversion::MeanLaw;
use super::request::Question;
use crate::expr::{Expr, Name, Values};
use crate::kernel::{Evaluator, Program};
use crate::model::{Conditional, Draw, Equation, Family, Frame};
use crate::numeric::{Axis, Interval, Profile, Row, Tails, roots, tolerance};
use crate::spec::Side;

#[derive(Clone)]
enum Law {
    /// A total that is binomial or Poisson, with this probability or mean for each observation.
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
    /// What must be averaged over the observations: the statistic, and for a binomial its size.
    pub terms: Vec<Expr>,
}

/// A pivot with the data put in.
pub struct Confidence {
    pivot: Arc<Pivot>,
    known: Values,
    size: f64,
    mean: f64,
    /// The beta law on the logit scale or the gamma law on the log scale, unless it is a point mass at an end.
    standard: Result<Profile, Tails>,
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
                    && !draw.ends()[1].has(theta)
                    && if family == Family::Binomial { ratio.is_one() } else { !ratio.has(theta) }
            };
            if draws.len() < columns.len() || !draws.iter().all(joins) {
                return Err("the total of the counts is neither binomial nor Poisson".into());
            }
            let (total, trials) = (
                names.iter().map(|name| Expr::sym(*name)).sum(),
                draws.iter().map(|draw| frame.settle(&draw.shapes[0])).sum(),
            );
            let (rate, terms) = if family == Family::Binomial {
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
            Law::Count(_, _, side) => {
                let count = (size * means[0]).round() + shift(side);
                (count, means.get(1).map(|trials| (size * trials).round() + 1.0 - count))
            }
            Law::Named(_, skewness) => (4.0 * size / skewness.value(known), None),
            _ => (f64::INFINITY, None),
        };
        // Centred at its mode, so that a large shape costs no digits.
        let log_density = |t: f64| match b {
            None => a * (t - a.ln() - (t - a.ln()).exp_m1()),
            Some(b) => a * (t - (a / b).ln()) - (a + b) * (a / (a + b) * (t - (a / b).ln()).exp_m1()).ln_1p(),
        };
        let standard = match (a, b) {
            (0.0, _) => Err(Tails::of_level(1.0)),
            (_, Some(0.0)) => Err(Tails::of_level(0.0)),
            _ if a.is_infinite() => Err(Tails::UNKNOWN),
            _ => Profile::new(Interval::LINE, tolerance::INTEGRAL, &mut |t| Row(t.map(log_density)))
                .map_err(|_| Tails::UNKNOWN),
        };
        Confidence { pivot: self.clone(), known: known.clone(), size, mean: means[0], standard }
    }
}

impl Confidence {
    fn at(&self, theta: f64) -> Values {
        self.known.clone().into_iter().chain([(self.pivot.theta, theta)]).collect()
    }

    fn standard_tails(&self, t: f64) -> Tails {
        self.standard.as_ref().map_or_else(|tails| *tails, |profile| profile.tails(0, t))
    }

    /// Whether an expression rises with θ.
    fn rises(&self, expr: &Expr) -> bool {
        let [low, high] = [-0.01, 0.01].map(|step| expr.value(&self.at(self.pivot.range.point(self.start() + step).0)));
        high > low
    }

    fn start(&self) -> f64 {
        self.pivot.range.to_line(self.known[&self.pivot.theta])
    }

    pub fn tails(&self, theta: f64) -> Tails {
        match &self.pivot.law {
            Law::Count(family, rate, side) => {
                let on_line = |rate: f64| {
                    if *family == Family::Binomial {
                        Interval::UNIT.to_line(rate.clamp(0.0, 1.0))
                    } else {
                        (self.size * rate.clamp(0.0, f64::INFINITY)).ln()
                    }
                };
                let falls = !self.rises(rate);
                let plain = |theta: f64| self.standard_tails(on_line(rate.value(&self.at(theta)))).swapped_if(falls);
                if *side != Side::Geometric {
                    return plain(theta);
                }
                // Where the range cuts the law off, the density is normalized on what is left.
                let (own, cut) = (plain(theta), |mass: f64| if mass.is_nan() { 0.0 } else { mass });
                let (before, after) = (cut(plain(self.pivot.range.low).below), cut(plain(self.pivot.range.high).above));
                Tails {
                    below: (own.below - before) / (1.0 - before - after),
                    above: (own.above - after) / (1.0 - before - after),
                }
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
                of_statistic.swapped_if(self.rises(&family.cumulants[0]))
            }
            Law::Inverted(family, ..) => {
                let law = self.pivot.law_of_mean(&self.at(theta), self.size as usize);
                law.map_or(Tails::UNKNOWN, |law| law.tails(self.mean).swapped_if(self.rises(&family.cumulants[0])))
            }
            Law::Saddlepoint(family) => {
                let (name, known) = (self.pivot.theta, self.at(theta));
                let fixed = |expr: &Expr| Expr::decimal(expr.value(&known)) - expr;
                let information = family.natural.diff(name).pow(2) * &family.cumulants[1];
                let log_density = (fixed(&family.natural) * &family.cumulants[0] + fixed(&family.normalizer))
                    * Expr::decimal(self.size)
                    + information.log() / 2;
                let mut machine = Program::of_names(&[name], &[log_density], &known).machine();
                let profile = Profile::new(self.pivot.range, tolerance::INTEGRAL, &mut |estimates| {
                    *machine.call(&[*estimates]).output(0)
                });
                profile.map_or(Tails::UNKNOWN, |profile| {
                    profile.tails(0, self.pivot.range.point(self.centre().0).0).swapped_if(true)
                })
            }
        }
    }

    /// The MLE and its standard error on the range's line, or for a count a place to start from.
    fn centre(&self) -> (f64, f64) {
        let (Law::Named(family, _) | Law::Inverted(family, ..) | Law::Saddlepoint(family)) = &self.pivot.law else {
            return (self.start(), 0.5);
        };
        let (range, direction) = (self.pivot.range, if self.rises(&family.cumulants[0]) { 1.0 } else { -1.0 });
        let top = roots::rising_one(self.start(), 1.0, 1e-13, |t| {
            direction * (family.cumulants[0].value(&self.at(range.point(t).0)) - self.mean)
        });
        let (theta, stretch) = range.point(top);
        let information = (family.natural.diff(self.pivot.theta).pow(2) * &family.cumulants[1]).value(&self.at(theta));
        (top, 1.0 / (self.size * information).sqrt() / stretch)
    }

    pub fn answer(&self, question: Question) -> f64 {
        match question {
            Question::Level(theta) => self.tails(theta).below,
            Question::Quantile(score) => self.quantile(score),
        }
    }

    pub fn quantile(&self, score: f64) -> f64 {
        let (range, (top, width)) = (self.pivot.range, self.centre());
        let width = if range == Interval::LINE { width } else { width.min(1.0) };
        let (start, stride) =
            if (top + width).is_finite() { (top + score * width, width / 4.0) } else { (self.start(), 0.5) };
        range.solve(start, stride, tolerance::FIT, |theta| self.tails(theta).score() - score)
    }
}
