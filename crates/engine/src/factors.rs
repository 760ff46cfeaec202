//! What ALS learns of users and items.

use crate::matrix::Matrix;
use crate::solver::Gram;

/// The factors of all users, or of all items.
pub struct Side {
    pub factors: Matrix,
    /// Empty unless the model is explicit.
    pub biases: Vec<f32>,
}

impl Side {
    #[inline]
    pub fn bias(&self, row: usize) -> f32 {
        self.biases.get(row).copied().unwrap_or(0.0)
    }
}

/// The solver's own result, with no trend in it.
pub struct Factors {
    pub users: Side,
    pub items: Side,
    pub item_gram: Gram,
}
