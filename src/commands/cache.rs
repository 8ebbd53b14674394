//! What a derivation keeps between calls.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use super::Derivation;
use crate::error::Result;
use crate::expr::{Expr, Name, Table};
use crate::model::{Candidate, Interest, Model, Point};
use crate::theory::{Expansion, Kept, Matching, Theory};

/// The values that were used last.
pub(super) struct Recent<Key, Value, const MOST: usize>(Mutex<VecDeque<(Key, Value)>>);

impl<Key, Value, const MOST: usize> Default for Recent<Key, Value, MOST> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<Key: PartialEq, Value, const MOST: usize> Recent<Key, Value, MOST> {
    fn entries(&self) -> MutexGuard<'_, VecDeque<(Key, Value)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn take(&self, key: &Key) -> Option<Value> {
        let mut entries = self.entries();
        let index = entries.iter().position(|(own, _)| own == key)?;
        entries.remove(index).map(|(_, value)| value)
    }

    pub fn put(&self, key: Key, value: Value) {
        let mut entries = self.entries();
        entries.retain(|(own, _)| *own != key);
        entries.push_front((key, value));
        entries.truncate(MOST);
    }
}

/// All that formulas rest on, beside the file's text. The points count, since signs and moments are tried at them.
type Premises = (Vec<Point>, Vec<(Name, Expr)>, Arc<Table>);

fn premises(model: &Model) -> Premises {
    (model.frame.points.clone(), model.frame.exact.clone(), model.frame.design.table.clone())
}

type Terms = (Expansion, Matching);

#[derive(Default)]
pub(super) struct Findings {
    steps: Kept,
    /// By candidate, interest and order.
    terms: RefCell<FxHashMap<(String, Name, usize), Terms>>,
}

/// Shared by all the derivations that are made from one.
pub(super) type Cache = Recent<Premises, Findings, 32>;

/// A theory that starts from what earlier calls have derived, and leaves its own work for later ones.
pub(super) struct Session<'a> {
    theory: Theory<'a>,
    findings: Findings,
    cache: &'a Cache,
}

impl Derivation {
    pub(super) fn theory(&self) -> Session<'_> {
        let (mut theory, cache) = (Theory::new(&self.model), &*self.cache);
        let mut findings = cache.take(&premises(&self.model)).unwrap_or_default();
        theory.exchange(&mut findings.steps);
        Session { theory, findings, cache }
    }
}

impl Session<'_> {
    /// The expansion to this order, and the order of matching.
    pub fn terms(&self, candidate: &Candidate, interest: &Interest, order: usize) -> Result<Terms> {
        let (key, known) = ((candidate.name.clone(), interest.name, order), &self.findings.terms);
        if let Some(terms) = known.borrow().get(&key) {
            return Ok(terms.clone());
        }
        let terms = (self.expansion_to(candidate, interest, order)?, self.matching(candidate, interest)?);
        known.borrow_mut().insert(key, terms.clone());
        Ok(terms)
    }
}

impl<'a> Deref for Session<'a> {
    type Target = Theory<'a>;

    fn deref(&self) -> &Theory<'a> {
        &self.theory
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        self.theory.exchange(&mut self.findings.steps);
        self.cache.put(premises(self.theory.model), std::mem::take(&mut self.findings));
    }
}
