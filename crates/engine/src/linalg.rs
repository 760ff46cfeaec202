//! The two factorisations that training needs, of small symmetric matrices.

use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};
use rayon::prelude::*;

use crate::simd::{LANES, with_lanes};

/// Rows of the eigenvector matrix that one task builds, so that they stay in the cache.
const STRIP: usize = 32;
const MOST_SWEEPS: usize = 60;
/// A symmetric product of up to this size is computed whole.
const WHOLE_PRODUCT: usize = 128;

/// Adds `scale · rowsᵀ · rows` to the upper triangle of `sum`. The rest of `sum` is left undefined.
pub fn add_gram(scale: f64, rows: ArrayView2<f64>, mut sum: ArrayViewMut2<f64>) {
    if rows.ncols() <= WHOLE_PRODUCT {
        return general_mat_mul(scale, &rows.t(), &rows, 1.0, &mut sum);
    }
    let half = rows.ncols() / 2;
    let (left, right) = rows.split_at(Axis(1), half);
    add_gram(scale, left, sum.slice_mut(s![..half, ..half]));
    general_mat_mul(scale, &left.t(), &right, 1.0, &mut sum.slice_mut(s![..half, half..]));
    add_gram(scale, right, sum.slice_mut(s![half.., half..]));
}

/// Solves `matrix · x = right` from the upper triangle. `None` unless the matrix is positive definite.
pub fn cholesky_solve(mut matrix: Array2<f64>, mut right: Array2<f64>) -> Option<Array2<f64>> {
    cholesky(matrix.view_mut())?;
    solve_lower(matrix.t(), right.view_mut());
    // Read backwards, an upper triangle is a lower one.
    solve_lower(matrix.slice(s![..;-1, ..;-1]), right.slice_mut(s![..;-1, ..]));
    Some(right)
}

/// Replaces the upper triangle with `U`, where `UᵀU` is the matrix.
fn cholesky(mut matrix: ArrayViewMut2<f64>) -> Option<()> {
    if matrix.nrows() == 1 {
        matrix[(0, 0)] = matrix[(0, 0)].sqrt();
        return (matrix[(0, 0)] > 0.0).then_some(());
    }
    let half = matrix.nrows() / 2;
    let (mut first, mut corner, mut second) =
        matrix.multi_slice_mut((s![..half, ..half], s![..half, half..], s![half.., half..]));
    cholesky(first.view_mut())?;
    solve_lower(first.t(), corner.view_mut());
    add_gram(-1.0, corner.view(), second.view_mut());
    cholesky(second)
}

/// Replaces `right` with `lower⁻¹ · right`.
fn solve_lower(lower: ArrayView2<f64>, mut right: ArrayViewMut2<f64>) {
    if lower.nrows() == 1 {
        return right /= lower[(0, 0)];
    }
    let half = lower.nrows() / 2;
    let (mut top, mut bottom) = right.split_at(Axis(0), half);
    solve_lower(lower.slice(s![..half, ..half]), top.view_mut());
    general_mat_mul(-1.0, &lower.slice(s![half.., ..half]), &top, 1.0, &mut bottom);
    solve_lower(lower.slice(s![half.., half..]), bottom);
}

/// The eigenvalues, the largest first, and their vectors as columns. `None` if the matrix is not finite.
///
/// Householder reflections make it tridiagonal, and implicit QL steps diagonal (Golub and Van Loan, section 8.3).
pub fn symmetric_eigen(matrix: Array2<f64>) -> Option<(Vec<f64>, Array2<f64>)> {
    let size = matrix.nrows();
    let mut cells: Vec<f64> = matrix.into_iter().collect();
    let mut off_diagonal = with_lanes!(|_lanes| tridiagonalize(&mut cells, size));
    let mut values: Vec<f64> = cells.iter().copied().step_by(size + 1).collect();
    let rotations = diagonalize(&mut values, &mut off_diagonal)?;
    let strip = |first| with_lanes!(|_lanes| vector_rows(first, size, &cells, &rotations));
    let strips: Vec<_> = (0..size).into_par_iter().step_by(STRIP).map(strip).collect();
    let mut order: Vec<usize> = (0..size).collect();
    order.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
    let vectors = Array2::from_shape_fn((size, size), |(row, column)| strips[row / STRIP][order[column]][row % STRIP]);
    Some((order.iter().map(|&at| values[at]).collect(), vectors))
}

#[inline(always)]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let (chunks, rest) = a.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for (a, b) in chunks.iter().zip(b.as_chunks::<LANES>().0) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    sums.iter().sum::<f64>() + rest.iter().zip(&b[a.len() - rest.len()..]).map(|(a, b)| a * b).sum::<f64>()
}

/// Gives the off-diagonal. The diagonal stays in place, and right of it each row gets the `v` of its `I - v·vᵀ`.
#[inline(always)]
fn tridiagonalize(cells: &mut [f64], size: usize) -> Vec<f64> {
    let mut off_diagonal = vec![0.0; size];
    let mut w = Vec::with_capacity(size);
    for next in 1..size {
        let (done, rest) = cells.split_at_mut(next * size);
        let v = &mut done[(next - 1) * size + next..];
        let length = dot(v, v).sqrt().copysign(v[0]);
        off_diagonal[next - 1] = -length;
        v[0] += length;
        let scale = if (length * v[0]).is_normal() { (length * v[0]).sqrt().recip() } else { 0.0 };
        v.iter_mut().for_each(|value| *value *= scale);
        w.clear();
        for row in rest.chunks_exact(size) {
            w.push(dot(&row[next..], v));
        }
        let overlap = dot(&w, v) / 2.0;
        w.iter_mut().zip(&*v).for_each(|(w, v)| *w -= overlap * v);
        for ((row, &own_v), &own_w) in rest.chunks_exact_mut(size).zip(&*v).zip(&w) {
            for ((cell, v), w) in row[next..].iter_mut().zip(&*v).zip(&w) {
                *cell -= own_v * w + own_w * v;
            }
        }
    }
    off_diagonal
}

/// Gives the Givens rotations that it took, each as the first of two neighbouring columns, a cosine and a sine.
fn diagonalize(diagonal: &mut [f64], off: &mut [f64]) -> Option<Vec<(usize, f64, f64)>> {
    let negligible = f64::EPSILON * diagonal.iter().chain(&*off).fold(0.0, |largest, it| it.abs().max(largest));
    let mut rotations = Vec::new();
    for first in 0..diagonal.len() {
        for sweep in 0.. {
            let last = (first..off.len()).find(|&at| off[at].abs() <= negligible).filter(|_| sweep < MOST_SWEEPS)?;
            if last == first {
                break;
            }
            // Wilkinson's shift.
            let ratio = (diagonal[first + 1] - diagonal[first]) / (2.0 * off[first]);
            let mut chased = diagonal[last] - diagonal[first] + off[first] / (ratio + ratio.hypot(1.0).copysign(ratio));
            let mut sine = 1.0;
            let mut cosine = 1.0;
            let mut moved = 0.0;
            for at in (first..last).rev() {
                let bulge = sine * off[at];
                let kept = cosine * off[at];
                off[at + 1] = (bulge * bulge + chased * chased).sqrt();
                (sine, cosine) =
                    if off[at + 1] > 0.0 { (bulge / off[at + 1], chased / off[at + 1]) } else { (0.0, 1.0) };
                let below = diagonal[at + 1] - moved;
                let mixed = (diagonal[at] - below) * sine + 2.0 * cosine * kept;
                moved = sine * mixed;
                diagonal[at + 1] = below + moved;
                chased = cosine * mixed - kept;
                rotations.push((at, cosine, sine));
            }
            diagonal[first] -= moved;
            off[first] = chased;
            off[last] = 0.0;
        }
    }
    diagonal.iter().all(|value| value.is_finite()).then_some(rotations)
}

/// The rows from `first` of the product of all reflections and rotations, by column.
#[inline(always)]
fn vector_rows(first: usize, size: usize, cells: &[f64], rotations: &[(usize, f64, f64)]) -> Vec<[f64; STRIP]> {
    let identity = |column| std::array::from_fn(|row| f64::from(first + row == column));
    let mut columns: Vec<[f64; STRIP]> = (0..size).map(identity).collect();
    for (next, row) in (1..).zip(cells.chunks_exact(size)) {
        let mut overlaps = [0.0; STRIP];
        for (column, v) in columns[next..].iter().zip(&row[next..]) {
            overlaps.iter_mut().zip(column).for_each(|(overlap, cell)| *overlap += v * cell);
        }
        for (column, v) in columns[next..].iter_mut().zip(&row[next..]) {
            column.iter_mut().zip(&overlaps).for_each(|(cell, overlap)| *cell -= v * overlap);
        }
    }
    for &(at, cosine, sine) in rotations {
        let [left, right] = columns[at..].first_chunk_mut().expect("a rotation is of two columns");
        for (left, right) in left.iter_mut().zip(right) {
            (*left, *right) = (cosine * *left - sine * *right, sine * *left + cosine * *right);
        }
    }
    columns
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    fn gram(rows: usize, size: usize) -> Array2<f64> {
        let mut random = SmallRng::seed_from_u64(1);
        let rows =
            Array2::from_shape_fn((rows, size), |(_, column)| random.random_range(-1.0..1.0) / (column + 1) as f64);
        rows.t().dot(&rows)
    }

    #[track_caller]
    fn assert_close(a: Array2<f64>, b: &Array2<f64>) {
        assert!((a - b).iter().all(|error| error.abs() < 1e-9));
    }

    #[test]
    fn eigenvectors_are_orthonormal_and_rebuild_the_matrix_at_any_rank() {
        for size in [1, 2, 3, 9, 33, 150] {
            for matrix in [gram(0, size), gram(2, size), gram(300, size), Array2::eye(size), Array2::ones((size, size))]
            {
                let (values, vectors) = symmetric_eigen(matrix.clone()).unwrap();
                assert!(values.is_sorted_by(|a, b| a >= b));
                assert_close(vectors.t().dot(&vectors), &Array2::eye(size));
                assert_close((&vectors * &ndarray::arr1(&values)).dot(&vectors.t()), &matrix);
            }
        }
        assert!(symmetric_eigen(Array2::from_elem((3, 3), f64::NAN)).is_none());
    }

    #[test]
    fn cholesky_solves_what_is_positive_definite() {
        for size in [1, 2, 7, 301] {
            let matrix = gram(5, size) + Array2::<f64>::eye(size);
            let right = Array2::from_shape_fn((size, 3), |(row, column)| (row % 5 + column) as f64);
            assert_close(matrix.dot(&cholesky_solve(matrix.clone(), right.clone()).unwrap()), &right);
            assert!(cholesky_solve(-matrix, right).is_none());
        }
    }
}
