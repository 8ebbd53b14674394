//! Writes a file whole or not at all.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use crate::error::{Error, Result};

/// Writes beside `path` and then renames, so that a failure or a kill leaves what was there.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, bytes).map_err(|cause| Error::new(format!("cannot write {}: {cause}", path.display())))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    // A device or a pipe cannot be replaced, and has nothing to lose.
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return fs::write(path, bytes);
    }
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.into());
    let folder = path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
    let mut file = tempfile::Builder::new()
        .prefix(".fidcheck-")
        .make_in(folder, |temporary| fs::File::create_new(temporary))
        .map_err(|cause| io::Error::from(cause.kind()))?;
    file.as_file_mut().write_all(bytes)?;
    existing.iter().try_for_each(|existing| file.as_file().set_permissions(existing.permissions()))?;
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}
