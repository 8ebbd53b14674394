//! A command's keywords, which arrive as the texts that its flags would have.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use fidcheck::{
    CheckOptions, Error, FitOptions, Progress, Result, Sample, Settings, SimulateOptions, parse_choice, parse_counts,
    parse_shares, parse_values,
};
use pyo3::prelude::*;

use crate::frame::Frame;

pub type Pairs = Vec<(String, String)>;

#[derive(FromPyObject)]
pub enum Rows {
    /// The headings, and what reads a column.
    Frame(Vec<String>, Py<PyAny>),
    File(PathBuf),
}

/// A keyword that was not given is absent.
#[derive(FromPyObject)]
pub struct Options {
    texts: HashMap<String, String>,
    names: HashMap<String, Vec<String>>,
    pairs: HashMap<String, Pairs>,
    /// The data in `fit`, and elsewhere the design.
    rows: Option<Rows>,
    checkpoint: Option<PathBuf>,
}

pub fn only<T>(values: Vec<T>) -> Result<T> {
    <[T; 1]>::try_from(values).map(|[only]| only).map_err(|_| Error::new("expected one number"))
}

pub fn numbers(pairs: Pairs) -> Result<Vec<(String, f64)>> {
    let read = |(name, text): (String, String)| match parse_values(&text).and_then(only) {
        Ok(number) => Ok((name, number)),
        Err(error) => Err(error.within(&format!("`{name}`"))),
    };
    pairs.into_iter().map(read).collect()
}

impl Options {
    fn get<T>(&self, key: &str, parse: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
        self.texts.get(key).map(|text| parse(text).map_err(|error| error.within(&format!("`{key}`")))).transpose()
    }

    pub fn count(&self, key: &str) -> Result<Option<usize>> {
        self.get(key, |text| Ok(only(parse_counts(text)?)? as usize))
    }

    fn seed(&self) -> Result<Option<u64>> {
        self.get("seed", |text| text.parse().map_err(|_| Error::new("expected a whole number from 0")))
    }

    fn is_on(&self, key: &str) -> bool {
        self.texts.get(key).is_some_and(|text| text == "True")
    }

    fn names(&self, key: &str) -> Vec<String> {
        self.names.get(key).cloned().unwrap_or_default()
    }

    fn pairs(&self, key: &str) -> Pairs {
        self.pairs.get(key).cloned().unwrap_or_default()
    }

    pub fn settings(&self) -> Result<Settings> {
        Ok(Settings {
            at: self.get("at", parse_values)?.unwrap_or_default(),
            set: self.pairs("set"),
            candidates: self.names("candidate"),
            interests: self.names("interest"),
            sizes: self.get("n", parse_counts)?.into_iter().flatten().map(|n| n as usize).collect(),
            ..Settings::default()
        })
    }

    pub fn take_rows(&mut self) -> Result<Option<Sample>> {
        let (columns, decimal) = (self.pairs("column"), self.get("decimal", parse_choice)?);
        Ok(match self.rows.take() {
            Some(Rows::File(path)) => Some(Sample::File { path, columns, decimal }),
            _ if decimal.is_some() => return Err(Error::new("`decimal` is for a file")),
            Some(Rows::Frame(headings, read)) => {
                Some(Sample::Table { table: Arc::new(Frame::new(headings, read)), columns })
            }
            None if columns.is_empty() => None,
            None => return Err(Error::new("`column` is for data or a design")),
        })
    }

    pub fn take_sample(&mut self) -> Result<Sample> {
        match (self.take_rows()?, self.pairs.get("stat"), self.count("size")?) {
            (Some(rows), None, None) => Ok(rows),
            (None, Some(statistics), Some(n)) => Ok(Sample::Statistics(numbers(statistics.clone())?, n)),
            _ => Err(Error::new("`fit` takes either data, or `stat` and `n`")),
        }
    }

    pub fn of_check<'a>(&self, progress: Progress<'a>) -> Result<CheckOptions<'a>> {
        let usual = CheckOptions::default();
        Ok(CheckOptions {
            order: self.count("order")?.unwrap_or(usual.order),
            precision: self.get("precision", |text| only(parse_values(text)?))?.unwrap_or(usual.precision),
            reps: self.count("reps")?.map(|reps| reps as u64),
            seed: self.seed()?.unwrap_or(usual.seed),
            progress,
        })
    }

    pub fn of_simulate<'a>(&'a self, progress: Progress<'a>) -> Result<SimulateOptions<'a>> {
        let usual = SimulateOptions::default();
        let measure = |text: &str| text.split_terminator(',').map(parse_choice).collect();
        let shard = |text: &str| match text.split_terminator([',', '/']).map(str::parse).collect::<Vec<_>>()[..] {
            [Ok(shard), Ok(shards)] => Ok((shard, shards)),
            _ => Err(Error::new("expected (i, N), such as (2, 8)")),
        };
        Ok(SimulateOptions {
            levels: self.get("levels", parse_values)?.unwrap_or(usual.levels),
            measure: self.get("measure", measure)?.unwrap_or(usual.measure),
            exact: self.is_on("exact"),
            reps: self.count("reps")?.map_or(usual.reps, |reps| reps as u64),
            seed: self.seed()?.unwrap_or(usual.seed),
            shard: self.get("shard", shard)?,
            checkpoint: self.checkpoint.as_deref(),
            progress,
        })
    }

    pub fn of_fit(&self) -> Result<FitOptions> {
        let (levels, confidence) = (self.get("levels", parse_values)?, self.get("confidence", parse_shares)?);
        if levels.is_some() && confidence.is_some() {
            return Err(Error::new("`confidence` cannot be used with `levels`"));
        }
        Ok(FitOptions {
            levels: levels.unwrap_or(FitOptions::default().levels),
            confidence: confidence.unwrap_or_default(),
            at: self.settings()?.at,
            curves: false,
            only: self.pairs("where"),
            drop_missing: self.is_on("drop_missing"),
        })
    }
}
