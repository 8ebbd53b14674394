//! Stored results: reading them back, resuming from a checkpoint, and merging shards.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::error::{Error, Result};
use crate::evidence::{Share, Tally};
use crate::report::{Inputs, Partial, Report, SCHEMA, Substudy};
use crate::spec::read_bytes;
use crate::workers::enter;

/// The version of the format of shards and checkpoints.
const FORMAT: u32 = 1;
/// Those of a sweep over constants have the next, so that an older version asks for an upgrade.
const SWEPT_FORMAT: u32 = 2;

/// Reads a result, a shard or a checkpoint that was saved as JSON.
pub fn read_report(path: &Path) -> Result<Report> {
    enter(|| parse_report(&path.display().to_string(), &encoding_rs::UTF_8.decode(&read_bytes(path, 1 << 30)?).0))
}

fn parse_report(name: &str, text: &str) -> Result<Report> {
    let value: serde_json::Value =
        serde_json::from_str(text).map_err(|cause| match cause.is_eof() {
            true => Error::new(format!("{name} is truncated: its JSON ends early"))
                .help("run the command that wrote it again"),
            false => Error::new(format!("{name} is not JSON: {cause}"))
                .help("it must be a result that fidcheck saved as JSON"),
        })?;
    if value["schema"].as_u64() > Some(SCHEMA.into()) || value["partial"]["format"].as_u64() > Some(SWEPT_FORMAT.into())
    {
        return Err(Error::new(format!("{name} has a newer format than this version of fidcheck reads"))
            .help("upgrade fidcheck"));
    }
    // From the text, so that a fault comes with its line.
    let report = serde_json::from_str(text).map(Report::restored);
    report.map_err(|cause| Error::new(format!("{name} is not a result of fidcheck: {cause}")))
}

impl Substudy {
    fn is_whole(&self) -> bool {
        let (Self { inputs, share, .. }, empty) = (self, Tally::empty(&self.inputs.layout()));
        let fits = |tally: &Tally| {
            (tally.hits.len(), tally.sums.len()) == (empty.hits.len(), empty.sums.len())
                && tally.hits.iter().all(|hits| *hits <= tally.answered)
        };
        let slots = inputs.candidates.len() * inputs.truths().len();
        share.tallies.len() == inputs.cells().len()
            && share.tallies.iter().all(|cell| cell.len() == slots && cell.iter().all(fits))
            && (1..=share.shards).contains(&share.shard)
            && share.next <= share.chunks
    }
}

impl Report {
    /// Reads what [`to_json`](Self::to_json) wrote.
    pub fn from_json(text: &str) -> Result<Self> {
        enter(|| parse_report("the text", text))
    }

    /// The first input in which two studies differ, with both values. The file may have moved, as long as its text is the same.
    pub fn difference(&self, other: &Report) -> Option<String> {
        let [own, other] =
            [self, other].map(|report| serde_json::json!(Inputs { file: String::new(), ..report.inputs.clone() }));
        let key = own.as_object()?.keys().chain(other.as_object()?.keys()).find(|key| own[key] != other[key])?;
        Some(if key == "digest" {
            "the derivation's text differs".into()
        } else if key == "design" {
            "its design differs".into()
        } else {
            format!("its {key} is {}, not {}", own[key], other[key])
        })
    }

    /// If this is a shard or a checkpoint: its number, the number of shards, and whether it is finished.
    pub fn shard(&self) -> Option<(u64, u64, bool)> {
        self.partial
            .as_ref()
            .map(|partial| (partial.share.shard, partial.share.shards, partial.share.next == partial.share.chunks))
    }

    /// As a shard or a checkpoint.
    pub(super) fn with_sums(&self, state: &[Substudy]) -> Self {
        let share = state[0].share.clone();
        let partial = if self.inputs.sweep.is_empty() {
            Partial { format: FORMAT, share, parts: Vec::new() }
        } else {
            let [chunks, next] = state.iter().fold([0; 2], |[a, b], own| [a + own.share.chunks, b + own.share.next]);
            let share = Share { chunks, next, ahead: Default::default(), tallies: Vec::new(), ..share };
            Partial { format: SWEPT_FORMAT, share, parts: state.to_vec() }
        };
        Self { partial: Some(partial), ..self.clone() }
    }

    /// With the results that a whole study's sums give.
    pub(super) fn with_results_of(self, state: Vec<Substudy>) -> Self {
        let blank = Self { partial: None, inputs: Inputs::default(), ..self };
        let part = |Substudy { point, inputs, notes, share }| {
            let inputs = Inputs { file: self.inputs.file.clone(), ..inputs };
            (point, Self { inputs, notes, ..blank.clone() }.with_tallies(&share))
        };
        let Inputs { sweep, refused, .. } = &self.inputs;
        let combinations = refused.iter().filter(|own| own.point.len() == sweep.len()).cloned().collect_vec();
        Self::joined(sweep, state.into_iter().map(part).collect(), &combinations).finished()
    }

    /// Which shard it is, and its sums.
    fn sums(&self, name: &str) -> Result<(&Share, Vec<Substudy>)> {
        let Some(Partial { share, parts, .. }) = &self.partial else {
            return Err(Error::new(format!("{name} is a finished result, not a shard or a checkpoint")));
        };
        let (inputs, notes) = (self.inputs.clone(), self.notes.clone());
        let state = match inputs.sweep.is_empty() {
            true => vec![Substudy { point: Default::default(), inputs, notes, share: share.clone() }],
            false => parts.clone(),
        };
        if !state.is_empty() && state.iter().all(Substudy::is_whole) {
            Ok((share, state))
        } else {
            Err(Error::new(format!("{name} is damaged: its sums do not fit its study")))
        }
    }
}

/// The saved state, if it is of the same study and shard as `fresh`.
pub(super) fn resume(path: &Path, fresh: &Report) -> Result<Vec<Substudy>> {
    let help = "it is left as it is; remove it, or name another file with --checkpoint";
    let (saved, name) = (read_report(path).map_err(|error| error.help(help))?, path.display().to_string());
    let ((share, sums), (wanted, mut state)) =
        (saved.sums(&name).map_err(|error| error.help(help))?, fresh.sums(&name)?);
    let other_part = ((share.shard, share.shards, share.chunks, sums.len())
        != (wanted.shard, wanted.shards, wanted.chunks, state.len()))
        .then(|| format!("it is of shard {}/{}", share.shard, share.shards));
    if let Some(difference) = saved.difference(fresh).or(other_part) {
        return Err(Error::new(format!("the checkpoint {name} is of another study: {difference}")).help(help));
    }
    state.iter_mut().zip(sums).for_each(|(own, saved)| own.share = saved.share);
    Ok(state)
}

fn tallies(state: &mut [Substudy]) -> impl Iterator<Item = &mut Tally> {
    state.iter_mut().flat_map(|own| own.share.tallies.iter_mut().flatten())
}

/// The paths, with each folder's JSON files in its place.
pub(crate) fn with_folders_listed(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let listed = |path: &PathBuf| {
        if !path.is_dir() {
            return Ok(vec![path.clone()]);
        }
        let is_json = |file: &PathBuf| {
            file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json"))
                && file.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
        };
        let files: Vec<PathBuf> = (path.read_dir())
            .and_then(|entries| entries.map_ok(|entry| entry.path()).filter_ok(is_json).collect())
            .map_err(|cause| Error::new(format!("cannot read {}: {cause}", path.display())))?;
        if files.is_empty() {
            return Err(Error::new(format!("the folder {} holds no .json file", path.display())));
        }
        Ok(files.into_iter().sorted().collect())
    };
    paths.iter().map(listed).flatten_ok().collect()
}

/// Joins all the shards of one `simulate` run, given in any order, into the report that a single run gives.
/// A folder stands for all the `.json` files in it.
pub fn merge(paths: &[impl AsRef<Path>]) -> Result<Report> {
    let paths = paths.iter().map(|path| path.as_ref().to_owned()).collect_vec();
    enter(|| merged(&with_folders_listed(&paths)?))
}

fn merged(paths: &[PathBuf]) -> Result<Report> {
    let (mut whole, mut seen) = (None::<(Report, Vec<Substudy>, u64, String)>, BTreeMap::new());
    for path in paths {
        let (report, name) = (read_report(path)?, path.display().to_string());
        let (share, mut state) = report.sums(&name)?;
        if share.next < share.chunks {
            return Err(Error::new(format!("{name} is unfinished: it has {} of {} chunks", share.next, share.chunks))
                .help("resume it with --checkpoint"));
        }
        if let Some((first, total, shards, first_name)) = &mut whole {
            let other_split =
                (share.shards != *shards).then(|| format!("it is one of {} shards, not of {shards}", share.shards));
            if let Some(difference) = report.difference(first).or(other_split) {
                return Err(Error::new(format!("{name} is from another run than {first_name}: {difference}")));
            }
            tallies(total).zip(tallies(&mut state)).for_each(|(total, tally)| *total += &*tally);
            first.inputs.file = report.inputs.file.clone().min(first.inputs.file.clone());
        } else {
            whole = Some((report.clone(), state, share.shards, name.clone()));
        }
        if let Some(earlier) = seen.insert(share.shard, name.clone()) {
            return Err(Error::new(format!(
                "shard {}/{} is repeated: it is in both {earlier} and {name}",
                share.shard, share.shards
            )));
        }
    }
    let (report, mut total, shards, _) = whole.ok_or_else(|| Error::new("there are no shards to merge"))?;
    let missing = (1..=shards).filter(|shard| !seen.contains_key(shard)).take(21).collect_vec();
    if let Some(first) = missing.first() {
        let list = missing.iter().take(20).join(", ") + if missing.len() > 20 { ", …" } else { "" };
        return Err(Error::new(format!("of {shards} shards, these are missing: {list}"))
            .help(format!("run each with the same options and, for example, --shard {first}/{shards}")));
    } else if tallies(&mut total).any(|tally| Some(tally.answered + tally.failures) != report.inputs.reps) {
        return Err(Error::new("the shards' replicates do not add up to the study's, so one of them is damaged"));
    }
    Ok(report.with_results_of(total))
}
