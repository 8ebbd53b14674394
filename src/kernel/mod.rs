//! Expressions to numbers: one at a time, or 64 at a time as compiled programs.

mod bound;
mod compile;
mod plain;
mod program;

pub use plain::Evaluator;
pub use program::{Machine, Program};
