//! Counts and exact sums over replicates, and the figures that follow from them.

use std::ops::AddAssign;

use itertools::Itertools;
use num_bigint::BigInt;
use num_traits::{Float, ToPrimitive, Zero};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::failure::{Cause, EXAMINED};
use super::{Cell, Failures};
use crate::expr::Rational;
use crate::numeric::lanes::{how_many, vectorized};
use crate::numeric::{LANES, Row};

/// What `simulate` computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Measure {
    /// One- and two-sided coverage.
    Coverage,
    /// The mean length of each interval.
    Length,
    /// The mean absolute error of the median.
    Median,
}

/// A figure for one candidate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Figure {
    OneSided(f64),
    TwoSided(f64),
    Length(f64),
    MedianError,
    Failures,
    AtBoundary,
    Uncalibrated,
}

impl Figure {
    pub fn is_coverage(self) -> bool {
        matches!(self, Self::OneSided(_) | Self::TwoSided(_))
    }

    /// The size of what one data set adds to a figure with this value.
    pub fn scale(self, value: f64) -> f64 {
        if self.is_coverage() { 1.0 } else { value.abs() }
    }
}

/// Which levels are counted and solved for.
#[derive(Clone)]
pub struct Layout {
    pub figures: Vec<Figure>,
    pub counted: Vec<f64>,
    pub solved: Vec<f64>,
}

fn rounded(level: f64) -> f64 {
    (level * 1e14).round() / 1e14
}

/// The one-sided levels at the ends of an equal-tailed interval.
pub fn ends(level: f64) -> [f64; 2] {
    [rounded((1.0 - level) / 2.0), rounded((1.0 + level) / 2.0)]
}

impl Layout {
    /// Each level but 0.5 is also an end of an equal-tailed interval.
    pub fn intervals(levels: &[f64]) -> Vec<f64> {
        levels
            .iter()
            .map(|level| rounded((1.0 - 2.0 * level).abs()))
            .filter(|level| *level > 0.0)
            .sorted_by(|a, b| b.total_cmp(a))
            .dedup()
            .collect()
    }

    pub fn new(levels: &[f64], measures: &[Measure]) -> Self {
        let intervals = Self::intervals(levels);
        let figures = |measure: &Measure| match measure {
            Measure::Coverage => levels
                .iter()
                .copied()
                .map(Figure::OneSided)
                .chain(intervals.iter().copied().map(Figure::TwoSided))
                .collect(),
            Measure::Length => intervals.iter().copied().map(Figure::Length).collect(),
            Measure::Median => vec![Figure::MedianError],
        };
        let figures = measures.iter().flat_map(figures).collect_vec();
        let needed =
            |pick: fn(&Figure) -> Vec<f64>| figures.iter().flat_map(pick).sorted_by(f64::total_cmp).dedup().collect();
        let counted = needed(|figure| match figure {
            Figure::OneSided(level) => vec![*level],
            Figure::TwoSided(level) => ends(*level).to_vec(),
            _ => vec![],
        });
        let solved = needed(|figure| match figure {
            Figure::Length(level) => ends(*level).to_vec(),
            Figure::MedianError => vec![0.5],
            _ => vec![],
        });
        Self { figures, counted, solved }
    }

    /// The figures that are means of a difference of quantiles, or of the median and θ0.
    pub fn averaged(&self) -> impl Iterator<Item = Figure> {
        self.figures.iter().copied().filter(|figure| matches!(figure, Figure::Length(_) | Figure::MedianError))
    }

    /// That difference, from one slot's quantiles.
    #[inline(always)]
    pub fn difference(&self, figure: Figure, quantiles: &[Row], truth: f64) -> Row {
        let at = |level: f64| &quantiles[position(&self.solved, level)];
        let (low, high) = if let Figure::Length(level) = figure {
            (at(ends(level)[0]), at(ends(level)[1]))
        } else {
            (&Row::splat(truth), at(0.5))
        };
        Row::from_fn(|lane| high[lane] - low[lane])
    }

    /// A coverage, from a value for each counted level.
    pub fn coverage(&self, figure: Figure, counted: impl Fn(usize) -> f64) -> Option<f64> {
        let at = |level: f64| counted(position(&self.counted, level));
        match figure {
            Figure::OneSided(level) => Some(at(level)),
            Figure::TwoSided(level) => Some(at(ends(level)[1]) - at(ends(level)[0])),
            _ => None,
        }
    }
}

fn position(levels: &[f64], level: f64) -> usize {
    levels.iter().position(|own| *own == level).expect("the layout holds every level that it needs")
}

/// A sum of floating-point numbers with no rounding, so that the order of adding cannot matter. Its unit is 2^−`UNIT`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(into = "String", try_from = "String")]
#[schemars(with = "String")]
pub struct ExactSum(BigInt);

const UNIT: usize = 1075;

impl ExactSum {
    fn of(value: f64) -> Self {
        let (mantissa, exponent, sign) = value.integer_decode();
        Self((BigInt::from(mantissa) << (i32::from(exponent) + UNIT as i32)) * sign)
    }

    fn ratio(&self) -> Rational {
        Rational::new_raw(self.0.clone(), BigInt::from(1) << UNIT)
    }
}

impl From<ExactSum> for String {
    fn from(sum: ExactSum) -> Self {
        let zeros = sum.0.trailing_zeros().unwrap_or(UNIT as u64);
        format!("{}p{}", sum.0 >> zeros, zeros as i64 - UNIT as i64)
    }
}

impl TryFrom<String> for ExactSum {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        let parse = || {
            let (mantissa, exponent) = text.split_once('p').filter(|_| text.len() < 800)?;
            Some(Self(
                mantissa.parse::<BigInt>().ok()?
                    << u16::try_from(i32::from(exponent.parse::<i16>().ok()?) + UNIT as i32).ok()?,
            ))
        };
        parse().ok_or_else(|| format!("`{text}` is not an exact sum"))
    }
}

/// What some replicates gave for one candidate and parameter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    pub answered: u64,
    pub failures: u64,
    pub at_boundary: u64,
    /// The replicates in which a calibrated candidate kept its H.
    #[serde(default, skip_serializing_if = "Zero::is_zero")]
    pub uncalibrated: u64,
    /// For each counted level, the replicates with H(θ0) at most that.
    pub hits: Vec<u64>,
    /// For each averaged figure, the sum and the sum of squares. Null once a value was infinite.
    pub sums: Vec<Option<[ExactSum; 2]>>,
    /// The first replicates with no answer, by number, each with its cause.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<(u64, Cause)>,
}

impl AddAssign<&Tally> for Tally {
    fn add_assign(&mut self, other: &Self) {
        self.answered += other.answered;
        self.failures += other.failures;
        self.at_boundary += other.at_boundary;
        self.uncalibrated += other.uncalibrated;
        self.causes = self.causes.iter().merge(&other.causes).copied().take(EXAMINED).collect();
        self.hits.iter_mut().zip(&other.hits).for_each(|(own, more)| *own += more);
        for (own, more) in self.sums.iter_mut().zip(&other.sums) {
            *own = own
                .take()
                .zip(more.as_ref())
                .map(|([sum, squares], more)| [ExactSum(sum.0 + &more[0].0), ExactSum(squares.0 + &more[1].0)]);
        }
    }
}

impl Tally {
    pub fn empty(layout: &Layout) -> Self {
        Self {
            answered: 0,
            failures: 0,
            at_boundary: 0,
            uncalibrated: 0,
            hits: vec![0; layout.counted.len()],
            sums: vec![Some(Default::default()); layout.averaged().count()],
            causes: Vec::new(),
        }
    }

    /// The tally of the cell's last run, of `count` replicates.
    pub fn of(cell: &Cell, slot: usize, count: usize, truth: f64, layout: &Layout) -> Self {
        tally(cell, slot, count, truth, layout)
    }

    /// Whether the cause of a failure of the replicate with this number would be kept.
    pub fn wants_cause(&self, replicate: u64) -> bool {
        self.causes.get(EXAMINED - 1).is_none_or(|(last, _)| replicate < *last)
    }

    pub fn failing(&self) -> Failures {
        Failures {
            share: self.failures as f64 / (self.failures as f64 + self.answered as f64),
            causes: self.causes.iter().map(|(_, cause)| *cause).collect(),
        }
    }

    /// A figure's value and standard error, over the replicates that had an answer.
    pub fn figure(&self, figure: Figure, layout: &Layout) -> (f64, f64) {
        let count = self.answered as f64;
        if let Some(hits) = layout.coverage(figure, |index| self.hits[index] as f64) {
            // One hit and one miss are added, so that no error is 0.
            let share = (hits + 1.0) / (count + 2.0);
            return (hits / count, (share * (1.0 - share) / count).sqrt());
        }
        match (figure, layout.averaged().position(|own| own == figure).map(|index| &self.sums[index])) {
            (Figure::Failures, _) => (self.failures as f64, 0.0),
            (Figure::AtBoundary, _) => (self.at_boundary as f64, 0.0),
            (Figure::Uncalibrated, _) => (self.uncalibrated as f64, 0.0),
            (_, Some(Some(sums))) => {
                let [mean, square] = sums
                    .each_ref()
                    .map(|sum| if sum.0.is_zero() { 0.0 } else { sum.ratio().to_f64().unwrap_or(f64::NAN) } / count);
                let error = ((square - mean * mean).max(0.0) / (count - 1.0)).sqrt();
                // Among many replicates, so large an error means that a few of them make the mean.
                if count >= 400.0 && error > 0.25 * mean { (f64::NAN, f64::NAN) } else { (mean, error) }
            }
            _ => (f64::INFINITY, f64::NAN),
        }
    }
}

vectorized! {
    fn tally(cell: &Cell, slot: usize, count: usize, truth: f64, layout: &Layout) -> Tally {
        let mut tally = Tally::empty(layout);
        let mut sums = vec![[Row::ZERO; 2]; tally.sums.len()];
        for (batch, answers) in cell.answers.iter().enumerate() {
            let quantiles = &answers.quantiles[slot * layout.solved.len()..][..layout.solved.len()];
            // NaN marks a lane that is idle or lacks any part of its answer.
            let mut level = answers.below[slot];
            level[(count - batch * LANES).min(LANES)..].fill(f64::NAN);
            quantiles.iter().for_each(|quantile| level.update(|lane, level| if quantile[lane].is_nan() { f64::NAN } else { level }));
            tally.answered += how_many(|lane| !level[lane].is_nan());
            tally.at_boundary += u64::from(answers.at_boundary.count_ones());
            if answers.maps[slot].is_some() {
                tally.uncalibrated += (0..LANES).filter(|lane| answers.is_kept(slot, *lane) && !level[*lane].is_nan()).count() as u64;
            }
            for (hits, limit) in tally.hits.iter_mut().zip(&layout.counted) {
                *hits += how_many(|lane| level[lane] <= *limit);
            }
            for ([sum, squares], figure) in sums.iter_mut().zip(layout.averaged()) {
                let mut size = layout.difference(figure, quantiles, truth);
                size.update(|lane, size| if level[lane].is_nan() { 0.0 } else { size.abs() });
                sum.update(|lane, sum| sum + size[lane]);
                squares.update(|lane, sum| size[lane].mul_add(size[lane], sum));
            }
        }
        tally.failures = count as u64 - tally.answered;
        let exact = |rows: &[Row; 2]| Some(rows.map(|row| row.iter().sum::<f64>())).filter(|totals| totals[1].is_finite()).map(|totals| totals.map(ExactSum::of));
        tally.sums = sums.iter().map(exact).collect();
        tally
    }
}
