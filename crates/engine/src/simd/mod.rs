//! Eight-lane arithmetic. Kernels are written once over [`Lanes`], and the CPU picks the implementation at run time.

#[cfg(target_arch = "x86_64")]
pub(crate) mod avx2;
mod lanes;
mod portable;

pub use lanes::{Block, LANES, Lanes, MAX_QUERY_CODE};
pub use portable::Portable;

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
