//! The sections of `derive` and `solve`.

use itertools::Itertools;

use super::cells::{pivot, text};
use super::{TERMS, order_words};
use crate::output::blocks::Block;
use crate::report::{Quantity, Record, Report};

impl Report {
    pub(in crate::output) fn formula_blocks(&self) -> Vec<Block<'_>> {
        let of = |candidate: Option<&String>| {
            Block::Formulas(self.formulas.iter().filter(|formula| formula.candidate.as_ref() == candidate).collect())
        };
        let candidates = self.candidates.iter().flat_map(|standing| {
            [
                Block::Heading(format!("{}: {}", standing.candidate, order_words(standing.matching))),
                Block::Text(standing.reason.clone()),
                of(Some(&standing.candidate)),
            ]
        });
        [of(None)].into_iter().chain(candidates).collect()
    }

    pub(super) fn value_blocks(&self) -> Vec<Block<'_>> {
        let (theta, cell) = (self.parameter(), |row: &Record| vec![(row.quantity.label(), row.plain())]);
        let position =
            |row: &&Record| self.inputs.candidates.iter().position(|name| row.candidate.as_ref() == Some(name));
        let mut blocks = Vec::new();
        if !self.results.is_empty() {
            blocks.push(Block::Heading("Values".into()));
            blocks.push(pivot(
                &[theta],
                self.results.iter().filter(|row| row.candidate.is_none()),
                |row| vec![text(row.theta)],
                cell,
            ));
            blocks.push(pivot(
                &["candidate", theta],
                self.of(|quantity| TERMS.contains(&quantity)).sorted_by_key(position),
                Self::candidate_and_point,
                cell,
            ));
        }
        blocks.extend(self.ranking_blocks());
        blocks
    }

    pub(in crate::output) fn ranking_blocks(&self) -> Vec<Block<'_>> {
        let sizes = self.of(|quantity| quantity == Quantity::NNeeded).collect_vec();
        let worst = |row: &&&Record| {
            sizes
                .iter()
                .filter(|other| other.candidate == row.candidate)
                .map(|other| other.value.unwrap_or(f64::MAX) as u64)
                .max()
        };
        let table = pivot(
            &["candidate"],
            sizes.iter().sorted_by_cached_key(worst).copied(),
            |row| vec![text(row.candidate.as_ref())],
            |row| {
                vec![(
                    format!("{} = {}", self.parameter(), text(row.theta)),
                    row.value.map_or("–".into(), |n| n.to_string()),
                )]
            },
        );
        let heading = Block::Heading(
            "The n from which one-sided 95% coverage is predicted within half a point, best first".into(),
        );
        if sizes.is_empty() { Vec::new() } else { vec![heading, table] }
    }

    pub(super) fn solution_blocks(&self) -> Vec<Block<'_>> {
        let (class, member): (Vec<_>, Vec<_>) = self
            .formulas
            .iter()
            .partition(|formula| matches!(formula.quantity, Quantity::Condition | Quantity::WeightRatio));
        let sentence = |note: &String| Block::Text(format!("{note}."));
        let mut blocks = vec![Block::Heading(format!("Solving {}", self.inputs.candidates.join(", ")))];
        blocks.extend(self.notes.iter().map(sentence).chain([Block::Formulas(class)]));
        if let Some(standing) = self.candidates.first() {
            blocks.extend([
                Block::Heading(format!("One member: {}", order_words(standing.matching))),
                Block::Text(standing.reason.clone()),
                Block::Formulas(member),
            ]);
        }
        blocks.push(pivot(
            &[self.parameter()],
            self.results.iter().filter(|row| row.theta.is_some()),
            |row| vec![text(row.theta)],
            |row| vec![(row.quantity.label(), row.plain())],
        ));
        blocks
    }
}
