//! A column's model, with what it takes to prepare a row for it.

use std::sync::Arc;

use crate::cache::Key;
use crate::control::Call;
use crate::error::{Error, Failure};
use crate::images::{Image, Images, ObjectReader};
use crate::input::{Draft, Recipe};
use crate::local::Local;
use crate::remote::{Chat, Embeddings, Pictures, Remote};
use crate::spec::{Kind, Provider, Spec};
use crate::usage::{Forecast, Usage};

/// Has a text, an image or both.
pub(crate) struct Input {
    pub key: Key,
    pub text: Option<String>,
    pub image: Option<Image>,
}

pub(crate) trait Model: Send + Sync {
    /// One answer for each input, in the form that the cache keeps.
    fn answer(&self, inputs: &[Input], call: Call) -> Result<Vec<Vec<u8>>, Failure>;

    /// Fails if the model is known to take no images.
    fn check_takes_images(&self) -> Result<(), Failure> {
        Ok(())
    }

    /// The bytes of text that go with every input.
    fn preamble_bytes(&self) -> usize {
        0
    }
}

pub(crate) struct Column {
    /// With what was learnt about a local model.
    pub spec: Spec,
    pub recipe: Recipe,
    pub images: Images,
    pub model: Box<dyn Model>,
    /// Equal for columns that give equal answers to equal inputs.
    pub identity: Key,
    remote: Option<Arc<Remote>>,
}

impl Column {
    /// `spec` is prepared. This process gets one `share`-th of each rate limit.
    pub fn open(mut spec: Spec, objects: Option<ObjectReader>, share: usize) -> Result<Self, Error> {
        let images = Images::new(&spec, objects);
        let remote = (spec.provider != Provider::Local).then(|| Arc::new(Remote::new(&spec, share)));
        let mut version = String::new();
        let model: Box<dyn Model> = match (remote.clone(), spec.kind()) {
            (None, _) => {
                let local = Local::open(&mut spec).map_err(|problem| spec.error(problem))?;
                version = local.version();
                Box::new(local)
            }
            (Some(remote), Kind::Embedding) => Box::new(Embeddings::new(remote)),
            (Some(remote), Kind::Prompt) => Box::new(Chat::new(remote)),
            (Some(remote), Kind::Picture) => Box::new(Pictures::new(remote)),
        };
        Ok(Self { recipe: Recipe::new(&spec)?, images, model, identity: identity(&spec, &version), remote, spec })
    }

    /// Fails if a key is missing.
    pub fn check_access(&self) -> Result<(), Error> {
        self.remote.as_ref().map_or(Ok(()), |remote| remote.check_keys().map_err(|problem| self.spec.error(problem)))
    }

    pub fn used(&self) -> Usage {
        self.remote.as_ref().map(|remote| remote.used()).unwrap_or_default()
    }

    pub fn key(&self, draft: &Draft) -> Result<Key, String> {
        let image = draft.image.as_ref().map(|place| self.images.fingerprint(place)).transpose()?.unwrap_or_default();
        Ok(Key::of(&[draft.text.as_deref().unwrap_or_default().as_bytes(), image.as_bytes()]))
    }

    pub fn load(&self, key: Key, draft: Draft, call: Call) -> Result<Input, Failure> {
        Ok(Input { key, text: draft.text, image: draft.image.map(|place| self.images.load(&place, call)).transpose()? })
    }

    pub fn forecast(&self, draft: &Draft) -> Usage {
        let mut forecast = Forecast::default();
        let bytes = self.model.preamble_bytes() + draft.text.as_ref().map_or(0, String::len);
        forecast.add(&self.spec, bytes, draft.image.is_some());
        forecast.likely
    }
}

/// Two servers may give one name to different models, so the first endpoint counts. Its stand-ins do not.
fn identity(spec: &Spec, version: &str) -> Key {
    const SHAPING: &str =
        "kind provider model max_tokens dimensions pooling system temperature fields json_mode size extra";
    let mut record = spec.record();
    record.retain(|setting, _| SHAPING.split(' ').any(|shaping| shaping == setting));
    record.sort_keys();
    let endpoint = spec.endpoints.first().map_or("", String::as_str);
    Key::of(&[serde_json::Value::from(record).to_string().as_bytes(), endpoint.as_bytes(), version.as_bytes()])
}
