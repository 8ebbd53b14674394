//! In a simulation, a pivot's answers depend on its statistic alone, so they are worked out once.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::inversion::MeanLaw;
use super::pivot::{Confidence, Pivot};
use super::request::{Question, Reply, Request};
use crate::expr::Values;
use crate::numeric::{Axis, Interpolant, LANES, Row};

#[derive(Clone)]
pub enum Memory {
    /// By the count and the number of trials.
    Counts(FxHashMap<[u64; 2], Vec<f64>>),
    /// One for each question.
    Curves(Vec<Arc<Interpolant>>),
}

impl Memory {
    pub fn new(pivot: &Arc<Pivot>, known: &Values, size: usize, request: &Request) -> Self {
        let Some(axis) = pivot.statistic_axis(known, size) else { return Self::Counts(FxHashMap::default()) };
        let inverted = pivot.law_of_mean(known, size).map(Arc::new);
        let curve = |question: Question| {
            let (pivot, known) = (pivot.clone(), known.clone());
            let answer: Box<dyn Fn(&f64) -> f64 + Send + Sync> = match inverted.clone() {
                Some(law) => by_inversion(pivot, known, size, law, question),
                None => Box::new(move |mean| pivot.given(&known, size, &[*mean]).answer(question)),
            };
            // A simulation needs less accuracy than an interpolant aims at.
            let spread = if matches!(question, Question::Level(_)) {
                1.0
            } else {
                (answer(&axis.point(0.1).0) - answer(&axis.point(-0.1).0)).abs()
            };
            Arc::new(Interpolant::new(axis, if spread.is_finite() { 300.0 * spread } else { 0.0 }, move |means| {
                means.iter().map(&answer).collect()
            }))
        };
        Self::Curves(request.questions(0).map(curve).collect())
    }

    /// `means` are the pivot's terms' over `size` observations, and `confidence` works one lane out in full.
    pub fn reply(
        &mut self,
        means: &[Row],
        size: usize,
        request: &Request,
        confidence: impl Fn(usize) -> Confidence,
    ) -> Reply {
        let known = match self {
            Self::Curves(curves) => return request.reply(curves.iter().map(|curve| curve.at(&means[0])).collect()),
            Self::Counts(known) => known,
        };
        let mut rows = vec![Row::ZERO; request.questions(0).count()];
        for lane in 0..LANES {
            let totals = [0, means.len() - 1].map(|term| (means[term][lane] * size as f64 + 0.5) as u64);
            let answers = known.entry(totals).or_insert_with(|| {
                let confidence = confidence(lane);
                request.questions(lane).map(|question| confidence.answer(question)).collect_vec()
            });
            rows.iter_mut().zip(answers).for_each(|(row, answer)| row[lane] = *answer);
        }
        request.reply(rows)
    }
}

/// An inversion is costly but serves every mean, so it is done only for the `law` at θ0, and along an interpolant in θ.
fn by_inversion(
    pivot: Arc<Pivot>,
    known: Values,
    size: usize,
    law: Arc<MeanLaw>,
    question: Question,
) -> Box<dyn Fn(&f64) -> f64 + Send + Sync> {
    let (range, centre) = (pivot.range, pivot.range.to_line(known[&pivot.theta]));
    let law_at =
        move |theta: f64| pivot.law_of_mean(&known.clone().into_iter().chain([(pivot.theta, theta)]).collect(), size);
    let rises = law_at(range.point(centre + 0.01).0).is_some_and(|next| next.quantile(0.0) > law.quantile(0.0));
    let Question::Quantile(score) = question else {
        return Box::new(move |mean| law.tails(*mean).swapped_if(rises).below);
    };
    let (direction, spread) = (if rises { 1.0 } else { -1.0 }, law.quantile(1.0) - law.quantile(-1.0));
    let bound = move |theta: &f64| law_at(*theta).map_or(f64::NAN, |law| law.quantile(-direction * score));
    let bounds = Interpolant::new(Axis { range, centre, scale: 0.7 }, 300.0 * spread, move |thetas| {
        thetas.iter().map(&bound).collect()
    });
    Box::new(move |mean| range.solve(centre, 0.1, 1e-10, |theta| direction * (bounds.at_one(theta) - mean)))
}
