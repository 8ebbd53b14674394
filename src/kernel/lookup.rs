//! Interpolants that stand in for integrals and roots in programs that run very often.

use std::sync::{Arc, LazyLock, Mutex};

use rustc_hash::FxHashMap;

use super::Key;
use super::program::Program;
use crate::expr::{Expr, Name, Values};
use crate::numeric::{Axis, Interpolant, Interval, Row, Sheet};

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
    /// With the program from the column and the parameter.
    Parameter(Sheet, Program),
}

/// The cells of a study meet the same integrals again and again. What an interpolant gives never depends on who built it.
static SHARED: LazyLock<Mutex<FxHashMap<Key, Arc<Lookup>>>> = LazyLock::new(Mutex::default);

impl Lookup {
    pub fn shared(
        expr: &Expr,
        column: Option<(Name, &Typical)>,
        parameter: Option<(Name, Axis)>,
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
        let (typical, axis) = (column.map(|own| own.1), parameter.map(|own| own.1));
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
            (Some(axis), column) => {
                let program = exact.clone();
                let sheet = Sheet::new(axis, column, move |thetas| {
                    let program = program.clone();
                    Box::new(move |x| {
                        let values = *program.machine().call(&[Row::splat(x), Row::padded(&thetas)]).output(0);
                        *values.first_chunk().expect("a row is longer")
                    })
                });
                Self::Parameter(sheet, exact)
            }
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
        let ((mut values, missing), exact) = match self {
            Self::Column(curve) => return curve.at(x),
            Self::Parameter(sheet, exact) => (sheet.at(x, theta), exact),
        };
        if !missing.is_empty() {
            let inputs = [x, theta].map(|row| Row::from_fn(|index| row[missing[index.min(missing.len() - 1)]]));
            let exact = *exact.machine().call(&inputs).output(0);
            missing.into_iter().zip(exact.0).for_each(|(lane, value)| values[lane] = value);
        }
        values
    }
}
