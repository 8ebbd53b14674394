//! Watches a running command: shows its progress, and takes Ctrl-C.

use std::io::IsTerminal;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::SIGINT;

use super::tell;
use crate::{Outcome, Progress, Result, Task};

const GLANCE: Duration = Duration::from_millis(50);
/// The status with which Rust ends after a panic.
const PANICKED: i32 = 101;

/// If `is_patient`, the first Ctrl-C lets the work give what it has finished. Otherwise it ends the process at once.
pub fn run<T: Send + 'static>(
    threads: usize,
    is_patient: bool,
    work: impl FnOnce(Progress) -> T + Send + 'static,
) -> Result<T> {
    let is_pressed = Arc::new(AtomicBool::new(false));
    if is_patient {
        signal_hook::flag::register(SIGINT, is_pressed.clone()).ok();
    }
    let (mut task, mut is_interrupted) = (Task::start(threads, work)?, false);
    loop {
        match task.wait(GLANCE) {
            Some(Outcome::Done(result)) if !is_interrupted && !is_pressed.load(Ordering::Relaxed) => return Ok(result),
            Some(Outcome::Failed(_)) => std::process::exit(PANICKED),
            Some(Outcome::Done(_)) => end_by_signal(),
            Some(Outcome::Interrupted) => {
                tell("Interrupted.");
                end_by_signal()
            }
            None if is_pressed.load(Ordering::Relaxed) => {
                if std::mem::replace(&mut is_interrupted, true) {
                    end_by_signal();
                }
                task.interrupt();
                // One press may arrive twice: by itself, and through the process group.
                std::thread::sleep(GLANCE);
                is_pressed.store(false, Ordering::Relaxed);
            }
            None if std::io::stderr().is_terminal() => {}
            None => task.forecast().iter().for_each(|sentence| tell(sentence)),
        }
    }
}

/// So that a shell's loop stops too.
fn end_by_signal() -> ! {
    signal_hook::low_level::emulate_default_handler(SIGINT).ok();
    std::process::exit(128 + SIGINT)
}

/// Runs `work` under a bar, which shows only on a terminal.
pub fn with_bar<T>(progress: Progress, work: impl FnOnce(Progress) -> T) -> T {
    let style =
        ProgressStyle::with_template("{spinner} {bar:30} {percent}%  {elapsed}").expect("the template is valid");
    let bar = ProgressBar::no_length().with_style(style);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(150));
    }
    let result = work(&|done, total| {
        progress(done, total);
        bar.update(|state| {
            state.set_len(total);
            state.set_pos(done);
        })
    });
    bar.finish_and_clear();
    result
}
