//! Lends the server the encoders of `enrich`.

use std::path::PathBuf;
use std::sync::Arc;

use alsike_enrich::EncoderOptions;
use alsike_server::{EncodeError, Encoder, EncoderMaker, Input};

struct Enriching(alsike_enrich::Encoder);

impl Encoder for Enriching {
    fn fields(&self) -> Vec<String> {
        self.0.fields()
    }

    fn embed(&self, input: Input) -> Result<Vec<f32>, EncodeError> {
        let vector = match input {
            Input::Item(fields) => self.0.embed_row(fields).map(Option::unwrap_or_default),
            Input::Text(text) => self.0.embed_text(text),
            Input::Image(bytes) => self.0.embed_image(bytes),
        };
        vector.map_err(|error| match error {
            alsike_enrich::EncodeError::Input(why) => EncodeError::Input(why),
            alsike_enrich::EncodeError::Unsupported(why) => EncodeError::Unsupported(why),
            alsike_enrich::EncodeError::Unavailable(why) => EncodeError::Unavailable(why),
        })
    }
}

pub fn maker(image_folder: Option<PathBuf>, allowed_endpoints: Vec<String>) -> EncoderMaker {
    let options =
        EncoderOptions { image_folder, allowed_endpoints, objects: Some(Arc::new(alsike_tables::rows::open_object)) };
    Box::new(move |record| {
        let encoder = alsike_enrich::Encoder::new(record, options.clone()).map_err(|error| error.to_string())?;
        Ok(Arc::new(Enriching(encoder)))
    })
}
