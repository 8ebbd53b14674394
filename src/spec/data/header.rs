//! Tells a data file's title, its header and its observations apart.

use itertools::Itertools;

use super::UNREADABLE;
use super::number::{is_number, is_number_like, resembles_number};
use super::rows::Line;

/// The first lines of a file, by their part.
pub struct Head<'a> {
    pub title: &'a [Line],
    pub header: Option<&'a Line>,
    /// Whether the header has every heading that was asked for.
    pub is_named: bool,
    /// At least one.
    pub rows: &'a [Line],
}

impl<'a> Head<'a> {
    /// None if there are no observations.
    pub fn find(lines: &'a [Line], asked: &[&str]) -> Option<Self> {
        let named =
            lines.iter().position(|line| asked.iter().all(|name| !is_number(name) && !line.headed(name).is_empty()));
        let first = named.map(|header| header + 1).or_else(|| first_observation(lines))?;
        let (above, rows) = lines.split_at(first);
        let title = &above[..first.saturating_sub(1)];
        (!rows.is_empty()).then_some(Self { title, header: above.last(), is_named: named.is_some(), rows })
    }
}

/// The data start where a row is all numbers, or has its numbers where the next has.
fn first_observation(lines: &[Line]) -> Option<usize> {
    let starts_data = |index: &usize| {
        let (line, next) = (&lines[*index], lines.get(index + 1));
        let is_like_next = next.is_none_or(|next| {
            line.numeric().iter().all(|cell| next.numeric().contains(cell)) && line.width() == next.width()
        });
        !line.numeric().is_empty()
            && (is_like_next || line.cells.iter().all(|cell| cell.is_empty() || is_number_like(cell)))
    };
    let first = (0..lines.len()).find(starts_data)?;
    // A row above the data that resembles a number is a bad observation, not a header.
    let is_slip = |line: &&Line| {
        let resembles = |cell: &usize| line.cells.get(*cell).is_some_and(|cell| resembles_number(cell));
        line.cells.len() >= lines[first].width() && (line.cells == [""] || lines[first].numeric().iter().any(resembles))
    };
    Some(first - lines[..first].iter().rev().take_while(is_slip).count())
}

/// A heading without its letter case, a comment sign before it, or a unit after it.
fn bare(heading: &str) -> String {
    heading.trim_start_matches('#').split(['(', '[']).next().unwrap_or("").trim().to_lowercase()
}

/// The headings that are this name, or else those that are but for their case or a unit.
pub fn headed(headings: &[String], name: &str) -> Vec<usize> {
    let exact = headings.iter().positions(|own| own == name).collect_vec();
    if exact.is_empty() {
        headings.iter().positions(|own| !own.is_empty() && bare(own) == name.to_lowercase()).collect()
    } else {
        exact
    }
}

impl Line {
    fn numeric(&self) -> Vec<usize> {
        self.cells.iter().positions(|cell| is_number_like(cell)).collect()
    }

    /// Whether this line may be the header, and `next` a bad observation, judging by this cell of each.
    /// Several words are a title only if a comment sign or an empty line sets them apart.
    pub fn may_head(&self, next: &Line, cell: usize, text: &str) -> bool {
        let words = |line: &Line| {
            line.cells.get(cell).map_or(Vec::new(), |cell| bare(cell).split_whitespace().map(is_number).collect())
        };
        let is_apart = self.cells[0].starts_with('#') || text[self.span.end..next.span.start].matches('\n').count() > 1;
        !self.cells[0].starts_with("sep=")
            && self.width() >= next.width()
            && (words(self).len() == 1 || words(next).contains(&true) || !(is_apart || words(self).is_empty()))
    }

    /// Whether some heading might be `name`, but for its bytes that are not UTF-8.
    pub fn garbles(&self, name: &str) -> bool {
        let mut garbled = self.cells.iter().filter(|cell| cell.contains(UNREADABLE));
        garbled.any(|cell| !name.is_ascii() || bare(&cell.replace(UNREADABLE, "")) == name.to_lowercase())
    }

    /// The cells with this heading: exactly if any is, and else loosely.
    pub fn headed(&self, name: &str) -> Vec<usize> {
        headed(&self.cells, name)
    }
}
