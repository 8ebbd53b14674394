//! Factors polynomials in several variables, as far as that is quick.

use itertools::Itertools;
use polycore::Uni;
use zippel_gcd::gcd;

use super::polynomial::{Poly, collect, constant, from_terms, terms, variables};
use crate::expr::Rational;

const MAX_TERMS: usize = 200;
/// A gcd takes too long past this degree in a variable, and factoring in one variable past the second.
const MAX_DEGREE: u32 = 100;
const MAX_SECTION_DEGREE: u32 = 16;
/// How many monomials a polynomial's degrees may allow, for a repeated factor to be looked for, and for any other.
const MAX_DENSE_SIZES: [u32; 2] = [4096, 64];

/// Factors, repeated as often as they divide, whose product is `poly` up to a number. A large one may stay whole.
pub fn factors(poly: &Poly) -> Vec<Poly> {
    let Some(divisor) = divisor(poly) else { return vec![poly.clone()] };
    let (mut found, mut rest) = (Vec::new(), poly.clone());
    for factor in factors(&divisor) {
        while let Some(quotient) = rest.exact(&factor) {
            rest = quotient;
            found.push(factor.clone());
        }
    }
    found.extend(if rest.is_constant() { Vec::new() } else { factors(&rest) });
    found
}

/// A proper divisor of several terms, by the cheapest way that finds one.
fn divisor(poly: &Poly) -> Option<Poly> {
    let size = |poly: &Poly| poly.terms.len();
    let variables = variables(poly).into_iter().sorted_by_key(|variable| poly.degree(*variable)).collect_vec();
    (size(poly) <= MAX_TERMS && poly.total_degree() > 1 && poly.degree(*variables.last()?) <= MAX_DEGREE)
        .then_some(())?;
    for variable in &variables {
        let coefficients = collect(poly, |v| v == *variable).into_iter().map(|(_, c)| c).sorted_by_key(size);
        let content = coefficients.reduce(|found, next| if size(&found) > 1 { gcd(&found, &next) } else { found })?;
        if size(&content) > 1 {
            return Some(content);
        }
        (poly.degree(*variable) > 1).then_some(())?;
    }
    // Every factor now holds the first variable, so it shows when numbers stand for the others.
    let dense_size = variables.iter().fold(1u32, |size, variable| size.saturating_mul(poly.degree(*variable) + 1));
    let repeated = (dense_size <= MAX_DENSE_SIZES[0]).then(|| gcd(poly, &poly.derivative(variables[0])));
    let is_small = dense_size <= MAX_DENSE_SIZES[1] && poly.degree(variables[0]) <= MAX_SECTION_DEGREE;
    repeated.filter(|own| size(own) > 1).or_else(|| is_small.then(|| from_section(poly, variables[0]))?)
}

/// Factors the polynomial in the `kept` variable with numbers for the others, and lifts what it finds.
fn from_section(poly: &Poly, kept: usize) -> Option<Poly> {
    let number = |v: usize| Rational::from_integer(if v == kept { 0 } else { 5 + 2 * v }.into());
    let point = (0..poly.nvars).map(number).collect_vec();
    let section = Some(poly.eval_except(kept, &point)).filter(|own| own.deg() == poly.degree(kept) as usize)?;
    let found = polyfactor::factor(&section).into_iter().map(|(own, count)| own.pow(count)).collect_vec();
    let mut choices = (1..=found.len() / 2).flat_map(|count| found.iter().cloned().combinations(count));
    choices.find_map(|choice| {
        let first = choice.into_iter().reduce(|a, b| &a * &b)?;
        let multiple = lift(&shifted(poly, &point), kept, [(&section / &first).monic(), first])?;
        Some(gcd(poly, &shifted(&multiple, &point.iter().map(|own| -own).collect_vec())))
    })
}

/// With each variable moved by its step.
fn shifted(poly: &Poly, steps: &[Rational]) -> Poly {
    let moved = |v: usize| &Poly::var(v, poly.nvars, poly.order.clone()) + &constant(poly.nvars, steps[v].clone());
    let term = |(exponents, c): (&[u32], &Rational)| {
        let present = exponents.iter().enumerate().filter(|(_, exponent)| **exponent > 0);
        present.fold(constant(poly.nvars, c.clone()), |product, (v, exponent)| &product * &moved(v).pow(*exponent))
    };
    terms(poly).map(term).fold(from_terms(poly.nvars, []), |sum, term| &sum + &term)
}

/// Hensel's lifting of the monic, coprime factors that `poly` has where all but the `kept` variable are 0.
/// Both get its leading coefficient, so the result is a factor times something free of that variable.
fn lift(poly: &Poly, kept: usize, sections: [Uni<Rational>; 2]) -> Option<Poly> {
    let widened = |own: &Uni<Rational>| own.to_poly(kept, poly.nvars, poly.order.clone());
    let lead = collect(poly, |v| v == kept).pop()?.1;
    let lead_at_zero = lead.terms.last()?.1.clone();
    let (wanted, rest_of_lead) = (poly * &lead, &lead - &constant(poly.nvars, lead_at_zero.clone()));
    let mut pair = sections
        .each_ref()
        .map(|own| &widened(&own.scale(&lead_at_zero)) + &(&rest_of_lead * &widened(&Uni::x().pow(own.deg() as u32))));
    let (first_share, second_share, _) = sections[0].bezout(&sections[1]);
    loop {
        let errors = (&wanted - &(&pair[0] * &pair[1])).coeffs_in(kept);
        let Some((lowest, _)) = errors.last() else { return Some(pair[1].clone()) };
        (lowest.degree() <= poly.total_degree()).then_some(())?;
        for (monomial, error) in errors.iter().filter(|(monomial, _)| monomial.degree() == lowest.degree()) {
            for (own, section, share) in itertools::izip!(&mut pair, &sections, [&second_share, &first_share]) {
                *own = &*own + &widened(&(&(error * share) % section)).mul_term(&lead_at_zero.recip(), monomial);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use polycore::{Order, Ring};

    use super::*;

    #[test]
    fn products_come_apart_into_their_irreducible_factors() {
        let ring = Ring::new(["x", "y", "z"], Order::GRevLex);
        let cases = [
            &["x + y", "x - y"][..],
            &["x^2 + y^2 + 1", "x*y - 2", "x + 3*y"],
            &["3*x*z + y", "2*x*y - z + 1"],
            &["x + 1", "x + 1", "2*x - 3", "x^2 + x + 1"],
            &["x*z + y", "x*z + y", "x^3 + y^5*z + 1", "y + 7"],
            &["x^4 + y^4"],
            &["x^4 - 10*x^2 + 1"],
            // Whole, though it comes apart at y = 7.
            &["x^2 - y^3 + 339"],
        ];
        for case in cases {
            let wanted = case.iter().map(|text| ring.parse(text).unwrap()).collect_vec();
            let product = wanted.iter().cloned().reduce(|a, b| &a * &b).unwrap();
            let shown = |all: &[Poly]| all.iter().map(|own| ring.show(&own.primitive())).sorted().collect_vec();
            assert_eq!(shown(&factors(&product)), shown(&wanted));
        }
    }
}
