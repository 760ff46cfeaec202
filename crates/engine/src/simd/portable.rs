use std::array::from_fn;

use super::lanes::{LANES, Lanes};

/// Plain arrays, which the compiler turns into whatever vectors the target always has, such as NEON or SSE2.
#[derive(Clone, Copy)]
pub struct Portable;

impl Lanes for Portable {
    type Floats = [f32; LANES];
    type Ints = [i32; LANES];

    #[inline(always)]
    fn splat(self, value: f32) -> Self::Floats {
        [value; LANES]
    }

    #[inline(always)]
    fn load(self, values: &[f32; LANES]) -> Self::Floats {
        *values
    }

    #[inline(always)]
    fn store(self, values: Self::Floats) -> [f32; LANES] {
        values
    }

    #[inline(always)]
    fn add(self, a: Self::Floats, b: Self::Floats) -> Self::Floats {
        from_fn(|i| a[i] + b[i])
    }

    #[inline(always)]
    fn mul(self, a: Self::Floats, b: Self::Floats) -> Self::Floats {
        from_fn(|i| a[i] * b[i])
    }

    #[inline(always)]
    fn mul_add(self, a: Self::Floats, b: Self::Floats, c: Self::Floats) -> Self::Floats {
        // Not f32::mul_add, which is a slow library call on a CPU without FMA.
        from_fn(|i| a[i] * b[i] + c[i])
    }

    #[inline(always)]
    fn sums(self, vectors: [Self::Floats; LANES]) -> Self::Floats {
        vectors.map(|vector| self.sum(vector))
    }

    #[inline(always)]
    fn at_least(self, a: Self::Floats, b: Self::Floats) -> u8 {
        (0..LANES).fold(0, |bits, i| bits | u8::from(a[i] >= b[i]) << i)
    }

    #[inline(always)]
    fn unpack(self, words: &[u32; LANES]) -> [Self::Floats; 2] {
        [words.map(|word| f32::from_bits(word << 16)), words.map(f32::from_bits)]
    }

    #[inline(always)]
    fn splat_ints(self, value: i32) -> Self::Ints {
        [value; LANES]
    }

    #[inline(always)]
    fn add_ints(self, a: Self::Ints, b: Self::Ints) -> Self::Ints {
        from_fn(|i| a[i] + b[i])
    }

    #[inline(always)]
    fn add_code_products(self, sums: Self::Ints, items: &[u8; 4 * LANES], query: [i8; 4]) -> Self::Ints {
        from_fn(|i| sums[i] + (0..4).map(|j| i32::from(items[4 * i + j]) * i32::from(query[j])).sum::<i32>())
    }

    #[inline(always)]
    fn to_floats(self, values: Self::Ints) -> Self::Floats {
        values.map(|value| value as f32)
    }
}
