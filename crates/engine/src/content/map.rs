//! From an embedding to the factors that an item like it tends to have: kernel ridge regression over landmarks.

use ndarray::{Array2, ArrayView2};

use crate::factors::Side;
use crate::matrix::{Matrix, floats_mut};
use crate::settings::Objective;

/// `exp(-sharpness · (1 - cosine))` between each row and each landmark, all of length 1.
pub fn kernel(rows: ArrayView2<f32>, landmarks: ArrayView2<f32>, sharpness: f32) -> Array2<f32> {
    // Kept clear of subnormals, which are slow to multiply.
    rows.dot(&landmarks.t()).mapv_into(|cosine| (sharpness * (cosine.min(1.0) - 1.0)).max(-40.0).exp())
}

pub struct ContentMap {
    pub landmarks: Matrix,
    /// For each landmark, its factors and then its bias.
    pub weights: Matrix,
    /// The settings' sharpness, divided by the spread.
    pub sharpness: f32,
}

impl ContentMap {
    /// `directions` are of length 1.
    pub fn apply(&self, directions: &Matrix, objective: &Objective) -> Side {
        let mapped = kernel(directions.view(), self.landmarks.view(), self.sharpness).dot(&self.weights.view());
        let width = self.weights.width() - 1;
        let least = if objective.nonnegative { 0.0 } else { f32::MIN };
        let mut factors = Matrix::zeros(directions.rows(), width);
        for (row, values) in mapped.outer_iter().enumerate() {
            floats_mut(factors.row_mut(row))[..width]
                .iter_mut()
                .zip(values)
                .for_each(|(slot, it)| *slot = it.max(least));
        }
        Side { factors, biases: if objective.explicit { mapped.column(width).to_vec() } else { Vec::new() } }
    }
}
