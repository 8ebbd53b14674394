//! The likelihood and confidence-distribution methods, and the lineup that sets them beside the fiducial candidates.

mod asymptotic;
mod family;
mod inversion;
mod lineup;
mod pivot;
mod pstar;
mod stepwise;
mod tangent;
mod wald;

pub use lineup::{Lineup, Methods, Recipe, obstacle};
pub use stepwise::Several;
