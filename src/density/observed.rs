//! One data set, as it was given.

use std::sync::Arc;

use itertools::Itertools;
use rand::SeedableRng;
use rand::seq::IndexedRandom;

use super::Plan;
use crate::expr::Table;
use crate::model::{Equation, Frame, Generator};

/// The data, by observation, in the columns of an equation.
#[derive(Clone, Copy)]
pub struct Observed<'a> {
    pub equation: &'a Equation,
    pub raw: &'a [f64],
    pub n: usize,
}

impl Observed<'_> {
    pub fn rows(&self) -> usize {
        self.raw.len() / self.equation.columns.len()
    }

    /// About this many of the observations, from all over.
    pub fn thinned(&self, most: usize) -> Vec<f64> {
        let (width, step) = (self.equation.columns.len(), self.rows().div_ceil(most));
        let rows = self.raw.chunks(width).collect_vec();
        if step == 1 || self.equation.has_like_rows() {
            return rows.into_iter().step_by(step).flatten().copied().collect();
        }
        // An even step could keep to one row of a design, and a rare group or case must not be lost.
        let mut generator = Generator::seed_from_u64(8);
        let spread = rows.chunks(step).filter_map(|run| run.choose(&mut generator)).collect_vec();
        let extremes = |column: usize| {
            let order = |a: &&&[f64], b: &&&[f64]| a[column].total_cmp(&b[column]);
            rows.iter().k_smallest_by(4, order).chain(rows.iter().k_largest_by(4, order))
        };
        let extremes = (self.equation.responses().len()..width).flat_map(extremes);
        spread.into_iter().chain(extremes).unique_by(|row| row.as_ptr()).copied().flatten().copied().collect()
    }

    pub fn plan(&self, frame: &Frame, anchor: &[f64]) -> Plan {
        let (few, width) = (self.thinned(64), self.equation.columns.len());
        let typical = (0..width).map(|column| few.iter().skip(column).step_by(width).copied().collect()).collect_vec();
        let mut plan = Plan::new(self.equation, frame, self.n, self.rows(), anchor, &typical);
        let names = &self.equation.design.names;
        let cells = self.raw.chunks(width).flat_map(|row| &row[width - names.len()..]).copied().collect();
        (plan.interpolates, plan.design) = (false, Arc::new(Table { names: names.clone(), cells }));
        plan
    }
}
