//! Recognizes a one-parameter exponential family from its likelihood.

use std::num::NonZeroUsize;

use gauss_quad::GaussLegendre;

use crate::algebra::Domain;
use crate::expr::{Expr, Name, Separator, Values};
use crate::numeric::Interval;

/// log f = natural(θ)·statistic(x) + normalizer(θ) + a term free of θ.
#[derive(Clone)]
pub struct ExponentialFamily {
    pub statistic: Expr,
    /// What the statistic can be.
    pub values: Interval,
    pub natural: Expr,
    pub normalizer: Expr,
    /// The statistic's first three cumulants.
    pub cumulants: [Expr; 3],
}

impl ExponentialFamily {
    pub fn recognize(log_density: &Expr, columns: &[Name], theta: Name, domain: &Domain) -> Option<Self> {
        let varying = log_density.split_terms(|term| term.has(theta)).0;
        let mut pairs = Vec::new();
        for (a, c) in (Separator { data: columns, parameters: &[theta], anchor: &[] }).separate(&varying)? {
            pairs.extend(
                domain.simplify(&a).expand_in(columns, 64)?.into_iter().map(|(part, factor)| (part, factor * &c)),
            );
        }
        let (in_data, rest): (Vec<_>, Vec<_>) =
            Expr::gather(pairs.into_iter()).into_iter().partition(|(part, _)| !part.is_one());
        let slopes: Vec<_> = in_data
            .iter()
            .map(|(part, c)| (part, c, domain.simplify(&c.diff(theta))))
            .filter(|(.., slope)| !slope.is_zero())
            .collect();
        let (_, natural, slope) = slopes.first()?;
        let share = |(part, _, own): &(&Expr, &Expr, Expr)| {
            Some(domain.simplify(&(own / slope))).filter(|ratio| !ratio.has(theta)).map(|ratio| ratio * *part)
        };
        let normalizer: Expr = rest.into_iter().map(|(_, d)| d).sum();
        let next = |cumulant: &Expr| domain.simplify(&(cumulant.diff(theta) / slope));
        let mean = next(&-&normalizer);
        let variance = next(&mean);
        let statistic: Expr = slopes.iter().map(share).sum::<Option<_>>()?;
        Some(Self {
            values: domain.range(&statistic),
            statistic,
            natural: (*natural).clone(),
            normalizer,
            cumulants: [mean, variance.clone(), next(&variance)],
        })
    }

    /// For `size` observations whose MLE is the free `theta`: the log-likelihood at the `known` θ, less that at the MLE.
    pub fn log_ratio(&self, theta: Name, known: &Values, size: f64) -> Expr {
        let (mean, fixed) = (&self.cumulants[0], |expr: &Expr| Expr::decimal(expr.value(known)));
        let rounding =
            f64::EPSILON * size * ((&self.natural * mean).value(known).abs() + self.normalizer.value(known).abs());
        if rounding <= 1e-10 || rounding.is_nan() {
            return ((fixed(&self.natural) - &self.natural) * mean + fixed(&self.normalizer) - &self.normalizer)
                * Expr::decimal(size);
        }
        // Where those terms cancel, the density is narrow, and a few nodes integrate the score from the MLE to θ.
        let (span, slope) = (fixed(&theta.into()) - theta, self.natural.diff(theta));
        let rule = GaussLegendre::new(NonZeroUsize::new(6).expect("it is not 0")).into_node_weight_pairs();
        let score = |(node, weight): &(f64, f64)| {
            let at = |expr: &Expr| expr.with(theta, &(Expr::sym(theta) + Expr::decimal((node + 1.0) / 2.0) * &span));
            at(&slope) * (mean - at(mean)) * Expr::decimal(size * weight / 2.0)
        };
        rule.iter().map(score).sum::<Expr>() * span
    }

    /// The squared skewness, if it is the same for all θ: 0 for a normal statistic, and 4/shape for a gamma.
    pub fn fixed_skewness(&self, theta: Name, domain: &Domain) -> Option<Expr> {
        Some(domain.simplify(&(self.cumulants[2].pow(2) / self.cumulants[1].pow(3))))
            .filter(|squared| !squared.has(theta))
    }
}
