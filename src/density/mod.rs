//! From data to H, its quantiles and the MLE: adaptively for one data set, and on a guarded grid for 64 at once.

mod adaptive;
mod condense;
mod coordinates;
mod enclosure;
mod engine;
mod function;
mod grid;
mod groups;
mod joint;
mod landscape;
mod likelihood;
mod line;
mod marginal;
mod maximum;
mod observed;
mod plan;
mod scout;
mod search;
mod staged;
mod steady;
mod sum;
mod support;
mod sweep;
mod tail;
mod terrain;

pub use adaptive::{Accuracy, Fiducial};
pub use coordinates::Coordinates;
pub use engine::{Answers, Engine};
pub use function::{Function, Loaded};
pub use joint::{Joint, Marginal, Stream, Summit, most_rows, summits};
pub use likelihood::{Likelihood, inside};
pub use line::Line;
pub use marginal::Marginals;
pub use maximum::Maximum;
pub use observed::Observed;
pub use plan::{Data, Lane, Plan, Reader};
