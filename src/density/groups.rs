//! Rows that share their covariates, or their case, are summed together.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::Plan;
use crate::expr::{Expr, Func, Pairs};
use crate::numeric::{LANES, Row};

/// A term is written out for at most this many groups.
const MAX_GROUPS: usize = 16;

impl Plan {
    /// A term that separates once its covariates are numbers, as a sum over the groups of rows that share those.
    pub(super) fn by_groups(&self, term: &Expr) -> Option<Pairs> {
        let held = self.design.names.iter().copied().filter(|name| term.has(*name)).collect_vec();
        (self.separates && !held.is_empty()).then_some(())?;
        let groups = self
            .groups
            .borrow_mut()
            .entry(held.clone())
            .or_insert_with(|| {
                let distinct = self.design.distinct(|name| held.contains(&name));
                (distinct.len() <= MAX_GROUPS.min(self.size / 2))
                    .then(|| distinct.iter().map(|(row, _)| *row).collect())
            })
            .clone()?;
        let of_group = |row: &usize| {
            let levels = self.design.exact(*row).into_iter().filter(|(name, _)| held.contains(name)).collect_vec();
            let differs = |(name, level): &(_, Expr)| (level - Expr::sym(*name)).call(Func::Sign).abs();
            let is_member: Expr = levels.iter().map(|level| -differs(level) + 1).product();
            // Another group's row may make no number here.
            let counted = |a: Expr| (&is_member * a).or_else(&(&is_member / (-&is_member + 1)));
            let pairs = self.separator(&self.columns).separate(&term.with_all(&levels))?;
            Some(pairs.into_iter().map(|(a, c)| (counted(a), c)).collect_vec())
        };
        groups.iter().map(of_group).collect::<Option<Vec<_>>>().map(|pairs| pairs.concat())
    }

    /// A term as the factor that says which case of a row it belongs to, and the rest.
    pub(super) fn split_case(&self, term: &Expr) -> (Expr, Expr) {
        let is_status = |factor: &Expr| {
            factor.has_any(&self.statuses) && factor.names().iter().all(|name| self.statuses.contains(name))
        };
        term.split_factors(is_status)
    }
}

/// Each observation has `width` parts, of which the first is its weight. Leaves out those with none, and joins equal ones.
pub fn join_equal(parts: impl Iterator<Item = f64>, width: usize) -> Vec<f64> {
    let (mut joined, mut places) = (parts.collect_vec(), FxHashMap::<u64, usize>::default());
    let mut end = 0;
    for start in (0..joined.len()).step_by(width) {
        let (weight, own) = (joined[start], start + 1..start + width);
        if weight == 0.0 {
            continue;
        }
        let key = joined[own.clone()].iter().fold(0u64, |key, part| key.rotate_left(23) ^ part.to_bits());
        let place = *places.entry(key).or_insert(end);
        if place < end && joined[place + 1..place + width] == joined[own] {
            joined[place] += weight;
        } else {
            joined.copy_within(start..start + width, end);
            end += width;
        }
    }
    joined.truncate(end);
    joined
}

/// The same in each lane. A lane that runs out goes on with weights of 0.
pub fn join_in_lanes(parts: &mut Vec<Row>, width: usize) {
    let lanes = (0..LANES).map(|lane| join_equal(parts.iter().map(|row| row[lane]), width)).collect_vec();
    parts.truncate(lanes.iter().map(Vec::len).max().unwrap_or(0));
    for (index, row) in parts.iter_mut().enumerate() {
        let filler = |own: &[f64]| own.get(index % width).filter(|_| index % width > 0).copied().unwrap_or(0.0);
        row.set(|lane| lanes[lane].get(index).copied().unwrap_or_else(|| filler(&lanes[lane])));
    }
}
