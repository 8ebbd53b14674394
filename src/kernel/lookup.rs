//! Interpolants that stand in for integrals and roots in programs that run very often.

use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use rustc_hash::FxHashMap;

use super::Key;
use super::program::Program;
use crate::expr::{Expr, Name, Values};
use crate::numeric::chebyshev::{POINTS, RULE, Samples, dot, powers};
use crate::numeric::{Axis, Interpolant, Interval, LANES, Row, tolerance};

/// The cells of a parameter's axis, one unit wide, reach this far. Each is halved at most `DEPTH` times.
const REACH: usize = 8;
const DEPTH: usize = 4;

/// What is known of a program's input.
#[derive(Clone)]
pub enum Hint {
    /// It is a value of the parameter, in this range.
    Parameter(Interval),
    Column(Typical),
}

/// Some values of a column, and a round axis around them, which nearby cells of a study tend to share.
#[derive(Clone)]
pub struct Typical {
    pub values: Vec<f64>,
    pub axis: Axis,
}

impl Typical {
    pub fn new(range: Interval, values: &[f64]) -> Self {
        let mut line: Vec<f64> = values.iter().map(|x| range.to_line(*x)).filter(|t| t.is_finite()).collect();
        line.sort_by(f64::total_cmp);
        let quartile = |which: usize| line.get(which * line.len() / 4).copied().unwrap_or(0.0);
        let spread = Some(quartile(3) - quartile(1)).filter(|spread| *spread > 0.0).unwrap_or(1.0);
        let scale = 4f64.powf(spread.log(4.0).round());
        Self {
            values: values[..values.len().min(15)].to_vec(),
            axis: Axis { range, centre: (quartile(2) / (4.0 * scale)).round() * 4.0 * scale + 0.0, scale },
        }
    }

    /// The median size of the one output of a program of the column and θ.
    pub fn size_of(&self, program: &Program, theta: f64) -> f64 {
        let mut sizes = program.machine().call(&[Row::padded(&self.values), Row::splat(theta)]).output(0).map(f64::abs)
            [..self.values.len()]
            .to_vec();
        sizes.retain(|size| size.is_finite());
        sizes.sort_by(f64::total_cmp);
        sizes.get(sizes.len() / 2).copied().unwrap_or(0.0)
    }
}

/// A function of a column, of the parameter, or of both.
pub enum Lookup {
    Column(Interpolant),
    Parameter(Cells),
}

pub struct Cells {
    /// From the column and the parameter.
    exact: Program,
    axis: Axis,
    column: Option<Axis>,
    /// For each cell of the axis, a binary tree in an array. A node holds the function at its 16 values of the parameter.
    cells: Vec<OnceLock<Cell>>,
}

enum Cell {
    Values(Samples),
    Curves(Interpolant),
}

/// The cells of a study meet the same integrals again and again. What an interpolant gives never depends on who built it.
static SHARED: LazyLock<Mutex<FxHashMap<Key, Arc<Lookup>>>> = LazyLock::new(Mutex::default);

impl Lookup {
    pub fn shared(
        expr: &Expr,
        column: Option<(Name, &Typical)>,
        parameter: Option<(Name, Interval)>,
        known: &Values,
    ) -> Arc<Self> {
        let names = [Name::from("@column"), Name::from("@parameter")];
        let renamed: Vec<(Name, Expr)> = [column.map(|own| own.0), parameter.map(|own| own.0)]
            .into_iter()
            .zip(names)
            .filter_map(|(old, new)| Some((old?, new.into())))
            .collect();
        let expr = expr.with_all(&renamed);
        let exact = Program::of_names(&names, std::slice::from_ref(&expr), known);
        let (typical, axis) =
            (column.map(|own| own.1), parameter.map(|(_, range)| Axis { range, centre: 0.0, scale: 1.0 }));
        let floor = typical
            .filter(|_| axis.is_none())
            .map_or(0.0, |typical| typical.size_of(&exact, f64::NAN).log2().round().exp2());
        let axes = typical
            .map(|typical| typical.axis)
            .into_iter()
            .chain(axis)
            .flat_map(|axis| [axis.range.low, axis.range.high, axis.centre, axis.scale]);
        let numbers = expr.names().into_iter().filter_map(|name| known.get(&name).copied()).chain([floor]).chain(axes);
        let build = || match (axis, typical.map(|typical| typical.axis)) {
            (Some(axis), column) => Self::Parameter(Cells {
                exact,
                axis,
                column,
                cells: (0..(2 * REACH) << (DEPTH + 1)).map(|_| OnceLock::new()).collect(),
            }),
            (None, column) => {
                Self::Column(Interpolant::new(column.expect("there is an input"), floor, move |points| {
                    exact.machine().call(&[Row::padded(points)]).output(0)[..points.len()].to_vec()
                }))
            }
        };
        let mut shared = SHARED.lock().expect("no thread panics");
        if shared.len() > 200 {
            shared.clear();
        }
        shared.entry((expr.clone(), numbers.map(f64::to_bits).collect())).or_insert_with(|| Arc::new(build())).clone()
    }

    /// Where there is one input, it is given as both.
    pub fn at(&self, x: &Row, theta: &Row) -> Row {
        let cells = match self {
            Self::Column(curve) => return curve.at(x),
            Self::Parameter(cells) => cells,
        };
        let (along, across) =
            (cells.axis.coordinates(theta), cells.column.map_or(Row::ZERO, |column| column.coordinates(x)));
        let (mut values, mut missing) = (Row::ZERO, Vec::new());
        for lane in 0..LANES {
            let repeats = lane > 0 && (x[lane], theta[lane]) == (x[lane - 1], theta[lane - 1]);
            values[lane] = if repeats {
                values[lane - 1]
            } else {
                cells.at(across[lane], along[lane] + REACH as f64).unwrap_or(f64::NAN)
            };
            missing.extend((values[lane].is_nan() && !(along[lane] + across[lane]).is_nan()).then_some(lane));
        }
        if !missing.is_empty() {
            let inputs = [x, theta].map(|row| Row::from_fn(|index| row[missing[index.min(missing.len() - 1)]]));
            let exact = *cells.exact.machine().call(&inputs).output(0);
            missing.into_iter().zip(exact.0).for_each(|(lane, value)| values[lane] = value);
        }
        values
    }
}

impl Cells {
    fn at(&self, across: f64, position: f64) -> Option<f64> {
        for depth in (0..=DEPTH).filter(|_| (0.0..2.0 * REACH as f64).contains(&position)) {
            let scaled = position * f64::from(1 << depth);
            let node = ((position as usize) << (DEPTH + 1)) + (1 << depth) + scaled as usize % (1 << depth);
            let thetas = || {
                RULE.nodes.map(|u| {
                    self.axis.point((scaled.floor() + (u + 1.0) / 2.0) / f64::from(1 << depth) - REACH as f64).0
                })
            };
            let (samples, floor) = match self.cells[node].get_or_init(|| self.build(thetas())) {
                Cell::Values(samples) => (*samples, 0.0),
                Cell::Curves(curves) => {
                    let (piece, u) = curves.piece(across)?;
                    let rows = piece.coefficients.as_chunks::<POINTS>().0.iter().zip(powers(u));
                    (
                        rows.fold([0.0; POINTS], |sum, (row, power)| std::array::from_fn(|j| sum[j] + row[j] * power)),
                        curves.floor,
                    )
                }
            };
            if RULE.roughness(&samples)
                <= tolerance::LOOKUP * 3f64.powi(depth as i32) * dot(&RULE.weights, &samples.map(f64::abs)).max(floor)
            {
                return Some(RULE.interpolate(&samples, 2.0 * scaled.fract() - 1.0));
            }
        }
        None
    }

    fn build(&self, thetas: Samples) -> Cell {
        let exact = self.exact.clone();
        let at = move |x: f64| {
            *exact
                .machine()
                .call(&[Row::splat(x), Row::padded(&thetas)])
                .output(0)
                .first_chunk::<POINTS>()
                .expect("a row is longer")
        };
        let Some(column) = self.column else { return Cell::Values(at(0.0)) };
        // Small values, as near a zero, are judged against those of the bulk.
        let floor = [-0.7, 0.2, 0.9]
            .into_iter()
            .flat_map(|v| at(column.point(v).0))
            .map(f64::abs)
            .filter(|size| size.is_finite())
            .sum::<f64>()
            / 20.0;
        let mut curves = Interpolant::new(column, floor, move |points| points.iter().flat_map(|x| at(*x)).collect());
        curves.is_optional = true;
        Cell::Curves(curves)
    }
}
