//! Finds the nuisance parameters that integrate in closed form: those in which the density is normal.

use itertools::Itertools;

use crate::algebra::Domain;
use crate::expr::{Expr, Name};
use crate::numeric::symmetric::triangle;

/// Numbers in which one observation's log-likelihood is quadratic, and which nothing else holds.
pub struct NormalBlock {
    pub names: Vec<Name>,
    /// The gradient in them, and then the lower triangle of the downward curvature.
    pub derivatives: Vec<Expr>,
}

impl NormalBlock {
    pub fn find(log_density: &Expr, nuisance: &[Name], others: &[Expr]) -> Self {
        let vanishes =
            |expr: Expr| expr.is_zero() || (expr.size() < 2000 && Domain::default().simplify(&expr).is_zero());
        let mut names: Vec<Name> = Vec::new();
        for name in nuisance.iter().filter(|name| others.iter().all(|expr| !expr.has(**name))) {
            let (slope, block) = (log_density.diff(*name), [&names[..], &[*name]].concat());
            let mut pairs = block.iter().combinations_with_replacement(2);
            let is_smooth = slope.is_closed_form() && slope.kinks(*name).is_empty() && slope.has(*name);
            names
                .extend((is_smooth && pairs.all(|pair| vanishes(slope.diff(*pair[0]).diff(*pair[1])))).then_some(name));
        }
        let gradient = names.iter().map(|name| log_density.diff(*name)).collect_vec();
        let curvature = triangle(names.len()).map(|(row, column)| -gradient[row].diff(names[column])).collect_vec();
        Self { names, derivatives: [gradient, curvature].concat() }
    }
}
