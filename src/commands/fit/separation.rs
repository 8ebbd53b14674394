//! Names what in the data leaves a likelihood with no maximum.

use itertools::Itertools;

use super::noise::Rows;
use crate::expr::{Expr, Name};
use crate::format::significant;
use crate::model::{Draw, Family};
use crate::numeric::Interval;

/// A row of these kinds is fitted ever better as its law moves off without end.
struct Extremes {
    /// For each row, 1 or −1 if it is of such a kind, and else 0.
    sides: Vec<f64>,
    /// What the rows of the sides −1 and 1 have in common.
    words: [String; 2],
}

/// For a likelihood that was found to have no maximum inside the parameter space.
pub fn cause(rows: &Rows, parameters: &[Name], is_endless: bool) -> Option<String> {
    let covariates = rows.equation.covariates_in_law();
    let all = extremes(rows);
    let certain =
        |own: &Extremes| own.throughout().or_else(|| covariates.iter().find_map(|name| own.split_by(rows, *name)));
    let likely = || {
        let own =
            all.iter().find(|own| is_endless && covariates.len() > 1 && own.sides.iter().any(|side| *side != 0.0))?;
        Some(format!(
            "the likely cause is separation: some combination of the covariates sets apart rows where {}",
            own.words[usize::from(!own.sides.contains(&-1.0))]
        ))
    };
    let is_spread_fitted = |draw: &Draw| draw.family == Family::NegativeBinomial && draw.shapes[0].has_any(parameters);
    let like_poisson = || {
        (is_endless && rows.equation.draws.iter().any(is_spread_fitted))
            .then(|| "the size may be infinite, if the counts vary no more than those of `poisson` do".into())
    };
    all.iter().find_map(certain).or_else(like_poisson).or_else(likely)
}

/// Says so if every row is of one extreme kind.
pub fn sameness(rows: &Rows) -> Option<String> {
    extremes(rows).iter().find_map(Extremes::throughout).filter(|_| rows.equation.responses().len() == 1)
}

fn extremes(rows: &Rows) -> Vec<Extremes> {
    let censored = rows.equation.censors.iter().map(|censor| {
        let side = (-Expr::sym(censor.status) + 1) * if censor.is_above { 1 } else { -1 };
        Extremes { sides: rows.values(&[side]), words: [(); 2].map(|()| format!("`{}` is censored", censor.column)) }
    });
    let counts = rows.equation.system.columns.iter().filter_map(|column| {
        let (name, draw) = (column.name, column.draw.as_ref().filter(|draw| draw.is_discrete())?);
        let [_, most] = draw.ends();
        let full = match draw.family {
            Family::Binomial if most.is_one() => "1",
            _ => "as large as its size",
        };
        let pairs = rows.values(&[name.into(), most]).into_iter().tuples();
        let sides = pairs.map(|(count, most)| f64::from(count == most) - f64::from(count == 0.0)).collect();
        Some(Extremes { sides, words: ["0", full].map(|value| format!("`{name}` is {value}")) })
    });
    censored.chain(counts).collect()
}

impl Extremes {
    fn throughout(&self) -> Option<String> {
        let side = self.sides.iter().all_equal_value().ok().filter(|side| **side != 0.0)?;
        Some(format!("{} in every row", self.words[usize::from(*side > 0.0)]))
    }

    /// Whether one value of the covariate has the two kinds on its two sides, and all other rows on it.
    fn split_by(&self, rows: &Rows, covariate: Name) -> Option<String> {
        let values = rows.values(&[covariate.into()]);
        let span = |sides: &[f64]| {
            let own = values.iter().zip(&self.sides).filter(|(_, side)| sides.contains(side));
            own.map(|(value, _)| Interval::at(*value)).reduce(Interval::hull)
        };
        [-1.0, 1.0].into_iter().find_map(|side: f64| {
            // The rows of this side lie below all the others, which lie below those of the opposite side.
            let (lower, upper) = (span(&[side, 0.0])?, span(&[-side, 0.0])?);
            let clause = |side: f64, word: &str, mark: f64| {
                format!(
                    "{} wherever {covariate} is {word} {}",
                    self.words[usize::from(side > 0.0)],
                    significant(mark, 12)
                )
            };
            let below = (lower.low < upper.low).then(|| clause(side, "below", upper.low));
            let above = (upper.high > lower.high).then(|| clause(-side, "above", lower.high));
            let clauses = below.into_iter().chain(above).join(", and ");
            (lower.high <= upper.low && !clauses.is_empty()).then(|| format!("there is separation: {clauses}"))
        })
    }
}
