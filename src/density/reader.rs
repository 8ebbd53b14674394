//! Reads data sets into the sums that a plan has asked for.

use std::sync::Arc;

use itertools::Itertools;

use super::data::{Data, Lane};
use super::moments::serves;
use super::plan::Plan;
use crate::expr::{Expr, Func, Name, Slots};
use crate::kernel::{Hint, Machine, Program};
use crate::model::{Generator, Sampler};
use crate::numeric::lanes::vectorized;
use crate::numeric::{Interpolant, Row};

/// Terms of one column that cost more than this, in samples this large, are worth a table.
const TABULATED_COST: usize = 80;
const TABULATED_SIZE: usize = 256;

#[derive(Clone)]
pub struct Reader {
    terms: Machine,
    derived: Machine,
    /// The features that the two machines give.
    means: Vec<usize>,
    others: Vec<usize>,
    size: usize,
    keeps_raw: bool,
    /// Stands in for the terms' machine in a study, with the size of each term.
    table: Option<Arc<(Interpolant, Vec<f64>)>>,
    /// Whether a pilot has shown that the table serves.
    is_tabulated: bool,
}

/// The terms over their typical sizes, and those sizes.
fn tabulated(plan: &Plan, terms: &Program) -> Option<(Interpolant, Vec<f64>)> {
    let is_worth = plan.interpolates && plan.keeps_raw && plan.size >= TABULATED_SIZE && terms.cost() > TABULATED_COST;
    let ([column], true) = (&plan.columns[..], is_worth) else { return None };
    let Hint::Column(typical) = plan.hint(&Expr::sym(*column))? else { return None };
    let size = |row: &Row| row.iter().map(|value| value.abs()).sorted_by(f64::total_cmp).nth(row.len() / 2);
    let mut machine = terms.machine();
    let sizes = machine.call(&[Row::padded(&plan.typical[0])]).outputs().map(size);
    let sizes = sizes.map(|size| size.filter(|size| size.is_normal()).unwrap_or(1.0)).collect_vec();
    let (terms, units) = (terms.clone(), sizes.clone());
    let table = Interpolant::new(typical.axis, 1.0, move |points| {
        let mut values = Vec::new();
        f64::map(&mut terms.machine(), points, &mut values);
        values.iter().zip(units.iter().cycle()).map(|(value, unit)| value / unit).collect()
    });
    Some((table, sizes))
}

vectorized! {
    fn add_terms(sums: &mut [Row], indices: &[usize], terms: &Machine, share: f64) {
        for (output, index) in indices.iter().enumerate() {
            let term = terms.output(output);
            sums[*index].update(|lane, sum| term[lane].mul_add(share, sum));
        }
    }
}

impl Reader {
    pub(super) fn new(plan: &Plan, features: &Slots) -> Self {
        let (names, exprs) = (features.names(), &features.exprs);
        let (means, terms): (Vec<usize>, Vec<Expr>) = exprs
            .iter()
            .enumerate()
            .filter_map(|(index, expr)| Some((index, expr.argument_of(Func::Mean)?.clone())))
            .unzip();
        let mut derived: Vec<(Name, Expr)> = Vec::new();
        let others: Vec<usize> = (1..exprs.len()).filter(|index| !means.contains(index)).collect();
        others.iter().for_each(|index| derived.push((names[*index], exprs[*index].with_all(&derived))));
        let terms = plan.compile(&plan.columns, &terms);
        Self {
            table: tabulated(plan, &terms).map(Arc::new),
            is_tabulated: false,
            terms: terms.machine(),
            derived: Program::of_names(
                &names,
                &derived.into_iter().map(|(_, expr)| expr).collect::<Vec<_>>(),
                &plan.known,
            )
            .machine(),
            means,
            others,
            size: plan.size,
            keeps_raw: plan.keeps_raw,
        }
    }

    /// Takes the means from a table from now on, if there is one that serves the pilot.
    pub fn try_table(&mut self, pilot: &Data<Row>) {
        self.is_tabulated = self.table.as_deref().is_some_and(|(table, _)| serves(table, &pilot.raw, (0, 1)));
    }

    pub fn draw(&mut self, data: &mut Data<Row>, sampler: &mut Sampler, generator: &mut Generator) {
        self.read(data, |row, columns| {
            sampler.draw_row(row, generator).outputs().enumerate().for_each(|(index, row)| *columns.input(index) = *row)
        });
    }

    pub(super) fn read_many(&mut self, raw: &[Row]) -> Data<Row> {
        let (mut data, width) = (Data::empty(), self.terms.inputs());
        self.read(&mut data, |index, columns| {
            (0..width).for_each(|column| *columns.input(column) = raw[index * width + column])
        });
        data
    }

    /// Reads 64 data sets. `observe` sets the machine's inputs to the columns of the observation with this index.
    fn read(&mut self, data: &mut Data<Row>, mut observe: impl FnMut(usize, &mut Machine)) {
        data.raw.clear();
        data.moments.take();
        data.features.clear();
        data.features.resize(self.derived.inputs(), Row::ZERO);
        for observation in 0..self.size {
            observe(observation, &mut self.terms);
            if self.keeps_raw {
                (0..self.terms.inputs()).for_each(|column| data.raw.push(*self.terms.input(column)));
            }
            if !self.is_tabulated {
                add_terms(&mut data.features, &self.means, self.terms.run(), 1.0 / self.size as f64);
            }
        }
        if self.is_tabulated {
            self.look_up(data);
        }
        self.finish(&mut data.features);
    }

    fn look_up(&mut self, data: &mut Data<Row>) {
        let (table, sizes) = self.table.as_deref().expect("it is tabulated");
        let mut means = vec![Row::ZERO; sizes.len()];
        data.look_up(table, (0, 1), &mut means);
        // A piece has no values if its term is undefined anywhere in it.
        if means.iter().any(|mean| mean.iter().any(|own| own.is_nan())) {
            for row in &data.raw {
                add_terms(&mut data.features, &self.means, self.terms.call(&[*row]), 1.0 / self.size as f64);
            }
            return;
        }
        for (index, mean, size) in itertools::izip!(&self.means, means, sizes) {
            data.features[*index].set(|lane| mean[lane] * size);
        }
    }

    pub(super) fn read_one(&mut self, raw: &[f64]) -> Data<f64> {
        let (mut features, mut terms) = (vec![0.0; self.derived.inputs()], Vec::new());
        // Block by block, so that rounding does not pile up.
        for block in raw.chunks(self.terms.inputs() * 1024) {
            f64::map(&mut self.terms, block, &mut terms);
            for (output, index) in self.means.iter().enumerate() {
                features[*index] += terms.iter().skip(output).step_by(self.means.len()).sum::<f64>() / self.size as f64;
            }
        }
        self.finish(&mut features);
        Data { features, raw: if self.keeps_raw { raw.to_vec() } else { Vec::new() }, ..Data::default() }
    }

    fn finish<T: Lane>(&mut self, features: &mut [T]) {
        features[0] = T::from_row(&Row::splat(f64::NAN));
        if !self.others.is_empty() {
            let derived = self.derived.call(features);
            self.others.iter().zip(derived.outputs()).for_each(|(index, row)| features[*index] = T::from_row(row));
        }
    }
}
