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
    /// The study's points that it is about, if the others may still have an answer.
    pub(crate) points: Vec<Vec<f64>>,
}

/// Where in a file an [`Error`] lies.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Location {
    /// The file's path, or the name that its text was given.
    pub file: String,
    /// From 1.
    pub line: usize,
    /// In characters, from 1.
    pub column: usize,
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
        Self { message: message.into(), place: None, help: None, points: Vec::new() }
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

    /// Says whose fault it is, such as an option's.
    pub fn within(self, subject: &str) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }

    /// The cause alone, in one line.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// What to do about it, if that is known.
    pub fn remedy(&self) -> Option<&str> {
        self.help.as_deref()
    }

    /// Where it starts, if it lies in a file.
    pub fn location(&self) -> Option<Location> {
        let Place { source, span } = self.place.as_ref()?;
        let before = &source.text[..source.text.floor_char_boundary(span.start)];
        let column = before.chars().rev().take_while(|letter| *letter != '\n').count() + 1;
        Some(Location { file: source.name.clone(), line: before.matches('\n').count() + 1, column })
    }

    /// For a caller who has options in place of flags: `--drop-missing` becomes `drop_missing`.
    pub fn without_flags(self) -> Self {
        Self { message: without_flags(&self.message), help: self.help.as_deref().map(without_flags), ..self }
    }

    pub(crate) fn of_points<'a>(self, points: impl IntoIterator<Item = &'a Vec<f64>>) -> Self {
        Self { points: points.into_iter().cloned().collect(), ..self }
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

/// A user's own text stands in backquotes or within a word, and is left as it is.
fn without_flags(text: &str) -> String {
    let mut is_quoted = false;
    let reword = |word: &str| {
        let flag = word.strip_prefix("--").filter(|_| !is_quoted).unwrap_or_default();
        let (name, rest) =
            flag.split_at(flag.find(|own: char| !own.is_ascii_lowercase() && own != '-').unwrap_or(flag.len()));
        is_quoted ^= word.matches('`').count() % 2 == 1;
        let is_flag = name.starts_with(char::is_lowercase) && ["", ":", ",", ";"].contains(&rest);
        if is_flag { format!("`{}`{rest}", name.replace('-', "_")) } else { word.into() }
    };
    text.split(' ').map(reword).join(" ")
}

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
