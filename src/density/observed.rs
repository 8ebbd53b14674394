//! One data set, as it was given.

use itertools::Itertools;

use super::Plan;
use crate::model::{Equation, Frame};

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

    /// At most this many of the observations, from all over.
    pub fn thinned(&self, most: usize) -> Vec<f64> {
        self.raw.chunks(self.equation.columns.len()).step_by(self.rows().div_ceil(most)).flatten().copied().collect()
    }

    pub fn plan(&self, frame: &Frame, anchor: &[f64]) -> Plan {
        let (few, width) = (self.thinned(64), self.equation.columns.len());
        let typical = (0..width).map(|column| few.iter().skip(column).step_by(width).copied().collect()).collect_vec();
        let mut plan = Plan::new(self.equation, frame, self.n, self.rows(), anchor, &typical);
        plan.interpolates = false;
        plan
    }
}
