//! Fits the map from embeddings to factors. With `K` the kernel between items and landmarks, and `L` among landmarks:
//!
//! ```text
//! (KᵀK + reg · L) weights = Kᵀ · (factors, bias)
//! ```
//!
//! The work is linear in the items, of which a sample is enough.

use alsike_engine::content::{ContentMap, kernel};
use alsike_engine::ids::Item;
use alsike_engine::linalg::{add_gram, cholesky_solve};
use alsike_engine::matrix::Matrix;
use alsike_engine::simd::norm;
use ndarray::Array2;
use rayon::prelude::*;

use super::widen::{Widened, drawn};
use crate::error::Error;

/// A fixed number, so that the sum does not depend on the threads.
const PIECES: usize = 4;
const BATCH_ROWS: usize = 512;
/// Added to the diagonal of `L`, since two landmarks may be the same.
const JITTER: f64 = 1e-3;

pub(super) struct Regression {
    landmarks: Matrix,
    sharpness: f32,
    /// The upper triangle of `KᵀK`.
    normal: Array2<f64>,
    targets: Array2<f64>,
}

impl Regression {
    pub fn new(widened: &Widened, sharpness: f32, landmarks: usize, most_items: usize) -> Self {
        let Widened { model, embeddings, users, scale, .. } = widened;
        // The factors of an item that only enormous users have are zero, and say nothing of its embedding.
        let is_ignored = |item| model.calibration.outliers.ignored_items > 0 && norm(model.item_factors(item)) == 0.0;
        let is_fitted = |item: Item| users[item.row()] > 0 && !is_ignored(item);
        let items = drawn(embeddings, model.settings.seed, most_items, is_fitted);
        let sharpness = sharpness / scale.spread;
        let width = model.settings.factors;
        let landmarks = match items.is_empty() {
            true => Matrix::zeros(1, embeddings.rows.width()),
            false => embeddings.directions(&items[..landmarks.min(items.len())]),
        };
        let count = landmarks.rows();
        let zero = || (Array2::<f64>::zeros((count, count)), Array2::<f64>::zeros((count, width + 1)));
        let piece = |items: &[Item]| {
            let (mut normal, mut targets) = zero();
            for batch in items.chunks(BATCH_ROWS) {
                let kernel = kernel(embeddings.directions(batch).view(), landmarks.view(), sharpness);
                let kernel = kernel.mapv(f64::from);
                let wanted = Array2::from_shape_fn((batch.len(), width + 1), |(at, column)| {
                    let factors = model.factors.items.factors.values(batch[at].row());
                    f64::from(factors.get(column).copied().unwrap_or(model.factors.items.bias(batch[at].row())))
                });
                add_gram(1.0, kernel.view(), normal.view_mut());
                targets += &kernel.t().dot(&wanted);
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
        let system = normal + f64::from(reg) * (among.mapv(f64::from) + JITTER * Array2::eye(landmarks.rows()));
        let weights = cholesky_solve(system, targets.clone()).ok_or(Error::Diverged)?;
        Ok(ContentMap {
            landmarks: landmarks.clone(),
            weights: Matrix::from_fn(weights.nrows(), weights.ncols(), |row, column| weights[(row, column)] as f32),
            sharpness: *sharpness,
        })
    }
}
