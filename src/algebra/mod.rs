//! Exact algebra under assumptions on the names: signs, a factored normal form, inverses and integrals.
//!
//! Only `polynomial` names the algebra crate.

mod domain;
mod fraction;
mod integrate;
mod isolate;
mod normal_form;
mod polynomial;
mod present;
#[cfg(test)]
mod tests;

pub use domain::Domain;
