//! The engine's source where there is one parameter: sweeps on the grid, then a scan, and then bounds.

use std::sync::Arc;

use itertools::Itertools;

use super::adaptive::{Accuracy, Fiducial, NOT_MISSED};
use super::answers::Answers;
use super::data::Data;
use super::engine::{Engine, FINEST, ROUNDING_AT_NODE, Source, Stage, lanes};
use super::function::Function;
use super::grid::{Grid, Guard};
use super::likelihood::Likelihood;
use super::marginal::Marginals;
use super::panel::PANEL;
use super::sweep::Sweep;
use super::sweeps::{Sweeps, sweep};
use crate::numeric::lanes::bits;
use crate::numeric::surrogate::{Lattice, growth, still_falls};
use crate::numeric::{Axis, Interval, LANES, Row, Tails, Trouble, tolerance};

/// With more panels than this over far peaks, a grid is no faster than adaptive quadrature.
const MAX_COVER: usize = 3000;
/// Sums that cost more than this at each node are worth a polynomial, through at most this many values.
const WORTH_REPLACING: usize = 1500;
const MAX_VALUES: f64 = 22.0;

#[derive(Clone)]
pub struct Line {
    pub likelihood: Likelihood,
    pub fiducial: Fiducial,
    pub accuracy: Accuracy,
    truth: f64,
    /// For the usual grid and the finer one.
    sweeps: [Option<Sweeps>; 2],
    /// These take their places.
    single: [Option<Sweeps<f32>>; 2],
    /// Whether a scan has missed mass in the pilot, so that each data set is searched with bounds.
    needs_bounds: bool,
    /// For each candidate, whether the pilot has shown it to be improper where a scan fails.
    is_improper: Vec<bool>,
    /// For the likelihood and for the Jacobians, where polynomials in θ stand in for their sums.
    lattices: [Option<Arc<Lattice>>; 2],
    /// On the range's line. A grid stays within it.
    span: Interval,
}

impl Engine<Line> {
    /// The likelihood is calibrated, and its guess is centred on θ0.
    pub fn of_line(
        likelihood: Likelihood,
        fiducial: Fiducial,
        truth: f64,
        accuracy: Accuracy,
        levels: &[f64],
        pilot: &mut [Data<Row>],
    ) -> Self {
        let (is_improper, accuracy) = (vec![false; fiducial.kinked.len()], accuracy.for_levels(levels));
        let mut line = Line {
            likelihood,
            fiducial,
            accuracy,
            truth,
            sweeps: [None, None],
            single: [None, None],
            needs_bounds: false,
            is_improper,
            lattices: [None, None],
            span: Interval::LINE,
        };
        if line.guess().is_some() && !line.likelihood.findings.is_intricate {
            line.lattices = [true, false].map(|is_likelihood| line.coarsest(is_likelihood, &pilot[0]));
            if line.fiducial.is_costly() {
                line.span = line.likelihood.bulk(&pilot[0], NOT_MISSED);
            }
        }
        let mut engine = Self::new(line, levels, pilot);
        engine.find_improper(&mut pilot[0]);
        if engine.source.likelihood.findings.is_intricate {
            engine.choose_path(&mut pilot[0]);
        }
        engine
    }

    /// Where the grid flags many data sets, a candidate may be improper, and bounds would be tried in vain on each.
    fn find_improper(&mut self, pilot: &mut Data<Row>) {
        let mut answers = self.answers();
        let flags = if self.grids.is_empty() { u64::MAX } else { self.solve(Stage::Usual, pilot, &mut answers) };
        for lane in lanes(flags).take(if flags.count_ones() > 4 { 16 } else { 0 }) {
            let mut data = pilot.lane(lane);
            self.source.fiducial.complete(&mut self.source.likelihood, &mut data);
            let Some(profile) = self.source.fiducial.profile(&mut self.source.likelihood, &data, self.source.accuracy)
            else {
                continue;
            };
            let failed = profile
                .mesh
                .totals
                .iter()
                .positions(Result::is_err)
                .filter(|own| !self.source.is_improper[*own])
                .collect_vec();
            if let Some(marginals) =
                (!failed.is_empty()).then(|| self.source.marginals(&mut data, &self.levels)).flatten()
            {
                failed
                    .into_iter()
                    .for_each(|own| self.source.is_improper[own] = marginals.totals[own] == Err(Trouble::Diverges));
            }
        }
    }

    /// Keeps the fastest path whose answers are those that bounds give, on data sets that were not searched for peaks.
    fn choose_path(&mut self, pilot: &mut Data<Row>) {
        // Data sets that were not searched for peaks, in proportion to those that were.
        let tested = LANES - 5 * self.source.likelihood.searched() / 3..LANES;
        let [sure, scanned] = [true, false].map(|needs_bounds| {
            let mut answers = self.answers();
            self.source.needs_bounds = needs_bounds;
            tested.clone().for_each(|lane| self.source.answer(pilot.lane(lane), &self.levels, &mut answers, lane));
            answers
        });
        let Accuracy { smooth, kinked } = self.source.accuracy;
        let allowed = |is_kinked: &bool| {
            if *is_kinked || self.source.likelihood.has_kinks { 3.0 * kinked } else { 10.0 * smooth }
        };
        let allowed = self
            .source
            .fiducial
            .kinked
            .iter()
            .map(|is_kinked| allowed(is_kinked).max(tolerance::STALLED))
            .collect_vec();
        let errs = |fast: &Answers| {
            let mut places = itertools::iproduct!(0..allowed.len(), tested.clone());
            places.any(|(own, lane)| (fast.below[own][lane] - sure.below[own][lane]).abs() > allowed[own])
        };
        self.source.needs_bounds = errs(&scanned);
        let mut fast = [scanned];
        self.push(pilot, LANES, 0, &mut fast);
        self.finish(&mut fast);
        if errs(&fast[0]) {
            self.grids.clear();
        }
    }
}

impl Line {
    /// The errors of the polynomials in the likelihood's sweep or in the Jacobians', as shares of what is allowed.
    /// What they miss changes sign, and mostly cancels in H.
    fn doubts(&self, sweep: &mut Sweep, is_likelihood: bool, node: usize) -> Row {
        let (Accuracy { smooth, kinked }, mut worst) = (self.accuracy, Row::ZERO);
        for (output, [doubt, value]) in sweep.doubts(node).into_iter().enumerate() {
            let is_kinked = if is_likelihood { self.likelihood.has_kinks } else { self.fiducial.kinked[output] };
            let size = |lane: usize| if is_likelihood { sweep.scale(node, 0).recip() } else { value[lane] }.abs();
            let share = |lane: usize| doubt[lane] / (size(lane) * 10.0 * if is_kinked { kinked } else { smooth });
            worst.update(|lane, worst| if share(lane).is_nan() { f64::INFINITY } else { worst.max(share(lane)) });
        }
        worst
    }

    /// The coarsest lattice that serves nearly all of the pilot.
    fn coarsest(&self, is_likelihood: bool, pilot: &Data<Row>) -> Option<Arc<Lattice>> {
        let function = if is_likelihood { &self.likelihood.value } else { &self.fiducial.jacobians };
        let is_worth = !function.is_separable() && (is_likelihood || !self.fiducial.needs_mle);
        let (thetas, mut errors) = ([self.truth; PANEL], Vec::new());
        let plain = is_worth.then(|| Sweep::new(function, &thetas, is_likelihood))?;
        (plain.direct_cost() > WORTH_REPLACING).then_some(())?;
        for lattice in Lattice::all(1, MAX_VALUES) {
            let mut sweep = plain.clone().through(&lattice, self.likelihood.guess, &thetas);
            sweep.load(pilot);
            let error =
                self.doubts(&mut sweep, is_likelihood, 0).into_iter().sorted_by(f64::total_cmp).nth(LANES - 2)?;
            if error <= if is_likelihood { 0.1 } else { 0.4 } {
                return Some(lattice);
            }
            errors.push(error);
            still_falls(&errors).then_some(())?;
        }
        None
    }

    pub fn marginals(&mut self, data: &mut Data<f64>, levels: &[f64]) -> Option<Marginals> {
        let least = levels.iter().map(|level| level.min(1.0 - level)).fold(0.5, f64::min);
        self.fiducial.marginals(&mut self.likelihood, data, self.accuracy.smooth, least)
    }
}

impl Source for Line {
    fn guess(&self) -> Option<(Axis, Vec<f64>)> {
        let cover = self.likelihood.findings.cover();
        let has_grid = self.likelihood.support.is_none() && self.accuracy.smooth >= FINEST && cover.len() <= MAX_COVER;
        has_grid.then_some((self.likelihood.guess, cover))
    }

    fn span(&self) -> Interval {
        self.span
    }

    fn fewest_retried(&self) -> usize {
        let sweeps = self.sweeps[Stage::Finer.grid()].iter().flat_map(|own| [&own.likelihood, &own.jacobians]);
        if sweeps.map(Sweep::direct_cost).sum::<usize>() > 4 * WORTH_REPLACING { 10 } else { 0 }
    }

    fn guards(&self, _: Stage) -> Vec<Guard> {
        let Likelihood { value, has_kinks, findings, .. } = &self.likelihood;
        let may_hide_peaks = (!value.is_separable() && !has_kinks) || findings.is_intricate;
        self.fiducial
            .kinked
            .iter()
            .map(|kinked| Guard::new(self.accuracy, *kinked || *has_kinks, may_hide_peaks))
            .collect()
    }

    fn prepare(&mut self, grid: &Grid, stage: Stage) -> bool {
        let (thetas, widths): (Vec<f64>, Vec<f64>) = grid.nodes().into_iter().unzip();
        let guess = self.likelihood.guess;
        let lattices = self.lattices.clone().map(|lattice| lattice.filter(|_| stage != Stage::Finer));
        let sweep = |function: &Function, is_likelihood: bool| {
            let own = lattices[usize::from(!is_likelihood)].iter();
            own.fold(Sweep::new(function, &thetas, is_likelihood), |plain, own| plain.through(own, guess, &thetas))
        };
        let (likelihood, jacobians) = (sweep(&self.likelihood.value, true), sweep(&self.fiducial.jacobians, false));
        let exposure = |(theta, width): (&f64, &f64)| {
            let weight = width / guess.range.log_stretch(*theta).exp();
            [weight, weight * growth((guess.range.to_line(*theta) - guess.centre) / guess.scale)]
        };
        let exposures =
            thetas.iter().zip(&widths).filter(|_| lattices.iter().any(Option::is_some)).map(exposure).collect();
        let scales = itertools::iproduct!(0..thetas.len(), 0..self.is_improper.len())
            .map(|(node, candidate)| widths[node] * jacobians.scale(node, candidate))
            .collect();
        let densities = vec![[Row::ZERO; PANEL]; self.is_improper.len()];
        self.sweeps[stage.grid()] =
            Some(Sweeps { likelihood, jacobians, scales, densities, slack: Vec::new(), exposures });
        true
    }

    fn fill(&mut self, data: &mut Data<Row>, grid: &mut Grid, stage: Stage) -> u64 {
        if let Some(single) = &mut self.single[stage.grid()] {
            single.load(data, &mut self.likelihood, self.fiducial.needs_mle);
            return sweep(single, grid).1;
        }
        let mut sweeps = self.sweeps[stage.grid()].take().expect("the grid was prepared");
        sweeps.load(data, &mut self.likelihood, self.fiducial.needs_mle);
        let (growths, mut flags) = sweep(&mut sweeps, grid);
        if !sweeps.exposures.is_empty() {
            let doubts = [(&mut sweeps.likelihood, true), (&mut sweeps.jacobians, false)]
                .map(|(sweep, is_likelihood)| self.doubts(sweep, is_likelihood, grid.middle()));
            flags = !bits(|lane| doubts.iter().all(|doubt| doubt[lane] * growths[lane] < 4.0));
        }
        self.sweeps[stage.grid()] = Some(sweeps);
        flags
    }

    /// A sum over the observations would lose the likelihood's digits, and its cost leaves little to gain.
    fn narrow(&mut self, pilot: &Data<Row>) -> bool {
        let suits = self.accuracy.smooth >= tolerance::SIMULATION && self.likelihood.value.is_separable();
        let single = |Sweeps { likelihood, jacobians, scales, densities, .. }: &Sweeps| {
            let count = densities.len();
            let size = |candidate: usize| {
                scales[candidate..].iter().step_by(count).map(|own| own.abs()).sorted_by(f64::total_cmp)
            };
            let medians =
                (0..count).filter_map(|candidate| size(candidate).nth(scales.len() / count / 2)).collect_vec();
            let slack = |is_kinked: &bool| if *is_kinked { self.accuracy.kinked } else { ROUNDING_AT_NODE };
            Sweeps {
                likelihood: likelihood.single(pilot),
                jacobians: jacobians.single(pilot),
                scales: scales.iter().zip(medians.iter().cycle()).map(|(own, median)| (own / median) as f32).collect(),
                densities: vec![[Row::filled(0.0); PANEL]; count],
                slack: self.fiducial.kinked.iter().map(slack).collect(),
                exposures: Vec::new(),
            }
        };
        let suits = suits && self.lattices.iter().all(Option::is_none);
        self.single = self.sweeps.each_ref().map(|own| own.as_ref().filter(|_| suits).map(single));
        suits
    }

    /// From a scan, and with bounds for the candidates that it fails.
    fn answer(&mut self, mut data: Data<f64>, levels: &[f64], answers: &mut Answers, lane: usize) {
        self.fiducial.complete(&mut self.likelihood, &mut data);
        let needed = answers.needed_levels(lane, levels);
        let accuracy = self.accuracy.for_levels(&needed);
        let profile =
            (!self.needs_bounds).then(|| self.fiducial.profile(&mut self.likelihood, &data, accuracy)).flatten();
        let served = |candidate: usize| {
            profile.as_ref().filter(|profile| profile.mesh.totals[candidate].is_ok_and(|total| total > 0.0))
        };
        let is_open = |candidate: usize| served(candidate).is_none() && !self.is_improper[candidate];
        // Data that rounding has put outside the support have no likelihood anywhere.
        let is_possible = (self.needs_bounds || profile.is_some()) && (0..self.is_improper.len()).any(is_open);
        let marginals = is_possible.then(|| self.marginals(&mut data, &needed)).flatten();
        for candidate in 0..self.is_improper.len() {
            match (served(candidate), &marginals) {
                (Some(profile), _) => {
                    let tails = profile.tails(candidate, self.truth);
                    answers.solve((candidate, lane), tails, levels, |level| profile.level(candidate, level))
                }
                (_, Some(marginals))
                    if let (tails, error) = marginals.tails(candidate, self.truth)
                        && error <= self.accuracy.kinked.max(tolerance::STALLED) =>
                {
                    answers.solve((candidate, lane), tails, levels, |level| marginals.at_level(candidate, level).value)
                }
                _ => answers.set(candidate, lane, Tails::UNKNOWN, levels.iter().map(|_| f64::NAN)),
            }
        }
    }
}
