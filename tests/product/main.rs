//! Tests of the whole product, through the library and the command line. They share one binary, which links once.

mod calibration;
mod chosen_rows;
mod cli;
mod closed_forms;
mod counts;
mod data_files;
mod design_formulas;
mod design_studies;
mod embedding;
mod evidence;
mod failures;
mod fit;
mod formulas;
mod gallery;
mod guards;
mod invariance;
mod laws;
mod layers;
mod mass;
mod metamorphic;
mod methods;
mod nuisance_checks;
mod nuisance_fits;
mod nuisance_formulas;
mod nuisance_studies;
mod output;
mod regressions;
mod snapshots;
mod solve;
mod studies;
mod suitability;
mod sweeps;
mod values;
mod verdicts;

use fidcheck::{Derivation, FitOptions, Quantity, Report, Sample, Settings};

fn settings(at: &[f64], candidates: &str) -> Settings {
    Settings {
        at: at.to_vec(),
        candidates: candidates.split_terminator(',').map(String::from).collect(),
        ..Settings::default()
    }
}

/// A built-in or a file, or the text of one.
fn open_with(source: &str, settings: &Settings) -> Derivation {
    let opened = if source.contains('=') {
        Derivation::from_text("test.toml", source, settings)
    } else {
        Derivation::open(source, settings)
    };
    opened.unwrap_or_else(|error| panic!("{error}"))
}

fn open(source: &str, at: &[f64], candidates: &str) -> Derivation {
    open_with(source, &settings(at, candidates))
}

fn value(report: &Report, quantity: Quantity, candidate: &str) -> f64 {
    report
        .rows(quantity, Some(candidate))
        .next()
        .and_then(|row| row.value)
        .unwrap_or_else(|| panic!("no {quantity:?} for {candidate}"))
}

fn at_level(report: &Report, quantity: Quantity, candidate: &str, level: f64) -> f64 {
    report.rows(quantity, Some(candidate)).find(|row| row.level == Some(level)).and_then(|row| row.value).unwrap()
}

fn try_fit(source: &str, columns: &[(&str, &[f64])], at: &[f64]) -> fidcheck::Result<Report> {
    let sample = Sample::Columns(columns.iter().map(|(name, values)| (name.to_string(), values.to_vec())).collect());
    open(source, &[], "")
        .fit(&sample, &FitOptions { at: at.to_vec(), ..FitOptions::default() })
        .map(|(report, _)| report)
}

fn fit(source: &str, x: &[f64], at: &[f64]) -> Report {
    try_fit(source, &[("x", x)], at).unwrap_or_else(|error| panic!("{error}"))
}

/// The binary, run in a folder of its own.
struct Shell(tempfile::TempDir);

impl Shell {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn command(&self, line: &str) -> std::process::Command {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_fidcheck"));
        command.current_dir(self.0.path()).args(shlex::split(line).unwrap());
        command
    }

    /// Asserts the exit status, and returns standard output followed by standard error.
    fn run(&self, status: i32, line: &str) -> String {
        let done = assert_cmd::Command::from_std(self.command(line)).assert().code(status);
        let text = String::from_utf8([&done.get_output().stdout[..], &done.get_output().stderr].concat()).unwrap();
        // Whether a forecast is made depends on the machine.
        text.split_inclusive('\n').filter(|line| !line.starts_with("This should take")).collect()
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.0.path().join(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }
}
