//! The table of `fit`.

use itertools::Itertools;

use super::cells::{percent, pivot, text};
use crate::evidence::{Layout, ends};
use crate::format::{fixed, significant};
use crate::output::blocks::Block;
use crate::report::{CONTRADICTION, Quantity, Record, Report};

/// A quantile's error is shown once it is this share of the narrowest interval's width.
const NOTABLE: f64 = 1e-4;

fn shown(value: f64, digits: usize) -> String {
    if value.is_nan() { "–".into() } else { significant(value, digits) }
}

/// Whether two rows are about one interest, at the same constants.
fn are_akin(row: &Record, other: &Record) -> bool {
    row.point.values().eq(other.point.values()) && row.parameter == other.parameter
}

impl Report {
    /// With several parameters or interests, their maxima are a column of the table.
    pub(super) fn fit_blocks(&self) -> Vec<Block<'_>> {
        let maxima = self.of(|quantity| quantity == Quantity::Mle).collect_vec();
        let (is_several, places) = (maxima.len() > 1 || !self.inputs.sweep.is_empty(), self.places());
        let position = |row: &Record| maxima.iter().position(|top| are_akin(top, row));
        let is_median = |row: &Record| row.quantity == Quantity::Quantile && row.level == Some(0.5);
        let medians =
            |row: &Record| self.results.iter().filter(|other| is_median(other) && are_akin(other, row)).collect_vec();
        let labels = |row: &Record| {
            let digits = medians(row).into_iter().map(|median| self.digits(median)).max().unwrap_or(0).max(6);
            let top = position(row).filter(|_| is_several).map(|index| maxima[index].value.unwrap_or(f64::NAN));
            let own =
                [text(row.parameter.as_ref()), text(top.map(|top| shown(top, digits))), text(row.candidate.as_ref())];
            [places.combination(&row.point), own.into()].concat()
        };
        let cells = |row: &Record| match row.quantity {
            Quantity::Mle => Vec::new(),
            Quantity::Cdf => vec![(format!("H({})", text(row.theta)), row.plain())],
            _ => self.quantile_cells(row),
        };
        let is_shown = |row: &&Record| match row.quantity {
            Quantity::Mle => is_several && medians(row).is_empty(),
            quantity => quantity == Quantity::Cdf || is_median(row),
        };
        let rows = self.results.iter().filter(is_shown).sorted_by_cached_key(|row| position(row));
        let lone = maxima.first().filter(|_| !is_several).map(|top| {
            Block::Text(format!("MLE: {} = {}", text(top.parameter.as_ref()), shown(top.value.unwrap_or(f64::NAN), 10)))
        });
        let table = pivot(&places.swept().chain(["parameter", "MLE", "candidate"]).collect_vec(), rows, labels, cells)
            .captioned("intervals", "Medians and intervals");
        let contradictions = self.notes.iter().filter(|note| note.starts_with(CONTRADICTION));
        let warnings = contradictions.map(|note| Block::Text(format!("Warning: {note}.")));
        self.definition_blocks()
            .into_iter()
            .chain(warnings)
            .chain(lone)
            .chain([table])
            .chain(self.forecast_blocks(is_several))
            .collect()
    }

    fn forecast_blocks(&self, is_several: bool) -> Vec<Block<'_>> {
        let order = |row: &&Record| self.of(|own| own == Quantity::Mle).position(|top| are_akin(top, row));
        let places = self.places();
        let names = places.swept().chain(["parameter", "candidate"]).collect_vec();
        let rows = self.of(|quantity| quantity == Quantity::PredictedError).sorted_by_cached_key(order).collect_vec();
        let labels = |row: &Record| {
            let own = vec![text(row.parameter.as_ref().filter(|_| is_several)), text(row.candidate.as_ref())];
            [places.combination(&row.point), own].concat()
        };
        let cells =
            |row: &Record| vec![(text(row.level.map(percent)), text(row.value.map(|own| fixed(100.0 * own, 2))))];
        let heading =
            "Coverage of each upper bound less its level, in points, as the expansion predicts at this n and MLE";
        match rows.is_empty() {
            true => Vec::new(),
            false => vec![pivot(&names, rows.into_iter(), labels, cells).headed("predicted_error", heading)],
        }
    }

    /// The rows of the distribution that has this median.
    fn quantiles<'a>(&'a self, median: &'a Record) -> impl Iterator<Item = &'a Record> {
        self.rows(Quantity::Quantile, median.candidate.as_deref()).filter(|row| are_akin(row, median))
    }

    /// Each level with its ends, from the widest.
    fn intervals(&self, median: &Record) -> Vec<(f64, [f64; 2])> {
        let quantile = |level: f64| {
            let row = self.quantiles(median).find(|row| row.level == Some(level))?;
            row.value.or(row.is_infinite().then(|| f64::INFINITY.copysign(level - 0.5)))
        };
        let interval = |level: f64| (level, ends(level).map(|end| quantile(end).unwrap_or(f64::NAN)));
        Layout::intervals(&self.inputs.levels).into_iter().map(interval).collect()
    }

    /// Enough to tell an interval's ends apart.
    fn digits(&self, median: &Record) -> usize {
        let narrow = self.intervals(median).last().map(|(_, [low, high])| (low.abs() / (high - low)).log10());
        (narrow.filter(|digits| digits.is_finite()).unwrap_or(0.0).max(0.0) as usize + 5).min(16)
    }

    fn quantile_cells(&self, median: &Record) -> Vec<(String, String)> {
        let (intervals, digits) = (self.intervals(median), self.digits(median));
        let columns = intervals.iter().map(|(level, [low, high])| {
            (format!("{} interval", percent(*level)), format!("({}, {})", shown(*low, digits), shown(*high, digits)))
        });
        let width = intervals.last().map_or(median.value.unwrap_or(0.0).abs(), |(_, [low, high])| high - low);
        let error = self.quantiles(median).filter_map(|row| row.error).reduce(f64::max);
        let error = error.filter(|error| self.inputs.at.len() > 1 && *error > NOTABLE * width);
        [("median".into(), shown(median.value.unwrap_or(f64::NAN), digits))]
            .into_iter()
            .chain(columns)
            .chain([("largest error".into(), text(error.map(|error| significant(error, 2))))])
            .collect()
    }
}
