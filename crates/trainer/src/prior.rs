//! What an item's factors and bias are expected to be, given only who chose to rate it.
//!
//! The penalty of an explicit model pulls each item towards this, and not towards zero. Users are solved as ever.

use alsike_engine::linalg::cholesky_solve;
use alsike_engine::matrix::{Block, Matrix, floats, floats_mut};
use alsike_engine::model::Side;
use alsike_engine::simd::add_scaled;
use alsike_engine::sparse::CsrIndices;
use ndarray::{Array1, Array2, Axis, s};
use rayon::prelude::*;

use crate::basis::gram;
use crate::error::Error;

/// An item with this many ratings has half the say in the regression.
const HALF_SAY: f32 = 5.0;
/// Stands for the raters of an item that has none, which leaves it next to no say.
const NO_RATERS: f32 = 1e-9;
/// The ridge, as a share of a feature's mean square.
const RIDGE: f64 = 0.01;
/// The raters' bias, a constant, and the logarithm of their number with its square.
const EXTRA_FEATURES: usize = 4;

/// For each row of `raters`, the sum of their factors and that of their biases above the mean.
pub(crate) fn sum_raters(users: &Side, raters: &CsrIndices) -> Side {
    let mean_bias = users.biases.iter().sum::<f32>() / users.biases.len() as f32;
    let mut factors = Matrix::zeros(raters.rows(), users.factors.width());
    let add_up = |(item, sum): (usize, &mut [Block])| {
        let mut biases = 0.0;
        for &user in raters.row(item) {
            add_scaled(sum, 1.0, users.factors.row(user as usize));
            biases += users.biases[user as usize] - mean_bias;
        }
        biases
    };
    let biases = factors.blocks_mut().par_chunks_mut(users.factors.blocks_per_row()).enumerate().map(add_up).collect();
    Side { factors, biases }
}

/// A ridge regression of each item's factors and bias on the sum of its raters' over the root of their number.
pub(crate) fn of_items(items: &Side, users: &Side, sums: &Side, raters: &[u32]) -> Result<Side, Error> {
    let count = raters.len();
    let width = items.factors.width();
    let features = width + EXTRA_FEATURES;
    let mean_user = users.factors.view().mean_axis(Axis(0)).unwrap_or_else(|| Array1::zeros(width));
    let say = |item: usize| (1.0 + HALF_SAY / (raters[item] as f32).max(NO_RATERS)).sqrt().recip();

    // Features and targets side by side, so that one Gram matrix holds both products of the regression.
    let mut table = Matrix::<Block>::zeros(count, features + width + 1);
    let stride = table.blocks_per_row();
    table.blocks_mut().par_chunks_mut(stride).enumerate().for_each(|(item, row)| {
        let row = floats_mut(row);
        let biases = sums.biases[item];
        let n = raters[item].max(1) as f32;
        row[..width].copy_from_slice(sums.factors.values(item));
        row.iter_mut().zip(&mean_user).for_each(|(sum, mean)| *sum = (*sum - n * mean) / n.sqrt());
        row[width..features].copy_from_slice(&[biases / n.sqrt(), 1.0, n.ln_1p(), n.ln_1p().powi(2) / 4.0]);
        row[features..][..width].copy_from_slice(&floats(items.factors.row(item))[..width]);
        row[features + width] = items.biases[item];
        row.iter_mut().for_each(|value| *value *= say(item));
    });

    let products = gram(&table);
    let ridge = RIDGE * products.diag().slice(s![..features]).mean().unwrap_or(1.0);
    let left = &products.slice(s![..features, ..features]) + ridge * Array2::eye(features);
    let right = products.slice(s![..features, features..]).to_owned();
    let map = cholesky_solve(left, right).ok_or(Error::Diverged)?.mapv(|weight| weight as f32);
    let expected = table.view().slice(s![.., ..features]).dot(&map);
    Ok(Side {
        factors: Matrix::from_fn(count, width, |item, column| expected[(item, column)] / say(item)),
        biases: (0..count).map(|item| expected[(item, width)] / say(item)).collect(),
    })
}
