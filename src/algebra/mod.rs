//! Exact algebra under assumptions on the names: signs, a factored normal form, inverses and integrals.
//!
//! Only `polynomial` names the algebra crate.

mod averages;
mod domain;
mod ends;
mod factor;
mod fraction;
mod integrate;
mod isolate;
mod matrix;
mod nested;
mod normal_form;
mod polynomial;
mod present;
mod primitive;
mod shorten;
mod table;
#[cfg(test)]
mod tests;

pub use domain::Domain;
pub use integrate::Closed;
pub use matrix::{Elimination, Matrix, dot, symmetric};
