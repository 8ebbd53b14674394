//! One data set's log-likelihood, or its candidates' log densities: their values, their rounding and their bounds.

use itertools::{Itertools, izip};

use super::adaptive::NOT_MISSED;
use super::data::Data;
use super::enclosure::{Enclosure, Scope};
use super::function::{Function, Loaded};
use super::likelihood::Likelihood;
use crate::numeric::{Interval, LANES, Row};

/// A larger sample is bounded in this many blocks.
const BLOCKS: usize = 128;
/// A Jacobian changes far less with θ, so it needs fewer.
const JACOBIAN_BLOCKS: usize = 8;
/// Where the log-likelihood is this far below its best, a Jacobian that fails or is costly is not missed.
const OUT_OF_REACH: f64 = 300.0;
/// The error of an integral shows in values this close together.
const JITTER: f64 = 1e-9;

/// A log density at a point, and how far rounding can have moved it.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub value: f64,
    pub noise: f64,
}

impl Reading {
    /// Whether the noise is at most `allowed`, or a tiny share of a value too low to matter.
    pub fn is_within(self, allowed: f64) -> bool {
        self.value == f64::NEG_INFINITY || (self.value.is_finite() && self.noise <= allowed + 1e-12 * self.value.abs())
    }

    pub fn is_sound(self) -> bool {
        self.is_within(0.01)
    }

    pub fn least(self) -> f64 {
        if self.value.is_finite() { self.value - self.noise } else { self.value }
    }

    pub fn most(self) -> f64 {
        if self.value.is_finite() { self.value + self.noise } else { self.value }
    }

    /// NaN where it is only noise.
    pub fn sound(self) -> f64 {
        if self.is_sound() { self.value } else { f64::NAN }
    }
}

/// What bounds say of one layer over an interval.
#[derive(Clone, Copy)]
pub struct Span {
    pub values: Interval,
    /// A lower bound near the interval's middle.
    pub middle: f64,
    /// The interval's width times that of the slopes on it: how far it can be from a straight line.
    pub bend: f64,
    /// Whether the blocks, not the interval, are what keeps the bounds wide.
    pub is_blurred: bool,
}

struct Part<'a> {
    function: &'a mut Function,
    loaded: Loaded<f64>,
    enclosure: Enclosure,
}

/// It has a layer for each Jacobian, or else one for the likelihood.
pub struct Landscape<'a> {
    likelihood: Part<'a>,
    jacobians: Option<Part<'a>>,
    /// For each layer, whether its Jacobian is free of integrals.
    is_closed: Vec<bool>,
    pub range: Interval,
    may_jump: bool,
    /// Whether the likelihood sums over too many observations to bound each.
    pub is_blocked: bool,
    /// Whether the support ends where a root stops being defined.
    ends_undefined: bool,
    /// The highest sound log-likelihood so far.
    best: f64,
    /// How far below that a Jacobian is still missed.
    reach: f64,
}

impl<'a> Landscape<'a> {
    pub fn new(likelihood: &'a mut Likelihood, jacobians: Option<&'a mut Function>, data: &Data<f64>) -> Self {
        let guess = likelihood.guess;
        let jacobians = jacobians.map(|function| Part {
            loaded: function.load_condensed(data, [-2.0, 0.0, 2.0].map(|v| guess.point(v).0)),
            enclosure: Enclosure::new(&function.formulas, Scope::Logarithm, data, JACOBIAN_BLOCKS),
            function,
        });
        Self::of_parts(likelihood, jacobians, data, BLOCKS)
    }

    /// The likelihood's, for readings alone.
    pub fn unbounded(likelihood: &'a mut Likelihood, data: &Data<f64>) -> Self {
        Self::of_parts(likelihood, None, data, 1)
    }

    /// Quicker, with bounds on only the Jacobians' factors in θ.
    pub fn sketch(likelihood: &'a mut Likelihood, jacobians: Option<&'a mut Function>, data: &Data<f64>) -> Self {
        let jacobians = jacobians.map(|function| Part {
            loaded: function.load(data),
            enclosure: Enclosure::new(&function.formulas, Scope::Factor, data, 1),
            function,
        });
        Self::of_parts(likelihood, jacobians, data, BLOCKS)
    }

    fn of_parts(likelihood: &'a mut Likelihood, jacobians: Option<Part<'a>>, data: &Data<f64>, blocks: usize) -> Self {
        let (guess, formulas) = (likelihood.guess, likelihood.value.formulas.clone());
        let (loaded, enclosure) = (likelihood.value.load(data), Enclosure::new(&formulas, Scope::Value, data, blocks));
        Self {
            is_closed: jacobians.as_ref().map_or(vec![true], |Part { function, .. }| {
                (0..function.scales.len()).map(|output| function.formulas.is_closed_form(output)).collect()
            }),
            range: guess.range,
            may_jump: formulas.may_jump(),
            is_blocked: !likelihood.value.is_separable() && likelihood.value.size > blocks,
            ends_undefined: likelihood.support.is_some() && !formulas.is_closed_form(0),
            best: f64::NEG_INFINITY,
            reach: OUT_OF_REACH,
            likelihood: Part { function: &mut likelihood.value, loaded, enclosure },
            jacobians,
        }
    }

    /// For a study, which spares itself integrals where the likelihood has died away.
    pub fn sparing(self) -> Self {
        Self { reach: NOT_MISSED, ..self }
    }

    pub fn layers(&self) -> usize {
        self.is_closed.len()
    }

    /// Whether a Jacobian holds integrals.
    pub fn is_costly(&self) -> bool {
        self.is_closed.contains(&false)
    }

    fn likelihood_at(&mut self, theta: &Row) -> Row {
        let values = self.likelihood.function.at(&self.likelihood.loaded, theta)[0];
        Row(values.map(|value| if value.is_nan() && self.ends_undefined { f64::NEG_INFINITY } else { value }))
    }

    /// The Jacobians' logarithms, beside these log-likelihoods.
    fn jacobians_at(&mut self, theta: &Row, logs: &Row) -> Vec<Row> {
        let (is_costly, floor) = (self.is_costly(), self.best - self.reach);
        let Some(Part { function, loaded, .. }) = &mut self.jacobians else { return vec![Row::ZERO] };
        let is_lost = |lane: usize| logs[lane] < floor || !logs[lane].is_finite() && (is_costly || logs[lane] < 0.0);
        let Some(mut last) = (0..LANES).find(|lane| !is_costly || !is_lost(*lane)) else {
            return vec![Row::splat(f64::NEG_INFINITY); self.is_closed.len()];
        };
        // A lane that repeats the one before costs nothing.
        let wanted = Row::from_fn(|lane| {
            last = if is_costly && is_lost(lane) { last } else { lane };
            theta[last]
        });
        let mut rows = function.logarithms_at(loaded, &wanted);
        for row in &mut rows {
            row.update(
                |lane, log| if is_lost(lane) && (is_costly || !log.is_finite()) { f64::NEG_INFINITY } else { log },
            );
        }
        rows
    }

    /// Each layer's values.
    pub fn at(&mut self, theta: &Row) -> Vec<Row> {
        let logs = self.likelihood_at(theta);
        self.jacobians_at(theta, &logs).iter().map(|row| Row::from_fn(|lane| row[lane] + logs[lane])).collect()
    }

    fn read_likelihood(&mut self, thetas: &[f64]) -> Vec<Reading> {
        let (is_closed, mut readings) = (self.likelihood.function.formulas.is_closed_form(0), Vec::new());
        for group in thetas.chunks(LANES) {
            let theta = Row::padded(group);
            let values = self.likelihood_at(&theta);
            let noises = match is_closed {
                true => group.iter().flat_map(|theta| self.likelihood.enclosure.noise(*theta)).collect_vec(),
                false => jitter(&theta, &[values], |near| vec![self.likelihood_at(near)])[0].to_vec(),
            };
            readings.extend(izip!(group, values.0, noises).map(|(_, value, noise)| Reading { value, noise }));
        }
        self.best = readings.iter().map(|reading| reading.sound()).fold(self.best, f64::max);
        readings
    }

    /// For each point, every layer's reading.
    pub fn read(&mut self, thetas: &[f64]) -> Vec<Vec<Reading>> {
        let (likelihoods, mut all) = (self.read_likelihood(thetas), Vec::new());
        for (group, likelihoods) in thetas.chunks(LANES).zip(likelihoods.chunks(LANES)) {
            let (theta, logs) = (Row::padded(group), Row::padded(&likelihoods.iter().map(|at| at.value).collect_vec()));
            let rows = self.jacobians_at(&theta, &logs);
            let jitters = self.is_costly().then(|| jitter(&theta, &rows, |near| self.jacobians_at(near, &logs)));
            for (lane, likelihood) in likelihoods.iter().enumerate() {
                let bounded =
                    self.jacobians.as_ref().map_or(vec![0.0], |part| part.enclosure.noise(theta[lane]).collect());
                let reading = |layer: usize| {
                    let jitter = jitters.as_ref().filter(|_| !self.is_closed[layer]).map(|rows| rows[layer][lane]);

                    Reading {
                        value: likelihood.value + rows[layer][lane],
                        noise: likelihood.noise + bounded[layer] + jitter.unwrap_or(0.0),
                    }
                };
                all.push((0..rows.len()).map(reading).collect());
            }
        }
        all
    }

    /// Like `read`, but where a Jacobian is costly, its factors with integrals are taken to be flat on the range's line.
    pub fn outline(&mut self, thetas: &[f64]) -> Vec<Vec<Reading>> {
        if !self.is_costly() {
            return self.read(thetas);
        }
        let likelihoods = self.read_likelihood(thetas);
        let enclosure = &self.jacobians.as_ref().expect("a Jacobian is costly").enclosure;
        let readings = |(theta, likelihood): (&f64, Reading)| {
            let reading = |(log, is_closed): (Interval, &bool)| {
                let flat = if *is_closed { 0.0 } else { self.range.log_stretch(*theta) };
                Reading {
                    value: likelihood.value + log.low.midpoint(log.high) - flat,
                    noise: likelihood.noise + log.width(),
                }
            };
            enclosure.roughly(*theta).into_iter().zip(&self.is_closed).map(reading).collect()
        };
        thetas.iter().zip(likelihoods).map(readings).collect()
    }

    pub fn spans(&self, side: Interval) -> Vec<Span> {
        // The middle is a round number, where a formula may be 0/0 and have no enclosure.
        let round = side.middle();
        let room = (side.high - round).min(if round == 0.0 { 1.0 } else { round.abs() });
        let (enclosure, centre) = (&self.likelihood.enclosure, Interval::at(round + room / 73.0));
        let ([values, slopes], middle) = (enclosure.with_slopes(side), enclosure.over(centre)[0]);
        let (mut values, slope) = (values[0], slopes[0]);
        if slope.width().is_finite() && !self.may_jump {
            values = values.within(match slope.sign() {
                Some(_) => enclosure.over(Interval::at(side.low))[0].hull(enclosure.over(Interval::at(side.high))[0]),
                None => middle + slope * (side - centre),
            });
        }
        let is_blurred = self.is_blocked && values.width() <= 1.5 * middle.width();
        let own = Span { values, middle: middle.low, bend: side.width() * slope.width(), is_blurred };
        let Some(Part { enclosure, .. }) = &self.jacobians else { return vec![own] };
        let ([logs, slopes], middles) = (enclosure.with_slopes(side), enclosure.over(centre));
        let span = |(log, slope, middle, is_closed): (Interval, Interval, Interval, &bool)| {
            let (unknown, bend) = (
                if *is_closed || enclosure.scope == Scope::Factor { 0.0 } else { self.slack(side) },
                side.width() * slope.width(),
            );
            Span {
                values: values + log + Interval::new(-unknown, unknown),
                middle: own.middle + middle.low - unknown,
                bend: own.bend + bend,
                is_blurred: is_blurred && log.width() <= 1.5 * middle.width() + 1.0,
            }
        };
        izip!(logs, slopes, middles, &self.is_closed).map(span).collect()
    }

    /// What is taken for a bound on the logarithm of a factor with integrals: a square of the distance to an end.
    fn slack(&self, side: Interval) -> f64 {
        let depth = |x: f64| if self.range == Interval::LINE { x.abs().ln_1p() } else { self.range.to_line(x).abs() };
        10.0 + 2.0 * depth(side.low).max(depth(side.high))
    }
}

/// The second differences of some `values`, over steps so short that only noise is left.
fn jitter(theta: &Row, values: &[Row], mut at: impl FnMut(&Row) -> Vec<Row>) -> Vec<Row> {
    // Even steps could round alike.
    const UNEVEN: f64 = 1.618;
    let [up, down] = [1.0, -UNEVEN].map(|step| at(&Row(theta.map(|theta| theta * (1.0 + step * JITTER)))));
    let second = |(values, up, down): (&Row, Row, Row)| {
        Row::from_fn(|lane| (up[lane] - values[lane] + (down[lane] - values[lane]) / UNEVEN).abs())
    };
    izip!(values, up, down).map(second).collect()
}
