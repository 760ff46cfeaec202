//! Changes of basis, which leave every score as it is and make rows cheaper to solve.

use alsike_engine::linalg::symmetric_eigen;
use alsike_engine::matrix::{BLOCK, Block, Matrix, floats_mut, view};
use ndarray::linalg::general_mat_mul;
use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2, s};
use rayon::prelude::*;

use crate::error::Error;

/// Adds up `part(first row, rows)` over pieces that do not depend on the number of threads, so neither does the sum.
fn sum_over_rows<D: ndarray::Dimension>(
    matrix: &Matrix,
    part: impl Fn(usize, ArrayView2<f32>) -> ndarray::Array<f32, D> + Sync,
) -> ndarray::Array<f64, D> {
    let most_pieces = ((4 << 20) / matrix.width().pow(2)).clamp(4, 64);
    let rows = matrix.rows().div_ceil(most_pieces).max(1024);
    let pieces = matrix.blocks().par_chunks(rows * matrix.blocks_per_row()).enumerate();
    let parts: Vec<_> = pieces.map(|(at, blocks)| part(at * rows, view(blocks, matrix.width()))).collect();
    parts.into_iter().map(|part| part.mapv(f64::from)).reduce(|sum, part| sum + part).expect("a matrix has rows")
}

/// `YᵀY`
pub(crate) fn gram(matrix: &Matrix) -> Array2<f64> {
    sum_over_rows(matrix, |_, rows| {
        // It is symmetric, so one quarter need not be computed.
        let width = rows.ncols();
        let half = rows.ncols() / 2;
        let left = rows.slice(s![.., ..half]);
        let right = rows.slice(s![.., half..]);
        let mut gram = Array2::zeros((width, width));
        general_mat_mul(1.0, &rows.t(), &left, 0.0, &mut gram.slice_mut(s![.., ..half]));
        general_mat_mul(1.0, &right.t(), &right, 0.0, &mut gram.slice_mut(s![half.., half..]));
        let (mut upper, lower) = gram.multi_slice_mut((s![..half, half..], s![half.., ..half]));
        upper.assign(&lower.t());
        gram
    })
}

/// Each column's part of the penalty, `Σ λ·value²`.
pub(crate) fn column_penalties(matrix: &Matrix, penalties: &[f32]) -> Array1<f64> {
    sum_over_rows(matrix, |first, rows| {
        let mut sums = Array1::zeros(rows.ncols());
        for (row, &penalty) in rows.outer_iter().zip(&penalties[first..]) {
            sums.zip_mut_with(&row, |sum: &mut f32, value| *sum += penalty * value * value);
        }
        sums
    })
}

/// A basis in which the fixed side's Gram matrix is diagonal.
pub(crate) struct Basis {
    /// Square matrices, by rows.
    pub for_fixed: Vec<f32>,
    pub for_solved: Vec<f32>,
    pub gram_diagonal: Vec<f32>,
}

impl Basis {
    /// Before the rotation, the fixed side's columns are multiplied by `scales` and the solved side's divided.
    pub fn new(fixed_gram: &Array2<f64>, scales: &Array1<f64>) -> Result<Self, Error> {
        let width = scales.len();
        if !fixed_gram.iter().all(|value| value.is_finite()) {
            return Err(Error::Diverged);
        }
        let scaled = |(row, column)| scales[row] * fixed_gram[(row, column)] * scales[column];
        let (values, rotation) =
            symmetric_eigen(Array2::from_shape_fn((width, width), scaled)).ok_or(Error::Diverged)?;
        let cells = || (0..width).flat_map(|row| (0..width).map(move |column| (row, column)));
        Ok(Self {
            for_fixed: cells().map(|(row, column)| (rotation[(row, column)] * scales[row]) as f32).collect(),
            for_solved: cells().map(|(row, column)| (rotation[(row, column)] / scales[row]) as f32).collect(),
            gram_diagonal: values.iter().map(|value| value.max(0.0) as f32).collect(),
        })
    }
}

/// `rows = rows · transform`
pub(crate) fn transform(rows: &mut [Block], transform: &[f32], scratch: &mut Vec<Block>) {
    scratch.clear();
    scratch.extend_from_slice(rows);
    let width = transform.len().isqrt();
    let source = view(scratch, width);
    let transform = ArrayView2::from_shape((width, width), transform).expect("a square");
    let padded = ArrayViewMut2::from_shape((source.nrows(), width.next_multiple_of(BLOCK)), floats_mut(rows));
    general_mat_mul(1.0, &source, &transform, 0.0, &mut padded.expect("whole rows").slice_move(s![.., ..width]));
}
