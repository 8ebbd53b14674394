//! A simulation study as a list of chunks, each with its own stream, so that threads, shards and restarts change nothing.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cell::stream_at;
use super::failure::EXAMINED;
use super::{Cell, Contest, Layout, Tally};
use crate::density::Accuracy;
use crate::error::Result;
use crate::numeric::LANES;

/// Is told how much of how much is done.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

pub struct Study<'a> {
    pub contest: Contest<'a>,
    /// The parameters' values and n.
    pub cells: Vec<(Vec<f64>, usize)>,
    pub layout: Layout,
    pub replicates: u64,
    pub seed: u64,
}

/// One shard's part of a study, and how far it has come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Share {
    /// From 1.
    pub shard: u64,
    pub shards: u64,
    /// How many chunks the shard has.
    pub chunks: u64,
    /// Its chunks below this one are done.
    pub next: u64,
    /// So are these.
    pub ahead: BTreeSet<u64>,
    /// By cell, then by candidate and parameter.
    pub tallies: Vec<Vec<Tally>>,
}

impl Study<'_> {
    /// Small enough to be done in a fraction of a second.
    fn chunk_size(&self, n: usize) -> u64 {
        // With several parameters a replicate may be slow, so only a long study has long chunks.
        let most = match self.cells[0].0.len() {
            1 => 64,
            _ if self.contest.recipes.iter().all(|recipe| recipe.target().is_none()) => 1,
            _ if self.replicates > 1 << 18 => 256,
            _ => (self.replicates as usize >> 12).max(1),
        };
        let batches = (2048 / self.contest.rows(n)).clamp(1, most);
        (batches * LANES) as u64
    }

    /// The index of each cell's first chunk, and last the number of chunks.
    fn starts(&self) -> Vec<u64> {
        let counts = self.cells.iter().map(|(_, n)| self.replicates.div_ceil(self.chunk_size(*n)));
        counts.fold(vec![0], |mut starts, count| {
            starts.push(starts[starts.len() - 1] + count);
            starts
        })
    }

    /// Shard i has the chunks i − 1, i − 1 + N, and so on.
    pub fn share(&self, shard: u64, shards: u64) -> Share {
        let slots = self.contest.recipes.len() * self.contest.interests.len();
        let chunks = (self.starts()[self.cells.len()] + shards - shard) / shards;
        Share {
            shard,
            shards,
            chunks,
            next: 0,
            ahead: BTreeSet::new(),
            tallies: vec![vec![Tally::empty(&self.layout); slots]; self.cells.len()],
        }
    }

    /// Runs the chunks that are not done, and shows `after_each` the state after every one.
    pub fn run(&self, share: Share, after_each: impl FnMut(&Share) -> Result<()> + Send) -> Result<Share> {
        let (starts, turn, Share { shard, shards, chunks, ahead, .. }) =
            (self.starts(), AtomicU64::new(share.next), share.clone());
        let state = Mutex::new((share, after_each));
        let prepared: Vec<Mutex<Option<Arc<Cell>>>> = self.cells.iter().map(|_| Mutex::default()).collect();
        let prepare = |index: usize| -> Result<Cell> {
            // The threads pass through the cells in order, so an old one is seldom needed again.
            prepared[..index.saturating_sub(1)]
                .iter()
                .rev()
                .take(64)
                .for_each(|old| drop(old.try_lock().map(|mut old| old.take())));
            let ready = |index: usize, slot: &mut Option<Arc<Cell>>| {
                let (truth, n) = &self.cells[index];
                let new = || {
                    Cell::new(&self.contest, truth, *n, Accuracy::SIMULATION, &self.layout.solved, &[]).map(Arc::new)
                };
                let cell = slot.take().map_or_else(new, Ok)?;
                Ok(slot.insert(cell).clone())
            };
            // While another thread prepares this cell, the next one is prepared. A fault there shows in its turn.
            if prepared[index].try_lock().is_err()
                && let Some(Ok(mut next)) = prepared.get(index + 1).map(Mutex::try_lock)
            {
                drop(ready(index + 1, &mut next));
            }
            let cell = ready(index, &mut prepared[index].lock().expect("no thread panics"));
            cell.map(|cell| Cell::clone(&cell))
        };
        let work = || -> Result<()> {
            let mut current: Option<(usize, Cell)> = None;
            for own in std::iter::repeat_with(|| turn.fetch_add(1, Ordering::Relaxed))
                .take_while(|own| *own < chunks)
                .filter(|own| !ahead.contains(own))
            {
                let chunk = own * shards + shard - 1;
                let index = starts.partition_point(|start| *start <= chunk) - 1;
                let cell = match &mut current {
                    Some((known, cell)) if *known == index => cell,
                    other => &mut other.insert((index, prepare(index)?)).1,
                };
                let wants_cause = |slot: usize, replicate: u64| {
                    state.lock().expect("no thread panics").0.tallies[index][slot].wants_cause(replicate)
                };
                let tallies = self.run_chunk(cell, index, chunk - starts[index], &wants_cause);
                let (share, after_each) = &mut *state.lock().expect("no thread panics");
                share.tallies[index].iter_mut().zip(&tallies).for_each(|(total, tally)| *total += tally);
                share.ahead.insert(own);
                while share.ahead.remove(&share.next) {
                    share.next += 1;
                }
                after_each(share)?;
            }
            Ok(())
        };
        rayon::broadcast(|_| work().inspect_err(|_| turn.store(chunks, Ordering::Relaxed)))
            .into_iter()
            .collect::<Result<()>>()?;
        Ok(state.into_inner().expect("no thread panics").0)
    }

    fn run_chunk(
        &self,
        cell: &mut Cell,
        index: usize,
        chunk: u64,
        wants_cause: &dyn Fn(usize, u64) -> bool,
    ) -> Vec<Tally> {
        let ((truth, n), size) = (&self.cells[index], self.chunk_size(self.cells[index].1));
        let (first, generator) = (chunk * size, stream_at(&[self.seed], truth, &[*n as u64, chunk]));
        let count = (self.replicates - first).min(size) as usize;
        cell.draw(count, &mut generator.clone());
        let tally = |(own, (slot, truth)): (usize, (&usize, &f64))| {
            let mut tally = Tally::of(cell, *slot, count, *truth, &self.layout);
            if tally.failures > 0 && wants_cause(own, first) {
                let cause = |index: usize| (first + index as u64, cell.cause(*slot, index, generator.clone()));
                tally.causes = cell.unanswered(*slot, count).take(EXAMINED).map(cause).collect();
            }
            tally
        };
        cell.slots.iter().zip(&cell.truths).enumerate().map(tally).collect()
    }
}
