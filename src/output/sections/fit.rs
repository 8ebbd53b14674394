//! The table of `fit`.

use itertools::Itertools;

use super::cells::{percent, pivot, text};
use crate::evidence::{Layout, ends};
use crate::format::significant;
use crate::output::blocks::Block;
use crate::report::{Quantity, Record, Report};

impl Report {
    pub(super) fn fit_blocks(&self) -> Vec<Block<'_>> {
        let quantile = |row: &Record, level: f64| {
            self.rows(Quantity::Quantile, row.candidate.as_deref())
                .find(|other| other.parameter == row.parameter && other.level == Some(level))
                .map_or(f64::NAN, |other| {
                    other.value.unwrap_or(if other.is_infinite() {
                        f64::INFINITY.copysign(level - 0.5)
                    } else {
                        f64::NAN
                    })
                })
        };
        let cells = |row: &Record| {
            let intervals = Layout::intervals(&self.inputs.levels)
                .into_iter()
                .map(|level| (level, ends(level).map(|end| quantile(row, end))))
                .collect_vec();
            // Enough digits to tell an interval's ends apart.
            let narrow = intervals
                .last()
                .map(|(_, [low, high])| (low.abs() / (high - low)).log10())
                .filter(|digits| digits.is_finite());
            let digits = (narrow.unwrap_or(0.0).max(0.0) as usize + 5).min(16);
            let show = |value: f64| if value.is_nan() { "–".into() } else { significant(value, digits) };
            let columns = intervals.iter().map(|(level, [low, high])| {
                (format!("{} interval", percent(*level)), format!("({}, {})", show(*low), show(*high)))
            });
            match row.quantity {
                Quantity::Cdf => vec![(format!("H({})", text(row.theta)), row.plain())],
                _ => [("median".into(), show(row.value.unwrap_or(f64::NAN)))].into_iter().chain(columns).collect(),
            }
        };
        let maxima = self
            .of(|quantity| quantity == Quantity::Mle)
            .map(|row| {
                format!(
                    "{} = {}",
                    text(row.parameter.as_ref()),
                    row.value.map_or("–".into(), |value| significant(value, 10))
                )
            })
            .join(", ");
        let rows = self
            .results
            .iter()
            .filter(|row| row.quantity == Quantity::Cdf || row.level == Some(0.5))
            .sorted_by_key(|row| self.inputs.at.get_index_of(row.parameter.as_deref().unwrap_or_default()));
        let table = pivot(
            &["parameter", "candidate"],
            rows,
            |row| vec![text(row.parameter.as_ref()), text(row.candidate.as_ref())],
            cells,
        );
        (!maxima.is_empty()).then(|| Block::Text(format!("MLE: {maxima}"))).into_iter().chain([table]).collect()
    }
}
