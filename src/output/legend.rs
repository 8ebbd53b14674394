//! The legend under a chart.

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::chart::{Area, Drawn, FONT, GAP, PX, colour, draw_line, draw_marker, shade};
use super::one_line;

const MAX_LETTERS: usize = 40;
/// The height of a row, the width of a key, and about that of a letter.
const ROW: i32 = 24 * PX;
const KEY: i32 = 40 * PX;
const LETTER: i32 = 8 * PX;

pub enum Key {
    Colour(usize),
    /// For patterned panels, with whether they have markers.
    Pattern(usize, bool),
    Shade(f64),
    Gap,
}

/// Rows of entries, each of which is centred.
pub struct Legend<'a> {
    rows: Vec<Vec<(&'a Key, String)>>,
    width: i32,
}

fn width_of((_, label): &(&Key, String)) -> i32 {
    KEY + LETTER * (label.chars().count() as i32 + 3)
}

impl<'a> Legend<'a> {
    pub fn new(entries: &'a [(Key, String)], width: u32) -> Self {
        let mut legend = Self { rows: Vec::new(), width: width as i32 };
        for (key, label) in entries {
            let letters = one_line(label).chars().take(MAX_LETTERS).collect::<String>();
            let entry = (key, letters + if label.chars().count() > MAX_LETTERS { "…" } else { "" });
            match legend.rows.last_mut() {
                Some(row) if row.iter().chain([&entry]).map(width_of).sum::<i32>() <= legend.width => row.push(entry),
                _ => legend.rows.push(vec![entry]),
            }
        }
        legend
    }

    pub fn height(&self) -> u32 {
        (ROW * self.rows.len() as i32 + 4 * PX) as u32
    }

    pub fn draw(&self, area: &Area) -> Drawn {
        for (row, y) in self.rows.iter().zip((0..).map(|row| ROW / 2 + row * ROW)) {
            let mut x = (self.width - row.iter().map(width_of).sum::<i32>()).max(0) / 2 + LETTER;
            for entry @ (key, label) in row {
                let (ends, half) = (vec![(x, y), (x + KEY - 6 * PX, y)], ROW / 3);
                let swatch =
                    |fill: RGBColor| Rectangle::new([(x, y - half), (x + KEY - 6 * PX, y + half)], fill.filled());
                match key {
                    Key::Colour(index) => draw_line(area, ends, 0, colour(*index))?,
                    Key::Pattern(index, _) => draw_line(area, ends, *index, colour(*index))?,
                    Key::Shade(level) => area.draw(&swatch(shade(*level)))?,
                    Key::Gap => area.draw(&swatch(GAP))?,
                }
                if let Key::Pattern(index, true) = key {
                    draw_marker(area, (x + KEY / 2 - 3 * PX, y), *index, colour(*index))?;
                }
                let style = TextStyle::from((FONT, 18 * PX)).pos(Pos::new(HPos::Left, VPos::Center));
                area.draw(&Text::new(label.clone(), (x + KEY, y), style))?;
                x += width_of(entry);
            }
        }
        Ok(())
    }
}
