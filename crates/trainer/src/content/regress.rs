//! Fits the map from embeddings to factors. With `K` the kernel between items and landmarks, and `L` among landmarks:
//!
//! ```text
//! (KᵀK + reg · L) weights = Kᵀ · (factors, bias)
//! ```
//!
//! The work is linear in the items, of which a sample is enough.

use alsike_engine::content::{ContentMap, kernel};
use alsike_engine::ids::Item;
use alsike_engine::matrix::Matrix;
use alsike_engine::simd::norm;
use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::solvers::Solve;
use faer::{Accum, Mat, Par};
use rayon::prelude::*;

use super::widen::{Widened, drawn};
use crate::Error;

/// A fixed number, so that the sum does not depend on the threads.
const PIECES: usize = 4;
const BATCH_ROWS: usize = 512;
/// Added to the diagonal of `L`, since two landmarks may be the same.
const JITTER: f64 = 1e-3;

pub(super) struct Regression {
    landmarks: Matrix,
    sharpness: f32,
    /// The lower triangle of `KᵀK`.
    normal: Mat<f64>,
    targets: Mat<f64>,
}

impl Regression {
    pub fn new(widened: &Widened, sharpness: f32, landmarks: usize, most_items: usize) -> Self {
        let Widened { model, embeddings, users, scale, .. } = widened;
        // The factors of an item that only enormous users have are zero, and say nothing of its embedding.
        let is_ignored = |item| model.calibration.outliers.ignored_items > 0 && norm(model.item_factors(item)) == 0.0;
        let is_fitted = |item: Item| users[item.row()] > 0 && !is_ignored(item);
        let items = drawn(embeddings, model.settings.seed, most_items, is_fitted);
        let (sharpness, width) = (sharpness / scale.spread, model.settings.factors);
        let landmarks = match items.is_empty() {
            true => Matrix::zeros(1, embeddings.rows.width()),
            false => embeddings.directions(&items[..landmarks.min(items.len())]),
        };
        let count = landmarks.rows();
        let zero = || (Mat::<f64>::zeros(count, count), Mat::<f64>::zeros(count, width + 1));
        let piece = |items: &[Item]| {
            let (mut normal, mut targets) = zero();
            for batch in items.chunks(BATCH_ROWS) {
                let kernel = kernel(embeddings.directions(batch).view(), landmarks.view(), sharpness);
                let transposed = Mat::from_fn(count, batch.len(), |landmark, at| f64::from(kernel[(at, landmark)]));
                let side = &model.factors.items;
                let wanted = Mat::from_fn(batch.len(), width + 1, |at, column| {
                    f64::from(
                        side.factors.values(batch[at].row()).get(column).copied().unwrap_or(side.bias(batch[at].row())),
                    )
                });
                let (lower, whole) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
                matmul(
                    &mut normal,
                    lower,
                    Accum::Add,
                    &transposed,
                    whole,
                    transposed.transpose(),
                    whole,
                    1.0,
                    Par::Seq,
                );
                targets += &transposed * wanted;
            }
            (normal, targets)
        };
        let pieces: Vec<_> = items.par_chunks(items.len().div_ceil(PIECES).max(1)).map(piece).collect();
        let (normal, targets) = pieces.into_iter().fold(zero(), |sum, part| (sum.0 + part.0, sum.1 + part.1));
        Self { landmarks, sharpness, normal, targets }
    }

    pub fn solve(&self, reg: f32) -> Result<ContentMap, Error> {
        let Self { landmarks, sharpness, normal, targets } = self;
        let among = kernel(landmarks.view(), landmarks.view(), *sharpness);
        let system = Mat::from_fn(landmarks.rows(), landmarks.rows(), |row, column| {
            normal[(row, column)]
                + f64::from(reg) * (f64::from(among[(column, row)]) + JITTER * f64::from(row == column))
        });
        let weights = system.llt(faer::Side::Lower).map_err(|_| Error::Diverged)?.solve(targets);
        Ok(ContentMap {
            landmarks: landmarks.clone(),
            weights: Matrix::from_fn(weights.nrows(), weights.ncols(), |row, column| weights[(row, column)] as f32),
            sharpness: *sharpness,
        })
    }
}
