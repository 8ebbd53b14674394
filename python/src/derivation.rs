//! The commands.

use std::sync::Arc;

use fidcheck::{Error, FitOptions, Progress, Result, Settings};
use pyo3::prelude::*;

use crate::call::{Answer, call, call_on, raised};
use crate::options::Options;
use crate::report::Report;

type Model = Arc<fidcheck::Derivation>;

#[pyclass(frozen, module = "fidcheck._native")]
pub struct Derivation(Model);

impl Derivation {
    /// The `work` gets the derivation under the options' settings.
    fn run<T: Answer>(
        &self,
        py: Python,
        options: Options,
        work: impl FnOnce(Model, Options, Progress) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let (root, threads) = (self.0.clone(), options.count("threads").map_err(raised)?);
        call_on(py, threads.unwrap_or(0), move |progress| {
            work(root.with_settings(options.settings()?)?, options, progress)
        })
    }

    /// For a command that takes a design, and returns a report.
    fn study(
        &self,
        py: Python,
        options: Options,
        work: impl FnOnce(&Model, &Options, Progress) -> Result<Report> + Send + 'static,
    ) -> PyResult<Report> {
        self.run(py, options, |model, mut options, progress| {
            let (model, notes) = with_design(model, &mut options)?;
            let report = work(&model, &options, progress)?.with_notes(notes);
            Ok(report.drawn_by(move |report| model.plot(report)))
        })
    }
}

fn with_design(model: Model, options: &mut Options) -> Result<(Model, Vec<String>)> {
    let Some(rows) = options.take_rows()? else { return Ok((model, Vec::new())) };
    let (model, notes) = model.with_design_of(&rows)?;
    Ok((model.into(), notes.iter().map(|note| format!("in the design, {note}")).collect()))
}

#[pymethods]
impl Derivation {
    #[staticmethod]
    fn open(py: Python, name: String) -> PyResult<Self> {
        call(py, move || Ok(Self(fidcheck::Derivation::open(&name, &Settings::default())?.into())))
    }

    #[staticmethod]
    fn from_text(py: Python, name: String, text: String) -> PyResult<Self> {
        call(py, move || Ok(Self(fidcheck::Derivation::from_text(&name, &text, &Settings::default())?.into())))
    }

    #[getter]
    fn title(&self) -> &str {
        self.0.title()
    }

    #[getter]
    fn text(&self) -> &str {
        self.0.text()
    }

    fn derive(&self, py: Python, options: Options, against: Option<&Report>) -> PyResult<Report> {
        let against = against.map(Report::shared);
        self.study(py, options, |model, options, progress| {
            let order = options.of_check(progress)?.order;
            let derived = match against {
                Some(saved) => model.derive_against(order, &saved),
                None => model.derive_with(order, progress),
            };
            derived.map(Report::from)
        })
    }

    fn formulas(&self, py: Python, options: Options) -> PyResult<Report> {
        self.study(py, options, |model, options, progress| {
            Ok(model.formulas(options.of_check(progress)?.order)?.into())
        })
    }

    fn check(&self, py: Python, options: Options) -> PyResult<Report> {
        self.study(py, options, |model, options, progress| Ok(model.check(&options.of_check(progress)?)?.into()))
    }

    fn solve(&self, py: Python, options: Options) -> PyResult<Report> {
        self.study(py, options, |model, options, _| {
            let (report, text) = model.solve(options.count("order")?.unwrap_or(1))?;
            Ok(Report::from(report).with_solved(text))
        })
    }

    fn simulate(&self, py: Python, options: Options) -> PyResult<Report> {
        self.study(py, options, |model, options, progress| Ok(model.simulate(&options.of_simulate(progress)?)?.into()))
    }

    fn fit(&self, py: Python, options: Options) -> PyResult<Report> {
        self.run(py, options, |model, mut options, _| {
            let (sample, options) = (options.take_sample()?, options.of_fit()?);
            let report = Report::from(model.fit(&sample, &options)?.0);
            Ok(report.drawn_by(move |report| {
                let (again, curves) = model.fit(&sample, &FitOptions { curves: true, ..options.clone() })?;
                match again.to_csv() == report.to_csv() {
                    true => Ok(fidcheck::fit_plot(&curves)),
                    false => Err(Error::new("the data have changed since they were fitted").help("fit them again")),
                }
            }))
        })
    }

    /// The page's HTML. `command` is shown as what reproduces it.
    fn page(&self, py: Python, options: Options, command: String) -> PyResult<String> {
        self.run(py, options, move |model, mut options, progress| {
            let (model, _) = with_design(model, &mut options)?;
            Ok(model.page(&options.of_check(progress)?)?.to_html(&command))
        })
    }
}
