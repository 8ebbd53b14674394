//! The threads that the library works on, and the way to stop them.

mod forecast;
mod interrupt;
mod pool;
mod task;

pub use interrupt::{carry_on, regardless, stop_if_interrupted, unless_interrupted};
pub use task::{Outcome, Task};

use crate::error::{Error, Result};
use pool::Pool;

/// The way into the library. The work gets a deep stack, unless the caller has chosen a pool of its own.
/// Only the command has flags, and it comes in through a [`Task`], so here errors lose their names.
pub fn enter<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    if interrupt::is_worker() {
        return work();
    } else if rayon::current_thread_index().is_some() {
        return work().map_err(Error::without_flags);
    }
    let pool = Pool::take(rayon::current_num_threads())?;
    let result = pool.threads().install(work);
    pool.keep();
    result.map_err(Error::without_flags)
}
