//! What a row is solved against.

use crate::matrix::{Block, Matrix, Stored, floats, floats_mut, view, zeros};
use crate::settings::Objective;
use crate::simd;

/// `YᵀY`. Training rotates the factors until it is diagonal, which takes the matrix product out of every step.
pub struct Gram {
    pub(super) diagonal: Vec<Block>,
    pub(super) full: Option<Matrix>,
}

impl Gram {
    pub fn diagonal(values: &[f32]) -> Self {
        let mut diagonal = zeros(values.len());
        floats_mut(&mut diagonal)[..values.len()].copy_from_slice(values);
        Self { diagonal, full: None }
    }

    pub fn new(matrix: Matrix) -> Self {
        let width = matrix.width();
        let gram = Self::diagonal(&(0..width).map(|at| matrix.values(at)[at]).collect::<Vec<_>>());
        let is_diagonal = (0..width).all(|at| matrix.values(at)[..at].iter().all(|&value| value == 0.0));
        Self { full: (!is_diagonal).then_some(matrix), ..gram }
    }

    pub fn of(factors: &Matrix) -> Self {
        // Summed in pieces, since an `f32` sum over millions of rows would drift.
        let pieces =
            factors.blocks().chunks(4096 * factors.blocks_per_row()).map(|blocks| view(blocks, factors.width()));
        let zero = ndarray::Array2::<f64>::zeros((factors.width(), factors.width()));
        let sum = pieces.fold(zero, |sum, rows| sum + rows.t().dot(&rows).mapv(f64::from));
        Self::new(Matrix::from_fn(factors.width(), factors.width(), |row, column| sum[(row, column)] as f32))
    }

    pub fn get(&self, row: usize, column: usize) -> f32 {
        match &self.full {
            Some(full) => full.values(row)[column],
            None if row == column => floats(&self.diagonal)[row],
            None => 0.0,
        }
    }
}

/// The side that is held fixed, and the loss.
pub struct Equation<'a, B = Block> {
    pub objective: Objective,
    pub factors: &'a Matrix<B>,
    /// How many of those rows have no events, and so do not add to the penalty.
    pub ignored_rows: usize,
    /// Empty unless the objective is explicit.
    pub biases: &'a [f32],
    pub mean_rating: f32,
    pub gram: &'a Gram,
}

impl<B: Stored> Equation<'_, B> {
    #[inline(always)]
    pub(super) fn fitted_rows(&self) -> usize {
        self.factors.rows() - self.ignored_rows
    }

    /// `(w, b)` for one event.
    #[inline(always)]
    pub fn weight_and_target(&self, column: u32, value: f32) -> (f32, f32) {
        if self.objective.explicit {
            return (1.0, value - self.mean_rating - self.biases[column as usize]);
        }
        let weight = self.objective.alpha * value.abs();
        (weight, if value > 0.0 { 1.0 + weight } else { 0.0 })
    }

    /// Starts fetching rows that will be needed soon.
    pub fn prefetch(&self, columns: &[u32]) {
        prefetch(self.factors.blocks(), self.factors.blocks_per_row(), columns)
    }
}

#[inline(always)]
pub(super) fn prefetch<B: Stored>(fixed: &[B], stride: usize, columns: &[u32]) {
    for &column in columns {
        simd::prefetch(&fixed[column as usize * stride..][..stride]);
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Effort {
    /// A few steps from the row's present value, with the whole move stretched by `relaxation`.
    Steps { steps: usize, relaxation: f32 },
    /// Until the error is about this share of the solution.
    Tolerance(f32),
}

impl Effort {
    /// For a row that is solved once, at request time.
    pub const EXACT: Self = Self::Tolerance(2e-5);
}

/// A row's events: ascending rows of the fixed side, and the value of each.
pub type SparseRow<'a> = (&'a [u32], &'a [f32]);
