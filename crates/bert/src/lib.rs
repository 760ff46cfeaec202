//! Runs a plain BERT encoder from its ONNX file, with matrix products on 16-bit integers.
//!
//! AVX2 multiplies twice as many of those as floats. Texts of any lengths share each product, with no padding, and a
//! text's result does not depend on its company.

#[cfg(target_arch = "x86_64")]
mod attention;
#[cfg(target_arch = "x86_64")]
mod encoder;
mod interface;
#[cfg(target_arch = "x86_64")]
mod linear;
#[cfg(target_arch = "x86_64")]
mod weights;

use std::path::Path;

pub use interface::{Bert, Shape};

/// `None` unless the processor has AVX2 and the file holds such an encoder in `f32`, under the usual names.
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub fn load(graph: &Path, shape: Shape) -> Option<Box<dyn Bert>> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        // SAFETY: the processor has both features.
        return Some(Box::new(unsafe { encoder::Int16Bert::load(&weights::Weights::read(graph)?, shape) }?));
    }
    None
}
