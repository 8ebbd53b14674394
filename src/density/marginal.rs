//! Each candidate's distribution for one data set, with all its mass and with errors.
//!
//! It is integrated in pieces: around each peak in its own widths, and toward each end or pole in the distance to it.

use itertools::Itertools;

use super::landscape::{Landscape, Reading};
use super::search::{DEPTH, Fate, fate_at};
use super::tail::{Approach, Tail};
use super::terrain::Terrain;
use crate::numeric::lanes::exp_row;
use crate::numeric::peaks::Peak;
use crate::numeric::{Axis, Estimate, Interval, LANES, Mesh, Profile, Quadrature, Row, Tails, Trouble};

/// The first panels' edges, on either side of an axis's centre.
const BREAKS: [f64; 15] = [0.0, 0.7, 1.4, 2.1, 3.0, 4.0, 5.2, 6.6, 8.5, 11.0, 14.0, 20.0, 30.0, 50.0, 90.0];

pub struct Marginals {
    /// In order of θ.
    pieces: Vec<Integrated>,
    /// Each candidate's mass, on the pieces' scale.
    pub totals: Vec<Result<f64, Trouble>>,
}

struct Integrated {
    profile: Profile,
    span: Interval,
    /// For each candidate: the relative error from rounding, and the error of the mass past its low and high ends.
    doubts: Vec<(f64, Tails)>,
}

struct Piece {
    axis: Axis,
    span: Interval,
    /// Toward an end, with each layer's tail.
    approach: Option<(Approach, Vec<Tail>)>,
    noises: Vec<f64>,
}

/// What the pieces share.
struct Integrator<'a, 'b> {
    landscape: &'a mut Landscape<'b>,
    terrain: Terrain,
    marks: &'a [f64],
    /// For each layer, roughly the logarithm of the greatest mass seen.
    masses: Vec<f64>,
    troubles: Vec<Option<Trouble>>,
    tolerance: f64,
}

impl Marginals {
    /// A tail as small as `least` keeps its relative accuracy. The `marks` are points where the densities may be rough.
    pub(super) fn new(landscape: &mut Landscape, terrain: Terrain, marks: &[f64], tolerance: f64, least: f64) -> Self {
        let (masses, troubles) = (vec![f64::NEG_INFINITY; landscape.layers()], vec![None; landscape.layers()]);
        let mut integrator = Integrator { landscape, terrain, marks, masses, troubles, tolerance };
        let pieces = integrator.pieces();
        let (pieces, mut done): (Vec<&Piece>, Vec<Integrated>) =
            pieces.iter().filter_map(|piece| Some((piece, integrator.integrate(piece)?))).unzip();
        if least < 1e-4 {
            (0..3).for_each(|_| integrator.deepen(&pieces, &mut done, least));
        }
        let total = |(layer, trouble): (usize, &Option<Trouble>)| {
            let total: f64 = done.iter().map(|piece| piece.profile.masses(layer, f64::INFINITY).below).sum();
            trouble.map_or(if total.is_normal() { Ok(total) } else { Err(Trouble::Undefined) }, Err)
        };
        let totals = integrator.troubles.iter().enumerate().map(total).collect();
        Self { pieces: done, totals }
    }

    /// From one mesh over the whole line. Each output has its relative error, and the share of its mass that may lie beyond.
    pub(super) fn of_profile(profile: Profile, doubts: &[(f64, f64)]) -> Self {
        let totals = profile
            .mesh
            .totals
            .iter()
            .map(|total| {
                total.and_then(|total| Some(total).filter(|total| total.is_normal()).ok_or(Trouble::Undefined))
            })
            .collect_vec();
        let piece = Integrated {
            profile,
            span: Interval::LINE,
            doubts: doubts.iter().map(|(noise, _)| (*noise, Tails::NONE)).collect(),
        };
        let mut marginals = Self { pieces: vec![piece], totals };
        doubts.iter().enumerate().for_each(|(output, (_, share))| marginals.doubt_beyond(output, *share));
        marginals
    }

    /// Counts this share of a candidate's mass as lying who knows where.
    pub(super) fn doubt_beyond(&mut self, candidate: usize, share: f64) {
        let beyond = &mut self.pieces[0].doubts[candidate].1;
        *beyond = *beyond + Tails { below: 1.0, above: 1.0 } * (share * self.totals[candidate].unwrap_or(0.0)).max(0.0);
    }

    /// Counts a further relative error in a candidate's density.
    pub(super) fn doubt(&mut self, candidate: usize, error: f64) {
        self.pieces.iter_mut().for_each(|piece| piece.doubts[candidate].0 += error);
    }

    /// The shares of the mass on both sides of θ, and the error of either.
    pub fn tails(&self, candidate: usize, theta: f64) -> (Tails, f64) {
        let Ok(total) = self.totals[candidate] else { return (Tails::UNKNOWN, f64::NAN) };
        let (mut masses, mut errors) = (Tails::NONE, Tails::NONE);
        for Integrated { profile, span, doubts } in &self.pieces {
            let x = if span.contains(theta) {
                theta
            } else {
                f64::INFINITY.copysign(if theta <= span.low { -1.0 } else { 1.0 })
            };
            let (own, (noise, beyond)) = (profile.masses(candidate, x), doubts[candidate]);
            let whole = beyond.below + beyond.above;
            let beyond = if x.is_finite() { beyond } else { Tails { below: whole, above: 0.0 }.swapped_if(x < 0.0) };
            (masses, errors) = (masses + own, errors + profile.errors(candidate, x) + own * noise + beyond);
        }
        let (shares, errors) = (masses * total.recip(), errors * total.recip());
        let error = errors.below * shares.above + errors.above * shares.below;
        (Tails { below: shares.below.clamp(0.0, 1.0), above: shares.above.clamp(0.0, 1.0) }, error)
    }

    /// The point with these tails, found from the nearer end.
    pub fn quantile(&self, candidate: usize, tails: Tails) -> f64 {
        let (Ok(total), from_above) = (self.totals[candidate], tails.above < tails.below) else { return f64::NAN };
        let mut left = tails.below.min(tails.above) * total;
        for step in 0..self.pieces.len() {
            let Integrated { profile, span, .. } =
                &self.pieces[if from_above { self.pieces.len() - 1 - step } else { step }];
            match profile.point_past(candidate, left, from_above) {
                Ok(point) => return point.clamp(span.low, span.high),
                Err(rest) => left = rest,
            }
        }
        f64::NAN
    }

    /// Names the cause, where a value is missing because its `error` comes from the tails.
    fn explained(&self, candidate: usize, estimate: Estimate, error: f64) -> Estimate {
        let beyond: f64 = self.pieces.iter().map(|piece| piece.doubts[candidate].1).map(|at| at.below + at.above).sum();
        match estimate.reason.is_some() && self.totals[candidate].is_ok_and(|total| beyond > error * total / 2.0) {
            true => {
                Estimate::missing("its density has mass farther out than it can be computed, and may not integrate")
            }
            false => estimate,
        }
    }

    pub fn cdf(&self, candidate: usize, theta: f64) -> Estimate {
        let (tails, error) = self.tails(candidate, theta);
        self.explained(candidate, Estimate::of_level(tails.below, error + f64::EPSILON * tails.below), error)
    }

    pub fn at_level(&self, candidate: usize, level: f64) -> Estimate {
        let tails = Tails::of_level(level);
        let point = self.quantile(candidate, tails);
        // A level near 1 is itself known only to rounding.
        let error = self.tails(candidate, point).1 + f64::EPSILON * level / 4.0;
        let shifted = |by: f64| self.quantile(candidate, Tails { below: level + by, above: tails.above - by });
        let [low, high] = [-error, error].map(|by| (shifted(by) - point).abs());
        let spread =
            if low.is_nan() || high.is_nan() || error > level.min(1.0 - level) { f64::INFINITY } else { low.max(high) };
        let is_lost = point.is_infinite()
            || (point.abs() < f64::MIN_POSITIVE && self.pieces.iter().any(Integrated::closes_on_zero));
        match is_lost && error < 1e-3 * level.min(1.0 - level) {
            true => Estimate::missing("it is too large or too small for floating point"),
            false => self.explained(candidate, Estimate::of_quantile(point, spread, level, error), error),
        }
    }
}

impl Integrated {
    fn closes_on_zero(&self) -> bool {
        self.profile.axis.range != Interval::LINE && self.span.abs().low == 0.0
    }
}

impl Integrator<'_, '_> {
    fn pieces(&mut self) -> Vec<Piece> {
        let mut pieces = Vec::new();
        for (range, peaks) in self.terrain.stretches.clone() {
            let (first, last) = (peaks[0], peaks[peaks.len() - 1]);
            let start = |peak: Peak, end: f64| match end.is_finite() {
                true => peak.position.midpoint(end),
                false => peak.position + 3.0 * peak.width.max(f64::EPSILON * peak.position.abs()).copysign(end),
            };
            let (low, high) = (start(first, range.low), start(last, range.high));
            let inner = peaks.iter().tuple_windows().map(|(a, b)| a.position.midpoint(b.position));
            let readings = self.landscape.read(&peaks.iter().map(|peak| peak.position).collect_vec());
            for (peak, at) in peaks.iter().zip(&readings) {
                self.masses.iter_mut().zip(at).for_each(|(mass, at)| *mass = mass.max(at.sound() + peak.width.ln()));
            }
            let around = |((peak, (low, high)), at): ((&Peak, (f64, f64)), Vec<Reading>)| {
                let axis = Axis { range: Interval::LINE, centre: peak.position, scale: peak.width };
                let noise = |noise: f64| if noise.is_finite() { noise } else { 0.0 } + axis.resolution();
                Piece {
                    axis,
                    span: Interval::new(low, high),
                    approach: None,
                    noises: at.iter().map(|at| noise(at.noise)).collect(),
                }
            };
            let spans = [low].into_iter().chain(inner).chain([high]).tuple_windows();
            let middle = peaks.iter().zip(spans).zip(readings).map(around).collect_vec();
            let before = self.toward(first.position, low, range.low, &middle[0].noises);
            let after = self.toward(last.position, high, range.high, &middle[middle.len() - 1].noises);
            pieces.extend([before].into_iter().chain(middle).chain([after]));
        }
        pieces
    }

    fn toward(&mut self, origin: f64, start: f64, end: f64, noises: &[f64]) -> Piece {
        let (approach, span) = (Approach::new(origin, start, end), Interval::new(start.min(end), start.max(end)));
        let is_live = self.terrain.live_part(span).is_some();
        let has_mass = fate_at(&self.terrain.cells, approach.place(approach.reach()).0) != Fate::Dropped;
        let mut tails = Vec::new();
        for (layer, (tail, highest)) in approach.follow(self.landscape, has_mass).into_iter().enumerate() {
            if tail.is_err_and(|trouble| is_live || trouble == Trouble::Diverges) {
                self.troubles[layer] = self.troubles[layer].filter(|own| *own == Trouble::Diverges).or(tail.err());
            }
            self.masses[layer] = self.masses[layer].max(highest);
            tails.push(tail.unwrap_or(Tail { hold: 0.0, height: f64::NEG_INFINITY, decay: 1.0, doubt: 0.0 }));
        }
        Piece { axis: approach.axis, span, approach: Some((approach, tails)), noises: noises.to_vec() }
    }

    /// A layer's mass past its hold, if that matters.
    fn beyond(&self, layer: usize, tail: &Tail) -> Option<f64> {
        let log = tail.log_mass() - self.masses[layer];
        (log > -DEPTH && self.troubles[layer].is_none()).then(|| log.exp())
    }

    /// The first panels' edges. None if the piece has no mass.
    fn breaks(&self, piece: &Piece) -> Option<Vec<f64>> {
        let axis = piece.axis;
        let live = self.terrain.live_part(piece.span);
        let mut limits =
            live.map_or(Interval::NONE, |live| Interval::new(axis.coordinate(live.low), axis.coordinate(live.high)));
        let mut holds = Vec::new();
        if let Some((approach, tails)) = &piece.approach {
            let at = |step: f64| approach.outward * step.asinh();
            let farthest = tails.iter().map(|tail| tail.hold).fold(0.0, f64::max);
            limits =
                if live.is_some() { limits.within(Interval::at(0.0).hull(Interval::at(at(farthest)))) } else { limits };
            for (_, tail) in tails.iter().enumerate().filter(|(layer, tail)| self.beyond(*layer, tail).is_some()) {
                holds.push(at(tail.hold));
                limits =
                    limits.hull(Interval::at(at(tail.hold))).hull(Interval::at(at(tail.hold + DEPTH / tail.decay)));
            }
        }
        // A panel takes in a few of the cells that bounds have resolved, so that its nodes see whatever those may hold.
        let resolved = self.terrain.within(piece.span).iter().filter(|cell| cell.fate == Fate::Resolved);
        let sides = resolved.map(|cell| Interval::new(axis.coordinate(cell.side.low), axis.coordinate(cell.side.high)));
        let groups = sides.map(|side| (side, side.width())).coalesce(|a, b| {
            let (joined, least) = (a.0.hull(b.0), a.1.min(b.1));
            if joined.width() <= 5.0 * least { Ok((joined, least)) } else { Err((a, b)) }
        });
        let fine = groups.filter(|(side, _)| side.width() < 0.5).flat_map(|(side, _)| [side.low, side.high]);
        let marks = self.marks.iter().filter(|mark| piece.span.contains(**mark)).map(|mark| axis.coordinate(*mark));
        let inner = BREAKS.into_iter().flat_map(|v| [-v, v]).chain(fine).chain(marks).chain(holds);
        let all = inner.filter(|v| limits.contains(*v)).chain([limits.low, limits.high]);
        (limits.low < limits.high).then(|| all.sorted_by(f64::total_cmp).dedup().collect())
    }

    /// The densities at the coordinates `v`.
    fn fill(&mut self, piece: &Piece, v: &Row, rows: &mut [Row]) {
        let steps = Row(v.map(|v| v.sinh().abs()));
        let place = |lane: usize| match &piece.approach {
            Some((approach, tails)) => {
                approach.place(steps[lane].min(tails.iter().map(|tail| tail.hold).fold(0.0, f64::max)))
            }
            None => (piece.axis.point(v[lane]).0, steps[lane], piece.axis.scale.ln()),
        };
        let places: [(f64, f64, f64); LANES] = std::array::from_fn(place);
        let is_dropped = places.map(|place| fate_at(&self.terrain.cells, place.0) == Fate::Dropped);
        // A lane that repeats the one before costs nothing.
        let mut last = is_dropped.iter().position(|is_dropped| !is_dropped).unwrap_or(0);
        let values = self.landscape.at(&Row::from_fn(|lane| {
            last = if is_dropped[lane] { last } else { lane };
            places[last].0
        }));
        for (layer, row) in rows.iter_mut().enumerate() {
            let tail = piece.approach.as_ref().map(|(_, tails)| tails[layer]);
            let logs = Row::from_fn(|lane| {
                let ((_, step, stretch), value) = (places[lane], values[layer][lane]);
                let log = match tail {
                    _ if self.troubles[layer].is_some() => return f64::NEG_INFINITY,
                    Some(tail) if steps[lane] > tail.hold => tail.height - tail.decay * (steps[lane] - tail.hold),
                    _ if is_dropped[lane] => f64::NEG_INFINITY,
                    // Near an end θ is rounded coarsely, and the tail's power takes the value back to the node.
                    Some(tail) if tail.decay < 100.0 => value + stretch - tail.decay * (steps[lane] - step),
                    _ => value + stretch,
                };
                log - self.masses[layer]
            });
            let heights = exp_row(&logs);
            row.set(|lane| heights[lane] * v[lane].cosh());
        }
    }

    fn mesh(&mut self, piece: &Piece, breaks: &[f64], tolerance: f64) -> Mesh {
        let (outputs, limits) = (self.troubles.len(), Interval::new(breaks[0], breaks[breaks.len() - 1]));
        Quadrature { outputs, switches: 0, tolerance, floor: 0.01, limits }
            .integrate(breaks, &mut |v, rows| self.fill(piece, v, rows))
    }

    fn integrate(&mut self, piece: &Piece) -> Option<Integrated> {
        let breaks = self.breaks(piece)?;
        let blur = if piece.approach.is_none() { piece.axis.resolution() } else { 0.0 };
        let mesh = self.mesh(piece, &breaks, self.tolerance.max(blur));
        let doubts = |layer: usize| {
            let beyond = piece.approach.as_ref().and_then(|(approach, tails)| {
                let error = self.beyond(layer, &tails[layer])? * tails[layer].doubt.min(1e6);
                Some(Tails { below: error, above: 0.0 }.swapped_if(approach.outward > 0.0))
            });
            (piece.noises[layer], beyond.unwrap_or(Tails::NONE))
        };
        let doubts = (0..self.troubles.len()).map(doubts).collect();
        Some(Integrated { profile: Profile { axis: piece.axis, mesh, offset: 0.0 }, span: piece.span, doubts })
    }

    /// Splits the panels whose error is large beside the tail that lies beyond them.
    fn deepen(&mut self, pieces: &[&Piece], done: &mut [Integrated], least: f64) {
        let layers = 0..self.troubles.len();
        let total = |layer| done.iter().map(|piece| piece.profile.masses(layer, f64::INFINITY).below).sum::<f64>();
        let (totals, mut below) = (layers.clone().map(total).collect_vec(), vec![0.0; layers.len()]);
        for (piece, Integrated { profile, .. }) in pieces.iter().zip(done) {
            for panel in std::mem::take(&mut profile.mesh.panels) {
                let mut is_coarse = false;
                for layer in layers.clone() {
                    let (mass, total) = (panel.rows[layer].1.mass, totals[layer]);
                    let tail = f64::min(below[layer], total - below[layer] - mass).max(least * total);
                    is_coarse |= tail < 1e-3 * total && panel.roughness(layer) > 1e-8 * tail;
                    below[layer] += mass;
                }
                let quarters =
                    (0..=4).map(|step| panel.low + (panel.high - panel.low) * f64::from(step) / 4.0).collect_vec();
                profile.mesh.panels.extend(if is_coarse {
                    self.mesh(piece, &quarters, f64::INFINITY).panels
                } else {
                    vec![panel]
                });
            }
        }
    }
}
