//! The figures of `derive`, `check` and `simulate`, drawn from their rows.

use std::cmp::Reverse;

use itertools::{Itertools, iproduct};

use super::chart::{Mark, Panel, svg};
use super::figures::{axis_label, panel, with_bar};
use super::legend::Key;
use crate::commands::Derivation;
use crate::error::{Error, Result};
use crate::expr::as_greek;
use crate::format::significant;
use crate::report::{Command, Coordinates, Quantity, Record, Report};
use crate::workers::enter;

/// The most values of the other names that get a row of panels, or a colour.
const MAX_ROWS: usize = 6;
const MAX_COLOURS: usize = 8;
/// More points than this are not marked on a line.
const MAX_MARKED: usize = 25;

/// The sample size and the level count as coordinates, under names that no file can use.
const SIZE: &str = "n";
const LEVEL: &str = "nominal level";

fn coordinate(row: &Record, name: &str) -> Option<f64> {
    match name {
        SIZE => row.n.map(|n| n as f64),
        LEVEL => row.level,
        // Older reports have no points.
        _ => row.point.get(name).copied().or(row.theta.filter(|_| row.point.is_empty())),
    }
}

/// One line of a panel.
#[derive(Clone, Copy)]
struct Series<'a> {
    candidate: &'a str,
    interest: &'a Option<String>,
    through: &'a Coordinates,
}

/// A row of panels: its title and its lines.
type Facet<'a> = (String, Vec<Series<'a>>);

/// What runs along the x axis, and the values of the other coordinates that are shown.
struct Layout<'a> {
    report: &'a Report,
    along: &'a str,
    through: Vec<Coordinates>,
}

impl<'a> Layout<'a> {
    /// The axis is the coordinate with the most values. Among short lists, it is one on which the terms depend.
    fn new(report: &'a Report) -> Self {
        let (inputs, is_study) = (&report.inputs, report.command == Command::Simulate);
        let named = inputs.at.keys().chain(inputs.sweep.keys()).map(String::as_str);
        let names = is_study.then_some(SIZE).into_iter().chain(named).collect_vec();
        let rows = || report.results.iter().filter(|row| row.value.or(row.derived).is_some());
        let count = |name: &str| rows().filter_map(|row| coordinate(row, name)).unique_by(|own| own.to_bits()).count();
        let matters = |name: &str| {
            let mut terms =
                report.trees().filter(|(own, _)| matches!(own.quantity, Quantity::Delta1 | Quantity::Delta2));
            terms.any(|(_, tree)| tree.has(name.into()))
        };
        let rank = |name: &&str| Reverse((if count(name) > 4 { count(name) } else { 0 }, matters(name), count(name)));
        let along = names.iter().copied().min_by_key(rank).filter(|name| !is_study || count(name) > 1).unwrap_or(LEVEL);
        let others = |row: &Record| -> Coordinates {
            let others = names.iter().filter(|name| **name != along);
            others.filter_map(|name| Some((name.to_string(), coordinate(row, name)?))).collect()
        };
        let all = rows().map(others).unique_by(|own| own.values().map(|value| value.to_bits()).collect_vec());
        let (all, most) = (all.collect_vec(), if inputs.candidates.len() == 1 { MAX_COLOURS } else { MAX_ROWS });
        let shown = all.len().min(most);
        let through = (0..shown).map(|index| all[index * (all.len() - 1) / (shown - 1).max(1)].clone()).collect();
        Self { report, along, through }
    }

    /// With one candidate, the colours are free to tell those values apart.
    fn colours_values(&self) -> bool {
        self.report.inputs.candidates.len() == 1 && self.through.len() > 1
    }

    /// The values that differ from one of `through` to another, and a study's n.
    fn label(&self, point: &Coordinates) -> String {
        let varies = |name: &String| !self.through.iter().map(|own| own.get(name)).all_equal();
        let shown = point.iter().filter(|(name, _)| varies(name) || self.report.command == Command::Simulate);
        shown.map(|(name, value)| format!("{} = {}", as_greek(name), significant(*value, 6))).join(", ")
    }

    fn facets(&self) -> Vec<Facet<'_>> {
        let Report { results, inputs, .. } = self.report;
        let interests = results.iter().filter(|row| row.candidate.is_some()).map(|row| &row.parameter).unique();
        let size = if self.colours_values() { self.through.len() } else { 1 };
        let facet = |(interest, group): (_, _)| {
            let (interest, group): (&Option<String>, &[Coordinates]) = (interest, group);
            let owner = if size > 1 { inputs.candidates[0].clone() } else { self.label(&group[0]) };
            let title = interest.iter().map(|name| format!("for {}", as_greek(name))).chain([owner]);
            let series = iproduct!(&inputs.candidates, group);
            (
                title.filter(|part| !part.is_empty()).join(", "),
                series.map(|(candidate, through)| Series { candidate, interest, through }).collect(),
            )
        };
        iproduct!(interests, self.through.chunks(size)).map(facet).collect()
    }

    /// A series' rows from left to right, each with its x.
    fn rows<'b>(&self, report: &'b Report, quantity: Quantity, series: Series) -> Vec<(f64, &'b Record)> {
        let is_own = |row: &&Record| {
            (row.quantity, row.candidate.as_deref(), &row.parameter)
                == (quantity, Some(series.candidate), series.interest)
                && series.through.iter().all(|(name, value)| coordinate(row, name) == Some(*value))
        };
        let x = |row: &Record| coordinate(row, self.along).map(|x| if self.along == SIZE { x.log2() } else { x });
        let rows = report.results.iter().filter(is_own).filter_map(|row| Some((x(row)?, row)));
        rows.sorted_by(|a, b| a.0.total_cmp(&b.0)).collect()
    }

    fn panel(&self, title: &str, y_label: &str, marks: Vec<Mark>) -> Panel {
        let sizes = &self.report.inputs.n;
        let ticks = sizes.iter().map(|n| (*n as f64).log2()).filter(|_| self.along == SIZE && sizes.len() <= 8);
        Panel {
            title: title.into(),
            x_is_log: self.along == SIZE,
            x_ticks: ticks.collect(),
            is_patterned: true,
            ..panel(self.along, y_label, marks.into_iter())
        }
    }

    fn figure(&self, panels: Vec<Panel>) -> Result<String> {
        if panels.is_empty() {
            return Err(Error::new("the results hold nothing to plot"));
        }
        let is_marked = panels.iter().flat_map(|panel| &panel.marks).any(|mark| matches!(mark, Mark::Points(..)));
        let labels = match self.colours_values() {
            true => self.through.iter().map(|point| self.label(point)).collect(),
            false => self.report.inputs.candidates.clone(),
        };
        let keys = labels.into_iter().enumerate().map(|(index, label)| (Key::Pattern(index, is_marked), label));
        Ok(svg(&panels, &keys.collect_vec()))
    }

    /// The derived terms as lines, from the finer report if there is one, and the measured ones as points.
    fn terms(&self, finer: Option<&Report>) -> Result<String> {
        use Quantity::{Delta1, Delta2, Delta3a, Delta3b};
        let (report, is_check) = (self.report, self.report.command == Command::Check);
        let marks = |quantity: Quantity, (index, series): (usize, &Series)| {
            let (own, line) =
                (self.rows(report, quantity, *series), self.rows(finer.unwrap_or(report), quantity, *series));
            let derived = |row: &Record| if is_check && finer.is_none() { row.derived } else { row.value };
            let line = line.iter().map(|(x, row)| (*x, derived(row).unwrap_or(f64::NAN))).collect();
            let point =
                |(x, row): &(f64, &Record)| if is_check { with_bar(*x, row, 0.0) } else { Some((*x, row.value?, 0.0)) };
            let is_marked = is_check || (finer.is_none() && own.len() <= MAX_MARKED);
            [Mark::Line(index, line)]
                .into_iter()
                .chain(is_marked.then(|| Mark::Points(index, own.iter().filter_map(point).collect())))
        };
        let is_drawn = |quantity: &Quantity| {
            report.results.iter().any(|row| row.quantity == *quantity && row.value.or(row.derived).is_some())
        };
        let (facets, quantities) = (self.facets(), [[Delta1, Delta2], [Delta3a, Delta3b]]);
        let quantities = quantities.into_iter().filter(|pair| pair.iter().any(is_drawn)).flatten().collect_vec();
        let one = |((title, series), quantity): (&Facet, Quantity)| {
            let marks = series.iter().enumerate().flat_map(|own| marks(quantity, own)).collect();
            self.panel(title, &axis_label(quantity), marks).with_floor(1e-7)
        };
        self.figure(iproduct!(&facets, quantities).map(one).collect())
    }

    /// What a study's panels show, each with its level unless that is the axis.
    fn measures(&self, is_alone: bool) -> Vec<(Quantity, Option<f64>)> {
        let extremes = |quantity: Quantity| {
            let rows = self.report.results.iter().filter(|row| row.quantity == quantity);
            let levels = rows.map(|row| row.level.filter(|_| self.along != LEVEL)).minmax().into_option();
            levels.into_iter().flat_map(<[_; 2]>::from).dedup().map(|level| (quantity, level)).collect_vec()
        };
        let coverage = [extremes(Quantity::OneSided), extremes(Quantity::TwoSided)].concat();
        let others = extremes(Quantity::Length).pop().into_iter().chain(extremes(Quantity::MedianError));
        let all = if coverage.is_empty() { others.collect() } else { coverage };
        all.into_iter().take(if is_alone { 4 } else { 2 }).collect()
    }

    /// Each with bars of two standard errors, and coverage with a rule at its level.
    fn study(&self) -> Result<String> {
        let facets = self.facets();
        let one = |((title, series), (quantity, level)): (&Facet, (Quantity, Option<f64>))| {
            let is_coverage = matches!(quantity, Quantity::OneSided | Quantity::TwoSided);
            let is_gap = is_coverage && self.along == LEVEL;
            let marks = |(index, series): (usize, &Series)| {
                let rows = self.rows(self.report, quantity, *series);
                let rows = rows.iter().filter(|(_, row)| level.is_none() || row.level == level);
                let points = rows.map(|(x, row)| (*x, with_bar(*x, row, if is_gap { *x } else { 0.0 }))).collect_vec();
                let line = points.iter().map(|(x, point)| (*x, point.map_or(f64::NAN, |own| own.1))).collect();
                [Mark::Line(index, line), Mark::Points(index, points.iter().filter_map(|own| own.1).collect())]
            };
            let name = match quantity {
                Quantity::OneSided => "one-sided coverage",
                Quantity::TwoSided => "two-sided coverage",
                Quantity::Length => "mean length",
                _ => "mean error of the median",
            };
            let label = level.map_or(format!("{name}{}", if is_gap { " − level" } else { "" }), |level| {
                format!("{name} at {level}")
            });
            let rule = level.filter(|_| is_coverage).or(is_gap.then_some(0.0)).map(Mark::Rule);
            self.panel(title, &label, rule.into_iter().chain(series.iter().enumerate().flat_map(marks)).collect())
        };
        self.figure(iproduct!(&facets, self.measures(facets.len() == 1)).map(one).collect())
    }
}

impl Report {
    /// An SVG figure of its rows: the Δs of `derive`, the measured over the derived ones of `check`, or the coverage of
    /// `simulate`. [`Derivation::plot`] also draws the Δs between the points.
    pub fn plot(&self) -> Result<String> {
        match self.command {
            Command::Derive | Command::Check | Command::Solve => Layout::new(self).terms(None),
            Command::Simulate => Layout::new(self).study(),
            Command::Fit => {
                Err(Error::new("the results of `fit` hold no curves").help("fit the data again to draw them"))
            }
        }
    }
}

impl Derivation {
    /// The figure of one of its own reports, as [`Report::plot`] gives it, with the Δs as smooth curves.
    pub fn plot(&self, report: &Report) -> Result<String> {
        enter(|| {
            let layout = Layout::new(report);
            match matches!(report.command, Command::Derive | Command::Check) && !layout.through.is_empty() {
                true => layout.terms(self.finer(report, layout.along, &layout.through).as_ref()),
                false => report.plot(),
            }
        })
    }
}
