//! The sections of `simulate`.

use itertools::Itertools;

use super::cells::{percent, pivot, text};
use crate::output::blocks::Block;
use crate::report::{Quantity, Record, Report};

impl Report {
    /// As the paper has it: a column for each n. With one n, a column for each level.
    pub(in crate::output) fn simulation_blocks(&self) -> Vec<Block<'_>> {
        let titles = [
            (Quantity::OneSided, "One-sided coverage"),
            (Quantity::TwoSided, "Two-sided coverage"),
            (Quantity::Length, "Mean length"),
            (Quantity::MedianError, "Mean absolute error of the median"),
            (Quantity::Failures, "Data sets with no answer"),
            (Quantity::AtBoundary, "Data sets with the maximum at an end of the range"),
        ];
        let (by_size, theta) =
            (self.inputs.n.len() > 1, if self.inputs.at.len() > 1 { "true value" } else { self.parameter() });
        let level = |row: &Record| {
            text(
                row.level
                    .map(|level| if row.quantity == Quantity::OneSided { level.to_string() } else { percent(level) }),
            )
        };
        let section = |(quantity, title): (Quantity, &str)| {
            let is_count = matches!(quantity, Quantity::Failures | Quantity::AtBoundary);
            let rows = self.of(|own| own == quantity).filter(|row| !is_count || row.value != Some(0.0)).collect_vec();
            let first_use = |key: fn(&Record) -> (Option<&String>, Option<u64>)| {
                let order: indexmap::IndexSet<_> = rows.iter().map(|row| key(row)).collect();
                move |row: &Record| order.get_index_of(&key(row))
            };
            let (by_level, by_point) = (
                first_use(|row| (None, row.level.map(f64::to_bits))),
                first_use(|row| (row.parameter.as_ref(), row.theta.map(f64::to_bits))),
            );
            let sorted =
                rows.iter().copied().sorted_by_cached_key(|row| (by_size.then(|| by_level(row)), by_point(row)));
            let labels = |row: &Record| {
                vec![
                    if by_size { level(row) } else { String::new() },
                    text(row.parameter.as_ref()),
                    text(row.theta),
                    text(row.candidate.as_ref()),
                ]
            };
            let cell = |row: &Record| {
                vec![(
                    if by_size || row.level.is_none() { format!("n = {}", text(row.n)) } else { level(row) },
                    row.measured(),
                )]
            };
            let title = if by_size { title.into() } else { format!("{title}, n = {}", text(self.inputs.n.first())) };
            if rows.is_empty() {
                Vec::new()
            } else {
                vec![Block::Heading(title), pivot(&["level", "parameter", theta, "candidate"], sorted, labels, cell)]
            }
        };
        titles.into_iter().flat_map(section).collect()
    }
}
