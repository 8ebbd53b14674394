//! The candidates' log densities over a chart, for one data set or for 64.

use itertools::Itertools;
use nalgebra::DMatrix;

use super::Joint;
use super::nest::{Field, Masses};
use super::part::{Kept, Part};
use crate::density::{Data, Lane};
use crate::numeric::lanes::{exp_row, log, log_row, vectorized};
use crate::numeric::mode::{Mode, Position};
use crate::numeric::surrogate::{Lattice, RADIUS, Surrogate};
use crate::numeric::{LANES, Row};

/// A mode's share of the density falls with this power of the squared distance from it.
const SHARING: f64 = 6.0;
/// A Jacobian that costs more than this has many observations, and so hardly moves a mode.
const COSTLY: f64 = 20_000.0;

#[derive(Clone)]
pub struct Density<T> {
    pub joint: Joint,
    pub raw: Vec<T>,
    kept: Vec<Kept<T>>,
    /// For each part. They are in the scores of `mode`.
    pub surrogates: Vec<Option<Surrogate>>,
    /// The scores are taken about this one.
    pub mode: Mode,
    /// The others, each of which has its share of the density.
    pub rivals: Vec<Mode>,
    /// What is taken from each candidate's logarithm.
    pub offsets: Vec<Row>,
    /// The surrogates are polynomials in asinh(bend·score)/bend, which brings heavy tails within their radius.
    pub bend: f64,
    /// The highest log density that was read where the surrogates no longer hold.
    pub outside: Row,
    /// The share of the density there that counts as error.
    pub doubt_outside: f64,
    levels: Vec<Placed>,
}

#[derive(Clone, Copy)]
struct Placed {
    score: Row,
    position: Row,
    /// The bent score, held inside the surrogates' radius.
    held: Row,
    /// The sums of the squares of the scores so far, as they are and as they are held.
    squares: [Row; 2],
}

impl<T: Lane> Density<T> {
    pub fn new(joint: Joint) -> Self {
        let depth = joint.chart.depth();
        let placed = Placed { score: Row::ZERO, position: Row::ZERO, held: Row::ZERO, squares: [Row::ZERO; 2] };
        let centre = Position::zeros(depth);
        let spread = DMatrix::identity(depth, depth);
        Self {
            raw: Vec::new(),
            kept: Vec::new(),
            surrogates: vec![None; joint.parts.len()],
            mode: Mode { shoulder: centre.clone(), centre, spread, height: 0.0, is_peak: false },
            rivals: Vec::new(),
            bend: 0.0,
            offsets: vec![Row::ZERO; joint.candidates],
            outside: Row::splat(f64::NEG_INFINITY),
            doubt_outside: 0.0,
            levels: vec![placed; depth],
            joint,
        }
    }

    pub fn load(&mut self, data: &Data<T>) {
        self.raw.clone_from(&data.raw);
        self.joint.chart.load(&self.raw);
        self.kept = self.joint.parts.iter_mut().map(|part| part.load(data)).collect();
        self.surrogates.fill(None);
        self.outside = Row::splat(f64::NEG_INFINITY);
    }

    pub fn go_to(&mut self, positions: &[Position]) -> Row {
        self.joint.chart.go_to(positions, &self.raw)
    }

    /// One part's value where the chart is.
    fn part(&mut self, index: usize) -> Row {
        self.joint.parts[index].at(&mut self.kept[index], &self.joint.chart.numbers)
    }

    pub fn part_at(&mut self, index: usize, positions: &[Position]) -> Row {
        self.go_to(positions);
        self.part(index)
    }

    /// The log-likelihood, with a position for each lane.
    pub fn likelihoods(&mut self, positions: &[Position]) -> Row {
        let (stretch, logs) = (self.go_to(positions), self.part(0));
        Row::from_fn(|lane| if stretch[lane] > f64::NEG_INFINITY { logs[lane] } else { stretch[lane] })
    }

    /// The least of the candidates' log densities, without their costly factors. It has a peak if any of them has.
    pub fn guide(&mut self, positions: &[Position]) -> Row {
        let mut logs = vec![self.go_to(positions); self.joint.candidates];
        for index in 0..self.kept.len() {
            let Part { owner, cost, .. } = self.joint.parts[index];
            if owner.is_none() || cost < COSTLY {
                include(&mut logs, owner, &self.part(index));
            }
        }
        let finite = |lane: usize| logs.iter().map(move |row| row[lane]).filter(|log| log.is_finite());
        Row::from_fn(|lane| finite(lane).reduce(f64::min).unwrap_or(f64::NAN))
    }

    /// Whether a polynomial stands in for the likelihood of very many observations.
    pub fn is_nearly_normal(&self) -> bool {
        self.surrogates[0].is_some() && self.joint.parts[0].cost > 5.0 * COSTLY
    }

    /// Scales each density to be about 1 at the centre of the scores.
    pub fn level_at_centre(&mut self) {
        self.offsets.fill(Row::ZERO);
        // Just beside it, since a Jacobian may be 0 at a round point.
        (0..self.levels.len()).for_each(|level| self.place(level, &Row::splat(0.05 + 0.02 * level as f64)));
        let mut masses = Masses::new(self.offsets.len());
        self.read(&mut masses);
        self.offsets = masses.logs;
    }

    /// The positions of a lattice's nodes.
    pub fn nodes(&self, lattice: &Lattice) -> Vec<Position> {
        let unbent = |w: f64| if self.bend > 0.0 { (self.bend * w).sinh() / self.bend } else { w };
        lattice
            .scores()
            .map(|own| &self.mode.centre + &self.mode.spread * Position::from(own).map(unbent))
            .collect_vec()
    }

    /// The logarithm of the share that the mode has beside its rivals.
    fn share(&self) -> Row {
        let closeness = |mode: &Mode| {
            let (mut scores, mut squares) = (Vec::<Row>::new(), Row::splat(1.0));
            for (level, placed) in self.levels.iter().enumerate() {
                let mut score = Row(placed.position.map(|t| t - mode.centre[level]));
                for (earlier, own) in scores.iter().enumerate() {
                    score.update(|lane, rest| rest - mode.spread[(level, earlier)] * own[lane]);
                }
                score.update(|_, rest| rest / mode.spread[(level, level)]);
                squares.update(|lane, sum| sum + score[lane] * score[lane]);
                scores.push(score);
            }
            Row(log_row(&squares).map(|log| mode.height - SHARING * log))
        };
        let (own, mut total) = (closeness(&self.mode), Row::splat(1.0));
        for rival in self.rivals.iter().map(closeness) {
            let odds = exp_row(&Row::from_fn(|lane| rival[lane] - own[lane]));
            total.update(|lane, sum| sum + odds[lane]);
        }
        Row(log_row(&total).map(|log| -log))
    }
}

impl Density<f64> {
    /// The likelihood's part where every number is 0, which holds a constant of its own.
    pub fn likelihood_at_anchor(&mut self) -> f64 {
        self.joint.parts[0].at_anchor(&mut self.kept[0], self.joint.chart.numbers.len())
    }

    /// A function of positions in lanes, for any number of positions.
    pub fn heights(&mut self, positions: &[Position], function: impl Fn(&mut Self, &[Position]) -> Row) -> Vec<f64> {
        positions.chunks(LANES).flat_map(|group| function(self, group).0.into_iter().take(group.len())).collect()
    }
}

impl<T: Lane> Field for Density<T> {
    fn place(&mut self, level: usize, score: &Row) {
        let has_surrogates = self.surrogates.iter().any(Option::is_some);
        locate(&mut self.levels[..=level], &self.mode, score, has_surrogates.then_some(self.bend));
        self.joint.chart.place(level, &self.levels[level].position, &self.raw);
        self.surrogates.iter_mut().flatten().for_each(|surrogate| surrogate.place(level, &self.levels[level].held));
    }

    fn home(&self, level: usize) -> Row {
        let (slopes, mut score) = (self.mode.spread.row(level), Row::ZERO);
        for (placed, slope) in self.levels[..level].iter().zip(slopes.iter()) {
            score.update(|lane, score| score - placed.score[lane] * (slope / slopes[level]));
        }
        score
    }

    fn read(&mut self, Masses { logs, errors }: &mut Masses) {
        let stretch = self.joint.chart.stretch(&self.raw);
        begin(logs, &stretch, &self.offsets);
        for index in 0..self.kept.len() {
            let owner = self.joint.parts[index].owner;
            match &self.surrogates[index] {
                Some(surrogate) => include(logs, owner, surrogate.value()),
                None => include(logs, owner, &self.part(index)),
            }
        }
        if !self.rivals.is_empty() {
            include(logs, None, &self.share());
        }
        if self.surrogates.iter().any(Option::is_some) {
            let squares = &self.levels[self.levels.len() - 1].squares;
            continue_outside(logs, squares, self.surrogates[0].is_some(), &mut self.outside);
            doubt_outside(errors, squares, self.doubt_outside);
        }
    }
}

vectorized! {
    fn locate(levels: &mut [Placed], mode: &Mode, score: &Row, bend: Option<f64>) {
        let level = levels.len() - 1;
        levels[level].score = *score;
        let mut position = Row::splat(mode.centre[level]);
        for (earlier, placed) in levels.iter().enumerate() {
            let slope = mode.spread[(level, earlier)];
            position.update(|lane, sum| placed.score[lane].mul_add(slope, sum));
        }
        levels[level].position = position;
        if let Some(bend) = bend {
            let mut score = *score;
            if bend > 0.0 {
                score.update(|_, z| (log(bend * z.abs() + (bend * z).mul_add(bend * z, 1.0).sqrt()) / bend).copysign(z));
            }
            let [free, held] = if level > 0 { levels[level - 1].squares } else { [Row::ZERO; 2] };
            let own = &mut levels[level];
            for lane in 0..LANES {
                let (square, room) = (score[lane] * score[lane], RADIUS * RADIUS - held[lane]);
                own.held[lane] = if square > room { room.abs().sqrt().copysign(score[lane]) } else { score[lane] };
                own.squares[0][lane] = free[lane] + square;
                own.squares[1][lane] = held[lane] + if square > room { room } else { square };
            }
        }
    }
}

vectorized! {
    fn begin(logs: &mut [Row], stretch: &Row, offsets: &[Row]) {
        for (row, offset) in logs.iter_mut().zip(offsets) {
            row.set(|lane| stretch[lane] - offset[lane]);
        }
    }
}

vectorized! {
    /// A point that is not allowed stays so. A term of +∞ has overflowed, and is no number.
    fn include(logs: &mut [Row], owner: Option<usize>, terms: &Row) {
        for row in if let Some(owner) = owner { &mut logs[owner..=owner] } else { logs } {
            row.update(|lane, sum| {
                let term = if terms[lane] < f64::INFINITY { terms[lane] } else { f64::NAN };
                if sum == f64::NEG_INFINITY { sum } else { sum + term }
            });
        }
    }
}

vectorized! {
    fn doubt_outside(errors: &mut [Row], squares: &[Row; 2], share: f64) {
        for row in errors {
            row.set(|lane| if squares[0][lane] > squares[1][lane] { share } else { 0.0 });
        }
    }
}

vectorized! {
    /// Past the radius a likelihood's surrogate goes on as a normal one does.
    fn continue_outside(logs: &mut [Row], squares: &[Row; 2], falls: bool, outside: &mut Row) {
        let fall = if falls { 0.5 } else { 0.0 };
        for row in logs {
            for lane in 0..LANES {
                let excess = squares[0][lane] - squares[1][lane];
                outside[lane] = if (excess > 0.0) & (row[lane] > outside[lane]) { row[lane] } else { outside[lane] };
                row[lane] -= fall * excess;
            }
        }
    }
}
