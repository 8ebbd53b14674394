//! Data sets as the functions take them, one at a time or 64.

use std::sync::{Arc, OnceLock};

use super::groups::{join_equal, join_in_lanes};
use super::moments::Moments;
use super::reader::Reader;
use crate::kernel::Machine;
use crate::numeric::lanes::Operand;
use crate::numeric::{Interpolant, LANES, Row};

/// One data set if `T` is a number, and 64 if it is a row.
#[derive(Clone, Default)]
pub struct Data<T> {
    /// The MLE, and then the means and estimates that the plan asked for.
    pub features: Vec<T>,
    /// The columns of each observation in turn, if any function needs them.
    pub raw: Vec<T>,
    /// Of the first column that a table has been summed over. Whatever changes `raw` clears it.
    pub(super) moments: OnceLock<Arc<Moments>>,
}

/// What differs between one data set and 64.
pub trait Lane: Operand {
    fn from_row(row: &Row) -> Self;

    /// The values, if they are of one data set.
    fn as_one(values: &[Self]) -> Option<&[f64]>;

    /// Reads data given as the columns of each observation in turn.
    fn read(reader: &mut Reader, raw: &[Self]) -> Data<Self>;

    /// Runs a machine on each observation, and collects its outputs.
    fn map(machine: &mut Machine, raw: &[Self], outputs: &mut Vec<Self>);

    /// Each observation has `width` parts, led by its weight. Leaves out those with none, and joins equal ones.
    fn join(parts: &mut Vec<Self>, width: usize);
}

impl Lane for Row {
    fn from_row(row: &Row) -> Self {
        *row
    }

    fn as_one(_: &[Row]) -> Option<&[f64]> {
        None
    }

    fn read(reader: &mut Reader, raw: &[Row]) -> Data<Row> {
        reader.read_many(raw)
    }

    fn map(machine: &mut Machine, raw: &[Row], outputs: &mut Vec<Row>) {
        outputs.clear();
        raw.chunks(machine.inputs()).for_each(|columns| outputs.extend(machine.call(columns).outputs()));
    }

    fn join(parts: &mut Vec<Row>, width: usize) {
        join_in_lanes(parts, width);
    }
}

impl Lane for f64 {
    fn from_row(row: &Row) -> Self {
        row[0]
    }

    fn as_one(values: &[f64]) -> Option<&[f64]> {
        Some(values)
    }

    fn read(reader: &mut Reader, raw: &[f64]) -> Data<f64> {
        reader.read_one(raw)
    }

    fn map(machine: &mut Machine, raw: &[f64], outputs: &mut Vec<f64>) {
        outputs.clear();
        let width = machine.inputs();
        for block in raw.chunks(width * LANES) {
            let count = block.len() / width;
            (0..width).for_each(|column| machine.input(column).set(|lane| block[lane.min(count - 1) * width + column]));
            machine.run();
            (0..count).for_each(|lane| outputs.extend(machine.outputs().map(|row| row[lane])));
        }
    }

    fn join(parts: &mut Vec<f64>, width: usize) {
        *parts = join_equal(parts.iter().copied(), width);
    }
}

impl Data<Row> {
    pub fn empty() -> Self {
        Self { features: Vec::new(), raw: Vec::new(), moments: OnceLock::new() }
    }

    /// The means of a table's outputs over one of `width` columns.
    pub(super) fn look_up(&self, table: &Interpolant, (column, width): (usize, usize), means: &mut [Row]) {
        let find = || Arc::new(Moments::new(&self.raw, (column, width), table.axis));
        let kept = Some(self.moments.get_or_init(find)).filter(|own| own.column == column && own.axis == table.axis);
        kept.map_or_else(find, Arc::clone).means(table, (&self.raw, width), means);
    }

    pub fn lane(&self, lane: usize) -> Data<f64> {
        Data {
            features: self.features.iter().map(|row| row[lane]).collect(),
            raw: self.raw.iter().map(|row| row[lane]).collect(),
            moments: OnceLock::new(),
        }
    }

    pub fn copy_lane(&mut self, to: usize, other: &Self, from: usize) {
        self.moments.take();
        self.features
            .iter_mut()
            .chain(&mut self.raw)
            .zip(other.features.iter().chain(&other.raw))
            .for_each(|(own, row)| own[to] = row[from]);
    }
}
