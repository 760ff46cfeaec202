//! Eight-lane arithmetic. Kernels are written once over [`Lanes`], and the CPU picks the implementation at run time.

#[cfg(target_arch = "x86_64")]
pub(crate) mod avx2;
mod portable;

pub use portable::Portable;

use crate::matrix::Block;

pub const LANES: usize = 8;

/// Largest magnitude of a query code. AVX2 adds two products with a byte in 16 bits, and 2 · 255 · 64 just fits.
pub const MAX_QUERY_CODE: f32 = 64.0;

pub trait Lanes: Copy {
    type Floats: Copy;
    type Ints: Copy;

    fn splat(self, value: f32) -> Self::Floats;
    fn load(self, values: &[f32; LANES]) -> Self::Floats;
    fn store(self, values: Self::Floats) -> [f32; LANES];
    fn add(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn mul(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    /// `a · b + c`
    fn mul_add(self, a: Self::Floats, b: Self::Floats, c: Self::Floats) -> Self::Floats;
    /// Lane `i` of the result is the sum of `vectors[i]`.
    fn sums(self, vectors: [Self::Floats; LANES]) -> Self::Floats;
    /// Bit `i` is set when `a[i] >= b[i]`.
    fn at_least(self, a: Self::Floats, b: Self::Floats) -> u8;
    /// The words read as floats: first shifted up by 16 bits, then as they are.
    fn unpack(self, words: &[u32; LANES]) -> [Self::Floats; 2];

    fn splat_ints(self, value: i32) -> Self::Ints;
    fn add_ints(self, a: Self::Ints, b: Self::Ints) -> Self::Ints;
    /// Adds to each lane the dot product of its four item codes with the four query codes.
    fn add_code_products(self, sums: Self::Ints, items: &[u8; 4 * LANES], query: [i8; 4]) -> Self::Ints;
    fn to_floats(self, values: Self::Ints) -> Self::Floats;

    #[inline(always)]
    fn sum(self, values: Self::Floats) -> f32 {
        let v = self.store(values);
        ((v[0] + v[4]) + (v[2] + v[6])) + ((v[1] + v[5]) + (v[3] + v[7]))
    }

    #[inline(always)]
    fn dot(self, a: &[Block], b: &[Block]) -> f32 {
        let mut sums = [self.splat(0.0); 2];
        for (a, b) in a.iter().zip(b) {
            for (half, sum) in sums.iter_mut().enumerate() {
                *sum = self.mul_add(self.load(&a.0[half]), self.load(&b.0[half]), *sum);
            }
        }
        self.sum(self.add(sums[0], sums[1]))
    }

    /// `out += scale · values`
    #[inline(always)]
    fn add_scaled(self, out: &mut [Block], scale: f32, values: &[Block]) {
        let scale = self.splat(scale);
        for (out, values) in out.iter_mut().zip(values) {
            for (out, values) in out.0.iter_mut().zip(&values.0) {
                *out = self.store(self.mul_add(scale, self.load(values), self.load(out)));
            }
        }
    }
}

/// Evaluates `$body` with `$lanes` bound to the best implementation. Whatever `$body` calls with them must be
/// `#[inline(always)]`, or it is compiled without the CPU's features.
macro_rules! with_lanes {
    (|$lanes:ident| $body:expr) => {
        'chosen: {
            #[cfg(target_arch = "x86_64")]
            if let Some($lanes) = pulp::x86::V3::try_new() {
                break 'chosen $crate::simd::avx2::enabled(
                    $lanes,
                    #[inline(always)]
                    || $body,
                );
            }
            let $lanes = $crate::simd::Portable;
            $body
        }
    };
}
pub(crate) use with_lanes;

pub fn dot(a: &[Block], b: &[Block]) -> f32 {
    with_lanes!(|lanes| lanes.dot(a, b))
}

pub fn norm(vector: &[Block]) -> f32 {
    dot(vector, vector).sqrt()
}

/// Zero for a vector with no direction, whose cosine with anything is then zero.
pub fn inverse_norm(vector: &[Block]) -> f32 {
    Some(1.0 / norm(vector)).filter(|inverse| inverse.is_finite()).unwrap_or(0.0)
}

/// Starts fetching `values`, which will be read soon.
#[inline(always)]
pub fn prefetch<T>(values: &[T]) {
    let mut at = 0;
    while let Some(_value) = values.get(at) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 has SSE, and a prefetch changes nothing that a program can see.
        unsafe {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(_value).cast());
        }
        at += size_of::<Block>().div_ceil(size_of::<T>());
    }
}

/// `out += scale · values`
pub fn add_scaled(out: &mut [Block], scale: f32, values: &[Block]) {
    with_lanes!(|lanes| lanes.add_scaled(out, scale, values))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::Matrix;

    #[test]
    fn dot_matches_a_plain_loop() {
        for width in [0, 1, 7, 8, 9, 65] {
            let matrix = Matrix::from_fn(2, width, |row, column| ((row * 31 + column * 7) % 13) as f32 - 6.0);
            let expected: f32 = matrix.values(0).iter().zip(matrix.values(1)).map(|(a, b)| a * b).sum();
            assert_eq!(dot(matrix.row(0), matrix.row(1)), expected);
            assert_eq!(Portable.dot(matrix.row(0), matrix.row(1)), expected);
        }
    }

    #[inline(always)]
    fn exercise<L: Lanes>(lanes: L) -> ([[f32; LANES]; 4], u8) {
        let rows: [[f32; LANES]; LANES] = std::array::from_fn(|i| std::array::from_fn(|j| (i * i * j % 11) as f32));
        let codes = std::array::from_fn(|i| 255 - (i as u8 / 4) * 30);
        let products = lanes.add_code_products(lanes.splat_ints(-5), &codes, [64, 64, -64, -63]);
        let [low, high] = lanes.unpack(&std::array::from_fn(|i| 0x4049_3f80 + i as u32));
        let results = [lanes.sums(rows.map(|row| lanes.load(&row))), lanes.to_floats(products), low, high];
        (results.map(|values| lanes.store(values)), lanes.at_least(lanes.load(&rows[2]), lanes.splat(4.0)))
    }

    #[test]
    fn this_cpu_agrees_with_the_portable_lanes() {
        assert_eq!(with_lanes!(|lanes| exercise(lanes)), exercise(Portable));
    }
}
