//! The status of each row, and its limit where a candidate needs that.

use itertools::Itertools;

use crate::density::Lane;
use crate::error::{Error, Result, quoted};
use crate::expr::Name;
use crate::format::significant;
use crate::kernel::Program;
use crate::model::{Candidate, Censor, Form, Kind, Model};
use crate::spec::Method;
use crate::spec::data::Dataset;

const STATUS: &str = "write 1 or TRUE for a value that was seen, and 0 or FALSE for one that is censored";

/// Whether a name matters to nothing but the limits.
pub fn only_limits(model: &Model, name: Name) -> bool {
    let system = &model.equation.system;
    let is_in_candidate = |candidate: &Candidate| candidate.jacobian().is_some_and(|own| own.has(name));
    !system.columns.iter().any(|column| column.uses(name))
        && !system.noises.iter().any(|noise| noise.has(name))
        && !model.statistics.iter().any(|(_, value)| value.has(name))
        && !model.candidates.iter().any(is_in_candidate)
}

/// Whether it rests on the expected information.
pub fn needs_limits(candidate: &Candidate) -> bool {
    match &candidate.kind {
        Kind::Jacobian(jacobian) => {
            matches!(jacobian.form, Form::Jeffreys) || jacobian.repair.is_some() || jacobian.is_calibrated
        }
        Kind::Method(method, _) => *method == Method::Expansion,
    }
}

pub fn check_status(rows: &Dataset, status: Name) -> Result<()> {
    let values = rows.named(&status).expect("a status is always read");
    let Some((row, value)) = values.clone().find_position(|value| *value != 0.0 && *value != 1.0) else {
        return Ok(());
    };
    let message = match values.into_iter().all(|value| value == 1.0 || value == 2.0) {
        true => format!("a status of 1 and 2, as in `{status}`, is ambiguous: either may mark the censored rows"),
        false => format!("the status `{status}` is {value}, which is neither 0 nor 1"),
    };
    Err(rows.locate(Error::new(message).help(STATUS), row))
}

/// Puts the rows in the columns of the model's equation, with values for the covariates that the data left out.
/// Returns why some row's limit is not known, if so.
pub fn complete(model: &Model, rows: &mut Dataset) -> Option<String> {
    let (equation, table, n) = (&model.equation, &model.frame.design.table, rows.rows());
    let from_file = |name: &Name| {
        let column = table.names.iter().position(|own| own == name).filter(|_| table.height() > 0)?;
        Some(table.column(column).cycle().take(n).collect_vec())
    };
    let column = |name: &Name| {
        let Some(given) = rows.named(name) else { return from_file(name).unwrap_or(vec![f64::NAN; n]) };
        let mut values = given.collect_vec();
        // A row may be censored before the limit that was planned for it.
        for censor in
            equation.censors.iter().filter(|own| own.limit.as_name() == Some(*name) && only_limits(model, *name))
        {
            let own = recorded(rows, censor).enumerate().filter(|(_, (_, is_seen))| !is_seen);
            own.for_each(|(row, (value, _))| values[row] = value);
        }
        values
    };
    let columns = equation.columns.iter().map(column).collect_vec();
    rows.names = equation.columns.iter().map(ToString::to_string).collect();
    rows.values = itertools::iproduct!(0..n, &columns).map(|(row, column)| column[row]).collect();
    let doubt = equation.censors.iter().find_map(|censor| doubt_of_limit(model, rows, censor));
    // Nothing that is served then depends on these.
    rows.values.iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = 1.0);
    doubt
}

/// Each row's value, and whether it was seen.
fn recorded(rows: &Dataset, censor: &Censor) -> impl Iterator<Item = (f64, bool)> {
    let [values, statuses] = [censor.column, censor.status].map(|name| rows.named(&name).expect("it is always read"));
    values.zip(statuses.map(|status| status == 1.0))
}

fn doubt_of_limit(model: &Model, rows: &Dataset, censor: &Censor) -> Option<String> {
    let (column, limit, is_above, mut limits) = (&censor.column, &censor.limit, &censor.is_above, Vec::new());
    let program = Program::of_names(&model.equation.columns, std::slice::from_ref(limit), &model.frame.values);
    f64::map(&mut program.machine(), &rows.values, &mut limits);
    let agrees = |((value, is_seen), limit): &((f64, bool), f64)| {
        (value - limit).abs() <= 1e-9 * value.abs() || (*is_seen && limit.is_finite() && (value < limit) == *is_above)
    };
    let (row, ((value, is_seen), there)) = recorded(rows, censor).zip(limits).find_position(|own| !agrees(own))?;
    let covariates = limit.names().into_iter().filter(|name| model.frame.design.names.contains(name)).collect_vec();
    let remedy = match limit.as_name() {
        _ if !covariates.is_empty() => format!("; give the data a column for {}", quoted(covariates)),
        Some(name) => format!("; if all rows have one limit, set `{name}` to it"),
        None => String::new(),
    };
    let fault = match there.is_finite() {
        true => format!(
            "`{column}` is {} at {} in {}, where {limit} is {}",
            if is_seen { "seen" } else { "censored" },
            significant(value, 12),
            rows.describe(row),
            significant(there, 12)
        ),
        false => format!("that of {} is not known", rows.describe(row)),
    };
    Some(format!("it needs every row's limit, but {fault}{remedy}"))
}
