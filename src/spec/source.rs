//! Finds a derivation by path or by built-in name, and turns its bytes into text.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use super::builtin::Builtin;
use crate::error::{Error, Place, Result, Source};

const MAX_DERIVATION_BYTES: u64 = 256 << 10;

/// The bytes of a file, or of standard input for `-`.
pub fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let failed = |cause: std::io::Error| Error::new(format!("cannot read {}: {cause}", path.display()));
    let too_large = || Error::new(format!("{} is larger than the limit of {} KiB", path.display(), limit >> 10));
    let mut bytes = Vec::new();
    if path == "-" {
        std::io::stdin().take(limit + 1).read_to_end(&mut bytes).map_err(failed)?;
    } else if path.metadata().map_err(failed)?.len() > limit {
        return Err(too_large());
    } else {
        File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes)).map_err(failed)?;
    }
    if bytes.trim_ascii_start().starts_with(b"```") {
        return Err(Error::new(format!("{} begins with a Markdown code fence", path.display()))
            .help("remove the lines that begin with ```"));
    }
    if bytes.len() as u64 > limit { Err(too_large()) } else { Ok(bytes) }
}

pub fn read_derivation(name: &str) -> Result<Arc<Source>> {
    let path = Path::new(name);
    if name != "-" && (path.is_dir() || !path.exists()) {
        let with_extension = format!("{name}.toml");
        let missing = |error: Error| {
            let error = error.reworded(format!("`{name}` is neither a file nor a built-in"));
            if Path::new(&with_extension).is_file() {
                error.help(format!("did you mean `{with_extension}`?"))
            } else {
                error
            }
        };
        return Builtin::named(name)
            .map(|builtin| Arc::new(Source { name: name.into(), text: builtin.text.into() }))
            .map_err(missing);
    }
    let bytes = read_bytes(path, MAX_DERIVATION_BYTES)?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    let source = Arc::new(Source { name: name.into(), text: text.into_owned() });
    match source.text.find(char::REPLACEMENT_CHARACTER).filter(|_| malformed) {
        Some(at) => Err(Place { source, span: at..at + 1 }
            .error("this text is not UTF-8")
            .help("save the file with the encoding UTF-8")),
        None => Ok(source),
    }
}
