//! Prompts to an LLM. An answer is kept as a JSON list, with a value for each column that it fills.

use std::sync::Arc;

use serde_json::{Value, json};

use super::client::{Remote, Request};
use super::retry::RetryError;
use crate::backend::{Backend, ModelInput};
use crate::control::Call;
use crate::error::ModelError;
use crate::schema;
use crate::spec::JsonMode;

pub(crate) struct Chat {
    remote: Arc<Remote>,
    system: String,
    response_format: Value,
}

pub(super) fn content_parts(input: &ModelInput) -> Result<Value, ModelError> {
    let image = input.image.as_ref().map(|image| image.data_url()).transpose().map_err(ModelError::Refused)?;
    let image = image.map(|url| json!({"type": "image_url", "image_url": {"url": url}}));
    Ok(image.into_iter().chain(input.text.iter().map(|text| json!({"type": "text", "text": text}))).collect())
}

impl Backend for Chat {
    fn answer(&self, inputs: &[ModelInput], call: Call) -> Result<Vec<Vec<u8>>, ModelError> {
        inputs.chunks(1).map(|one| self.ask(one, call)).collect()
    }

    /// Some providers bill the schema as input too.
    fn preamble_bytes(&self) -> usize {
        self.system.len() + self.response_format.get("json_schema").map_or(0, |schema| schema.to_string().len())
    }
}

impl Chat {
    pub fn new(remote: Arc<Remote>) -> Self {
        let spec = &remote.spec;
        let schema = schema::json_schema(&remote.spec.fields);
        // Some servers ignore `response_format`, and DashScope's needs the word JSON in a message.
        let demand = (!spec.fields.is_empty()).then(|| {
            format!("Reply with one JSON object that fits this schema, with null for what is not known: {schema}")
        });
        let system = spec.system.iter().cloned().chain(demand).collect::<Vec<_>>().join("\n\n");
        let response_format = match spec.json_mode.filter(|_| !spec.fields.is_empty()) {
            Some(JsonMode::Schema) => {
                json!({"type": "json_schema", "json_schema": {"name": "fields", "schema": schema, "strict": true}})
            }
            Some(JsonMode::Object) => json!({"type": "json_object"}),
            _ => Value::Null,
        };
        Self { remote, system, response_format }
    }

    fn ask(&self, one: &[ModelInput], call: Call) -> Result<Vec<u8>, ModelError> {
        let spec = &self.remote.spec;
        let input = &one[0];
        let content = if input.image.is_some() { content_parts(input)? } else { json!(input.text) };
        let system = (!self.system.is_empty()).then(|| json!({"role": "system", "content": self.system}));
        let messages: Vec<_> = system.into_iter().chain([json!({"role": "user", "content": content})]).collect();
        let body = self.remote.with_extra(json!({
            "model": spec.model(),
            "messages": messages,
            "temperature": spec.temperature,
            "response_format": self.response_format,
            spec.max_tokens_field.as_deref().unwrap_or("max_tokens"): spec.max_tokens,
        }));
        let path = self.remote.compatible("chat/completions");
        let preamble_bytes = self.preamble_bytes();
        let request = Request { path, body: Some(body), inputs: one, preamble_bytes, ..Request::default() };
        let values = self.remote.send(&request, call, |reply, _| self.values(&reply["choices"][0]))?;
        Ok(Value::from(values).to_string().into_bytes())
    }

    fn values(&self, choice: &Value) -> Result<Vec<Value>, RetryError> {
        let message = &choice["message"];
        let fields = &self.remote.spec.fields;
        let refusal = message["refusal"].as_str().filter(|refusal| !refusal.is_empty());
        let content = schema::without_reasoning(message["content"].as_str().unwrap_or_default());
        match choice["finish_reason"].as_str() {
            _ if !message.is_object() => Err(RetryError::Broken("the reply has no message".into())),
            _ if let Some(refusal) = refusal => Err(RetryError::Refused(format!("the model refused: {refusal}"))),
            Some("content_filter") => Err(RetryError::Refused("a content filter stopped the reply".into())),
            Some("length") if content.is_empty() || !fields.is_empty() => {
                Err(RetryError::Refused("the reply reached its token limit; raise max_tokens".into()))
            }
            _ if content.is_empty() => Err(RetryError::OffSchema("the reply is empty".into())),
            _ if fields.is_empty() => Ok(vec![content.into()]),
            _ => schema::values(fields, content).map_err(RetryError::OffSchema),
        }
    }
}
