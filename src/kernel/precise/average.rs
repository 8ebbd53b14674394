//! Averages over a design, with many digits.

use itertools::Itertools;

use super::{Ball, Precise};
use crate::expr::Expr;
use crate::kernel::average::{Group, sums};
use crate::kernel::shared::{Shared, key};
use crate::kernel::{Evaluator, Program};

/// For one pass, in additions. That takes about ten seconds.
const MAX_WORK: usize = 10_000_000;

static SHARED: Shared<Ball> = Shared::new();

impl Precise<'_> {
    pub fn with_averages_of(mut self, expr: &Expr) -> Self {
        for group in Group::all_in(expr) {
            let values = self.averages(&group);
            self.seen.extend(group.averages.into_iter().zip(values));
        }
        self
    }

    pub(super) fn averages(&mut self, group: &Group) -> Vec<Ball> {
        let key = |average: &Expr| {
            let (expr, numbers) = key(average, self.plain.values());
            (expr, [numbers, vec![self.bits as u64]].concat())
        };
        SHARED.get_all(group.averages.iter().map(key).collect(), |missing| self.in_one_pass(&group.only(missing)))
    }

    /// Where that is too much work, the averages keep their plain values and errors.
    fn in_one_pass(&mut self, group: &Group) -> Vec<Ball> {
        let ((names, rows), bodies, bits) = (group.rows(), group.bodies(), self.bits);
        let outputs = bodies.iter().copied().cloned().collect_vec();
        let cost = Program::of_names(&names, &outputs, self.plain.values()).cost();
        if cost.saturating_mul(rows.counts.len() * (bits / 192).pow(2)) > MAX_WORK {
            let plain = group.averages.iter().map(|average| self.plain.enclosure(average));
            return plain.map(|own| Ball::new(own.low.midpoint(own.high), bits).widened(own.width().log2())).collect();
        }
        let known = self.plain.values();
        let terms = |index: usize| {
            let row = names.iter().copied().zip(rows.row(index));
            let mut at = Evaluator::new(known.clone().into_iter().chain(row).collect());
            let mut at = Precise::new(&mut at, bits, false);
            bodies.iter().map(|body| at.value(body) * rows.counts[index]).collect_vec()
        };
        sums(rows.counts.len(), terms).into_iter().map(|sum| sum / rows.total).collect()
    }
}
