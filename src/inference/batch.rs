//! Answers a study's data sets, 64 at a time.

use itertools::Itertools;

use super::calibrator::{Calibrator, Finder, Seat};
use super::groups::{Group, Mapping, Way};
use super::rank::Rank;
use crate::density::{
    Accuracy, Answers, Data, Engine, Joint, Lane, Likelihood, Line, Observed, Plan, Reader, Stream, summits,
};
use crate::error::{Error, Result};
use crate::expr::Expr;
use crate::methods::{Lineup, Methods, Profiled, Recipe, Request, Stepper};
use crate::model::{Equation, Generator, Interest, Model, Point, Sampler};
use crate::numeric::{Axis, Row, Tails, Trouble};

/// Where every observation must be kept, 64 data sets of this size take about 50 MB a column.
const MAX_KEPT_SIZE: usize = 100_000;
/// Where floating-point numbers are more standard errors apart than this, rounding shows in the coverage.
const COARSEST: f64 = 0.02;
/// So many of the pilot's data sets are searched for further peaks, with several parameters.
const SEARCHED: usize = 3;
/// So many batches show where the MLE falls.
const CALIBRATING: usize = 4;

/// What is asked of every data set.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub model: &'a Model,
    pub equation: &'a Equation,
    pub recipes: &'a [Recipe],
    pub interests: &'a [&'a Interest],
    pub truth: &'a [f64],
    pub n: usize,
    pub accuracy: Accuracy,
    pub levels: &'a [f64],
    /// Terms of one observation whose means are wanted beside the answers.
    pub extras: &'a [Expr],
}

#[derive(Clone)]
pub struct Batch {
    pub reader: Reader,
    /// The features that hold the means of the extra terms.
    pub extras: Vec<usize>,
    /// For the solvers that work in coordinates of their own, which read the raw data again.
    second: Option<Reader>,
    /// Each with its answers in this run, by batch.
    solvers: Vec<(Solver, Vec<Answers>)>,
    calibrator: Option<Calibrator>,
    levels: usize,
    /// With the places of the answers that need a full rank, and for each batch of this run the lanes that lack it.
    rank: Option<(Rank, Vec<usize>, Vec<Vec<usize>>)>,
    /// Where the answers stand for each recipe, and within it for each interest.
    pub slots: Vec<usize>,
    /// The spacing of floating-point numbers at θ0, in standard errors, and any error of sampling.
    pub resolution: f64,
    pub keeps_raw: bool,
}

#[derive(Clone)]
enum Solver {
    Line(Box<OneParameter>),
    Joint(Box<Engine<Stream>>),
    /// With the points from which it climbs.
    Ridge(Box<Profiled>, Vec<Point>, Request),
    Steps(Stepper),
}

#[derive(Clone)]
struct OneParameter {
    engine: Option<Engine<Line>>,
    methods: Option<(Methods, Likelihood, Request)>,
    mapping: Option<Mapping>,
    count: usize,
}

/// Why a data set has no answer.
pub enum Fault {
    /// The parameter is too large, or too near an end of its range, for quadrature.
    OutOfReach,
    Density(Trouble),
    Method,
    /// Too few rows were seen, or they are too much alike.
    Rank,
}

impl Batch {
    /// The pilot's data sets are drawn with the sampler and the generator.
    pub fn new(setting: Setting, sampler: &mut Sampler, generator: &mut Generator) -> Result<Self> {
        let Setting { model, equation, recipes, interests, truth, n, levels, extras, .. } = setting;
        let (frame, rows) = (&model.frame, if equation.of_statistics { 1 } else { n });
        let typical = sampler.draw(generator).outputs().map(|row| row.to_vec()).collect_vec();
        let new_plan = || Plan::new(equation, frame, n, rows, truth, &typical);
        let (mut plan, groups) = (new_plan(), Group::all(frame, recipes, interests));
        let extras = extras.iter().map(|term| plan.feature(&term.mean())).collect();
        let has_second = groups.iter().any(|group| group.way != Way::Line);
        plan.keeps_raw |= has_second;
        let calibrations = Group::calibrations(frame, &groups);
        let is_calibrated = !calibrations.is_empty();
        let on_line = |group: &Group| {
            (group.way == Way::Line).then(|| Lineup::new(&mut plan, equation, frame, &group.recipes, is_calibrated))
        };
        let lineups = groups.iter().map(on_line).collect_vec();
        if plan.keeps_raw && rows > MAX_KEPT_SIZE {
            return Err(Error::new(format!(
                "n = {n} is past the limit of {MAX_KEPT_SIZE} for simulating candidates that need every observation"
            )));
        }
        let mut reader = plan.reader();
        let mut pilot = vec![Data::empty(); if rows <= 1000 && !frame.is_several() || rows <= 100 { 4 } else { 1 }];
        pilot.iter_mut().for_each(|data| reader.draw(data, sampler, generator));
        reader.try_table(&pilot[0]);

        let mut second = has_second.then(|| new_plan().in_numbers());
        let compile = |group: &Group| {
            let (plan, anchor) = (second.as_mut()?, (group.interest, truth));
            let joint = (group.way == Way::Joint).then(|| Joint::new(plan, equation, frame, anchor, &group.targets()));
            Some((
                joint,
                (group.way == Way::Ridge).then(|| Profiled::new(plan, equation, frame, anchor, &group.recipes)),
            ))
        };
        let compiled = groups.iter().map(compile).collect_vec();
        let climber = second.as_mut().filter(|_| is_calibrated && frame.is_several()).map(|plan| {
            Box::new(Profiled::new(plan, equation, frame, (&Interest::of_parameter(frame, 0), truth), &[]))
        });
        let mut second = second.map(|plan| plan.reader());
        let own = second.as_mut().map(|reader| pilot.iter().map(|data| Row::read(reader, &data.raw)).collect_vec());
        let searches = groups.iter().any(|group| matches!(group.way, Way::Joint | Way::Ridge));
        let search = |lane: usize| {
            let found = summits(Observed { equation, raw: &pilot[0].lane(lane).raw, n }, frame);
            found.into_iter().filter(|summit| summit.is_peak).map(|summit| summit.near).collect_vec()
        };
        let peaks = (0..if searches { SEARCHED } else { 0 }).map(search).collect_vec();
        let others = peaks.iter().filter(|peaks| peaks.len() > 1).flatten().cloned();
        let starts = [truth.to_vec()].into_iter().chain(others).collect_vec();

        let (mut solvers, mut slots, mut resolution) = (Vec::new(), vec![0; recipes.len() * interests.len()], 0f64);
        for ((group, lineup), compiled) in groups.iter().zip(lineups).zip(compiled) {
            let first: usize = groups[..solvers.len()].iter().map(|earlier| earlier.slots.len()).sum();
            let order = lineup.as_ref().map_or_else(|| (0..group.slots.len()).collect(), |lineup| lineup.slots.clone());
            group.slots.iter().zip(order).for_each(|(slot, own)| slots[*slot] = first + own);
            let mut resolve = |spacing: f64| {
                resolution = resolution.max(spacing);
                if spacing > COARSEST { Err(too_coarse(setting)) } else { Ok(()) }
            };
            let solver = match (lineup, compiled.unwrap_or_default()) {
                (Some(mut lineup), _) => {
                    lineup.likelihood.calibrate(&pilot[0]);
                    resolve(lineup.likelihood.guess.resolution())?;
                    Solver::Line(Box::new(OneParameter::new(lineup, group, setting, &mut pilot)))
                }
                (_, (Some(joint), _)) => {
                    let mut own = own.clone().expect("it has a second plan");
                    let stream = Stream::new(joint, truth, setting.accuracy.for_levels(levels), &own, &peaks);
                    resolve(stream.resolution())?;
                    own.truncate(stream.pilot_batches());
                    Solver::Joint(Box::new(Engine::new(stream, levels, &mut own)))
                }
                (_, (_, Some(profiled))) => {
                    let request = Request::of_many(group.interest.at(frame, truth), levels);
                    Solver::Ridge(Box::new(profiled), starts.clone(), request)
                }
                _ => Solver::Steps(Stepper::new(model, &group.recipes, group.interest, truth, levels)),
            };
            solvers.push((solver, Vec::new()));
        }
        let calibrator = calibrations.first().map(|(seat, _)| {
            let finder = climber.map_or_else(|| solvers[seat.solver].0.finder(), |own| Finder::Ridge(own, starts));
            let draw = |_| {
                let mut data = Data::empty();
                reader.draw(&mut data, sampler, generator);
                second.as_mut().filter(|_| frame.is_several()).map(|own| Row::read(own, &data.raw)).unwrap_or(data)
            };
            Calibrator::new(finder, &calibrations, setting, (0..CALIBRATING).map(draw))
        });
        let needy = slots.iter().enumerate().filter(|(slot, _)| recipes[slot / interests.len()].needs_rank());
        let rank = Rank::new(equation, frame, truth).map(|rank| (rank, needy.map(|own| *own.1).collect(), Vec::new()));
        Ok(Self {
            rank,
            reader,
            extras,
            second,
            solvers,
            calibrator,
            levels: levels.len(),
            slots,
            resolution,
            keeps_raw: plan.keeps_raw,
        })
    }

    /// Answers the first `count` lanes. The batches of a run come in order, from 0.
    pub fn push(&mut self, data: &mut Data<Row>, count: usize, batch: usize) {
        let mut second = self.second.as_mut().map(|reader| Row::read(reader, &data.raw));
        // With one parameter the rows may not be kept, and J_n keeps the factor that shows it.
        let mut spared = None;
        if let Some((rank, places, lacking)) =
            self.rank.as_mut().filter(|own| !own.1.is_empty() && !data.raw.is_empty())
        {
            let plain = rank.plainly_full(&data.raw);
            let (full, short): (Vec<_>, Vec<_>) =
                (0..count).partition(|lane| plain[*lane] || rank.is_full(&data.lane(*lane).raw));
            // Such a density is slow to give up on, so another lane stands in for it unless a prior wants it.
            let joints = self.solvers.iter().filter(|(solver, _)| matches!(solver, Solver::Joint(_)));
            if let (Some(own), Some(other), [_, ..]) = (&second, full.first(), &short[..])
                && joints.map(|(solver, _)| solver.count()).sum::<usize>() == places.len()
            {
                short.iter().for_each(|lane| spared.get_or_insert_with(|| own.clone()).copy_lane(*lane, own, *other));
            }
            lacking.truncate(batch);
            lacking.push(short);
        }
        for (solver, answers) in self.solvers.iter_mut().filter(|(_, answers)| answers.len() <= batch) {
            answers.push(Answers::new(solver.count(), self.levels));
        }
        for (Seat { solver, candidate, .. }, map) in
            self.calibrator.iter_mut().flat_map(|own| own.maps(data, second.as_ref(), count))
        {
            self.solvers[solver].1[batch].maps[candidate] = Some(map.into());
        }
        for (solver, answers) in &mut self.solvers {
            match (solver, &mut second) {
                (Solver::Line(own), _) => {
                    own.engine.iter_mut().for_each(|engine| engine.push(data, count, batch, answers));
                    if let Some((methods, likelihood, request)) = &mut own.methods {
                        methods.push(likelihood, data, count, request, &mut answers[batch]);
                    }
                }
                (Solver::Joint(engine), Some(data)) => {
                    engine.push(spared.as_mut().unwrap_or(data), count, batch, answers)
                }
                (Solver::Ridge(own, starts, request), Some(data)) => {
                    own.push(data, starts, count, request, &mut answers[batch])
                }
                (Solver::Steps(own), _) => {
                    (0..count).for_each(|lane| own.answer(&data.lane(lane).raw, &mut answers[batch], lane))
                }
                _ => unreachable!("a solver in coordinates has a second plan"),
            }
        }
    }

    /// Ends a run of this many batches, and leaves their answers.
    pub fn finish(&mut self, batches: usize, all: &mut Vec<Answers>) {
        for (solver, answers) in &mut self.solvers {
            answers.truncate(batches);
            match solver {
                Solver::Line(own) => own.engine.iter_mut().for_each(|engine| engine.finish(answers)),
                Solver::Joint(engine) => engine.finish(answers),
                _ => {}
            }
            answers.iter_mut().for_each(Answers::calibrate);
            if let Solver::Line(own) = solver {
                own.mapping.iter_mut().for_each(|mapping| answers.iter_mut().for_each(|own| map(mapping, own)));
            }
        }
        if let [(_, answers)] = &mut self.solvers[..] {
            std::mem::swap(answers, all);
        } else {
            *all = vec![Answers::new(0, 0); batches];
            self.solvers.iter().for_each(|(_, own)| all.iter_mut().zip(own).for_each(|(all, own)| all.append(own)));
        }
        let Some((_, places, lacking)) = &self.rank else { return };
        for (answers, lanes) in all.iter_mut().zip(lacking) {
            for (place, lane) in itertools::iproduct!(places, lanes) {
                answers.set(*place, *lane, Tails::UNKNOWN, std::iter::repeat_n(f64::NAN, self.levels));
            }
        }
    }

    /// Whether each observation is summed just once.
    pub fn is_summed(&self) -> bool {
        let is_summed =
            |own: &OneParameter| own.engine.iter().all(|engine| engine.source.likelihood.value.is_separable());
        self.solvers.iter().all(|(solver, _)| if let Solver::Line(own) = solver { is_summed(own) } else { true })
    }

    /// The work of integrating nuisance parameters out of one data set, in additions.
    pub fn cost(&self) -> f64 {
        self.solvers
            .iter()
            .map(|(solver, _)| if let Solver::Joint(engine) = solver { engine.source.cost() } else { 0.0 })
            .sum()
    }

    /// Goes through one data set again, slowly. `place` is one of the `slots`.
    pub fn fault(&self, mut place: usize, raw: &[f64]) -> Fault {
        if self.rank.as_ref().is_some_and(|(rank, places, _)| places.contains(&place) && !rank.clone().is_full(raw)) {
            return Fault::Rank;
        }
        let holds = |solver: &&Solver| place.checked_sub(solver.count()).map(|rest| place = rest).is_none();
        let read = |reader: &Reader| f64::read(&mut reader.clone(), raw);
        match (self.solvers.iter().map(|(solver, _)| solver).find(holds), &self.second) {
            (Some(Solver::Joint(engine)), Some(reader)) => Fault::Density(engine.source.trouble(&read(reader), place)),
            (Some(Solver::Line(own)), _)
                if let Some(engine) = own.engine.as_ref().filter(|own| place < own.answers().below.len()) =>
            {
                let Axis { range, centre, scale } = engine.source.likelihood.guess;
                if [-8.0, 8.0].iter().any(|widths| !range.reach().contains(centre + widths * scale)) {
                    return Fault::OutOfReach;
                }
                Fault::Density(
                    match engine.source.clone().marginals(&mut read(&self.reader), &[]).map(|all| all.totals[place]) {
                        Some(Err(trouble)) => trouble,
                        Some(Ok(total)) if total > 0.0 => Trouble::Unsettled,
                        _ => Trouble::Undefined,
                    },
                )
            }
            _ => Fault::Method,
        }
    }
}

impl Solver {
    /// From a solver for the Jacobians of one parameter.
    fn finder(&self) -> Finder {
        let Self::Line(own) = self else { unreachable!("there is one parameter") };
        Finder::Line(own.engine.as_ref().expect("it has a Jacobian").source.likelihood.clone().into())
    }

    fn count(&self) -> usize {
        match self {
            Self::Line(own) => own.count,
            Self::Joint(engine) => engine.answers().below.len(),
            Self::Ridge(own, ..) => own.count(),
            Self::Steps(own) => own.count(),
        }
    }
}

impl OneParameter {
    /// The lineup's likelihood is calibrated.
    fn new(lineup: Lineup, group: &Group, setting: Setting, pilot: &mut [Data<Row>]) -> Self {
        let (Lineup { mut likelihood, mut fiducial, methods, .. }, truth) = (lineup, setting.truth[0]);
        let mapping = Mapping::new(&setting.model.frame, group.interest);
        let levels = Mapping::levels(mapping.as_ref(), setting.levels);
        likelihood.scout(fiducial.as_mut(), &pilot[0]);
        let engine = fiducial
            .map(|fiducial| Engine::of_line(likelihood.clone(), fiducial, truth, setting.accuracy, &levels, pilot));
        let request = Request::of_many(truth, &levels);
        let methods = methods.map(|methods| (methods.simulating(&request), likelihood, request));
        Self { engine, methods, mapping, count: group.slots.len() }
    }
}

fn map(mapping: &mut Mapping, answers: &mut Answers) {
    if mapping.falls {
        std::mem::swap(&mut answers.below, &mut answers.above);
    }
    answers.quantiles.iter_mut().for_each(|row| *row = *mapping.forward.call(&[*row]).output(0));
}

fn too_coarse(Setting { model, truth, n, .. }: Setting) -> Error {
    let point = model.frame.describe(truth);
    Error::new(format!("at {point} and n = {n}, floating-point numbers are too far apart to resolve a standard error"))
        .help("state the model for the distance from a value near that one")
}
