//! Lays each command's report out for reading.

use itertools::Itertools;

use super::blocks::{Block, Table};
use crate::error::quoted;
use crate::evidence::{Layout, ends};
use crate::format::{fixed, significant, with_error};
use crate::report::{Command, Comparison, Quantity, Record, Report, Standing, Status, key_of};
use crate::theory::Order;
use crate::verdict::Verdict;

pub const TERMS: [Quantity; 5] =
    [Quantity::Delta1, Quantity::Delta2, Quantity::Delta2Published, Quantity::Delta3a, Quantity::Delta3b];

/// An error that is not worth showing beside a Δ of 0.
const NEGLIGIBLE: f64 = 1e-8;

pub fn order_words(order: Order) -> &'static str {
    match order {
        Order::Exact => "exact",
        Order::Second => "second order",
        Order::First => "first order",
        Order::None => "no matching",
        Order::Unknown => "unknown",
    }
}

fn verdict_word(verdict: Verdict, quantity: Quantity) -> String {
    if verdict == Verdict::Disagree && quantity == Quantity::Delta2Published {
        "refuted".into()
    } else {
        key_of(verdict)
    }
}

fn percent(level: f64) -> String {
    format!("{}%", significant(100.0 * level, 10))
}

fn text(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

impl Comparison {
    pub(super) fn sentence(&self) -> String {
        let outcome = ["holds", "cannot be checked", "DIFFERS"][self.verdict as usize];
        format!("{}: {} {outcome}: {}.", self.candidate.as_deref().unwrap_or("model"), self.quantity.key(), self.reason)
    }
}

impl Record {
    /// Six digits, with the error where it reaches them.
    fn plain(&self) -> String {
        let Some(value) = self.value else { return "–".into() };
        let (size, error) = (value.abs(), self.error.unwrap_or(0.0));
        if TERMS.contains(&self.quantity) && size <= error.max(1e-14) && error < NEGLIGIBLE {
            "0".into()
        } else if error > 0.5 * 10f64.powf(size.log10().floor() - 5.0) {
            with_error(value, error)
        } else {
            significant(value, 6)
        }
    }

    /// Whether a null stands for an infinity, such as an unbounded interval's end, and not for a failure.
    fn is_infinite(&self) -> bool {
        self.value.is_none() && self.reason.as_ref().is_none_or(|reason| reason.starts_with("it is infinite"))
    }

    fn measured(&self) -> String {
        self.value
            .zip(self.error.filter(|error| *error > 0.0))
            .map_or_else(|| self.plain(), |(value, error)| with_error(value, error))
    }
}

/// A table with a row for each distinct list of labels, and a column for each distinct heading, both in order of first use.
fn pivot<'a>(
    names: &[&str],
    records: impl Iterator<Item = &'a Record>,
    labels: impl Fn(&Record) -> Vec<String>,
    cells: impl Fn(&Record) -> Vec<(String, String)>,
) -> Block<'a> {
    let (mut headings, mut rows) =
        (indexmap::IndexSet::new(), indexmap::IndexMap::<Vec<String>, Vec<(usize, String)>>::new());
    for record in records {
        rows.entry(labels(record))
            .or_default()
            .extend(cells(record).into_iter().map(|(heading, cell)| (headings.insert_full(heading).0, cell)));
    }
    let fill = |(labels, cells): (Vec<String>, Vec<(usize, String)>)| {
        let mut row = [labels, vec![String::new(); headings.len()]].concat();
        cells.into_iter().for_each(|(column, cell)| row[names.len() + column] = cell);
        row
    };
    let rows = rows.into_iter().map(fill).collect();
    Block::Table(Table::new(names.iter().map(|name| name.to_string()).chain(headings).collect(), rows, names.len()))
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
            Command::Check => [self.measurement_blocks(), self.verdict_blocks()].into_iter().flatten().collect(),
            Command::Solve => self.solution_blocks(),
            Command::Simulate => self.simulation_blocks(),
            Command::Fit => self.fit_blocks(),
        };
        blocks.extend(self.comparison_blocks());
        blocks.extend(
            (self.notes.iter().filter(|_| self.command != Command::Solve).cloned())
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

    fn candidate_and_point(row: &Record) -> Vec<String> {
        vec![text(row.candidate.as_ref()), text(row.theta)]
    }

    pub(super) fn formula_blocks(&self) -> Vec<Block<'_>> {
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

    fn value_blocks(&self) -> Vec<Block<'_>> {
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

    pub(super) fn ranking_blocks(&self) -> Vec<Block<'_>> {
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

    pub(super) fn measurement_blocks(&self) -> Vec<Block<'_>> {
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
        vec![
            pivot(
                &["candidate", self.parameter()],
                self.results.iter().filter(is_shown),
                Self::candidate_and_point,
                cells,
            ),
            pivot(
                &["candidate", self.parameter(), "n"],
                self.of(|quantity| quantity == Quantity::Uniformity),
                |row| [Self::candidate_and_point(row), vec![text(row.n)]].concat(),
                tests,
            ),
        ]
    }

    /// One row for each candidate, with the worst verdict over the points.
    pub(super) fn verdict_blocks(&self) -> Vec<Block<'_>> {
        let judged = || self.results.iter().filter(|row| row.verdict.is_some());
        let quantities = judged().map(|row| row.quantity).unique().collect_vec();
        let row = |standing: &Standing| {
            let own = || judged().filter(|row| row.candidate.as_ref() == Some(&standing.candidate));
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
            [standing.candidate.clone(), order_words(standing.matching).into()]
                .into_iter()
                .chain(quantities.iter().map(worst))
                .chain(last)
                .collect()
        };
        let header = ["candidate".into(), "matching".into()]
            .into_iter()
            .chain(quantities.iter().map(|quantity| quantity.label()))
            .chain(["route".into(), "could hide".into()]);
        vec![Block::Table(Table::new(header.collect(), self.candidates.iter().map(row).collect(), 2))]
    }

    /// The verdict of `check`, in a sentence or two.
    pub(super) fn conclusion(&self) -> String {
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
            Status::Inconclusive => {
                format!("The check is inconclusive for {}.", with(Verdict::Inconclusive, false).iter().join(", "))
            }
            Status::Refuted => {
                format!("Refuted: a formula disagrees for {}.", with(Verdict::Disagree, false).iter().join(", "))
            }
        };
        match with(Verdict::Disagree, true).len() {
            0 => main,
            count => format!("{main} The published Δ2 is refuted for {count} of {} candidates.", self.candidates.len()),
        }
    }

    pub(super) fn comparison_blocks(&self) -> Vec<Block<'_>> {
        let is_expected = |quantity: Quantity| matches!(quantity, Quantity::ExpectDelta1 | Quantity::ExpectDelta2);
        let (shown, saved): (Vec<_>, Vec<_>) = self
            .comparisons
            .iter()
            .partition(|comparison| comparison.verdict != Verdict::Agree || is_expected(comparison.quantity));
        shown
            .into_iter()
            .map(Comparison::sentence)
            .map(Block::Text)
            .chain((!saved.is_empty()).then(|| Block::Text(format!("{} saved formulas hold.", saved.len()))))
            .collect()
    }

    fn solution_blocks(&self) -> Vec<Block<'_>> {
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

    /// As the paper has it: a column for each n. With one n, a column for each level.
    pub(super) fn simulation_blocks(&self) -> Vec<Block<'_>> {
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

    fn fit_blocks(&self) -> Vec<Block<'_>> {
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
