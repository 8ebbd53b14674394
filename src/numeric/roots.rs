//! Roots of one function, or of 64 at once.

use super::{LANES, Row};

const MAX_STEPS: usize = 400;

/// A zero between two points where `f` has opposite signs, to within `width`.
pub fn between(low: f64, high: f64, width: f64, f: impl FnMut(f64) -> f64) -> Option<f64> {
    struct Width(f64);
    impl ::roots::Convergency<f64> for Width {
        fn is_root_found(&mut self, value: f64) -> bool {
            value == 0.0
        }
        fn is_converged(&mut self, a: f64, b: f64) -> bool {
            (a - b).abs() <= self.0.max(4.0 * f64::EPSILON * a.abs())
        }
        fn is_iteration_limit_reached(&mut self, count: usize) -> bool {
            count > 300
        }
    }
    ::roots::find_root_brent(low, high, f, &mut Width(width)).ok()
}

/// Where rising functions on the whole line cross 0: Newton's method, kept inside a bracket.
///
/// `f` gives values and slopes, and a slope that is NaN is replaced by the secant's. A lane ends once
/// its step is below `width` times its `stride`. With no crossing within 1e60, a lane is ±infinity.
pub fn rising(start: &Row, stride: &Row, width: f64, mut f: impl FnMut(&Row) -> [Row; 2]) -> Row {
    let (mut x, mut roots) = (*start, Row::splat(f64::NAN));
    let mut searches = [Search::NEW; LANES];
    let mut open: Vec<usize> = (0..LANES).filter(|lane| (start[*lane] + stride[*lane]).is_finite()).collect();
    for _ in 0..MAX_STEPS {
        if open.is_empty() {
            break;
        }
        let [values, slopes] = f(&x);
        open.retain(|&lane| {
            let next = searches[lane].step(x[lane], values[lane], slopes[lane], stride[lane]);
            let done = has_ended(x[lane], next, width * stride[lane]);
            *(if done { &mut roots[lane] } else { &mut x[lane] }) = next;
            !done
        });
    }
    roots
}

/// The same from starts that are mostly close. Bare steps of Newton's method, which vectorize, settle those first.
pub fn rising_from_near(start: &Row, stride: &Row, width: f64, mut f: impl FnMut(&Row) -> [Row; 2]) -> Row {
    let (mut x, mut sizes) = (*start, Row(stride.map(|stride| 8.0 * stride)));
    // The error is about the last step times the square of its ratio to the one before.
    let mut errors = Row::splat(f64::INFINITY);
    let is_open =
        |errors: &Row, lane: usize| !(..=width * stride[lane]).contains(&errors[lane]) && start[lane].is_finite();
    for round in 0..4 {
        let ([values, slopes], mut moving) = (f(&x), 0);
        for lane in 0..LANES {
            let step = values[lane] / slopes[lane];
            let ratio = step.abs() / sizes[lane];
            let helps = (slopes[lane] > 0.0) & (slopes[lane] < f64::INFINITY) & (ratio < 0.5);
            x[lane] -= if helps { step } else { 0.0 };
            errors[lane] = if helps & (round > 0) { 10.0 * step.abs() * ratio * ratio } else { errors[lane] };
            sizes[lane] = if helps { step.abs() } else { 0.0 };
            moving += u32::from(helps & (errors[lane] > width * stride[lane]));
        }
        if moving == 0 {
            break;
        }
    }
    let rest = rising(&Row::from_fn(|lane| if is_open(&errors, lane) { x[lane] } else { f64::NAN }), stride, width, f);
    Row::from_fn(|lane| if is_open(&errors, lane) { rest[lane] } else { x[lane] })
}

/// The same for one function, by secants.
pub fn rising_one(start: f64, stride: f64, width: f64, mut f: impl FnMut(f64) -> f64) -> f64 {
    let (mut x, mut search) = (start, Search::NEW);
    for _ in (0..MAX_STEPS).filter(|_| (start + stride).is_finite()) {
        let next = search.step(x, f(x), f64::NAN, stride);
        if has_ended(x, next, width * stride) {
            return next;
        }
        x = next;
    }
    f64::NAN
}

#[inline]
fn has_ended(x: f64, next: f64, width: f64) -> bool {
    (next - x).abs() <= width.max(4.0 * f64::EPSILON * next.abs()) || !next.is_finite()
}

#[derive(Clone, Copy)]
struct Search {
    low: f64,
    high: f64,
    last: (f64, f64),
    /// The sizes of the last two steps.
    steps: [f64; 2],
    /// The size of Newton's last step, and how many times in a row it has failed to shrink.
    crawl: (f64, u8),
    /// Whether the low and the high end are only where the function stops being defined.
    undefined: [bool; 2],
}

impl Search {
    const NEW: Self = Self {
        low: f64::NEG_INFINITY,
        high: f64::INFINITY,
        last: (f64::NAN, f64::NAN),
        steps: [f64::INFINITY; 2],
        crawl: (f64::INFINITY, 0),
        undefined: [false; 2],
    };

    #[inline]
    fn step(&mut self, x: f64, value: f64, slope: f64, stride: f64) -> f64 {
        if value == 0.0 {
            return x;
        } else if value.is_nan() && self.last.0.is_nan() {
            return value;
        }
        let above = if value.is_nan() { x > self.last.0 } else { value > 0.0 };
        *(if above { &mut self.high } else { &mut self.low }) = x;
        self.undefined[usize::from(above)] = value.is_nan();
        let slope = if slope.is_nan() { (value - self.last.1) / (x - self.last.0) } else { slope };
        let newton = x - value / slope;
        let bracket = self.high - self.low;
        let leap = if self.steps[0].is_finite() { (4.0 * self.steps[0]).max(stride) } else { stride };
        let trusted = if bracket.is_finite() { self.steps[1] / 2.0 } else { 4.0 * leap };
        // Toward an asymptote Newton's steps stay the same size, and would never arrive.
        let size = (newton - x).abs();
        self.crawl = (size, if size > 0.8 * self.crawl.0 { self.crawl.1.saturating_add(1) } else { 0 });
        let next = if slope > 0.0
            && (bracket.is_finite() || self.crawl.1 < 4)
            && slope.is_finite()
            && (self.low..=self.high).contains(&newton)
            && (newton - x).abs() <= trusted
        {
            newton
        } else if self.undefined.contains(&true) && bracket < 1e-6 * stride.max(x.abs()) {
            if self.undefined[1] { f64::INFINITY } else { f64::NEG_INFINITY }
        } else if bracket.is_finite() {
            self.low + bracket / 2.0
        } else {
            x + if above { -leap } else { leap }
        };
        self.steps = [(next - x).abs(), self.steps[0]];
        if !value.is_nan() {
            self.last = (x, value);
        }
        if next.abs() > 1e60 { next * f64::INFINITY } else { next }
    }
}
