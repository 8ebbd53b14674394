//! Functions of a data set and θ, compiled in stages: per data set, per θ, and the little that needs both.

use std::sync::Arc;

use super::condense::{SortedFold, weighted_points};
use super::data::{Data, Lane};
use super::enclosure::Formulas;
use super::plan::Plan;
use super::sum::Sum;
use crate::expr::{Expr, Func, Name, Slots, hoist};
use crate::kernel::{Machine, Program};
use crate::numeric::lanes::{Operand, log_row, vectorized};
use crate::numeric::{LANES, Real, Row};

/// A sum of products of an a and a c, by their indices.
pub(super) type Form = Vec<(usize, usize)>;

#[derive(Clone)]
pub struct Function {
    /// From the features to every a(data).
    pub(super) per_sample: Machine,
    /// From θ to every c(θ).
    pub(super) per_theta: Machine,
    pub(super) forms: Vec<Form>,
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

/// What a function keeps of the data while θ varies.
#[derive(Clone)]
pub struct Loaded<T> {
    factors: Vec<T>,
    /// One for each sum.
    parts: Vec<Parts<T>>,
    /// With several parameters: for each sum, its last factors and then its last values.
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
        // Terms in the same parameters share a pass, as the entries of a matrix do. One parameter has faster routes for each.
        let mut passes = indexmap::IndexMap::<_, (Vec<Name>, Vec<Expr>)>::new();
        for (name, term) in sum_names.iter().zip(&sums.exprs) {
            let held: Vec<bool> = plan.parameters.iter().map(|own| term.has(*own)).collect();
            let is_alone = held.len() == 1 || term.factors().iter().any(|own| own.argument_of(Func::Abs).is_some());
            passes
                .entry((is_alone.then_some(*name), plan.split_case(term).0, held))
                .or_default()
                .extend([(*name, term.clone())]);
        }
        let sum_names: Vec<Name> = passes.values().flat_map(|(names, _)| names).copied().collect();
        let sums: Vec<Sum> = passes.values().map(|(_, terms)| Sum::new(plan, terms, &mut c)).collect();
        let per_theta =
            plan.compile(&plan.parameters, &c.exprs.iter().map(|c| plan.without_overflow(c)).collect::<Vec<_>>());
        let combine = Program::of_names(&[sum_names, forms.names()].concat(), &bodies, &plan.known);
        let summing: usize = sums.iter().map(|sum| plan.size * sum.cost).sum();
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
        let mut inputs = self.combine.inputs_mut();
        for (index, (sum, parts)) in self.sums.iter_mut().zip(parts).enumerate() {
            let means = inputs.split_off_mut(..sum.count).expect("the sums are the first inputs");
            let (last, own) =
                (last.as_deref_mut().map(|last| &mut last[index]), sum.factors.iter().map(|factor| c.output(*factor)));
            // A sum is kept while only other parameters move.
            if let Some(last) = last.as_deref().filter(|last| !last.is_empty())
                && last.iter().zip(own).all(|(a, b)| a.0 == b.0)
            {
                means.copy_from_slice(&last[sum.factors.len()..]);
                continue;
            }
            means.fill(Row::ZERO);
            match parts {
                Parts::Each(parts, weights)
                    if let Some(parts) =
                        T::as_one(parts).filter(|own| weights.is_empty() && own.len() > MANY * sum.width()) =>
                {
                    sum.means_of_many(parts, self.size, c, means)
                }
                Parts::Each(parts, weights) => {
                    sum.add_means((parts, weights), self.size, |factor| c.output(factor), means)
                }
                Parts::Sorted(fold) => means[0] = Row(c.output(sum.factors[0]).map(|c| fold.at(c) / self.size as f64)),
            }
            if let Some(last) = last {
                last.clear();
                last.extend(sum.factors.iter().map(|factor| c.output(*factor)).chain(&*means));
            }
        }
        fill_wide_forms(&mut self.combine, &self.forms, factors, |factor| c.output(factor));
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
    pub(super) fn fill_wide_forms<'a, A: Operand, C: Operand + 'a>(combine: &mut Machine, forms: &[Form], a: &[A], c: impl Fn(usize) -> &'a C) {
        fill_forms(combine, forms, a, c);
    }
}

/// Sets the machine's last inputs to the forms.
#[inline(always)]
pub(super) fn fill_forms<'a, T: Real, A: Operand<T>, C: Operand<T> + 'a>(
    combine: &mut Machine<T>,
    forms: &[Form],
    a: &[A],
    c: impl Fn(usize) -> &'a C,
) {
    let first = combine.inputs() - forms.len();
    for (sums, form) in combine.inputs_mut()[first..].iter_mut().zip(forms) {
        // As many lanes at a time as stay in registers.
        if T::IS_SINGLE {
            add_up::<LANES, _, _, _>(sums, form, a, &c)
        } else {
            add_up::<32, _, _, _>(sums, form, a, &c)
        }
    }
}

#[inline(always)]
fn add_up<'a, const WIDTH: usize, T: Real, A: Operand<T>, C: Operand<T> + 'a>(
    sums: &mut Row<T>,
    form: &Form,
    a: &[A],
    c: &impl Fn(usize) -> &'a C,
) {
    for (group, sums) in sums.as_chunks_mut::<WIDTH>().0.iter_mut().enumerate() {
        let mut sum = [T::zero(); WIDTH];
        for (i, j) in form {
            let (a, c) = (&a[*i], c(*j));
            for (lane, sum) in (group * WIDTH..).zip(&mut sum) {
                *sum = a.at(lane).mul_add(c.at(lane), *sum);
            }
        }
        *sums = sum;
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
