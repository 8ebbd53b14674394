//! Piecewise polynomials along a parameter, or along a parameter and a column, built only where they are asked for.

use std::sync::OnceLock;

use super::chebyshev::{POINTS, RULE, Samples, dot, powers};
use super::lanes::vectorized;
use super::{Axis, Interpolant, Interval, LANES, Row, tolerance};

/// The cells of a parameter's axis, one unit wide, reach this far. Each is halved at most `DEPTH` times.
const REACH: usize = 8;
const DEPTH: usize = 4;

/// The function at 16 values of the parameter, from a value of the column.
pub type Section = Box<dyn Fn(f64) -> Samples + Send + Sync>;

pub struct Sheet {
    sections: Box<dyn Fn(Samples) -> Section + Send + Sync>,
    axis: Axis,
    column: Option<Axis>,
    /// For each cell of the axis, a binary tree in an array. A node holds the function at its 16 values of the parameter.
    cells: Vec<OnceLock<Cell>>,
}

enum Cell {
    Values(Samples),
    Curves(Interpolant),
    /// It must be halved, whatever the column is.
    Rough,
}

/// A cell's smooth values at one place of the column, which the next lane may share.
struct Cut {
    node: usize,
    across: f64,
    samples: Samples,
}

impl Sheet {
    /// For a parameter in this range. A formula may be 0/0 in the middle of its line, so no node comes near that.
    pub fn axis_on(range: Interval) -> Axis {
        Axis { range, centre: -0.3f64.sinh(), scale: 1.0 }
    }

    pub fn new(
        axis: Axis,
        column: Option<Axis>,
        sections: impl Fn(Samples) -> Section + Send + Sync + 'static,
    ) -> Self {
        Self {
            sections: Box::new(sections),
            axis,
            column,
            cells: (0..(2 * REACH) << (DEPTH + 1)).map(|_| OnceLock::new()).collect(),
        }
    }

    /// With the lanes in which the function is too rough. Their values are NaN.
    pub fn at(&self, x: &Row, theta: &Row) -> (Row, Vec<usize>) {
        let (along, across) =
            (self.axis.coordinates(theta), self.column.map_or(Row::ZERO, |column| column.coordinates(x)));
        let values = values(self, &across, &along);
        let is_missing = |lane: &usize| values[*lane].is_nan() && !(along[*lane] + across[*lane]).is_nan();
        (values, (0..LANES).filter(is_missing).collect())
    }

    #[inline(always)]
    fn value(&self, across: f64, position: f64, last: &mut Cut) -> Option<f64> {
        // Outer cells are long on the line, and their far parts may be both needless and slow.
        let first = (((position - REACH as f64).abs() as usize).saturating_sub(1)).min(DEPTH - 1);
        for depth in (first..=DEPTH).filter(|_| (0.0..2.0 * REACH as f64).contains(&position)) {
            let scaled = position * f64::from(1 << depth);
            let node = ((position as usize) << (DEPTH + 1)) + (1 << depth) + scaled as usize % (1 << depth);
            let u = 2.0 * scaled.fract() - 1.0;
            if (last.node, last.across) == (node, across) {
                return Some(RULE.interpolate(&last.samples, u));
            }
            let (samples, floor) = match self.cells[node].get_or_init(|| self.build(scaled.floor(), depth)) {
                Cell::Values(samples) => (*samples, 0.0),
                Cell::Rough => continue,
                Cell::Curves(curves) => {
                    let ((piece, u), mut samples) = (curves.piece(across)?, [0.0; POINTS]);
                    for (row, power) in piece.coefficients.as_chunks::<POINTS>().0.iter().zip(powers(u)) {
                        for j in 0..POINTS {
                            samples[j] = row[j].mul_add(power, samples[j]);
                        }
                    }
                    (samples, curves.floor)
                }
            };
            if is_smooth(&samples, floor, depth) {
                *last = Cut { node, across, samples };
                return Some(RULE.interpolate(&samples, u));
            }
        }
        None
    }

    /// The cell with this index among those of its depth.
    #[cold]
    fn build(&self, index: f64, depth: usize) -> Cell {
        let theta = |u: f64| self.axis.point((index + (u + 1.0) / 2.0) / f64::from(1 << depth) - REACH as f64).0;
        let at = (self.sections)(RULE.nodes.map(theta));
        let Some(column) = self.column else { return Cell::Values(at(0.0)) };
        // Small values, as near a zero, are judged against those of the bulk.
        let bulk = [-0.7, 0.2, 0.9].map(|v| at(column.point(v).0));
        let floor = bulk.as_flattened().iter().map(|own| own.abs()).filter(|size| size.is_finite()).sum::<f64>() / 20.0;
        if !bulk.iter().any(|samples| is_smooth(samples, floor, depth)) {
            return Cell::Rough;
        }
        let mut curves = Interpolant::new(column, floor, move |points| points.iter().flat_map(|x| at(*x)).collect());
        curves.is_optional = true;
        Cell::Curves(curves)
    }
}

#[inline(always)]
fn is_smooth(samples: &Samples, floor: f64, depth: usize) -> bool {
    let size = dot(&RULE.weights, &samples.map(f64::abs)).max(floor);
    size.is_finite() && RULE.roughness(samples) <= tolerance::LOOKUP * 3f64.powi(depth as i32) * size
}

vectorized! {
    fn values(sheet: &Sheet, across: &Row, along: &Row) -> Row {
        let (mut values, mut last) = (Row::ZERO, Cut { node: 0, across: f64::NAN, samples: [0.0; POINTS] });
        for lane in 0..LANES {
            values[lane] = match lane > 0 && (across[lane], along[lane]) == (across[lane - 1], along[lane - 1]) {
                true => values[lane - 1],
                false => sheet.value(across[lane], along[lane] + REACH as f64, &mut last).unwrap_or(f64::NAN),
            };
        }
        values
    }
}
