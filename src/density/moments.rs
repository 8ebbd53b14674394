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

/// Takes the sums of powers in a cell to those in a piece that covers it. Row j has the multiples of the cell's j-th sum.
struct Shift([Samples; POINTS]);

impl Shift {
    /// The cell's middle and half its width, as places in the piece.
    fn new(middle: f64, half: f64) -> Self {
        let mut rows = [[0.0; POINTS]; POINTS];
        rows[0][0] = 1.0;
        for power in 1..POINTS {
            for own in 0..=power {
                let lower = if own > 0 { rows[own - 1][power - 1] } else { 0.0 };
                rows[own][power] = middle * rows[own][power - 1] + half * lower;
            }
        }
        Self(rows)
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
        let depth = coordinates.len().ilog(4).min(4);
        let per_unit = f64::from(1 << depth);
        let [first, last] = extent(&coordinates).map(|v| (v * per_unit).floor());
        let cells = Cells { depth, per_unit, first, last: (last - first) as usize + 1 };
        let mut sums = vec![[0.0; POINTS]; LANES * (cells.last + 1)];
        add_powers(&coordinates, cells, &mut sums);
        Self { column, axis, coordinates, cells, sums }
    }

    /// The mean of each of the table's outputs.
    pub fn means(&self, table: &Interpolant, (raw, width): (&[Row], usize), means: &mut [Row]) {
        let Cells { depth, per_unit, first, last } = self.cells;
        let is_used = |cell: usize| self.sums[cell..].iter().step_by(last + 1).any(|sums| sums[0] > 0.0);
        let used = (0..=last).filter(|cell| is_used(*cell)).collect_vec();
        let cover = |cell: &usize| {
            let (piece, middle) = (*cell < last).then(|| table.piece((first + *cell as f64 + 0.5) / per_unit))??;
            let shift = Shift::new(middle, 0.5f64.powi(depth.checked_sub(piece.depth)? as i32));
            Some((piece, (*cell, shift)))
        };
        let (covered, mut is_rough) = (used.iter().filter_map(cover).collect_vec(), vec![false; last + 1]);
        used.iter().for_each(|cell| is_rough[*cell] = true);
        covered.iter().for_each(|(_, (cell, _))| is_rough[*cell] = false);
        let (mut finer, mut strays): ([PieceMoments; LANES], _) = (from_fn(|_| PieceMoments::default()), Vec::new());
        if is_rough.contains(&true) {
            take_singly(self, table, &is_rough, &mut finer, &mut strays);
        }
        let mut totals = vec![0.0; means.len()];
        for (lane, (sums, finer)) in self.sums.chunks(last + 1).zip(&finer).enumerate() {
            totals.fill(0.0);
            add_cells(&covered, sums, &mut totals);
            finer.used.iter().for_each(|(piece, sums)| add_piece(piece, sums, &mut totals));
            means.iter_mut().zip(&totals).for_each(|(mean, total)| mean[lane] = *total);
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
    fn add_powers(coordinates: &[Row], cells: Cells, sums: &mut [Samples]) {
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
                    let (sums, powers) = (&mut sums[indices[observation][lane] as usize], powers(places[observation][lane]));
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
    /// The cells are in order, each with the piece that covers it.
    fn add_cells(covered: &[(&Piece, (usize, Shift))], sums: &[Samples], totals: &mut [f64]) {
        for cells in covered.chunk_by(|a, b| a.0.index == b.0.index) {
            let mut joined = [0f64; POINTS];
            for (_, (cell, Shift(rows))) in cells {
                if sums[*cell][0] == 0.0 {
                    continue;
                }
                for (row, sum) in rows.iter().zip(&sums[*cell]) {
                    for power in 0..POINTS {
                        joined[power] = row[power].mul_add(*sum, joined[power]);
                    }
                }
            }
            if joined[0] > 0.0 {
                add_piece(cells[0].0, &joined, totals);
            }
        }
    }
}

vectorized! {
    fn add_piece(piece: &Piece, sums: &Samples, totals: &mut [f64]) {
        let outputs = totals.len();
        for (coefficients, sums) in piece.coefficients.chunks(4 * outputs).zip(sums.as_chunks::<4>().0) {
            let (low, high) = coefficients.split_at(2 * outputs);
            let (a, b, c, d) = (&low[..outputs], &low[outputs..][..outputs], &high[..outputs], &high[outputs..][..outputs]);
            for output in 0..outputs {
                let total = b[output].mul_add(sums[1], a[output].mul_add(sums[0], totals[output]));
                totals[output] = d[output].mul_add(sums[3], c[output].mul_add(sums[2], total));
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
