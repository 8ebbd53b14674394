//! Lays each command's report out for reading.

mod cells;
mod check;
mod derive;
mod fit;
mod place;
mod simulate;
mod solve;
mod standing;

use cells::text;
use itertools::Itertools;

use super::blocks::Block;
use crate::error::quoted;
use crate::report::{CONTRADICTION, Command, Comparison, Coordinates, Quantity, Record, Report, describe_all};
use crate::theory::Order;
use crate::verdict::Verdict;

pub const TERMS: [Quantity; 7] = [
    Quantity::Delta1,
    Quantity::Delta2,
    Quantity::Delta2Published,
    Quantity::Delta3a,
    Quantity::Delta3b,
    Quantity::Shift,
    Quantity::Stretch,
];

pub fn order_words(order: Order) -> &'static str {
    match order {
        Order::Exact => "exact",
        Order::Second => "second order",
        Order::First => "first order",
        Order::None => "no matching",
        Order::Unknown => "unknown",
    }
}

fn with_interest(owner: &str, interest: &Option<String>) -> String {
    interest.as_ref().map_or(owner.into(), |interest| format!("{owner}, for {interest}"))
}

impl Comparison {
    pub(super) fn sentence(&self) -> String {
        self.sentence_at(&[&self.point])
    }

    fn sentence_at(&self, points: &[&Coordinates]) -> String {
        let outcome = ["holds", "cannot be checked", "DIFFERS"][self.verdict as usize];
        let owner = with_interest(self.candidate.as_deref().unwrap_or("model"), &self.parameter);
        let owner = if self.point.is_empty() { owner } else { format!("{owner}, at {}", describe_all(points)) };
        format!("{owner}: {} {outcome}: {}.", self.quantity.key(), self.reason)
    }
}

impl Report {
    /// The constants and the like, to follow the title.
    pub(super) fn subtitle(&self) -> Option<String> {
        let inputs = &self.inputs;
        let values = inputs.set.iter().chain(&inputs.stat).map(|(name, value)| format!("{name} = {value}"));
        let run = match self.command {
            Command::Simulate if inputs.exact == Some(true) => {
                Some("by integration or summation; ± is the estimated error".into())
            }
            Command::Simulate => Some(format!(
                "{} replicates a cell, seed {}; ± is one standard error",
                text(inputs.reps),
                text(inputs.seed)
            )),
            Command::Fit => Some(format!("n = {}", text(inputs.n.first()))),
            _ => None,
        };
        Some(values.chain(run).join(", ")).filter(|line| !line.is_empty())
    }

    pub(super) fn blocks(&self) -> Vec<Block<'_>> {
        let mut blocks = match self.command {
            Command::Derive => [self.formula_blocks(), self.value_blocks()].into_iter().flatten().collect(),
            Command::Check => [self.definition_blocks(), self.measurement_blocks(), self.verdict_blocks()]
                .into_iter()
                .flatten()
                .collect(),
            Command::Solve => self.solution_blocks(),
            Command::Simulate => self.simulation_blocks(),
            Command::Fit => self.fit_blocks(),
        };
        blocks.extend(self.comparison_blocks());
        blocks.extend(
            (self
                .notes
                .iter()
                .filter(|note| self.command != Command::Solve && !note.starts_with(CONTRADICTION))
                .cloned())
            .chain(self.further_reasons())
            .map(|note| Block::Text(format!("Note: {note}."))),
        );
        blocks.extend((self.command == Command::Check).then(|| Block::Text(self.conclusion())));
        blocks.retain(|block| !matches!(block, Block::Table(table) if table.rows.is_empty()));
        blocks
    }

    /// Why rows have no value or no verdict, unless a note speaks of that reason or of that candidate.
    pub(super) fn further_reasons(&self) -> Vec<String> {
        let is_noted = |words: &str| self.notes.iter().any(|note| note.contains(words));
        let mut rows = indexmap::IndexMap::<&String, Vec<&Record>>::new();
        for row in self.results.iter().filter(|row| !row.is_infinite()) {
            let is_named = || row.candidate.as_ref().is_some_and(|name| is_noted(&format!("`{name}`")));
            if let Some(reason) = row.reason.as_ref().filter(|reason| !is_noted(reason) && !is_named()) {
                rows.entry(reason).or_default().push(row);
            }
        }
        let sentence = |(reason, rows): (&String, Vec<&Record>)| {
            let labels = rows.iter().map(|row| row.quantity.label()).unique().join(", ");
            let names = quoted(rows.iter().filter_map(|row| row.candidate.as_ref()).unique());
            format!("{labels}{}{names}: {reason}", if names.is_empty() { "" } else { " of " })
        };
        rows.into_iter().map(sentence).collect()
    }

    fn of(&self, wanted: impl Fn(Quantity) -> bool) -> impl Iterator<Item = &Record> {
        self.results.iter().filter(move |row| wanted(row.quantity))
    }

    /// What each interest that the report speaks of stands for.
    pub(super) fn definition_blocks(&self) -> Vec<Block<'_>> {
        self.used_definitions().map(|(name, value)| Block::Definition(*name, value)).collect()
    }

    pub(super) fn comparison_blocks(&self) -> Vec<Block<'_>> {
        let is_expected = |quantity: Quantity| matches!(quantity, Quantity::ExpectDelta1 | Quantity::ExpectDelta2);
        let (shown, saved): (Vec<_>, Vec<_>) = self
            .comparisons
            .iter()
            .partition(|comparison| comparison.verdict != Verdict::Agree || is_expected(comparison.quantity));
        let alike = standing::grouped(shown.into_iter(), |own| {
            (own.candidate.clone(), own.quantity, own.parameter.clone(), own.reason.clone())
        });
        alike
            .into_iter()
            .map(|alike| alike[0].sentence_at(&alike.iter().map(|own| &own.point).collect_vec()))
            .map(Block::Text)
            .chain((!saved.is_empty()).then(|| Block::Text(format!("{} saved formulas hold.", saved.len()))))
            .collect()
    }
}
