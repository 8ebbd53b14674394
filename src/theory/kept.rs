//! What has been derived, apart from the model that it borrows, so that it can wait for the next command.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::contraction::Geometry;
use super::expectation::DataAt;
use super::{Expansion, Memory, Theory, limit};
use crate::algebra::{Closed, Elimination, Matrix};
use crate::expr::{Expr, Name};
use crate::kernel::Grounds;
use crate::model::{Model, Point};

/// It serves any model with the same text, constants, design and points.
#[derive(Default)]
pub struct Kept {
    scores: Memory<Vec<usize>, Expr>,
    expectations: [Memory<(Expr, DataAt, usize), Expr>; 2],
    /// Those by which the expectations know their equations.
    addresses: Vec<usize>,
    elimination: Memory<(), Elimination>,
    inverse: Memory<(), Matrix>,
    variances: Memory<Name, Expr>,
    geometries: Memory<Expr, Geometry>,
    limits: Memory<String, Result<limit::Limit, String>>,
    closed: Memory<Expr, Option<Closed>>,
    twins: Memory<Vec<u64>, Option<Point>>,
    exactness: RefCell<FxHashMap<String, Option<(String, Grounds)>>>,
    expansions: RefCell<FxHashMap<(String, Name), Expansion>>,
    folds: Memory<Name, Vec<Expr>>,
}

fn addresses(model: &Model) -> Vec<usize> {
    let others = model.candidates.iter().filter_map(|candidate| Some(&candidate.terms()?.equation));
    [&model.equation].into_iter().chain(others).map(|equation| std::sync::Arc::as_ptr(equation).addr()).collect()
}

impl Theory<'_> {
    /// Takes over what was kept, and leaves there what it has derived itself.
    pub fn exchange(&self, kept: &mut Kept) {
        let new = addresses(self.model);
        for (own, other) in self.expectations.iter().zip(&kept.expectations) {
            let moved = other.take().into_iter().filter_map(|((expr, data, address), value)| {
                Some(((expr, data, new[kept.addresses.iter().position(|old| *old == address)?]), value))
            });
            other.replace(own.replace(moved.collect()));
        }
        kept.addresses = new;
        self.scores.swap(&kept.scores);
        self.elimination.swap(&kept.elimination);
        self.inverse.swap(&kept.inverse);
        self.variances.swap(&kept.variances);
        self.geometries.swap(&kept.geometries);
        self.limits.swap(&kept.limits);
        self.closed.swap(&kept.closed);
        self.twins.swap(&kept.twins);
        self.exactness.swap(&kept.exactness);
        self.expansions.swap(&kept.expansions);
        self.folds.swap(&kept.folds);
    }
}
