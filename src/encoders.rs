//! Lends the server the encoders of `enrich`.

use std::path::PathBuf;
use std::sync::Arc;

use alsike_enrich::Permissions;
use alsike_server::{EncodeError, Encoder, EncoderMaker, Input};
use alsike_store::models::ModelDirectory;
use anyhow::{Result, anyhow};
use serde_json::Value;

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
            // The server refuses a write for this too, but does not take it as the item's last word.
            alsike_enrich::EncodeError::Picture(why) | alsike_enrich::EncodeError::Unsupported(why) => {
                EncodeError::Unsupported(why)
            }
            alsike_enrich::EncodeError::Unavailable(why) => EncodeError::Unavailable(why),
        })
    }
}

/// Where `train` found the newest catalogue that has this record. A record cannot vouch for a folder by itself.
fn catalog_folder(models: &ModelDirectory, record: &Value) -> Result<Option<PathBuf>> {
    // The server asks from an async thread, on which S3's client may not block.
    let versions = std::thread::scope(|scope| scope.spawn(|| models.versions()).join());
    let versions = versions.map_err(|_| anyhow!("cannot list the model's versions"))??;
    let newest = versions.into_iter().find(|it| it.record.encoders.values().any(|known| known == record));
    Ok(newest.and_then(|manifest| manifest.record.catalog_folder))
}

pub fn maker(models: ModelDirectory, permissions: Permissions) -> EncoderMaker {
    Box::new(move |record| {
        let catalog_folder = catalog_folder(&models, record).map_err(|error| error.to_string())?;
        let permissions = Permissions { catalog_folder, ..permissions.clone() };
        let encoder = alsike_enrich::Encoder::new(record, permissions);
        Ok(Arc::new(Enriching(encoder.map_err(|error| error.to_string())?)))
    })
}
