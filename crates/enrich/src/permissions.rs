//! What a server's operator lets its encoders read and send.
//!
//! A column's record comes with a catalogue, which may be a stranger's. It says how vectors are made, and never which
//! variable is sent, which paths are read or whether pictures come from private addresses.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use reqwest::Url;
use serde::Deserialize;
use serde_json::Value;

use crate::config::{self, defaults};
use crate::error::Error;
use crate::images::{self, MAX_BYTES, MAX_PIXELS};
use crate::spec::{Provider, Spec};

/// All that is read of a record, so a new setting is ignored until it is listed here.
const RECORD_KEYS: &str = "name kind provider model revision endpoint endpoints extra text template prompt \
    query_prefix max_text_bytes max_tokens image image_folder max_image_bytes max_image_pixels \
    dimensions width pooling";

#[derive(Clone, Default)]
pub struct Permissions {
    /// Where the catalogue was when the model was trained. Pictures and local models may lie below it.
    pub catalog_folder: Option<PathBuf>,
    /// Where picture paths start, whatever the record says.
    pub image_folder: Option<PathBuf>,
    /// More folders and S3 prefixes for pictures and local models.
    pub paths: Vec<PathBuf>,
    /// Servers besides the providers' own and loopback.
    pub endpoints: Vec<AllowedEndpoint>,
    pub private_addresses: bool,
}

/// `URL`, or `URL=VARIABLE` to send that variable as the key to addresses at or below the URL.
#[derive(Clone)]
pub struct AllowedEndpoint {
    url: Url,
    key_variable: Option<String>,
}

impl FromStr for AllowedEndpoint {
    /// It repeats no part of the text, which may hold a key.
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (url, variable) = text.split_once('=').map_or((text, None), |(url, variable)| (url, Some(variable)));
        match config::endpoint_url(url) {
            Some(url) if variable.is_none_or(config::is_variable_name) => {
                Ok(Self { url, key_variable: variable.map(String::from) })
            }
            _ => Err("expected URL or URL=VARIABLE, with the variable's name in capitals and never the key itself"),
        }
    }
}

impl Permissions {
    /// The record's settings, with the operator's keys and paths in place of its own.
    pub(crate) fn spec_of(&self, record: &Value) -> Result<Spec, Error> {
        let mut record = record.as_object().cloned().unwrap_or_default();
        record.retain(|key, _| RECORD_KEYS.split(' ').any(|known| known == key));
        record.entry("name").or_insert("embedding".into());
        let mut spec = Spec::deserialize(record)?;
        config::prepare(&mut spec)?;

        spec.api_key_env = spec.endpoints.iter().map(|url| self.key_variable(url).unwrap_or_default().into()).collect();
        let recorded_folder = spec.image_folder.take().filter(|folder| self.may_read(folder));
        spec.image_folder = self.image_folder.clone().or(recorded_folder).or(self.catalog_folder.clone());
        spec.allow_paths = self.folders().map(|path| path.to_string_lossy().into()).collect();
        spec.allow_private_addresses = Some(self.private_addresses);
        spec.max_image_bytes = spec.max_image_bytes.map(|bytes| bytes.min(MAX_BYTES));
        spec.max_image_pixels = spec.max_image_pixels.map(|pixels| pixels.min(MAX_PIXELS));
        Ok(spec)
    }

    /// Fails if the spec's model is on a server or in a folder that is not allowed.
    pub(crate) fn check_model(&self, spec: &Spec) -> Result<(), String> {
        let is_allowed = |url: &&String| defaults::is_usual_endpoint(url) || self.on_host_of(url).next().is_some();
        if let Some(url) = spec.endpoints.iter().find(|url| !is_allowed(url)) {
            return Err(format!(
                "the catalogue names the encoder at {url}; if you trust it, pass --allow-endpoint {url}"
            ));
        }
        let model = spec.model();
        if spec.provider == Provider::Local && Path::new(model).is_absolute() && !self.may_read(Path::new(model)) {
            return Err(format!(
                "the catalogue names the model {model}, which is missing or outside the catalogue's folder; \
                 if you trust it, pass --allow-path {model}"
            ));
        }
        Ok(())
    }

    fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.catalog_folder.iter().chain(&self.image_folder).chain(&self.paths)
    }

    fn may_read(&self, path: &Path) -> bool {
        images::resolve_within(path, self.folders()).is_some()
    }

    fn on_host_of(&self, endpoint: &str) -> impl Iterator<Item = &AllowedEndpoint> {
        let origin = config::endpoint_url(endpoint).map(|url| url.origin());
        self.endpoints.iter().filter(move |allowed| Some(allowed.url.origin()) == origin)
    }

    /// A gateway may tell its tenants apart by path, so a key needs more than the right host.
    fn key_variable(&self, endpoint: &str) -> Option<&str> {
        let url = config::endpoint_url(endpoint)?;
        let given = self
            .on_host_of(endpoint)
            .filter(|allowed| Path::new(url.path()).starts_with(allowed.url.path()))
            .find_map(|allowed| allowed.key_variable.as_deref());
        given.or(defaults::own_key_variable(endpoint))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_key_follows_the_address_and_never_the_record() {
        let endpoints = vec!["https://gateway.example/shop=SHOP_KEY".parse().unwrap()];
        let permissions = Permissions { endpoints, ..Permissions::default() };
        for (endpoint, variable) in [
            ("https://api.openai.com/v1", "OPENAI_API_KEY"),
            ("https://api.jina.ai/v1", "JINA_API_KEY"),
            ("https://dashscope.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY"),
            ("https://gateway.example/shop/v1", "SHOP_KEY"),
            ("https://gateway.example/shop/../other", ""),
            ("https://gateway.example/shop2", ""),
            ("http://gateway.example/shop", ""),
            ("http://localhost:9", ""),
        ] {
            let record =
                json!({"provider": "jina", "model": "m", "text": "a", "endpoint": endpoint, "api_key_env": "HOME"});
            assert_eq!(permissions.spec_of(&record).unwrap().api_key_env, [variable], "{endpoint}");
        }
    }

    #[test]
    fn a_record_cannot_raise_a_limit_or_name_a_bucket() {
        let record = json!({"model": "m", "image": "a", "image_folder": "s3://pay", "max_image_pixels": u64::MAX});
        let spec = Permissions::default().spec_of(&record).unwrap();
        assert_eq!((spec.image_folder, spec.max_image_pixels), (None, Some(MAX_PIXELS)));
        let permissions = Permissions { paths: vec!["s3://pay".into()], ..Permissions::default() };
        assert_eq!(permissions.spec_of(&record).unwrap().image_folder, Some("s3://pay".into()));
    }
}
