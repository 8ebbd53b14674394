//! From data to H, its quantiles and the MLE: adaptively for one data set, and on a guarded grid for 64 at once.

mod adaptive;
mod condense;
mod enclosure;
mod engine;
mod function;
mod grid;
mod landscape;
mod likelihood;
mod marginal;
mod maximum;
mod plan;
mod scout;
mod search;
mod steady;
mod support;
mod sweep;
mod tail;
mod terrain;

pub use adaptive::{Accuracy, Fiducial};
pub use engine::{Answers, Engine};
pub use function::{Function, Loaded};
pub use likelihood::{Likelihood, inside};
pub use marginal::Marginals;
pub use maximum::Maximum;
pub use plan::{Data, Lane, Plan, Reader};
