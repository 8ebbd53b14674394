//! A function's forms at fixed nodes, in either precision, and the machine that combines them.

use itertools::Itertools;

use super::function::{Form, Function, fill_forms};
use crate::kernel::Machine;
use crate::numeric::lanes::vectorized;
use crate::numeric::{LANES, Real, Row};

/// An a, and the multiples of the function's own c that it goes with.
type Term = (usize, Vec<(f64, usize)>);

#[derive(Clone)]
pub struct Forms<T> {
    pub machine: Machine<T>,
    /// Their c are counted in order, and their a has a row of 1s at its end.
    forms: Vec<Form>,
    /// What is taken from each a.
    centres: Vec<f64>,
    a: Vec<Row<T>>,
    /// For each node in turn.
    c: Vec<T>,
    terms: usize,
    /// For each node in turn, the outputs' factors in θ alone.
    scales: Vec<T>,
    outputs: usize,
}

impl<T: Real> Forms<T> {
    /// Each node has every c(θ). An a that varies little in the `pilot` is taken from its centre there, so that the terms
    /// do not cancel as n grows. One that does not vary there at all is taken for a constant, which the caller must guard.
    pub fn new(function: &Function, nodes: &[Vec<f64>], pilot: Option<&[Row]>) -> Self {
        let one = function.per_sample.outputs().count();
        let centre = |row: &Row| {
            let middle = row.iter().sum::<f64>() / LANES as f64;
            let gap = row.iter().map(|own| (own - middle).abs()).fold(0.0, f64::max);
            (if gap < middle.abs() / 2.0 { middle } else { 0.0 }, row.iter().all_equal())
        };
        let (centres, is_constant): (Vec<f64>, Vec<bool>) =
            (0..one).map(|index| pilot.map_or((0.0, false), |pilot| centre(&pilot[index]))).unzip();
        let split = |form: &Form| {
            let constant = form.iter().map(|(a, c)| (centres[*a], *c)).filter(|own| own.0 != 0.0).collect_vec();
            let varying = form.iter().filter(|(a, _)| !is_constant[*a]).map(|(a, c)| (*a, vec![(1.0, *c)]));
            varying.chain((!constant.is_empty()).then_some((one, constant))).collect_vec()
        };
        let (terms, mut places) = (function.forms.iter().map(split).collect_vec(), 0..);
        let value = |(c, (_, parts)): (&Vec<f64>, &Term)| {
            T::of(parts.iter().map(|(multiple, index)| multiple * c[*index]).sum())
        };
        Self {
            machine: function.combine.to(),
            forms: terms.iter().map(|own| own.iter().map(|term| term.0).zip(&mut places).collect()).collect(),
            a: vec![Row::filled(1.0); one + 1],
            c: itertools::iproduct!(nodes, terms.iter().flatten()).map(value).collect(),
            terms: places.start,
            scales: itertools::iproduct!(nodes, &function.scales).map(|(c, index)| T::of(c[*index])).collect(),
            outputs: function.scales.len(),
            centres,
        }
    }

    /// False if any a is not a number.
    pub fn load(&mut self, a: &[Row]) -> bool {
        load(a, &self.centres, &mut self.a)
    }

    /// Whether the pilot has shown no a to vary.
    pub fn is_fixed(&self) -> bool {
        self.forms.iter().flatten().all(|(a, _)| *a == self.centres.len())
    }

    /// An output at the node that it is at, and its factor in θ alone.
    #[inline(always)]
    pub fn output(&self, node: usize, output: usize) -> (&Row<T>, T) {
        (self.machine.output(output), self.scales[node * self.outputs + output])
    }

    /// The outputs at the node that it is at, with their factors in θ, in the first of the `rows`.
    #[inline(always)]
    pub fn scaled<'a>(&self, node: usize, rows: &'a mut Vec<Row<T>>) -> &'a mut [Row<T>] {
        if rows.len() < self.outputs {
            rows.resize(self.outputs, Row::filled(0.0));
        }
        for (output, row) in rows[..self.outputs].iter_mut().enumerate() {
            let (body, scale) = self.output(node, output);
            row.set(|lane| body[lane] * scale);
        }
        &mut rows[..self.outputs]
    }

    #[inline(always)]
    pub fn at(&mut self, node: usize) -> &Machine<T> {
        let c = &self.c[node * self.terms..][..self.terms];
        fill_forms(&mut self.machine, &self.forms, &self.a, |term| &c[term]);
        self.machine.run()
    }
}

vectorized! {
    fn load<T: Real>(a: &[Row], centres: &[f64], centred: &mut [Row<T>]) -> bool {
        let mut undefined = 0u64;
        for ((own, centre), centred) in a.iter().zip(centres).zip(centred) {
            for lane in 0..LANES {
                centred[lane] = T::of(own[lane] - centre);
                undefined += u64::from(own[lane].is_nan());
            }
        }
        undefined == 0
    }
}
