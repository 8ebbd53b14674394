//! Reports over many points: the parts of a sweep joined, and the rows of points with no answer.

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use super::{Command, Coordinates, Formula, Quantity, Record, Refusal, Report, Status};
use crate::format::significant;
use crate::verdict::Verdict;

/// Constants that an interruption left untried get a note, but no rows.
pub const INTERRUPTED: &str = "the run was interrupted before it came to this";
/// A note names at most this many points.
const LISTED: usize = 6;

/// As `mu = 1, q = 2`.
pub fn describe(point: &Coordinates) -> String {
    point.iter().map(|(name, value)| format!("{name} = {}", significant(*value, 15))).join(", ")
}

/// As `q = 1, 2, 3`, or `a = 1, b = 2; a = 1, b = 3`.
pub fn describe_all(points: &[&Coordinates]) -> String {
    let shown = points.iter().take(LISTED);
    let list = match points.iter().flat_map(|point| point.keys()).all_equal_value() {
        Ok(name) => format!("{name} = {}", shown.map(|point| significant(point[0], 15)).join(", ")),
        Err(_) => shown.map(|point| describe(point)).join("; "),
    };
    if points.len() > LISTED { format!("{list} and {} more", points.len() - LISTED) } else { list }
}

/// Whether two points have the same values for the names that they share.
pub fn agree(point: &Coordinates, other: &Coordinates) -> bool {
    point.iter().all(|(name, value)| other.get(name).is_none_or(|own| own == value))
}

/// One copy of each formula that all the parts share, and the others with their points.
fn joined_formulas<'a>(parts: impl Iterator<Item = (&'a Coordinates, &'a [Formula])>) -> Vec<Formula> {
    let (mut versions, mut count) = (IndexMap::<_, Vec<_>>::new(), 0);
    for (point, formulas) in parts {
        for own in formulas {
            versions.entry((own.quantity, &own.candidate, &own.parameter, &own.name)).or_default().push((point, own));
        }
        count += 1;
    }
    let join = |versions: Vec<(&Coordinates, &Formula)>| {
        let is_shared = versions.iter().map(|(_, own)| &own.tree).all_equal()
            && versions.iter().map(|(point, _)| point).dedup().count() == count;
        let at = |(point, own): (&Coordinates, &Formula)| Formula { point: point.clone(), ..own.clone() };
        if is_shared { vec![versions[0].1.clone()] } else { versions.into_iter().map(at).collect() }
    };
    versions.into_values().flat_map(join).collect()
}

impl Report {
    /// The parts of a sweep as one. `refused` has the combinations that are not among them.
    pub(crate) fn joined(
        sweep: &IndexMap<String, Vec<f64>>,
        mut parts: Vec<(Coordinates, Self)>,
        refused: &[Refusal],
    ) -> Self {
        if sweep.is_empty() {
            return parts.swap_remove(0).1;
        }
        let mut notes = IndexMap::<&String, Vec<_>>::new();
        for (point, part) in &parts {
            part.notes.iter().unique().for_each(|note| notes.entry(note).or_default().push(point));
        }
        let note = |(note, points): (&String, Vec<_>)| match points.len() == parts.len() {
            true => note.clone(),
            false => format!("{note} (at {})", describe_all(&points)),
        };
        let mut whole = Self {
            results: Vec::new(),
            formulas: joined_formulas(parts.iter().map(|(point, part)| (point, &part.formulas[..]))),
            long_formulas: joined_formulas(parts.iter().map(|(point, part)| (point, &part.long_formulas[..]))),
            candidates: Vec::new(),
            comparisons: Vec::new(),
            notes: notes.into_iter().map(note).collect(),
            ..parts[0].1.clone()
        };
        let inputs = &mut whole.inputs;
        inputs.set.retain(|name, _| !sweep.contains_key(name));
        (inputs.sweep, inputs.refused, inputs.points) = (sweep.clone(), refused.to_vec(), Vec::new());
        inputs.interests.values_mut().for_each(Vec::clear);
        parts.into_iter().for_each(|(point, part)| whole.add_part(&point, part));
        whole
    }

    fn add_part(&mut self, point: &Coordinates, mut part: Self) {
        let points = itertools::chain!(
            part.results.iter_mut().map(|own| &mut own.point),
            part.candidates.iter_mut().map(|own| &mut own.point),
            part.comparisons.iter_mut().map(|own| &mut own.point),
            part.inputs.refused.iter_mut().map(|own| &mut own.point),
        );
        points.for_each(|own| own.extend(point.clone()));
        self.status = self.status.max(part.status);
        self.results.extend(part.results);
        self.candidates.extend(part.candidates);
        self.comparisons.extend(part.comparisons);
        self.positive.retain(|name| part.positive.contains(name));
        point.keys().for_each(|name| self.laws.widen(name.into(), &part.laws));

        let (inputs, own) = (&mut self.inputs, part.inputs);
        inputs.candidates = inputs.candidates.drain(..).chain(own.candidates).unique().collect();
        for (values, more) in inputs.at.values_mut().zip(own.at.into_values()) {
            *values = values.drain(..).chain(more).unique_by(|value| value.to_bits()).collect();
        }
        inputs.interests.values_mut().zip(own.interests.into_values()).for_each(|(all, more)| all.extend(more));
        inputs.points.extend(own.points);
        inputs.refused.extend(own.refused);
    }

    /// With a note on the points that have no answer, and for each the rows that the others have, with null values.
    pub(crate) fn with_refusals(mut self) -> Self {
        if self.inputs.refused.is_empty() {
            return self;
        }
        let mut by_reason = IndexMap::<_, Vec<_>>::new();
        self.inputs.refused.iter().for_each(|own| by_reason.entry(&own.reason).or_default().push(&own.point));
        let note = |(reason, points): (_, Vec<_>)| format!("there is no answer at {}: {reason}", describe_all(&points));
        self.notes.extend(by_reason.into_iter().map(note));
        self.status = self.status.max(Status::Inconclusive);

        let blanks = self.blank_rows();
        self.results.extend(blanks);
        let inputs = &self.inputs;
        let order = |row: &Record| {
            let swept = inputs.sweep.iter().filter_map(|(name, all)| Some((row.point.get(name)?, all)));
            let places = swept.map(|(value, all)| all.iter().position(|own| own == value));
            (places.collect_vec(), row.point.values().copied().map(rank).collect_vec())
        };
        self.results.sort_by_cached_key(order);
        self
    }

    fn blank_rows(&self) -> Vec<Record> {
        use Quantity::{AtBoundary, Failures, Uncalibrated, Unknown};
        let bits = |point: &Coordinates| point.values().map(|value| value.to_bits()).collect_vec();
        let (is_fit, is_check) = (self.command == Command::Fit, self.command == Command::Check);
        let size = |row: &Record| row.n.filter(|_| !is_check || row.quantity == Quantity::Uniformity);
        let kinds =
            self.results.iter().filter(|row| !matches!(row.quantity, Failures | AtBoundary | Uncalibrated | Unknown));
        let kinds = kinds.unique_by(|row| {
            let numbers = [row.level, row.theta.filter(|_| is_fit)].map(|number| number.map(f64::to_bits));
            (row.quantity, &row.candidate, &row.parameter, &row.name, size(row), numbers)
        });
        let kinds = kinds.collect_vec();
        let parameters = |point: &Coordinates| -> Coordinates {
            point.clone().into_iter().filter(|(name, _)| self.inputs.at.contains_key(name)).collect()
        };
        let answered: IndexSet<_> = self.results.iter().map(|row| bits(&row.point)).collect();
        let known = self.results.iter().map(|row| &row.point).chain(self.inputs.refused.iter().map(|own| &own.point));
        let studied = known.map(parameters).filter(|point| point.is_empty() == is_fit).unique_by(bits).collect_vec();

        let mut rows = Vec::new();
        for Refusal { point, reason } in self.inputs.refused.iter().filter(|own| own.reason != INTERRUPTED) {
            // A combination of constants stands for every point that is studied with it.
            let whole = |own: &Coordinates| own.clone().into_iter().chain(point.clone()).collect::<Coordinates>();
            let points = studied.iter().filter(|own| agree(own, point)).map(whole);
            for (point, kind) in itertools::iproduct!(points.filter(|own| !answered.contains(&bits(own))), &kinds) {
                let interest = kind.parameter.as_deref().unwrap_or(self.parameter());
                let theta = if is_fit { kind.theta } else { kind.theta.and(point.get(interest).copied()) };
                rows.push(Record {
                    n: size(kind),
                    level: kind.level,
                    verdict: is_check.then_some(Verdict::Inconclusive),
                    parameter: kind.parameter.clone(),
                    name: kind.name.clone(),
                    reason: Some(reason.clone()),
                    point,
                    ..Record::new(kind.quantity, kind.candidate.as_deref(), theta, f64::NAN)
                });
            }
        }
        rows
    }
}

/// An integer that rises with the number.
fn rank(value: f64) -> i64 {
    let size = value.abs().to_bits() as i64;
    if value < 0.0 { -size } else { size }
}
