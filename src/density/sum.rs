//! The means over the observations that must be taken anew at each θ.

use super::plan::{Lane, Plan};
use super::staged::Staged;
use crate::expr::{Expr, Func, Slots};
use crate::kernel::{Hint, Machine, Program, Typical};
use crate::numeric::lanes::{Compensated, Operand, vectorized};
use crate::numeric::{Interpolant, LANES, Row};

/// A mean over the observations that does not separate.
#[derive(Clone)]
pub(super) struct Sum {
    /// From the columns to the parts that are free of θ.
    pub parts: Machine,
    /// From those parts, and then the c with these indices, to one observation's term.
    pub term: Machine,
    pub factors: Vec<usize>,
    pub cost: usize,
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
    pub fn new(plan: &Plan, term: &Expr, c: &mut Slots) -> Self {
        let (columns, parameters) = (&plan.columns, &plan.parameters[..]);
        let (case, term) = plan.split_case(term);
        let weight = Some(&case).filter(|case| !case.is_one());
        let (fold, term) = (as_fold(plan, &term).filter(|_| weight.is_none()), &plan.without_overflow(&term));
        let Staged { parts, factors, term: machine, cost } =
            Staged::new(plan, std::slice::from_ref(term), fold.as_ref(), weight);
        let held: Vec<usize> =
            (0..columns.len()).filter(|index| term.has(columns[*index]) || case.has(columns[*index])).collect();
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
            cost,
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

    pub fn mean<'a, T: Operand, C: Operand + 'a>(
        &mut self,
        parts: &[T],
        weights: &[f64],
        size: usize,
        c: impl Fn(usize) -> &'a C,
    ) -> Row {
        let width = self.width();
        self.factors.iter().enumerate().for_each(|(index, factor)| self.term.set(width + index, c(*factor)));
        match self.is_weighted {
            true => mean_of_weighted(&mut self.term, parts, width, 1.0 / size as f64),
            false => mean_of_terms(&mut self.term, parts, width, weights, 1.0 / size as f64),
        }
    }

    /// For one large data set: its observations fill the lanes, so that a θ which repeats the one before costs nothing.
    pub fn mean_of_many(&mut self, parts: &[f64], size: usize, c: &Machine) -> Row {
        let width = self.width();
        let differs = |lane: usize| {
            self.factors
                .iter()
                .map(|factor| c.output(*factor))
                .any(|own| own[lane].to_bits() != own[lane - 1].to_bits())
        };
        let fresh: Vec<usize> = (0..LANES).filter(|lane| *lane == 0 || differs(*lane)).collect();
        if fresh.len() > LANES / 2 {
            let mut total = Compensated::default();
            parts.chunks(256 * width).for_each(|run| total.add(&self.mean(run, &[], 1, |factor| c.output(factor))));
            return Row(total.sums.map(|sum| sum / size as f64));
        }
        let mut means = Row::ZERO;
        for lane in fresh {
            self.factors
                .iter()
                .enumerate()
                .for_each(|(index, factor)| self.term.set(width + index, &c.output(*factor)[lane]));
            means[lane..].fill(sum_across(&mut self.term, parts, width, self.is_weighted) / size as f64);
        }
        means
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
    fn mean_of_terms<T: Operand>(term: &mut Machine, parts: &[T], width: usize, weights: &[f64], share: f64) -> Row {
        let mut total = Row::ZERO;
        for (observation, parts) in parts.chunks(width).enumerate() {
            for (index, part) in parts.iter().enumerate() {
                term.set(index, part);
            }
            let (value, weight) = (term.run().output(0), share * weights.get(observation).unwrap_or(&1.0));
            total.update(|lane, sum| value[lane].mul_add(weight, sum));
        }
        total
    }
}

vectorized! {
    /// A lane with a weight of 0 holds no observation.
    fn mean_of_weighted<T: Operand>(term: &mut Machine, parts: &[T], width: usize, share: f64) -> Row {
        let mut total = Row::ZERO;
        for parts in parts.chunks(width) {
            for (index, part) in parts.iter().enumerate() {
                term.set(index, part);
            }
            let (value, weight) = (term.run().output(0), &parts[0]);
            total.update(|lane, sum| if weight.at(lane) == 0.0 { sum } else { value[lane].mul_add(weight.at(lane) * share, sum) });
        }
        total
    }
}

vectorized! {
    fn sum_across(term: &mut Machine, parts: &[f64], width: usize, is_weighted: bool) -> f64 {
        let mut total = Compensated::default();
        for block in parts.chunks(width * LANES) {
            let count = block.len() / width;
            (0..width).for_each(|index| term.input(index).set(|lane| block[lane.min(count - 1) * width + index]));
            let mut values = *term.run().output(0);
            if is_weighted {
                let weights = term.input(0);
                values.update(|lane, value| value * weights[lane]);
            }
            total.add(&Row::from_fn(|lane| if lane < count { values[lane] } else { 0.0 }));
        }
        total.sums.iter().sum()
    }
}
