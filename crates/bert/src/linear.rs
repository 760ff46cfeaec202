//! `y = xW + b` on 16-bit integers.
//!
//! Each row of `x` and each column of `W` is scaled to a length of 32,767. Every value then fits 16 bits, and by
//! Cauchy-Schwarz no partial sum of their products can leave 32.

use std::arch::x86_64::*;

const LENGTH: f32 = i16::MAX as f32;
/// A tile of the product. Its sums and operands just fit the sixteen registers.
const TILE_ROWS: usize = 6;
const TILE_COLUMNS: usize = 16;

/// For a tile's columns, the weights of two neighbouring inputs.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct WeightPairs([[i16; 2]; TILE_COLUMNS]);

/// Rows of integers, padded to whole tiles, with the value of one integer unit in each row.
#[derive(Default)]
pub(crate) struct Quantized {
    values: Vec<[i16; 2]>,
    units: Vec<f32>,
}

#[target_feature(enable = "avx2,fma")]
pub(crate) fn sum_of(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let mut sums = [0.0; 32];
    for values in values.as_chunks::<32>().0 {
        (0..32).for_each(|lane| sums[lane] += term(values[lane]));
    }
    let quarters = sums.as_chunks::<8>().0;
    (0..8).map(|lane| (quarters[0][lane] + quarters[1][lane]) + (quarters[2][lane] + quarters[3][lane])).sum()
}

fn unit(squares: f32) -> f32 {
    (squares.sqrt() / LENGTH).max(f32::MIN_POSITIVE)
}

/// Rounds to the nearest integer. Adding 1.5 x 2^23 leaves that in the low bits, and unlike `as` it vectorises.
#[inline(always)]
fn round(value: f32) -> i16 {
    (value + 12_582_912.0).to_bits() as i16
}

impl Quantized {
    /// `width` is a multiple of 32.
    #[target_feature(enable = "avx2,fma")]
    pub fn set(&mut self, rows: &[f32], width: usize) {
        self.units.clear();
        self.values.resize((rows.len() / width).next_multiple_of(TILE_ROWS) * width / 2, [0; 2]);
        for (row, quantized) in rows.chunks_exact(width).zip(self.values.as_flattened_mut().chunks_exact_mut(width)) {
            let unit = unit(sum_of(row, |value| value * value));
            let scale = unit.recip();
            quantized.iter_mut().zip(row).for_each(|(quantized, value)| *quantized = round(value * scale));
            self.units.push(unit);
        }
    }
}

pub(crate) struct Linear {
    /// The weights, tile by tile.
    steps: Vec<WeightPairs>,
    units: Vec<f32>,
    bias: Vec<f32>,
}

impl Linear {
    /// `matrix` has a row for each of the `inputs`. `None` unless both its sides are multiples of 32.
    #[target_feature(enable = "avx2,fma")]
    pub fn new(matrix: &[f32], bias: Vec<f32>, inputs: usize) -> Option<Self> {
        let outputs = bias.len();
        if matrix.is_empty() || matrix.len() != inputs * outputs || !(inputs | outputs).is_multiple_of(32) {
            return None;
        }
        let mut squares = vec![0.0; outputs];
        for row in matrix.chunks_exact(outputs) {
            squares.iter_mut().zip(row).for_each(|(sum, value)| *sum += value * value);
        }
        let units: Vec<f32> = squares.into_iter().map(unit).collect();
        let mut steps = Vec::with_capacity(matrix.len() / 2 / TILE_COLUMNS);
        for first in (0..outputs).step_by(TILE_COLUMNS) {
            let scales: [f32; TILE_COLUMNS] = std::array::from_fn(|column| units[first + column].recip());
            for pair in matrix.chunks_exact(2 * outputs) {
                let even = &pair[first..][..TILE_COLUMNS];
                let odd = &pair[outputs + first..][..TILE_COLUMNS];
                let mut step = WeightPairs::default();
                for at in 0..TILE_COLUMNS {
                    step.0[at] = [round(even[at] * scales[at]), round(odd[at] * scales[at])];
                }
                steps.push(step);
            }
        }
        Some(Self { steps, units, bias })
    }

    pub fn outputs(&self) -> usize {
        self.bias.len()
    }

    #[target_feature(enable = "avx2,fma")]
    pub fn apply(&self, input: &Quantized, output: &mut Vec<f32>) {
        let outputs = self.outputs();
        let pairs = self.steps.len() * TILE_COLUMNS / self.outputs();
        output.resize(input.units.len() * outputs, 0.0);
        for (first, steps) in (0..outputs).step_by(TILE_COLUMNS).zip(self.steps.chunks_exact(pairs)) {
            let units = &self.units[first..][..TILE_COLUMNS];
            let bias = &self.bias[first..][..TILE_COLUMNS];
            let mut rows = output.chunks_exact_mut(outputs).zip(&input.units);
            for values in input.values.chunks_exact(TILE_ROWS * pairs) {
                for (sums, (row, row_unit)) in tile(values, steps).iter().zip(&mut rows) {
                    let mut result = [0.0; TILE_COLUMNS];
                    for at in 0..TILE_COLUMNS {
                        result[at] = (sums[at] as f32).mul_add(row_unit * units[at], bias[at]);
                    }
                    row[first..][..TILE_COLUMNS].copy_from_slice(&result);
                }
            }
        }
    }
}

#[target_feature(enable = "avx2,fma")]
#[inline(never)]
fn tile(values: &[[i16; 2]], steps: &[WeightPairs]) -> [[i32; TILE_COLUMNS]; TILE_ROWS] {
    // Slices of a known length spare the loop its bounds checks.
    let mut rows = [&values[..steps.len()]; TILE_ROWS];
    for (at, row) in rows.iter_mut().enumerate() {
        *row = &values[at * steps.len()..][..steps.len()];
    }
    let mut sums = [[_mm256_setzero_si256(); 2]; TILE_ROWS];
    for at in 0..steps.len() {
        let weights: [__m256i; 2] = bytemuck::cast(steps[at].0);
        for row in 0..TILE_ROWS {
            let pair = _mm256_set1_epi32(bytemuck::cast(rows[row][at]));
            for half in 0..2 {
                sums[row][half] = _mm256_add_epi32(sums[row][half], _mm256_madd_epi16(pair, weights[half]));
            }
        }
    }
    bytemuck::cast(sums)
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn products_agree_with_floats_even_at_the_largest_sums() {
        assert!(is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"));
        let mut rng = SmallRng::seed_from_u64(1);
        let mut quantized = Quantized::default();
        let mut output = Vec::new();
        for (rows, inputs, outputs) in [(11, 1536, 64), (1, 32, 32), (5, 96, 32), (6, 384, 96)] {
            let mut random = |count| Vec::from_iter((0..count).map(|_| rng.random_range(-2.0f32..2.0).powi(5)));
            let mut x = random(rows * inputs);
            let mut matrix = random(inputs * outputs);
            let bias = random(outputs);
            // A column that is parallel to a row, one of zeros, and a row that is all in one value.
            (0..inputs).for_each(|input| matrix[input * outputs..][..2].copy_from_slice(&[x[input], 0.0]));
            x[(rows - 1) * inputs] = -1e6;
            // SAFETY: the features are asserted above.
            unsafe {
                quantized.set(&x, inputs);
                Linear::new(&matrix, bias.clone(), inputs).unwrap().apply(&quantized, &mut output);
            }
            assert_eq!(output.len(), rows * outputs);
            for (at, found) in output.iter().enumerate() {
                let row = &x[at / outputs * inputs..][..inputs];
                let column = matrix[at % outputs..].iter().step_by(outputs);
                let exact = row.iter().zip(column.clone()).map(|(a, b)| a * b).sum::<f32>() + bias[at % outputs];
                let lengths = (row.iter().map(|a| a * a).sum::<f32>() * column.map(|b| b * b).sum::<f32>()).sqrt();
                assert!((found - exact).abs() <= 1e-4 * lengths + 1e-6, "{found} for {exact}");
            }
        }
    }
}
