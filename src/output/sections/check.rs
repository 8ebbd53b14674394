//! The sections of `check`.

use itertools::Itertools;

use super::cells::{pivot, text};
use super::order_words;
use crate::format::{fixed, significant, with_error};
use crate::output::blocks::{Block, Table};
use crate::report::{Quantity, Record, Report, Standing, Status, agree, key_of};
use crate::verdict::Verdict;

fn verdict_word(verdict: Verdict, quantity: Quantity) -> String {
    if verdict == Verdict::Disagree && quantity == Quantity::Delta2Published {
        "refuted".into()
    } else {
        key_of(verdict)
    }
}

impl Report {
    pub(in crate::output) fn measurement_blocks(&self) -> Vec<Block<'_>> {
        let cells = |row: &Record| {
            let flag = row
                .verdict
                .filter(|verdict| *verdict != Verdict::Agree)
                .map_or(String::new(), |verdict| format!("{} ", verdict_word(verdict, row.quantity)));
            let (label, derived) = (row.quantity.label(), row.derived.map_or("–".into(), |value| fixed(value, 5)));
            match row.quantity {
                Quantity::Failures => vec![("no answer".into(), row.plain())],
                Quantity::Delta2Published | Quantity::ExpectDelta1 | Quantity::ExpectDelta2 => {
                    vec![(label, flag + &derived)]
                }
                _ => vec![
                    (format!("{label} derived"), derived),
                    (
                        format!("{label} measured"),
                        flag + &row
                            .value
                            .zip(row.error)
                            .map_or("–".into(), |(value, error)| with_error(value, error.max(1e-5))),
                    ),
                ],
            }
        };
        let is_shown = |row: &&Record| {
            !matches!(row.quantity, Quantity::Uniformity | Quantity::ExpectDelta1 | Quantity::ExpectDelta2)
                || (row.quantity != Quantity::Uniformity && row.verdict != Some(Verdict::Agree))
        };
        let tests = |row: &Record| {
            vec![
                ("p-value of uniform H".into(), row.value.map_or("–".into(), |p| significant(p, 2))),
                ("verdict".into(), text(row.verdict.map(key_of))),
            ]
        };
        let places = self.places();
        vec![
            pivot(
                &places.headings(),
                places.sorted(self.results.iter().filter(is_shown)),
                |row| places.labels(row),
                cells,
            )
            .captioned("terms", "The terms of the coverage expansion, as derived and as measured from coverage"),
            pivot(
                &[places.headings(), vec!["n"]].concat(),
                places.sorted(self.of(|quantity| quantity == Quantity::Uniformity)),
                |row| [places.labels(row), vec![text(row.n)]].concat(),
                tests,
            )
            .captioned("uniformity", "Tests that H is uniform at the true value"),
        ]
    }

    /// One row for each interest and candidate, with the worst verdict over the points.
    pub(in crate::output) fn verdict_blocks(&self) -> Vec<Block<'_>> {
        let judged = || self.results.iter().filter(|row| row.verdict.is_some());
        let (quantities, places) = (judged().map(|row| row.quantity).unique().collect_vec(), self.places());
        let row = |standing: &Standing| {
            let own = || {
                judged().filter(|row| {
                    row.candidate.as_ref() == Some(&standing.candidate)
                        && row.parameter == standing.parameter
                        && agree(&standing.point, &row.point)
                })
            };
            let worst = |quantity: &Quantity| {
                text(
                    own()
                        .filter(|row| row.quantity == *quantity)
                        .filter_map(|row| row.verdict)
                        .max()
                        .map(|verdict| verdict_word(verdict, *quantity)),
                )
            };
            let hidden = own()
                .filter(|row| row.quantity != Quantity::Delta2Published)
                .filter_map(|row| row.could_hide)
                .reduce(f64::max);
            let last = [
                own().filter_map(|row| row.route).map(key_of).unique().join(", "),
                text(hidden.map(|size| significant(size, 1))),
            ];
            [text(standing.parameter.as_ref()), standing.candidate.clone()]
                .into_iter()
                .chain(places.combination(&standing.point))
                .chain([order_words(standing.matching).into()])
                .chain(quantities.iter().map(worst))
                .chain(last)
                .collect()
        };
        let header = ["interest", "candidate"]
            .into_iter()
            .chain(places.swept())
            .chain(["matching"])
            .map(String::from)
            .chain(quantities.iter().map(|quantity| quantity.label()))
            .chain(["route".into(), "could hide".into()]);
        let standings = self.candidates.iter().sorted_by_key(|own| places.order(&own.parameter, Some(&own.candidate)));
        let table = Table::new(header.collect(), standings.map(row).collect(), 3 + self.inputs.sweep.len());
        vec![table.captioned("verdicts", "The worst verdict on each term over the points")]
    }

    /// The verdict of `check`, in a sentence or two.
    pub(in crate::output) fn conclusion(&self) -> String {
        let with = |verdict: Verdict, published: bool| {
            let rows = self
                .results
                .iter()
                .filter(|row| row.verdict == Some(verdict) && (row.quantity == Quantity::Delta2Published) == published)
                .filter_map(|row| row.candidate.as_ref());
            rows.chain(
                self.comparisons
                    .iter()
                    .filter(|comparison| comparison.verdict == verdict && !published)
                    .filter_map(|comparison| comparison.candidate.as_ref()),
            )
            .unique()
            .collect_vec()
        };
        let main = match self.status {
            Status::Done if self.of(|quantity| quantity != Quantity::Uniformity).next().is_none() => {
                "Confirmed: the measured coverage agrees with exactness.".into()
            }
            Status::Done => "Confirmed: every derived Δ agrees with measured coverage.".into(),
            Status::Inconclusive if with(Verdict::Inconclusive, false).is_empty() => {
                "The check is inconclusive.".into()
            }
            Status::Inconclusive => {
                format!("The check is inconclusive for {}.", with(Verdict::Inconclusive, false).iter().join(", "))
            }
            Status::Refuted => {
                format!("Refuted: a formula disagrees for {}.", with(Verdict::Disagree, false).iter().join(", "))
            }
        };
        match with(Verdict::Disagree, true).len() {
            0 => main,
            count => {
                let all = self.candidates.iter().unique_by(|standing| &standing.candidate).count();
                format!("{main} The published Δ2 is refuted for {count} of {all} candidates.")
            }
        }
    }
}
