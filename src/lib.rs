//! Derives the coverage expansion of generalized fiducial distributions, and checks it against measured coverage.
//!
//! A [`Derivation`] is a model with its candidates. Each command is one of its methods, and returns a [`Report`].
//!
//! ```
//! use fidcheck::{CheckOptions, Derivation, Order, Quantity, Settings, Status};
//!
//! let text = r#"
//!     parameter.theta = [0, inf]
//!     model.law.x = "exponential(1 / theta)"
//!     candidate.flat.prior = "1"
//! "#;
//! let derivation = Derivation::from_text("exponential", text, &Settings::default())?;
//!
//! let derived = derivation.derive(2)?;
//! assert_eq!(derived.formula(Quantity::Delta2, Some("flat")).unwrap().expr, "-1/3");
//! assert_eq!(derived.candidates[0].matching, Order::None);
//!
//! let checked = derivation.check(&CheckOptions::default())?;
//! assert_eq!(checked.status, Status::Done);
//! println!("{checked}");
//! # Ok::<(), fidcheck::Error>(())
//! ```

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod algebra;
#[doc(hidden)]
pub mod cli;
mod commands;
mod density;
mod error;
mod evidence;
mod expr;
mod format;
mod inference;
mod kernel;
mod methods;
mod model;
mod numeric;
mod output;
mod report;
mod spec;
mod theory;
mod verdict;
mod workers;

pub use commands::{CheckOptions, Curve, Derivation, FitOptions, Page, Sample, SimulateOptions, merge, read_report};
pub use error::{Error, Location, Result};
pub use evidence::{Measure, Progress, Route};
pub use model::Settings;
pub use output::{Destination, builtins_to_json, derivation_schema, fit_plot, report_schema, write_atomically};
pub use report::{Command, Comparison, Formula, Inputs, Partial, Quantity, Record, Refusal, Report, Standing, Status};
pub use spec::builtin::{Builtin, TEMPLATE, builtins};
pub use spec::data::{Column, Decimal, Table};
pub use spec::values::{parse_choice, parse_counts, parse_shares, parse_values};
pub use theory::Order;
pub use verdict::Verdict;
pub use workers::{Outcome, Task};
