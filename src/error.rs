//! Errors: a cause, the place in a file where there is one, and what to do.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use itertools::Itertools;

/// The result of anything that bad input can stop.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Bad input. Its `Display` shows the cause, the place and the remedy.
#[derive(Clone, Debug)]
pub struct Error {
    message: String,
    place: Option<Place>,
    help: Option<String>,
}

#[derive(Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
}

/// A stretch of a file.
#[derive(Clone, Debug)]
pub struct Place {
    pub source: Arc<Source>,
    pub span: Range<usize>,
}

impl Place {
    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::new(message).at(self)
    }
}

impl Error {
    /// An error with this cause.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), place: None, help: None }
    }

    /// Sets the place, unless there is one.
    pub(crate) fn at(mut self, place: &Place) -> Self {
        self.place.get_or_insert_with(|| place.clone());
        self
    }

    /// Adds what to do about it.
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    pub(crate) fn reworded(self, message: String) -> Self {
        Self { message, ..self }
    }

    /// The cause alone, in one line.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut group = Group::with_title(Level::ERROR.primary_title(&self.message));
        if let Some(Place { source, span }) = &self.place {
            let span = source.text.floor_char_boundary(span.start)..source.text.ceil_char_boundary(span.end);
            group = group.element(
                Snippet::source(&source.text).path(&source.name).annotation(AnnotationKind::Primary.span(span)),
            );
        }
        let group = group.elements(self.help.iter().map(|help| Level::HELP.message(help)));
        formatter.write_str(&Renderer::plain().render(&[group]))
    }
}

impl std::error::Error for Error {}

/// The nearest known name, or else all of them.
pub fn suggestion<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let distance = |name: &str| strsim::damerau_levenshtein(&typed.to_lowercase(), &name.to_lowercase());
    let near = |name: &&&str| typed.len() < 100 && distance(name) <= typed.chars().count().max(2) / 3;
    match known.iter().filter(near).min_by_key(|name| distance(name)) {
        Some(name) => format!("did you mean `{name}`?"),
        None if known.is_empty() => "there are none to choose from here".into(),
        None => format!("the choices here are {}", quoted(known)),
    }
}

pub fn quoted(names: impl IntoIterator<Item = impl fmt::Display>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).join(", ")
}
