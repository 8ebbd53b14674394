//! A Python data frame as a table of the library's.

use std::sync::OnceLock;

use fidcheck::{Column, Error, Result, Table};
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;

#[derive(Debug)]
pub struct Frame {
    headings: Vec<String>,
    /// Takes an index to an array of floats, or to a list of texts.
    read: Py<PyAny>,
    /// Each is read once, so a plot that is drawn later shows the data that were fitted.
    columns: Vec<OnceLock<Result<Column<'static>>>>,
}

impl Frame {
    pub fn new(headings: Vec<String>, read: Py<PyAny>) -> Self {
        Self { columns: headings.iter().map(|_| OnceLock::new()).collect(), headings, read }
    }

    fn fetch(&self, index: usize) -> Result<Column<'static>> {
        let fetch = |py: Python| {
            let cells = self.read.bind(py).call1((index,))?;
            match PyBuffer::<f64>::get(&cells) {
                Ok(numbers) => Ok(Column::Numbers(numbers.to_vec(py)?.into())),
                Err(_) => cells.extract().map(Column::Texts),
            }
        };
        let cells = Python::try_attach(|py| fetch(py).map_err(|cause: PyErr| cause.value(py).to_string()));
        (cells.unwrap_or_else(|| Err("Python is ending".into())))
            .map_err(|cause| Error::new(format!("cannot read the column `{}`: {cause}", self.headings[index])))
    }
}

impl Table for Frame {
    fn headings(&self) -> Vec<String> {
        self.headings.clone()
    }

    fn column(&self, index: usize) -> Result<Column<'_>> {
        Ok(match self.columns[index].get_or_init(|| self.fetch(index)).as_ref().map_err(Error::clone)? {
            Column::Numbers(numbers) => Column::Numbers(numbers[..].into()),
            texts => texts.clone(),
        })
    }
}
