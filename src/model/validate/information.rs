//! The data tell something of each parameter, and tell the parameters apart.

use itertools::Itertools;
use nalgebra::DMatrix;

use crate::error::{Result, quoted};
use crate::expr::{Expr, Name};
use crate::model::{Equation, Frame};

pub fn informative(equation: &Equation, frame: &Frame) -> Result<()> {
    let is_felt = |theta: Name| match equation.support_moves {
        true => equation.log_density.has(theta) || equation.constraints.iter().any(|gap| gap.has(theta)),
        false => equation.log_density.has(theta) && equation.outcomes.is_felt(&equation.log_density.diff(theta)),
    };
    let (in_design, remedy) = match frame.design.table.names.is_empty() {
        true => ("", ""),
        false => (" with these values of the covariates", ", or vary the covariates more"),
    };
    let cause = || equation.collinearity().map_or(String::new(), |cause| format!("; {cause}"));
    if let Some(theta) = frame.parameter_names().into_iter().find(|theta| !is_felt(*theta)) {
        return Err(equation
            .place
            .error(format!(
                "the law of the data does not depend on `{theta}`{in_design}, so they hold no information on it{}",
                cause()
            ))
            .help(format!("use the parameter in the model{remedy}")));
    }
    let points =
        frame.points.iter().take(1).cloned().chain(frame.probes()).take(if frame.is_several() { 6 } else { 0 });
    // Beside large covariates, the law may be degenerate in floating point anywhere else.
    let points = points.chain(Some(frame.origin()).filter(|point| frame.is_several() && frame.contains(point)));
    let findings = points.filter_map(|point| confounded(equation, frame, &point));
    let Some(names) = findings.map(|names| Some(names).filter(|names| !names.is_empty())).collect::<Option<Vec<_>>>()
    else {
        return Ok(());
    };
    names.first().map_or(Ok(()), |names| {
        Err(equation
            .place
            .error(format!(
                "the parameters {} cannot be told apart{in_design}: they can move together and leave the law of the data as it is{}",
                quoted(names), cause()
            ))
            .help(format!("make one of them a constant, or write the model in the combinations that the data identify{remedy}")))
    })
}

/// The parameters along a direction in which the law stands still at this point. None if too few values could be had.
fn confounded(equation: &Equation, frame: &Frame, point: &[f64]) -> Option<Vec<Name>> {
    let names = frame.parameter_names();
    // A support that moves holds information that the scores do not show.
    let scores = vec![names.iter().map(|name| equation.log_density.diff(*name)).collect_vec()];
    let rows = if equation.support_moves { &equation.slopes } else { &scores };
    let observations = equation.outcomes.scattered(&frame.values_at(point), 8 * names.len());
    let values = itertools::iproduct!(observations, rows)
        .map(|(at, row)| row.iter().map(|entry: &Expr| entry.value(&at)).collect_vec())
        .filter(|row| row.iter().all(|value| value.is_finite()))
        .collect_vec();
    let mut matrix = DMatrix::from_fn(values.len(), names.len(), |row, column| values[row][column]);
    for mut column in matrix.column_iter_mut() {
        column /= column.amax().max(f64::MIN_POSITIVE);
    }
    let parts = (values.len() >= 2 * names.len()).then(|| matrix.svd(false, true))?;
    let (least, direction) = (parts.singular_values.min(), parts.v_t?.row(names.len() - 1).clone_owned());
    let moves = |index: &usize| least < 1e-11 && direction[*index].abs() > 1e-6;
    Some((0..names.len()).filter(moves).map(|index| names[index]).collect())
}
