//! H(ψ0) with no grid, where the likelihood is normal in the interest at each value of one nuisance parameter.
//!
//! Three points then give that normal law and the square of the Jacobian. The Jacobian is expanded in Hermite's polynomials,
//! whose integrals up to ψ0 are in closed form.

use std::array::from_fn;
use std::f64::consts::{PI, SQRT_2};
use std::num::NonZeroUsize;
use std::sync::LazyLock;

use gauss_quad::GaussHermite;
use itertools::Itertools;

use super::Joint;
use super::rule::{Rule, column, lay, scan};
use super::table::Table;
use crate::density::{Answers, Data};
use crate::numeric::lanes::{bits, exp, vectorized};
use crate::numeric::mode::{Mode, Position};
use crate::numeric::special::normal_tails_and_densities;
use crate::numeric::{LANES, Row};

const TERMS: usize = 16;
/// Where a line is read, in standard errors from ψ0. The last place only tests the parabolas through the others.
const PLACES: [f64; 4] = [0.0, -1.0, 1.0, 7.0];
/// The share of the error allowed that the rule may bring in the pilot.
const MARGIN: f64 = 0.05;
/// The error in H, as a share of the last two terms of the expansion. It is calibrated against a longer one.
const TRUNCATION: f64 = 0.2;

/// As many lanes as stay in registers through an expansion.
const GROUP: usize = 8;

/// One of Hermite's normalized polynomials: it is `rise`·z times the last, less `fall` times the one before that.
struct Term {
    rise: f64,
    fall: f64,
    /// Its values at the positive nodes, times their weights. The others follow by symmetry.
    weights: [f64; TERMS / 2],
}

/// The positive nodes of Gauss's rule for the normal weight, and the terms.
static HERMITE: LazyLock<([f64; TERMS / 2], [Term; TERMS])> = LazyLock::new(|| {
    let rule = GaussHermite::new(NonZeroUsize::new(TERMS).expect("there are terms")).into_node_weight_pairs();
    let positive = rule.iter().filter(|(x, _)| *x > 0.0).collect_vec();
    let nodes = from_fn(|node| SQRT_2 * positive[node].0);
    let (mut before, mut last) = ([0.0; TERMS / 2], from_fn(|node| positive[node].1 / PI.sqrt()));
    let term = |degree: usize| {
        let (rise, fall) = ((degree as f64).sqrt().recip(), (1.0 - 1.0 / degree as f64).sqrt());
        if degree > 0 {
            (before, last) = (last, from_fn(|node| rise * nodes[node] * last[node] - fall * before[node]));
        }
        Term { rise, fall, weights: last }
    };
    let terms = from_fn(term);
    (nodes, terms)
});

/// A coefficient of the expansion, in the lanes from this one on.
#[inline(always)]
fn term(values: &[Row; TERMS / 2], weights: &[f64; TERMS / 2], first: usize) -> [f64; GROUP] {
    let mut sum = [0.0; GROUP];
    for node in 0..TERMS / 2 {
        let values = &values[node][first..][..GROUP];
        for lane in 0..GROUP {
            sum[lane] = values[lane].mul_add(weights[node], sum[lane]);
        }
    }
    sum
}

#[derive(Clone)]
pub struct Cut {
    /// Has the places of each line in turn.
    table: Table,
    lines: usize,
    /// For each candidate, the error allowed in H.
    allowed: Vec<f64>,
    /// By line and then by candidate: the masses below ψ0, those above it, and what the expansion may leave out.
    terms: [Vec<Row>; 3],
}

impl Cut {
    /// The `mode` is centred on θ0. None unless the pilot shows parabolas.
    pub fn new(joint: &mut Joint, mode: &Mode, allowed: &[f64], pilot: &[Data<Row>]) -> Option<Self> {
        let mut along = |rule: &Rule| Self::along(joint, mode, allowed, rule);
        along(&vec![(0.07, 1.0), (-1.3, 1.0), (1.6, 1.0)]).has_parabolas(&pilot[0]).then_some(())?;
        let mut wide = along(&scan(0.0));
        let totals = pilot.iter().map(|data| wide.totals(data)).collect_vec();
        let rule = lay(0.0, |rule| {
            let (mut cut, mut trials) = (along(rule), Vec::new());
            for (data, totals) in pilot.iter().zip(&totals) {
                cut.load(data);
                for (side, candidate) in itertools::iproduct!(&cut.terms[..2], 0..allowed.len()) {
                    let (total, allowed) = (&totals[candidate], MARGIN * allowed[candidate]);
                    let scaled = |term: &Row| Row::from_fn(|lane| (term[lane] / (total[lane] * allowed)).max(0.0));
                    trials.push(side[candidate..].iter().step_by(totals.len()).map(scaled).collect());
                }
            }
            trials
        });
        Some(along(&rule))
    }

    fn along(joint: &mut Joint, Mode { centre, spread, .. }: &Mode, allowed: &[f64], rule: &Rule) -> Self {
        let position = |place: f64, score: f64| {
            centre + Position::from_row_slice(&[place * spread[(0, 0)], score * spread.row(1).norm()])
        };
        // A table is levelled at its first point, which lies beside the centre since a Jacobian may be 0 there.
        let points = rule.iter().flat_map(|(score, weight)| PLACES.map(|place| (position(place, *score), *weight)));
        let table = Table::new(joint, &[(position(0.05, 0.07), 1.0)].into_iter().chain(points).collect_vec());
        let terms = from_fn(|_| vec![Row::ZERO; rule.len() * allowed.len()]);
        Self { table, lines: rule.len(), allowed: allowed.to_vec(), terms }
    }

    fn has_parabolas(&mut self, data: &Data<Row>) -> bool {
        self.table.load(data);
        let mut rows = from_fn(|_| vec![[Row::ZERO; 2]; self.allowed.len()]);
        (0..self.lines).all(|line| {
            read::<4>(&mut self.table, line, &mut rows);
            itertools::iproduct!(0..self.allowed.len(), 0..2, 0..LANES).all(|(candidate, part, lane)| {
                let [middle, low, high, far] = rows.each_ref().map(|own| own[candidate][part][lane]);
                let [_, slope, bend] = parabola([middle, low, high]);
                (middle + PLACES[3] * (slope + PLACES[3] * bend) - far).abs() < 1e-9 * (middle.abs() + far.abs())
            })
        })
    }

    fn load(&mut self, data: &Data<Row>) {
        self.table.load(data);
        integrate_lines(self);
    }

    /// Each candidate's mass, without the lines that are too far out to have one.
    fn totals(&mut self, data: &Data<Row>) -> Vec<Row> {
        self.load(data);
        let total = |candidate: usize| {
            let sides = self.terms[..2].iter().flat_map(|side| side[candidate..].iter().step_by(self.allowed.len()));
            sides.fold(Row::ZERO, |sum, term| Row::from_fn(|lane| sum[lane] + term[lane].max(0.0)))
        };
        (0..self.allowed.len()).map(total).collect()
    }

    /// The work of one data set, in additions.
    pub fn cost(&self) -> f64 {
        (self.lines * 600 * self.allowed.len()) as f64
    }

    /// Fills in H(ψ0), and returns a bit for each lane in which that is doubtful.
    pub fn answer(&mut self, data: &Data<Row>, answers: &mut Answers) -> u64 {
        self.load(data);
        let mut flags = 0;
        for (candidate, allowed) in self.allowed.iter().enumerate() {
            let [[below, low], [above, high], [left_out, _]] =
                self.terms.each_ref().map(|terms| column(&terms[candidate..], self.allowed.len()));
            let total = Row::from_fn(|lane| below[lane] + above[lane]);
            answers.below[candidate].set(|lane| below[lane] / total[lane]);
            answers.above[candidate].set(|lane| above[lane] / total[lane]);
            let is_sound = |lane: usize| total[lane].is_normal() && below[lane] >= 0.0 && above[lane] >= 0.0;
            flags |= !bits(|lane| is_sound(lane) && low[lane] + high[lane] + left_out[lane] < allowed * total[lane]);
        }
        flags
    }
}

/// The coefficients of 1, x and x², from the values at the first three places.
#[inline(always)]
fn parabola([middle, low, high]: [f64; 3]) -> [f64; 3] {
    [middle, (high - low) / 2.0, (high + low) / 2.0 - middle]
}

vectorized! {
    /// At a line's first places, each candidate's exponent and the square of its other factor.
    fn read<const COUNT: usize>(table: &mut Table, line: usize, rows: &mut [Vec<[Row; 2]>; COUNT]) {
        for (place, rows) in rows.iter_mut().enumerate() {
            let (logs, squares) = table.factors(1 + line * PLACES.len() + place);
            for (own, (log, square)) in rows.iter_mut().zip(logs.iter().zip(squares)) {
                own[0].set(|lane| log[lane]);
                own[1].set(|lane| square[lane]);
            }
        }
    }
}

vectorized! {
    fn integrate_lines(cut: &mut Cut) {
        let (candidates, (nodes, terms)) = (cut.allowed.len(), &*HERMITE);
        let (mut rows, mut pairs) = (from_fn(|_| vec![[Row::ZERO; 2]; candidates]), [[Row::ZERO; TERMS / 2]; 2]);
        for line in 0..cut.lines {
            read::<3>(&mut cut.table, line, &mut rows);
            for candidate in 0..candidates {
                let [middle, low, high] = [&rows[0][candidate], &rows[1][candidate], &rows[2][candidate]];
                // In z, which is standard normal: where ψ0 lies, and the square's three coefficients.
                let [mut mass, mut edge, mut level, mut slope, mut bend] = [Row::ZERO; 5];
                for lane in 0..LANES {
                    let [log, rise, fall] = parabola([middle[0][lane], low[0][lane], high[0][lane]]);
                    let [a, b, c] = parabola([middle[1][lane], low[1][lane], high[1][lane]]);
                    let sd = (-2.0 * fall).sqrt().recip();
                    let (z, centre) = (-rise * sd, rise * sd * sd);
                    (mass[lane], edge[lane]) = (sd * exp(log + z * z / 2.0), z);
                    (level[lane], slope[lane], bend[lane]) = (a + centre * (b + centre * c), sd * (b + 2.0 * centre * c), sd * sd * c);
                }
                for (node, z) in nodes.iter().enumerate() {
                    for lane in 0..LANES {
                        let (even, odd) = (bend[lane].mul_add(z * z, level[lane]), slope[lane] * z);
                        let (right, left) = ((even + odd).abs().sqrt(), (even - odd).abs().sqrt());
                        (pairs[0][node][lane], pairs[1][node][lane]) = (right + left, right - left);
                    }
                }
                let [mut whole, mut series, mut left_out] = [Row::ZERO; 3];
                for group in (0..LANES).step_by(GROUP) {
                    let [mut before, mut last, mut sum, mut rest] = [[0.0; GROUP], [1.0; GROUP], [0.0; GROUP], [0.0; GROUP]];
                    whole[group..][..GROUP].copy_from_slice(&term(&pairs[0], &terms[0].weights, group));
                    for (degree, Term { weights, rise, fall }) in terms.iter().enumerate().skip(1) {
                        let (own, z) = (term(&pairs[degree % 2], weights, group), &edge[group..][..GROUP]);
                        for lane in 0..GROUP {
                            // The integral of φ times this polynomial is −φ times the one before, times the rise.
                            let raised = rise * last[lane];
                            sum[lane] = own[lane].mul_add(raised, sum[lane]);
                            (before[lane], last[lane]) = (last[lane], raised.mul_add(z[lane], -fall * before[lane]));
                            rest[lane] += if degree + 2 >= TERMS { own[lane].abs() } else { 0.0 };
                        }
                    }
                    series[group..][..GROUP].copy_from_slice(&sum);
                    left_out[group..][..GROUP].copy_from_slice(&rest);
                }
                let ([tails, density], [mut below, mut above]) = (normal_tails_and_densities(&edge), [Row::ZERO; 2]);
                for lane in 0..LANES {
                    let (is_low, shift) = (edge[lane] < 0.0, if density[lane] > 0.0 { density[lane] * series[lane] } else { 0.0 });
                    let tail = whole[lane] * tails[lane] + if is_low { -shift } else { shift };
                    let (tail, rest) = (mass[lane] * tail, mass[lane] * (whole[lane] - tail));
                    (below[lane], above[lane]) = if is_low { (tail, rest) } else { (rest, tail) };
                    left_out[lane] *= TRUNCATION * mass[lane];
                }
                for (kept, own) in cut.terms.iter_mut().zip([&below, &above, &left_out]) {
                    kept[line * candidates + candidate] = *own;
                }
            }
        }
    }
}
