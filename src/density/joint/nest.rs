//! Integrates the nuisance parameters out, one within another, by trapezoid rules in the inverse sinh of their scores.
//!
//! Each rule is centred and scaled on its integrand in every lane. It runs outward until the tails vanish, and is halved
//! until its even and its odd nodes agree.

use super::track::{LOST, Probes, Search, Track, follow, learn, recentre};
use crate::numeric::lanes::{exp, log, rough_exp, vectorized};
use crate::numeric::{LANES, Row};

/// A score is sinh(BEND·v)/BEND, with v on a grid of this step.
const BEND: f64 = 0.3;
const STEP: f64 = 0.68;
/// This many steps reach 10¹² widths.
const MAX_STEPS: i32 = 135;
const MAX_ATTEMPTS: usize = 120;
/// A rule with a tolerance below this is a fine one.
const FINE: f64 = 2e-9;

/// Log densities, one for each candidate, as functions of scores that are placed from the first to the last.
pub trait Field {
    fn place(&mut self, level: usize, score: &Row);
    /// With the share of each that is in doubt.
    fn read(&mut self, masses: &mut Masses);
    /// The score that puts a level where it is at the field's peak, given the levels before it.
    fn home(&self, level: usize) -> Row;
}

/// For each candidate, the logarithm of an integral, which is +∞ if that diverges, and its relative error.
#[derive(Clone)]
pub struct Masses {
    pub logs: Vec<Row>,
    pub errors: Vec<Row>,
}

impl Masses {
    pub fn new(candidates: usize) -> Self {
        Self { logs: vec![Row::ZERO; candidates], errors: vec![Row::ZERO; candidates] }
    }
}

/// One candidate's sums at one level, in units of exp(`reference`).
#[derive(Clone, Copy)]
struct Sums {
    reference: Row,
    /// The highest of the first nodes, which stands for an integral that underflows.
    top: Row,
    /// A term below this does not matter.
    least_term: Row,
    /// Nor does an error below this.
    limit: Row,
    /// Over the even and the odd nodes.
    halves: [Row; 2],
    /// What the integrals within have left.
    error: Row,
    last: Row,
    /// The last terms before the integrand stopped being a number, or the rule ended.
    cliff: Row,
}

/// A node's distance from the centre, the share of a whole step that it stands for, and whether it is even or odd.
#[derive(Clone, Copy)]
struct Node {
    v: f64,
    share: f64,
    parity: usize,
}

/// A level's working memory.
#[derive(Clone, Default)]
struct Bench {
    /// At the first three nodes.
    nodes: Vec<Masses>,
    sums: Vec<Sums>,
    /// The tracks of the levels within, at those nodes.
    tracks: [Vec<Track>; 3],
}

#[derive(Clone)]
pub struct Nest {
    /// Each integral starts from where the last one found its mass.
    pub tracks: Vec<Track>,
    /// For each level, the step of a search past which it grows no more.
    pub strides: Vec<f64>,
    /// In heavy tails one nuisance parameter or another may explain a far interest, and a deep valley parts those peaks.
    /// A thorough rule follows its tails below the floor, and at least back to its level's home.
    pub is_thorough: bool,
    /// How far the floor has been lowered for that. It asks for no finer steps.
    sunk: Row,
    benches: Vec<Bench>,
    tolerance: f64,
    /// For a candidate with kinks, how much more error it is allowed.
    slack: Vec<Option<f64>>,
    halvings: usize,
}

fn score(v: f64) -> f64 {
    (BEND * v).sinh() / BEND
}

/// The logarithm of a node's weight.
fn weight(v: f64) -> f64 {
    (STEP * (BEND * v).cosh()).ln()
}

impl Nest {
    /// The first of the levels is the interest, which is not integrated.
    pub fn new(depth: usize, tolerance: f64, slack: Vec<Option<f64>>) -> Self {
        let bench = Bench { nodes: vec![Masses::new(slack.len()); 3], ..Bench::default() };
        let halvings = [8, 8, 8, 4, 2].get(depth).copied().unwrap_or(1);
        Self {
            tracks: vec![Track::STANDARD; depth],
            strides: vec![f64::INFINITY; depth],
            is_thorough: true,
            sunk: Row::ZERO,
            benches: vec![bench; depth],
            tolerance,
            slack,
            halvings,
        }
    }

    /// The integral at the interest's score. Beside the field's peak of about 1, the interest's own rule gives it the weight exp(`log_weight`).
    pub fn integrate(&mut self, field: &mut impl Field, score: &Row, log_weight: &Row, masses: &mut Masses) {
        let floor = self.log_share();
        self.sunk = Row::ZERO;
        self.descend(field, 0, (score, true), &Row(log_weight.map(|own| floor - own)), masses);
    }

    /// Call when the field may stop giving errors.
    pub fn forget_errors(&mut self) {
        self.benches.iter_mut().flat_map(|bench| &mut bench.nodes).for_each(|node| node.errors.fill(Row::ZERO));
    }

    /// The logarithm of the share of a peak that does not matter. The more levels there are, the more integrals share the error.
    fn log_share(&self) -> f64 {
        (2.0 * self.tolerance * 0.25f64.powi(self.tracks.len() as i32 - 1)).ln()
    }

    /// Places a level's score, which may have moved on from a neighbour's, and integrates the levels within it.
    fn descend(
        &mut self,
        field: &mut impl Field,
        level: usize,
        (score, has_moved): (&Row, bool),
        floor: &Row,
        masses: &mut Masses,
    ) {
        field.place(level, score);
        let Some(before) = self.tracks.get(level + 1).copied() else { return field.read(masses) };
        follow(&mut self.tracks[level + 1], score, has_moved);
        self.level(field, level + 1, floor, masses);
        if has_moved {
            learn(&mut self.tracks[level + 1], &before, &masses.logs[0], floor);
        }
    }

    /// A mass below exp(`floor`) does not matter.
    fn level(&mut self, field: &mut impl Field, level: usize, floor: &Row, masses: &mut Masses) {
        let mut bench = std::mem::take(&mut self.benches[level]);
        let mut settled = self.settle(field, level, floor, &mut bench);
        if level == 1 && self.is_thorough {
            self.sunk = self.depths(floor, &most(&bench.nodes[0]), &settled.1);
            if self.sunk.iter().any(|depth| *depth > 0.0) {
                settled = self.settle(field, level, &Row::from_fn(|lane| floor[lane] - self.sunk[lane]), &mut bench);
            }
        }
        let (track, log_scale, floor) = settled;
        let Bench { nodes, sums, tracks } = &mut bench;
        start(nodes, &floor, &self.sunk, self.tolerance, sums);
        let away = self.is_thorough.then(|| {
            let floor = Row::from_fn(|lane| floor[lane] + self.sunk[lane]);
            from_home(&track, &field.home(level), &most(&nodes[0]), &floor)
        });
        // For each side: the steps taken, and how far each lane went. A lane stops once its terms vanish, since
        // farther out rounding may raise anything.
        let mut ends = [(1, Row::ZERO); 2];
        for (side, (end, reach)) in ends.iter_mut().enumerate() {
            self.tracks[level + 1..].copy_from_slice(&tracks[side + 1]);
            let least = &away.map_or(Row::ZERO, |away| Row(away.map(|v| if side == 0 { v } else { -v })));
            *reach = Row::splat(f64::INFINITY);
            add(&nodes[0], Node { v: 0.0, share: f64::from(u8::from(side == 0)), parity: 0 }, least, reach, sums);
            *reach = Row::splat(f64::INFINITY);
            let mut is_open = add(&nodes[side + 1], Node { v: STEP, share: 1.0, parity: 1 }, least, reach, sums);
            while is_open && *end < MAX_STEPS {
                *end += 1;
                let v = STEP * f64::from(*end);
                self.visit(field, level, (&track, reach), if side == 0 { -v } else { v }, &floor, &mut nodes[side + 1]);
                is_open = add(&nodes[side + 1], Node { v, share: 1.0, parity: *end as usize % 2 }, least, reach, sums);
            }
            sums.iter_mut().filter(|_| is_open).for_each(|own| own.cliff.update(|lane, sum| sum + own.last[lane]));
        }
        for round in 0.. {
            let is_rough = conclude(sums, &self.slack, &log_scale, masses);
            if !is_rough || round == self.halvings {
                break;
            }
            sums.iter_mut().for_each(Sums::halve);
            let share = 0.5 / f64::from(1 << round);
            for (side, (end, reach)) in [-1.0, 1.0].into_iter().zip(&ends) {
                self.tracks[level + 1..].copy_from_slice(&tracks[0]);
                for v in (0..end << round).map(|index| STEP * share * f64::from(2 * index + 1)) {
                    self.visit(field, level, (&track, reach), side * v, &floor, &mut nodes[0]);
                    add(&nodes[0], Node { v, share, parity: 1 }, &Row::ZERO, &mut reach.clone(), sums);
                }
                sums.iter_mut().for_each(|own| own.last = Row::ZERO);
            }
        }
        self.tracks[level + 1..].copy_from_slice(&tracks[0]);
        self.benches[level] = bench;
    }

    /// How far the floor must sink to lie below the valley between two peaks, which is as low as the square of their mass.
    /// A fine rule goes deeper, so that the levels within stay on their peaks all the way across.
    fn depths(&self, floor: &Row, peaks: &Row, log_scale: &Row) -> Row {
        let share = self.log_share();
        Row::from_fn(|lane| {
            let margin = peaks[lane] + log_scale[lane] - floor[lane];
            let depth = if self.tolerance < FINE { 3.0 * (-share - margin) } else { -share - 2.0 * margin };
            if margin > 0.0 { depth.max(0.0) } else { 0.0 }
        })
    }

    /// The lanes that do not `reach` this far are left out of the levels within.
    fn visit(
        &mut self,
        field: &mut impl Field,
        level: usize,
        (track, reach): (&Track, &Row),
        v: f64,
        floor: &Row,
        masses: &mut Masses,
    ) {
        let score = at_node(track, reach, v.abs(), score(v));
        if level + 1 == self.tracks.len() {
            return self.descend(field, level, (&score, false), floor, masses);
        }
        let weight = weight(v);
        let floor = Row::from_fn(|lane| if v.abs() <= reach[lane] { floor[lane] - weight } else { f64::INFINITY });
        self.descend(field, level, (&score, v != 0.0), &floor, masses);
    }

    /// Moves the level's first three nodes until they straddle the peak at about its width.
    /// Returns that track, the logarithm of its scale, and the floor in units of that.
    fn settle(&mut self, field: &mut impl Field, level: usize, floor: &Row, bench: &mut Bench) -> (Track, Row, Row) {
        let mut search = None;
        for attempt in 0.. {
            let track = self.tracks[level];
            let log_scale = crate::numeric::lanes::log_row(&track.scale);
            let floor = Row::from_fn(|lane| floor[lane] - log_scale[lane]);
            for (node, v) in [0.0, -STEP, STEP].into_iter().enumerate() {
                self.visit(field, level, (&track, &Row::splat(STEP)), v, &floor, &mut bench.nodes[node]);
                bench.tracks[node].clear();
                bench.tracks[node].extend(&self.tracks[level + 1..]);
                self.tracks[level + 1..].copy_from_slice(&bench.tracks[0]);
            }
            let probes =
                Probes { heights: [0, 1, 2].map(|node| least(&bench.nodes[node])), probe: score(STEP), floor: &floor };
            let (is_off, is_far_off) = recentre(&mut self.tracks[level], &probes, attempt);
            let stride = self.strides[level];
            let goes_on = is_far_off
                && search
                    .get_or_insert_with(|| Box::new(Search::new(&track, stride)))
                    .step(&mut self.tracks[level], &probes);
            if !(goes_on || (is_off && attempt < 4)) || attempt == MAX_ATTEMPTS {
                return (track, log_scale, floor);
            }
        }
        unreachable!("the attempts end")
    }
}

impl Sums {
    /// The nodes so far become the even ones of a rule with half the step.
    fn halve(&mut self) {
        self.halves = [Row::from_fn(|lane| (self.halves[0][lane] + self.halves[1][lane]) / 2.0), Row::ZERO];
        (self.error, self.last) = (Row(self.error.map(|error| error / 2.0)), Row::ZERO);
    }
}

vectorized! {
    /// A lane that has stopped waits at its centre.
    fn at_node(track: &Track, reach: &Row, distance: f64, offset: f64) -> Row {
        Row::from_fn(|lane| track.scale[lane].mul_add(if distance <= reach[lane] { offset } else { 0.0 }, track.centre[lane]))
    }
}

vectorized! {
    /// How far in v each peak that matters lies above its home.
    fn from_home(track: &Track, home: &Row, peaks: &Row, floor: &Row) -> Row {
        Row::from_fn(|lane| {
            let bent = if peaks[lane] > floor[lane] { BEND * (track.centre[lane] - home[lane]) / track.scale[lane] } else { 0.0 };
            (log(bent.abs() + bent.mul_add(bent, 1.0).sqrt()) / BEND).copysign(bent)
        })
    }
}

vectorized! {
    fn most(node: &Masses) -> Row {
        let mut most = Row::splat(LOST);
        for logs in &node.logs {
            most.update(|lane, most| if (logs[lane] > most) & (logs[lane] < f64::INFINITY) { logs[lane] } else { most });
        }
        most
    }
}

vectorized! {
    /// The least of the candidates' densities, which has a peak if any of them has.
    fn least(node: &Masses) -> Row {
        let mut least = Row::splat(f64::INFINITY);
        for logs in &node.logs {
            least.update(|lane, least| if (logs[lane] < least) & (logs[lane] > LOST) { logs[lane] } else { least });
        }
        least.update(|_, least| if least < f64::INFINITY { least } else { LOST });
        least
    }
}

vectorized! {
    fn start(nodes: &[Masses], floor: &Row, sunk: &Row, tolerance: f64, sums: &mut Vec<Sums>) {
        sums.clear();
        for candidate in 0..nodes[0].logs.len() {
            let mut top = Row::splat(f64::NEG_INFINITY);
            for node in nodes {
                let logs = &node.logs[candidate];
                top.update(|lane, most| if (logs[lane] > most) & (logs[lane] < f64::INFINITY) { logs[lane] } else { most });
            }
            // A lane far below the floor is not centred, and its later terms may be much larger.
            let reference = Row::from_fn(|lane| if top[lane] > floor[lane] - 100.0 { top[lane] } else if floor[lane] < 1e200 { floor[lane] - 100.0 } else { 1e200 });
            let least_term = Row::from_fn(|lane| rough_exp(floor[lane] - reference[lane]) + tolerance / 8.0);
            let limit = Row::from_fn(|lane| rough_exp(floor[lane] + sunk[lane] - reference[lane]) + tolerance / 8.0);
            sums.push(Sums { reference, top, least_term, limit, halves: [Row::ZERO; 2], error: Row::ZERO, last: Row::ZERO, cliff: Row::ZERO });
        }
    }
}

vectorized! {
    /// Takes in a node, and ends the `reach` of the lanes whose next term cannot matter, once they have gone their `least`.
    /// Returns whether any goes on.
    fn add(masses: &Masses, Node { v, share, parity }: Node, least: &Row, reach: &mut Row, sums: &mut [Sums]) -> bool {
        let (weight, mut need) = (weight(v), Row::from_fn(|lane| if v < least[lane] { 1.0 } else { 0.0 }));
        for (own, (logs, errors)) in sums.iter_mut().zip(masses.logs.iter().zip(&masses.errors)) {
            let half = &mut own.halves[parity];
            for lane in 0..LANES {
                let value = if v <= reach[lane] { exp(logs[lane] + weight - own.reference[lane]) } else { 0.0 };
                let (term, last) = (if value >= 0.0 { value } else { 0.0 }, own.last[lane]);
                half[lane] += if share > 0.0 { share * term } else { 0.0 };
                own.error[lane] += if (term > 0.0) & (term < f64::INFINITY) { share * term * errors[lane] } else { 0.0 };
                own.cliff[lane] += if value >= 0.0 { 0.0 } else { share * last };
                own.last[lane] = term;
                // A tail that falls slowly is followed farther, since it may rise again.
                let next = term * if term < 0.005 * last { 0.02 } else if term < 0.05 * last { 1.0 } else { 30.0 };
                need[lane] = if (next > own.least_term[lane]) & (term < f64::INFINITY) { 1.0 } else { need[lane] };
            }
        }
        let mut open = 0u64;
        for lane in 0..LANES {
            reach[lane] = if (need[lane] == 0.0) & (v < reach[lane]) { v } else { reach[lane] };
            open += u64::from(need[lane] > 0.0);
        }
        open > 0
    }
}

vectorized! {
    /// Returns whether a finer rule is needed.
    fn conclude(sums: &[Sums], slack: &[Option<f64>], log_scale: &Row, masses: &mut Masses) -> bool {
        let mut rough = 0u64;
        for (candidate, (own, slack)) in sums.iter().zip(slack).enumerate() {
            let (logs, errors) = (&mut masses.logs[candidate], &mut masses.errors[candidate]);
            let (kink, slack) = slack.map_or((0.0, 1.0), |slack| (1.0 / 3.0, slack));
            for lane in 0..LANES {
                let (total, cliff) = (own.halves[0][lane] + own.halves[1][lane], own.cliff[lane]);
                // Halving the step squares the error of a smooth integrand, and quarters that of a kink.
                let gap = (own.halves[0][lane] - own.halves[1][lane]).abs() / total;
                rough += u64::from(total * gap * (gap + kink / slack) > 8.0 * own.limit[lane]);
                let diverges = (cliff > 0.02 * total) & (cliff > 1e3 * own.limit[lane]);
                let found = if total > 1e-200 { own.reference[lane] + log(total) } else { own.top[lane] };
                logs[lane] = if diverges { f64::INFINITY } else { found + log_scale[lane] };
                errors[lane] = gap * (gap + kink) + (own.error[lane] + 10.0 * cliff) / total;
            }
        }
        rough > 0
    }
}
