//! ψ(θ): the derivative of the log-likelihood as the data move along their slopes at a fixed value of the parameter.

use crate::density::{Data, Function, Lane, Loaded, Plan, Reader};
use crate::expr::{Expr, Name};
use crate::model::{Equation, Frame};
use crate::numeric::Row;

#[derive(Clone)]
pub struct Tangent {
    /// Reads the data with that fixed value as one more column. Not needed where ψ is a natural parameter.
    reader: Option<Reader>,
    width: usize,
    /// ψ and ψ′.
    pub function: Function,
}

impl Tangent {
    pub fn new(plan: &mut Plan, equation: &Equation, frame: &Frame) -> Self {
        let fixed = Name::from("@fixed");
        let along = |(column, slope): (&Name, &Expr)| {
            equation.log_density.diff(*column) * slope.with(plan.theta(), &fixed.into())
        };
        let term = frame.settle(&equation.columns.iter().zip(equation.slopes.iter().flatten()).map(along).sum());
        let mut own = plan.with_column(fixed);
        let function = own.function(&[own.total(&term), term.diff(plan.theta()).mean() * plan.size as i64]);
        plan.keeps_raw = true;
        Self { reader: Some(own.reader()), width: plan.columns.len(), function }
    }

    pub fn natural(plan: &mut Plan, natural: &Expr) -> Self {
        Self { reader: None, width: 0, function: plan.function(&natural.derivatives(plan.theta(), 1)) }
    }

    pub fn load<T: Lane>(&mut self, data: &Data<T>, fixed: &Row) -> Loaded<T> {
        let Some(reader) = &mut self.reader else { return self.function.load(data) };
        let raw: Vec<T> = data
            .raw
            .chunks(self.width)
            .flat_map(|columns| columns.iter().copied().chain([T::from_row(fixed)]))
            .collect();
        self.function.load(&T::read(reader, &raw))
    }
}
