//! The numeric layer: coverage measured by simulation or by integration. It never sees a formula for a Δ.

mod cell;
mod controls;
mod cumulants;
mod exact;
mod ladder;
mod regression;
mod study;
mod surface;
mod tally;
#[cfg(test)]
mod tests;
mod trace;

pub use cell::{Cell, Contest};
pub use exact::{exact_figures, exact_obstacle};
pub use ladder::{Goal, Measured, Measurement, Route, measure};
pub use study::{Progress, Share, Study};
pub use tally::{Figure, Layout, Measure, Tally, ends};
