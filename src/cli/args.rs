//! The command line's grammar.

use std::path::PathBuf;

use crate::{
    CheckOptions, Decimal, Measure, Result, Settings, SimulateOptions, parse_counts, parse_shares, parse_values,
};
use clap::{Args, Parser, Subcommand, ValueEnum};
use itertools::Itertools;

const STATUS: &str = "Example:\n  fidcheck check correlation\n\nExit status:\n  0  done, and nothing refuted\n  1  a formula is refuted or differs, or no solution exists\n  2  bad input\n  3  inconclusive, or some points have no answer";

/// Derive the coverage expansion of generalized fiducial distributions, and check it against measured coverage.
#[derive(Parser)]
#[command(version, after_help = STATUS, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// How many threads to use [default: all cores]. Results do not depend on it
    #[arg(long, global = true, value_name = "COUNT", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Derive Δ1 and Δ2, measure both from coverage, and give a verdict
    #[command(after_help = "Example:\n  fidcheck check correlation --at 0.5 --candidate matched,jeffreys")]
    Check {
        #[command(flatten)]
        file: File,
        #[command(flatten)]
        effort: Effort,
        /// Draw the measured Δs over the derived ones
        #[arg(long, value_name = "OUT.svg")]
        plot: Option<PathBuf>,
        #[command(flatten)]
        output: Output,
    },
    /// Show I, m3, and each candidate's J, Δs and order of matching
    #[command(
        after_help = "Examples:\n  fidcheck derive scaled-normal --set q=3 --at 1.5\n  fidcheck derive scaled-normal --candidate matched --at 0.5:3:0.25 --set q=1,2,3 --plot terms.svg"
    )]
    Derive {
        #[command(flatten)]
        file: File,
        /// 3 adds Δ3a, Δ3b and the n from which coverage is near enough
        #[arg(long, default_value_t = 2)]
        order: usize,
        /// Compare the formulas, as mathematics, with an earlier --json output
        #[arg(long, value_name = "SAVED.json")]
        against: Option<PathBuf>,
        /// Draw the Δs
        #[arg(long, value_name = "OUT.svg")]
        plot: Option<PathBuf>,
        #[command(flatten)]
        output: Output,
    },
    /// Find the transformations of a candidate's statistics, or the values of its unknowns, for which Δ1 = 0. With several parameters, also give the matching equation
    #[command(after_help = "Example:\n  fidcheck solve correlation --candidate sufficient --write mine.toml")]
    Solve {
        #[command(flatten)]
        file: File,
        /// 2 also asks for Δ2 = 0
        #[arg(long, default_value_t = 1)]
        order: usize,
        /// Save a copy of the derivation, with a member added as [candidate.solved]
        #[arg(long, value_name = "OUT.toml")]
        write: Option<PathBuf>,
        #[command(flatten)]
        output: Output,
    },
    /// Measure coverage, interval length and the median's error
    #[command(after_help = "Example:\n  fidcheck simulate correlation --at 0.5 --n 5,20 --reps 200000")]
    Simulate(Simulate),
    /// Give the median and intervals for one data set
    #[command(
        after_help = "Examples:\n  fidcheck fit exponential-scale times.csv --plot times.svg\n  fidcheck fit weibull tests.csv --column x=hours --where site=A --drop-missing --confidence 0.95\n  fidcheck fit correlation --stat v1=1.475 --stat v2=0.275 --n 20"
    )]
    Fit(Fit),
    /// Write the formulas for a notebook or a paper
    #[command(after_help = "Example:\n  fidcheck export scaled-normal --to sympy -o formulas.py")]
    Export {
        #[command(flatten)]
        file: File,
        /// The language
        #[arg(long, ignore_case = true)]
        to: Language,
        /// 3 adds Δ3a and Δ3b
        #[arg(long, default_value_t = 2)]
        order: usize,
        /// Write here, and not to standard output
        #[arg(short, long, value_name = "PATH")]
        output: Option<PathBuf>,
    },
    /// Write one self-contained page with the formulas, the verdicts and plots
    #[command(after_help = "Example:\n  fidcheck report correlation -o correlation.html")]
    Report {
        #[command(flatten)]
        file: File,
        #[command(flatten)]
        effort: Effort,
        /// Write here, and not to standard output
        #[arg(short, long, value_name = "OUT.html")]
        output: Option<PathBuf>,
    },
    /// Join the shards of a `simulate` run
    #[command(after_help = "Example:\n  fidcheck merge part-*.json --format csv -o study.csv")]
    Merge {
        /// Every shard, in any order. A folder stands for all the .json files in it
        #[arg(required = true, value_name = "PART.json")]
        parts: Vec<PathBuf>,
        /// Draw the coverage
        #[arg(long, value_name = "OUT.svg")]
        plot: Option<PathBuf>,
        #[command(flatten)]
        output: Output,
    },
    /// List the built-in derivations, or print one
    #[command(after_help = "Example:\n  fidcheck list correlation > mine.toml")]
    List {
        /// Print this one's file
        name: Option<String>,
        /// List them as JSON
        #[arg(long, conflicts_with = "name")]
        json: bool,
    },
    /// Write a commented NAME.toml to start from
    #[command(after_help = "Example:\n  fidcheck new mine && fidcheck check mine.toml")]
    New {
        /// The file's name, with or without .toml
        name: String,
    },
    /// Print the JSON Schema of the output or of a derivation file
    #[command(after_help = "Example:\n  fidcheck schema derivation > derivation.schema.json")]
    Schema {
        /// Which schema
        of: Subject,
    },
    /// Print shell completions
    #[command(
        after_help = "Example:\n  fidcheck completions bash > ~/.local/share/bash-completion/completions/fidcheck"
    )]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Subject {
    Output,
    Derivation,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Language {
    Json,
    Sympy,
    R,
    Latex,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Table,
    Json,
    Csv,
    Latex,
}

#[derive(Args)]
pub struct File {
    /// A derivation file, or the name of a built-in
    pub file: String,
    /// Values of the first parameter, in place of the study's, such as 0.5,2 or FROM:TO:STEP. In `fit`, where to give H of the first interest
    #[arg(long, allow_hyphen_values = true, value_name = "VALUES")]
    pub at: Vec<String>,
    /// The values of a constant, an unknown or a later parameter, written as for --at; once for each name
    #[arg(long, value_parser = pair, value_name = "NAME=VALUES")]
    pub set: Vec<(String, String)>,
    /// Only these candidates
    #[arg(long, value_delimiter = ',', value_parser = trimmed, value_name = "NAMES")]
    pub candidate: Vec<String>,
    /// Only these interests or parameters [default: the file's interests, or else its first parameter; all in `fit`]
    #[arg(long, value_delimiter = ',', value_parser = trimmed, value_name = "NAMES")]
    pub interest: Vec<String>,
    /// The covariates, in place of the derivation's own. `fit` reads them from the data instead
    #[arg(long, value_name = "FILE.csv")]
    pub design: Option<PathBuf>,
    /// The name or number, in the data or the design, of a column of the model; may be repeated
    #[arg(long, value_parser = pair, value_name = "COLUMN=NAME")]
    pub column: Vec<(String, String)>,
    /// The decimal mark, where the data or the design leave it open
    #[arg(long)]
    pub decimal: Option<Decimal>,
}

#[derive(Args)]
pub struct Effort {
    /// 3 adds Δ3a and Δ3b
    #[arg(long, default_value_t = CheckOptions::default().order)]
    pub order: usize,
    /// The standard error of every Δ at which to stop
    #[arg(long, default_value_t = CheckOptions::default().precision)]
    pub precision: f64,
    /// The most replicates to spend at each point; running out is inconclusive
    #[arg(long, value_parser = count)]
    pub reps: Option<u64>,
    /// The seed
    #[arg(long, default_value_t = CheckOptions::default().seed)]
    pub seed: u64,
}

#[derive(Args)]
pub struct Output {
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// The form of the results [default: by the ending of -o, or else table]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// Write the results here, and not to standard output
    #[arg(short, long, value_name = "PATH")]
    pub output: Option<PathBuf>,
}

#[derive(Args)]
pub struct Simulate {
    #[command(flatten)]
    pub file: File,
    /// Sample sizes, in place of the study's, such as 5,20 or FROM:TO:STEP
    #[arg(long, value_name = "SIZES")]
    pub n: Vec<String>,
    /// One-sided levels; each is also an end of an equal-tailed interval
    #[arg(long, value_delimiter = ',', value_parser = number, default_values_t = SimulateOptions::default().levels)]
    pub levels: Vec<f64>,
    /// What to compute
    #[arg(long, value_delimiter = ',', default_value = "coverage,length,median")]
    pub measure: Vec<Measure>,
    /// Integrate or sum instead of sampling
    #[arg(long, conflicts_with_all = ["shard", "checkpoint", "slurm"])]
    pub exact: bool,
    /// Replicates at each point and sample size
    #[arg(long, value_parser = count, default_value_t = SimulateOptions::default().reps)]
    pub reps: u64,
    /// The seed
    #[arg(long, default_value_t = SimulateOptions::default().seed)]
    pub seed: u64,
    /// Run only this part, counted from 1, and write it as JSON for `merge`
    #[arg(long, value_parser = shard, value_name = "i/N")]
    pub shard: Option<(u64, u64)>,
    /// Save progress here, and resume from it
    #[arg(long, value_name = "PATH")]
    pub checkpoint: Option<PathBuf>,
    /// Run as a Slurm job array of this many shards, and merge them. Run it again to submit the missing ones
    #[arg(long, value_name = "N", conflicts_with_all = ["shard", "checkpoint"])]
    pub slurm: Option<u64>,
    /// Draw the coverage
    #[arg(long, value_name = "OUT.svg", conflicts_with = "shard")]
    pub plot: Option<PathBuf>,
    #[command(flatten)]
    pub output: Output,
    /// Options for sbatch
    #[arg(last = true, requires = "slurm", value_name = "SBATCH OPTIONS")]
    pub sbatch: Vec<String>,
}

#[derive(Args)]
pub struct Fit {
    #[command(flatten)]
    pub file: File,
    /// The data, or - for standard input
    #[arg(value_name = "DATA.csv", required_unless_present = "stat")]
    pub data: Option<PathBuf>,
    /// A sufficient statistic's value, in place of the data; may be repeated
    #[arg(long, value_parser = named_number, requires = "n", conflicts_with_all = ["data", "column", "decimal", "only", "drop_missing"], value_name = "NAME=VALUE")]
    pub stat: Vec<(String, f64)>,
    /// The sample size that the statistics come from
    #[arg(long, value_parser = count, requires = "stat", conflicts_with = "data")]
    pub n: Option<u64>,
    /// Only the rows with this text or number in a column of the file; may be repeated
    #[arg(long = "where", value_parser = pair, value_name = "COLUMN=VALUE")]
    pub only: Vec<(String, String)>,
    /// Leave out the rows in which a value that the model needs is missing, and say how many
    #[arg(long)]
    pub drop_missing: bool,
    /// The two-sided interval of this size, such as 0.95, in place of --levels
    #[arg(long, value_delimiter = ',', value_parser = share, conflicts_with = "levels", value_name = "SIZE")]
    pub confidence: Vec<f64>,
    /// Levels of the quantiles; each is also an end of an equal-tailed interval
    #[arg(long, value_delimiter = ',', value_parser = number, default_values_t = SimulateOptions::default().levels)]
    pub levels: Vec<f64>,
    /// Draw the densities and the confidence curves
    #[arg(long, value_name = "OUT.svg")]
    pub plot: Option<PathBuf>,
    #[command(flatten)]
    pub output: Output,
}

fn trimmed(name: &str) -> Result<String, String> {
    Ok(name.trim().into())
}

impl File {
    pub fn settings(&self) -> Result<Settings> {
        Ok(Settings {
            design: Vec::new(),
            at: list("--at", &self.at, parse_values)?,
            set: self.set.clone(),
            candidates: self.candidate.clone(),
            interests: self.interest.clone(),
            sizes: Vec::new(),
        })
    }
}

impl Simulate {
    pub fn settings(&self) -> Result<Settings> {
        let sizes = list("--n", &self.n, parse_counts)?.into_iter().map(|n| n as usize).collect();
        Ok(Settings { sizes, ..self.file.settings()? })
    }
}

/// The values of a flag that may be repeated.
fn list<T>(flag: &str, texts: &[String], parse: fn(&str) -> Result<Vec<T>>) -> Result<Vec<T>> {
    if texts.is_empty() { Ok(Vec::new()) } else { parse(&texts.join(",")).map_err(|error| error.within(flag)) }
}

impl Output {
    /// The format that was asked for, by a flag or by the file's ending.
    pub fn asked(&self) -> Option<Format> {
        let by_ending =
            || Format::from_str(&self.output.as_ref()?.extension()?.to_str()?.replace("tex", "latex"), true).ok();
        self.json.then_some(Format::Json).or(self.format).or_else(by_ending)
    }
}

fn only<T>(values: Result<Vec<T>>) -> Result<T, String> {
    let values = values.map_err(|error| error.message().to_string())?;
    values.into_iter().exactly_one().map_err(|_| "expected one number".into())
}

fn number(text: &str) -> Result<f64, String> {
    only(parse_values(text))
}

fn share(text: &str) -> Result<f64, String> {
    only(parse_shares(text))
}

fn count(text: &str) -> Result<u64, String> {
    only(parse_counts(text))
}

fn pair(text: &str) -> Result<(String, String), String> {
    text.split_once('=')
        .map(|(name, value)| (name.trim().into(), value.trim().into()))
        .ok_or_else(|| "expected NAME=VALUE".into())
}

fn named_number(text: &str) -> Result<(String, f64), String> {
    pair(text).and_then(|(name, value)| Ok((name, number(&value)?)))
}

fn shard(text: &str) -> Result<(u64, u64), String> {
    let numbers = text
        .split_once('/')
        .and_then(|(shard, shards)| Some((shard.trim().parse().ok()?, shards.trim().parse().ok()?)));
    numbers.ok_or_else(|| "expected i/N, such as 2/8".into())
}
