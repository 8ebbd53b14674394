//! The parameter space, and the points in it at which results are wanted.

use itertools::Itertools;
use rand::{RngExt, SeedableRng};

use super::system::System;
use super::{Frame, Generator, Point};
use crate::error::Result;
use crate::expr::Expr;
use crate::format::significant;

pub const MAX_POINTS: usize = 1000;
/// The rows of a design that may each bound the parameter space.
const MAX_BOUNDING: usize = 64;

impl Frame {
    /// Several parameters keep to the part of their box where the laws' arguments are valid. One must fill its range.
    pub(super) fn confine_to(&mut self, system: &System) -> Result<()> {
        let parameters = self.parameter_names();
        let constants = [&self.constant_names()[..], &self.design.table.names].concat();
        let is_condition = |expr: &Expr| {
            self.is_several()
                && expr.has_any(&parameters)
                && expr.names().iter().all(|name| parameters.contains(name) || constants.contains(name))
        };
        let is_open = |expr: &Expr| !self.domain.is_positive(expr);
        let mut conditions = Vec::new();
        for (expr, what, place) in &system.positive {
            let needs = expr.needs().into_iter().chain([expr.clone()]).filter(is_condition);
            for need in needs.map(|need| self.settle(&need)).filter(is_open) {
                let in_rows = self.in_deciding_rows(&need).ok_or_else(|| {
                    place
                        .error(format!("{what} bounds the parameters in more rows than the limit of {MAX_BOUNDING}"))
                        .help("write it so that it is positive for all their values, as with exp(...)")
                })?;
                conditions.extend(in_rows.into_iter().filter(is_open));
            }
        }
        self.conditions = conditions.into_iter().unique().collect();

        let lists = self.parameters.iter().map(|own| own.points_or_default()).collect_vec();
        let combinations = lists.into_iter().multi_cartesian_product();
        self.points = combinations.clone().filter_map(|point| self.completed(point)).collect();
        if !self.points.is_empty() {
            return Ok(());
        } else if self.design.is_observed && self.parameters.iter().any(|own| !own.points.is_empty()) {
            self.parameters.iter_mut().for_each(|own| own.points.clear());
            return self.confine_to(system);
        }
        let point = combinations.into_iter().next().expect("each parameter has a value");
        let fails = |expr: &Expr| is_condition_broken(expr, self, &point);
        let (_, what, place) = system.positive.iter().find(|(expr, ..)| fails(expr)).unwrap_or(&system.positive[0]);
        Err(place
            .error(format!("{what} is not positive at {}", self.describe(&point)))
            .help("give a point of the parameter space, in `[study]` or with --at and --set"))
    }

    /// What must be positive in every row of the design, in the rows that decide that. None if there are too many.
    fn in_deciding_rows(&self, need: &Expr) -> Option<Vec<Expr>> {
        let table = &self.design.table;
        let mut rows = table.distinct(|name| need.has(name)).into_iter().map(|(row, _)| row).collect_vec();
        let parts = need.expand_in(&table.names, 100).unwrap_or(vec![(need.clone(), 1.into())]);
        // Where it is linear in one function of the covariates, the extremes of that decide.
        if let Ok((part, _)) = parts.iter().filter(|(part, _)| !part.is_one()).exactly_one()
            && !part.has_any(&self.parameter_names())
        {
            let values = rows.iter().map(|row| (part.value(&table.values(*row)), *row));
            let extremes = values.minmax_by(|a, b| a.0.total_cmp(&b.0)).into_option();
            rows = extremes.into_iter().flat_map(|(low, high)| [low.1, high.1]).collect();
        }
        let in_row = |row: &usize| need.with_all(&table.exact(*row));
        (rows.len() <= MAX_BOUNDING).then(|| rows.iter().map(in_row).collect())
    }

    /// A parameter's values: those asked for, in their order, or else those that the points were given.
    pub fn values_of(&self, index: usize) -> Vec<f64> {
        let asked = self.parameters[index].points.clone();
        let values = if asked.is_empty() { self.points.iter().map(|point| point[index]).collect() } else { asked };
        values.into_iter().unique_by(|value| value.to_bits()).collect()
    }

    /// A note on the combinations of values that are not among the points, if there are any.
    pub fn omission(&self) -> Option<String> {
        let combinations = self.parameters.iter().map(|own| own.points_or_default()).multi_cartesian_product();
        let mut outside = combinations.filter(|point| self.completed(point.clone()).is_none());
        let first = self.describe(&outside.next()?);
        Some(match outside.count() {
            0 => format!("{first} lies outside the parameter space, and is left out"),
            more => format!("{} points lie outside the parameter space, and are left out, such as {first}", more + 1),
        })
    }

    /// The point if it lies in the space. Otherwise one that differs only in the values that nobody asked for.
    fn completed(&self, point: Point) -> Option<Point> {
        let round = |value: f64| significant(value, 2).parse().unwrap_or(value);
        let mixed = |other: Point| {
            let parts = itertools::izip!(&self.parameters, &point, other);
            parts.map(|(own, asked, other)| if own.points.is_empty() { round(other) } else { *asked }).collect_vec()
        };
        let others =
            self.scattered().take(if self.parameters.iter().any(|own| own.points.is_empty()) { 2000 } else { 0 });
        [point.clone()].into_iter().chain(others.map(mixed)).find(|point| self.contains(point))
    }

    pub fn contains(&self, point: &[f64]) -> bool {
        let values = self.values_at(point);
        self.parameters.iter().zip(point).all(|(own, value)| own.range.contains(*value))
            && self.conditions.iter().all(|condition| condition.value(&values) > 0.0)
    }

    /// Irregular points of the box, from its middle outward.
    fn scattered(&self) -> impl Iterator<Item = Point> {
        let mut generator = Generator::seed_from_u64(5);
        (0..).map(move |count| {
            let reach = 1.0 + f64::from(count) / 50.0;
            let value = |own: &super::frame::Parameter| {
                let t: f64 = generator.random_range(-reach..reach);
                own.range.point(if own.range == crate::numeric::Interval::LINE { t.sinh() } else { t }).0
            };
            self.parameters.iter().map(value).collect()
        })
    }

    /// Irregular points of the parameter space, from its middle outward.
    pub fn probes(&self) -> Vec<Point> {
        match &self.parameters[..] {
            [only] => only.range.probes().map(|value| vec![value]).collect(),
            _ => self.scattered().take(2000).filter(|point| self.contains(point)).take(15).collect(),
        }
    }

    /// Where each parameter is 0 on the line that its range is mapped to.
    pub fn origin(&self) -> Point {
        self.parameters.iter().map(|own| own.range.point(0.0).0).collect()
    }

    /// A point, for a message.
    pub fn describe(&self, point: &[f64]) -> String {
        let each = self.parameters.iter().zip(point);
        each.map(|(own, value)| format!("{} = {}", own.name, significant(*value, 15))).join(", ")
    }
}

fn is_condition_broken(expr: &Expr, frame: &Frame, point: &[f64]) -> bool {
    let (values, design) = (frame.values_at(point), &frame.design);
    expr.names().iter().all(|name| values.contains_key(name) || design.table.names.contains(name))
        && design.first_row(expr, &values, |value| value.max(0.0) == 0.0).is_some()
}
