//! Tokens and images, and what they cost.

use crate::spec::{ColumnKind, Provider, Spec};

/// Typical of English.
pub(crate) const BYTES_A_TOKEN: u64 = 4;
/// What a chat template or a tokenizer adds around a text, at most.
const FRAME_TOKENS: u64 = 64;
const LIKELY_IMAGE_TOKENS: u64 = 1_000;
const MOST_IMAGE_TOKENS: u64 = 4_000;
const LIKELY_REPLY_TOKENS: u64 = 200;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Sent or generated.
    pub images: u64,
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens += other.input_tokens;
        self.output_tokens += other.output_tokens;
        self.images += other.images;
    }
}

impl Usage {
    pub(crate) fn tokens(self) -> u64 {
        self.input_tokens + self.output_tokens
    }
}

/// What a request will use, before it is sent.
#[derive(Clone, Copy, Default)]
pub(crate) struct Forecast {
    pub likely: Usage,
    pub most: Usage,
}

impl Forecast {
    /// For each input: its bytes of text, with any system prompt, and whether it has an image.
    pub fn of(spec: &Spec, inputs: impl IntoIterator<Item = (usize, bool)>) -> Self {
        let is_prompt = spec.kind() == ColumnKind::Prompt;
        let frame = if is_prompt { FRAME_TOKENS } else { 2 * u64::from(spec.kind() == ColumnKind::Embedding) };
        let output_tokens = if is_prompt { spec.max_tokens.map_or(LIKELY_REPLY_TOKENS, |it| it as u64) } else { 0 };
        let mut forecast = Self::default();
        for (bytes, has_image) in inputs {
            let sent = u64::from(has_image);
            let images = sent + u64::from(spec.kind() == ColumnKind::Picture);
            let usage = |input_tokens| Usage { input_tokens, output_tokens, images };
            forecast.likely += usage((bytes as u64).div_ceil(BYTES_A_TOKEN) + sent * LIKELY_IMAGE_TOKENS);
            // No token is shorter than a byte.
            forecast.most += usage(bytes as u64 + frame + sent * MOST_IMAGE_TOKENS);
        }
        forecast
    }
}

pub(crate) fn cost(spec: &Spec, usage: Usage) -> f64 {
    let part = |price: Option<f64>, count: u64| price.unwrap_or(0.0) * count as f64;
    (part(spec.input_price, usage.input_tokens) + part(spec.output_price, usage.output_tokens)) / 1e6
        + part(spec.image_price, usage.images)
}

/// A setting without which the column's cost is not known.
pub(crate) fn missing_price(spec: &Spec) -> Option<&'static str> {
    match spec.kind() {
        _ if spec.provider == Provider::Local => None,
        ColumnKind::Picture => spec.image_price.is_none().then_some("image_price"),
        ColumnKind::Prompt if spec.output_price.is_none() => Some("output_price"),
        ColumnKind::Embedding if !spec.has_text() && spec.image_price.is_some() => None,
        _ => spec.input_price.is_none().then_some("input_price"),
    }
}
