//! The likelihood and confidence-distribution methods, and the lineup that sets them beside the fiducial candidates.

mod asymptotic;
mod family;
mod inversion;
mod lineup;
mod memory;
mod pivot;
mod profiled;
mod pstar;
mod request;
mod ridge;
mod set;
mod stepwise;
mod tangent;
mod whole;

pub use lineup::{Lineup, Recipe, obstacle};
pub use profiled::Profiled;
pub use request::Request;
pub use set::Methods;
pub use stepwise::{Stepper, Steps};
