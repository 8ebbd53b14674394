//! The files that a command reads and writes. `-` is standard input or output.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::{Destination, Error, Result, write_atomically};

pub fn write(path: Option<&Path>, text: &str) -> Result<()> {
    let mut out = std::io::stdout().lock();
    match path.filter(|path| *path != "-") {
        Some(path) => write_atomically(path, text.as_bytes()),
        None => match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
            Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
                Err(Error::new(format!("cannot write the results: {cause}")))
            }
            _ => Ok(()),
        },
    }
}

/// Refuses, before any work, outputs that could not be written, or that would replace an input or each other.
pub fn check_outputs(outputs: &[Option<&Path>], inputs: &[&Path]) -> Result<()> {
    let behind = |path: &Path| path.canonicalize().ok().filter(|file| file.is_file());
    // The files written so far, each with whether it is replaced.
    let mut written: Vec<(PathBuf, bool)> = Vec::new();
    for path in outputs.iter().flatten().filter(|path| **path != "-") {
        let (file, is_replaced) = match (Destination::of(path)?, behind(path)) {
            (Destination::File(file), _) => (file, true),
            (_, Some(file)) => (file, false),
            _ => continue,
        };
        let is_input = |input: &&Path| {
            behind(if *input == "-" { Path::new("/dev/stdin") } else { input }).is_some_and(|input| input == file)
        };
        let fault = if inputs.iter().any(is_input) {
            "is an input of this command, so it is not overwritten"
        } else if written.iter().any(|(other, is_lost)| *other == file && (is_replaced || *is_lost)) {
            "is named for two outputs, and one would replace the other"
        } else {
            written.push((file, is_replaced));
            continue;
        };
        return Err(Error::new(format!("{} {fault}", path.display())).help("name another file"));
    }
    Ok(())
}

/// Refuses a stream where, for this reason, only a file will do.
pub fn require_file(path: &Path, reason: &str) -> Result<()> {
    if path != "-" && matches!(Destination::of(path)?, Destination::File(_)) {
        return Ok(());
    }
    Err(Error::new(format!("{} is a stream or a device, but {reason}", path.display())).help("name a file"))
}
