//! `softmax(QKᵀ / √d) V` for one text, head by head, in floats.

use rten_simd::SimdOp;
use rten_vecmath::Softmax;

const LANES: usize = 8;
/// A head's width is a multiple of this.
pub(crate) const HEAD_STEP: usize = 32;

#[derive(Default)]
pub(crate) struct Attention {
    /// One head's keys, for eight tokens at a time.
    keys: Vec<[f32; LANES]>,
    scores: Vec<[f32; LANES]>,
}

impl Attention {
    /// Each slice has a row of `width` values for each token.
    #[target_feature(enable = "avx2,fma")]
    pub fn apply(&mut self, [queries, keys, values]: [&[f32]; 3], width: usize, heads: usize, output: &mut [f32]) {
        let tokens = queries.len() / width;
        let head_width = width / heads;
        let scale = (head_width as f32).sqrt().recip();
        self.scores.resize(tokens.div_ceil(LANES), [0.0; LANES]);
        self.keys.resize(self.scores.len() * head_width, [0.0; LANES]);
        for head in (0..width).step_by(head_width) {
            for (token, key) in keys.chunks_exact(width).enumerate() {
                let transposed = &mut self.keys[token / LANES * head_width..][..head_width];
                transposed.iter_mut().zip(&key[head..]).for_each(|(lanes, value)| lanes[token % LANES] = value * scale);
            }
            for (query, output) in queries.chunks_exact(width).zip(output.chunks_exact_mut(width)) {
                for (scores, keys) in self.scores.iter_mut().zip(self.keys.chunks_exact(head_width)) {
                    *scores = dots(&query[head..][..head_width], keys);
                }
                let weights = Softmax::new_mut(&mut self.scores.as_flattened_mut()[..tokens]).dispatch();
                for start in (head..head + head_width).step_by(HEAD_STEP) {
                    let mut sums = [0.0; HEAD_STEP];
                    for (weight, row) in weights.iter().zip(values.chunks_exact(width)) {
                        let row = &row[start..][..HEAD_STEP];
                        (0..HEAD_STEP).for_each(|at| sums[at] = weight.mul_add(row[at], sums[at]));
                    }
                    output[start..][..HEAD_STEP].copy_from_slice(&sums);
                }
            }
        }
    }
}

/// A query's dot products with eight keys, in four running sums so that no addition waits for the one before.
#[target_feature(enable = "avx2,fma")]
fn dots(query: &[f32], keys: &[[f32; LANES]]) -> [f32; LANES] {
    use std::arch::x86_64::*;
    let mut sums = [_mm256_setzero_ps(); 4];
    for (query, keys) in query.as_chunks::<4>().0.iter().zip(keys.as_chunks::<4>().0) {
        for at in 0..4 {
            sums[at] = _mm256_fmadd_ps(_mm256_set1_ps(query[at]), bytemuck::cast(keys[at]), sums[at]);
        }
    }
    bytemuck::cast(_mm256_add_ps(_mm256_add_ps(sums[0], sums[1]), _mm256_add_ps(sums[2], sums[3])))
}
