//! The native half of the Python package. The other half turns keywords into texts, and reports into Python's types.

#![forbid(unsafe_code)]

mod call;
mod derivation;
mod frame;
mod options;
mod report;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use pyo3::prelude::*;

    use crate::call::call;
    #[pymodule_export]
    use crate::{derivation::Derivation, report::Report};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn main(py: Python, words: Vec<OsString>, program: Vec<OsString>) -> u8 {
        py.detach(|| fidcheck::cli::main(words, program))
    }

    #[pyfunction]
    fn builtins() -> Vec<(&'static str, String)> {
        fidcheck::builtins().map(|builtin| (builtin.name, builtin.title())).collect()
    }

    #[pyfunction]
    fn write(py: Python, path: PathBuf, text: String) -> PyResult<()> {
        call(py, move || fidcheck::write_atomically(&path, text.as_bytes()))
    }
}
