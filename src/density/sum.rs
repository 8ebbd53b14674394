//! The means over the observations that must be taken anew at each θ.

use super::data::Lane;
use super::moments::serves;
use super::plan::Plan;
use super::staged::Staged;
use crate::expr::{Expr, Func, Slots};
use crate::kernel::{Hint, Machine, Program, Typical};
use crate::numeric::lanes::{Compensated, Operand, vectorized};
use crate::numeric::{Interpolant, LANES, Row};

/// A sum of one column that costs more than this at each θ is sooner taken from a table.
const WORTH_A_TABLE: usize = 200;

/// Means over the observations that do not separate, and that share one pass.
#[derive(Clone)]
pub(super) struct Sum {
    /// From the columns to the parts that are free of θ.
    pub parts: Machine,
    /// From those parts, and then the c with these indices, to one observation's terms.
    pub term: Machine,
    pub factors: Vec<usize>,
    /// For each observation, in additions.
    pub cost: usize,
    /// Of its terms.
    pub count: usize,
    /// Whether the term is |part₀ + part₁·c|.
    pub is_fold: bool,
    /// Whether the term is of one case of a row. The first part is then a weight, which the term leaves out.
    is_weighted: bool,
    /// If the term has only one column: its index, and the program from it and θ to the term.
    pub univariate: Option<(usize, Program)>,
    /// That column's values, and the anchor.
    typical: Option<(Typical, f64)>,
}

impl Sum {
    /// The terms are of one case of a row. With one parameter there is one term.
    pub fn new(plan: &Plan, terms: &[Expr], c: &mut Slots) -> Self {
        let (columns, parameters) = (&plan.columns, &plan.parameters[..]);
        let (cases, terms): (Vec<Expr>, Vec<Expr>) = terms.iter().map(|term| plan.split_case(term)).unzip();
        let weight = Some(&cases[0]).filter(|case| !case.is_one());
        let fold = as_fold(plan, &terms[0]).filter(|_| weight.is_none() && terms.len() == 1);
        let terms: Vec<Expr> = terms.iter().map(|term| plan.without_overflow(term)).collect();
        let (Staged { parts, factors, term: machine, cost }, term) =
            (Staged::new(plan, &terms, fold.as_ref(), weight), &terms[0]);
        let held: Vec<usize> = (0..columns.len()).filter(|index| term.has(columns[*index])).collect();
        let typical = held.first().and_then(|column| plan.hint(&columns[*column].into()));
        Self {
            typical: if let Some(Hint::Column(typical)) = typical {
                Some((typical.clone(), plan.anchor()[0]))
            } else {
                None
            },
            is_fold: fold.is_some() && parts.outputs().count() == 2,
            is_weighted: weight.is_some(),
            univariate: (held.len() == 1
                && weight.is_none()
                && parameters.len() == 1
                && matches!(typical, Some(Hint::Column(_))))
            .then(|| (held[0], plan.compile(&[columns[held[0]], parameters[0]], std::slice::from_ref(term)))),
            parts,
            term: machine,
            cost: cost + 4 * terms.len(),
            count: terms.len(),
            factors: factors.iter().map(|factor| c.index(factor)).collect(),
        }
    }

    pub fn width(&self) -> usize {
        self.term.inputs() - self.factors.len()
    }

    /// Takes the observations to their parts.
    pub fn load<T: Lane>(&mut self, raw: &[T], parts: &mut Vec<T>) {
        T::map(&mut self.parts, raw, parts);
        if self.is_weighted {
            T::join(parts, self.width());
        }
    }

    /// Whether the term is of one column, and holds a special function or an integral.
    pub fn is_costly(&self) -> bool {
        self.univariate.as_ref().is_some_and(|(_, program)| program.cost() >= 300)
    }

    pub fn is_worth_a_table(&self, size: usize) -> bool {
        !self.is_fold && self.univariate.as_ref().is_some_and(|(_, program)| program.cost() * size > WORTH_A_TABLE)
    }

    /// Gives up tables unless one at these θ serves the pilot's observations.
    pub fn test_table(&mut self, thetas: [f64; 2], is_likelihood: bool, raw: &[Row]) {
        let (table, width) = (self.table(thetas.to_vec(), is_likelihood), self.parts.inputs());
        self.univariate.take_if(|(column, _)| table.is_some_and(|table| !serves(&table, raw, (*column, width))));
    }

    /// Adds each term's sum, over `size`, to the `means`.
    pub fn add_means<'a, T: Operand, C: Operand + 'a>(
        &mut self,
        (parts, weights): (&[T], &[f64]),
        size: usize,
        c: impl Fn(usize) -> &'a C,
        means: &mut [Row],
    ) {
        let width = self.width();
        self.factors.iter().enumerate().for_each(|(index, factor)| self.term.set(width + index, c(*factor)));
        add_terms(&mut self.term, parts, width, (!self.is_weighted).then_some(weights), 1.0 / size as f64, means);
    }

    /// For one large data set: its observations fill the lanes, so that a θ which repeats the one before costs nothing.
    pub fn means_of_many(&mut self, parts: &[f64], size: usize, c: &Machine, means: &mut [Row]) {
        let (width, mut totals) = (self.width(), vec![Compensated::default(); means.len()]);
        let differs = |lane: usize| {
            self.factors
                .iter()
                .map(|factor| c.output(*factor))
                .any(|own| own[lane].to_bits() != own[lane - 1].to_bits())
        };
        let fresh: Vec<usize> = (0..LANES).filter(|lane| *lane == 0 || differs(*lane)).collect();
        if fresh.len() > LANES / 2 {
            for run in parts.chunks(256 * width) {
                means.fill(Row::ZERO);
                self.add_means((run, &[]), 1, |factor| c.output(factor), means);
                totals.iter_mut().zip(&*means).for_each(|(total, sum)| total.add(sum));
            }
            return means
                .iter_mut()
                .zip(totals)
                .for_each(|(mean, total)| mean.set(|lane| total.sums[lane] / size as f64));
        }
        for lane in fresh {
            let factors = self.factors.iter().map(|factor| c.output(*factor)[lane]);
            factors.enumerate().for_each(|(index, factor)| self.term.set(width + index, &factor));
            totals.fill(Compensated::default());
            sum_across(&mut self.term, parts, width, self.is_weighted, &mut totals);
            for (mean, total) in means.iter_mut().zip(&totals) {
                mean[lane..].fill(total.sums.iter().sum::<f64>() / size as f64);
            }
        }
    }

    /// The term at each of these θ, as a piecewise polynomial in its one column.
    pub fn table(&self, thetas: Vec<f64>, is_likelihood: bool) -> Option<Interpolant> {
        let (program, (typical, anchor)) = (self.univariate.as_ref()?.1.clone(), self.typical.as_ref()?);
        let floor = if is_likelihood { 1.0 } else { 30.0 * typical.size_of(&program, *anchor) };
        Some(Interpolant::new(typical.axis, floor, move |points| {
            let (mut machine, mut values) = (program.machine(), Vec::new());
            f64::map(
                &mut machine,
                &itertools::iproduct!(points, &thetas).flat_map(|(x, theta)| [*x, *theta]).collect::<Vec<_>>(),
                &mut values,
            );
            values
        }))
    }
}

/// Reads |a + b·c(θ)|, where c vanishes at the anchor.
fn as_fold(plan: &Plan, term: &Expr) -> Option<[Expr; 3]> {
    let (outside, inside) = term.split_factors(|factor| !factor.has_any(&plan.parameters));
    let separator = plan.separator(&plan.columns);
    let (fixed, varying): (Vec<_>, Vec<_>) = separator
        .centred(separator.separate(inside.argument_of(Func::Abs)?)?)
        .into_iter()
        .partition(|(_, c)| !c.has_any(&plan.parameters));
    let [(slope, factor)] = &varying[..] else { return None };
    let is_size = outside.is_one() || outside.factors().iter().all(|factor| factor.argument_of(Func::Abs).is_some());
    is_size.then(|| [fixed.into_iter().map(|(a, c)| a * c).sum::<Expr>() * &outside, slope * outside, factor.clone()])
}

vectorized! {
    /// Without `weights`, each observation's first part is its weight, and a lane where that is 0 holds none.
    fn add_terms<T: Operand>(terms: &mut Machine, parts: &[T], width: usize, weights: Option<&[f64]>, share: f64, totals: &mut [Row]) {
        for (observation, parts) in parts.chunks(width).enumerate() {
            for (index, part) in parts.iter().enumerate() {
                terms.set(index, part);
            }
            terms.run();
            for (index, total) in totals.iter_mut().enumerate() {
                let (value, own) = (terms.output(index), &parts[0]);
                match weights.map(|weights| share * weights.get(observation).unwrap_or(&1.0)) {
                    Some(weight) => total.update(|lane, sum| value[lane].mul_add(weight, sum)),
                    None => total.update(|lane, sum| if own.at(lane) == 0.0 { sum } else { value[lane].mul_add(own.at(lane) * share, sum) }),
                }
            }
        }
    }
}

vectorized! {
    fn sum_across(terms: &mut Machine, parts: &[f64], width: usize, is_weighted: bool, totals: &mut [Compensated]) {
        for block in parts.chunks(width * LANES) {
            let count = block.len() / width;
            (0..width).for_each(|index| terms.input(index).set(|lane| block[lane.min(count - 1) * width + index]));
            let weights = if is_weighted { *terms.input(0) } else { Row::splat(1.0) };
            terms.run();
            for (index, total) in totals.iter_mut().enumerate() {
                let values = terms.output(index);
                total.add(&Row::from_fn(|lane| if lane < count { values[lane] * weights[lane] } else { 0.0 }));
            }
        }
    }
}
