//! The demo's encoder, which needs no download: texts are alike as far as they share runs of three letters.

use std::sync::Arc;

use alsike_server::{EncodeError, Encoder, EncoderMaker, Input};

const WIDTH: usize = 256;
const FIELDS: [&str; 2] = ["title", "category"];
/// In place of what `enrich` records of a column.
pub const RECORD: &str =
    r#"{"embedding": {"provider": "demo", "model": "shared letters", "text": ["title", "category"]}}"#;

pub fn embed(text: &str) -> Vec<f32> {
    let mut vector = vec![0.0; WIDTH];
    for word in text.to_lowercase().split_whitespace() {
        for letters in format!(" {word} ").as_bytes().windows(3) {
            let hash = letters
                .iter()
                .fold(0u32, |hash, &letter| (hash ^ u32::from(letter)).wrapping_mul(0x9e37_79b9).rotate_left(15));
            // Long words count as much as short ones.
            vector[hash as usize % WIDTH] += (word.len() as f32).sqrt().recip();
        }
    }
    vector
}

struct Words;

impl Encoder for Words {
    fn fields(&self) -> Vec<String> {
        FIELDS.map(String::from).into()
    }

    fn embed(&self, input: Input) -> Result<Vec<f32>, EncodeError> {
        match input {
            Input::Item(fields) => {
                Ok(embed(&fields.values().filter_map(|it| it.as_str()).collect::<Vec<_>>().join(" ")))
            }
            Input::Text(text) => Ok(embed(text)),
            Input::Image(_) => Err(EncodeError::Unsupported("the demo has no model for pictures".into())),
        }
    }
}

pub fn maker() -> EncoderMaker {
    Box::new(|_| Ok(Arc::new(Words)))
}
