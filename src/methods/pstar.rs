//! p* in general: the MLE's normalized density, as the data move along the curve that holds their noise fixed.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::asymptotic::Summit;
use super::request::{Question, Reply, Request};
use super::tangent::Tangent;
use super::whole::Whole;
use crate::density::{Accuracy, Answers, Data, Function, Grid, Guard, Lane, Likelihood, Loaded, Plan, Reader};
use crate::expr::{Expr, Name};
use crate::kernel::{Machine, Program};
use crate::model::{Conditional, Draw, Equation, Frame, Quantiles, Sampler};
use crate::numeric::lanes::{bits, exp_row};
use crate::numeric::special::normal_scores;
use crate::numeric::{Axis, Interval, LANES, Profile, Quadrature, Row, Tails};

/// Of a study's panels, as the inverse sinh of the distance from the MLE in standard errors.
const EDGES: [f64; 9] = [-3.2, -2.3, -1.7, -1.0, 0.0, 1.0, 1.7, 2.3, 3.2];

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

/// The likelihood, its ℓ″ and ℓ‴, and the reader of their data.
type Tools<'a> = (&'a mut Likelihood, &'a mut Function, &'a mut Reader);

/// The curves of 64 data sets, or that of one in every lane.
struct Curves<'a> {
    pstar: &'a mut Pstar,
    likelihood: &'a mut Likelihood,
    shape: &'a mut Function,
    reader: &'a mut Reader,
    /// For each observation and draw: its value, or the logit of its level if its law moves.
    noise: Vec<Row>,
}

/// The likelihoods of 64 moved data sets, their maxima, and √j·dT/dv.
struct Visit {
    loaded: Loaded<Row>,
    heights: Row,
    weights: Row,
}

/// One data set's curve, with the points on it that have been visited.
struct Curve<'a> {
    curves: Curves<'a>,
    axis: Axis,
    visited: FxHashMap<[u64; LANES], Visit>,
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

    /// A study's data sets share a grid, and those that it flags are integrated one by one.
    pub fn answer<T: Lane>(
        &mut self,
        (likelihood, shape, reader): Tools,
        data: &Data<T>,
        summit: &Summit,
        request: &Request,
    ) -> Reply {
        let tops = summit.range.points(&summit.centre).0;
        let is_study = T::as_one(&data.raw).is_none();
        let shared =
            is_study.then(|| self.curves((likelihood, shape, reader), &data.raw, &tops).on_grid(summit, request));
        request.one_by_one(|lane, questions| {
            if summit.at_boundary(lane) {
                return vec![f64::NAN; questions.len()];
            } else if let Some((reply, _)) = shared.as_ref().filter(|(_, flags)| flags >> lane & 1 == 0) {
                return reply.iter().flatten().map(|row| row[lane]).collect();
            }
            let axis = Axis { range: summit.range, centre: summit.centre[lane], scale: summit.stride[lane] };
            let raw = data.raw.iter().map(|row| row.at(lane)).collect_vec();
            let curves = self.curves((likelihood, shape, reader), &raw, &Row::splat(tops[lane]));
            let mut curve = curves.adaptive(axis, request.width.max(Self::ACCURACY));
            let answer = |question: &Question| match *question {
                Question::Level(theta) => Tails::of_score(curve.score(theta)).below,
                Question::Quantile(z) => {
                    axis.range.solve(axis.centre + z * axis.scale, axis.scale / 4.0, request.width, |theta| {
                        curve.score(theta) - z
                    })
                }
            };
            questions.iter().map(answer).collect()
        })
    }

    /// Through the data sets whose MLEs are the `tops`.
    fn curves<'a, T: Lane>(&'a mut self, (likelihood, shape, reader): Tools<'a>, raw: &[T], tops: &Row) -> Curves<'a> {
        let (width, top, mut draws) = (self.moving.len(), T::from_row(tops), Vec::new());
        let columns = raw.chunks(width).flat_map(|columns| columns.iter().copied().chain([top])).collect_vec();
        T::map(&mut self.inverse, &columns, &mut draws);
        let mut noise = draws.iter().map(|draw| Row::from_fn(|lane| draw.at(lane))).collect_vec();
        let lanes = if T::as_one(raw).is_some() { 1 } else { LANES };
        for (own, law) in self.moving.iter_mut().enumerate().filter_map(|(own, law)| Some((own, law.as_mut()?))) {
            let mut profiles = Profiles::default();
            for (lane, index) in itertools::iproduct!(0..lanes, (own..draws.len()).step_by(width)) {
                let earlier = [top].iter().chain(&draws[index - own..index]).map(|own| own.at(lane)).collect();
                let tails = profiles.of(law, earlier).map_or(Tails::UNKNOWN, |own| own.tails(0, draws[index].at(lane)));
                noise[index][lane..].fill((tails.below / tails.above).ln());
            }
        }
        Curves { pstar: self, likelihood, shape, reader, noise }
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

impl<'a> Curves<'a> {
    fn moved(&mut self, s: &Row) -> Data<Row> {
        let Pstar { forward, moving, tables, .. } = &mut *self.pstar;
        let (mut draws, width) = (self.noise.clone(), moving.len());
        for (own, law) in moving.iter_mut().enumerate().filter_map(|(own, law)| Some((own, law.as_mut()?))) {
            for row in draws[own..].iter_mut().step_by(width) {
                *row = tables[own].as_mut().map_or(Row::splat(f64::NAN), |table| table.interpolated(row, s));
            }
            let mut profiles = Profiles::default();
            for (lane, index) in itertools::iproduct!(0..LANES, (own..draws.len()).step_by(width)) {
                if draws[index][lane].is_nan() {
                    let earlier = [s].into_iter().chain(&draws[index - own..index]).map(|row| row[lane]).collect();
                    let level = Tails::of_logit(self.noise[index][lane]);
                    draws[index][lane] = profiles.of(law, earlier).map_or(f64::NAN, |own| own.quantile(0, level));
                }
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

    /// At these positions on the `guess`'s line, which move with v by the `slopes`. The `strides` are standard errors there.
    fn visit(&mut self, guess: Axis, positions: &Row, slopes: &Row, strides: &Row) -> Visit {
        let (s, stretch) = guess.range.points(positions);
        let data = self.moved(&s);
        let loaded = self.likelihood.value.load(&data);
        let (tops, heights) = self.likelihood.polish(&data, &loaded, guess, positions, strides);
        let summit = Whole::new(self.likelihood, self.shape, None, &data, tops, 1.0).1;
        let along = self.pstar.tangent.load(&data, &[s]);
        // dT/ds is φ′(T)/j.
        let pull = self.pstar.tangent.function.at(&along, &tops)[1];
        let weight = |lane: usize| pull[lane].abs() / summit.sharpness[lane] * stretch[lane] * slopes[lane];
        Visit {
            loaded,
            heights,
            weights: Row::from_fn(|lane| if summit.at_boundary(lane) { 0.0 } else { weight(lane) }),
        }
    }

    fn density(&mut self, Visit { loaded, heights, weights }: &Visit, theta: &Row) -> Row {
        let logs = &self.likelihood.value.at(loaded, theta)[0];
        let ratios = exp_row(&Row::from_fn(|lane| logs[lane] - heights[lane]));
        Row::from_fn(|lane| if weights[lane] == 0.0 { 0.0 } else { ratios[lane] * weights[lane] })
    }

    /// For one data set. The `axis` is centred on its MLE.
    fn adaptive(self, axis: Axis, tolerance: f64) -> Curve<'a> {
        Curve { curves: self, axis, visited: FxHashMap::default(), tolerance }
    }

    /// Answers 64 data sets on one grid, in standard errors from each MLE. Returns a bit for each lane that its guard flags.
    fn on_grid(mut self, summit: &Summit, request: &Request) -> (Reply, u64) {
        let accuracy = Accuracy { smooth: request.width / 10.0, kinked: request.width };
        let axis = Axis { range: Interval::LINE, centre: 0.0, scale: 1.0 };
        let mut grid = Grid::new(axis, EDGES.to_vec(), vec![Guard::new(accuracy, false, false)], &[]);
        let (guess, Summit { range, centre, stride, .. }) = (self.likelihood.guess, summit);
        let visit = |(score, width): (f64, f64)| {
            let positions = Row::from_fn(|lane| centre[lane] + score * stride[lane]);
            self.visit(guess, &positions, &Row::splat(width), stride)
        };
        let (visits, mut answers) = (grid.nodes().into_iter().map(visit).collect_vec(), Answers::new(1, 0));
        // The tails of the MLE's law at θ, of which the upper one is H.
        let mut tails = |theta: &Row| {
            grid.take(&[visits.iter().map(|visit| self.density(visit, theta)).collect()]);
            (grid.conclude(&mut answers), [answers.above[0], answers.below[0]])
        };
        let (mut flags, mut rows) = (0, Vec::new());
        for theta in &request.thetas {
            let (own, [level, _]) = tails(theta);
            flags |= own;
            rows.push(level);
        }
        for z in &request.scores {
            let (starts, mut last) = (Row::from_fn(|lane| centre[lane] + z[lane] * stride[lane]), 0);
            let found = range.solve_all(&starts, &Row(stride.map(|own| own / 4.0)), request.width, |theta| {
                let (own, [below, above]) = tails(theta);
                let scores = normal_scores(&Row::from_fn(|lane| below[lane].min(above[lane]).max(1e-19)));
                let score = |lane: usize| scores[lane].abs().copysign(below[lane] - above[lane]);
                last = own;
                [Row::from_fn(|lane| score(lane) - z[lane]), Row::splat(f64::NAN)]
            });
            flags |= last | !bits(|lane| range.contains(found[lane]));
            rows.push(found);
        }
        (request.reply(rows), flags)
    }
}

impl Curve<'_> {
    /// Φ⁻¹(H) at θ.
    fn score(&mut self, theta: f64) -> f64 {
        let (limits, mut is_lost) = (self.axis.limits(), false);
        let breaks = [-3.6, -2.3, -1.4, -0.7, 0.0, 0.7, 1.4, 2.3, 3.6].map(|v: f64| v.clamp(limits.low, limits.high));
        let mesh = Quadrature { outputs: 1, switches: 0, tolerance: self.tolerance, floor: 0.0, limits }.integrate(
            &breaks,
            &mut |v, rows| {
                let Self { curves, axis, visited, .. } = self;
                let visit = visited.entry(v.map(f64::to_bits)).or_insert_with(|| {
                    let (positions, slopes) = Axis { range: Interval::LINE, ..*axis }.points(v);
                    curves.visit(*axis, &positions, &slopes, &Row::splat(axis.scale))
                });
                rows[0] = curves.density(visit, &Row::splat(theta));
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
