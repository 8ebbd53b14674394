//! Runs a command: its options go to the library, and its report to the terminal or a file.

mod args;
mod paths;
mod slurm;

use std::io::{ErrorKind, Write};
use std::path::Path;
use std::process::ExitCode;

use crate::{
    CheckOptions, Derivation, Error, FitOptions, Progress, Report, Result, Sample, Settings, SimulateOptions, Status,
};
use clap::{CommandFactory, Parser};
use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;

use args::{Cli, Command, Effort, File, Fit, Format, Language, Output, Simulate, Subject};
use paths::{check_outputs, with_folders_listed, write};

/// Deep expressions are walked recursively.
const STACK: usize = 64 << 20;

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(cli.threads.unwrap_or(0).into()).stack_size(STACK).build();
    let outcome = pool
        .map_err(|cause| Error::new(format!("cannot start the threads: {cause}")))
        .and_then(|pool| pool.install(|| run(&cli)));
    ExitCode::from(match outcome {
        Ok(Status::Done) => 0,
        Ok(Status::Refuted) => 1,
        Ok(Status::Inconclusive) => 3,
        Err(error) => {
            tell(&error.to_string());
            2
        }
    })
}

/// A message that cannot be shown is no reason to stop.
fn tell(message: &str) {
    writeln!(std::io::stderr(), "{message}").ok();
}

impl Output {
    fn show(&self, report: &Report) -> Result<Status> {
        let format = self.asked().unwrap_or(Format::Table);
        let text = match format {
            Format::Table => report.to_string(),
            Format::Json => report.to_json(),
            Format::Csv => report.to_csv(),
            Format::Latex => report.to_latex(),
        };
        write(self.output.as_deref(), &text)?;
        if format != Format::Table || self.output.is_some() {
            tell_notes(report);
        }
        Ok(report.status)
    }
}

fn tell_notes(report: &Report) {
    report.remarks().iter().for_each(|remark| tell(remark));
}

impl File {
    fn open(&self, output: Option<&Path>) -> Result<Derivation> {
        self.open_with(&self.settings(), &[output])
    }

    fn open_with(&self, settings: &Settings, outputs: &[Option<&Path>]) -> Result<Derivation> {
        check_outputs(outputs, &[self.file.as_ref()].into_iter().chain(self.design.as_deref()).collect_vec())?;
        let derivation = Derivation::open(&self.file, settings)?;
        let Some(path) = &self.design else {
            let is_idle = !self.column.is_empty() || self.decimal.is_some();
            return if is_idle { Err(Error::new("here --column and --decimal need --design")) } else { Ok(derivation) };
        };
        let (derivation, notes) = derivation.with_design(path, &self.column, self.decimal)?;
        notes.iter().for_each(|note| tell(&format!("Note: in {}, {note}.", path.display())));
        Ok(derivation)
    }
}

impl Effort {
    fn options<'a>(&self, progress: Progress<'a>) -> CheckOptions<'a> {
        CheckOptions { order: self.order, precision: self.precision, reps: self.reps, seed: self.seed, progress }
    }
}

/// Runs `work` under a bar, which shows only on a terminal.
fn with_progress<T>(work: impl FnOnce(Progress) -> T) -> T {
    let style =
        ProgressStyle::with_template("{spinner} {bar:30} {percent}%  {elapsed}").expect("the template is valid");
    let bar = ProgressBar::no_length().with_style(style);
    if !bar.is_hidden() {
        bar.enable_steady_tick(std::time::Duration::from_millis(150));
    }
    let result = work(&|done, total| {
        bar.update(|state| {
            state.set_len(total);
            state.set_pos(done);
        })
    });
    bar.finish_and_clear();
    result
}

fn run(cli: &Cli) -> Result<Status> {
    let print = |text: &str| write(None, text).map(|()| Status::Done);
    match &cli.command {
        Command::Check { file, effort, output } => {
            let derivation = file.open(output.output.as_deref())?;
            output.show(&with_progress(|progress| derivation.check(&effort.options(progress)))?)
        }
        Command::Derive { file, order, against, output } => {
            let derivation = file.open(output.output.as_deref())?;
            check_outputs(&[output.output.as_deref()], against.as_deref().as_slice())?;
            output.show(&against.as_ref().map_or_else(
                || derivation.derive(*order),
                |path| derivation.derive_against(*order, &crate::read_report(path)?),
            )?)
        }
        Command::Solve { file, order, write: copy, output } => {
            check_outputs(&[copy.as_deref(), output.output.as_deref()], file.design.as_deref().as_slice())?;
            let (report, text) = file.open(output.output.as_deref())?.solve(*order)?;
            if let Some((path, text)) = copy.as_deref().zip(text) {
                write(Some(path), &text)?;
                tell(&format!("Wrote {}, with the candidate `{}`.", path.display(), report.candidates[0].candidate));
            } else if let Some(path) = copy {
                tell(&format!("There is no member, so {} was not written.", path.display()));
            }
            output.show(&report)
        }
        Command::Simulate(arguments) => simulate(arguments, cli.threads),
        Command::Fit(arguments) => fit(arguments),
        Command::Export { file, to, order, output } => {
            let report = file.open(output.as_deref())?.formulas(*order)?;
            let text = match to {
                Language::Json => report.to_json(),
                Language::Sympy => report.to_sympy(),
                Language::R => report.to_r(),
                Language::Latex => report.formulas_to_latex(),
            };
            write(output.as_deref(), &text)?;
            tell_notes(&report);
            Ok(report.status)
        }
        Command::Report { file, effort, output } => {
            let derivation = file.open(output.as_deref())?;
            let page = with_progress(|progress| derivation.page(&effort.options(progress)))?;
            let words = std::env::args_os().skip(1).map(|word| slurm::quote(&word.to_string_lossy())).join(" ");
            write(output.as_deref(), &page.to_html(&format!("fidcheck {words}"))).map(|()| page.status())
        }
        Command::Merge { parts, output } => {
            let parts = with_folders_listed(parts)?;
            check_outputs(&[output.output.as_deref()], &parts.iter().map(AsRef::as_ref).collect_vec())?;
            output.show(&crate::merge(&parts)?)
        }
        Command::List { name: Some(name), .. } => print(crate::Builtin::named(name)?.text),
        Command::List { json: true, .. } => print(&crate::builtins_to_json()),
        Command::List { .. } => {
            let width = crate::builtins().map(|builtin| builtin.name.len()).max().unwrap_or(0);
            print(&crate::builtins().map(|builtin| format!("{:width$}  {}\n", builtin.name, builtin.title())).join(""))
        }
        Command::New { name } => new(&format!("{}.toml", name.strip_suffix(".toml").unwrap_or(name))),
        Command::Schema { of: Subject::Output } => print(&crate::report_schema()),
        Command::Schema { of: Subject::Derivation } => print(&crate::derivation_schema()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "fidcheck", &mut script);
            print(&String::from_utf8_lossy(&script))
        }
    }
}

fn new(path: &str) -> Result<Status> {
    std::fs::File::create_new(path).and_then(|mut file| file.write_all(crate::TEMPLATE.as_bytes())).map_err(
        |cause| match cause.kind() {
            ErrorKind::AlreadyExists => {
                Error::new(format!("{path} already exists, and is left as it is")).help("choose another name")
            }
            _ => Error::new(format!("cannot write {path}: {cause}")),
        },
    )?;
    tell(&format!("Wrote {path}. Next: fidcheck check {}", slurm::quote(path)));
    Ok(Status::Done)
}

fn simulate(arguments: &Simulate, threads: Option<u16>) -> Result<Status> {
    let Simulate { file, output, checkpoint, .. } = arguments;
    checkpoint.iter().try_for_each(|path| paths::require_file(path, "a checkpoint is read back"))?;
    let settings = Settings { sizes: arguments.n.iter().map(|n| *n as usize).collect(), ..file.settings() };
    let derivation = file.open_with(&settings, &[output.output.as_deref(), checkpoint.as_deref()])?;
    let options = SimulateOptions {
        levels: arguments.levels.clone(),
        measure: arguments.measure.clone(),
        exact: arguments.exact,
        reps: arguments.reps,
        seed: arguments.seed,
        shard: arguments.shard.or(arguments.slurm.map(|shards| (1, shards))),
        checkpoint: checkpoint.as_deref(),
        ..SimulateOptions::default()
    };
    if let Some(shards) = arguments.slurm {
        return slurm::submit(arguments, &derivation.study(&options)?, shards, threads).map(|()| Status::Done);
    } else if arguments.shard.is_some() && output.asked().is_some_and(|format| format != Format::Json) {
        return Err(Error::new("a shard is written as JSON").help("choose the format when you merge the shards"));
    }
    let report = with_progress(|progress| derivation.simulate(&SimulateOptions { progress, ..options }))?;
    if arguments.shard.is_some() {
        write(output.output.as_deref(), &report.to_json()).map(|()| Status::Done)
    } else {
        output.show(&report)
    }
}

fn fit(arguments: &Fit) -> Result<Status> {
    let Fit { file, data, plot, output, .. } = arguments;
    if file.design.is_some() {
        return Err(Error::new("`fit` takes no --design").help("it reads the covariates from columns of the data"));
    }
    let inputs = [file.file.as_ref()].into_iter().chain(data.as_deref()).collect_vec();
    check_outputs(&[output.output.as_deref(), plot.as_deref()], &inputs)?;
    let sample = match data.clone() {
        Some(path) => Sample::File { path, columns: file.column.clone(), decimal: file.decimal },
        None => Sample::Statistics(arguments.stat.clone(), arguments.n.unwrap_or(0) as usize),
    };
    let options = FitOptions {
        levels: arguments.levels.clone(),
        confidence: arguments.confidence.clone(),
        at: file.at.clone(),
        curves: plot.is_some(),
        only: arguments.only.clone(),
        drop_missing: arguments.drop_missing,
    };
    let (report, curves) = Derivation::open(&file.file, &file.settings())?.fit(&sample, &options)?;
    plot.iter().try_for_each(|path| write(Some(path), &crate::fit_plot(&curves)))?;
    output.show(&report)
}
