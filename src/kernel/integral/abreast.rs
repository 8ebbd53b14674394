//! A smooth integral at 64 values of its free names, one in each lane, on one trapezoid rule along a neighbour's axis.

use itertools::Itertools;

use crate::kernel::Machine;
use crate::numeric::lanes::{exp, log, vectorized};
use crate::numeric::{Axis, Interval, LANES, Row, settled, tolerance};

/// The first nodes lie this far apart, and reach as far as a survey scans.
const STEP: f64 = 0.25;
const REACH: f64 = 7.0;
const HALVINGS: i32 = 3;
/// A term, as a share of the highest.
const NEGLIGIBLE: f64 = 1e-18;
/// A peak whose logarithm bends by more than this from node to node may stand far above them.
const SHARP: f64 = 6.0;
/// A landmark is looked at in steps of this length.
const CLOSE: f64 = 0.01;

/// In each lane. The sums are in units of exp(`heights`), and the errors are NaN where the rule has no say.
pub struct Totals {
    pub masses: Row,
    pub sizes: Row,
    pub errors: Row,
    pub heights: Row,
}

pub struct Abreast<'a> {
    /// From the free names, which are set, and then the variable, to the integrand's scale and rest.
    pub body: &'a mut Machine,
    pub ends: [Row; 2],
    /// On the line of its own range. Each lane lays it on the line of its own.
    pub axis: Axis,
}

impl Abreast<'_> {
    /// The terms' scales and rests.
    fn at(&mut self, v: &Row) -> [Row; 2] {
        let (t, slope) = Axis { range: Interval::LINE, ..self.axis }.points(v);
        let [x, mut scales] = place(&self.ends, &t, &slope);
        self.body.set(self.body.inputs() - 1, &x);
        let own = self.body.run().output(0);
        scales.update(|lane, stretch| stretch + own[lane]);
        [scales, *self.body.output(1)]
    }

    /// Halves the step until every lane has settled. `landmarks` has each lane's.
    /// `rounding` takes the heights to the integrands' own relative errors, which are NaN in the lanes that are not wanted.
    pub fn integrate(&mut self, landmarks: &[Vec<f64>], rounding: impl FnOnce(&Row) -> Row) -> Totals {
        let span = self.axis.limits().within(Interval::new(-REACH, REACH));
        let nodes = |step: f64| {
            ((span.low / step).ceil() as i32..=(span.high / step) as i32).map(move |k| (k, f64::from(k) * step))
        };
        let places = [span.low].into_iter().chain(nodes(STEP).map(|(_, v)| v)).chain([span.high]).collect_vec();
        let scan = places.iter().map(|v| self.at(&Row::splat(*v))).collect_vec();
        let heights = highest(&scan[1..scan.len() - 1]);
        let terms = scan.iter().map(|own| terms(own, &heights)).collect_vec();
        let (mut lost, noises) = (left_out(&terms), rounding(&heights));
        let is_spoilt =
            |lane: usize| noises[lane].is_nan() || hides_a_peak(&scan[1..scan.len() - 1], lane, heights[lane]);
        lost.update(|lane, lost| if is_spoilt(lane) { f64::NAN } else { lost });
        self.look_at(landmarks, &heights, &mut lost);

        // The sums over the even and the odd nodes, and of the sizes.
        let mut sums = [Row::ZERO; 3];
        nodes(STEP).zip(&terms[1..]).for_each(|((k, _), terms)| add(&mut sums, k.rem_euclid(2) as usize, terms));
        let matters = |at: &usize| (0..LANES).any(|lane| terms[*at][lane].abs() > NEGLIGIBLE && !lost[lane].is_nan());
        let live = (0..places.len())
            .filter(matters)
            .map(|at| Interval::around(places[at], STEP))
            .fold(Interval::NONE, Interval::hull);
        let mut totals = Totals { masses: Row::ZERO, sizes: Row::ZERO, errors: Row::splat(f64::NAN), heights };
        for step in (1..=HALVINGS).map(|halvings| STEP / 2f64.powi(halvings)) {
            let before = Row::from_fn(|lane| 2.0 * step * (sums[0][lane] - sums[1][lane]).abs());
            sums = [Row::from_fn(|lane| sums[0][lane] + sums[1][lane]), Row::ZERO, sums[2]];
            for (_, v) in nodes(step).filter(|(k, v)| k % 2 != 0 && live.contains(*v)) {
                add(&mut sums, 1, &self::terms(&self.at(&Row::splat(v)), &heights));
            }
            let mut is_open = false;
            for lane in (0..LANES).filter(|lane| totals.errors[*lane].is_nan()).collect_vec() {
                let (gap, size) = (step * (sums[0][lane] - sums[1][lane]).abs(), step * sums[2][lane]);
                let allowed = tolerance::INTEGRAL.max(8.0 * self.axis.resolution()).max(noises[lane]) * size;
                if let Some(error) =
                    settled([before[lane], gap], size, allowed).filter(|_| lost[lane] <= allowed && size.is_normal())
                {
                    totals.masses[lane] = step * (sums[0][lane] + sums[1][lane]);
                    (totals.sizes[lane], totals.errors[lane]) =
                        (size, error + lost[lane] + (1e-15 + noises[lane]) * size);
                } else {
                    is_open |= lost[lane] <= allowed;
                }
            }
            if !is_open {
                break;
            }
        }
        totals
    }

    /// A bump too narrow for the nodes shows in the fourth difference at its landmark, and spoils the lane.
    fn look_at(&mut self, landmarks: &[Vec<f64>], heights: &Row, lost: &mut Row) {
        for index in 0..landmarks.iter().map(Vec::len).max().unwrap_or(0) {
            let coordinate = |lane: usize| {
                let axis = Axis { range: Interval::new(self.ends[0][lane], self.ends[1][lane]), ..self.axis };
                landmarks[lane].get(index).map_or(0.0, |x| axis.coordinate(*x))
            };
            let (v, mut difference) = (Row::from_fn(coordinate), Row::ZERO);
            for (offset, weight) in (-2..).zip([1.0, -4.0, 6.0, -4.0, 1.0]) {
                let terms = terms(&self.at(&Row(v.map(|v| v + CLOSE * (f64::from(offset) + 1e-7)))), heights);
                difference.update(|lane, sum| sum + weight * terms[lane]);
            }
            let is_smooth = |lane: usize| index >= landmarks[lane].len() || difference[lane].abs() < 1e-6;
            lost.update(|lane, lost| if is_smooth(lane) { lost } else { f64::NAN });
        }
    }
}

fn hides_a_peak(scan: &[[Row; 2]], lane: usize, height: f64) -> bool {
    scan.array_windows().any(|nodes: &[_; 3]| {
        let [before, own, after] = nodes.each_ref().map(|[scales, _]| scales[lane]);
        let bend = 2.0 * own - before - after;
        own > before && own >= after && bend > SHARP && own + bend > height + NEGLIGIBLE.ln()
    })
}

/// The terms at both ends, and those beside one that has no value. They stand for what lies beyond.
fn left_out(terms: &[Row]) -> Row {
    let padded = [&Row::splat(f64::NAN)].into_iter().chain(terms).chain([&Row::splat(f64::NAN)]).copied().collect_vec();
    padded.array_windows().fold(Row::ZERO, |sum, [a, b]| {
        Row::from_fn(|lane| {
            sum[lane] + if (a[lane] + b[lane]).is_nan() { a[lane].abs().max(b[lane].abs()).max(0.0) } else { 0.0 }
        })
    })
}

vectorized! {
    /// The points, and the logarithms of their derivatives.
    fn place(ends: &[Row; 2], t: &Row, slope: &Row) -> [Row; 2] {
        let [mut x, mut stretch] = [Row::ZERO; 2];
        for lane in 0..LANES {
            let (point, own) = Interval::new(ends[0][lane], ends[1][lane]).point(t[lane]);
            (x[lane], stretch[lane]) = (point, log(own * slope[lane]));
        }
        [x, stretch]
    }
}

vectorized! {
    fn highest(scan: &[[Row; 2]]) -> Row {
        let mut highest = Row::splat(f64::NEG_INFINITY);
        for [scales, rests] in scan {
            highest.update(|lane, most| {
                let own = scales[lane] + log(rests[lane].abs());
                if (own > most) & (own < f64::INFINITY) { own } else { most }
            });
        }
        highest
    }
}

vectorized! {
    fn terms([scales, rests]: &[Row; 2], heights: &Row) -> Row {
        Row::from_fn(|lane| rests[lane] * exp(scales[lane] - heights[lane]))
    }
}

vectorized! {
    /// What has no value counts as 0.
    fn add(sums: &mut [Row; 3], parity: usize, terms: &Row) {
        let terms = Row::from_fn(|lane| if terms[lane].is_nan() { 0.0 } else { terms[lane] });
        sums[parity].update(|lane, sum| sum + terms[lane]);
        sums[2].update(|lane, sum| sum + terms[lane].abs());
    }
}
