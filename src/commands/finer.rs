//! The Δs between a report's points, so that a plot has curves.

use itertools::Itertools;

use super::Derivation;
use super::page::around;
use crate::model::Settings;
use crate::report::{Coordinates, Report};

impl Derivation {
    /// Derives along a parameter, through each of these values of the other names. None if the report has enough
    /// points, or `along` is a constant, of which each value takes a derivation.
    pub(crate) fn finer(&self, report: &Report, along: &str, through: &[Coordinates]) -> Option<Report> {
        let (frame, index) = (&self.model.frame, report.inputs.at.get_index_of(along)?);
        let count = if report.formulas.iter().all(|formula| formula.closed_form) { 81 } else { 17 };
        let values = report.inputs.at[index].clone();
        let (low, high) = values.iter().copied().minmax().into_option().filter(|_| values.len() < count / 2)?;
        let Settings { at, set, .. } = &self.settings;
        let is_asked = if index == 0 { !at.is_empty() } else { set.iter().any(|(name, _)| name == along) };
        let grid = match is_asked && low < high {
            true => (0..count).map(|step| low + (high - low) * step as f64 / (count - 1) as f64).collect(),
            false => around(&values, frame.parameters.get(index)?.range, count),
        };
        let lists = through[0].keys().map(|name| (name.as_str(), through.iter().map(|own| own[name]).collect_vec()));
        let mut settings = Settings { candidates: report.inputs.candidates.clone(), ..self.settings.clone() };
        for (name, values) in lists.chain([(along, grid)]) {
            if name == report.parameter() {
                settings.at = values;
            } else {
                settings.set.retain(|(own, _)| own != name);
                settings.set.push((name.into(), values.iter().map(|value| format!("{value:e},")).join("")));
            }
        }
        self.with(settings).ok()?.derive(report.inputs.order?).ok()
    }
}
