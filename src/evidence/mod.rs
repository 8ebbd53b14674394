//! The numeric layer: coverage measured by simulation or by integration. It never sees a formula for a Δ.

mod cell;
mod controls;
mod counts;
mod cumulants;
mod exact;
mod failure;
mod influence;
mod ladder;
mod outlook;
mod pilot;
mod regression;
mod series;
mod study;
mod surface;
mod tally;
#[cfg(test)]
mod tests;
mod trace;
mod witness;

pub use cell::{Cell, Contest};
pub use exact::{Figures, exact_figures, exact_obstacle};
pub use failure::Failures;
pub use ladder::{Goal, Measurement, Reading, Route, ladder_obstacle, measure};
pub use series::Measured;
pub use study::{Progress, Share, Study};
pub use tally::{Figure, Layout, Measure, Tally, ends};
pub use witness::{Testimony, Witness};
