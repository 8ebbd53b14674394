//! Means of tabulated functions of one column, for 64 data sets. The observations are passed over once, whatever the tables.

use std::array::from_fn;

use itertools::Itertools;

use super::condense::PieceMoments;
use crate::numeric::chebyshev::{POINTS, Samples, powers};
use crate::numeric::lanes::vectorized;
use crate::numeric::{Axis, Interpolant, LANES, Piece, Row};

/// Coordinates past this are in no cell.
const REACH: f64 = 16.0;
const TESTED_ROWS: usize = 256;

/// The sums of the powers of the observations' places in equal cells of an axis.
pub struct Moments {
    pub column: usize,
    pub axis: Axis,
    coordinates: Vec<Row>,
    cells: Cells,
    /// By lane and then by cell.
    sums: Vec<Samples>,
    /// For each cell, whether any observation is in it.
    is_used: Vec<bool>,
}

/// They cover the data. The last of them takes whatever is out of reach.
#[derive(Clone, Copy)]
struct Cells {
    depth: u32,
    per_unit: f64,
    /// Counted from the axis's centre.
    first: f64,
    last: usize,
}

impl Cells {
    /// The index of the cell that holds a coordinate, and the place in it from −1 to 1.
    #[inline(always)]
    fn find(self, v: f64) -> (i32, f64) {
        let position = if v.abs() < REACH { v * self.per_unit } else { self.first + self.last as f64 };
        // Adding this leaves a whole number in the low bits.
        let index = (position.floor() - self.first + 4_503_599_627_370_496.0).to_bits() as i32;
        (index, 2.0 * (position - position.floor()) - 1.0)
    }
}

/// A cell, with its middle and half its width as places in a piece that covers it.
struct Shift {
    cell: usize,
    middle: f64,
    half: f64,
}

impl Shift {
    /// Row j has what the cell's j-th sum adds to each of the piece's.
    #[inline(always)]
    fn rows(&self) -> [Samples; POINTS] {
        let mut rows = [[0.0; POINTS]; POINTS];
        rows[0][0] = 1.0;
        for power in 1..POINTS {
            for own in 0..=power {
                let lower = if own > 0 { rows[own - 1][power - 1] } else { 0.0 };
                rows[own][power] = self.middle * rows[own][power - 1] + self.half * lower;
            }
        }
        rows
    }
}

/// Whether a table gives the first of a pilot's observations what its function does. Its points may miss a narrow bump.
pub fn serves(table: &Interpolant, raw: &[Row], (column, width): (usize, usize)) -> bool {
    let rows = raw[column..].iter().step_by(width).take(TESTED_ROWS).copied().collect_vec();
    let exact = table.exactly(&rows.iter().flat_map(|row| row.0).collect_vec());
    let mut means = vec![Row::ZERO; exact.len() / (rows.len() * LANES)];
    Moments::new(&rows, (0, 1), table.axis).means(table, (&rows, 1), &mut means);
    itertools::iproduct!(0..means.len(), 0..LANES).all(|(output, lane)| {
        let values = exact[lane * means.len() + output..].iter().step_by(means.len() * LANES);
        let [mean, size] =
            [values.clone().sum(), values.map(|own| own.abs()).sum()].map(|sum: f64| sum / rows.len() as f64);
        !size.is_finite() || (means[output][lane] - mean).abs() <= 1e-7 * size.max(table.floor)
    })
}

impl Moments {
    /// `raw` has `width` columns for each observation.
    pub fn new(raw: &[Row], (column, width): (usize, usize), axis: Axis) -> Self {
        let coordinates = raw[column..].iter().step_by(width).map(|row| axis.coordinates(row)).collect_vec();
        // Fine cells cost more each, and leave fewer observations to take singly.
        let depth = coordinates.len().div_ceil(2).ilog(4).min(4);
        let per_unit = f64::from(1 << depth);
        let [first, last] = extent(&coordinates).map(|v| (v * per_unit).floor());
        let cells = Cells { depth, per_unit, first, last: (last - first) as usize + 1 };
        let mut sums = vec![[0.0; POINTS]; LANES * (cells.last + 1)];
        let mut is_used = vec![false; cells.last + 1];
        add_powers(&coordinates, cells, &mut sums, &mut is_used);
        Self { column, axis, coordinates, cells, sums, is_used }
    }

    /// The mean of each of the table's outputs.
    pub fn means(&self, table: &Interpolant, (raw, width): (&[Row], usize), means: &mut [Row]) {
        let Cells { depth, per_unit, first, last } = self.cells;
        let used = self.is_used.iter().positions(|is_used| *is_used);
        let cover = |cell: usize| {
            let (piece, middle) = (cell < last).then(|| table.piece((first + cell as f64 + 0.5) / per_unit))??;
            let half = 0.5f64.powi(depth.checked_sub(piece.depth)? as i32);
            Some((piece, Shift { cell, middle, half }))
        };
        let (covered, mut is_rough) = (used.filter_map(cover).collect_vec(), self.is_used.clone());
        covered.iter().for_each(|(_, shift)| is_rough[shift.cell] = false);
        let (mut finer, mut strays): ([PieceMoments; LANES], _) = (from_fn(|_| PieceMoments::default()), Vec::new());
        if is_rough.contains(&true) {
            take_singly(self, table, &is_rough, &mut finer, &mut strays);
        }
        let mut totals = vec![0.0; LANES * means.len()];
        for cells in covered.chunk_by(|a, b| a.0.index == b.0.index) {
            add_cells(cells, &self.sums, &mut totals);
        }
        for (lane, (totals, finer)) in totals.chunks_mut(means.len()).zip(&finer).enumerate() {
            finer.used.iter().for_each(|(piece, sums)| add_piece(piece, sums, totals));
            means.iter_mut().zip(totals).for_each(|(mean, total)| mean[lane] = *total);
        }
        for group in strays.chunks(LANES) {
            let points = group.iter().map(|(observation, lane)| raw[observation * width + self.column][*lane]);
            for ((_, lane), values) in group.iter().zip(table.exactly(&points.collect_vec()).chunks(means.len())) {
                means.iter_mut().zip(values).for_each(|(mean, value)| mean[*lane] += value);
            }
        }
        let share = 1.0 / self.coordinates.len() as f64;
        means.iter_mut().for_each(|mean| mean.update(|_, total| total * share));
    }
}

vectorized! {
    /// Of the coordinates in reach, and of 0.
    fn extent(coordinates: &[Row]) -> [f64; 2] {
        let [mut low, mut high] = [Row::ZERO; 2];
        for v in coordinates {
            low.update(|lane, low| if (v[lane] < low) & (v[lane] > -REACH) { v[lane] } else { low });
            high.update(|lane, high| if (v[lane] > high) & (v[lane] < REACH) { v[lane] } else { high });
        }
        [low.into_iter().fold(0.0, f64::min), high.into_iter().fold(0.0, f64::max)]
    }
}

vectorized! {
    fn add_powers(coordinates: &[Row], cells: Cells, sums: &mut [Samples], is_used: &mut [bool]) {
        // A block stays in the cache while each lane goes through it.
        const BLOCK: usize = 32;
        let (mut indices, mut places) = ([[0; LANES]; BLOCK], [Row::ZERO; BLOCK]);
        for block in coordinates.chunks(BLOCK) {
            for (observation, v) in block.iter().enumerate() {
                for lane in 0..LANES {
                    (indices[observation][lane], places[observation][lane]) = cells.find(v[lane]);
                }
            }
            for (lane, sums) in sums.chunks_mut(cells.last + 1).take(LANES).enumerate() {
                for observation in 0..block.len() {
                    let cell = indices[observation][lane] as usize;
                    let (sums, powers) = (&mut sums[cell], powers(places[observation][lane]));
                    is_used[cell] = true;
                    for power in 0..POINTS {
                        sums[power] += powers[power];
                    }
                }
            }
        }
    }
}

vectorized! {
    /// For the cells in which the table needs finer pieces. The `strays` have none, and are listed by observation and lane.
    fn take_singly<'a>(moments: &Moments, table: &'a Interpolant, is_rough: &[bool], finer: &mut [PieceMoments<'a>], strays: &mut Vec<(usize, usize)>) {
        let mut indices = [0; LANES];
        for (observation, v) in moments.coordinates.iter().enumerate() {
            for lane in 0..LANES {
                indices[lane] = moments.cells.find(v[lane]).0;
            }
            for lane in 0..LANES {
                if is_rough[indices[lane] as usize] && !finer[lane].add(table, v[lane]) {
                    strays.push((observation, lane));
                }
            }
        }
    }
}

vectorized! {
    /// For the cells of one piece, which stays in the cache while each lane goes through it.
    fn add_cells(cells: &[(&Piece, Shift)], sums: &[Samples], totals: &mut [f64]) {
        let mut joined = [[0f64; POINTS]; LANES];
        for (_, shift) in cells {
            let rows = shift.rows();
            for (joined, sums) in joined.iter_mut().zip(sums[shift.cell..].iter().step_by(sums.len() / LANES)) {
                if sums[0] == 0.0 {
                    continue;
                }
                let mut own = *joined;
                for (row, sum) in rows.iter().zip(sums) {
                    for power in 0..POINTS {
                        own[power] = row[power].mul_add(*sum, own[power]);
                    }
                }
                *joined = own;
            }
        }
        for (totals, joined) in totals.chunks_mut(totals.len() / LANES).zip(&joined) {
            if joined[0] > 0.0 {
                add_piece(cells[0].0, joined, totals);
            }
        }
    }
}

vectorized! {
    fn add_piece(piece: &Piece, sums: &Samples, totals: &mut [f64]) {
        let outputs = totals.len();
        for (coefficients, sums) in piece.coefficients.chunks(8 * outputs).zip(sums.as_chunks::<8>().0) {
            let mut rows = [&coefficients[..outputs]; 8];
            for (power, row) in rows.iter_mut().enumerate() {
                *row = &coefficients[power * outputs..][..outputs];
            }
            for output in 0..outputs {
                let mut total = totals[output];
                for power in 0..8 {
                    total = rows[power][output].mul_add(sums[power], total);
                }
                totals[output] = total;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::model::Generator;
    use crate::numeric::Interval;

    proptest! {
        #![proptest_config(crate::expr::tests::seeded(12))]

        #[test]
        fn means_are_the_plain_ones_across_kinks_and_ends(size in 1usize..6000, kink in 0.1..3.0f64, seed: u64) {
            let terms = move |x: f64| [x.ln_1p(), (x - kink).abs(), (-x).exp(), x.sqrt(), 1.0, 0.0, x / (1.0 + x), (x - kink).signum()];
            let mut generator = Generator::seed_from_u64(seed);
            let mut raw = (0..size).map(|_| Row::from_fn(|_| generator.random::<f64>().recip() - 1.0)).collect_vec();
            raw[0][3] = 0.0;
            let axis = Axis { range: Interval::POSITIVE, centre: 0.0, scale: 1.0 };
            let table = Interpolant::new(axis, 1.0, move |points| points.iter().flat_map(|x| terms(*x)).collect());
            let mut means = [Row::ZERO; 8];
            Moments::new(&raw, (0, 1), axis).means(&table, (&raw, 1), &mut means);
            for (output, lane) in itertools::iproduct!(0..8, 0..LANES) {
                let plain = raw.iter().map(|row| terms(row[lane])[output]).sum::<f64>() / size as f64;
                prop_assert!((means[output][lane] - plain).abs() < 2e-9 * (1.0 + plain.abs()), "{output}: {plain}");
            }
        }
    }
}
