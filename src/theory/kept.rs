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
    pub(super) scores: Memory<Vec<usize>, Expr>,
    /// By the expression, and the address of the equation that makes the data: for one row, and over the design.
    pub(super) expectations: [Memory<(Expr, DataAt, usize), Expr>; 2],
    /// Those by which the expectations know their equations.
    addresses: Vec<usize>,
    pub(super) elimination: Memory<(), Elimination>,
    pub(super) inverse: Memory<(), Matrix>,
    pub(super) variances: Memory<Name, Expr>,
    pub(super) geometries: Memory<Expr, Geometry>,
    pub(super) limits: Memory<String, Result<limit::Limit, String>>,
    pub(super) closed: Memory<Expr, Option<Closed>>,
    pub(super) twins: Memory<Vec<u64>, Option<Point>>,
    pub(super) exactness: RefCell<FxHashMap<String, Option<(String, Grounds)>>>,
    pub(super) expansions: RefCell<FxHashMap<(String, Name), Expansion>>,
    pub(super) folds: Memory<Name, Vec<Expr>>,
}

fn addresses(model: &Model) -> Vec<usize> {
    let others = model.candidates.iter().filter_map(|candidate| Some(&candidate.terms()?.equation));
    [&model.equation].into_iter().chain(others).map(|equation| std::sync::Arc::as_ptr(equation).addr()).collect()
}

impl Theory<'_> {
    /// Takes over what was kept, and leaves there what it has derived itself.
    pub fn exchange(&mut self, kept: &mut Kept) {
        let new = addresses(self.model);
        for memory in &kept.expectations {
            let moved = memory.take().into_iter().filter_map(|((expr, data, address), value)| {
                Some(((expr, data, new[kept.addresses.iter().position(|old| *old == address)?]), value))
            });
            memory.replace(moved.collect());
        }
        std::mem::swap(&mut self.kept, kept);
        kept.addresses = new;
    }
}
