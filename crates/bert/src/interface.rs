//! What a caller sees of an encoder, on any processor.

/// From the model's `config.json`.
#[derive(Clone, Copy)]
pub struct Shape {
    pub layers: usize,
    pub heads: usize,
    pub width: usize,
    pub epsilon: f32,
}

pub trait Bert: Send + Sync {
    /// The last layer's vector for each token of each text, end to end. `None` if a text is longer than the model's
    /// positions, or has a token that it lacks.
    fn states(&self, texts: &[&[u32]]) -> Option<Vec<f32>>;
}
