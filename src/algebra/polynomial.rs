//! Polynomials over the rationals.

use itertools::Itertools;
use polycore::{Monomial, Order};

use crate::expr::Rational;

pub type Poly = polycore::Poly<Rational>;

pub fn from_terms(width: usize, terms: impl IntoIterator<Item = (Vec<u32>, Rational)>) -> Poly {
    Poly::new(terms.into_iter().map(|(exponents, c)| (Monomial::new(exponents), c)).collect(), width, Order::GRevLex)
}

pub fn constant(width: usize, number: Rational) -> Poly {
    from_terms(width, [(vec![0; width], number)])
}

pub fn terms(poly: &Poly) -> impl Iterator<Item = (&[u32], &Rational)> {
    poly.terms.iter().map(|(monomial, c)| (monomial.exps(), c))
}

pub fn variables(poly: &Poly) -> Vec<usize> {
    (0..poly.nvars).filter(|variable| poly.degree(*variable) > 0).collect()
}

/// The same coefficients on changed exponents.
pub fn map_exponents(poly: &Poly, change: impl Fn(usize, u32) -> u32) -> Poly {
    let changed = |exponents: &[u32]| exponents.iter().enumerate().map(|(v, e)| change(v, *e)).collect();
    from_terms(poly.nvars, terms(poly).map(|(exponents, c)| (changed(exponents), c.clone())))
}

/// Each monomial in the chosen variables, with the polynomial in the others that multiplies it.
pub fn collect(poly: &Poly, chosen: impl Fn(usize) -> bool) -> Vec<(Vec<u32>, Poly)> {
    let mask = |exponents: &[u32], keep: bool| -> Vec<u32> {
        exponents.iter().enumerate().map(|(v, e)| if chosen(v) == keep { *e } else { 0 }).collect()
    };
    let groups =
        terms(poly).map(|(exponents, c)| (mask(exponents, true), (mask(exponents, false), c.clone()))).into_group_map();
    groups
        .into_iter()
        .sorted_by(|a, b| a.0.cmp(&b.0))
        .map(|(monomial, terms)| (monomial, from_terms(poly.nvars, terms)))
        .collect()
}
