//! The settings of one column, as a config gives them and as the output records them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::error::Error;
use crate::schema::FieldType;

/// Settings for the pace and the bill, which shape no answer.
const UNRECORDED: &str = "batch_size concurrency requests_per_minute tokens_per_minute timeout_seconds retries \
    input_price output_price image_price";

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ColumnKind {
    Embedding,
    Prompt,
    Picture,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Provider {
    #[default]
    Local,
    OpenAi,
    DashScope,
    // These three speak OpenAI's protocol for text, and each its own for images.
    Vllm,
    Infinity,
    Jina,
}

/// How one vector is made of a model's vectors for each token or patch.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Pooling {
    Mean,
    Cls,
    Last,
    Max,
    /// The n-th token counts n times.
    WeightedMean,
}

/// What a server is told about the JSON that it must give.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum JsonMode {
    Schema,
    Object,
    None,
}

/// docs/enrich.md explains each setting.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Spec {
    pub(crate) name: String,
    pub(crate) kind: Option<ColumnKind>,
    pub(crate) provider: Provider,
    pub(crate) model: Option<String>,
    pub(crate) revision: Option<String>,
    #[serde(alias = "endpoint", deserialize_with = "one_or_many")]
    pub(crate) endpoints: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub(crate) api_key_env: Vec<String>,

    #[serde(deserialize_with = "one_or_many")]
    pub(crate) text: Vec<String>,
    pub(crate) template: Option<String>,
    pub(crate) query_prefix: Option<String>,
    pub(crate) prompt: Option<String>,
    pub(crate) max_text_bytes: Option<usize>,
    pub(crate) max_tokens: Option<usize>,

    pub(crate) image: Option<String>,
    pub(crate) image_folder: Option<PathBuf>,
    #[serde(deserialize_with = "one_or_many")]
    pub(crate) allow_paths: Vec<String>,
    pub(crate) allow_private_addresses: Option<bool>,
    pub(crate) max_image_bytes: Option<u64>,
    pub(crate) max_image_pixels: Option<u64>,

    pub(crate) dimensions: Option<usize>,
    /// The length that the vectors turned out to have.
    pub(crate) width: Option<usize>,
    pub(crate) pooling: Option<Pooling>,

    pub(crate) system: Option<String>,
    pub(crate) temperature: Option<f64>,
    pub(crate) fields: BTreeMap<String, FieldType>,
    pub(crate) json_mode: Option<JsonMode>,
    pub(crate) max_tokens_field: Option<String>,

    pub(crate) size: Option<String>,
    pub(crate) folder: Option<PathBuf>,
    pub(crate) poll_seconds: Option<f64>,
    pub(crate) extra: Map<String, Value>,

    pub(crate) batch_size: Option<usize>,
    pub(crate) concurrency: Option<usize>,
    pub(crate) requests_per_minute: Option<f64>,
    pub(crate) tokens_per_minute: Option<f64>,
    pub(crate) timeout_seconds: Option<f64>,
    pub(crate) retries: Option<u32>,
    pub(crate) input_price: Option<f64>,
    pub(crate) output_price: Option<f64>,
    pub(crate) image_price: Option<f64>,
}

fn one_or_many<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a string or a list of strings")]
    enum Given {
        One(String),
        Many(Vec<String>),
    }
    Ok(match Given::deserialize(deserializer)? {
        Given::One(one) => vec![one],
        Given::Many(many) => many,
    })
}

impl Spec {
    /// A column called `embedding`, from a local model.
    pub fn embedding(text: Vec<String>, image: Option<String>, model: Option<String>) -> Self {
        Self { name: "embedding".into(), text, image, model, ..Self::default() }
    }

    pub(crate) fn kind(&self) -> ColumnKind {
        self.kind.unwrap_or(if self.prompt.is_some() { ColumnKind::Prompt } else { ColumnKind::Embedding })
    }

    pub(crate) fn model(&self) -> &str {
        self.model.as_deref().unwrap_or_default()
    }

    pub(crate) fn has_text(&self) -> bool {
        !self.text.is_empty() || self.template.is_some() || self.prompt.is_some()
    }

    /// The names of the columns that this adds.
    pub(crate) fn outputs(&self) -> Vec<String> {
        if self.fields.is_empty() { vec![self.name.clone()] } else { self.fields.keys().cloned().collect() }
    }

    pub(crate) fn error(&self, problem: impl ToString) -> Error {
        Error::Column { column: self.name.clone(), problem: problem.to_string() }
    }

    /// The settings that shape an answer, leaving out those that are not set.
    pub(crate) fn record(&self) -> Map<String, Value> {
        let Ok(Value::Object(mut record)) = serde_json::to_value(self) else { return Map::new() };
        record.retain(|name, value| match value {
            _ if UNRECORDED.split(' ').any(|setting| setting == name) => false,
            Value::Array(members) => !members.is_empty(),
            Value::Object(members) => !members.is_empty(),
            value => !value.is_null(),
        });
        record
    }
}
