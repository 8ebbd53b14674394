//! The functions of one observation whose means carry the noise of a Jacobian.

use itertools::Itertools;
use nalgebra::DMatrix;

use super::pilot::{Direction, Pilot, combined, whitening};
use crate::expr::{Expr, Func};
use crate::model::{Target, Volume};
use crate::spec::Norm;

/// Each function with its first derivatives in a direction, `count` in all.
pub fn influences(target: &Target, pilot: &Pilot, direction: &Direction, count: usize) -> Vec<Vec<Expr>> {
    let sources = [&target.jacobian].into_iter().chain(target.estimate.iter().map(|(_, estimate)| estimate));
    let derivatives = |term: Expr| {
        let mut all = vec![term];
        (1..count).for_each(|order| all.push(pilot.along(&all[order - 1], direction)));
        all
    };
    let of_means = sources.flat_map(|source| source.without_sd().arguments_of(&[Func::Mean])).map(derivatives);
    of_means.chain(target.volume.iter().filter_map(|volume| of_volume(volume, pilot, direction))).collect()
}

/// What an observation adds to the logarithm of a volume, and the derivative of that.
///
/// Under `l2` it is the squared length of its rows, once all the rows are whitened. Under `linf` it is a norm of
/// its rows that has no formula, and the length in the nearest ellipsoid (Lewis's) is within a few percent of it.
fn of_volume(volume: &Volume, pilot: &Pilot, direction: &Direction) -> Option<Vec<Expr>> {
    const STEP: f64 = 1e-4;
    let power = if volume.norm == Norm::L2 { 2 } else { 1 };
    let rows = volume.rows.iter().filter(|row| !row.iter().all(Expr::is_zero)).collect_vec();
    let slopes = rows.iter().map(|row| row.iter().map(|own| pilot.along(own, direction)).collect_vec()).collect_vec();
    let stacked = |tables: Vec<DMatrix<f64>>| {
        let (height, width) = tables[0].shape();
        DMatrix::from_fn(height * tables.len(), width, |row, column| tables[row / height][(row % height, column)])
    };
    let still = stacked(rows.iter().map(|row| pilot.table(row)).collect());
    let moving = stacked(slopes.iter().map(|row| pilot.table(row)).collect());
    let ellipsoid = |step: f64| {
        let matrix = &still + &moving * step;
        (0..8).try_fold(whitening(matrix.clone())?, |map, _| {
            let (mut weighted, whitened) = (matrix.clone(), &matrix * map);
            for (mut row, whitened) in weighted.row_iter_mut().zip(whitened.row_iter()) {
                row *= whitened.norm().max(1e-100).powf(power as f64 / 2.0 - 1.0);
            }
            whitening(weighted)
        })
    };
    let (map, turn) = (ellipsoid(0.0)?, (ellipsoid(STEP)? - ellipsoid(-STEP)?) / (2.0 * STEP));
    let of_row = |(row, slopes): (&&Vec<Expr>, &Vec<Expr>)| {
        let whitened = map.column_iter().map(|own| combined(row, own)).collect_vec();
        let moves = map.column_iter().zip(turn.column_iter());
        let moves = moves.map(|(own, turn)| combined(slopes, own) + combined(row, turn));
        let square: Expr = whitened.iter().map(|entry| entry.pow(2)).sum();
        let rise: Expr = whitened.iter().zip(moves).map(|(entry, own)| entry * own).sum();
        // A censored row has no length, and adds nothing.
        [square.pow(Expr::ratio(power, 2)), (rise * square.pow(Expr::ratio(power - 2, 2))).or_else(&square)]
    };
    let parts = rows.iter().zip(&slopes).map(of_row).collect_vec();
    Some((0..2).map(|derivative| parts.iter().map(|own| own[derivative].clone()).sum()).collect())
}
