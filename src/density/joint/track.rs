//! Keeps a rule of quadrature centred and scaled on its integrand in every lane, from the parabola through three nodes.

use crate::numeric::lanes::vectorized;
use crate::numeric::{LANES, Row};

/// Stands for a height that is no number, or −∞.
pub const LOST: f64 = -1e200;

/// Where a level's mass lies, in its score.
#[derive(Clone, Copy)]
pub struct Track {
    pub centre: Row,
    pub scale: Row,
    /// The score of the level before at which that was found, and how the centre has been moving with that.
    parent: Row,
    slope: Row,
}

impl Track {
    pub const STANDARD: Self = Self { centre: Row::ZERO, scale: Row::splat(1.0), parent: Row::ZERO, slope: Row::ZERO };

    /// From its centre, its scale, its parent and its slope.
    pub fn set_lane(&mut self, lane: usize, values: [f64; 4]) {
        [self.centre[lane], self.scale[lane], self.parent[lane], self.slope[lane]] = values;
    }
}

vectorized! {
    /// Moves on with the level before, if that `has_moved` on from a neighbouring node.
    pub fn follow(track: &mut Track, parent: &Row, has_moved: bool) {
        for lane in 0..LANES {
            let step = if has_moved { parent[lane] - track.parent[lane] } else { 0.0 };
            (track.centre[lane], track.parent[lane]) = (track.slope[lane].mul_add(step, track.centre[lane]), parent[lane]);
        }
    }
}

vectorized! {
    /// Takes the slope from the last move. A lane with no mass has not been centred, and a short step tells little.
    pub fn learn(track: &mut Track, before: &Track, logs: &Row, floor: &Row) {
        for lane in 0..LANES {
            let step = track.parent[lane] - before.parent[lane];
            let slope = if step.abs() > 0.1 { (track.centre[lane] - before.centre[lane]) / step } else { before.slope[lane] };
            track.slope[lane] = if logs[lane] > floor[lane] - 10.0 { slope } else { 0.0 };
        }
    }
}

/// The log integrand at the centre, and `probe` scales to either side of it.
pub struct Probes<'a> {
    pub heights: [Row; 3],
    pub probe: f64,
    /// A height below this does not matter.
    pub floor: &'a Row,
}

struct Parabola {
    top: f64,
    /// Its width, in the track's scales. NaN if it has no peak.
    width: f64,
    /// The distance to its peak, in its widths.
    shift: f64,
    /// How far above the floor the integrand may rise. A parabola gains only a part of what lies behind a steep wall.
    excess: f64,
}

impl Probes<'_> {
    #[inline(always)]
    fn parabola(&self, lane: usize) -> Parabola {
        let (middle, low, high) = (self.heights[0][lane], self.heights[1][lane], self.heights[2][lane]);
        let side = if low > high { low } else { high };
        let (top, bend) = (if side > middle { side } else { middle }, 2.0 * middle - low - high);
        let width = self.probe / bend.sqrt();
        let shift = (high - low) * width / (2.0 * self.probe);
        let hope = if bend > 0.0 { 2.0 * shift * shift + 5.0 } else { 1e300 };
        Parabola { top, width, shift, excess: top + hope - self.floor[lane] }
    }
}

impl Parabola {
    #[inline(always)]
    fn is_far_off(&self) -> bool {
        !self.is_near() & (self.excess > 0.0)
    }

    #[inline(always)]
    fn is_near(&self) -> bool {
        (self.shift.abs() < 3.0) & (self.width > 0.4) & (self.width < 4.0)
    }
}

vectorized! {
    /// Moves each lane that is near its peak onto it. Returns whether a lane that matters was a little off, and whether one is far off.
    pub fn recentre(track: &mut Track, probes: &Probes, attempt: usize) -> (bool, bool) {
        let (mut off, mut far_off) = (0u64, 0u64);
        for lane in 0..LANES {
            let own = probes.parabola(lane);
            let is_near = own.is_near();
            // Full steps can swing for ever about a peak that is no parabola.
            let (share, growth) = if attempt < 2 { (1.0, own.width) } else { (0.7, own.width.sqrt()) };
            track.centre[lane] += if is_near { share * own.shift * own.width * track.scale[lane] } else { 0.0 };
            track.scale[lane] *= if is_near { growth } else { 1.0 };
            off += u64::from(!((own.shift.abs() < 1.2) & (own.width > 0.78) & (own.width < 1.35)) & (own.excess > 12.0) & is_near);
            far_off += u64::from(own.is_far_off());
        }
        (off > 0, far_off > 0)
    }
}

/// The search for the peaks that are far off.
pub struct Search {
    lanes: [Hunt; LANES],
    /// A step grows no more once it is this long.
    stride: f64,
}

#[derive(Clone, Copy)]
struct Hunt {
    /// The highest node so far: its height, its place, and the scale at which it was seen.
    best: [f64; 3],
    /// The last leap to a parabola's peak: its length, and that in the parabola's widths.
    leap: Option<[f64; 2]>,
    failed_leaps: u8,
    /// How often the three nodes have been lost, or have shown no peak.
    idle: u8,
}

impl Search {
    pub fn new(track: &Track, stride: f64) -> Self {
        let hunt = |lane: usize| Hunt {
            best: [LOST, track.centre[lane], track.scale[lane]],
            leap: None,
            failed_leaps: 0,
            idle: 0,
        };
        Self { lanes: std::array::from_fn(hunt), stride }
    }

    /// Moves the lanes that are far off. Returns whether any is still worth following.
    pub fn step(&mut self, track: &mut Track, probes: &Probes) -> bool {
        let far_off = (0..LANES).filter(|lane| probes.parabola(*lane).is_far_off());
        let advance = |lane: usize| {
            let next = self.lanes[lane].advance(probes, lane, [track.centre[lane], track.scale[lane]], self.stride);
            let [_, centre, scale] = self.lanes[lane].best;
            [track.centre[lane], track.scale[lane]] = next.unwrap_or([centre, scale]);
            usize::from(next.is_some())
        };
        far_off.map(advance).sum::<usize>() > 0
    }
}

impl Hunt {
    /// The next centre and scale: a leap while parabolas prove right, and else steps that double until they pass the peak.
    fn advance(&mut self, probes: &Probes, lane: usize, [centre, scale]: [f64; 2], stride: f64) -> Option<[f64; 2]> {
        let (Parabola { top, width, shift, .. }, [middle, low, high]) =
            (probes.parabola(lane), probes.heights.each_ref().map(|row| row[lane]));
        let highest = centre + scale * if middle == top { 0.0 } else { probes.probe.copysign(high - low) };
        let has_risen = top >= self.best[0];
        if has_risen && top > LOST {
            self.best = [top, highest, scale];
        }
        if let Some([length, widths]) =
            self.leap.take().filter(|[_, widths]| !(has_risen && shift.abs() < 0.2 * widths + 3.0))
        {
            self.failed_leaps += if widths > 3.0 { 2 } else { 1 };
            // Down a steep wall each leap is as short as the last, and steps of that length are a better start.
            return Some([self.best[1], if has_risen { scale.max(length) } else { self.best[2] }]);
        }
        self.idle = if top == LOST || width.is_nan() { self.idle.saturating_add(1) } else { self.idle };
        let is_hopeless = top + 30.0 * (top - low.min(high)) < probes.floor[lane] && self.idle > 12;
        if top == LOST {
            (self.idle <= 3).then_some([self.best[1], 8.0 * scale])
        } else if is_hopeless {
            None
        } else if self.failed_leaps < 2 && low.min(high) > LOST && (shift * width).abs() * scale < 20.0 * stride {
            self.leap = Some([(shift * width * scale).abs(), shift.abs()]);
            Some([centre + shift * width * scale, scale * width.clamp(1e-7, 100.0)])
        } else if middle == top {
            Some([centre, scale * if width < 8.0 { width.max(0.1) } else { 8.0 }])
        } else {
            Some([highest, scale * if scale < stride { 2.0 } else { 1.0 }])
        }
    }
}
