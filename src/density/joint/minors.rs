//! The sum of the absolute values of a tall matrix's largest minors, for a matrix in each lane.

use itertools::Itertools;

use crate::numeric::lanes::vectorized;
use crate::numeric::{LANES, Row};

/// With three columns or more, each minor is worked out, and there may be this many.
const MAX_MINORS: f64 = 250_000.0;
/// With two columns, the rows are all kept, and there may be this many.
const MAX_ROWS: usize = 200_000;
/// From this many rows of two, sorting them is quicker.
const SORTED: usize = 256;

/// The most rows that a matrix with this many columns may have.
pub fn most_rows(columns: usize) -> usize {
    let count = |rows: usize| (0..columns).map(|index| (rows - index) as f64 / (index + 1) as f64).product::<f64>();
    if columns <= 2 {
        MAX_ROWS
    } else {
        (columns..).take_while(|rows| count(*rows) <= MAX_MINORS).last().unwrap_or(columns)
    }
}

/// The work of one sum, in multiplications.
pub fn cost(rows: usize, columns: usize) -> f64 {
    let each = (0..columns).map(|index| rows.saturating_sub(index) as f64 / (index + 1) as f64).product::<f64>();
    (each * columns as f64).min(if columns == 2 { (SORTED * rows) as f64 } else { f64::INFINITY })
}

/// `entries` holds the matrix row by row.
pub fn sum_of_minors(entries: &[Row], columns: usize) -> Row {
    if columns == 2 && entries.len() > 2 * SORTED {
        return by_angle(entries);
    }
    let mut minors = vec![Row::splat(1.0); 1 << columns];
    let subsets = |size: usize| (0..1usize << columns).filter(|mask| mask.count_ones() as usize == size).collect();
    let mut total = Row::ZERO;
    extend(entries, &(1..=columns).map(subsets).collect_vec(), columns, &mut minors, &mut total);
    total
}

vectorized! {
    /// Adds each further row in turn to those chosen, whose minors on every set of columns stand at that set's bits.
    fn extend(entries: &[Row], subsets: &[Vec<usize>], columns: usize, minors: &mut [Row], total: &mut Row) {
        let [own, larger @ ..] = subsets else { return };
        for (index, row) in entries.chunks(columns).enumerate() {
            for mask in own {
                let (mut minor, mut rest, mut sign) = (Row::ZERO, *mask, 1.0);
                while rest != 0 {
                    let column = rest.trailing_zeros() as usize;
                    let (entry, smaller) = (&row[column], &minors[mask ^ 1 << column]);
                    minor.update(|lane, sum| (sign * entry[lane]).mul_add(smaller[lane], sum));
                    (rest, sign) = (rest & (rest - 1), -sign);
                }
                if larger.is_empty() {
                    total.update(|lane, sum| sum + minor[lane].abs());
                } else {
                    minors[*mask] = minor;
                }
            }
            if !larger.is_empty() {
                extend(&entries[(index + 1) * columns..], larger, columns, minors, total);
            }
        }
    }
}

/// Once rows of two are turned into one half plane and sorted by angle, every minor has the same sign.
fn by_angle(entries: &[Row]) -> Row {
    // Neighbouring lanes of one data set have nearly the same order, which the sort then finds at once.
    let (mut order, mut vectors) = ((0..entries.len() / 2).map(|row| (0.0, row)).collect_vec(), Vec::new());
    let mut totals = Row::ZERO;
    for lane in 0..LANES {
        vectors.clear();
        vectors.extend(entries.chunks(2).map(|row| [row[0][lane] * row[1][lane].signum(), row[1][lane].abs()]));
        order.iter_mut().for_each(|(key, row)| *key = vectors[*row][0] / vectors[*row][1]);
        order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let mut sum = [0.0; 2];
        for [a, b] in order.iter().map(|(_, row)| vectors[*row]) {
            (totals[lane], sum) = (totals[lane] + a * sum[1] - b * sum[0], [sum[0] + a, sum[1] + b]);
        }
    }
    totals
}

#[cfg(test)]
mod tests {
    use nalgebra::DMatrix;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::expr::tests::seeded(60))]

        /// Small whole numbers make zeros and parallel rows.
        #[test]
        fn every_route_gives_the_plain_sum(columns in 2usize..5, numbers in prop::collection::vec(-3i32..4, 28)) {
            let numbers = numbers[..7 * columns].iter().map(|number| f64::from(*number)).collect_vec();
            let minor = |rows: Vec<&[f64]>| DMatrix::from_vec(columns, columns, rows.concat()).determinant().abs();
            let plain: f64 = numbers.chunks(columns).combinations(columns).map(minor).sum();
            let entries = numbers.iter().copied().map(Row::splat).collect_vec();
            prop_assert!((sum_of_minors(&entries, columns)[3] - plain).abs() < 1e-8);
            prop_assert!(columns > 2 || (by_angle(&entries)[3] - plain).abs() < 1e-8);
        }
    }
}
