//! In a simulation, a pivot's answers depend on its statistic alone, so they are worked out once.

use std::sync::{Arc, Mutex, OnceLock};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::inversion::MeanLaw;
use super::pivot::{Confidence, Pivot};
use super::request::{Question, Reply, Request};
use crate::expr::Values;
use crate::numeric::{Axis, Interpolant, Interval, LANES, Row, roots};

/// The width of an interpolant's first pieces, on the parameter's line.
const PIECE: f64 = 0.7;

/// From the statistic's mean.
type Answer = Box<dyn Fn(&f64) -> f64 + Send + Sync>;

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
        let inverted = Inverted::new(pivot, known, size, request).map(Arc::new);
        let curve = |question: Question| {
            let (pivot, known) = (pivot.clone(), known.clone());
            let answer: Answer = match inverted.clone() {
                Some(inverted) => inverted.answer(question),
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

/// An inversion is costly but serves every mean and every level, so it is done only at θ0, and along interpolants in θ.
struct Inverted {
    pivot: Arc<Pivot>,
    known: Values,
    size: usize,
    /// At θ0.
    law: MeanLaw,
    scores: Vec<f64>,
    /// By the bits of θ, the bound for each score.
    bounds: Mutex<FxHashMap<u64, Arc<OnceLock<Vec<f64>>>>>,
}

impl Inverted {
    fn new(pivot: &Arc<Pivot>, known: &Values, size: usize, request: &Request) -> Option<Self> {
        let (law, scores) = (pivot.law_of_mean(known, size)?, request.scores.iter().map(|row| row[0]).collect());
        Some(Self { pivot: pivot.clone(), known: known.clone(), size, law, scores, bounds: Mutex::default() })
    }

    fn law_at(&self, theta: f64) -> Option<MeanLaw> {
        self.pivot.law_of_mean(&self.known.clone().into_iter().chain([(self.pivot.theta, theta)]).collect(), self.size)
    }

    /// The mean at which θ is the quantile with this score.
    fn bound(&self, theta: f64, score: f64, rises: bool) -> f64 {
        let slot = self.bounds.lock().expect("no thread panics").entry(theta.to_bits()).or_default().clone();
        let all = slot.get_or_init(|| {
            let (law, sign) = (self.law_at(theta), if rises { -1.0 } else { 1.0 });
            self.scores.iter().map(|score| law.as_ref().map_or(f64::NAN, |law| law.quantile(sign * score))).collect()
        });
        self.scores.iter().position(|own| *own == score).map_or(f64::NAN, |index| all[index])
    }

    fn answer(self: Arc<Self>, question: Question) -> Answer {
        let (range, law) = (self.pivot.range, &self.law);
        let centre = range.to_line(self.known[&self.pivot.theta]);
        let rises =
            self.law_at(range.point(centre + 0.01).0).is_some_and(|next| next.quantile(0.0) > law.quantile(0.0));
        let Question::Quantile(score) = question else {
            return Box::new(move |mean| self.law.tails(*mean).swapped_if(rises).below);
        };
        let (direction, spread) = (if rises { 1.0 } else { -1.0 }, law.quantile(1.0) - law.quantile(-1.0));
        // Inversion grows costlier toward an end. On a line that is a logarithm already, the pieces are kept from widening.
        let theta = move |v: f64| range.point(centre + PIECE * if range == Interval::LINE { v.sinh() } else { v }).0;
        let (axis, own) = (Axis { range: Interval::LINE, centre: 0.0, scale: 1.0 }, self.clone());
        let mut bounds = Interpolant::new(axis, 300.0 * spread, move |places| {
            places.iter().map(|place| own.bound(theta(place.asinh()), score, rises)).collect()
        });
        // An inversion's error grows with the law's spread, and no halving smooths it.
        bounds.is_optional = true;
        Box::new(move |mean| {
            let gap = |v: f64| direction * (bounds.at_one(v.sinh()) - mean);
            // The search goes piece by piece, so that none is built past the root.
            let way = -gap(0.0).signum();
            let edges = (0..32).map(|piece| way * (f64::from(piece) + 1.0 - 1e-9));
            let past = edges.map(|v| (v, way * gap(v))).find(|(_, gap)| gap.is_nan() || *gap >= 0.0);
            let root = past.filter(|(_, gap)| !gap.is_nan()).and_then(|(v, _)| roots::between(0.0, v, 1e-11, gap));
            root.map_or_else(|| self.pivot.given(&self.known, self.size, &[*mean]).answer(question), theta)
        })
    }
}
