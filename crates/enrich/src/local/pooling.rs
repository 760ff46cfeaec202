//! From a vector for each token or patch to one for the whole input.

use crate::spec::Pooling;

/// `states` holds a vector of `width` values for each token. A mean is left unscaled.
pub(super) fn pool(states: &[f32], width: usize, pooling: Pooling) -> Vec<f32> {
    let fold = |combine: fn(f32, f32, f32) -> f32| {
        let mut pooled = states[..width].to_vec();
        for (token, place) in states.chunks(width).zip(1u32..).skip(1) {
            pooled.iter_mut().zip(token).for_each(|(pooled, &value)| *pooled = combine(*pooled, value, place as f32));
        }
        pooled
    };
    match pooling {
        Pooling::Cls => states[..width].into(),
        Pooling::Last => states[states.len() - width..].into(),
        Pooling::Max => fold(|most, value, _| most.max(value)),
        Pooling::Mean => fold(|sum, value, _| sum + value),
        Pooling::WeightedMean => fold(|sum, value, place| sum + place * value),
    }
}
