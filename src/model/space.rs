//! The parameter space, and the points in it at which results are wanted.

use itertools::Itertools;
use rand::{RngExt, SeedableRng};

use super::system::System;
use super::{Frame, Generator, Point};
use crate::error::{Error, Result};
use crate::expr::Expr;
use crate::format::significant;

pub const MAX_POINTS: usize = 1000;

impl Frame {
    /// Several parameters keep to the part of their box where the laws' arguments are valid. One must fill its range.
    pub(super) fn confine_to(&mut self, system: &System) -> Result<()> {
        let (parameters, constants) = (self.parameter_names(), self.constant_names());
        let is_condition = |expr: &Expr| {
            self.is_several()
                && expr.has_any(&parameters)
                && expr.names().iter().all(|name| parameters.contains(name) || constants.contains(name))
        };
        let needs = system.positive.iter().flat_map(|(expr, ..)| expr.needs().into_iter().chain([expr.clone()]));
        let is_open = |expr: &Expr| !self.domain.is_positive(expr);
        self.conditions = needs.filter(is_condition).map(|expr| self.settle(&expr)).filter(is_open).unique().collect();

        let lists = self.parameters.iter().map(|own| own.points_or_default()).collect_vec();
        if lists.iter().map(Vec::len).fold(1, usize::saturating_mul) > MAX_POINTS {
            return Err(Error::new(format!("there are more points or sample sizes than the limit of {MAX_POINTS}")));
        }
        let combinations = lists.into_iter().multi_cartesian_product();
        self.points = combinations.clone().filter_map(|point| self.completed(point)).collect();
        if !self.points.is_empty() {
            return Ok(());
        }
        let point = combinations.into_iter().next().expect("each parameter has a value");
        let fails = |expr: &Expr| is_condition_broken(expr, self, &point);
        let (_, what, place) = system.positive.iter().find(|(expr, ..)| fails(expr)).unwrap_or(&system.positive[0]);
        Err(place
            .error(format!("{what} is not positive at {}", self.describe(&point)))
            .help("give a point of the parameter space, in `[study]` or with --at and --set"))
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

    /// A point, for a message.
    pub fn describe(&self, point: &[f64]) -> String {
        let each = self.parameters.iter().zip(point);
        each.map(|(own, value)| format!("{} = {}", own.name, significant(*value, 15))).join(", ")
    }
}

fn is_condition_broken(expr: &Expr, frame: &Frame, point: &[f64]) -> bool {
    let values = frame.values_at(point);
    expr.names().iter().all(|name| values.contains_key(name)) && expr.value(&values).max(0.0) == 0.0
}
