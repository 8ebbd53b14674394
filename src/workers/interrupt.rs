//! Interruption. Long loops call [`stop_if_interrupted`], which unwinds, so no result needs a case for it.

use std::cell::{Cell, OnceCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Once};

/// Until something is interrupted, a check costs one load.
static WAS_EVER_ON: AtomicBool = AtomicBool::new(false);

thread_local! {
    static SWITCH: OnceCell<Switch> = const { OnceCell::new() };
    static IS_SHIELDED: Cell<bool> = const { Cell::new(false) };
}

/// Stops the threads that it is attached to.
#[derive(Clone, Default)]
pub struct Switch(Arc<AtomicBool>);

impl Switch {
    pub fn attach(&self) {
        SWITCH.with(|own| own.set(self.clone()).ok());
    }

    pub fn is_on(&self) -> bool {
        self.0.load(Relaxed)
    }

    pub fn turn_on(&self) {
        // A thread that unwinds poisons the locks it holds. The others then panic, which is no news.
        static QUIET: Once = Once::new();
        QUIET.call_once(|| {
            let usual = panic::take_hook();
            panic::set_hook(Box::new(move |panic| {
                if !is_interrupted() {
                    usual(panic);
                }
            }));
        });
        WAS_EVER_ON.store(true, Relaxed);
        self.0.store(true, Relaxed);
    }
}

pub fn is_worker() -> bool {
    SWITCH.with(|own| own.get().is_some())
}

fn is_interrupted() -> bool {
    SWITCH.try_with(|own| own.get().is_some_and(Switch::is_on)).unwrap_or(false)
}

/// Never reach this while holding a lock, or making a `LazyLock`, that outlives the call.
#[inline(always)]
pub fn stop_if_interrupted() {
    #[cold]
    fn look() {
        if is_interrupted() && !IS_SHIELDED.get() {
            panic::resume_unwind(Box::new("interrupted"));
        }
    }
    if WAS_EVER_ON.load(Relaxed) {
        look();
    }
}

/// None if the work was cut short, or never began.
pub fn unless_interrupted<T>(work: impl FnOnce() -> T) -> Option<T> {
    if is_interrupted() {
        return None;
    }
    match panic::catch_unwind(AssertUnwindSafe(work)) {
        Err(panic) if !is_interrupted() => panic::resume_unwind(panic),
        done => done.ok(),
    }
}

/// For short work on one thread, which gathers what an interruption has left.
pub fn regardless<T>(work: impl FnOnce() -> T) -> T {
    let before = IS_SHIELDED.replace(true);
    let result = work();
    IS_SHIELDED.set(before);
    result
}

/// Ends an interruption, once all that it stopped has returned. False if there was none.
pub fn carry_on() -> bool {
    SWITCH.with(|own| own.get().is_some_and(|switch| switch.0.swap(false, Relaxed)))
}
