//! The places along one name where an expression may have a peak or a step, however far out and however narrow.

use std::cell::RefCell;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Bounds, Key};
use crate::expr::{Expr, Name, Values};
use crate::numeric::Interval;

/// Only the shortest turns are followed, and fewer where that must be done anew for each value of the other names.
const MAX_FIXED: usize = 10;
const MAX_MOVING: usize = 3;
const MAX_BOXES: usize = 80;

thread_local! {
    /// The integrals of one formula share their turns.
    static FOUND: RefCell<FxHashMap<Key, Vec<f64>>> = RefCell::default();
}

fn zeros(turn: &Expr, x: Name, known: &Values, range: Interval) -> Vec<f64> {
    let numbers =
        turn.names().into_iter().filter(|name| *name != x).map(|name| known.get(&name).copied().unwrap_or(f64::NAN));
    let key = (turn.with(x, &Expr::sym("@x")), numbers.chain([range.low, range.high]).map(f64::to_bits).collect());
    FOUND.with_borrow_mut(|found| {
        if found.len() > 1000 {
            found.clear();
        }
        found.entry(key).or_insert_with(|| Bounds::new(turn, &[x], known).zeros_within(&[], range, MAX_BOXES)).clone()
    })
}

#[derive(Clone)]
pub struct Landmarks {
    range: Interval,
    fixed: Vec<f64>,
    /// Each is 0 at landmarks that move with the other names.
    moving: Arc<[Bounds]>,
    /// The indices of the names that move them, their last values, and the landmarks there.
    held: Vec<usize>,
    last: Option<(Vec<f64>, Vec<f64>)>,
}

impl Landmarks {
    /// `x` stays within `range`, whatever the values of the `others`.
    pub fn new(expr: &Expr, x: Name, others: &[Name], known: &Values, range: Interval) -> Self {
        let bumps = expr.bumps(x);
        let slopes = bumps.iter().map(|bump| bump.diff(x)).collect_vec();
        let turns = slopes.iter().flat_map(Expr::factors).map(Expr::base_and_exponent).map(|(base, _)| base);
        let (moving, fixed): (Vec<Expr>, Vec<Expr>) =
            turns.filter(|turn| turn.has(x)).unique().sorted_by_key(Expr::size).partition(|turn| turn.has_any(others));
        // The logarithm of a lone bump leads a scan to it.
        let moving = moving.iter().take(if bumps.len() > 1 { MAX_MOVING } else { 0 });
        Self {
            range,
            held: (0..others.len()).filter(|index| moving.clone().any(|turn| turn.has(others[*index]))).collect(),
            last: None,
            fixed: fixed.iter().take(MAX_FIXED).flat_map(|turn| zeros(turn, x, known, range)).collect(),
            moving: moving.map(|turn| Bounds::new(turn, &[others, &[x]].concat(), known)).collect(),
        }
    }

    pub fn at(&mut self, others: &[f64], within: Interval) -> Vec<f64> {
        let key = self.held.iter().map(|index| others[*index]).collect_vec();
        let (_, moving) = self.last.take_if(|(last, _)| *last == key).unwrap_or_else(|| {
            (
                Vec::new(),
                self.moving.iter().flat_map(|turn| turn.zeros_within(others, self.range, MAX_BOXES / 2)).collect(),
            )
        });
        let (_, moving) = self.last.insert((key, moving));
        let all = self.fixed.iter().chain(&*moving).copied().filter(|x| within.contains(*x));
        all.sorted_by(f64::total_cmp).dedup_by(|a, b| (a - b).abs() <= 1e-14 * a.abs()).collect()
    }
}

impl Expr {
    /// Where the expression has a pole or a jump inside the range.
    pub fn poles(&self, x: Name, known: &Values, range: Interval) -> Vec<f64> {
        let zeros = |own: &Expr| {
            let (bounds, slope) = (Bounds::new(own, &[x], known), Bounds::new(&own.diff(x), &[x], known));
            let touches = |turn: &f64| bounds.over(&[Interval::near(*turn)]).abs().low == 0.0;
            [bounds.zeros(&[], range), slope.zeros(&[], range).into_iter().filter(touches).collect()].concat()
        };
        // Rounding can put a pole that lies at an end just inside it.
        let is_inside = |x: &f64| [Interval::near(*x).low, Interval::near(*x).high].iter().all(|x| range.contains(*x));
        self.breaks(&[x]).iter().flat_map(zeros).filter(is_inside).collect()
    }
}
