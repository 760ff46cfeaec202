//! The operations that kernels are written in.

use bytemuck::{Pod, Zeroable};

pub const LANES: usize = 8;

/// Largest magnitude of a query code. AVX2 adds two products with a byte in 16 bits, and 2 · 255 · 64 just fits.
pub const MAX_QUERY_CODE: f32 = 64.0;

/// Sixteen floats: one cache line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Block(pub [[f32; LANES]; 2]);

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
