//! A column's model, with what it takes to prepare a row for it.

use std::sync::Arc;

use crate::backend::{Backend, ModelInput};
use crate::cache::Key;
use crate::control::Call;
use crate::error::{Error, ModelError};
use crate::images::Images;
use crate::input::{InputFormat, RowInput};
#[cfg(feature = "local-models")]
use crate::local::open as open_local;
use crate::remote::{Chat, Embedder, Pictures, Remote};
use crate::spec::{ColumnKind, Provider, Spec};
use crate::usage::{Forecast, Usage};

pub(crate) struct Enricher {
    /// With the defaults that a local model's files give.
    pub spec: Spec,
    pub format: InputFormat,
    pub images: Images,
    pub model: Box<dyn Backend>,
    /// Equal for columns that give equal answers to equal inputs.
    pub identity: Key,
    remote: Option<Arc<Remote>>,
}

impl Enricher {
    /// `spec` has been checked and has its defaults. This process gets one `share`-th of each rate limit.
    pub fn open(mut spec: Spec, share: usize) -> Result<Self, Error> {
        let remote = (spec.provider != Provider::Local).then(|| Arc::new(Remote::new(&spec, share)));
        let model: Box<dyn Backend> = match (remote.clone(), spec.kind()) {
            (None, _) => open_local(&mut spec).map_err(|problem| spec.error(problem))?,
            (Some(remote), ColumnKind::Embedding) => Box::new(Embedder::new(remote)),
            (Some(remote), ColumnKind::Prompt) => Box::new(Chat::new(remote)),
            (Some(remote), ColumnKind::Picture) => Box::new(Pictures::new(remote)),
        };
        let identity = identity(&spec, &model.version());
        Ok(Self { format: InputFormat::new(&spec)?, images: Images::new(&spec), identity, model, remote, spec })
    }

    /// Fails if a key is missing.
    pub fn check_access(&self) -> Result<(), Error> {
        self.remote.as_ref().map_or(Ok(()), |remote| remote.check_keys().map_err(|problem| self.spec.error(problem)))
    }

    pub fn used(&self) -> Usage {
        self.remote.as_ref().map(|remote| remote.used()).unwrap_or_default()
    }

    pub fn key(&self, input: &RowInput) -> Result<Key, String> {
        let image = input.image.as_ref().map(|cell| self.images.fingerprint(cell)).transpose()?.unwrap_or_default();
        Ok(Key::of(&[input.text.as_deref().unwrap_or_default().as_bytes(), image.as_bytes()]))
    }

    pub fn load(&self, key: Key, input: RowInput, call: Call) -> Result<ModelInput, ModelError> {
        let image = input.image.map(|cell| self.images.load(&cell, call)).transpose()?;
        Ok(ModelInput { key, text: input.text, image })
    }

    pub fn forecast(&self, input: &RowInput) -> Usage {
        let bytes = self.model.preamble_bytes() + input.text.as_ref().map_or(0, String::len);
        Forecast::of(&self.spec, [(bytes, input.image.is_some())]).likely
    }
}

#[cfg(not(feature = "local-models"))]
fn open_local(_: &mut Spec) -> Result<Box<dyn Backend>, &'static str> {
    Err("this build runs no local models; build with the feature local-models, or name a provider")
}

/// Two servers may give one name to different models, so the first endpoint counts. Later ones only stand in for it.
fn identity(spec: &Spec, version: &str) -> Key {
    const SHAPING: &str =
        "kind provider model max_tokens dimensions pooling system temperature fields json_mode size extra";
    let mut record = spec.record();
    record.retain(|setting, _| SHAPING.split(' ').any(|shaping| shaping == setting));
    record.sort_keys();
    let endpoint = spec.endpoints.first().map_or("", String::as_str);
    Key::of(&[serde_json::Value::from(record).to_string().as_bytes(), endpoint.as_bytes(), version.as_bytes()])
}
