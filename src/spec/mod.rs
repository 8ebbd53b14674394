//! What users write: derivation files and data files, read with their places kept.

pub mod builtin;
pub mod data;
mod file;
mod source;
pub mod values;

pub use file::{At, Block, Covariate, Formula, Method, Norm, Side, Spec, Table};
pub use source::{read_bytes, read_derivation};
