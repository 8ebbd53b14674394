//! Stored results: reading them back, resuming from a checkpoint, and merging shards.

use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;

use crate::error::{Error, Result};
use crate::evidence::{Share, Tally};
use crate::report::{Inputs, Report, SCHEMA};
use crate::spec::read_bytes;

/// The version of the format of shards and checkpoints.
pub const FORMAT: u32 = 1;

/// Reads a result, a shard or a checkpoint that was saved as JSON.
pub fn read_report(path: &Path) -> Result<Report> {
    let (bytes, name) = (read_bytes(path, 1 << 30)?, path.display());
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    let value: serde_json::Value = serde_json::from_str(&text).map_err(|cause| match cause.is_eof() {
        true => {
            Error::new(format!("{name} is truncated: its JSON ends early")).help("run the command that wrote it again")
        }
        false => Error::new(format!("{name} is not JSON: {cause}")).help("it must be written by fidcheck with --json"),
    })?;
    if value["schema"].as_u64() > Some(SCHEMA.into()) || value["partial"]["format"].as_u64() > Some(FORMAT.into()) {
        return Err(Error::new(format!("{name} has a newer format than this version of fidcheck reads"))
            .help("upgrade fidcheck"));
    }
    // From the text, so that a fault comes with its line.
    serde_json::from_str(&text).map_err(|cause| Error::new(format!("{name} is not a result of fidcheck: {cause}")))
}

impl Report {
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

    fn share(&self, name: &str) -> Result<&Share> {
        let share = &self
            .partial
            .as_ref()
            .ok_or_else(|| Error::new(format!("{name} is a finished result, not a shard or a checkpoint")))?
            .share;
        let (inputs, empty) = (&self.inputs, Tally::empty(&self.inputs.layout()));
        let fits = |tally: &Tally| {
            (tally.hits.len(), tally.sums.len()) == (empty.hits.len(), empty.sums.len())
                && tally.hits.iter().all(|hits| *hits <= tally.answered)
        };
        let is_whole = share.tallies.len() == inputs.cells().len()
            && share
                .tallies
                .iter()
                .all(|cell| cell.len() == inputs.candidates.len() * inputs.truths().len() && cell.iter().all(fits));
        if is_whole && (1..=share.shards).contains(&share.shard) && share.next <= share.chunks {
            Ok(share)
        } else {
            Err(Error::new(format!("{name} is damaged: its sums do not fit its study")))
        }
    }
}

/// The saved state, if it is of the same study and shard as `fresh`.
pub fn resume(path: &Path, fresh: &Report) -> Result<Share> {
    let help = "it is left as it is; remove it, or name another file with --checkpoint";
    let (saved, name) = (read_report(path).map_err(|error| error.help(help))?, path.display().to_string());
    let (share, wanted) = (saved.share(&name).map_err(|error| error.help(help))?, fresh.share(&name)?);
    let other_part = ((share.shard, share.shards, share.chunks) != (wanted.shard, wanted.shards, wanted.chunks))
        .then(|| format!("it is of shard {}/{}", share.shard, share.shards));
    match saved.difference(fresh).or(other_part) {
        Some(difference) => {
            Err(Error::new(format!("the checkpoint {name} is of another study: {difference}")).help(help))
        }
        None => Ok(share.clone()),
    }
}

/// Joins all the shards of one `simulate` run, given in any order, into the report that a single run gives.
pub fn merge(paths: &[impl AsRef<Path>]) -> Result<Report> {
    let (mut whole, mut seen) = (None::<(Report, Share, String)>, BTreeMap::new());
    for path in paths.iter().map(AsRef::as_ref) {
        let (report, name) = (read_report(path)?, path.display().to_string());
        let share = report.share(&name)?;
        if share.next < share.chunks {
            return Err(Error::new(format!("{name} is unfinished: it has {} of {} chunks", share.next, share.chunks))
                .help("resume it with --checkpoint"));
        }
        if let Some((first, total, first_name)) = &mut whole {
            let other_split = (share.shards != total.shards)
                .then(|| format!("it is one of {} shards, not of {}", share.shards, total.shards));
            if let Some(difference) = report.difference(first).or(other_split) {
                return Err(Error::new(format!("{name} is from another run than {first_name}: {difference}")));
            }
            total
                .tallies
                .iter_mut()
                .flatten()
                .zip(share.tallies.iter().flatten())
                .for_each(|(total, tally)| *total += tally);
            first.inputs.file = report.inputs.file.clone().min(first.inputs.file.clone());
        } else {
            whole = Some((report.clone(), share.clone(), name.clone()));
        }
        if let Some(earlier) = seen.insert(share.shard, name.clone()) {
            return Err(Error::new(format!(
                "shard {}/{} is repeated: it is in both {earlier} and {name}",
                share.shard, share.shards
            )));
        }
    }
    let (report, total, _) = whole.ok_or_else(|| Error::new("there are no shards to merge"))?;
    let missing = (1..=total.shards).filter(|shard| !seen.contains_key(shard)).take(21).collect_vec();
    if let Some(first) = missing.first() {
        let list = missing.iter().take(20).join(", ") + if missing.len() > 20 { ", …" } else { "" };
        return Err(Error::new(format!("of {} shards, these are missing: {list}", total.shards))
            .help(format!("run each with the same options and, for example, --shard {first}/{}", total.shards)));
    } else if total.tallies.iter().flatten().any(|tally| Some(tally.answered + tally.failures) != report.inputs.reps) {
        return Err(Error::new("the shards' replicates do not add up to the study's, so one of them is damaged"));
    }
    Ok(report.with_tallies(&total))
}
