//! Catches a wrong file before it gives a wrong answer. Each refusal rests on a point at which the claim fails.

mod agreement;
mod information;
mod jacobian;
mod laws;

pub use agreement::{same_model, sufficient};
pub use information::informative;
pub use jacobian::{one_to_one, positive_jacobian, steady_weight};
pub use laws::{invertible, laws};

use super::reader::Reader;
use crate::error::Result;
use crate::spec::Spec;

pub fn outline(spec: &Spec, reader: &Reader) -> Result<()> {
    let top = reader.place_of(0..0);
    if let Some((key, span, _)) = spec.model.candidate_keys().into_iter().next() {
        Err(reader
            .place_of(span)
            .error(format!("`{key}` does not belong in `[model]`"))
            .help("move it to a `[candidate.NAME]` section"))
    } else if spec.model.column_keys().next().is_none() {
        Err(top
            .error("the file has no model")
            .help("add a `[model]` section with `law.x`, with `density.x`, or with `noise.u` and `data.x`"))
    } else if spec.candidate.is_empty() {
        Err(top.error("the file has no candidate").help("add the line [candidate.simple] for the model's own equation"))
    } else {
        Ok(())
    }
}
