//! The value of an average over a design, in one pass through its distinct rows.

use std::sync::Arc;

use itertools::Itertools;

use super::Evaluator;
use super::bounds::EachRow;
use super::program::Program;
use super::shared::{Shared, key};
use crate::expr::{Distinct, Expr, Name, Node, Rows, Values};
use crate::numeric::lanes::Compensated;
use crate::numeric::{Interval, LANES, Row};

/// An average through more rows than this costs as much as an integral.
const FEW_ROWS: usize = 200;

/// Of the averages in closed form. Those of the design alone serve every point.
static VALUES: Shared<f64> = Shared::new();
static ENCLOSURES: Shared<Interval> = Shared::new();

pub struct Average {
    rows: Arc<Distinct>,
    /// From the free names, and then the covariates.
    body: Program,
}

impl Average {
    pub fn new(rows: &Rows, body: &Expr, names: &[Name], known: &Values) -> Self {
        let (covariates, rows) = rows.distinct_for(body);
        Self { rows, body: Program::of_names(&[names, &covariates].concat(), &[body.overflow_free()], known) }
    }

    /// For 64 values of the free names.
    pub fn values(&self, arguments: &[&Row]) -> Row {
        let (mut machine, mut total) = (self.body.loaded(arguments), Compensated::default());
        for (index, count) in self.rows.counts.iter().enumerate() {
            (arguments.len()..).zip(self.rows.row(index)).for_each(|(input, cell)| machine.set(input, &cell));
            total.add(&Row(machine.run().output(0).map(|value| value * count)));
        }
        Row(total.sums.map(|sum| sum / self.rows.total))
    }

    /// Where there are none, so that the lanes can hold the rows.
    fn value(&self) -> f64 {
        let (mut machine, mut total) = (self.body.machine(), Compensated::default());
        for (start, counts) in (0..).step_by(LANES).zip(self.rows.counts.chunks(LANES)) {
            let cells = self.rows.columns.iter().map(|column| Row::padded(&column[start..][..counts.len()]));
            let values = machine.call(&cells.collect_vec()).output(0);
            total.add(&Row::from_fn(|lane| counts.get(lane).map_or(0.0, |count| count * values[lane])));
        }
        total.sums.iter().sum::<f64>() / self.rows.total
    }

    pub fn cost(&self) -> usize {
        self.rows.counts.len() * (self.body.cost() + 2)
    }
}

impl Evaluator {
    pub(super) fn average(&self, expr: &Expr, rows: &Rows, body: &Expr) -> f64 {
        VALUES.get(key(expr, self.values()), || Average::new(rows, body, &[], self.values()).value())
    }

    pub(super) fn enclosed_average(&self, expr: &Expr, rows: &Rows, body: &Expr) -> Interval {
        ENCLOSURES.get(key(expr, self.values()), || EachRow::new(rows, body, &[], self.values()).over(&[]))
    }
}

impl Expr {
    /// Whether each new point needs quadrature, or a pass through a long design.
    pub fn is_costly(&self) -> bool {
        let is_long = |average: &Expr| average.rows_averaged() > FEW_ROWS && !average.names().is_empty();
        !self.is_closed_form() || self.averages().iter().any(is_long)
    }

    /// For an average that holds integrals: the plain sum, in which each row's integrals have errors of their own.
    pub(super) fn as_sum(&self) -> Option<Expr> {
        match self.node() {
            Node::Average(rows, body) if !body.is_closed_form() => Some(rows.unrolled(body)),
            _ => None,
        }
    }
}
