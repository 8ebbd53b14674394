//! The derivation files that ship inside the binary.

use include_dir::{Dir, include_dir};
use itertools::Itertools;

use crate::error::{Error, Result, suggestion};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/derivations");

/// A commented derivation file to start from.
pub const TEMPLATE: &str = include_str!("template.toml");

/// A derivation that can be opened by its name.
#[derive(Clone, Copy, Debug)]
pub struct Builtin {
    /// The name.
    pub name: &'static str,
    /// The file's text.
    pub text: &'static str,
}

impl Builtin {
    /// The one with this name.
    pub fn named(name: &str) -> Result<Self> {
        let help = || suggestion(name.trim_end_matches(".toml"), builtins().map(|builtin| builtin.name));
        builtins()
            .find(|builtin| builtin.name == name)
            .ok_or_else(|| Error::new(format!("there is no built-in `{name}`")).help(help()))
    }

    /// The title that the file gives.
    pub fn title(&self) -> String {
        toml::from_str::<super::Spec>(self.text).ok().and_then(|spec| spec.title).unwrap_or_default()
    }
}

/// The built-in derivations, in order of name.
pub fn builtins() -> impl Iterator<Item = Builtin> {
    let all = FILES
        .files()
        .filter_map(|file| Some(Builtin { name: file.path().file_stem()?.to_str()?, text: file.contents_utf8()? }));
    all.sorted_by_key(|builtin| builtin.name)
}
