//! The size of a matrix of slopes that has a column for each of several parameters.

use itertools::Itertools;

use super::{Equation, Frame};
use crate::algebra::Domain;
use crate::expr::{Expr, Name, Separator};
use crate::spec::Norm;

/// The sum of the |minors|, or √det GᵀG, of the matrix G in which each observation has these rows.
#[derive(Clone, PartialEq)]
pub struct Volume {
    pub rows: Vec<Vec<Expr>>,
    pub norm: Norm,
}

impl Volume {
    pub fn map(&self, change: impl Fn(&Expr) -> Expr) -> Self {
        Self { rows: self.rows.iter().map(|row| row.iter().map(&change).collect()).collect(), norm: self.norm }
    }

    pub fn has_any(&self, names: &[Name]) -> bool {
        self.rows.iter().flatten().any(|entry| entry.has_any(names))
    }

    /// Up to a factor free of θ, as a plain expression times the volume that is left, if any is.
    pub(super) fn split(self, equation: &Equation, frame: &Frame, domain: &Domain) -> (Expr, Option<Self>) {
        let parameters = frame.parameter_names();
        let by_levels = || self.at_levels(equation, domain)?.common_determinant(equation, frame, domain);
        if equation.of_statistics {
            return (self.written_out(domain), None);
        } else if let Some(determinant) = self.common_determinant(equation, frame, domain).or_else(by_levels) {
            return (determinant.split_factors(|factor| factor.has_any(&parameters)).0.abs(), None);
        }
        // A factor that can vanish stays, or the rest would have a pole.
        let common = |column: usize| {
            let entries = self.rows.iter().map(|row| &row[column]).filter(|entry| !entry.is_zero()).collect_vec();
            let is_shared = |factor: &Expr| {
                factor.has_any(&parameters)
                    && !factor.has_any(&equation.columns)
                    && domain.sign(&factor.base_and_exponent().0).is_some()
                    && entries.iter().all(|entry| entry.factors().contains(factor))
            };
            entries.first().map_or(1.into(), |entry| entry.split_factors(is_shared).0)
        };
        let factors = (0..parameters.len()).map(common).collect_vec();
        let rest = |row: &Vec<Expr>| row.iter().zip(&factors).map(|(entry, factor)| entry / factor).collect();
        let volume = Self { rows: self.rows.iter().map(rest).collect(), norm: self.norm };
        (factors.into_iter().product::<Expr>().abs(), Some(volume).filter(|volume| volume.has_any(&parameters)))
    }

    /// Whether it is free of the data only because the covariates take just the values that they have.
    pub fn rests_on_levels(&self, equation: &Equation, frame: &Frame, domain: &Domain) -> bool {
        let is_common = |volume: &Self| volume.common_determinant(equation, frame, domain).is_some();
        !is_common(self) && self.at_levels(equation, domain).as_ref().is_some_and(is_common)
    }

    /// The rows for each combination of the covariates that only tell a few groups apart.
    fn at_levels(&self, equation: &Equation, domain: &Domain) -> Option<Self> {
        const MAX_LEVELS: usize = 12;
        let table = &equation.design.table;
        let is_factor = |name: &Name| self.has_any(&[*name]) && table.distinct(|own| own == *name).len() <= MAX_LEVELS;
        let factors = table.names.iter().copied().filter(is_factor).collect_vec();
        let groups = table.distinct(|name| factors.contains(&name));
        let rows = |(row, _): &(usize, usize)| {
            let levels = table.exact(*row).into_iter().filter(|(name, _)| factors.contains(name)).collect_vec();
            self.map(|entry| domain.simplify(&entry.with_all(&levels))).rows
        };
        (!factors.is_empty() && (1..=2 * MAX_LEVELS).contains(&groups.len()))
            .then(|| Self { rows: groups.iter().flat_map(rows).collect(), norm: self.norm })
    }

    /// For just these rows.
    fn written_out(&self, domain: &Domain) -> Expr {
        let choices = self.rows.iter().cloned().combinations(self.rows[0].len());
        let minors = choices.map(|rows| domain.simplify(&Expr::determinant(&rows)));
        match self.norm {
            Norm::Linf => minors.map(|minor| minor.abs()).sum(),
            Norm::L2 => minors.map(|minor| minor.pow(2)).sum::<Expr>().sqrt(),
        }
    }

    /// det B, if G = A(x)·B(θ). Each row is a sum of functions of the data times vectors in θ, and column
    /// operations then take those vectors to constants.
    fn common_determinant(&self, equation: &Equation, frame: &Frame, domain: &Domain) -> Option<Expr> {
        let (parameters, columns) = (frame.parameter_names(), &equation.columns);
        let separator = Separator { data: columns, parameters: &parameters, anchor: &[] };
        let mut vectors = indexmap::IndexMap::<(usize, Expr), Vec<Expr>>::new();
        for (row, column) in itertools::iproduct!(0..self.rows.len(), 0..parameters.len()) {
            for (data, factor) in separator.separate(&self.rows[row][column])? {
                for (part, number) in data.expand_in(columns, 100)? {
                    let entry = &mut vectors.entry((row, part)).or_insert(vec![0.into(); parameters.len()])[column];
                    *entry = domain.simplify(&(&*entry + number * &factor));
                }
            }
        }
        let (mut vectors, somewhere) = (vectors.into_values().collect_vec(), frame.values_at(frame.probes().first()?));
        let mut determinant = Expr::int(1);
        for column in 0..parameters.len() {
            let usable = vectors.iter().filter(|vector| vector[column].value(&somewhere).is_normal());
            let lead = usable.min_by_key(|vector| vector.iter().map(Expr::size).sum::<usize>())?.clone();
            for vector in vectors.iter_mut().filter(|vector| !vector[column].is_zero()) {
                let share = domain.simplify(&(&vector[column] / &lead[column]));
                vector
                    .iter_mut()
                    .zip(&lead)
                    .for_each(|(entry, own)| *entry = domain.simplify(&(&*entry - &share * own)));
                vector[column] = share;
            }
            determinant = determinant * &lead[column];
        }
        vectors.iter().flatten().all(|entry| !entry.has_any(&parameters)).then(|| domain.simplify(&determinant))
    }
}
