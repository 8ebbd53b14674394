//! Costly results that every thread and every evaluator may reuse.

use std::sync::{LazyLock, Mutex, MutexGuard};

use rustc_hash::FxHashMap;

use super::Key;
use crate::expr::{Expr, Values};

/// Past this many results, all are forgotten.
const MAX_KEPT: usize = 20_000;

pub struct Shared<T>(LazyLock<Mutex<FxHashMap<Key, T>>>);

pub fn key(expr: &Expr, values: &Values) -> Key {
    (expr.clone(), expr.names().iter().map(|name| values.get(name).unwrap_or(&f64::NAN).to_bits()).collect())
}

impl<T: Clone> Shared<T> {
    pub const fn new() -> Self {
        Self(LazyLock::new(Mutex::default))
    }

    fn results(&self) -> MutexGuard<'_, FxHashMap<Key, T>> {
        self.0.lock().expect("no thread panics")
    }

    fn known(&self, key: &Key) -> Option<T> {
        self.results().get(key).cloned()
    }

    /// The `work` gets the indices of the keys that have no result yet, and returns theirs.
    pub fn get_all(&self, keys: Vec<Key>, work: impl FnOnce(&[usize]) -> Vec<T>) -> Vec<T> {
        let known: Vec<Option<T>> = keys.iter().map(|key| self.known(key)).collect();
        let missing: Vec<usize> = (0..keys.len()).filter(|index| known[*index].is_none()).collect();
        let mut found = if missing.is_empty() { Vec::new() } else { work(&missing) }.into_iter();
        let result = |(key, known): (Key, Option<T>)| {
            let own = known.or_else(|| found.next()).expect("each missing one was found");
            self.get(key, || own)
        };
        keys.into_iter().zip(known).map(result).collect()
    }

    /// No lock is held during the `work`.
    pub fn get(&self, key: Key, work: impl FnOnce() -> T) -> T {
        let (result, mut results) = (self.known(&key).unwrap_or_else(work), self.results());
        if results.len() > MAX_KEPT {
            results.clear();
        }
        results.entry(key).or_insert(result).clone()
    }
}
