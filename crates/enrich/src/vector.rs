//! Vectors of unit length, and their bytes in the cache.

/// `None` for a vector that has no direction, or is not finite.
pub(crate) fn unit(mut vector: Vec<f32>) -> Option<Vec<f32>> {
    let norm = vector.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt();
    vector.iter_mut().for_each(|value| *value = (f64::from(*value) / norm) as f32);
    norm.is_normal().then_some(vector)
}

/// The direction midway between the vectors of an input's text and image, or that of its only part.
pub(crate) fn blend(parts: impl IntoIterator<Item = Vec<f32>>) -> Option<Vec<f32>> {
    let mut parts = parts.into_iter().map(unit);
    let first = parts.next()??;
    parts.try_fold(first, |sum, part| {
        let part = part.filter(|part| part.len() == sum.len())?;
        unit(sum.iter().zip(part).map(|(a, b)| a + b).collect())
    })
}

pub(crate) fn to_bytes(vector: &[f32]) -> Vec<u8> {
    vector.iter().map(|value| value.to_le_bytes()).collect::<Vec<_>>().into_flattened()
}

pub(crate) fn from_bytes(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_weigh_the_same_whatever_their_length() {
        assert_eq!(blend([vec![100.0, 0.0], vec![0.0, 0.5]]), Some(vec![0.5f32.sqrt(); 2]));
        for bad in [vec![0.0, 0.0], vec![f32::NAN, 1.0], vec![f32::INFINITY, 1.0], vec![1.0], vec![]] {
            assert_eq!(blend([vec![1.0, 0.0], bad]), None);
        }
    }
}
