//! φ(θ): the derivatives of the log-likelihood as the data move along their slopes at a fixed point.

use itertools::Itertools;

use crate::density::{Data, Function, Lane, Loaded, Plan, Reader};
use crate::expr::{Expr, Name};
use crate::model::Equation;
use crate::numeric::Row;

#[derive(Clone)]
pub struct Tangent {
    /// Reads the data with that fixed point as more columns. Not needed where φ is a natural parameter.
    reader: Option<Reader>,
    width: usize,
    /// φ, and then its derivatives row by row.
    pub function: Function,
}

impl Tangent {
    /// `convert` writes a formula in the plan's parameters.
    pub fn new(plan: &mut Plan, equation: &Equation, convert: &dyn Fn(&Expr) -> Expr) -> Self {
        let fixed = plan.parameters.iter().map(|name| Name::from(&format!("@fixed {name}"))).collect_vec();
        let held = plan.parameters.iter().copied().zip(fixed.iter().copied().map(Expr::sym)).collect_vec();
        let along = |parameter: usize| {
            let each = equation.columns.iter().zip(&equation.slopes);
            each.map(|(column, slopes)| {
                convert(&equation.log_density.diff(*column)) * convert(&slopes[parameter]).with_all(&held)
            })
            .sum()
        };
        let (terms, mut own): (Vec<Expr>, _) = ((0..fixed.len()).map(along).collect(), plan.with_columns(&fixed));
        let slopes = itertools::iproduct!(&terms, &plan.parameters)
            .map(|(term, name)| term.diff(*name).mean() * plan.size as i64);
        let outputs = terms.iter().map(|term| own.total(term)).chain(slopes).collect_vec();
        let function = own.function(&outputs);
        plan.keeps_raw = true;
        Self { reader: Some(own.reader()), width: plan.columns.len(), function }
    }

    pub fn natural(plan: &mut Plan, natural: &Expr) -> Self {
        Self { reader: None, width: 0, function: plan.function(&natural.derivatives(plan.theta(), 1)) }
    }

    pub fn load<T: Lane>(&mut self, data: &Data<T>, fixed: &[Row]) -> Loaded<T> {
        let Some(reader) = &mut self.reader else { return self.function.load(data) };
        let fixed = fixed.iter().map(T::from_row).collect_vec();
        let raw: Vec<T> =
            data.raw.chunks(self.width).flat_map(|columns| columns.iter().chain(&fixed).copied()).collect();
        self.function.load(&T::read(reader, &raw))
    }
}
