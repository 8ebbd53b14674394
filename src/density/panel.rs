//! One panel of Gauss nodes: its mass and roughness, and the place in it where a share of that mass is reached.

use std::array::from_fn;
use std::num::NonZeroUsize;
use std::sync::LazyLock;

use gauss_quad::GaussLegendre;
use nalgebra::SMatrix;

use crate::numeric::{LANES, Real, Row};

/// The nodes in a panel.
pub const PANEL: usize = 8;
const HALF: usize = PANEL / 2;

/// A density over its panel's mass: the sums at opposite nodes, and then their differences.
/// The polynomial through them limits the accuracy of a quantile, so single precision serves.
pub type Shape = [Row<f32>; PANEL];

pub struct Rule {
    pub nodes: [f64; PANEL],
    weights: [f64; HALF],
    /// These take the sums and the differences to the last two Legendre coefficients, times 2.
    last: [[f64; HALF]; 2],
    /// Row k takes the sums, or for an odd k the differences, to the coefficient of u^(k+1) in the density's integral.
    powers: [[f32; HALF]; PANEL],
}

pub static RULE: LazyLock<Rule> = LazyLock::new(|| {
    let mut pairs = GaussLegendre::new(NonZeroUsize::new(PANEL).expect("a panel has nodes")).into_node_weight_pairs();
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let legendre = |degree: usize, u: f64| {
        (1..=degree)
            .map(|k| k as f64)
            .fold((0.0, 1.0), |(before, last), k| (last, ((2.0 * k - 1.0) * u * last - (k - 1.0) * before) / k))
            .1
    };
    let inverse = SMatrix::<f64, PANEL, PANEL>::from_fn(|node, power| pairs[node].0.powi(power as i32))
        .try_inverse()
        .expect("the nodes differ");
    Rule {
        nodes: from_fn(|node| pairs[node].0),
        weights: from_fn(|node| pairs[node].1),
        last: [PANEL - 2, PANEL - 1]
            .map(|degree| from_fn(|node| (2 * degree + 1) as f64 * pairs[node].1 * legendre(degree, pairs[node].0))),
        powers: from_fn(|power| from_fn(|node| (inverse[(power, node)] / (power + 1) as f64) as f32)),
    }
});

impl Rule {
    /// One lane's mass, and its roughness as a share of that.
    #[inline(always)]
    pub fn summarize<T: Real>(&self, density: &[Row<T>; PANEL], lane: usize) -> (T, T) {
        let (mut mass, mut even, mut odd) = (T::TINY, T::zero(), T::zero());
        for node in 0..HALF {
            let (left, right) = (density[node][lane], density[PANEL - 1 - node][lane]);
            mass = (left + right).mul_add(T::of(self.weights[node]), mass);
            even = (left + right).mul_add(T::of(self.last[0][node]), even);
            odd = (left - right).mul_add(T::of(self.last[1][node]), odd);
        }
        (mass, (even.abs() + odd.abs()) / mass)
    }

    /// Where in (−1, 1) each lane has this share of its mass, by Halley's method inside a bracket.
    /// One last step follows once each is within its `slack` of that.
    #[inline(always)]
    pub fn invert(&self, shape: &Shape, shares: &Row<f32>, slack: &Row<f32>) -> Row<f32> {
        let [mut wanted, mut u, mut low, mut high] = [*shares, *shares, Row([-1.0; LANES]), Row([1.0; LANES])];
        let mut powers = [Row([0f32; LANES]); PANEL];
        for lane in 0..LANES {
            for power in 0..PANEL {
                let mut sum = 0f32;
                for node in 0..HALF {
                    sum = shape[power % 2 * HALF + node][lane].mul_add(self.powers[power][node], sum);
                }
                powers[power][lane] = sum;
                wanted[lane] += if power % 2 == 0 { -sum } else { sum };
            }
            u[lane] = start(shape[0][lane], shape[HALF][lane], shares[lane]);
        }
        for _ in 0..30 {
            let mut open = 0u32;
            for lane in 0..LANES {
                let (x, mut area, mut height, mut bend) = (u[lane], powers[PANEL - 1][lane], 0f32, 0f32);
                for power in (0..PANEL).rev() {
                    let next = if power > 0 { powers[power - 1][lane] } else { -wanted[lane] };
                    (area, height, bend) = (area.mul_add(x, next), height.mul_add(x, area), bend.mul_add(x, height));
                }
                let next = x - area * height / (height * height - area * bend);
                low[lane] = if area < 0.0 { x } else { low[lane] };
                high[lane] = if area < 0.0 { high[lane] } else { x };
                u[lane] =
                    if (low[lane] <= next) & (next <= high[lane]) { next } else { (low[lane] + high[lane]) / 2.0 };
                open += u32::from(area.abs() > slack[lane]);
            }
            if open == 0 {
                break;
            }
        }
        u
    }
}

/// Where a density with this sum and difference at its outer nodes has a share of its mass, if it is 1 over a square.
#[inline(always)]
fn start(sum: f32, difference: f32, share: f32) -> f32 {
    let (left, right) = ((sum + difference).abs().sqrt() + 1e-3, (sum - difference).abs().sqrt() + 1e-3);
    let (below, above) = (share * right, (1.0 - share) * left);
    let place = (below - above) / (below + above);
    if place > -1.0 { if place < 1.0 { place } else { 1.0 } } else { -1.0 }
}

#[inline(always)]
pub fn keep_shape<T: Real>(density: &[Row<T>; PANEL], masses: &Row<T>, shape: &mut Shape) {
    for lane in 0..LANES {
        let share = masses[lane].recip();
        for node in 0..HALF {
            let (left, right) = (density[node][lane], density[PANEL - 1 - node][lane]);
            shape[node][lane] = ((left + right) * share).wide() as f32;
            shape[HALF + node][lane] = ((left - right) * share).wide() as f32;
        }
    }
}
