//! Expressions to numbers: one at a time with its error, 64 at a time as compiled programs, or as bounds over a box.

mod average;
mod bound;
mod bounds;
mod by_rows;
mod compile;
mod enclose;
mod estimate;
mod finding;
mod incomplete;
mod integral;
mod landmarks;
mod lookup;
mod nested;
mod outward;
mod plain;
mod precise;
mod program;
mod propagate;
mod region;
mod running;
mod shared;
#[cfg(test)]
mod tests;

pub use bounds::Bounds;
pub use by_rows::ByRows;
pub use enclose::enclose;
pub use estimate::{Doubt, Estimate, Wanted};
pub use finding::{Finding, Grounds};
pub use incomplete::Incomplete;
pub use landmarks::Landmarks;
pub use lookup::{Hint, Typical};
pub use plain::Evaluator;
pub use program::{Machine, Program};
pub use region::{Coordinate, Region};

/// An expression, and the bits of every number that a result for it depends on.
type Key = (crate::expr::Expr, Vec<u64>);
