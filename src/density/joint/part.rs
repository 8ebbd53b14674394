//! The terms of a log density in several parameters: the log-likelihood, and the logarithms of each Jacobian's factors.

use itertools::Itertools;

use super::minors::{cost, sum_of_minors};
use super::normal::NormalBlock;
use crate::density::staged::Staged;
use crate::density::{Data, Function, Lane, Loaded, Plan};
use crate::expr::{Expr, Name, Values};
use crate::kernel::{Hint, Machine, Program};
use crate::model::Volume;
use crate::numeric::Row;
use crate::numeric::lanes::{Operand, log_row, vectorized};
use crate::numeric::symmetric::{factor, solve, triangle};
use crate::spec::Norm;

#[derive(Clone)]
pub struct Part {
    kind: Kind,
    /// The candidate that it belongs to. None for the likelihood.
    pub owner: Option<usize>,
    pub is_kinked: bool,
    /// The work of one value, in additions.
    pub cost: f64,
    scratch: Vec<Row>,
}

#[derive(Clone)]
enum Kind {
    Function(Box<Function>, Shape),
    Slopes(Box<Slopes>),
}

/// What a function's outputs are.
#[derive(Clone, Copy)]
pub enum Shape {
    /// A logarithm, and then its derivatives in this many parameters, which are integrated out.
    Logarithm(usize),
    /// The means that make up GᵀG, which has this many columns.
    Gram(usize),
}

/// A volume that is taken from the slopes of each observation in turn.
#[derive(Clone)]
struct Slopes {
    staged: Staged,
    /// From the parameters to the `staged` program's factors.
    factors: Machine,
    volume: Volume,
    /// What it takes to compile the slopes at one point.
    columns: Vec<Name>,
    parameters: Vec<Name>,
    known: Values,
    hints: Vec<(Name, Hint)>,
}

/// What a part keeps of the data while the parameters vary.
#[derive(Clone)]
pub enum Kept<T> {
    Function(Loaded<T>),
    Parts(Vec<T>),
}

impl Part {
    fn new(kind: Kind, owner: Option<usize>, is_kinked: bool, plan: &Plan) -> Self {
        let cost = match &kind {
            Kind::Function(function, _) => function.cost as f64,
            Kind::Slopes(own) => {
                let (rows, columns) = (plan.size * own.volume.rows.len(), plan.parameters.len());
                let minors =
                    if own.volume.norm == Norm::Linf { cost(rows, columns) } else { (rows * columns * columns) as f64 };
                (plan.size * own.staged.cost) as f64 + minors
            }
        };
        Self { kind, owner, is_kinked, cost, scratch: Vec::new() }
    }

    /// With the logarithm of the coordinates' Jacobian.
    pub fn likelihood(
        plan: &mut Plan,
        log_density: &Expr,
        stretch: &Expr,
        block: &NormalBlock,
        is_kinked: bool,
    ) -> Self {
        let sums = block.derivatives.iter().map(|term| term.mean() * plan.size as i64);
        let at_anchor = block.names.iter().map(|name| (*name, Expr::int(0))).collect_vec();
        let outputs = [plan.total(&log_density.with_all(&at_anchor)) + stretch]
            .into_iter()
            .chain(sums.map(|sum| sum.with_all(&at_anchor)))
            .collect_vec();
        Self::new(
            Kind::Function(plan.function(&outputs).into(), Shape::Logarithm(block.names.len())),
            None,
            is_kinked,
            plan,
        )
    }

    pub fn factor(plan: &mut Plan, logarithm: &Expr, owner: usize, is_kinked: bool) -> Self {
        Self::new(
            Kind::Function(plan.function(std::slice::from_ref(logarithm)).into(), Shape::Logarithm(0)),
            Some(owner),
            is_kinked,
            plan,
        )
    }

    /// The rows of an `uneven` one may differ in size by more than the digits of their sum.
    pub fn volume(plan: &mut Plan, volume: Volume, owner: usize, is_kinked: bool, is_uneven: bool) -> Self {
        let (entries, size) = (volume.rows.concat(), plan.parameters.len());
        let product = |(a, b): (usize, usize)| volume.rows.iter().map(|row| &row[a] * &row[b]).sum::<Expr>().mean();
        let kind = if volume.norm == Norm::L2 && !is_uneven && entries.iter().all(Expr::is_closed_form) {
            Kind::Function(plan.function(&triangle(size).map(product).collect_vec()).into(), Shape::Gram(size))
        } else {
            plan.keeps_raw = true;
            let staged =
                Staged::new(plan, &entries.iter().map(|entry| plan.without_overflow(entry)).collect_vec(), None, None);
            Kind::Slopes(Box::new(Slopes {
                factors: plan.compile(&plan.parameters, &staged.factors).machine(),
                staged,
                volume: volume.clone(),
                columns: plan.columns.clone(),
                parameters: plan.parameters.clone(),
                known: plan.known.clone(),
                hints: plan.hints.clone(),
            }))
        };
        Self::new(kind, Some(owner), is_kinked || volume.norm == Norm::Linf, plan)
    }

    /// Its function, if the data come into that only through a few sums, and it has no kinks.
    pub fn by_sums(&self) -> Option<(&Function, Shape)> {
        let Kind::Function(function, shape) = &self.kind else { return None };
        (function.is_separable() && !self.is_kinked).then_some((&**function, *shape))
    }

    pub fn load<T: Lane>(&mut self, data: &Data<T>) -> Kept<T> {
        match &mut self.kind {
            Kind::Function(function, _) => Kept::Function(function.load(data)),
            Kind::Slopes(own) => {
                let mut parts = Vec::new();
                T::map(&mut own.staged.parts, &data.raw, &mut parts);
                Kept::Parts(parts)
            }
        }
    }

    pub fn at<T: Lane>(&mut self, kept: &mut Kept<T>, point: &[Row]) -> Row {
        match (&mut self.kind, kept) {
            (Kind::Function(function, Shape::Logarithm(0)), Kept::Function(loaded)) => {
                function.at_points(loaded, point)[0]
            }
            (Kind::Function(function, Shape::Logarithm(size)), Kept::Function(loaded)) => {
                let (own, curvature) = function.at_points(loaded, point).split_at_mut(1 + *size);
                let (determinant, gain) = (factor(curvature, *size), solve(curvature, &mut own[1..]));
                Row::from_fn(|lane| own[0][lane] + (gain[lane] - determinant[lane]) / 2.0)
            }
            (Kind::Function(function, Shape::Gram(size)), Kept::Function(loaded)) => {
                half_log_determinant(function.at_points(loaded, point), *size)
            }
            (Kind::Slopes(own), Kept::Parts(parts)) => {
                let width = own.staged.term.inputs() - own.factors.call(point).outputs().count();
                own.factors
                    .outputs()
                    .enumerate()
                    .for_each(|(index, factor)| own.staged.term.set(width + index, factor));
                log_volume(&mut own.staged.term, parts, width, &own.volume, &mut self.scratch)
            }
            _ => unreachable!("a part is given what it has kept"),
        }
    }

    /// Where all of these numbers are 0, and before any are integrated out.
    pub fn at_anchor(&mut self, kept: &mut Kept<f64>, numbers: usize) -> f64 {
        let (Kind::Function(function, _), Kept::Function(loaded)) = (&mut self.kind, kept) else { return f64::NAN };
        function.at_points(loaded, &vec![Row::ZERO; numbers])[0][0]
    }

    /// Where the slopes hold integrals: their program at one point, in which those are tabulated in the column.
    pub fn tabulated(&self, point: &[f64]) -> Option<Machine> {
        let Kind::Slopes(own) = &self.kind else { return None };
        let entries = Some(own.volume.rows.concat()).filter(|entries| !entries.iter().all(Expr::is_closed_form))?;
        let known =
            own.known.clone().into_iter().chain(own.parameters.iter().copied().zip(point.iter().copied())).collect();
        Some(Program::hot(&own.columns, &entries, &known, &own.hints).machine())
    }

    /// The value that such a program gives.
    pub fn by_table(&mut self, table: &mut Machine, raw: &[Row]) -> Row {
        let Kind::Slopes(own) = &self.kind else { unreachable!("only slopes are tabulated") };
        log_volume(table, raw, own.columns.len(), &own.volume, &mut self.scratch)
    }
}

fn half_log_determinant(matrix: &mut [Row], size: usize) -> Row {
    Row(factor(matrix, size).map(|logarithm| logarithm / 2.0))
}

/// `slopes` takes `width` of the `inputs` for each observation.
fn log_volume<T: Operand>(
    slopes: &mut Machine,
    inputs: &[T],
    width: usize,
    volume: &Volume,
    kept: &mut Vec<Row>,
) -> Row {
    let size = volume.rows[0].len();
    gather(slopes, inputs, width, size, volume.norm, kept);
    let logarithm = match volume.norm {
        Norm::Linf => log_row(&sum_of_minors(kept, size)),
        Norm::L2 => {
            let logarithms = kept.iter().step_by(size + 1).map(log_row);
            logarithms.fold(Row::ZERO, |sum, own| Row::from_fn(|lane| sum[lane] + own[lane] / 2.0))
        }
    };
    // A density has several copies, which must not each hold a large data set's slopes.
    kept.clear();
    kept.shrink_to(10_000);
    logarithm
}

vectorized! {
    /// Keeps every slope, or under the L2 norm just the factors of GᵀG.
    fn gather<T: Operand>(slopes: &mut Machine, inputs: &[T], width: usize, size: usize, norm: Norm, kept: &mut Vec<Row>) {
        kept.resize(if norm == Norm::L2 { size * size } else { 0 }, Row::ZERO);
        let (entries, mut row) = (slopes.outputs().count(), vec![Row::ZERO; size]);
        for observation in inputs.chunks(width) {
            for (index, input) in observation.iter().enumerate() {
                slopes.set(index, input);
            }
            slopes.run();
            if norm == Norm::Linf {
                kept.extend(slopes.outputs());
                continue;
            }
            for first in (0..entries).step_by(size) {
                row.iter_mut().enumerate().for_each(|(column, entry)| *entry = *slopes.output(first + column));
                rotate_in(kept, &mut row);
            }
        }
    }
}

/// Gentleman's rotations. The `factors` hold D on the diagonal and R above it, where GᵀG = RᵀDR, and take in a row of G.
/// Unlike GᵀG itself, they keep their digits when a few rows outweigh the rest.
#[inline(always)]
fn rotate_in(factors: &mut [Row], row: &mut [Row]) {
    let mut weight = Row::splat(1.0);
    for (column, own) in factors.chunks_mut(row.len()).enumerate() {
        let (lead, before) = (row[column], own[column]);
        own[column].update(|lane, sum| (weight[lane] * lead[lane]).mul_add(lead[lane], sum));
        let inverse = Row::from_fn(|lane| if own[column][lane] > 1e-300 { 1.0 / own[column][lane] } else { 0.0 });
        let kept = Row::from_fn(|lane| if inverse[lane] > 0.0 { before[lane] * inverse[lane] } else { 1.0 });
        let taken = Row::from_fn(|lane| weight[lane] * lead[lane] * inverse[lane]);
        weight.update(|lane, weight| weight * kept[lane]);
        for (entry, factor) in row.iter_mut().zip(own).skip(column + 1) {
            let old = *factor;
            factor.update(|lane, factor| kept[lane].mul_add(factor, taken[lane] * entry[lane]));
            entry.update(|lane, entry| entry - lead[lane] * old[lane]);
        }
    }
}
