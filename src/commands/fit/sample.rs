//! Reads the data to fit, and refuses what the model cannot produce.

use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;

use super::noise::Rows;
use super::{FitOptions, censoring};
use crate::commands::Derivation;
use crate::commands::design::{as_text, check_covariates};
use crate::density::{Lane, Observed};
use crate::error::{Error, Result, quoted, suggestion};
use crate::expr::{Expr, Name};
use crate::format::significant;
use crate::kernel::Program;
use crate::model::{Equation, Frame, MAX_SIZE, Model, size_name};
use crate::spec::data::{Dataset, Decimal, Request, Selection, Table};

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
    /// The values of each of the model's columns, statuses and covariates, by name. NaN is a missing value.
    Columns(Vec<(String, Vec<f64>)>),
    /// The values of sufficient statistics, and n.
    Statistics(Vec<(String, f64)>, usize),
    /// A data frame, whose columns are found as those of a file are.
    Table {
        /// The frame.
        table: Arc<dyn Table>,
        /// For a column of the model, its name or number in the frame, where the names differ.
        columns: Vec<(String, String)>,
    },
}

impl Sample {
    pub(super) fn is_stream(&self) -> bool {
        matches!(self, Self::File { path, .. } if *path == *"-" || (path.exists() && !path.is_file()))
    }

    pub(in crate::commands) fn read(&self, request: &Request) -> Result<Dataset> {
        match self {
            Self::File { path, columns, decimal } => {
                Dataset::read(path, &Request { renamed: columns, decimal: *decimal, ..*request })
            }
            Self::Columns(given) => Dataset::of_table(given, request),
            Self::Table { table, columns } => Dataset::of_table(&**table, &Request { renamed: columns, ..*request }),
            Self::Statistics(..) => Err(Error::new("statistics have no rows")),
        }
    }
}

/// The data, in the columns of an equation.
pub(super) struct Data<'a> {
    pub equation: &'a Equation,
    pub rows: Dataset,
    pub n: usize,
    /// Why some row's censoring limit is not known, if so.
    pub unknown_limit: Option<String>,
}

impl Data<'_> {
    pub fn observed(&self) -> Observed<'_> {
        Observed { equation: self.equation, raw: &self.rows.values, n: self.n }
    }

    pub fn at(&self, frame: &Frame, point: &[f64]) -> Rows<'_> {
        let known = frame.values_at(point).into_iter().chain([(size_name(), self.n as f64)]).collect();
        Rows { equation: self.equation, raw: &self.rows.values, known }
    }
}

impl Derivation {
    /// Reads the sample, and hands it to `work` with the derivation whose design is the sample's own.
    pub(super) fn with_sample<T>(
        &self,
        sample: &Sample,
        options: &FitOptions,
        work: impl FnOnce(&Self, &Data) -> Result<T>,
    ) -> Result<T> {
        let (model, equation) = (&self.model, &self.model.equation);
        let is_optional = |name: &Name| equation.design.names.contains(name) && censoring::only_limits(model, *name);
        let (optional, wanted): (Vec<Name>, Vec<Name>) = equation.columns.iter().copied().partition(is_optional);
        let selection = Selection { only: &options.only, drop_missing: options.drop_missing };
        let request =
            Request { wanted: &as_text(&wanted), optional: &as_text(&optional), selection, ..Request::default() };
        let mut rows = match sample {
            Sample::Statistics(..) if !options.only.is_empty() || options.drop_missing => {
                return Err(Error::new("statistics have no rows to choose from or to drop"));
            }
            Sample::Statistics(given, n) => return work(self, &self.possible(self.read_statistics(given, *n)?)?),
            _ => sample.read(&request)?,
        };
        if equation.has_like_rows() {
            return work(self, &self.possible(Data { equation, n: rows.rows(), rows, unknown_limit: None })?);
        }
        equation.censors.iter().try_for_each(|censor| censoring::check_status(&rows, censor.status))?;
        let unknown_limit = censoring::complete(model, &mut rows);
        check_covariates(model, &rows)?;
        let settings = self.settings_with(&rows);
        let own = Self::of_model(Model::for_data(model.source.clone(), &settings)?, settings);
        work(&own, &own.possible(Data { equation: &own.model.equation, n: rows.rows(), rows, unknown_limit })?)
    }

    fn possible<'a>(&self, data: Data<'a>) -> Result<Data<'a>> {
        let Data { equation, rows, n, .. } = &data;
        let Some(row) = self.impossible_row(equation, &rows.values, *n) else { return Ok(data) };
        let is_shown =
            |name: &Name| equation.responses().contains(name) || equation.constraints.iter().any(|gap| gap.has(*name));
        let values = equation.columns.iter().zip(&rows.values[row * equation.columns.len()..]);
        let values = values
            .filter(|(name, _)| is_shown(name))
            .map(|(name, value)| format!("{name} = {}", significant(*value, 12)));
        let error = Error::new(format!("the model cannot produce {}", values.format(", ")))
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
        let columns = given.iter().map(|(name, value)| (name.clone(), vec![*value])).collect_vec();
        let rows = Dataset::of_table(&columns, &Request { wanted: &as_text(&equation.columns), ..Request::default() })?;
        Ok(Data { equation, rows, n, unknown_limit: None })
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
            .responses()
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
        let is_count = |column: usize| {
            equation.system.columns.get(column).and_then(|own| own.draw.as_ref()).is_some_and(|draw| draw.is_discrete())
        };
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
