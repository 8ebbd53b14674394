//! The methods among the candidates, answering for one data set or for 64.

use std::ops::Range;

use itertools::Itertools;

use super::asymptotic::{Asymptotic, Summit};
use super::memory::Memory;
use super::pivot::Pivot;
use super::pstar::Pstar;
use super::request::{Reply, Request};
use super::tangent::Tangent;
use super::whole::Whole;
use crate::density::{Answers, Data, Function, Lane, Likelihood, Maximum, Reader};
use crate::expr::Values;
use crate::numeric::{Estimate, Row};

#[derive(Clone)]
pub enum Compiled {
    Asymptotic(Asymptotic),
    Pstar(Box<Pstar>),
    /// With the features that hold its means, and in a simulation what is remembered of its answers.
    Pivot(std::sync::Arc<Pivot>, Vec<usize>, Option<Memory>),
}

#[derive(Clone)]
pub struct Methods {
    pub(super) list: Vec<Compiled>,
    /// ℓ″ and ℓ‴.
    pub(super) shape: Function,
    /// If `rstar` is among them.
    pub(super) tangent: Option<Tangent>,
    pub(super) reader: Reader,
    /// With θ at the anchor.
    pub(super) known: Values,
    pub(super) size: usize,
    /// Where their answers start, after the Jacobians'.
    pub(super) first_slot: usize,
}

impl Compiled {
    fn needs_maximum(&self) -> bool {
        !matches!(self, Self::Pivot(pivot, ..) if !pivot.needs_interior_maximum())
    }
}

impl Methods {
    /// Prepares for many data sets, all asked the same.
    pub fn simulating(mut self, request: &Request) -> Self {
        for compiled in &mut self.list {
            if let Compiled::Pivot(pivot, _, memory) = compiled {
                *memory = Some(Memory::new(pivot, &self.known, self.size, request));
            }
        }
        self
    }

    /// Answers the first `count` of 64 data sets.
    pub fn push(
        &mut self,
        likelihood: &mut Likelihood,
        data: &Data<Row>,
        count: usize,
        request: &Request,
        answers: &mut Answers,
    ) {
        let tops = self.list.iter().any(Compiled::needs_maximum).then(|| likelihood.maxima(data));
        let (replies, summit) = self.answer(likelihood, data, tops, request, 0..self.list.len());
        let at_boundary = (0..count).filter(|lane| summit.as_ref().is_some_and(|summit| summit.at_boundary(*lane)));
        answers.at_boundary = at_boundary.fold(0, |bits, lane| bits | 1 << lane);
        (self.first_slot..)
            .zip(replies)
            .for_each(|(slot, [levels, quantiles])| answers.put(slot, &levels[0], &quantiles));
    }

    /// For one data set and each method: H at the `thetas`, and the quantiles at the `levels`.
    pub fn fit(
        &mut self,
        likelihood: &mut Likelihood,
        data: &Data<f64>,
        maximum: Maximum,
        thetas: &[f64],
        levels: &[f64],
    ) -> Vec<[Vec<Estimate>; 2]> {
        let (guess, range) = (likelihood.guess, likelihood.guess.range);
        likelihood.guess.range = range.seen_from(maximum.near, maximum.width);
        likelihood.centre_on(maximum);
        let (top, at_boundary) = (Some(Row::splat(maximum.top)), !range.contains(maximum.top));
        let mut all = Vec::new();
        for index in 0..self.list.len() {
            let method = self.list[index].clone();
            let is_unbounded = matches!(method, Compiled::Asymptotic(Asymptotic::Wald | Asymptotic::Expansion(_)));
            let mut answer = |thetas: &[f64], levels: &[f64]| {
                let reply =
                    self.answer(likelihood, data, top, &Request::of_one(thetas, levels), index..index + 1).0.remove(0);
                let [cdf, quantiles] = reply.map(|rows| rows.into_iter().flat_map(|row| row.0));
                let within = |theta: f64| if is_unbounded { theta } else { theta.clamp(range.low, range.high) };
                [cdf.take(thetas.len()).collect_vec(), quantiles.take(levels.len()).map(within).collect()]
            };
            let [cdf, quantiles] = answer(thetas, levels);
            let accuracy = |level: f64| match &method {
                _ if method.needs_maximum() && at_boundary => None,
                Compiled::Asymptotic(_) => None,
                Compiled::Pstar(_) => Some(Pstar::ACCURACY),
                Compiled::Pivot(pivot, ..) => Some(pivot.accuracy(level)),
            };
            // θ itself is rounded, by this share of a standard error.
            let blur = 4.0 * f64::EPSILON * maximum.near.abs() / maximum.width;
            let error = |level: f64| accuracy(level).unwrap_or(f64::NAN) + blur * level.min(1.0 - level);
            all.push(match accuracy(0.5) {
                None => [cdf, quantiles].map(|values| values.into_iter().map(Estimate::plain).collect()),
                Some(_) => [
                    cdf.into_iter().map(|level| Estimate::of_level(level, error(level))).collect(),
                    Estimate::of_quantiles(&quantiles, levels, error, |near| answer(near, &[])[0].clone()),
                ],
            });
        }
        likelihood.guess = guess;
        all
    }

    /// For the `chosen` methods, of which those that need the maxima have the `tops`.
    fn answer<T: Lane>(
        &mut self,
        likelihood: &mut Likelihood,
        data: &Data<T>,
        tops: Option<Row>,
        request: &Request,
        chosen: Range<usize>,
    ) -> (Vec<Reply>, Option<Summit>) {
        let tangent = self.tangent.as_mut().filter(|_| {
            self.list[chosen.clone()].iter().any(|own| matches!(own, Compiled::Asymptotic(Asymptotic::Rstar)))
        });
        let mut peak = tops.map(|tops| Whole::new(likelihood, &mut self.shape, tangent, data, tops, self.size as f64));
        let answer = |method: &mut Compiled| {
            let mut reply = match (&mut *method, &mut peak) {
                (Compiled::Pivot(pivot, features, memory), _) => {
                    let means = features
                        .iter()
                        .map(|feature| Row::from_fn(|lane| data.features[*feature].at(lane)))
                        .collect_vec();
                    let confidence = |lane: usize| {
                        pivot.given(&self.known, self.size, &means.iter().map(|mean| mean[lane]).collect_vec())
                    };
                    match memory {
                        Some(memory) => memory.reply(&means, self.size, request, confidence),
                        None => request.one_by_one(|lane, questions| {
                            let confidence = confidence(lane);
                            questions.iter().map(|question| confidence.answer(*question)).collect()
                        }),
                    }
                }
                (Compiled::Pstar(pstar), Some((own, summit))) => {
                    pstar.answer((own.likelihood, &mut self.shape, &mut self.reader), data, summit, request)
                }
                (Compiled::Asymptotic(method), Some((whole, summit))) => method.answer(whole, summit, request),
                (_, None) => unreachable!("only a pivot does without the maximum"),
            };
            if let Some((whole, summit)) = peak.as_mut().filter(|_| method.needs_maximum()) {
                summit.fall_back(&mut reply, whole, request);
            }
            reply
        };
        (self.list[chosen].iter_mut().map(answer).collect(), peak.map(|(_, summit)| summit))
    }
}
