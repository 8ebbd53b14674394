//! A report, and its forms as text.

use std::path::PathBuf;
use std::sync::Arc;

use fidcheck::{Error, Result};
use pyo3::prelude::*;

use crate::call::call;
use crate::options::{Pairs, numbers};

type Draw = dyn Fn(&fidcheck::Report) -> Result<String> + Send + Sync;

#[pyclass(frozen, module = "fidcheck._native")]
pub struct Report {
    report: Arc<fidcheck::Report>,
    draw: Arc<Draw>,
    /// From `solve`: the derivation's text with a member added.
    #[pyo3(get)]
    solved: Option<String>,
}

impl From<fidcheck::Report> for Report {
    fn from(report: fidcheck::Report) -> Self {
        Self { report: report.into(), draw: Arc::new(fidcheck::Report::plot), solved: None }
    }
}

impl Report {
    pub fn shared(&self) -> Arc<fidcheck::Report> {
        self.report.clone()
    }

    pub fn drawn_by(self, draw: impl Fn(&fidcheck::Report) -> Result<String> + Send + Sync + 'static) -> Self {
        Self { draw: Arc::new(draw), ..self }
    }

    pub fn with_solved(self, solved: Option<String>) -> Self {
        Self { solved, ..self }
    }

    pub fn with_notes(mut self, notes: Vec<String>) -> Self {
        Arc::make_mut(&mut self.report).notes.extend(notes);
        self
    }
}

#[pymethods]
impl Report {
    #[staticmethod]
    fn read(py: Python, path: PathBuf) -> PyResult<Self> {
        call(py, move || fidcheck::read_report(&path).map(Self::from))
    }

    #[staticmethod]
    fn from_json(py: Python, text: String, solved: Option<String>) -> PyResult<Self> {
        call(py, move || Ok(Self::from(fidcheck::Report::from_json(&text)?).with_solved(solved)))
    }

    #[staticmethod]
    fn merge(py: Python, paths: Vec<PathBuf>) -> PyResult<Self> {
        call(py, move || fidcheck::merge(&paths).map(Self::from))
    }

    #[getter]
    fn status(&self) -> String {
        format!("{:?}", self.report.status).to_lowercase()
    }

    #[getter]
    fn notes(&self) -> Vec<String> {
        self.report.notes.clone()
    }

    fn render(&self, py: Python, form: String) -> PyResult<String> {
        let (report, draw) = (self.shared(), self.draw.clone());
        call(py, move || {
            Ok(match form.as_str() {
                "table" => report.to_string(),
                "json" => report.to_json(),
                "csv" => report.to_csv(),
                "latex" => report.to_latex(),
                "equations" => report.formulas_to_latex(),
                "html" => report.to_html(),
                "sympy" => report.to_sympy(),
                "r" => report.to_r(),
                "columns" => report.to_columns(),
                "svg" => draw(&report)?,
                _ => return Err(Error::new(format!("there is no form `{form}`"))),
            })
        })
    }

    /// A SymPy module with just this formula.
    fn formula(
        &self,
        py: Python,
        quantity: String,
        candidate: Option<String>,
        interest: Option<String>,
        set: Pairs,
    ) -> PyResult<String> {
        let report = self.shared();
        call(py, move || {
            let formula = report.find_formula(&quantity, candidate.as_deref(), interest.as_deref(), &numbers(set)?)?;
            Ok(report.formula_to_sympy(formula))
        })
    }
}
