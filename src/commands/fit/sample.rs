//! Reads the data to fit, and refuses what the model cannot produce.

use std::path::PathBuf;

use itertools::Itertools;

use crate::commands::Derivation;
use crate::density::Lane;
use crate::error::{Error, Result, quoted, suggestion};
use crate::expr::Expr;
use crate::format::significant;
use crate::kernel::Program;
use crate::model::{Equation, MAX_SIZE};
use crate::report::Report;
use crate::spec::data::{DataFile, Decimal};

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
    /// The values of each of the model's columns, by name.
    Columns(Vec<(String, Vec<f64>)>),
    /// The values of sufficient statistics, and n.
    Statistics(Vec<(String, f64)>, usize),
}

impl Derivation {
    /// The equation that the data are in, their values by observation, and n.
    pub(super) fn read_sample(&self, sample: &Sample, report: &mut Report) -> Result<(&Equation, Vec<f64>, usize)> {
        let (model, mut equation) = (&self.model, &*self.model.equation);
        let columns = equation.columns.iter().map(|name| name.as_str()).collect_vec();
        let (raw, n, file) = match sample {
            Sample::File { path, columns: renamed, decimal } => {
                let (file, raw) = DataFile::read(path, &columns, renamed, *decimal)?;
                report.inputs.data = Some(path.display().to_string());
                report.notes.extend(file.notes.iter().cloned());
                (raw, file.rows(), Some(file))
            }
            Sample::Columns(given) => {
                let find = |name: &&str| {
                    given
                        .iter()
                        .find(|(own, _)| own == name)
                        .map(|(_, values)| values)
                        .ok_or_else(|| Error::new(format!("the data have no column `{name}`")))
                };
                let values: Vec<&Vec<f64>> = columns.iter().map(find).try_collect()?;
                let n = values
                    .iter()
                    .map(|column| column.len())
                    .all_equal_value()
                    .ok()
                    .filter(|n| *n > 0)
                    .ok_or_else(|| Error::new("the columns are empty, or of different lengths"))?;
                (itertools::iproduct!(0..n, &values).map(|(row, column)| column[row]).collect(), n, None)
            }
            Sample::Statistics(given, n) => {
                let known = || model.statistics.iter().map(|(name, _)| name.as_str());
                if let Some((name, _)) = given.iter().find(|(name, _)| !known().contains(&name.as_str())) {
                    return Err(Error::new(format!("--stat: `{name}` is not a statistic of this model"))
                        .help(suggestion(name, known())));
                } else if !(1..=1000 * MAX_SIZE).contains(n) || !given.iter().map(|(name, _)| name).all_unique() {
                    return Err(Error::new(format!(
                        "--n must be from 1 to {}, and each statistic given once",
                        1000 * MAX_SIZE
                    )));
                }
                let value = |name: &crate::expr::Name| {
                    given.iter().find(|(own, _)| own == name.as_str()).map(|(_, value)| *value)
                };
                let sets = model.statistic_laws().map(|law| quoted(&law.columns)).unique().join("; or ");
                let help = if sets.is_empty() {
                    "add a candidate with an equation for sufficient statistics".into()
                } else {
                    format!("give {sets}")
                };
                let found = model
                    .statistic_laws()
                    .filter(|law| law.columns.len() == given.len())
                    .find_map(|law| Some((law, law.columns.iter().map(value).collect::<Option<Vec<f64>>>()?)));
                let (law, raw) = found
                    .ok_or_else(|| Error::new("no candidate states the law of just these statistics").help(help))?;
                law.check_at(&model.frame.values_with_size(*n))?;
                (equation, report.inputs.stat) = (law, given.iter().cloned().collect());
                (raw, *n, None)
            }
        };
        let Some(row) = self.impossible_row(equation, &raw, n) else { return Ok((equation, raw, n)) };
        let values = equation
            .columns
            .iter()
            .zip(&raw[row * equation.columns.len()..])
            .map(|(name, value)| format!("{name} = {}", significant(*value, 12)))
            .join(", ");
        let error = Error::new(format!("the model cannot produce {values}"))
            .help("check the value, and that the right column is read");
        Err(file.map_or(error.clone(), |file| error.at(&file.place(row))))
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
