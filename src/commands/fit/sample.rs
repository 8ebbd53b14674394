//! Reads the data to fit, and refuses what the model cannot produce.

use std::path::PathBuf;

use itertools::Itertools;

use super::FitOptions;
use crate::commands::Derivation;
use crate::density::{Lane, Observed};
use crate::error::{Error, Result, quoted, suggestion};
use crate::expr::{Expr, Name};
use crate::format::significant;
use crate::kernel::Program;
use crate::model::{Equation, MAX_SIZE};
use crate::report::Report;
use crate::spec::data::{Dataset, Decimal, Request, Selection};

/// The data to fit.
#[derive(Clone, Debug)]
pub enum Sample {
    /// A data file.
    File {
        /// Its path, or `-` for standard input.
        path: PathBuf,
        /// For a column of the model, its name or number in the file, where the names differ.
        columns: Vec<(String, String)>,
        /// The decimal mark, where the file leaves it open.
        decimal: Option<Decimal>,
    },
    /// The values of each of the model's columns, by name. NaN is a missing value.
    Columns(Vec<(String, Vec<f64>)>),
    /// The values of sufficient statistics, and n.
    Statistics(Vec<(String, f64)>, usize),
}

/// The data, in the columns of an equation.
pub(super) struct Data<'a> {
    pub equation: &'a Equation,
    pub rows: Dataset,
    pub n: usize,
}

impl Data<'_> {
    pub fn observed(&self) -> Observed<'_> {
        Observed { equation: self.equation, raw: &self.rows.values, n: self.n }
    }
}

impl Derivation {
    pub(super) fn read_sample(&self, sample: &Sample, options: &FitOptions, report: &mut Report) -> Result<Data<'_>> {
        let equation = &*self.model.equation;
        let wanted = equation.columns.iter().map(|name| name.as_str()).collect_vec();
        let selection = Selection { only: &options.only, drop_missing: options.drop_missing };
        let request = Request { wanted: &wanted, selection, ..Request::default() };
        let whole = |rows: Dataset| Data { equation, n: rows.rows(), rows };
        let data = match sample {
            Sample::File { path, columns, decimal } => {
                report.inputs.data = Some(path.display().to_string());
                whole(Dataset::read(path, &Request { renamed: columns, decimal: *decimal, ..request })?)
            }
            Sample::Columns(given) => whole(Dataset::of_columns(given, &request)?),
            Sample::Statistics(..) if !options.only.is_empty() || options.drop_missing => {
                return Err(Error::new("statistics have no rows to choose from or to drop"));
            }
            Sample::Statistics(given, n) => {
                report.inputs.stat = given.iter().cloned().collect();
                self.read_statistics(given, *n)?
            }
        };
        (report.inputs.only, report.inputs.drop_missing) = (options.only.clone(), options.drop_missing);
        report.notes.extend(data.rows.notes.iter().cloned());
        let Data { equation, rows, n } = &data;
        let Some(row) = self.impossible_row(equation, &rows.values, *n) else { return Ok(data) };
        let values = equation
            .columns
            .iter()
            .zip(&rows.values[row * equation.columns.len()..])
            .map(|(name, value)| format!("{name} = {}", significant(*value, 12)))
            .join(", ");
        let error = Error::new(format!("the model cannot produce {values}"))
            .help("check the value, and that the right column is read");
        Err(if equation.of_statistics { error } else { rows.locate(error, row) })
    }

    fn read_statistics(&self, given: &[(String, f64)], n: usize) -> Result<Data<'_>> {
        let model = &self.model;
        let known = || model.statistics.iter().map(|(name, _)| name.as_str());
        if let Some((name, _)) = given.iter().find(|(name, _)| !known().contains(&name.as_str())) {
            return Err(Error::new(format!("--stat: `{name}` is not a statistic of this model"))
                .help(suggestion(name, known())));
        } else if !(1..=1000 * MAX_SIZE).contains(&n) || !given.iter().map(|(name, _)| name).all_unique() {
            return Err(Error::new(format!(
                "--n must be from 1 to {}, and each statistic given once",
                1000 * MAX_SIZE
            )));
        }
        let sets = model.statistic_laws().map(|law| quoted(&law.columns)).unique().join("; or ");
        let help = if sets.is_empty() {
            "add a candidate with an equation for sufficient statistics".into()
        } else {
            format!("give {sets}")
        };
        let is_given = |name: &Name| given.iter().any(|(own, _)| own == name.as_str());
        let equation = model
            .statistic_laws()
            .find(|law| law.columns.len() == given.len() && law.columns.iter().all(is_given))
            .ok_or_else(|| Error::new("no candidate states the law of just these statistics").help(help))?;
        equation.check_at(&model.frame.values_with_size(n))?;
        let wanted = equation.columns.iter().map(|name| name.as_str()).collect_vec();
        let columns = given.iter().map(|(name, value)| (name.clone(), vec![*value])).collect_vec();
        Ok(Data {
            equation,
            rows: Dataset::of_columns(&columns, &Request { wanted: &wanted, ..Request::default() })?,
            n,
        })
    }

    /// The first observation that no value of the parameter could have produced.
    fn impossible_row(&self, equation: &Equation, raw: &[f64], n: usize) -> Option<usize> {
        let (frame, width) = (&self.model.frame, equation.columns.len());
        let holds_everywhere = |gap: &&Expr| !equation.support_moves || !gap.has_any(&frame.parameter_names());
        // Wherever the support does not move, one value of each parameter stands for all.
        let known = frame
            .values_with_size(n)
            .into_iter()
            .chain(
                frame
                    .parameter_names()
                    .into_iter()
                    .zip(frame.probes().into_iter().next().unwrap_or(frame.points[0].clone())),
            )
            .collect();
        let in_range = equation
            .columns
            .iter()
            .map(|name| (Expr::sym(*name), equation.domain.range(&Expr::sym(*name))))
            .flat_map(|(x, range)| [&x - Expr::decimal(range.low), Expr::decimal(range.high) - x]);
        let gaps = equation
            .constraints
            .iter()
            .filter(holds_everywhere)
            .cloned()
            .chain(in_range.filter(|gap| !gap.is_infinite()))
            .collect_vec();
        let logs = equation
            .log_density
            .arguments_of(&[crate::expr::Func::Log])
            .into_iter()
            .filter(|inner| !equation.is_discrete() && !inner.has_any(&frame.parameter_names()));
        let outputs = gaps.iter().cloned().chain(logs.map(|inner| inner.log().abs().recip())).collect_vec();
        let mut values = Vec::new();
        f64::map(&mut Program::of_names(&equation.columns, &outputs, &known).machine(), raw, &mut values);
        let is_count =
            |column: usize| equation.system.columns[column].draw.as_ref().is_some_and(|draw| draw.is_discrete());
        let outside = values
            .iter()
            .enumerate()
            .position(|(at, value)| {
                value.is_nan() || *value < 0.0 || (*value == 0.0 && at % outputs.len() >= gaps.len())
            })
            .map(|at| at / outputs.len());
        outside
            .into_iter()
            .chain(
                raw.iter()
                    .enumerate()
                    .position(|(at, value)| !value.is_finite() || (is_count(at % width) && value.fract() != 0.0))
                    .map(|at| at / width),
            )
            .min()
    }
}
