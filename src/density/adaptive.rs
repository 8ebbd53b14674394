//! The fiducial distributions of one data set, by adaptive quadrature.

use super::data::Data;
use super::function::Function;
use super::landscape::Landscape;
use super::likelihood::{Likelihood, inside};
use super::marginal::Marginals;
use super::plan::Plan;
use super::terrain::Terrain;
use crate::expr::Expr;
use crate::model::{Target, mle_name};
use crate::numeric::lanes::exp_row;
use crate::numeric::peaks::Peak;
use crate::numeric::{LANES, Profile, Quadrature, Row, Survey, Trouble, on_line, tolerance};

/// The relative error of a Jacobian that is continued as a straight line from where its noise is 1e-7.
const CONTINUED: f64 = 3e-5;

/// Where the log-likelihood has fallen this far, a study does not miss a Jacobian that holds integrals.
pub(super) const NOT_MISSED: f64 = 35.0;

/// The error allowed in H.
#[derive(Clone, Copy)]
pub struct Accuracy {
    pub smooth: f64,
    /// Where the density has kinks.
    pub kinked: f64,
}

impl Accuracy {
    pub const SIMULATION: Self = Self { smooth: tolerance::SIMULATION, kinked: tolerance::KINKED };

    /// A quantile far in a tail needs H to a small share of that tail.
    pub fn for_levels(self, levels: &[f64]) -> Self {
        let finest = levels.iter().map(|level| level.min(1.0 - level) / 100.0).fold(1.0, f64::min);
        Self { smooth: self.smooth.min(finest), kinked: self.kinked.min(finest) }
    }
}

/// The candidates' Jacobians.
#[derive(Clone)]
pub struct Fiducial {
    pub(super) jacobians: Function,
    /// Whether each has kinks in θ.
    pub(super) kinked: Vec<bool>,
    /// Whether each is continued past a place where it cancels, which one data set's errors must count.
    continued: Vec<bool>,
    pub(super) needs_mle: bool,
    /// The rounding error of the log-likelihood grows with n.
    noise: f64,
}

impl Target {
    pub fn needs_mle(&self) -> bool {
        self.jacobian.has(mle_name())
    }
}

impl Fiducial {
    pub fn new(plan: &mut Plan, targets: &[Target]) -> Self {
        let mut continued = Vec::new();
        let mut named = |target: &Target| {
            let steadied = plan.steadied_factor(&target.jacobian);
            continued.push(steadied != target.jacobian && !plan.interpolates);
            target
                .estimate
                .iter()
                .fold(steadied, |jacobian, (name, estimate)| jacobian.with(*name, &plan.estimate(estimate)))
        };
        let jacobians: Vec<Expr> = targets.iter().map(&mut named).collect();
        Self {
            kinked: jacobians
                .iter()
                .map(|jacobian| jacobian.kinks(plan.theta()).iter().any(Expr::is_closed_form))
                .collect(),
            continued,
            jacobians: plan.function(&jacobians),
            needs_mle: targets.iter().any(Target::needs_mle),
            noise: 4.0 * f64::EPSILON * plan.known.get(&crate::model::size_name()).unwrap_or(&1.0),
        }
    }

    /// Whether a Jacobian holds integrals.
    pub(super) fn is_costly(&self) -> bool {
        (0..self.kinked.len()).any(|output| !self.jacobians.formulas.is_closed_form(output))
    }

    /// Puts the MLE among the features, if a Jacobian needs it.
    pub(super) fn complete(&mut self, likelihood: &mut Likelihood, data: &mut Data<f64>) {
        if self.needs_mle
            && data.features[0].is_nan()
            && self.jacobians.factors(data).outputs().any(|row| row[0].is_nan())
        {
            let top = match likelihood.findings.hides_maxima {
                true => likelihood.global_maximum(data).map(|maximum| maximum.top),
                false => likelihood.maximum(data).map(|(top, _)| top),
            };
            data.features[0] = inside(likelihood.guess, &Row::splat(top.unwrap_or(f64::NAN)))[0];
        }
    }

    /// None if the mass lies in too many places. Gives the points where the densities may be rough, too.
    fn explore<'a>(
        &'a mut self,
        likelihood: &'a mut Likelihood,
        data: &Data<f64>,
    ) -> Option<(Landscape<'a>, Terrain, Vec<f64>)> {
        let (ranges, hints) = (likelihood.ranges(data), likelihood.hints(data));
        let kinks =
            if likelihood.has_kinks && likelihood.value.size <= LANES { likelihood.suspects(data) } else { Vec::new() };
        let marks = [self.jacobians.formulas.marks(), &kinks].concat();
        let mut landscape = Landscape::new(likelihood, Some(&mut self.jacobians), data);
        let terrain = Terrain::new(&mut landscape, &ranges, &hints, &marks)?;
        Some((landscape, terrain, marks))
    }

    pub(super) fn peaks(&mut self, likelihood: &mut Likelihood, data: &Data<f64>) -> Vec<Peak> {
        let stretches = self.explore(likelihood, data).into_iter().flat_map(|(_, terrain, _)| terrain.stretches);
        stretches.flat_map(|(_, peaks)| peaks).filter(|peak| peak.height.is_finite()).collect()
    }

    /// With all the mass that bounds can find, and tails down to `least`. None if that mass lies in too many places.
    pub fn marginals(
        &mut self,
        likelihood: &mut Likelihood,
        data: &mut Data<f64>,
        tolerance: f64,
        least: f64,
    ) -> Option<Marginals> {
        self.complete(likelihood, data);
        let (tolerance, continued) = (tolerance.max(self.noise), self.continued.clone());
        let (mut landscape, terrain, marks) = self.explore(likelihood, data)?;
        let mut marginals = Marginals::new(&mut landscape, terrain, &marks, tolerance, least);
        (0..continued.len()).filter(|own| continued[*own]).for_each(|own| marginals.doubt(own, CONTINUED));
        Some(marginals)
    }

    /// The same far more quickly, from a scan. An output that fails, or that stops short while it still has mass, is an error.
    pub(super) fn profile(
        &mut self,
        likelihood: &mut Likelihood,
        data: &Data<f64>,
        accuracy: Accuracy,
    ) -> Option<Profile> {
        let (guess, suspects, loaded) =
            (likelihood.allowed(data)?, likelihood.suspects(data), likelihood.value.load(data));
        let mut survey =
            Survey::with_hints(guess, &suspects, &mut on_line(|theta| likelihood.value.at(&loaded, theta)[0]))?;
        if survey.is_open && likelihood.support.is_none() {
            // The likelihood alone does not integrate, so the Jacobian has to place the mass.
            let own = self.jacobians.load(data);
            survey = Survey::with_hints(
                guess,
                &suspects,
                &mut on_line(|theta| {
                    let (logs, jacobians) = (likelihood.value.at(&loaded, theta)[0], self.jacobians.at(&own, theta));
                    Row::from_fn(|lane| {
                        logs[lane] + jacobians.iter().map(|jacobian| jacobian[lane].ln()).fold(f64::INFINITY, f64::min)
                    })
                }),
            )?;
        }
        let (axis, moves) = (survey.axis, likelihood.support.is_some());
        if likelihood.findings.is_intricate {
            let marks = self.jacobians.formulas.marks().iter().map(|mark| axis.coordinate(*mark));
            survey.breaks.extend(marks.filter(|v| axis.limits().contains(*v)));
            survey.breaks.sort_by(f64::total_cmp);
            survey.breaks.dedup();
        }
        let (centre, stretch) = axis.point(0.0);
        let offset = likelihood.value.at(&loaded, &Row::splat(centre))[0][0];
        let jacobians = self.jacobians.load_condensed(data, [-2.0, 0.0, 2.0].map(|v| axis.point(v).0));
        // The estimate bounds the interpolation error, which is well above that of the integral.
        let wanted = if likelihood.has_kinks || self.kinked.iter().all(|kinked| *kinked) {
            accuracy.kinked / 4.0
        } else {
            accuracy.smooth
        };
        let spares = self.is_costly() && !likelihood.findings.is_intricate;
        let mut densities = |v: &Row, rows: &mut [Row]| {
            let (mut theta, slope) = axis.points(v);
            let logs = likelihood.value.at(&loaded, &theta)[0];
            let mut weights = exp_row(&Row::from_fn(|lane| logs[lane] - offset));
            for lane in (0..LANES).filter(|lane| spares && logs[*lane] < offset - NOT_MISSED) {
                (theta[lane], weights[lane]) = (centre, 0.0);
            }
            for (row, jacobian) in rows.iter_mut().zip(self.jacobians.at(&jacobians, &theta)) {
                row.set(|lane| {
                    let value = weights[lane] * jacobian[lane] * (slope[lane] / stretch);
                    if value.is_nan() && (moves || weights[lane] < 1e-20 || v[lane].abs() > 3.0) { 0.0 } else { value }
                });
            }
        };
        let mut integrate = |wanted: f64| {
            let tolerance = wanted.max(self.noise).max(8.0 * axis.resolution());
            Quadrature { outputs: self.kinked.len(), switches: 0, tolerance, floor: 0.0, limits: axis.limits() }
                .integrate(&survey.breaks, &mut densities)
        };
        let mut mesh = integrate(wanted);
        // A formula that cancels near an end of the range is only noise there, and a coarser goal stops short of it.
        if wanted < tolerance::FIT_AT_WORST
            && (mesh.error > tolerance::FIT_AT_WORST || mesh.totals.iter().any(Result::is_err))
        {
            mesh = integrate(tolerance::FIT_AT_WORST);
        }
        let mut profile = Profile { axis, mesh, offset };
        // What was not a number was left out, and so was what lies nearer to an end than floating point can tell.
        let ends_undefined = moves && !likelihood.value.formulas.is_closed_form(0);
        let allowed = (30.0 * wanted).max(tolerance::FIT_AT_WORST * 10.0).max(100.0 * axis.resolution());
        for output in (0..self.kinked.len()).filter(|_| !ends_undefined) {
            if profile.cliff(output) > allowed {
                profile.mesh.totals[output] = Err(Trouble::Unsettled);
            }
        }
        Some(profile)
    }
}
