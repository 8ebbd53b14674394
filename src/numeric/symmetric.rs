//! Positive definite matrices, one in each lane, held as the rows of their lower triangles.

use super::lanes::{log, vectorized};
use super::{Real, Row};

/// The places of a lower triangle, in the order in which it is held.
pub fn triangle(size: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
    (0..size).flat_map(|row| (0..=row).map(move |column| (row, column)))
}

#[inline(always)]
fn at(row: usize, column: usize) -> usize {
    row * (row + 1) / 2 + column
}

/// Replaces a matrix by the L and D of L·D·Lᵀ.
#[inline(always)]
fn decompose<T: Real>(matrix: &mut [Row<T>], size: usize) {
    for lead in 0..size {
        for row in (lead + 1..size).rev() {
            let mut share = matrix[at(row, lead)];
            share.update(|lane, entry| entry / matrix[at(lead, lead)][lane]);
            for column in lead + 1..=row {
                let [other, entry] = matrix.get_disjoint_mut([at(column, lead), at(row, column)]).expect("they differ");
                entry.update(|lane, entry| (-share[lane]).mul_add(other[lane], entry));
            }
            matrix[at(row, lead)] = share;
        }
    }
}

/// Replaces a matrix by its factors, and returns its determinant.
#[inline(always)]
pub fn determinant<T: Real>(matrix: &mut [Row<T>], size: usize) -> Row<T> {
    decompose(matrix, size);
    let mut product = matrix[0];
    for lead in 1..size {
        product.update(|lane, product| product * matrix[at(lead, lead)][lane]);
    }
    product
}

vectorized! {
    /// The same with the determinant's logarithm, which is NaN where the matrix is not positive.
    pub fn factor(matrix: &mut [Row], size: usize) -> Row {
        decompose(matrix, size);
        let mut logarithm = Row::ZERO;
        for lead in 0..size {
            logarithm.update(|lane, sum| sum + log(matrix[at(lead, lead)][lane]));
        }
        logarithm
    }
}

vectorized! {
    /// Replaces v by A⁻¹v, from A's `factor`s, and returns vᵀA⁻¹v.
    pub fn solve<T: Real>(factors: &[Row<T>], vector: &mut [Row<T>]) -> Row<T> {
        let (size, mut form) = (vector.len(), Row::filled(0.0));
        for lead in 0..size {
            let (own, pivot) = (vector[lead], &factors[at(lead, lead)]);
            for row in lead + 1..size {
                let share = &factors[at(row, lead)];
                vector[row].update(|lane, entry| (-share[lane]).mul_add(own[lane], entry));
            }
            vector[lead].update(|lane, entry| entry / pivot[lane]);
            let scaled = &vector[lead];
            form.update(|lane, sum| own[lane].mul_add(scaled[lane], sum));
        }
        for lead in (1..size).rev() {
            let own = vector[lead];
            for row in 0..lead {
                let share = &factors[at(lead, row)];
                vector[row].update(|lane, entry| (-share[lane]).mul_add(own[lane], entry));
            }
        }
        form
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::{DMatrix, DVector};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::expr::tests::seeded(40))]

        #[test]
        fn lanes_agree_with_a_plain_cholesky(size in 1usize..6, numbers in prop::collection::vec(-2.0..2.0f64, 30)) {
            let root = DMatrix::from_fn(size, size, |row, column| numbers[5 * row + column]);
            let (matrix, vector) = (&root * root.transpose() + DMatrix::identity(size, size), &numbers[25..25 + size]);
            let mut entries: Vec<Row> = triangle(size).map(|place| Row::splat(matrix[place])).collect();
            let mut solved: Vec<Row> = vector.iter().copied().map(Row::splat).collect();
            let (logarithm, form) = (factor(&mut entries, size), solve(&entries, &mut solved));
            let plain = matrix.clone().cholesky().unwrap().solve(&DVector::from_row_slice(vector));
            prop_assert!((logarithm[7] - matrix.determinant().ln()).abs() < 1e-12);
            prop_assert!((form[7] - plain.dot(&DVector::from_row_slice(vector))).abs() < 1e-12);
            prop_assert!(solved.iter().zip(&plain).all(|(own, plain)| (own[7] - plain).abs() < 1e-12));
        }
    }
}
