//! The values of options, as they are typed: lists and ranges of numbers, counts, and choices.
//!
//! ```text
//! list = item { "," item } [ "," ]
//! item = number | number ":" number [ ":" number ]      from, to, and a step of 1 unless given
//! ```
//!
//! A number may be an expression for one. A range is stepped in exact arithmetic, so `0:1:0.1` holds 0.3 and 1.

use itertools::Itertools;

use crate::error::{Error, Result, suggestion};
use crate::expr::{self, Expr, Values};

const MAX_VALUES: usize = 1000;

/// The parts between the commas that lie outside all brackets.
fn items(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |letter: char| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        letter == ',' && depth == 0
    };
    text.split(is_separator).collect()
}

/// Whether it is written as several values, even if it comes to one.
pub fn is_list(text: &str) -> bool {
    text.contains(':') || items(text).len() > 1
}

pub fn value_of(number: &Expr) -> f64 {
    number.value(&Values::new())
}

fn number(text: &str) -> Result<Expr> {
    let number = expr::parse(text).ok().map(|parsed| parsed.expr).filter(|number| value_of(number).is_finite());
    number.ok_or_else(|| Error::new(format!("`{}` is not a finite number", text.trim())))
}

fn too_many() -> Error {
    Error::new(format!("there are more values than the limit of {MAX_VALUES}")).help("use a larger step")
}

fn range(text: &str, from: &Expr, to: &Expr, step: &Expr) -> Result<Vec<Expr>> {
    let steps = if step.is_zero() { f64::NAN } else { value_of(&((to - from) / step)) + 1e-12 };
    if steps >= MAX_VALUES as f64 {
        return Err(too_many());
    } else if from != to && (steps < 1.0 || steps.is_nan()) {
        return Err(Error::new(format!(
            "the step of the range `{}` does not lead from its start to its end",
            text.trim()
        ))
        .help("write a range as FROM:TO:STEP, such as 0.5:1.5:0.25"));
    }
    Ok((0..=steps as i64).map(|count| from + step * count).collect())
}

/// Each value once, held exactly, in the order given.
pub fn exact_values(text: &str) -> Result<Vec<Expr>> {
    if text.trim().is_empty() {
        return Err(Error::new("there are no values"));
    }
    let mut values = Vec::new();
    for item in items(text.trim_end().strip_suffix(',').unwrap_or(text)) {
        match &item.split(':').map(number).collect::<Result<Vec<_>>>()?[..] {
            [only] => values.push(only.clone()),
            [from, to] => values.extend(range(item, from, to, &1.into())?),
            [from, to, step] => values.extend(range(item, from, to, step)?),
            _ => return Err(Error::new(format!("`{item}` is not a range")).help("write FROM:TO:STEP")),
        }
        if values.len() > MAX_VALUES {
            return Err(too_many());
        }
    }
    Ok(values.into_iter().unique_by(|number| value_of(number).to_bits()).collect())
}

/// The same for a name that is set.
pub fn values_set(name: &str, text: &str) -> Result<Vec<Expr>> {
    exact_values(text).map_err(|error| error.within(&format!("--set {name}")))
}

/// Reads a list of numbers and ranges, such as `0.1,1/3,0.5:1.5:0.25`. A range is from, to and step, with both ends.
pub fn parse_values(text: &str) -> Result<Vec<f64>> {
    Ok(exact_values(text)?.iter().map(value_of).collect())
}

/// Reads a list of shares, each such as `0.95` or `95%`.
pub fn parse_shares(text: &str) -> Result<Vec<f64>> {
    parse_values(&text.replace('%', "/100"))
}

/// Reads a list of whole numbers from 1 and of their ranges, such as `5,10:50:10,1e3,10_000`.
pub fn parse_counts(text: &str) -> Result<Vec<u64>> {
    let count = |value: f64| match value.fract() == 0.0 && (1.0..1e18).contains(&value) {
        true => Ok(value as u64),
        false => Err(Error::new(format!("expected a whole number from 1, such as 100 or 1e6, but found {value}"))),
    };
    parse_values(&text.replace('_', ""))?.into_iter().map(count).collect()
}

/// Reads the name of a [`Measure`](crate::Measure) or a [`Decimal`](crate::Decimal).
pub fn parse_choice<T: clap::ValueEnum>(text: &str) -> Result<T> {
    T::from_str(text.trim(), true).map_err(|_| {
        let choices = T::value_variants().iter().filter_map(T::to_possible_value).collect_vec();
        Error::new(format!("`{text}` is not a choice")).help(suggestion(text, choices.iter().map(|own| own.get_name())))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_hold_their_decimals_and_their_end() {
        for (text, values) in [
            ("0:0.4:0.1", &[0.0, 0.1, 0.2, 0.3, 0.4][..]),
            ("−1, max(2, 3), 1/4,", &[-1.0, 3.0, 0.25]),
            ("3:1:-1,2,5:6", &[3.0, 2.0, 1.0, 5.0, 6.0]),
            ("0:1:0.4", &[0.0, 0.4, 0.8]),
            ("0:pi:pi/2", &[0.0, std::f64::consts::FRAC_PI_2, std::f64::consts::PI]),
            ("2:2:0", &[2.0]),
            ("1e-300,+.5,0.30000000000000004", &[1e-300, 0.5, 0.30000000000000004]),
        ] {
            assert_eq!(parse_values(text).unwrap(), values, "{text}");
        }
        assert_eq!(parse_shares("99.9%,0.5").unwrap(), [0.999, 0.5]);
        assert_eq!(parse_counts("1e3,10_000,2:6:2").unwrap(), [1000, 10_000, 2, 4, 6]);
    }

    #[test]
    fn what_is_no_list_is_refused_with_its_cause() {
        for (text, cause) in [
            ("0:1:1e-300", "limit"),
            ("1:600,601:1200", "limit"),
            ("0:0.1:1", "does not lead"),
            ("1:0:0.5", "does not lead"),
            ("0:1:0", "does not lead"),
            ("1:2:3:4", "not a range"),
            ("1,,2", "not a finite number"),
            ("0:inf:1", "`inf`"),
            ("nan", "`nan`"),
        ] {
            assert!(parse_values(text).unwrap_err().message().contains(cause), "{text}");
        }
    }
}
