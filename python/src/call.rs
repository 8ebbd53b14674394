//! Calls the library on its own threads, while this one waits without the interpreter's lock and watches for Ctrl-C.

use std::time::Duration;

use fidcheck::{Outcome, Progress, Result, Task};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;

const GLANCE: Duration = Duration::from_millis(50);
/// How long interrupted work is given to end. After that it is left to end by itself.
const GRACE: Duration = Duration::from_millis(600);

pyo3::import_exception!(fidcheck._error, Error);

pub trait Answer: for<'py> IntoPyObject<'py> + Send + 'static {}
impl<T: for<'py> IntoPyObject<'py> + Send + 'static> Answer for T {}

pub fn raised(error: fidcheck::Error) -> PyErr {
    let error = error.without_flags();
    let (text, place) = (error.to_string(), error.location());
    Error::new_err((
        text.strip_prefix("error: ").unwrap_or(&text).to_string(),
        error.message().to_string(),
        error.remedy().map(String::from),
        place.map(|place| (place.file, place.line, place.column)),
    ))
}

pub fn call<T: Answer>(py: Python, work: impl FnOnce() -> Result<T> + Send + 'static) -> PyResult<T> {
    call_on(py, 0, |_| work())
}

pub fn call_on<T: Answer>(
    py: Python,
    threads: usize,
    work: impl FnOnce(Progress) -> Result<T> + Send + 'static,
) -> PyResult<T> {
    let mut task = Task::start(threads, work).map_err(raised)?;
    loop {
        match py.detach(|| task.wait(GLANCE)) {
            Some(Outcome::Done(result)) => return result.map_err(raised),
            Some(Outcome::Failed(cause)) => {
                let error = fidcheck::Error::new(format!("internal error: {cause}"));
                return Err(raised(error.help("this is a fault in fidcheck, and not in the input")));
            }
            Some(Outcome::Interrupted) => unreachable!("only `stop` interrupts it"),
            None => py.check_signals().inspect_err(|signal| stop(py, &mut task, signal))?,
        }
        if let Some(sentence) = task.forecast() {
            let stream = py.import("sys")?.getattr("stderr")?;
            // A message that cannot be shown is no reason to stop, but Ctrl-C during it is.
            if let Err(signal) = stream.call_method1("write", (sentence + "\n",))
                && !signal.is_instance_of::<PyException>(py)
            {
                stop(py, &mut task, &signal);
                return Err(signal);
            }
        }
    }
}

/// What the work still returns goes with the signal's exception.
fn stop<T: Answer>(py: Python, task: &mut Task<Result<T>>, signal: &PyErr) {
    task.interrupt();
    if let Some(Outcome::Done(Ok(finished))) = py.detach(|| task.wait(GRACE)) {
        signal.value(py).setattr("_finished", finished).ok();
    }
}
