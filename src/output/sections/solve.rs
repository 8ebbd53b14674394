//! The sections of `solve`.

use itertools::Itertools;

use super::cells::{pivot, text};
use super::standing::{formula_groups, standing_blocks};
use super::with_interest;
use crate::expr::Latex;
use crate::output::blocks::{Block, labelled};
use crate::report::{Coordinates, Formula, Quantity, Report, Standing, agree, describe};

/// A longer η stands beneath its equation, and not in it.
const MAX_INLINE: usize = 40;

impl Report {
    pub(super) fn solution_blocks(&self) -> Vec<Block<'_>> {
        let of = |kinds: &'static [Quantity]| self.formulas.iter().filter(|formula| kinds.contains(&formula.quantity));
        let (places, is_several) = (self.places(), self.inputs.at.len() > 1);
        let section = |standings: Vec<&Standing>| {
            let standing = standings[0];
            let is_member = !self.inputs.candidates.contains(&standing.candidate);
            let owner = with_interest(if is_member { "One member" } else { &standing.candidate }, &standing.parameter);
            let formulas = of(&[Quantity::Weight, Quantity::Delta1, Quantity::Delta2])
                .filter(|formula| formula.parameter.is_none() || formula.parameter == standing.parameter);
            standing_blocks(&owner, &standings).into_iter().chain(formula_groups(formulas))
        };
        let table = pivot(
            &[vec!["interest"], places.parameters()].concat(),
            self.results.iter().filter(|row| row.theta.is_some()),
            |row| [vec![text(row.parameter.as_ref().filter(|_| is_several))], places.point(row)].concat(),
            |row| vec![(row.quantity.label(), row.plain())],
        );
        itertools::chain!(
            self.definition_blocks(),
            self.equation_blocks(),
            [Block::Heading(format!("Solving {}", self.inputs.candidates.join(", ")))],
            self.notes.iter().map(|note| Block::Text(format!("{note}."))),
            formula_groups(of(&[Quantity::Condition, Quantity::WeightRatio])),
            self.standings().into_iter().flat_map(section),
            [table.captioned("terms", "The terms of the coverage expansion")],
        )
        .collect()
    }

    /// The matching equation of each interest that has its η.
    pub(super) fn equation_blocks(&self) -> Vec<Block<'_>> {
        let etas = || self.formulas.iter().filter(|formula| formula.quantity == Quantity::Eta);
        let is_long = |eta: &&Formula| eta.expr.len() > MAX_INLINE || !eta.closed_form;
        let section = |(interest, point): (&Option<String>, &Coordinates)| {
            let own = |name: &String| {
                etas().find(|eta| {
                    eta.parameter == *interest && eta.name.as_ref() == Some(name) && agree(&eta.point, point)
                })
            };
            let place = if point.is_empty() { String::new() } else { format!(" at {}", describe(point)) };
            let term = |name: &String| {
                let symbol = Latex::PORTABLE.symbol(name);
                let (text, latex) = match own(name).filter(|eta| !is_long(eta)) {
                    Some(eta) if eta.expr == "0" => return None,
                    Some(eta) if !eta.expr.contains([' ', '-']) => (eta.expr.clone(), eta.latex.clone()),
                    Some(eta) => (format!("({})", eta.expr), format!("\\left({}\\right)", eta.latex)),
                    None => (labelled(Quantity::Eta, &Some(name.clone())), format!("\\eta^{{{symbol}}}")),
                };
                let latex = format!("\\frac{{\\partial}}{{\\partial {symbol}}}\\left[J \\cdot {latex}\\right]");
                Some((format!("∂/∂{name} [J*{text}]"), latex))
            };
            let (text, latex): (Vec<_>, Vec<_>) = self.inputs.at.keys().filter_map(term).unzip();
            [
                Block::Heading(with_interest(&format!("The matching equation{place}"), interest)),
                Block::Text(
                    "Δ1 = 0 where the prior or the limit Jacobian J, with the true values held, satisfies:".into(),
                ),
                Block::Equation {
                    key: interest.iter().cloned().chain(["matching".into()]).collect(),
                    text: text.join(" + ") + " = 0",
                    latex,
                },
                Block::Formulas(self.inputs.at.keys().filter_map(own).filter(is_long).collect()),
            ]
        };
        // If one η varies with the swept constants, each of their values has an equation.
        let is_whole = |eta: &&Formula| {
            !eta.point.is_empty() || etas().all(|other| other.parameter != eta.parameter || other.point.is_empty())
        };
        let equations = etas().filter(is_whole).map(|eta| (&eta.parameter, &eta.point));
        equations.unique_by(|(interest, point)| (*interest, describe(point))).flat_map(section).collect()
    }
}
