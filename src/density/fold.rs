//! The mean of |a + b·c| over the observations of 64 data sets, in single precision, for a panel of values of c at a time.
//!
//! With a kink at k, a term is 2|b|·max(c, k) − |b|·c − |b|·k, and only the first part needs a pass for each c.

use super::panel::PANEL;
use crate::kernel::Machine;
use crate::numeric::lanes::vectorized;
use crate::numeric::{LANES, Row};

/// Short runs of observations keep the rounding small, and the parts in the cache.
const RUN: usize = 64;

#[derive(Clone)]
pub struct Fold {
    /// Each observation's 2|b|/n and k.
    kinks: Vec<[Row<f32>; 2]>,
    /// The rest of the mean: its value where c is 0, and its slope.
    line: [Row<f32>; 2],
    pub means: [Row<f32>; PANEL],
}

impl Default for Fold {
    fn default() -> Self {
        Self { kinks: Vec::new(), line: [Row::filled(0.0); 2], means: [Row::filled(0.0); PANEL] }
    }
}

impl Fold {
    /// `parts` takes an observation's columns to its a and b.
    pub fn load(&mut self, parts: &mut Machine, raw: &[Row]) {
        load(self, parts, raw);
    }

    /// `factor` is the index of the c among those of each of the panel's `nodes`.
    #[inline(always)]
    pub fn sum(&mut self, nodes: &[Vec<f64>], factor: usize) {
        sum(self, nodes, factor);
    }
}

vectorized! {
    fn load(fold: &mut Fold, parts: &mut Machine, raw: &[Row]) {
        let width = parts.inputs();
        fold.kinks.resize(raw.len() / width, [Row::filled(0.0); 2]);
        let share = 1.0 / fold.kinks.len() as f32;
        fold.line = [Row::filled(0.0); 2];
        for (run, kinks) in raw.chunks(RUN * width).zip(fold.kinks.chunks_mut(RUN)) {
            let [mut level, mut slope] = [Row([0f32; LANES]); 2];
            for (columns, kink) in run.chunks(width).zip(kinks) {
                for (index, column) in columns.iter().enumerate() {
                    parts.set(index, column);
                }
                let parts = parts.run();
                let [mut weights, mut places] = [parts.output(0).to::<f32>(), parts.output(1).to()];
                for lane in 0..LANES {
                    let (a, b) = (weights[lane], places[lane]);
                    (weights[lane], places[lane]) = (2.0 * share * b.abs(), if b == 0.0 { 0.0 } else { -a / b });
                    level[lane] += if b == 0.0 { a.abs() } else if b < 0.0 { -a } else { a };
                    slope[lane] -= b.abs();
                }
                *kink = [weights, places];
            }
            fold.line[0].update(|lane, sum| level[lane].mul_add(share, sum));
            fold.line[1].update(|lane, sum| slope[lane].mul_add(share, sum));
        }
    }
}

vectorized! {
    fn sum(fold: &mut Fold, nodes: &[Vec<f64>], factor: usize) {
        // As many lanes as stay in registers, while two nodes share each load.
        const GROUP: usize = 32;
        let Fold { kinks, line: [level, slope], means } = fold;
        for (run, kinks) in kinks.chunks(RUN).enumerate() {
            for (nodes, means) in nodes.as_chunks::<2>().0.iter().zip(means.as_chunks_mut::<2>().0) {
                let (c, mut sums) = ([nodes[0][factor] as f32, nodes[1][factor] as f32], [Row([0f32; LANES]); 2]);
                for group in 0..LANES / GROUP {
                    let (mut first, mut second) = ([0f32; GROUP], [0f32; GROUP]);
                    for [weight, place] in kinks {
                        for lane in 0..GROUP {
                            let (weight, place) = (weight[group * GROUP + lane], place[group * GROUP + lane]);
                            first[lane] = weight.mul_add(if place < c[0] { c[0] } else { place }, first[lane]);
                            second[lane] = weight.mul_add(if place < c[1] { c[1] } else { place }, second[lane]);
                        }
                    }
                    (sums[0].as_chunks_mut().0[group], sums[1].as_chunks_mut().0[group]) = (first, second);
                }
                for node in 0..2 {
                    let mut mean = sums[node];
                    match run {
                        0 => mean.update(|lane, sum| sum + slope[lane].mul_add(c[node], level[lane])),
                        _ => mean.update(|lane, sum| sum + means[node][lane]),
                    }
                    means[node] = mean;
                }
            }
        }
    }
}
