//! Adaptive quadrature of several integrands at once, on panels that grow outward until the tails vanish.
//!
//! A panel's nodes include its ends, so no jump or spike at a break can hide between panels.

use super::chebyshev::{POINTS, Polynomial, RULE, Samples, dot};
use super::{Interval, LANES, Row, roots, tolerance};

const MAX_PANELS: usize = 4000;
/// An integrand still above this share of its mass where the axis ends does not integrate.
const OPEN_TAIL: f64 = 1e-5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    Diverges,
    Undefined,
    Unsettled,
}

pub struct Quadrature {
    pub outputs: usize,
    /// Further rows after the outputs. Where one changes sign, the integrands may have a kink or a jump.
    pub switches: usize,
    /// The error allowed, as a share of the integral of the absolute value.
    pub tolerance: f64,
    /// Integrals smaller than this need only absolute accuracy.
    pub floor: f64,
    pub limits: Interval,
}

#[derive(Clone, Copy, Default)]
pub struct Sums {
    pub mass: f64,
    /// The integral of the absolute value.
    pub size: f64,
    pub error: f64,
}

pub struct Panel {
    pub low: f64,
    pub high: f64,
    pub rows: Vec<(Samples, Sums)>,
}

pub struct Mesh {
    /// In order along the axis.
    pub panels: Vec<Panel>,
    pub totals: Vec<Result<f64, Trouble>>,
    /// The worst output's estimated error, as a share of its size.
    pub error: f64,
}

impl Mesh {
    /// An output's sums, with what lies beyond the outermost panels in the error.
    pub fn sums(&self, output: usize) -> Sums {
        let sums = total(&self.panels, output);
        Sums { error: sums.error + edge(&self.panels, output), ..sums }
    }
}

fn total(panels: &[Panel], output: usize) -> Sums {
    let parts = panels.iter().map(|panel| panel.rows[output].1);
    parts.fold(Sums::default(), |a, b| Sums { mass: a.mass + b.mass, size: a.size + b.size, error: a.error + b.error })
}

/// An output's heights at both ends.
fn edge(panels: &[Panel], output: usize) -> f64 {
    panels[0].rows[output].0[0].abs() + panels[panels.len() - 1].rows[output].0[POINTS - 1].abs()
}

impl Panel {
    /// Where to split: at a switch if one changes sign, else in the middle.
    fn cut(&self, outputs: usize) -> f64 {
        let crossing = self.rows[outputs..].iter().find_map(|(samples, _)| {
            let j = (1..POINTS).find(|j| samples[j - 1] * samples[*j] < 0.0)?;
            let polynomial = Polynomial::through(samples);
            roots::between(RULE.nodes[j - 1], RULE.nodes[j], 1e-15, |u| polynomial.at(u))
        });
        self.low + (self.high - self.low) * (crossing.unwrap_or(0.0).clamp(-1.0 + 1e-12, 1.0 - 1e-12) + 1.0) / 2.0
    }
}

impl Quadrature {
    /// Integrates from the panels between the sorted `breaks` outward. `f` fills one row per output and switch.
    pub fn integrate(&self, breaks: &[f64], f: &mut dyn FnMut(&Row, &mut [Row])) -> Mesh {
        self.integrate_within(breaks, MAX_PANELS, f)
    }

    /// The same, splitting no panel once there are this many.
    pub fn integrate_within(&self, breaks: &[f64], most: usize, f: &mut dyn FnMut(&Row, &mut [Row])) -> Mesh {
        let mut rows = vec![Row::ZERO; self.outputs + self.switches];
        let mut pending: Vec<(f64, f64)> = breaks.windows(2).map(|pair| (pair[0], pair[1])).collect();
        let mut panels = Vec::new();
        let mut milestone = (8, f64::INFINITY);
        loop {
            for group in pending.chunks(LANES / POINTS) {
                self.evaluate(group, &mut rows, f, &mut panels);
            }
            panels.sort_unstable_by(|a: &Panel, b| a.low.total_cmp(&b.low));
            let totals: Vec<Sums> = (0..self.outputs).map(|output| total(&panels, output)).collect();
            // An output that is not finite has no say in the refinement.
            let scales: Vec<f64> = totals.iter().map(|total| 1.0 / total.size.max(self.floor).max(1e-300)).collect();
            let worst = |value: &dyn Fn(usize) -> f64| {
                (0..self.outputs)
                    .filter(|k| totals[*k].size.is_finite())
                    .map(|k| value(k) * scales[k])
                    .fold(0.0, f64::max)
            };
            let error = worst(&|k| totals[k].error);
            let mut stalled = panels.len() > most.min(MAX_PANELS);
            if panels.len() >= 2 * milestone.0 {
                stalled |= error > milestone.1 / 2.0
                    && (error < self.accepted() * if panels.len() < 64 { 0.01 } else { 1.0 } || panels.len() > 400);
                milestone = (panels.len(), error);
            }
            pending = self.extensions(&panels, |panel, node| worst(&|k| panel.rows[k].0[node].abs()));
            if error > self.tolerance && !stalled {
                let errors: Vec<f64> = panels.iter().map(|panel| worst(&|k| panel.rows[k].1.error)).collect();
                let threshold =
                    (errors.iter().copied().fold(0.0, f64::max) / 1000.0).max(self.tolerance / panels.len() as f64);
                let mut errors = errors.into_iter();
                panels.retain(|panel| {
                    let split = errors.next().is_some_and(|error| error > threshold)
                        && panel.high - panel.low > 1e-14 * (1.0 + panel.low.abs());
                    if split {
                        let cut = panel.cut(self.outputs);
                        pending.extend([(panel.low, cut), (cut, panel.high)]);
                    }
                    !split
                });
            }
            if pending.is_empty() {
                let totals =
                    totals.iter().enumerate().map(|(output, total)| self.judge(&panels, output, total)).collect();
                return Mesh { panels, totals, error };
            }
        }
    }

    fn accepted(&self) -> f64 {
        tolerance::STALLED.max(10.0 * self.tolerance)
    }

    fn evaluate(
        &self,
        group: &[(f64, f64)],
        rows: &mut [Row],
        f: &mut dyn FnMut(&Row, &mut [Row]),
        panels: &mut Vec<Panel>,
    ) {
        let rule = &*RULE;
        let mut nodes = Row::ZERO;
        for (index, nodes) in nodes.as_chunks_mut::<POINTS>().0.iter_mut().enumerate() {
            let (low, high) = group[index.min(group.len() - 1)];
            *nodes = rule.nodes.map(|u| low + (high - low) * (u + 1.0) / 2.0);
            // Just inside, so that a jump at a break belongs to neither side.
            let inset = (2e-14 * (1.0 + low.abs())).min((high - low) * 1e-3);
            (nodes[0], nodes[POINTS - 1]) = (low + inset, high - inset);
        }
        f(&nodes, rows);
        for (index, &(low, high)) in group.iter().enumerate() {
            let half = (high - low) / 2.0;
            let summarize = |row: &Row| {
                let samples = row.as_chunks::<POINTS>().0[index];
                let (mass, size) = (dot(&rule.weights, &samples), dot(&rule.weights, &samples.map(f64::abs)));
                (samples, Sums { mass: half * mass, size: half * size, error: half * rule.roughness(&samples) })
            };
            panels.push(Panel { low, high, rows: rows.iter().map(summarize).collect() });
        }
    }

    /// Further panels at each end whose `height` still matters.
    fn extensions(&self, panels: &[Panel], height: impl Fn(&Panel, usize) -> f64) -> Vec<(f64, f64)> {
        let one_end = |panel: &Panel, [outer, inner]: [usize; 2], edge: f64, limit: f64| {
            let (inside, height, gap) = (
                height(panel, inner),
                height(panel, outer),
                (panel.high - panel.low) * (RULE.nodes[outer] - RULE.nodes[inner]).abs() / 2.0,
            );
            let (decay, allowed) = ((inside / height).ln() / gap, self.tolerance / 20.0);
            // No farther than the present decay calls for, since rounding can ruin an integrand far out.
            let (beyond, stride) =
                (height / if decay > 1.0 { decay.min(30.0) } else { 1.0 }, (edge.abs() / 3.0).max(1.0));
            let needed = Some((3.0 * beyond / allowed).ln() / decay)
                .filter(|needed| *needed > 0.0)
                .map_or(stride, |needed| needed.clamp(0.05, stride));
            let far = edge + needed.min((limit - edge).abs()).copysign(limit - edge);
            (beyond > allowed && (limit - edge).abs() > 1e-9).then_some((edge.min(far), edge.max(far)))
        };
        let (first, last) = (&panels[0], &panels[panels.len() - 1]);
        [
            one_end(first, [0, 1], first.low, self.limits.low),
            one_end(last, [POINTS - 1, POINTS - 2], last.high, self.limits.high),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    fn judge(&self, panels: &[Panel], output: usize, total: &Sums) -> Result<f64, Trouble> {
        let size = total.size.max(self.floor);
        if total.size.is_nan() {
            Err(Trouble::Undefined)
        } else if size.is_infinite() || edge(panels, output) > OPEN_TAIL.max(4.0 * self.tolerance) * size {
            Err(Trouble::Diverges)
        } else if total.error > self.accepted() * size {
            Err(Trouble::Unsettled)
        } else {
            // What cancels to rounding is 0, or an outer integral would chase the noise.
            Ok(if total.mass.abs() < 1e-14 * total.size { 0.0 } else { total.mass })
        }
    }
}
