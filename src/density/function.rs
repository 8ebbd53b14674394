//! Functions of a data set and θ, compiled in stages: per data set, per θ, and the little that needs both.

use std::sync::Arc;

use super::condense::{SortedFold, weighted_points};
use super::enclosure::Formulas;
use super::plan::{Data, Lane, Plan};
use super::staged::Staged;
use crate::expr::{Expr, Func, Name, Slots, hoist};
use crate::kernel::{Hint, Machine, Program, Typical};
use crate::numeric::lanes::{Compensated, Operand, log_row, vectorized};
use crate::numeric::{Interpolant, LANES, Row};

#[derive(Clone)]
pub struct Function {
    /// From the features to every a(data).
    pub(super) per_sample: Machine,
    /// From θ to every c(θ).
    pub(super) per_theta: Machine,
    /// Each is a sum of products of an a and a c, by their indices.
    pub(super) forms: Vec<Vec<(usize, usize)>>,
    pub(super) sums: Vec<Sum>,
    /// From the sums and the forms to the outputs, each without its factor in θ alone.
    pub(super) combine: Machine,
    /// For each output, the index of that factor among the c.
    pub(super) scales: Vec<usize>,
    pub(super) size: usize,
    /// The work of one value, in additions.
    pub cost: usize,
    pub(super) formulas: Arc<Formulas>,
    values: Vec<Row>,
}

/// A mean over the observations that does not separate.
#[derive(Clone)]
pub(super) struct Sum {
    /// From the columns to the parts that are free of θ.
    pub parts: Machine,
    /// From those parts, and then the c with these indices, to one observation's term.
    pub term: Machine,
    pub factors: Vec<usize>,
    cost: usize,
    /// Whether the term is |part₀ + part₁·c|.
    pub is_fold: bool,
    /// Whether the term is of one case of a row. The first part is then a weight, which the term leaves out.
    is_weighted: bool,
    /// If the term has only one column: its index, and the program from it and θ to the term.
    pub univariate: Option<(usize, Program)>,
    /// That column's values, and the anchor.
    typical: Option<(Typical, f64)>,
}

/// What a function keeps of the data while θ varies.
#[derive(Clone)]
pub struct Loaded<T> {
    factors: Vec<T>,
    /// One for each sum.
    parts: Vec<Parts<T>>,
    /// With several parameters: for each sum, its last factors and then its last value.
    last: Vec<Vec<Row>>,
}

#[derive(Clone)]
enum Parts<T> {
    /// Every observation's, with weights if they are not equal.
    Each(Vec<T>, Vec<f64>),
    Sorted(SortedFold),
}

/// From this many observations, one data set's sums are condensed.
const MANY: usize = 300;

impl Function {
    pub(super) fn new(plan: &Plan, outputs: &[Expr], sums: &Slots, features: &[Name]) -> Self {
        let (mut a, mut c, mut forms) = (Slots::new("a"), Slots::new("c"), Slots::new("form"));
        let (sum_names, separator) = (sums.names(), plan.separator(features));
        let is_form = |part: &Expr| !part.has_any(&sum_names) && separator.separate(part).is_some();
        let (mut scales, mut bodies) = (Vec::new(), Vec::new());
        for output in outputs {
            let (body, scale) = output.split_factors(|factor| factor.has_any(features) || factor.has_any(&sum_names));
            scales.push(c.index(&scale));
            bodies.push(hoist(&body, &is_form, &mut |part| {
                if part.has_any(features) || part.has_any(&plan.parameters) {
                    forms.stand_in(part)
                } else {
                    part.clone()
                }
            }));
        }
        let pairs = |form: &Expr| {
            separator.separate(form).into_iter().flatten().map(|pair| (a.index(&pair.0), c.index(&pair.1))).collect()
        };
        let indexed: Vec<Vec<_>> = forms.exprs.iter().map(pairs).collect();
        let means = sum_names.iter().copied().zip(sums.exprs.iter().cloned()).collect();
        let sums: Vec<Sum> = sums.exprs.iter().map(|term| Sum::new(plan, term, &mut c)).collect();
        let per_theta =
            plan.compile(&plan.parameters, &c.exprs.iter().map(|c| plan.without_overflow(c)).collect::<Vec<_>>());
        let combine = Program::of_names(&[sum_names, forms.names()].concat(), &bodies, &plan.known);
        let summing: usize = sums.iter().map(|sum| plan.size * (sum.cost + 4)).sum();
        Self {
            cost: per_theta.cost() + indexed.concat().len() + summing + combine.cost(),
            per_sample: plan.compile(features, &a.exprs).machine(),
            per_theta: per_theta.machine(),
            combine: combine.machine(),
            formulas: Arc::new(Formulas::new(plan, outputs, means, features)),
            forms: indexed,
            sums,
            scales,
            size: plan.size,
            values: Vec::new(),
        }
    }

    /// Whether the data enter only through their features.
    pub fn is_separable(&self) -> bool {
        self.sums.is_empty()
    }

    pub(super) fn factors<T: Lane>(&mut self, data: &Data<T>) -> &Machine {
        self.per_sample.call(&data.features[..self.per_sample.inputs()])
    }

    pub fn load<T: Lane>(&mut self, data: &Data<T>) -> Loaded<T> {
        let parts = |sum: &mut Sum| {
            let mut parts = Vec::new();
            sum.load(&data.raw, &mut parts);
            match T::as_one(&parts).filter(|_| sum.is_fold && self.size > MANY) {
                Some(parts) => Parts::Sorted(SortedFold::new(parts)),
                None => Parts::Each(parts, Vec::new()),
            }
        };
        let parts = self.sums.iter_mut().map(parts).collect();
        Loaded {
            factors: self.factors(data).outputs().map(T::from_row).collect(),
            parts,
            last: vec![Vec::new(); self.sums.len()],
        }
    }

    /// Like `load`, but a costly term of many observations is summed over a few interpolation points, chosen at the `probes` of θ.
    pub fn load_condensed(&mut self, data: &Data<f64>, probes: [f64; 3]) -> Loaded<f64> {
        let mut loaded = self.load(data);
        for (sum, parts) in
            self.sums.iter_mut().zip(&mut loaded.parts).filter(|(sum, _)| sum.is_costly() && self.size > MANY)
        {
            let (width, Some(((column, _), table))) =
                (sum.parts.inputs(), sum.univariate.as_ref().zip(sum.table(probes.to_vec(), false)))
            else {
                continue;
            };
            let (points, weights): (Vec<f64>, Vec<f64>) =
                weighted_points(&table, data.raw.iter().skip(*column).step_by(width).copied()).into_iter().unzip();
            let mut own = Vec::new();
            f64::map(&mut sum.parts, &points.iter().flat_map(|x| vec![*x; width]).collect::<Vec<_>>(), &mut own);
            *parts = Parts::Each(own, weights);
        }
        loaded
    }

    /// The outputs, with a value of the one parameter for each lane.
    pub fn at<T: Lane>(&mut self, loaded: &Loaded<T>, theta: &Row) -> &[Row] {
        self.evaluate(&loaded.factors, &loaded.parts, std::slice::from_ref(theta), None)
    }

    /// The same, with a row for each parameter.
    pub fn at_points<T: Lane>(&mut self, loaded: &mut Loaded<T>, points: &[Row]) -> &mut [Row] {
        self.evaluate(&loaded.factors, &loaded.parts, points, Some(&mut loaded.last))
    }

    fn evaluate<T: Lane>(
        &mut self,
        factors: &[T],
        parts: &[Parts<T>],
        points: &[Row],
        mut last: Option<&mut [Vec<Row>]>,
    ) -> &mut [Row] {
        let c = self.per_theta.call(points);
        for (index, (sum, parts)) in self.sums.iter_mut().zip(parts).enumerate() {
            let (last, own) =
                (last.as_deref_mut().map(|last| &mut last[index]), sum.factors.iter().map(|factor| c.output(*factor)));
            // A sum is kept while only other parameters move.
            if let Some([before @ .., value]) = last.as_deref().map(Vec::as_slice)
                && before.iter().zip(own).all(|(a, b)| a.0 == b.0)
            {
                *self.combine.input(index) = *value;
                continue;
            }
            *self.combine.input(index) = match parts {
                Parts::Each(parts, weights)
                    if let Some(parts) =
                        T::as_one(parts).filter(|own| weights.is_empty() && own.len() > MANY * sum.width()) =>
                {
                    sum.mean_of_many(parts, self.size, c)
                }
                Parts::Each(parts, weights) => sum.mean(parts, weights, self.size, |factor| c.output(factor)),
                Parts::Sorted(fold) => Row(c.output(sum.factors[0]).map(|c| fold.at(c) / self.size as f64)),
            };
            if let Some(last) = last {
                last.clear();
                last.extend(sum.factors.iter().map(|factor| c.output(*factor)).chain([&*self.combine.input(index)]));
            }
        }
        fill_forms(&mut self.combine, &self.forms, factors, |factor| c.output(factor));
        self.values.resize(self.scales.len(), Row::ZERO);
        scale(self.combine.run(), c, &self.scales, &mut self.values);
        &mut self.values
    }

    /// The outputs' logarithms, which stay finite where only their factors in θ overflow.
    pub fn logarithms_at(&mut self, loaded: &Loaded<f64>, theta: &Row) -> Vec<Row> {
        let mut logs: Vec<Row> = self.at(loaded, theta).iter().map(log_row).collect();
        let is_plain = |log: f64| log.abs() < 600.0;
        if !logs.iter().all(|row| row.iter().all(|log| is_plain(*log))) {
            let mut factors = self.formulas.log_factors().machine();
            for (row, body, factor) in
                itertools::izip!(&mut logs, self.combine.outputs(), factors.call(&[*theta]).outputs())
            {
                row.update(|lane, log| {
                    if is_plain(log) || log.is_nan() && factor[lane].is_nan() {
                        log
                    } else {
                        body[lane].abs().ln() + factor[lane]
                    }
                });
            }
        }
        logs
    }
}

vectorized! {
    /// Sets the machine's last inputs to the forms.
    pub(super) fn fill_forms<'a, A: Operand, C: Operand + 'a>(combine: &mut Machine, forms: &[Vec<(usize, usize)>], a: &[A], c: impl Fn(usize) -> &'a C) {
        let first = combine.inputs() - forms.len();
        for (index, form) in forms.iter().enumerate() {
            let mut sum = Row::ZERO;
            for (i, j) in form {
                let (a, c) = (&a[*i], c(*j));
                sum.update(|lane, sum| a.at(lane).mul_add(c.at(lane), sum));
            }
            *combine.input(first + index) = sum;
        }
    }
}

vectorized! {
    fn scale(bodies: &Machine, c: &Machine, scales: &[usize], values: &mut [Row]) {
        for (output, (value, scale)) in values.iter_mut().zip(scales).enumerate() {
            let (body, scale) = (bodies.output(output), c.output(*scale));
            value.set(|lane| body[lane] * scale[lane]);
        }
    }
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

impl Sum {
    fn new(plan: &Plan, term: &Expr, c: &mut Slots) -> Self {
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

    fn width(&self) -> usize {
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
    fn mean_of_many(&mut self, parts: &[f64], size: usize, c: &Machine) -> Row {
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
