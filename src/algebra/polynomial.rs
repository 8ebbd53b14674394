//! Polynomials over the rationals, from the algebra crate, with factoring kept within bounds.

use itertools::Itertools;
use symplex::factor_zassenhaus::factor_multivariate;

use crate::expr::Rational;

pub type Poly = symplex::multipoly::MultiPoly;

const MAX_FACTORED_TERMS: usize = 200;
/// A gcd evaluates at large integers, whose powers past this take too long.
const MAX_DEGREE: u32 = 100;
/// The full algorithm stalls on more than this many possible monomials.
const MAX_DENSE_SIZE: u32 = 64;

/// The same coefficients on changed exponents.
pub fn map_exponents(poly: &Poly, change: impl Fn(usize, u32) -> u32) -> Poly {
    let terms = poly
        .terms()
        .map(|(exponents, c)| (exponents.iter().enumerate().map(|(v, e)| change(v, *e)).collect(), c.clone()));
    from_terms(poly.num_vars(), terms.collect())
}

pub fn from_terms(width: usize, terms: Vec<(Vec<u32>, Rational)>) -> Poly {
    Poly::from_terms(width, terms).expect("every monomial has the ring's width")
}

/// Each monomial in the chosen variables, with the polynomial in the others that multiplies it.
pub fn collect(poly: &Poly, chosen: impl Fn(usize) -> bool) -> Vec<(Vec<u32>, Poly)> {
    let mask = |exponents: &[u32], keep: bool| -> Vec<u32> {
        exponents.iter().enumerate().map(|(v, e)| if chosen(v) == keep { *e } else { 0 }).collect()
    };
    let groups = poly
        .terms()
        .map(|(exponents, c)| (mask(exponents, true), (mask(exponents, false), c.clone())))
        .into_group_map();
    groups
        .into_iter()
        .sorted_by(|a, b| a.0.cmp(&b.0))
        .map(|(monomial, terms)| (monomial, from_terms(poly.num_vars(), terms)))
        .collect()
}

/// Factors, repeated as often as they divide, whose product is `poly` up to a number. A large one may stay whole.
pub fn factors(poly: &Poly) -> Vec<Poly> {
    let variables = poly.variables_present();
    let is_steep = variables.iter().any(|variable| poly.degree_in(*variable) > MAX_DEGREE);
    if poly.num_terms() > MAX_FACTORED_TERMS || is_steep || poly.total_degree() <= Some(1) {
        return vec![poly.clone()];
    }
    let split = |divisor: Poly| {
        let quotient = poly.div_exact(&divisor).filter(|_| divisor.num_terms() > 1)?;
        Some([factors(&divisor), factors(&quotient)].concat())
    };
    for variable in variables.iter().copied().sorted_by_key(|variable| poly.degree_in(*variable)) {
        let mut coefficients =
            collect(poly, |v| v == variable).into_iter().map(|(_, c)| c).sorted_by_key(Poly::num_terms);
        let smallest = coefficients.next().expect("a polynomial has a term");
        let content =
            coefficients.fold(smallest, |gcd, next| if gcd.num_terms() > 1 { Poly::gcd(&gcd, &next) } else { gcd });
        if let Some(found) = split(content) {
            return found;
        } else if poly.degree_in(variable) == 1 {
            return vec![poly.clone()];
        }
    }
    if variables.len() > 1 && has_irreducible_section(poly, &variables) {
        return vec![poly.clone()];
    }
    let dense_size = variables.iter().fold(1u32, |size, variable| size.saturating_mul(poly.degree_in(*variable) + 1));
    if dense_size <= MAX_DENSE_SIZE
        && let Some((_, found)) = factor_multivariate(poly)
    {
        return found.into_iter().flat_map(|(factor, count)| vec![factor; count as usize]).collect();
    }
    let repeated = (dense_size <= 4096).then(|| Poly::gcd(poly, &poly.partial_derivative(variables[0])));
    repeated.and_then(split).unwrap_or_else(|| vec![poly.clone()])
}

/// Whether it stays whole, at its full degree in one variable, with numbers for the others.
/// Having no factor that is free of that variable, it is then irreducible, which the full algorithm is slow to find.
fn has_irreducible_section(poly: &Poly, variables: &[usize]) -> bool {
    let kept = *variables.iter().min_by_key(|variable| poly.degree_in(**variable)).expect("there are variables");
    let others = variables.iter().filter(|variable| **variable != kept).zip((5..).step_by(2));
    let section = others
        .fold(poly.clone(), |poly, (variable, value)| poly.eval_var(*variable, &Rational::from_integer(value.into())));
    section.degree_in(kept) == poly.degree_in(kept)
        && poly.degree_in(kept) < MAX_DENSE_SIZE
        && factor_multivariate(&section).is_some_and(|(_, found)| matches!(found[..], [(_, 1)]))
}
