//! Runs a command: its options go to the library, and its report to the terminal or a file.

mod args;
mod paths;
mod slurm;
mod watch;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::{
    CheckOptions, Derivation, Error, FitOptions, Progress, Report, Result, Sample, Settings, SimulateOptions, Status,
};
use clap::{CommandFactory, Parser};
use itertools::Itertools;

use crate::commands::with_folders_listed;
use args::{Cli, Command, Effort, File, Fit, Format, Language, Output, Simulate, Subject};
use paths::{check_outputs, write};
use watch::with_bar;

/// The whole command, with its exit status. `program` is the words that would start it again, for a Slurm job.
pub fn main(words: Vec<OsString>, program: Vec<OsString>) -> u8 {
    let cli = match Cli::try_parse_from([&["fidcheck".into()], &words[..]].concat()) {
        Ok(cli) => cli,
        Err(message) => {
            message.print().ok();
            return message.exit_code() as u8;
        }
    };
    let (threads, is_check) = (cli.threads.unwrap_or(0).into(), matches!(cli.command, Command::Check { .. }));
    match watch::run(threads, is_check, move |progress| run(&cli, &words, &program, progress)).flatten() {
        Ok(Status::Done) => 0,
        Ok(Status::Refuted) => 1,
        Ok(Status::Inconclusive) => 3,
        Err(error) => {
            tell(&error.to_string());
            2
        }
    }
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

    /// A report with nothing to draw is still a result.
    fn show_with(
        &self,
        report: &Report,
        plot: &Option<PathBuf>,
        draw: impl Fn(&Report) -> Result<String>,
    ) -> Result<Status> {
        let status = self.show(report)?;
        match plot.as_ref().map(|path| (path, draw(report))) {
            Some((path, Ok(svg))) => write(Some(path), &svg)?,
            Some((path, Err(error))) => {
                tell(&format!("Note: {}, so {} was not written.", error.message(), path.display()))
            }
            None => {}
        }
        Ok(status)
    }
}

fn tell_notes(report: &Report) {
    report.remarks().iter().for_each(|remark| tell(remark));
}

impl File {
    fn open(&self, output: Option<&Path>) -> Result<Derivation> {
        self.open_with(&self.settings()?, &[output])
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

fn run(cli: &Cli, words: &[OsString], program: &[OsString], progress: Progress) -> Result<Status> {
    let print = |text: &str| write(None, text).map(|()| Status::Done);
    match &cli.command {
        Command::Check { file, effort, plot, output } => {
            let derivation = file.open_with(&file.settings()?, &[output.output.as_deref(), plot.as_deref()])?;
            let report = with_bar(progress, |progress| derivation.check(&effort.options(progress)))?;
            let was_interrupted = crate::workers::carry_on();
            output.show_with(
                &report,
                plot,
                |report| if was_interrupted { report.plot() } else { derivation.plot(report) },
            )
        }
        Command::Derive { file, order, against, plot, output } => {
            let outputs = [output.output.as_deref(), plot.as_deref()];
            let derivation = file.open_with(&file.settings()?, &outputs)?;
            check_outputs(&outputs, against.as_deref().as_slice())?;
            let report = match against {
                Some(path) => derivation.derive_against(*order, &crate::read_report(path)?)?,
                None => with_bar(progress, |progress| derivation.derive_with(*order, progress))?,
            };
            output.show_with(&report, plot, |report| derivation.plot(report))
        }
        Command::Solve { file, order, write: copy, output } => {
            check_outputs(&[copy.as_deref(), output.output.as_deref()], file.design.as_deref().as_slice())?;
            let derivation = file.open(output.output.as_deref())?;
            if copy.is_some() && derivation.is_swept() {
                return Err(Error::new(
                    "--write takes one value of each constant, since each may have its own solution",
                ));
            }
            let (report, text) = derivation.solve(*order)?;
            if let Some((path, text)) = copy.as_deref().zip(text) {
                write(Some(path), &text)?;
                tell(&format!("Wrote {}, with the candidate `{}`.", path.display(), report.candidates[0].candidate));
            } else if let Some(path) = copy {
                tell(&format!("There is no member, so {} was not written.", path.display()));
            }
            output.show(&report)
        }
        Command::Simulate(arguments) => simulate(arguments, cli.threads, program, progress),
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
            let page = with_bar(progress, |progress| derivation.page(&effort.options(progress)))?;
            let words = words.iter().map(|word| slurm::quote(&word.to_string_lossy())).join(" ");
            write(output.as_deref(), &page.to_html(&format!("fidcheck {words}"))).map(|()| page.status())
        }
        Command::Merge { parts, plot, output } => {
            let parts = with_folders_listed(parts)?;
            check_outputs(
                &[output.output.as_deref(), plot.as_deref()],
                &parts.iter().map(AsRef::as_ref).collect_vec(),
            )?;
            let report = crate::merge(&parts)?;
            output.show_with(&report, plot, Report::plot)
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

fn simulate(arguments: &Simulate, threads: Option<u16>, program: &[OsString], progress: Progress) -> Result<Status> {
    let Simulate { file, output, checkpoint, plot, .. } = arguments;
    checkpoint.iter().try_for_each(|path| paths::require_file(path, "a checkpoint is read back"))?;
    let outputs = [output.output.as_deref(), checkpoint.as_deref(), plot.as_deref()];
    let derivation = file.open_with(&arguments.settings()?, &outputs)?;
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
        return slurm::submit(arguments, &derivation.study(&options)?, shards, threads, program).map(|()| Status::Done);
    } else if arguments.shard.is_some() && output.asked().is_some_and(|format| format != Format::Json) {
        return Err(Error::new("a shard is written as JSON").help("choose the format when you merge the shards"));
    }
    let report = with_bar(progress, |progress| derivation.simulate(&SimulateOptions { progress, ..options }))?;
    if arguments.shard.is_some() {
        write(output.output.as_deref(), &report.to_json()).map(|()| Status::Done)
    } else {
        output.show_with(&report, plot, Report::plot)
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
    let settings = file.settings()?;
    let options = FitOptions {
        levels: arguments.levels.clone(),
        confidence: arguments.confidence.clone(),
        at: settings.at.clone(),
        curves: plot.is_some(),
        only: arguments.only.clone(),
        drop_missing: arguments.drop_missing,
    };
    let (report, curves) = Derivation::open(&file.file, &settings)?.fit(&sample, &options)?;
    plot.iter().try_for_each(|path| write(Some(path), &crate::fit_plot(&curves)))?;
    output.show(&report)
}
