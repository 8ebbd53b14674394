//! Writes a file whole or not at all, and adds to a stream.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// What a path leads to, through any links.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Destination {
    /// A file that is replaced, or is yet to be made.
    File(PathBuf),
    /// Something that a process holds open, such as `/dev/stdout`. Even if that is a file, it is only added to.
    Descriptor(PathBuf),
    /// A device or a pipe.
    Device(PathBuf),
}

impl Destination {
    /// Fails if the path's folder does not exist, or if it is a folder itself.
    pub fn of(path: &Path) -> Result<Self> {
        Self::follow(path).map_err(|cause| cannot_write(path, cause))
    }

    fn follow(path: &Path) -> io::Result<Self> {
        let mut path = std::path::absolute(path)?;
        for _ in 0..MAX_LINKS {
            let is_folder = path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator);
            let (folder, name) = (path.parent().zip(path.file_name()).filter(|_| !is_folder))
                .ok_or_else(|| io::Error::other("it is a folder"))?;
            let folder = (folder.canonicalize().ok().filter(|folder| folder.is_dir()))
                .ok_or_else(|| io::Error::other("its folder does not exist"))?;
            path = folder.join(name);
            if folder == Path::new("/dev/fd") || (folder.starts_with("/proc") && folder.ends_with("fd")) {
                return Ok(Self::Descriptor(path));
            }
            match fs::read_link(&path) {
                Ok(target) => path = folder.join(target),
                Err(_) if path.exists() && !path.is_file() => return Ok(Self::Device(path)),
                Err(_) => return Ok(Self::File(path)),
            }
        }
        Err(io::Error::other("its links form a loop"))
    }
}

/// Writes beside `path` and then renames, so that a failure or a kill leaves what was there. A stream is added to.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let written = match Destination::of(path)? {
        Destination::File(file) => replace(&file, bytes),
        Destination::Descriptor(descriptor) => add(&descriptor, bytes),
        Destination::Device(device) => fs::write(device, bytes),
    };
    written.or_else(|cause| if cause.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(cannot_write(path, cause)) })
}

fn cannot_write(path: &Path, cause: io::Error) -> Error {
    Error::new(format!("cannot write {}: {cause}", path.display()))
}

fn add(descriptor: &Path, bytes: &[u8]) -> io::Result<()> {
    let is_own = |number: &str| {
        Path::new("/dev/fd").canonicalize().is_ok_and(|own_folder| own_folder.join(number) == descriptor)
    };
    // Linux opens the file anew, with a position and a mode of its own. The link shows the descriptor's mode.
    let mut stream: Box<dyn Write> = if is_own("1") {
        Box::new(io::stdout())
    } else if is_own("2") {
        Box::new(io::stderr())
    } else if descriptor.symlink_metadata()?.permissions().readonly() {
        return Err(io::Error::other("it is open only for reading"));
    } else {
        Box::new(File::options().append(true).open(descriptor)?)
    };
    stream.write_all(bytes).and_then(|()| stream.flush())
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    // A rename needs no leave to write to the file itself.
    existing.iter().try_for_each(|_| File::options().write(true).open(path).map(drop))?;
    let mut file = tempfile::Builder::new()
        .prefix(".fidcheck-")
        .make_in(path.parent().unwrap_or(path), |temporary| File::create_new(temporary))
        .map_err(|cause| io::Error::from(cause.kind()))?;
    file.as_file_mut().write_all(bytes)?;
    existing.iter().try_for_each(|existing| file.as_file().set_permissions(existing.permissions()))?;
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}
