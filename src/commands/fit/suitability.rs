//! Tests that the data suit the model: at the MLE, the recovered noise must follow its law.

use itertools::Itertools;

use super::noise::{Noise, Rows};
use super::sample::Data;
use crate::expr::Name;
use crate::format::significant;
use crate::model::{Family, Frame};
use crate::numeric::normality::{self, Scores, Test};
use crate::report::CONTRADICTION;

/// The chance of a false alarm, which all the tests share equally.
const LEVEL: f64 = 0.001;
/// Larger data are thinned to this many rows.
const MAX_ROWS: usize = 100_000;
/// The most departures that are named.
const NAMED: usize = 3;

/// A departure explains those of a later kind in the same noise.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Outlier,
    Plain,
    Shape,
    Vague,
}

/// A test, and what to say if it fails.
struct Departure {
    noise: usize,
    kind: Kind,
    p: f64,
    words: String,
}

/// What must be said of the data, given a point near the MLE.
pub fn remarks(data: &Data, frame: &Frame, point: &[f64]) -> Vec<String> {
    let (equation, width) = (data.equation, data.equation.columns.len());
    let rows = Rows { raw: &data.observed().thinned(MAX_ROWS), ..data.at(frame, point) };
    let covariates = equation.covariates_in_law().into_iter().map(|name| (name, rows.values(&[name.into()]))).collect();
    // Thinning has renumbered the rows, so one is found again by its values.
    let place = |row: usize| {
        let is_same = |own: &[f64]| own.iter().zip(&rows.raw[row * width..]).all(|(a, b)| a.to_bits() == b.to_bits());
        let found = data.observed().raw.chunks(width).position(is_same).filter(|_| !equation.of_statistics);
        found.map_or("these statistics".into(), |row| data.rows.describe(row))
    };
    let examiner = Examiner { noises: &rows.noises(), covariates, parameters: point.len(), place: &place };
    let mut departures = (0..examiner.noises.len()).flat_map(|noise| examiner.departures(noise)).collect_vec();
    departures.retain(|own| !own.p.is_nan());
    let limit = LEVEL / departures.len() as f64;
    departures.retain(|own| own.p < limit);
    let is_explained =
        |own: &&Departure| departures.iter().any(|other| other.noise == own.noise && other.kind < own.kind);
    let ways = departures.iter().filter(|own| !is_explained(own)).take(NAMED).map(|own| &own.words).join("; ");
    let contradiction =
        (!ways.is_empty()).then(|| format!("{CONTRADICTION} (p < {LEVEL}), so its intervals may mislead: {ways}"));
    contradiction.into_iter().chain(single_trials(&rows)).collect()
}

/// A few zeros and ones are likely enough as counts out of many, so no test can tell that they were meant as single trials.
fn single_trials(rows: &Rows) -> Option<String> {
    rows.equation.system.columns.iter().find_map(|column| {
        let size = &column.draw.as_ref().filter(|draw| draw.family == Family::Binomial)?.shapes[0];
        let (counts, trials) = (rows.values(&[column.name.into()]), size.value(&rows.known));
        (trials > 1.0 && counts.len() > 1 && counts.iter().copied().fold(0.0, f64::max) == 1.0).then(|| {
            let remedy = size.as_name().map_or("write binomial(1, …)".into(), |name| format!("set {name}=1"));
            format!(
                "every `{}` is 0 or 1, and is read as a count out of {trials}; for single trials, {remedy}",
                column.name
            )
        })
    })
}

struct Examiner<'a> {
    noises: &'a [Noise],
    covariates: Vec<(Name, Vec<f64>)>,
    parameters: usize,
    /// Where a row stands in the data.
    place: &'a dyn Fn(usize) -> String,
}

impl Examiner<'_> {
    fn departures(&self, noise: usize) -> Vec<Departure> {
        let own @ Noise { name, is_count, is_capped, .. } = &self.noises[noise];
        let kept = own.scores.iter().positions(|score| score.is_finite()).collect_vec();
        let within = |values: &[f64]| kept.iter().map(|row| values[*row]).collect_vec();
        let values = within(&own.scores);
        let Some(farthest) = values.iter().position_max_by(|a, b| a.abs().total_cmp(&b.abs())) else {
            return Vec::new();
        };
        let (scores, mut departures) = (Scores::new(&values, self.parameters), Vec::new());
        let mut add = |kind: Kind, test: Test, words: &dyn Fn(f64) -> String| {
            departures.push(Departure { noise, kind, p: test.p, words: format!("{name} {}", words(test.value)) });
        };
        let (short, least) = (|value: f64| significant(value, 2), if *is_capped { "at least " } else { "" });

        add(Kind::Plain, scores.centre(), &|mean| {
            format!("is off centre by {least}{} standard deviations", short(mean.abs()))
        });
        add(Kind::Plain, scores.spread(), &|sd| match (*is_count, sd > 1.0) {
            (true, true) => "is overdispersed".into(),
            (true, false) => "is underdispersed".into(),
            (false, true) => {
                format!("has a spread {least}{} times too large", significant(sd, if sd < 1.5 { 3 } else { 2 }))
            }
            (false, false) if sd < 1e-9 => "does not vary".into(),
            (false, false) => format!("has only {}% of its due spread", short(100.0 * sd)),
        });
        let cells = merged(&own.frequencies);
        add(Kind::Plain, normality::frequencies(&cells.iter().map(|cell| cell.1).collect_vec()), &|_| {
            worst_cell(&cells)
        });
        for other in &self.noises[noise + 1..] {
            let words = |r: f64| format!("depends on {} (correlation {})", other.name, short(r));
            add(Kind::Plain, scores.correlation(&within(&other.scores)), &words);
        }
        for (covariate, values) in self.covariates.iter().map(|(name, values)| (name, within(values))) {
            let way = |r: f64, words: [&'static str; 2]| words[usize::from(r > 0.0)];
            add(Kind::Plain, scores.correlation(&values), &|r| {
                format!("{} with `{covariate}`", way(r, ["falls", "rises"]))
            });
            add(Kind::Plain, scores.curvature(&values), &|_| format!("follows a curve in `{covariate}`"));
            let words = |r: f64| format!("has a spread that {} with `{covariate}`", way(r, ["shrinks", "grows"]));
            add(Kind::Plain, scores.spread_trend(&values), &words);
        }
        // A row is to blame only if it stands apart from the rest.
        let is_apart =
            values.iter().filter(|score| score.abs() > values[farthest].abs() / 2.0).count() <= 1 + values.len() / 1000;
        let kind = if is_apart && values.len() > 2 { Kind::Outlier } else { Kind::Shape };
        let extreme = scores.extreme(values[farthest]);
        let place = if extreme.p < LEVEL { (self.place)(kept[farthest]) } else { String::new() };
        add(kind, extreme, &|_| format!("is too far out in {place}"));
        add(Kind::Shape, scores.skewness(), &|skewness| {
            format!("is skewed to the {} of its law", if skewness > 0.0 { "right" } else { "left" })
        });
        add(Kind::Shape, scores.kurtosis(), &|excess| {
            if excess > 0.0 { "has tails that are too heavy" } else { "is too flat, or has two modes" }.into()
        });
        let (distance, tied) = (scores.distance(), scores.tied_share());
        match tied >= distance.value && tied * values.len() as f64 > 2.5 {
            true => add(Kind::Plain, distance, &|_| {
                format!("has too many ties: {}% of its values are equal", short(100.0 * tied))
            }),
            false => {
                add(Kind::Vague, distance, &|gap| format!("has a distribution function that is off by {}", short(gap)))
            }
        }
        departures
    }
}

/// A range of counts in words, with how often it was seen and is expected.
type Cell = (String, (f64, f64));

/// Joins neighbours until each is expected often enough for the test.
fn merged(frequencies: &[(f64, f64)]) -> Vec<Cell> {
    const LEAST: f64 = 4.0;
    let total = |cells: &[(f64, f64)]| cells.iter().fold((0.0, 0.0), |sum, own| (sum.0 + own.0, sum.1 + own.1));
    let (mut cells, mut first) = (Vec::new(), 0);
    for last in 0..frequencies.len() {
        let own = total(&frequencies[first..=last]);
        if last + 1 == frequencies.len() {
            cells.push((format!("{first} or more"), own));
        } else if own.1 >= LEAST && total(&frequencies[last + 1..]).1 >= LEAST {
            cells.push((if first == last { first.to_string() } else { format!("from {first} to {last}") }, own));
            first = last + 1;
        }
    }
    cells
}

fn worst_cell(cells: &[Cell]) -> String {
    let gap = |(_, (seen, expected)): &&Cell| (seen.sqrt() - expected.sqrt()).abs();
    cells.iter().max_by(|a, b| gap(a).total_cmp(&gap(b))).map_or(String::new(), |(counts, (seen, expected))| {
        format!("is {counts} in {seen} rows, where {} are expected", expected.round())
    })
}
