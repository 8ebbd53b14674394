//! Work that runs while its caller stays free to watch for Ctrl-C.

use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::forecast::Forecast;
use super::pool::Pool;
use crate::error::Result;
use crate::evidence::Progress;

/// How a [`Task`] ended.
#[derive(Debug)]
pub enum Outcome<T> {
    /// The work returned. After an interruption, `check` still returns what it had finished.
    Done(T),
    /// It was stopped.
    Interrupted,
    /// It panicked, with this message.
    Failed(String),
}

/// Calls to the library, on threads of their own. Dropping it interrupts them.
///
/// Errors made within a task name the command's flags, until [`Error::without_flags`](crate::Error::without_flags).
pub struct Task<T> {
    /// None once the work has ended.
    pool: Option<Pool>,
    outcome: Receiver<Outcome<T>>,
    forecast: Arc<Mutex<Forecast>>,
    start: Instant,
}

impl<T: Send + 'static> Task<T> {
    /// Starts the work on this many threads, or one for each core if that is 0. What it tells of its progress goes
    /// into the [`forecast`](Self::forecast).
    pub fn start(threads: usize, work: impl FnOnce(Progress) -> T + Send + 'static) -> Result<Self> {
        let (pool, (sender, outcome), start) = (Pool::take(threads)?, mpsc::channel(), Instant::now());
        let forecast = Arc::new(Mutex::new(Forecast::new(pool.threads().current_num_threads())));
        let (shared, switch) = (forecast.clone(), pool.switch.clone());
        pool.threads().spawn(move || {
            let progress = |done, total| shared.lock().expect("no thread panics").record(start.elapsed(), done, total);
            let outcome = match panic::catch_unwind(AssertUnwindSafe(|| work(&progress))) {
                Ok(result) => Outcome::Done(result),
                Err(_) if switch.is_on() => Outcome::Interrupted,
                Err(panic) => {
                    let message = panic.downcast_ref::<String>().map(String::as_str);
                    Outcome::Failed(message.or(panic.downcast_ref().copied()).unwrap_or_default().into())
                }
            };
            sender.send(outcome).ok();
        });
        Ok(Self { pool: Some(pool), outcome, forecast, start })
    }
}

impl<T> Task<T> {
    /// The outcome, if the work ends within this time.
    pub fn wait(&mut self, time: Duration) -> Option<Outcome<T>> {
        let outcome = self.outcome.recv_timeout(time).ok()?;
        self.pool.take()?.keep();
        Some(outcome)
    }

    /// Asks the work to stop.
    pub fn interrupt(&self) {
        self.pool.iter().for_each(|pool| pool.switch.turn_on());
    }

    /// Once, and only of long work: a sentence on how much longer it should take.
    pub fn forecast(&self) -> Option<String> {
        self.forecast.lock().expect("no thread panics").announce(self.start.elapsed())
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.interrupt();
    }
}

#[cfg(test)]
mod tests {
    use super::super::stop_if_interrupted;
    use super::*;

    fn outcome<T>(mut task: Task<T>) -> Outcome<T> {
        task.wait(Duration::from_secs(600)).unwrap()
    }

    #[test]
    fn a_panic_is_an_outcome_and_the_threads_serve_again() {
        let failed = outcome(Task::<()>::start(1, |_| panic!("on purpose")).unwrap());
        assert!(matches!(failed, Outcome::Failed(message) if message == "on purpose"));
        assert!(matches!(outcome(Task::start(1, |_| 7).unwrap()), Outcome::Done(7)));
    }

    #[test]
    fn an_interruption_stops_only_its_own_task() {
        let (sender, receiver) = mpsc::channel();
        let endless = Task::start(1, |_| (0..u64::MAX).for_each(|_| stop_if_interrupted())).unwrap();
        let other = Task::start(1, move |_| receiver.recv().inspect(|()| stop_if_interrupted())).unwrap();
        endless.interrupt();
        assert!(matches!(outcome(endless), Outcome::Interrupted));
        sender.send(()).unwrap();
        assert!(matches!(outcome(other), Outcome::Done(Ok(()))));
    }
}
