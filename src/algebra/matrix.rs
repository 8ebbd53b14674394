//! The determinant and the inverse of a positive definite matrix of expressions.

use itertools::Itertools;

use crate::expr::Expr;

pub type Matrix = Vec<Vec<Expr>>;

/// Each entry is worked out once, for its row and a column that is no earlier.
pub fn symmetric(size: usize, mut entry: impl FnMut(usize, usize) -> Expr) -> Matrix {
    let upper = (0..size).map(|row| (row..size).map(|column| entry(row, column)).collect_vec()).collect_vec();
    let whole = |row: usize| (0..size).map(|column| upper[row.min(column)][row.abs_diff(column)].clone()).collect();
    (0..size).map(whole).collect()
}

pub fn dot(a: &[Expr], b: &[Expr]) -> Expr {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The matrix as L·D·Lᵀ. Its parts are shared, so the work is cubic even where nothing can be tidied.
#[derive(Clone)]
pub struct Elimination {
    /// The diagonal of D. The matrix is singular where one of these is 0.
    pub pivots: Vec<Expr>,
    /// Each column of L, below the diagonal.
    multipliers: Matrix,
}

impl Elimination {
    pub fn new(matrix: &Matrix, tidy: &dyn Fn(&Expr) -> Expr) -> Self {
        let (mut rest, mut pivots, mut multipliers) = (matrix.clone(), Vec::new(), Vec::new());
        while let Some((pivot, others)) = rest.first().and_then(|row| row.split_first()) {
            let share = |entry: &Expr| if entry.is_zero() { entry.clone() } else { tidy(&(entry / pivot)) };
            let shares = others.iter().map(share).collect_vec();
            pivots.push(pivot.clone());
            rest = symmetric(others.len(), |row, column| match &shares[row] * &others[column] {
                taken if taken.is_zero() => rest[row + 1][column + 1].clone(),
                taken => tidy(&(&rest[row + 1][column + 1] - taken)),
            });
            multipliers.push(shares);
        }
        Self { pivots, multipliers }
    }

    pub fn determinant(&self) -> Expr {
        self.pivots.iter().cloned().product()
    }

    /// Grows from the last corner, by a row and a column at a time.
    pub fn inverse(&self, tidy: &dyn Fn(&Expr) -> Expr) -> Matrix {
        self.pivots.iter().zip(&self.multipliers).rev().fold(Matrix::new(), |inner, (pivot, shares)| {
            let edge = inner.iter().map(|row| tidy(&-dot(row, shares))).collect_vec();
            let corner = tidy(&(pivot.recip() - dot(&edge, shares)));
            symmetric(inner.len() + 1, |row, column| match (row, column) {
                (0, 0) => corner.clone(),
                (0, _) => edge[column - 1].clone(),
                _ => inner[row - 1][column - 1].clone(),
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::algebra::Domain;

    #[test]
    fn elimination_gives_the_determinant_and_the_inverse() {
        let (matrix, domain) = (symmetric(3, |j, r| Expr::sym(format!("a{j}{r}").as_str())), Domain::default());
        let elimination = Elimination::new(&matrix, &Expr::clone);
        assert!(domain.simplify(&(elimination.determinant() - Expr::determinant(&matrix))).is_zero());
        let inverse = elimination.inverse(&Expr::clone);
        for (j, r) in itertools::iproduct!(0..3, 0..3) {
            assert_eq!(domain.simplify(&dot(&matrix[j], &inverse[r])), i64::from(j == r).into());
        }
    }
}
