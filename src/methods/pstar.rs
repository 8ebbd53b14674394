//! p* in general: the MLE's normalized density, as the data move along the curve that holds their noise fixed.

use rustc_hash::FxHashMap;

use super::tangent::Tangent;
use super::whole::Whole;
use crate::density::{Data, Function, Lane, Likelihood, Loaded, Plan, Reader};
use crate::expr::{Expr, Name};
use crate::kernel::{Machine, Program};
use crate::model::{Conditional, Draw, Equation, Frame, Quantiles, Sampler};
use crate::numeric::lanes::exp_row;
use crate::numeric::{Axis, LANES, Profile, Quadrature, Row, Tails};

#[derive(Clone)]
pub struct Pstar {
    /// From the columns and θ to the draws.
    inverse: Machine,
    /// From θ and the draws to the columns.
    forward: Sampler,
    /// The laws that move with θ or with other draws. Such a draw keeps its level, not its value.
    moving: Vec<Option<Conditional>>,
    /// In a study, for those that move with θ alone.
    tables: Vec<Option<Quantiles>>,
    tangent: Tangent,
}

/// One data set's curve, with the points on it that have been visited.
pub struct Curve<'a> {
    pstar: &'a mut Pstar,
    likelihood: &'a mut Likelihood,
    shape: &'a mut Function,
    reader: &'a mut Reader,
    axis: Axis,
    /// For each observation and draw: its value, and its level if its law moves.
    noise: Vec<(f64, Tails)>,
    /// The likelihoods of 64 moved data sets, their maxima, and √j·dT/dv.
    visited: FxHashMap<[u64; LANES], (Loaded<Row>, Row, Row)>,
    tolerance: f64,
}

impl Pstar {
    /// Of H, at best.
    pub const ACCURACY: f64 = 1e-9;

    pub fn new(plan: &mut Plan, equation: &Equation, frame: &Frame) -> Self {
        let names: Vec<Name> = [plan.theta()].into_iter().chain(equation.draws.iter().map(|draw| draw.name)).collect();
        let inverse: Vec<Expr> = names[1..].iter().map(|name| Expr::sym(*name).with_all(&equation.inverse)).collect();
        let law = |(index, draw): (usize, &Draw)| {
            names.iter().any(|name| draw.has(*name)).then(|| Conditional::new(draw, &names[..=index], &plan.known))
        };
        let table = |draw: &Draw| {
            let suits = plan.interpolates
                && draw.has(names[0])
                && !names[1..].iter().any(|name| *name != draw.name && draw.has(*name));
            suits.then(|| Quantiles::new(draw, (names[0], plan.range), &plan.known))
        };
        Self {
            tables: equation.draws.iter().map(table).collect(),
            inverse: Program::of_names(&[&plan.columns[..], &[plan.theta()]].concat(), &inverse, &plan.known).machine(),
            forward: Sampler::new(&equation.draws, &equation.generated, &[plan.theta()], &plan.known),
            moving: equation.draws.iter().enumerate().map(law).collect(),
            tangent: Tangent::new(plan, equation, &|expr| frame.settle(expr)),
        }
    }

    /// `axis` is centred on the MLE.
    pub fn curve<'a>(
        &'a mut self,
        (likelihood, shape, reader): (&'a mut Likelihood, &'a mut Function, &'a mut Reader),
        raw: &[f64],
        axis: Axis,
        tolerance: f64,
    ) -> Curve<'a> {
        let (width, top, mut draws) = (self.moving.len(), axis.point(0.0).0, Vec::new());
        f64::map(
            &mut self.inverse,
            &raw.chunks(width).flat_map(|columns| columns.iter().copied().chain([top])).collect::<Vec<_>>(),
            &mut draws,
        );
        let mut profiles = Profiles::default();
        let mut with_level = |index: usize| {
            let earlier = [&[top], &draws[index - index % width..index]].concat();
            let profile = self.moving[index % width].as_mut().and_then(|law| profiles.of(law, earlier));
            (draws[index], profile.map_or(Tails::UNKNOWN, |profile| profile.tails(0, draws[index])))
        };
        let noise = (0..draws.len()).map(&mut with_level).collect();
        Curve { pstar: self, likelihood, shape, reader, axis, noise, visited: FxHashMap::default(), tolerance }
    }
}

/// Keeps the last law, which the next observation often shares.
#[derive(Default)]
struct Profiles(Vec<f64>, Option<Profile>);

impl Profiles {
    fn of(&mut self, law: &mut Conditional, earlier: Vec<f64>) -> Option<&Profile> {
        if self.0 != earlier {
            *self = Self(earlier.clone(), law.profile(&earlier).ok());
        }
        self.1.as_ref()
    }
}

impl Curve<'_> {
    fn moved(&mut self, s: &Row) -> Data<Row> {
        let Pstar { forward, moving, tables, .. } = &mut *self.pstar;
        let mut draws: Vec<Row> = self.noise.iter().map(|(value, _)| Row::splat(*value)).collect();
        let width = moving.len();
        for (own, law) in moving.iter_mut().enumerate().filter_map(|(own, law)| Some((own, law.as_mut()?))) {
            for (row, (_, level)) in draws.iter_mut().zip(&self.noise).skip(own).step_by(width) {
                let logits = Row::splat((level.below / level.above).ln());
                *row = tables[own].as_mut().map_or(Row::splat(f64::NAN), |table| table.interpolated(&logits, s));
            }
            let mut profiles = Profiles::default();
            for (lane, index) in itertools::iproduct!(0..LANES, (own..draws.len()).step_by(width)) {
                if !draws[index][lane].is_nan() {
                    continue;
                }
                let earlier =
                    [s[lane]].into_iter().chain(draws[index - own..index].iter().map(|row| row[lane])).collect();
                draws[index][lane] =
                    profiles.of(law, earlier).map_or(f64::NAN, |profile| profile.quantile(0, self.noise[index].1));
            }
        }
        let mut raw = Vec::with_capacity(draws.len());
        for draws in draws.chunks(width) {
            forward.inputs[0] = *s;
            forward.inputs[1..].copy_from_slice(draws);
            raw.extend(forward.transform().outputs());
        }
        Row::read(self.reader, &raw)
    }

    fn visit(&mut self, v: &Row) -> (Loaded<Row>, Row, Row) {
        let (s, stretch) = self.axis.points(v);
        let data = self.moved(&s);
        let (loaded, starts) = (self.likelihood.value.load(&data), Row(s.map(|s| self.axis.range.to_line(s))));
        let (tops, heights) = self.likelihood.polish(&data, &loaded, self.axis, &starts, &Row::splat(self.axis.scale));
        let summit = Whole::new(self.likelihood, self.shape, None, &data, tops, 1.0).1;
        let along = self.pstar.tangent.load(&data, &[s]);
        // dT/ds is φ′(T)/j.
        let pull = self.pstar.tangent.function.at(&along, &tops)[1];
        (
            loaded,
            heights,
            Row::from_fn(|lane| {
                if summit.at_boundary(lane) { 0.0 } else { pull[lane].abs() / summit.sharpness[lane] * stretch[lane] }
            }),
        )
    }

    /// Φ⁻¹(H) at θ.
    pub fn score(&mut self, theta: f64) -> f64 {
        let (limits, mut is_lost) = (self.axis.limits(), false);
        let breaks = [-3.6, -2.3, -1.4, -0.7, 0.0, 0.7, 1.4, 2.3, 3.6].map(|v: f64| v.clamp(limits.low, limits.high));
        let mesh = Quadrature { outputs: 1, switches: 0, tolerance: self.tolerance, floor: 0.0, limits }.integrate(
            &breaks,
            &mut |v, rows| {
                let key = v.map(f64::to_bits);
                if !self.visited.contains_key(&key) {
                    let point = self.visit(v);
                    self.visited.insert(key, point);
                }
                let (loaded, heights, weights) = &self.visited[&key];
                let logs = self.likelihood.value.at(loaded, &Row::splat(theta))[0];
                let ratios = exp_row(&Row::from_fn(|lane| logs[lane] - heights[lane]));
                rows[0].set(|lane| if weights[lane] == 0.0 { 0.0 } else { ratios[lane] * weights[lane] });
                is_lost |= rows[0].iter().any(|value| !value.is_finite());
                rows[0].update(|_, value| if value.is_finite() { value } else { 0.0 });
            },
        );
        let profile = Profile { axis: self.axis, mesh, offset: 0.0 };
        // What could not be computed was left out, which is sound only where the density had died away.
        match is_lost && profile.cliff(0) > 100.0 * self.tolerance {
            true => f64::NAN,
            false => profile.tails(0, self.axis.point(0.0).0).swapped_if(true).score(),
        }
    }
}
