//! The sections of `derive`.

use itertools::Itertools;

use super::cells::{pivot, text};
use super::standing::{formula_groups, standing_blocks};
use super::{TERMS, with_interest};
use crate::output::blocks::{Block, labelled};
use crate::report::{Formula, Quantity, Record, Report, Standing};

/// More points than this get a row each.
const MAX_COLUMNS: usize = 8;

impl Report {
    pub(in crate::output) fn formula_blocks(&self) -> Vec<Block<'_>> {
        self.definition_blocks().into_iter().chain(self.derivation_blocks()).collect()
    }

    /// The model's formulas, and then each candidate's for each interest.
    pub(in crate::output) fn derivation_blocks(&self) -> Vec<Block<'_>> {
        let is_of_model = |formula: &&Formula| formula.candidate.is_none() && formula.quantity != Quantity::Eta;
        let of_model = formula_groups(self.formulas.iter().filter(is_of_model));
        let section = |standings: Vec<&Standing>| {
            let standing = standings[0];
            // What holds for every interest goes with the first.
            let is_first = self.is_first_interest(&standing.parameter);
            let is_own = |formula: &&Formula| {
                formula.candidate.as_ref() == Some(&standing.candidate)
                    && (formula.parameter == standing.parameter || (formula.parameter.is_none() && is_first))
            };
            let owner = with_interest(&standing.candidate, &standing.parameter);
            standing_blocks(&owner, &standings).into_iter().chain(formula_groups(self.formulas.iter().filter(is_own)))
        };
        let sections = self.standings().into_iter().flat_map(section);
        of_model.into_iter().chain(self.equation_blocks()).chain(sections).collect()
    }

    pub(super) fn value_blocks(&self) -> Vec<Block<'_>> {
        let (places, cell) = (self.places(), |row: &Record| vec![(labelled(row.quantity, &row.name), row.plain())]);
        let is_variance = |quantity: Quantity| quantity == Quantity::InterestVariance;
        let of_model = self.results.iter().filter(|row| row.candidate.is_none() && !is_variance(row.quantity));
        // A large matrix gets a row for each entry.
        let is_large = of_model.clone().unique_by(|row| &row.name).count() > 4;
        let entry = |row: &Record| text(row.name.as_ref().filter(|_| is_large)).replace(',', ", ");
        let tables = [
            pivot(
                &[places.parameters(), vec!["entry"]].concat(),
                of_model,
                |row| [places.point(row), vec![entry(row)]].concat(),
                |row| if is_large { vec![(row.quantity.label(), row.plain())] } else { cell(row) },
            )
            .captioned("information", "The information in one observation"),
            pivot(
                &places.headings(),
                places.sorted(self.of(is_variance)),
                |row| places.labels(row),
                |row| vec![("true value".into(), places.truth(row)), (row.quantity.label(), row.plain())],
            )
            .captioned("variance", "The asymptotic variance of each interest, for one observation"),
            pivot(
                &places.headings(),
                places.sorted(self.of(|quantity| TERMS.contains(&quantity))),
                |row| places.labels(row),
                cell,
            )
            .captioned("terms", "The terms of the coverage expansion"),
        ];
        let heading = (!self.results.is_empty()).then(|| Block::Heading("Values".into()));
        heading.into_iter().chain(tables).chain(self.ranking_blocks()).collect()
    }

    pub(in crate::output) fn ranking_blocks(&self) -> Vec<Block<'_>> {
        let (places, sizes) = (self.places(), self.of(|quantity| quantity == Quantity::NNeeded).collect_vec());
        let owner = |row: &Record| (row.candidate.clone(), row.parameter.clone());
        let worst =
            sizes.iter().map(|row| (owner(row), row.value.unwrap_or(f64::MAX) as u64)).into_grouping_map().max();
        let rank = |row: &&Record| (places.order(&row.parameter, None), worst[&owner(row)]);
        let ranked = sizes.iter().copied().sorted_by_cached_key(rank);
        let size = |row: &Record| row.value.map_or("–".into(), |n| n.to_string());
        let table = if sizes.len() > MAX_COLUMNS * worst.len() {
            let labels = |row: &Record| [vec![text(row.parameter.as_ref())], places.point(row)].concat();
            let cell = |row: &Record| vec![(text(row.candidate.as_ref()), size(row))];
            pivot(&[vec!["interest"], places.parameters()].concat(), ranked, labels, cell)
        } else {
            let cell = |row: &Record| {
                let point = places.parameters().into_iter().zip(places.point(row));
                vec![(point.map(|(name, value)| format!("{name} = {value}")).join(", "), size(row))]
            };
            pivot(&places.headings()[..2], ranked, |row| places.labels(row)[..2].to_vec(), cell)
        };
        let heading = "The n from which one-sided 95% coverage is predicted within half a point, best first";
        if sizes.is_empty() { Vec::new() } else { vec![table.headed("n_needed", heading)] }
    }
}
