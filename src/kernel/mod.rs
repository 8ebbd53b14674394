//! Expressions to numbers: one at a time, or 64 at a time as compiled programs.

mod bound;
mod compile;
mod lookup;
mod plain;
mod program;
#[cfg(test)]
mod tests;

pub use lookup::{Hint, Typical};
pub use plain::Evaluator;
pub use program::{Machine, Program};
