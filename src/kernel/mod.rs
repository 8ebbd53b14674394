//! Expressions to numbers: one at a time, or 64 at a time as compiled programs.

mod bound;
mod bounds;
mod compile;
mod enclose;
mod lookup;
mod plain;
mod program;
#[cfg(test)]
mod tests;

pub use bounds::Bounds;
pub use enclose::enclose;
pub use lookup::{Hint, Typical};
pub use plain::Evaluator;
pub use program::{Machine, Program};
