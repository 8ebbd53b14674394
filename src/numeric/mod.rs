//! Numerical building blocks. They work on rows of 64 numbers and know nothing of expressions.

pub mod bessel;
pub mod chebyshev;
mod enclosure;
mod estimate;
pub mod incomplete;
mod interpolant;
mod interval;
pub mod lanes;
mod mesh;
pub mod mode;
pub mod normality;
pub mod peaks;
mod profile;
mod real;
pub mod roots;
mod score_map;
mod sheet;
pub mod special;
pub mod surrogate;
mod survey;
pub mod symmetric;
mod trapezoid;
mod waves;

pub use estimate::Estimate;
pub use interpolant::{Interpolant, Piece};
pub use interval::Interval;
pub use lanes::{LANES, Row};
pub use mesh::{Mesh, Quadrature, Sums, Trouble};
pub use profile::{Profile, Tails};
pub use real::Real;
pub use score_map::ScoreMap;
pub use sheet::Sheet;
pub use survey::{Axis, Survey, lay_out, on_line};
pub use trapezoid::{settled, trapezoid};
pub use waves::waves;

/// Every relative accuracy that the product asks for.
pub mod tolerance {
    /// An integral inside a formula.
    pub const INTEGRAL: f64 = 1e-11;
    /// The worst error estimate accepted where rounding keeps a quadrature from its goal.
    pub const STALLED: f64 = 1e-6;
    /// A piece of an interpolant.
    pub const INTERPOLANT: f64 = 1e-9;
    /// An integral, interpolated in the parameter.
    pub const LOOKUP: f64 = 1e-8;
    /// H for one data set.
    pub const FIT: f64 = 1e-10;
    /// The largest error with which `fit` still gives H.
    pub const LEVEL_AT_WORST: f64 = 1e-4;
    /// The same for a quantile: the error of H there, as a share of the tail.
    pub const TAIL_AT_WORST: f64 = 1e-3;
    /// H in a study that asks for more than rounding allows.
    pub const FIT_AT_WORST: f64 = 1e-7;
    /// H in a simulation.
    pub const SIMULATION: f64 = 1e-6;
    /// H in a simulation, where the density has kinks.
    pub const KINKED: f64 = 1e-4;
    /// A value of a closed form.
    pub const CLOSED_FORM: f64 = 1e-10;
    /// A value of a formula that holds integrals.
    pub const BY_QUADRATURE: f64 = 1e-6;
    /// A Δ that quadrature cannot tell from 0.
    pub const ZERO: f64 = 1e-7;
}
