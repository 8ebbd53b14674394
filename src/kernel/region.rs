//! Claims for all points of a region: proved by bounds, refuted at a point, or seen at the points tried.

use std::collections::VecDeque;

use itertools::Itertools;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::{Bounds, Evaluator, Finding, Grounds, Landmarks, Wanted};
use crate::expr::{Expr, Func, Name, Node, Values};
use crate::format::significant;
use crate::numeric::Interval;

/// What bounds may spend on one claim.
const MAX_BOXES: usize = 600;
/// Derivatives sharpen the bounds of an expression up to this size.
const MAX_SHARPENED: usize = 300;
/// The points come in rounds of this many, from the ordinary ones outward.
const ROUND: usize = 16;

/// How many points a claim is tried at.
#[derive(Clone, Copy)]
struct Effort {
    probes: usize,
    around_marks: usize,
    /// Toward each end.
    steps: i32,
    decades_a_step: f64,
    /// Of each coordinate but the first.
    others: usize,
    /// Along each coordinate, with the others ever farther out.
    passes: usize,
    /// Around each landmark.
    scales: usize,
    /// The points that bounds leave open, and those of them that may turn out to have no value.
    precise: usize,
    lost: usize,
}

impl Effort {
    #[rustfmt::skip]
    fn for_one(expr: &Expr) -> Self {
        let is_nested = |part: &Expr| matches!(part.node(), Node::Bind(_, _, [body, ..]) if !body.is_closed_form());
        if !expr.is_costly() {
            Self { probes: 15, around_marks: 5, steps: 60, decades_a_step: 0.25, others: usize::MAX, passes: 3, scales: 12, precise: 160, lost: usize::MAX }
        } else if expr.find(is_nested).is_empty() && expr.rows_averaged() <= if expr.is_closed_form() { 2000 } else { 12 } {
            Self { probes: 15, around_marks: 1, steps: 6, decades_a_step: 1.0, others: usize::MAX, passes: 1, scales: 3, precise: 320, lost: 80 }
        } else {
            Self { probes: 7, around_marks: 1, steps: 2, decades_a_step: 2.0, others: 4, passes: 1, scales: 3, precise: 64, lost: 8 }
        }
    }
}

#[derive(Clone)]
pub struct Coordinate {
    pub name: Name,
    pub range: Interval,
    /// The values to try first.
    pub usual: Vec<f64>,
    pub is_whole: bool,
}

/// An open box, less the points where a condition is not positive. What was seen is told in the first coordinate.
#[derive(Clone)]
pub struct Region {
    pub coordinates: Vec<Coordinate>,
    pub known: Values,
    pub conditions: Vec<Expr>,
    /// Numbers near which something may happen.
    pub marks: Vec<f64>,
}

impl Coordinate {
    pub fn new(name: Name, range: Interval, usual: &[f64]) -> Self {
        Self { name, range, usual: usual.to_vec(), is_whole: false }
    }

    pub fn first(&self) -> f64 {
        let value = self.usual.first().copied().or(self.range.probes().next()).expect("there are probes");
        if self.is_whole { value.round() } else { value }
    }

    /// Values from the usual ones outward: all over the middle, at the marks, and on a logarithmic scale toward both ends.
    fn values(&self, marks: &[f64], effort: Effort) -> Vec<f64> {
        let (range, Effort { steps, decades_a_step, .. }) = (self.range, effort);
        let powers =
            (1..=steps).flat_map(|step| [step, -step]).map(|step| 10f64.powf(f64::from(step) * decades_a_step));
        let far = powers.flat_map(|power| match range == Interval::LINE {
            true => vec![power, -power],
            false => vec![range.point(power.ln()).0],
        });
        let around =
            |mark: &f64| [*mark, mark * 1.1, mark * 0.9, mark + 1.0, mark - 1.0].into_iter().take(effort.around_marks);
        let marks = marks.iter().flat_map(around).flat_map(|mark| [mark + 0.0, 0.0 - mark]);
        let probes = range.probes().take(effort.probes);
        let all = self.usual.iter().copied().chain(probes).chain(marks).chain(far);
        let all = all.map(|value| if self.is_whole { value.round() } else { value });
        all.filter(|value| range.contains(*value)).unique_by(|value| value.to_bits()).collect()
    }
}

impl Region {
    /// Whether the expression is at least 0 wherever it is defined.
    pub fn never_negative(&self, expr: &Expr) -> Finding {
        Search::new(self, expr).run()
    }

    /// The sign of the first value that is not 0.
    pub fn first_sign(&self, expr: &Expr) -> Option<i64> {
        let search = Search::new(self, expr);
        let sign = |point: &Vec<f64>| {
            search.value(point, true).filter(|value| *value != 0.0).map(|value| value.signum() as i64)
        };
        sign(&search.coordinates.iter().map(|own| own.first()).collect())
            .or_else(|| search.points().iter().take(Effort::for_one(expr).precise).find_map(sign))
    }

    /// The sign that the expression keeps, unless it takes both or neither was seen.
    pub fn sign(&self, expr: &Expr) -> Option<(i64, Grounds)> {
        let sign = self.first_sign(expr)?;
        Some((sign, self.never_negative(&(expr * sign)).grounds()?))
    }

    /// The points that a claim on this expression is tried at, with the known values.
    pub fn points(&self, expr: &Expr) -> Vec<Values> {
        let search = Search::new(self, expr);
        search.points().iter().filter(|point| search.is_inside(point)).map(|point| search.values(point)).collect()
    }
}

/// One claim, in the coordinates that matter to it.
struct Search<'a> {
    region: &'a Region,
    expr: &'a Expr,
    coordinates: Vec<&'a Coordinate>,
    bounds: Bounds,
    conditions: Vec<Bounds>,
    /// Where one of these is 0, the expression jumps, and its value there means nothing.
    jumps: Vec<Bounds>,
}

impl<'a> Search<'a> {
    fn new(region: &'a Region, expr: &'a Expr) -> Self {
        let matters = |(index, own): &(usize, &Coordinate)| *index == 0 || expr.has(own.name);
        let (coordinates, idle): (Vec<_>, Vec<_>) = region.coordinates.iter().enumerate().partition(matters);
        let [names, idle] = [&coordinates, &idle].map(|list| list.iter().map(|(_, own)| own.name).collect_vec());
        let bounds = |expr: &Expr| Bounds::new(expr, &names, &region.known);
        let jumps = expr
            .arguments_of(&[Func::Sign])
            .into_iter()
            .filter(|jump| jump.is_closed_form() && jump.names().iter().all(|name| expr.has(*name)));
        Self {
            region,
            expr,
            coordinates: coordinates.into_iter().map(|(_, own)| own).collect(),
            bounds: bounds(expr),
            conditions: region
                .conditions
                .iter()
                .filter(|own| own.has_any(&names) && !own.has_any(&idle))
                .map(bounds)
                .collect(),
            jumps: jumps.map(|jump| bounds(&jump)).collect(),
        }
    }

    fn values(&self, point: &[f64]) -> Values {
        self.region
            .known
            .clone()
            .into_iter()
            .chain(self.coordinates.iter().map(|own| own.name).zip(point.iter().copied()))
            .collect()
    }

    fn is_inside(&self, point: &[f64]) -> bool {
        let sides = point.iter().map(|x| Interval::at(*x)).collect_vec();
        self.coordinates.iter().zip(point).all(|(own, x)| own.range.contains(*x) && (!own.is_whole || x.fract() == 0.0))
            && self.conditions.iter().all(|condition| condition.over(&sides).low > 0.0)
            && self.jumps.iter().all(|jump| jump.over(&sides).abs().low > 0.0)
    }

    /// A value that has the right sign. Without `persists`, only where floating point settles it.
    fn value(&self, point: &[f64], persists: bool) -> Option<f64> {
        self.is_inside(point).then_some(())?;
        let enclosure = self.bounds.over(&point.iter().map(|x| Interval::at(*x)).collect_vec());
        if enclosure.low > 0.0 || (enclosure.low == 0.0 && !persists) {
            return Some(enclosure.low);
        }
        let exactly = || Evaluator::new(self.values(point)).estimate(self.expr, Wanted::SIGN).ok();
        let estimate = (persists || enclosure.high < 0.0).then(exactly)??;
        Some(if estimate.error < estimate.value.abs() { estimate.value } else { 0.0 })
    }

    /// Each coordinate runs through its values and its landmarks, with the others at their first values or at random.
    fn points(&self) -> Vec<Vec<f64>> {
        let effort = Effort::for_one(self.expr);
        let lists = self.coordinates.iter().map(|own| own.values(&self.region.marks, effort)).collect_vec();
        let mut generator = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(3);
        let mut points = Vec::new();
        let passes = if lists.len() > 1 { effort.passes } else { 1 };
        for (along, pass) in itertools::iproduct!(0..lists.len().min(6), 0..passes) {
            let mut elsewhere = |index: usize| {
                let choices =
                    if pass == 0 && index < ROUND / 2 && lists.len() < 4 { 1 } else { ROUND << (pass * pass) };
                lists.iter().map(|list| list[generator.random_range(0..choices.min(list.len()))]).collect_vec()
            };
            for (index, value) in
                lists[along].iter().enumerate().take(if along == 0 { usize::MAX } else { effort.others })
            {
                let mut point = elsewhere(index);
                point[along] = *value;
                points.push((index + pass * ROUND, point));
            }
            let (base, own) = (elsewhere(0), self.coordinates[along]);
            let landmarks = Landmarks::new(self.expr, own.name, &[], &self.values(&base), own.range).at(&[], own.range);
            // A bump's slope is 0 at its top, so points on its sides are tried too, at every scale.
            let scales = (0..12)
                .step_by(12 / effort.scales)
                .flat_map(|power| [1.0, -1.0].map(|side| side * 0.1 / 4f64.powi(power)));
            for (landmark, share) in itertools::iproduct!(landmarks.iter().take(2 * effort.scales), scales.chain([0.0]))
            {
                let mut point = base.clone();
                point[along] = landmark * (1.0 + share);
                points.push((ROUND + pass * ROUND, point));
            }
        }
        points.into_iter().sorted_by_key(|(rank, _)| *rank).map(|(_, point)| point).collect()
    }

    fn run(&self) -> Finding {
        let by_bounds = (!self.expr.is_costly()).then(|| self.by_bounds()).flatten();
        if let Some(proved @ Finding::Holds(_)) = by_bounds {
            return proved;
        }
        // A failure among the ordinary points is the better one to show.
        let (effort, mut seen, mut spent, mut lost) = (Effort::for_one(self.expr), Interval::NONE, 0, 0);
        for round in self.points().chunks(ROUND) {
            let mut values = round.iter().map(|point| self.value(point, false)).collect_vec();
            if spent < effort.precise && lost < effort.lost {
                let open = values.iter_mut().zip(round).filter(|(value, _)| value.is_none()).collect_vec();
                spent += open.len();
                open.into_par_iter().for_each(|(value, point)| *value = self.value(point, true));
            }
            let known = values.into_iter().zip(round).filter_map(|(value, point)| Some((value?, point))).collect_vec();
            lost += round.iter().filter(|point| self.is_inside(point)).count() - known.len();
            match known.iter().min_by(|a, b| a.0.total_cmp(&b.0)) {
                Some((least, point)) if *least < 0.0 => return self.failure(point),
                _ => seen = known.iter().fold(seen, |seen, (_, point)| seen.hull(Interval::at(point[0]))),
            }
        }
        by_bounds.unwrap_or(if seen == Interval::NONE { Finding::Unknown } else { Finding::Holds(Grounds::Seen(seen)) })
    }

    /// Splits the boxes that bounds leave open, widest first. None if some stay open.
    fn by_bounds(&self) -> Option<Finding> {
        // A range's end is the nearest number to what the file says, and so may lie just outside it.
        let inset = |end: f64| {
            if end.is_finite() && end != (end * 1024.0).round() / 1024.0 { 4.0 * f64::EPSILON * end.abs() } else { 0.0 }
        };
        let whole = self
            .coordinates
            .iter()
            .map(|own| Interval::new(own.range.low + inset(own.range.low), own.range.high - inset(own.range.high)));
        let splittable =
            (0..self.coordinates.len()).filter(|index| self.expr.has(self.coordinates[*index].name)).collect_vec();
        let (mut open, mut is_proved) = (VecDeque::from([(whole.collect_vec(), 0)]), true);
        for _ in 0..MAX_BOXES {
            let Some((sides, depth)) = open.pop_front() else {
                return is_proved.then_some(Finding::Holds(Grounds::Proved));
            };
            if self.bounds.over(&sides).low >= 0.0
                || self.conditions.iter().any(|condition| condition.over(&sides).high <= 0.0)
                || (self.expr.size() <= MAX_SHARPENED && self.bounds.sharp(&sides).low >= 0.0)
            {
                continue;
            }
            let centre = sides.iter().map(|side| side.middle()).collect_vec();
            if self.value(&centre, false).is_some_and(|value| value < 0.0) {
                return Some(self.failure(&centre));
            }
            let along = *splittable.get(depth % splittable.len().max(1))?;
            is_proved &= sides[along].split().is_some();
            for half in sides[along].split().into_iter().flatten() {
                open.push_back(([&sides[..along], &[half], &sides[along + 1..]].concat(), depth + 1));
            }
        }
        None
    }

    /// The roundest point nearby that fails too.
    fn failure(&self, point: &[f64]) -> Finding {
        let rounded = |digits: usize| point.iter().map(|x| significant(*x, digits).parse().unwrap_or(*x)).collect_vec();
        let round =
            [3, 6, 10].into_iter().map(rounded).find(|round| self.value(round, true).is_some_and(|value| value < 0.0));
        Finding::Fails(self.values(round.as_deref().unwrap_or(point)))
    }
}
