//! Runs a study on Slurm: a job array of the shards that are missing, and a merge that waits for it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Error, Report, Result, read_report, write_atomically};
use clap::ValueEnum;
use itertools::Itertools;

use super::args::{Format, Simulate};
use super::paths::require_file;
use super::tell;

/// What an array may hold where Slurm's limits are at their defaults.
const USUAL_TASKS: u64 = 1000;
/// More could not be listed in one argument.
const MAX_TASKS: u64 = 20_000;

/// One word for the shell, whatever it holds.
pub fn quote(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| "''".into(), Into::into)
}

fn text(path: &Path) -> Result<String> {
    path.to_str().map(quote).ok_or_else(|| Error::new(format!("the path {} is not UTF-8", path.display())))
}

fn word(value: impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
}

pub fn submit(
    arguments: &Simulate,
    study: &Report,
    shards: u64,
    threads: Option<u16>,
    program: &[OsString],
) -> Result<()> {
    let failed = |cause: std::io::Error| Error::new(format!("cannot prepare the job: {cause}"));
    let format = arguments.output.asked().unwrap_or(Format::Json);
    let output =
        arguments.output.output.clone().unwrap_or_else(|| {
            format!("study.{}", word(format).replace("latex", "tex").replace("table", "txt")).into()
        });
    arguments.plot.iter().chain([&output]).try_for_each(|path| require_file(path, "the merge runs later, as a job"))?;
    let folder = std::path::absolute(PathBuf::from([output.as_os_str(), ".shards".as_ref()].join("".as_ref())))
        .map_err(failed)?;
    let part = |shard: u64| folder.join(format!("{shard}.json"));
    if arguments.file.file == "-" || arguments.file.design.as_ref().is_some_and(|path| path == Path::new("-")) {
        return Err(
            Error::new("a job cannot read the derivation or the design from standard input").help("save it in a file")
        );
    }
    std::fs::create_dir_all(&folder).map_err(failed)?;
    let mut missing = Vec::new();
    for shard in 1..=shards {
        let saved = [part(shard), part(shard).with_extension("checkpoint")].map(|path| read_report(&path).ok());
        for saved in saved.iter().flatten() {
            let other_split = saved
                .shard()
                .is_none_or(|(own, count, _)| (own, count) != (shard, shards))
                .then(|| "it has another number of shards".into());
            if let Some(difference) = saved.difference(study).or(other_split) {
                return Err(Error::new(format!("{} holds another study: {difference}", folder.display()))
                    .help("it is left as it is; remove it, or name another output with -o"));
            }
        }
        missing.extend(saved[0].is_none().then_some(shard));
    }

    let program = program.iter().map(|word| text(word.as_ref())).collect::<Result<Vec<_>>>()?.join(" ");
    let start = format!(
        "#!/bin/sh\nset -e\ncd {}\nfolder={}\n",
        text(&std::env::current_dir().map_err(failed)?)?,
        text(&folder)?,
    );
    let (limit, mut tasks) = (task_limit(), BTreeMap::<u64, Vec<u64>>::new());
    missing.iter().for_each(|shard| tasks.entry((shard - 1) % limit + 1).or_default().push(*shard));
    let cases = tasks.iter().map(|(task, own)| format!("{task}) set -- {} ;;\n", own.iter().join(" "))).join("");
    let threads = threads.map_or("\"${SLURM_CPUS_PER_TASK:-1}\"".into(), |threads| threads.to_string());
    let array = format!(
        "{start}case $SLURM_ARRAY_TASK_ID in\n{cases}esac\nfor shard do\n  {program} simulate {} --threads {threads} \
         --shard \"$shard/{shards}\" --checkpoint \"$folder/$shard.checkpoint\" -o \"$folder/$shard.json\"\ndone\n",
        study_words(arguments)
    );
    let plot =
        arguments.plot.as_deref().map(text).transpose()?.map(|path| format!(" --plot={path}")).unwrap_or_default();
    let merge = format!(
        "{start}exec {program} merge --format {} --output={}{plot} \"$folder\"\n",
        word(format),
        text(&output)?
    );

    let sbatch = |name: &str, script: &str, options: &[String]| {
        write_atomically(&folder.join(format!("{name}.sh")), script.as_bytes())?;
        let defaults =
            ["--parsable".into(), format!("--job-name=fidcheck-{name}"), format!("--chdir={}", folder.display())];
        let run = Command::new("sbatch")
            .args(defaults)
            .args(&arguments.sbatch)
            .args(options)
            .arg(folder.join(format!("{name}.sh")))
            .output();
        let run = run.map_err(|cause| {
            Error::new(format!("cannot run sbatch: {cause}"))
                .help("--slurm needs Slurm's commands on the PATH; elsewhere use --shard and `merge`")
        })?;
        let id = String::from_utf8_lossy(&run.stdout)
            .lines()
            .last()
            .and_then(|line| line.split(';').next()?.trim().parse::<u64>().ok());
        id.filter(|_| run.status.success()).ok_or_else(|| {
            Error::new(format!("sbatch refused the job: {}", String::from_utf8_lossy(&run.stderr).trim()))
        })
    };
    let mut after = Vec::new();
    if !missing.is_empty() {
        let id = sbatch("shards", &array, &[format!("--array={}", ranges(&tasks.keys().copied().collect_vec()))])?;
        tell(&format!(
            "Submitted {} of {shards} shards as job {id}. They and their logs go to {}.",
            missing.len(),
            folder.display()
        ));
        if tasks.len() < missing.len() {
            let most = tasks.values().map(Vec::len).max().unwrap_or(1);
            tell(&format!("An array here holds {limit} tasks, so each runs up to {most} shards in turn."));
        }
        after = vec![format!("--dependency=afterok:{id}"), "--kill-on-invalid-dep=yes".into()];
    }
    let id = sbatch("merge", &merge, &after)?;
    tell(&format!(
        "Submitted the merge into {} as job {id}. If a shard fails, run this command again.",
        output.display()
    ));
    Ok(())
}

/// The most tasks for one array, by the cluster's own account.
fn task_limit() -> u64 {
    let shown = Command::new("scontrol").args(["show", "config"]).output().map(|run| run.stdout).unwrap_or_default();
    let config = String::from_utf8_lossy(&shown);
    let words = config.split([' ', '=', ',', '\n']).filter(|word| !word.is_empty());
    let setting =
        |key: &str| words.clone().skip_while(|word| !word.eq_ignore_ascii_case(key)).nth(1)?.parse::<u64>().ok();
    // Indices end below MaxArraySize. Every task counts as a job, and other people have jobs too.
    let by_index = setting("MaxArraySize").map_or(USUAL_TASKS, |size| size.saturating_sub(1));
    let others = [setting("max_array_tasks"), setting("MaxJobCount").map(|count| count / 2)];
    others.into_iter().flatten().fold(by_index, u64::min).clamp(1, MAX_TASKS)
}

/// The options that define the study.
fn study_words(arguments: &Simulate) -> String {
    let Simulate { file, n, levels, measure, reps, seed, .. } = arguments;
    let lists = [
        ("at", file.at.iter().join(",")),
        ("candidate", file.candidate.join(",")),
        ("interest", file.interest.join(",")),
        ("design", file.design.iter().map(|path| path.display()).join("")),
        ("decimal", file.decimal.map(word).unwrap_or_default()),
        ("n", n.iter().join(",")),
        ("levels", levels.iter().join(",")),
    ];
    let others = [
        ("measure", measure.iter().copied().map(word).join(",")),
        ("reps", reps.to_string()),
        ("seed", seed.to_string()),
    ];
    let options = lists
        .into_iter()
        .chain(others)
        .chain(file.set.iter().map(|(name, value)| ("set", format!("{name}={value}"))))
        .chain(file.column.iter().map(|(name, other)| ("column", format!("{name}={other}"))))
        .filter(|(_, value)| !value.is_empty());
    [file.file.clone()]
        .into_iter()
        .chain(options.map(|(name, value)| format!("--{name}={value}")))
        .map(|word| quote(&word))
        .join(" ")
}

/// As `1-3,7`.
fn ranges(numbers: &[u64]) -> String {
    numbers
        .chunk_by(|a, b| a + 1 == *b)
        .map(|run| if let [first, .., last] = run { format!("{first}-{last}") } else { run[0].to_string() })
        .join(",")
}
