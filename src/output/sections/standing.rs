//! A candidate's order of matching and its formulas, which in a sweep may vary with the constants.

use indexmap::IndexMap;
use itertools::Itertools;

use super::order_words;
use crate::output::blocks::Block;
use crate::report::{Formula, Report, Standing, describe, describe_all};

pub fn grouped<T, Key: Eq + std::hash::Hash>(items: impl Iterator<Item = T>, key: impl Fn(&T) -> Key) -> Vec<Vec<T>> {
    let mut groups = IndexMap::<Key, Vec<T>>::new();
    items.for_each(|item| groups.entry(key(&item)).or_default().push(item));
    groups.into_values().collect()
}

impl Report {
    /// For each candidate and interest.
    pub(super) fn standings(&self) -> Vec<Vec<&Standing>> {
        grouped(self.candidates.iter(), |own| (own.candidate.clone(), own.parameter.clone()))
    }
}

/// A heading with each order, and the reason for each at the first constants that have it.
pub fn standing_blocks<'a>(owner: &str, standings: &[&Standing]) -> Vec<Block<'a>> {
    let groups = grouped(standings.iter().copied(), |own| own.matching as u8);
    let order = |group: &Vec<&Standing>| {
        let (words, points) = (order_words(group[0].matching), group.iter().map(|own| &own.point).collect_vec());
        if groups.len() == 1 { words.into() } else { format!("{words} at {}", describe_all(&points)) }
    };
    let reason = |Standing { point, reason, .. }: &Standing| match point.is_empty() {
        true => Block::Text(reason.clone()),
        false => Block::Text(format!("at {}, {reason}", describe(point))),
    };
    let heading = Block::Heading(format!("{owner}: {}", groups.iter().map(order).join("; ")));
    [heading].into_iter().chain(groups.iter().map(|group| reason(group[0]))).collect()
}

/// Those that hold for all the constants' values, and then the others under theirs.
pub fn formula_groups<'a>(formulas: impl Iterator<Item = &'a Formula>) -> Vec<Block<'a>> {
    let groups = grouped(formulas.sorted_by_key(|own| !own.point.is_empty()), |own| describe(&own.point));
    let texts = |group: &Vec<&'a Formula>| group.iter().map(|own| (own.kind(), &own.expr)).collect_vec();
    let blocks = |mut alike: Vec<Vec<&'a Formula>>| {
        let points = alike.iter().map(|group| &group[0].point).collect_vec();
        let place = (!points[0].is_empty()).then(|| Block::Text(format!("At {}:", describe_all(&points))));
        place.into_iter().chain([Block::Formulas(alike.swap_remove(0))])
    };
    grouped(groups.into_iter(), texts).into_iter().flat_map(blocks).collect()
}
