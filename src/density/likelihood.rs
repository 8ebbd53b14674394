//! The log-likelihood of a sample, where its peaks may lie, and its global maximum.

use itertools::Itertools;

use super::data::{Data, Lane};
use super::function::{Function, Loaded};
use super::maximum::Maximum;
use super::plan::Plan;
use super::scout::Findings;
use super::support::Support;
use super::sweep::Sweep;
use crate::kernel::{Machine, Program};
use crate::model::{Equation, Frame};
use crate::numeric::{Axis, Interval, LANES, Row, Survey, roots};

/// In a sample up to this size, one observation's peak can be the highest.
const FEW: usize = 12;
const SCAN: usize = 40;

#[derive(Clone)]
pub struct Likelihood {
    /// Up to a term free of θ.
    pub value: Function,
    /// Its first two derivatives, once asked for.
    pub(super) slopes: Option<Function>,
    /// From one observation and θ to the same for that observation, unless the sample reduces to sums.
    single: Option<Machine>,
    pub support: Option<Support>,
    pub has_kinks: bool,
    /// Where the mass is expected.
    pub guess: Axis,
    pub(super) findings: Findings,
    scan: Option<(Sweep, Row)>,
}

impl Likelihood {
    pub fn new(plan: &mut Plan, equation: &Equation, frame: &Frame, needs_maximum: bool) -> Self {
        let terms = plan.steadied_logarithm(&frame.settle(&equation.log_density)).derivatives(plan.theta(), 2);
        let value = plan.function(&[plan.total(&terms[0])]);
        let size = plan.size as i64;
        let slopes = needs_maximum.then(|| plan.function(&[terms[1].mean() * size, terms[2].mean() * size]));
        let single = (!value.is_separable()).then(|| {
            Program::of_names(&[&plan.columns[..], &[plan.theta()]].concat(), &terms[1..], &plan.known).machine()
        });
        plan.keeps_raw |= equation.support_moves;
        let support = equation
            .support_moves
            .then(|| Support::new(&equation.constraints, &plan.columns, plan.theta(), &plan.known));
        let guess = Axis { range: frame.range(), centre: frame.range().to_line(plan.anchor()[0]), scale: 1.0 };
        Self {
            value,
            slopes,
            single,
            support,
            has_kinks: equation.likelihood_has_kinks,
            guess,
            findings: Findings::default(),
            scan: None,
        }
    }

    /// Sets the guess's scale to the likelihood's width around the anchor, where these data sets were drawn.
    pub fn calibrate(&mut self, pilot: &Data<Row>) {
        let (Axis { range, centre, .. }, loaded) = (self.guess, self.value.load(pilot));
        let mut height = |offset: f64| self.value.at(&loaded, &Row::splat(range.point(centre + offset).0))[0];
        let middle = height(0.0);
        // On average it falls by half the square of the offset in standard errors.
        let mut fall = |offset: f64| {
            let [left, right] = [-offset, offset].map(&mut height);
            let falls = (0..LANES)
                .filter(|lane| middle[*lane].is_finite())
                .map(|lane| middle[lane] - (left[lane] + right[lane]) / 2.0);
            Some(falls.sum::<f64>() / LANES as f64)
                .filter(|fall| !fall.is_nan())
                .map_or(1e9, |fall| fall.clamp(1e-9, 1e9))
        };
        let width = roots::rising_one(-1.0, 1.0, 0.02, |logarithm| (2.0 * fall(logarithm.exp())).ln()).exp();
        let widest = if range == Interval::LINE { f64::MAX } else { 2.0 };
        self.guess.scale = if self.support.is_none() && width.is_normal() { width.min(widest) } else { 1.0 };
    }

    /// On the range's line, where it has yet to fall this far from θ0 in some of these data sets.
    pub(super) fn bulk(&mut self, pilot: &Data<Row>, fall: f64) -> Interval {
        let (Axis { range, centre, scale }, loaded) = (self.guess, self.value.load(pilot));
        let mut heights = |t: f64| self.value.at(&loaded, &Row::splat(range.point(t).0))[0];
        let middle = heights(centre);
        let [low, high] = [-1.0, 1.0].map(|side: f64| {
            let mut has_fallen = |t: f64| heights(t).iter().zip(middle.0).all(|(own, middle)| *own < middle - fall);
            let far = (1..20).map(|step| centre + side * scale * f64::from(step)).find(|t| has_fallen(*t));
            let nearer = |far: f64, step: f64| if has_fallen(far - step) { far - step } else { far };
            far.map_or(side * f64::INFINITY, |far| {
                [0.5, 0.25, 0.125, 0.0625].map(|step| side * scale * step).into_iter().fold(far, nearer)
            })
        });
        Interval::new(low, high)
    }

    /// The guess, on the range that the data allow. None if they allow no θ.
    pub fn allowed(&mut self, data: &Data<f64>) -> Option<Axis> {
        let Some(support) = &mut self.support else { return Some(self.guess) };
        let range = support.allowed(&data.raw, self.guess).filter(|range| range.low < range.high)?;
        let centre =
            if range.low.is_finite() == range.high.is_finite() { 0.0 } else { range.to_line(self.guess.point(0.0).0) };
        Some(Axis { range, centre: if centre.is_finite() { centre } else { 0.0 }, scale: 1.0 })
    }

    /// The parts of the range that the data allow, in order.
    pub(super) fn ranges(&mut self, data: &Data<f64>) -> Vec<Interval> {
        let Some(support) = &self.support else { return vec![self.guess.range] };
        let parts = support.parts(&data.raw, self.guess.range);
        parts.unwrap_or_else(|| self.allowed(data).map(|axis| axis.range).into_iter().collect())
    }

    /// Where to look if bounds do not say: densely around the guess, and where single observations are likeliest.
    pub(super) fn hints(&mut self, data: &Data<f64>) -> Vec<f64> {
        let steps = if self.value.formulas.is_closed_form(0) { 16 } else { 128 };
        let guess = self.guess;
        let around = (-steps..=steps).map(|step| guess.point(7.0 * f64::from(step) / f64::from(steps)).0);
        around.chain(self.suspects(data)).collect()
    }

    /// Centres the guess on a maximum.
    pub fn centre_on(&mut self, Maximum { near, width, .. }: Maximum) {
        let range = self.guess.range;
        let (centre, widest) = (range.to_line(near), if range == Interval::LINE { f64::MAX } else { 1.0 });
        let scale = if self.support.is_some() { 1.0 } else { (width / range.point(centre).1).min(widest) };
        self.guess = Axis { range, centre, scale };
    }

    /// Where the observation in each lane is likeliest.
    fn peaks(&mut self, columns: &[Row]) -> Row {
        let (guess, Some(single)) = (self.guess, &mut self.single) else { return Row::splat(f64::NAN) };
        columns.iter().enumerate().for_each(|(index, column)| single.set(index, column));
        climb(guess.range, &Row::splat(guess.centre), &Row::splat(guess.scale.max(0.1)), 1e-9, |theta| {
            single.set(columns.len(), theta);
            [*single.run().output(0), *single.output(1)]
        })
    }

    /// Points near which there may be a narrow peak: the pilot's, and unless the sample reduces to sums, the observations' own.
    pub fn suspects(&mut self, data: &Data<f64>) -> Vec<f64> {
        let range = self.guess.range;
        let haunts = self.findings.haunts.iter().map(|haunt| range.point(haunt.position).0).collect_vec();
        let Some(width) = self.single.as_ref().map(|single| single.inputs() - 1) else { return haunts };
        let mut observations = data.raw.chunks(width).step_by((data.raw.len() / width / 4096).max(1)).collect_vec();
        observations.sort_unstable_by(|a, b| a[0].total_cmp(&b[0]));
        let count = observations.len().min(LANES);
        let spread = |lane: usize| observations[(2 * lane.min(count - 1) + 1) * observations.len() / (2 * count)];
        let columns = (0..width).map(|column| Row::from_fn(|lane| spread(lane)[column])).collect_vec();
        // Where the search fails, as it does far from a light-tailed peak, the observation itself is a fair guess.
        let peaks = self.peaks(&columns);
        (0..count)
            .map(|lane| if self.guess.range.contains(peaks[lane]) { peaks[lane] } else { columns[0][lane] })
            .chain(haunts)
            .collect()
    }

    /// The global maximum for one data set, which may be an end of the range, and the width there on the range's line.
    pub fn maximum(&mut self, data: &Data<f64>) -> Option<(f64, f64)> {
        let (guess, suspects, loaded) = (self.allowed(data)?, self.suspects(data), self.value.load(data));
        let survey = Survey::with_hints(guess, &suspects, &mut |theta, _| self.value.at(&loaded, theta)[0])?;
        let (starts, widths): (Vec<f64>, Vec<f64>) = survey.peaks.into_iter().unzip();
        let (tops, heights) = self.polish(
            data,
            &loaded,
            guess,
            &Row::padded(&starts),
            &Row::padded(&widths.iter().map(|width| width.min(1.0)).collect_vec()),
        );
        let best = (0..starts.len()).rev().max_by(|a, b| heights[*a].total_cmp(&heights[*b]))?;
        Some((if tops[best].is_nan() { guess.range.point(starts[best]).0 } else { tops[best] }, widths[best]))
    }

    /// The local maxima uphill of the starts, and their heights.
    pub fn polish<T: Lane>(
        &mut self,
        data: &Data<T>,
        loaded: &Loaded<T>,
        guess: Axis,
        starts: &Row,
        strides: &Row,
    ) -> (Row, Row) {
        let slopes = self.slopes.as_mut().expect("the maximum was asked for");
        let own = slopes.load(data);
        let (reach, margin) = (guess.range.reach(), 1e-3);
        let starts = &Row(starts.map(|start| start.clamp(reach.low + margin, reach.high - margin)));
        let mut tops = climb(guess.range, starts, strides, if self.has_kinks { 1e-12 } else { 1e-7 }, |theta| {
            let values = slopes.at(&own, theta);
            [values[0], values[1]]
        });
        let mut height = |points: &Row| {
            Row(self.value.at(loaded, &inside(guess, points))[0].map(|height| height.max(f64::NEG_INFINITY)))
        };
        let mut heights = height(&tops);
        // Where the likelihood levels off toward an end, the search stops anywhere on the plateau.
        for end in [guess.range.low, guess.range.high].into_iter().filter(|_| guess.range != Interval::LINE) {
            let at_end = height(&Row::splat(end));
            for lane in 0..LANES {
                if (-1e-10..1e-4).contains(&(at_end[lane] - heights[lane])) {
                    (tops[lane], heights[lane]) = (end, at_end[lane]);
                }
            }
        }
        (tops, heights)
    }

    /// The global maxima of 64 data sets: from the two highest peaks on a scan, and in a small sample from the best observation's peak.
    pub fn maxima(&mut self, data: &Data<Row>) -> Row {
        let guess = self.guess;
        if self.findings.hides_maxima {
            return Row::from_fn(|lane| self.global_maximum(&data.lane(lane)).map_or(f64::NAN, |maximum| maximum.top));
        } else if self.support.is_some() {
            return Row::from_fn(|lane| self.maximum(&data.lane(lane)).map_or(f64::NAN, |(top, _)| top));
        }
        let (scan, positions) = self.scan.get_or_insert_with(|| {
            let (wide, reach) = (Axis { scale: 1.5 * guess.scale, ..guess }, guess.range.reach());
            let positions = Row::from_fn(|node| {
                (wide.centre + wide.scale * (0.16 * (node as f64 - (SCAN - 1) as f64 / 2.0)).sinh())
                    .clamp(reach.low, reach.high)
            });
            (Sweep::new(&self.value, &guess.range.points(&positions).0[..SCAN], true), positions)
        });
        scan.load(data);
        let [(best, height), (second, second_height)] = two_peaks(scan, positions);
        let mut starts = vec![
            best,
            Row::from_fn(|lane| if second_height[lane] > height[lane] - 3.0 { second[lane] } else { f64::NAN }),
        ];
        let loaded = self.value.load(data);
        if let Some(width) =
            self.single.as_ref().map(|single| single.inputs() - 1).filter(|width| data.raw.len() <= FEW * width)
        {
            let (mut start, mut highest) = (Row::splat(f64::NAN), height);
            for columns in data.raw.chunks(width) {
                let peak = self.peaks(columns);
                let heights = self.value.at(&loaded, &peak)[0];
                (0..LANES)
                    .filter(|lane| heights[*lane] > highest[*lane])
                    .collect_vec()
                    .into_iter()
                    .for_each(|lane| (start[lane], highest[lane]) = (guess.range.to_line(peak[lane]), heights[lane]));
            }
            starts.push(start);
        }
        starts.extend(self.findings.haunts.iter().map(|haunt| Row::splat(haunt.position)));
        let wanted = starts.iter().filter(|start| start.iter().any(|t| t.is_finite()));
        let polished = wanted.map(|start| self.polish(data, &loaded, guess, start, &Row::splat(guess.scale / 4.0)));
        let higher = |a: (Row, Row), b: (Row, Row)| {
            (
                Row::from_fn(|lane| if b.1[lane] > a.1[lane] { b.0[lane] } else { a.0[lane] }),
                Row::from_fn(|lane| a.1[lane].max(b.1[lane])),
            )
        };
        polished.reduce(higher).map_or(Row::splat(f64::NAN), |(tops, _)| tops)
    }
}

/// Moves the points that are at an end of the range just inside it.
pub fn inside(guess: Axis, points: &Row) -> Row {
    let (range, reach) = (guess.range, guess.range.reach());
    let far = if range == Interval::LINE { 1e9 * guess.scale } else { 30.0 };
    let [low, high] = [-far, far].map(|step| range.point((guess.centre + step).clamp(reach.low, reach.high)).0);
    Row(points.map(|point| {
        if point <= range.low {
            low
        } else if point >= range.high {
            high
        } else {
            point
        }
    }))
}

/// Follows the score uphill on the range's line. `slopes` gives a function's first two derivatives in θ.
fn climb(range: Interval, starts: &Row, strides: &Row, width: f64, mut slopes: impl FnMut(&Row) -> [Row; 2]) -> Row {
    let reach = range.reach();
    let found = roots::rising_from_near(starts, strides, width, |t| {
        let (theta, stretch) = range.points(t);
        let [first, second] = slopes(&theta);
        [
            Row::from_fn(|lane| if reach.contains(t[lane]) { -first[lane] } else { f64::NAN }),
            Row::from_fn(|lane| -second[lane] * stretch[lane]),
        ]
    });
    let tops = range.points(&found).0;
    Row::from_fn(|lane| if found[lane].is_infinite() { range.end_or_point(found[lane]) } else { tops[lane] })
}

crate::numeric::lanes::vectorized! {
    /// The two highest local maxima of a scan, as positions and heights.
    fn two_peaks(scan: &mut Sweep, positions: &Row) -> [(Row, Row); 2] {
        // As many lanes as stay in registers.
        const GROUP: usize = 16;
        let mut heights = [Row::splat(f64::NEG_INFINITY); SCAN + 2];
        for (node, row) in heights[1..=SCAN].iter_mut().enumerate() {
            let (scale, own) = (scan.scale(node, 0), scan.at(node).output(0));
            row.set(|lane| if own[lane] * scale > f64::NEG_INFINITY { own[lane] * scale } else { f64::NEG_INFINITY });
        }
        let mut found = [(Row::ZERO, Row::ZERO); 2];
        for first in (0..LANES).step_by(GROUP) {
            let [mut best, mut second] = [[f64::NAN; GROUP]; 2];
            let [mut highest, mut next] = [[f64::NEG_INFINITY; GROUP]; 2];
            for ([before, own, after], position) in heights.array_windows().zip(positions.0) {
                for lane in 0..GROUP {
                    let (before, own, after) = (before[first + lane], own[first + lane], after[first + lane]);
                    let peak = if (own > before) & (own >= after) { own } else { f64::NEG_INFINITY };
                    let (is_best, is_second) = (peak > highest[lane], peak > next[lane]);
                    second[lane] = if is_best { best[lane] } else if is_second { position } else { second[lane] };
                    next[lane] = if is_best { highest[lane] } else if is_second { peak } else { next[lane] };
                    best[lane] = if is_best { position } else { best[lane] };
                    highest[lane] = if is_best { peak } else { highest[lane] };
                }
            }
            for ((positions, heights), own) in found.iter_mut().zip([(best, highest), (second, next)]) {
                positions[first..][..GROUP].copy_from_slice(&own.0);
                heights[first..][..GROUP].copy_from_slice(&own.1);
            }
        }
        found
    }
}
