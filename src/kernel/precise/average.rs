//! Averages over a design, with many digits.

use itertools::Itertools;
use rayon::prelude::*;

use super::{Ball, Precise};
use crate::expr::{Expr, Node};
use crate::kernel::Evaluator;
use crate::kernel::shared::{Shared, key};

/// So many rows are one piece of work. The pieces are added in order, so the sum does not depend on the threads.
const CHUNK: usize = 256;

static SHARED: Shared<Ball> = Shared::new();

impl Precise<'_> {
    /// Takes together those of a formula's averages that have the same rows, since their bodies share most of their parts.
    pub fn with_averages_of(mut self, expr: &Expr) -> Self {
        let held = |average: &Expr| match average.node() {
            Node::Average(rows, body) => (rows.identity(), rows.held_by(body)),
            _ => unreachable!("it is an average"),
        };
        for group in expr.averages().into_iter().filter(Expr::is_closed_form).into_group_map_by(held).into_values() {
            let values = self.averages(&group);
            self.seen.extend(group.into_iter().zip(values));
        }
        self
    }

    /// For averages in closed form that hold the same covariates.
    pub(super) fn averages(&self, group: &[Expr]) -> Vec<Ball> {
        let key = |average: &Expr| {
            let (expr, numbers) = key(average, self.plain.values());
            (expr, [numbers, vec![self.bits as u64]].concat())
        };
        let known = group.iter().map(|average| SHARED.known(&key(average))).collect_vec();
        let missing = group.iter().zip(&known).filter(|(_, known)| known.is_none()).map(|(own, _)| own).collect_vec();
        let mut found = self.in_one_pass(&missing).into_iter();
        let value = |(average, known): (&Expr, Option<Ball>)| {
            known.unwrap_or_else(|| {
                let own = found.next().expect("each missing one was found");
                SHARED.get(key(average), || own)
            })
        };
        group.iter().zip(known).map(value).collect()
    }

    fn in_one_pass(&self, group: &[&Expr]) -> Vec<Ball> {
        let Some(Node::Average(rows, body)) = group.first().map(|first| first.node()) else { return Vec::new() };
        let ((names, rows), known, bits) = (rows.distinct_for(body), self.plain.values(), self.bits);
        let terms = |index: usize| {
            let mut at =
                Evaluator::new(known.clone().into_iter().chain(names.iter().copied().zip(rows.row(index))).collect());
            let mut at = Precise::new(&mut at, bits, false);
            group.iter().map(|average| at.value(&average.node().children()[0]) * rows.counts[index]).collect_vec()
        };
        let add = |a: Vec<Ball>, b: Vec<Ball>| a.into_iter().zip(b).map(|(a, b)| a + b).collect_vec();
        let chunks = (0..rows.counts.len()).into_par_iter().chunks(CHUNK);
        let sums: Vec<_> = chunks.filter_map(|chunk| chunk.into_iter().map(terms).reduce(add)).collect();
        let sums = sums.into_iter().reduce(add).unwrap_or_else(|| vec![Ball::new(f64::NAN, bits); group.len()]);
        sums.into_iter().map(|sum| sum / rows.total).collect()
    }
}
