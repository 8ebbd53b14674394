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
        fold.kinks.resize(raw.len() / parts.inputs(), [Row::filled(0.0); 2]);
        let (share, [mut level, mut slope]) = (1.0 / fold.kinks.len() as f64, [Row::ZERO; 2]);
        for (columns, kink) in raw.chunks(parts.inputs()).zip(&mut fold.kinks) {
            for (index, column) in columns.iter().enumerate() {
                parts.set(index, column);
            }
            let parts = parts.run();
            let (a, b) = (parts.output(0), parts.output(1));
            let [mut weights, mut places] = [a.to::<f32>(), b.to()];
            for lane in 0..LANES {
                let (a, b) = (weights[lane], places[lane]);
                (weights[lane], places[lane]) = (b.abs() * (2.0 * share) as f32, if b == 0.0 { 0.0 } else { -a / b });
            }
            *kink = [weights, places];
            for lane in 0..LANES {
                level[lane] += if b[lane] == 0.0 { a[lane].abs() } else if b[lane] < 0.0 { -a[lane] } else { a[lane] };
                slope[lane] -= b[lane].abs();
            }
        }
        fold.line[0].set(|lane| (level[lane] * share) as f32);
        fold.line[1].set(|lane| (slope[lane] * share) as f32);
    }
}

vectorized! {
    fn sum(fold: &mut Fold, nodes: &[Vec<f64>], factor: usize) {
        let Fold { kinks, line: [level, slope], means } = fold;
        for (run, kinks) in kinks.chunks(RUN).enumerate() {
            for (node, mean) in nodes.iter().zip(means.iter_mut()) {
                let (c, mut sum) = (node[factor] as f32, Row([0f32; LANES]));
                for [weight, place] in kinks {
                    sum.update(|lane, sum| weight[lane].mul_add(if c > place[lane] { c } else { place[lane] }, sum));
                }
                match run {
                    0 => sum.update(|lane, sum| sum + slope[lane].mul_add(c, level[lane])),
                    _ => sum.update(|lane, sum| sum + mean[lane]),
                }
                *mean = sum;
            }
        }
    }
}
