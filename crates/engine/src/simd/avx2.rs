use std::arch::x86_64::{__m256, __m256i, _CMP_GE_OQ};

use bytemuck::cast;
use pulp::x86::V3;

use super::lanes::{LANES, Lanes};

/// Compiles `work` with the features of the CPU. Its bound matters: a closure that may be called twice is reached
/// through a shim, which is not inlined.
#[inline(always)]
pub(crate) fn enabled<T>(simd: V3, work: impl FnOnce() -> T) -> T {
    simd.vectorize(work)
}

impl Lanes for V3 {
    type Floats = __m256;
    type Ints = __m256i;

    #[inline(always)]
    fn splat(self, value: f32) -> __m256 {
        self.avx._mm256_set1_ps(value)
    }

    #[inline(always)]
    fn load(self, values: &[f32; LANES]) -> __m256 {
        cast(*values)
    }

    #[inline(always)]
    fn store(self, values: __m256) -> [f32; LANES] {
        cast(values)
    }

    #[inline(always)]
    fn add(self, a: __m256, b: __m256) -> __m256 {
        self.avx._mm256_add_ps(a, b)
    }

    #[inline(always)]
    fn mul(self, a: __m256, b: __m256) -> __m256 {
        self.avx._mm256_mul_ps(a, b)
    }

    #[inline(always)]
    fn mul_add(self, a: __m256, b: __m256, c: __m256) -> __m256 {
        self.fma._mm256_fmadd_ps(a, b, c)
    }

    #[inline(always)]
    fn sums(self, v: [__m256; LANES]) -> __m256 {
        let first = fold_pairs(self, fold_pairs(self, v[0], v[1]), fold_pairs(self, v[2], v[3]));
        let last = fold_pairs(self, fold_pairs(self, v[4], v[5]), fold_pairs(self, v[6], v[7]));
        self.add(self.avx._mm256_blend_ps::<0xf0>(first, last), self.avx._mm256_permute2f128_ps::<0x21>(first, last))
    }

    #[inline(always)]
    fn at_least(self, a: __m256, b: __m256) -> u8 {
        self.avx._mm256_movemask_ps(self.avx._mm256_cmp_ps::<_CMP_GE_OQ>(a, b)) as u8
    }

    #[inline(always)]
    fn unpack(self, words: &[u32; LANES]) -> [__m256; 2] {
        [cast(self.avx2._mm256_slli_epi32::<16>(cast(*words))), cast(*words)]
    }

    #[inline(always)]
    fn splat_ints(self, value: i32) -> __m256i {
        self.avx._mm256_set1_epi32(value)
    }

    #[inline(always)]
    fn add_ints(self, a: __m256i, b: __m256i) -> __m256i {
        self.avx2._mm256_add_epi32(a, b)
    }

    #[inline(always)]
    fn add_code_products(self, sums: __m256i, items: &[u8; 4 * LANES], query: [i8; 4]) -> __m256i {
        let pairs = self.avx2._mm256_maddubs_epi16(cast(*items), self.splat_ints(cast(query)));
        self.add_ints(sums, self.avx2._mm256_madd_epi16(pairs, self.avx._mm256_set1_epi16(1)))
    }

    #[inline(always)]
    fn to_floats(self, values: __m256i) -> __m256 {
        self.avx._mm256_cvtepi32_ps(values)
    }
}

/// What `vhaddps` computes, from shuffles, because that instruction is microcoded on AMD.
#[inline(always)]
fn fold_pairs(simd: V3, a: __m256, b: __m256) -> __m256 {
    simd.add(simd.avx._mm256_shuffle_ps::<0x88>(a, b), simd.avx._mm256_shuffle_ps::<0xdd>(a, b))
}
