//! A pool of threads that serves one call at a time, so that stopping it stops nothing else.

use std::cell::Cell;

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::interrupt::Switch;
use crate::error::{Error, Result};

/// Deep expressions are walked recursively.
const STACK: usize = 64 << 20;
const MAX_THREADS: usize = 1024;

thread_local! {
    /// The pool of this thread's last call.
    static IDLE: Cell<Option<Pool>> = const { Cell::new(None) };
}

pub struct Pool {
    threads: Option<ThreadPool>,
    pub switch: Switch,
    size: usize,
    /// A fork copies the pool, but none of its threads.
    process: u32,
}

impl Pool {
    /// With this many threads, or one for each core if that is 0.
    pub fn take(size: usize) -> Result<Self> {
        if let Some(idle) = IDLE.take().filter(|idle| (idle.size, idle.process) == (size, std::process::id())) {
            return Ok(idle);
        } else if size > MAX_THREADS {
            return Err(Error::new(format!("{size} threads are more than the limit of {MAX_THREADS}")));
        }
        let switch = Switch::default();
        let own = switch.clone();
        let builder = ThreadPoolBuilder::new().num_threads(size).stack_size(STACK);
        let threads = (builder.start_handler(move |_| own.attach()).build())
            .map_err(|cause| Error::new(format!("cannot start the threads: {cause}")))?;
        Ok(Self { threads: Some(threads), switch, size, process: std::process::id() })
    }

    pub fn threads(&self) -> &ThreadPool {
        self.threads.as_ref().expect("they last until the pool is dropped")
    }

    /// For this thread's next call.
    pub fn keep(self) {
        if !self.switch.is_on() {
            IDLE.set(Some(self));
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if self.process != std::process::id() {
            // To end the threads takes locks, which they may have held at the fork.
            std::mem::forget(self.threads.take());
        }
    }
}
