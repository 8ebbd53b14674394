//! The exact means of products of standardized sums, from quadrature over one observation.

use std::ops::Range;

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::expr::{Expr, Name, Table, Values};
use crate::kernel::{Machine, Program};
use crate::model::{Conditional, Draw};
use crate::numeric::lanes::{exp_row, vectorized};
use crate::numeric::{Axis, Interval, LANES, Quadrature, Row, Survey};

/// Past this many draws in one block, quadrature takes too long.
const MAX_DIMENSIONS: usize = 3;
const MAX_COUNT: u32 = 10_000;

/// The indices of the functions that are multiplied, in order.
pub type Monomial = Vec<usize>;

/// Monomials in order of degree, starting with 1, and with every divisor of each.
pub struct Monomials {
    pub list: Vec<Monomial>,
    index: FxHashMap<Monomial, usize>,
    /// For each but the first: the monomial without its last function, and that function.
    parents: Vec<(usize, usize)>,
}

impl Monomials {
    pub fn containing(wanted: impl Iterator<Item = Monomial>) -> Self {
        let divisors = wanted.flat_map(|monomial| monomial.into_iter().powerset()).chain([vec![]]);
        let list = divisors.unique().sorted_by(|a, b| (a.len(), a).cmp(&(b.len(), b))).collect_vec();
        let index: FxHashMap<Monomial, usize> = list.iter().cloned().zip(0..).collect();
        let parents =
            list.iter().filter_map(|monomial| monomial.split_last()).map(|(last, rest)| (index[rest], *last)).collect();
        Self { list, index, parents }
    }

    /// Those up to the second degree, in so many functions.
    pub fn pairs(count: usize) -> Self {
        Self::containing((0..count).combinations_with_replacement(2))
    }

    pub fn covariance(&self, cumulants: &[f64], functions: Range<usize>) -> DMatrix<f64> {
        DMatrix::from_fn(functions.len(), functions.len(), |row, column| {
            cumulants[self.position(&[functions.start + row.min(column), functions.start + row.max(column)])]
        })
    }

    pub fn position(&self, monomial: &[usize]) -> usize {
        self.index[monomial]
    }

    /// Fills the other rows from the first, which all are multiplied by.
    pub fn evaluate(&self, functions: &[Row], rows: &mut [Row]) {
        multiply(&self.parents, functions, rows);
    }

    /// A moment is its cumulant plus this sum, over the smaller blocks that hold its first function.
    fn lower_terms(&self, monomial: &[usize], cumulants: &[f64], moments: &[f64]) -> f64 {
        let term = |mask: usize| {
            let (block, others): (Monomial, Monomial) = monomial.iter().enumerate().partition_map(|(at, function)| {
                if mask >> at & 1 == 1 { itertools::Either::Left(function) } else { itertools::Either::Right(function) }
            });
            cumulants[self.index[&block]] * moments[self.index[&others]]
        };
        (1..(1 << monomial.len()) - 1).step_by(2).map(term).sum()
    }

    fn cumulants(&self, moments: &[f64]) -> Vec<f64> {
        self.list.iter().zip(moments).fold(Vec::new(), |mut cumulants, (monomial, moment)| {
            cumulants.push(moment - self.lower_terms(monomial, &cumulants, moments));
            cumulants
        })
    }

    /// The mean of each monomial in √n·(mean − expectation), from one observation's cumulants.
    pub fn means_at(&self, cumulants: &[f64], n: usize) -> Vec<f64> {
        let scale = |degree: usize| if degree < 2 { 0.0 } else { (n as f64).powf(1.0 - degree as f64 / 2.0) };
        let scaled =
            self.list.iter().zip(cumulants).map(|(monomial, cumulant)| cumulant * scale(monomial.len())).collect_vec();
        self.list.iter().zip(&scaled).skip(1).fold(vec![1.0], |mut moments, (monomial, cumulant)| {
            moments.push(cumulant + self.lower_terms(monomial, &scaled, &moments));
            moments
        })
    }

    /// The joint cumulants of functions of a row, averaged over the rows of a design. They are not those of the rows' mixture.
    pub fn cumulants_over(
        &self,
        design: &Table,
        functions: &[Expr],
        draws: &[Draw],
        known: &Values,
        tolerance: f64,
    ) -> Vec<f64> {
        let matters = |name: Name| functions.iter().any(|own| own.has(name)) || draws.iter().any(|draw| draw.has(name));
        let of_row = |(row, count): (usize, usize)| {
            let known = known.clone().into_iter().chain(design.values(row)).collect();
            DVector::from(self.cumulants_of(functions, draws, &known, tolerance))
                * (count as f64 / design.height() as f64)
        };
        let rows: Vec<DVector<f64>> = design.distinct(matters).into_par_iter().map(of_row).collect();
        rows.into_iter().sum::<DVector<f64>>().data.into()
    }

    /// The joint cumulants of functions of the draws. NaN where one is infinite or out of reach.
    fn cumulants_of(&self, functions: &[Expr], draws: &[Draw], known: &Values, tolerance: f64) -> Vec<f64> {
        let all = draws.iter().map(|draw| draw.name).collect_vec();
        // Cumulants add over blocks of draws that share no term and no law.
        let mut blocks: Vec<usize> = (0..draws.len()).collect();
        let held = |test: &dyn Fn(Name) -> bool| (0..draws.len()).filter(|at| test(draws[*at].name)).collect_vec();
        let by_terms = functions.iter().flat_map(|own| addends(own, &all)).map(|term| held(&|name| term.has(name)));
        for linked in by_terms.chain(draws.iter().map(|draw| held(&|name| name == draw.name || draw.has(name)))) {
            let joined = linked.iter().map(|at| blocks[*at]).collect_vec();
            blocks.iter_mut().filter(|block| joined.contains(block)).for_each(|block| *block = joined[0]);
        }
        let mut total = vec![0.0; self.list.len()];
        for block in blocks.iter().unique() {
            let own = draws.iter().zip(&blocks).filter(|(_, own)| *own == block).map(|(draw, _)| draw).collect_vec();
            let names = own.iter().map(|draw| draw.name).collect_vec();
            let is_own = |term: &Expr| term.has_any(&names) || (*block == blocks[0] && !term.has_any(&all));
            let parts = functions.iter().map(|function| part_of(function, &all, &is_own)).collect_vec();
            let kinks = parts
                .iter()
                .flat_map(|part| part.kinks(names[names.len() - 1]))
                .filter(Expr::is_closed_form)
                .unique()
                .collect_vec();
            let dimensions = own.iter().filter(|draw| !draw.is_discrete()).count();
            let mut nest = Nest {
                monomials: self,
                laws: own.iter().enumerate().map(|(at, draw)| Conditional::new(draw, &names[..at], known)).collect(),
                surveys: own.iter().map(|draw| names.iter().all(|name| !draw.has(*name)).then_some(None)).collect(),
                functions: Program::of_names(&names, &[&parts[..], &kinks].concat(), known).machine(),
                counts: own.iter().map(|draw| draw.is_discrete()).collect(),
                switches: kinks.len(),
                tolerance: if dimensions < MAX_DIMENSIONS { tolerance } else { tolerance.max(1e-5) },
            };
            let moments = if dimensions <= MAX_DIMENSIONS { nest.integrate(&[]) } else { vec![f64::NAN; total.len()] };
            // Moments that missed some of the mass would bias every control.
            let mass = if (moments[0] - 1.0).abs() < 10.0 * nest.tolerance.max(1e-6) { moments[0] } else { f64::NAN };
            let moments = moments.iter().map(|moment| moment / mass).collect_vec();
            total.iter_mut().zip(self.cumulants(&moments)).for_each(|(total, cumulant)| *total += cumulant);
        }
        total
    }
}

/// A function as a sum times a factor that is free of the `draws`, if it is one.
fn as_sum(function: &Expr, draws: &[Name]) -> Option<(Expr, Expr)> {
    Some(function.split_factors(|factor| factor.has_any(draws))).filter(|(sum, _)| sum.terms().len() > 1)
}

/// What a function is a linear combination of.
fn addends(function: &Expr, draws: &[Name]) -> Vec<Expr> {
    match as_sum(function, draws) {
        Some((sum, _)) => sum.terms().iter().flat_map(|term| addends(term, draws)).collect(),
        None => vec![function.clone()],
    }
}

/// The function with only those of its addends that pass the test. Sums stay whole, since their terms may cancel.
fn part_of(function: &Expr, draws: &[Name], test: &impl Fn(&Expr) -> bool) -> Expr {
    match as_sum(function, draws) {
        Some((sum, fixed)) => sum.terms().iter().map(|term| part_of(term, draws, test)).sum::<Expr>() * fixed,
        None if test(function) => function.clone(),
        None => 0.into(),
    }
}

vectorized! {
    fn multiply(parents: &[(usize, usize)], functions: &[Row], rows: &mut [Row]) {
        for (index, (parent, function)) in parents.iter().enumerate() {
            let (earlier, [row, ..]) = rows.split_at_mut(index + 1) else { unreachable!("each monomial has a row") };
            let (parent, function) = (&earlier[*parent], &functions[*function]);
            row.set(|lane| if parent[lane] == 0.0 { 0.0 } else { parent[lane] * function[lane] });
        }
    }
}

type Start = (Axis, Vec<f64>);

/// Nested integrals over a block's draws.
struct Nest<'a> {
    monomials: &'a Monomials,
    laws: Vec<Conditional>,
    /// For each, whether it is of a count.
    counts: Vec<bool>,
    /// For a law that is free of the other draws, its axis and first breaks once they are found.
    surveys: Vec<Option<Option<Start>>>,
    functions: Machine,
    switches: usize,
    tolerance: f64,
}

impl Nest<'_> {
    /// The monomials' means over a count, up to where its chances have died away.
    fn sum(&mut self, given: &[f64], range: Interval) -> Vec<f64> {
        let (mut totals, mut mass) = (DVector::zeros(self.monomials.list.len()), 0.0);
        for count in (0..MAX_COUNT).map(f64::from).take_while(|count| *count <= range.high) {
            let chance = self.laws[given.len()].log_density(&Row::splat(count))[0].exp();
            if chance > 1e-18 {
                totals += DVector::from(self.integrate(&[given, &[count]].concat())) * chance;
            } else if mass > 0.5 {
                break;
            }
            mass += chance;
        }
        totals.data.into()
    }

    /// The monomials' means, given the first draws.
    fn integrate(&mut self, given: &[f64]) -> Vec<f64> {
        let (depth, outputs) = (given.len(), self.monomials.list.len());
        if depth == self.laws.len() {
            let (values, mut rows) =
                (self.functions.call(given).outputs().copied().collect_vec(), vec![Row::splat(1.0); outputs]);
            self.monomials.evaluate(&values, &mut rows);
            return rows.iter().map(|row| row[0]).collect();
        }
        let range = self.laws[depth].given(given);
        if self.counts[depth] {
            return self.sum(given, range);
        }
        let survey = |law: &mut Conditional| {
            let suspects = law.suspects(given);
            Survey::of_density(Axis { range, centre: 0.0, scale: 1.0 }, &suspects, &mut |u| law.log_density(u))
                .map(|survey| (survey.axis, survey.breaks))
        };
        let Some((axis, breaks)) = self.surveys[depth].clone().flatten().or_else(|| survey(&mut self.laws[depth]))
        else {
            return vec![f64::NAN; outputs];
        };
        self.surveys[depth].iter_mut().for_each(|kept| *kept = Some((axis, breaks.clone())));
        let is_last = depth + 1 == self.laws.len();
        let quadrature = Quadrature {
            outputs,
            switches: if is_last { self.switches } else { 0 },
            tolerance: self.tolerance,
            floor: 1.0,
            limits: axis.limits(),
        };
        let mesh = quadrature.integrate(&breaks, &mut |v, rows| {
            let (u, slope) = axis.points(v);
            let mut weight = exp_row(&self.laws[depth].log_density(&u));
            weight.update(|lane, density| if density * slope[lane] > 1e-60 { density * slope[lane] } else { 0.0 });
            if is_last {
                self.functions.set(depth, &u);
                let values = self.functions.call(given).outputs().copied().collect_vec();
                let (functions, switches) = values.split_at(values.len() - self.switches);
                rows[0] = Row::from_fn(|lane| {
                    if weight[lane] < 1e-12 && functions.iter().any(|row| !row[lane].is_finite()) {
                        0.0
                    } else {
                        weight[lane]
                    }
                });
                self.monomials.evaluate(functions, rows);
                return rows[outputs..].copy_from_slice(switches);
            }
            let mut inner = Vec::new();
            for lane in 0..LANES {
                if lane == 0 || (u[lane] - u[lane - 1]).abs() > 1e-12 * u[lane].abs() || weight[lane - 1] < 1e-30 {
                    inner = if weight[lane] < 1e-30 {
                        vec![0.0; outputs]
                    } else {
                        self.integrate(&[given, &[u[lane]]].concat())
                    };
                }
                rows.iter_mut().zip(&inner).for_each(|(row, mean)| {
                    row[lane] = if mean.is_nan() && weight[lane] < 1e-14 { 0.0 } else { mean * weight[lane] }
                });
            }
        });
        mesh.totals.into_iter().map(|total| total.unwrap_or(f64::NAN)).collect()
    }
}
