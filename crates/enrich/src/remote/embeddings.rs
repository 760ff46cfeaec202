//! Embeddings over HTTP. Text has one protocol, and images have one for each provider.

use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use super::chat::content_parts;
use super::client::{Remote, Request};
use super::retry::RetryError;
use crate::backend::{Backend, ModelInput};
use crate::control::Call;
use crate::error::ModelError;
use crate::spec::Provider;
use crate::vector;

const DASHSCOPE_MULTIMODAL: &str = "/api/v1/services/embeddings/multimodal-embedding/multimodal-embedding";

/// How vLLM and OpenAI say that a text has more tokens than the model takes.
const TOO_MANY_TOKENS: [&str; 2] = ["context length", "model length"];
/// Every model takes a text of this many bytes.
const SHORTEST_CUT: usize = 32;

type UnitVectors = Vec<Vec<f32>>;

pub(crate) struct Embedder {
    remote: Arc<Remote>,
    width: OnceLock<usize>,
}

impl Backend for Embedder {
    fn answer(&self, inputs: &[ModelInput], call: Call) -> Result<Vec<Vec<u8>>, ModelError> {
        let spec = &self.remote.spec;
        let has_image = inputs.iter().any(|input| input.image.is_some());
        // Search text must take the route that the column's images took.
        let is_multimodal = spec.image.is_some() || has_image;
        let vectors = match spec.provider {
            Provider::DashScope if !self.is_text_only() => self.dashscope(inputs, call)?,
            Provider::Vllm if is_multimodal => {
                inputs.chunks(1).map(|one| self.vllm(one, call)).collect::<Result<_, _>>()?
            }
            Provider::Infinity if has_image => {
                inputs.chunks(1).map(|one| self.infinity(one, call)).collect::<Result<_, _>>()?
            }
            Provider::Jina if is_multimodal => {
                let parts = parts(inputs, |url| url.split_once(',').map_or("", |(_, base64)| base64).into())?;
                let count = parts.len();
                blended(inputs, self.compatible(json!({"input": parts}), count, inputs, call)?)?
            }
            _ => self.texts(inputs, call)?,
        };
        Ok(vectors.iter().map(|vector| vector::to_bytes(vector)).collect())
    }

    fn check_takes_images(&self) -> Result<(), ModelError> {
        match self.is_text_only() {
            true => Err(ModelError::Unsupported(format!("{} embeds text only", self.remote.spec.model()))),
            false => Ok(()),
        }
    }
}

impl Embedder {
    pub fn new(remote: Arc<Remote>) -> Self {
        Self { width: remote.spec.dimensions.or(remote.spec.width).map(OnceLock::from).unwrap_or_default(), remote }
    }

    /// `false` also where only the server can tell.
    fn is_text_only(&self) -> bool {
        let spec = &self.remote.spec;
        let is_named_multimodal = ["multimodal", "vision", "-vl-"].iter().any(|word| spec.model().contains(word));
        match spec.provider {
            Provider::OpenAi => true,
            Provider::DashScope => spec.image.is_none() && !is_named_multimodal,
            _ => false,
        }
    }

    /// A text that is too long for the model is cut until it fits, by steps that do not depend on its batch.
    fn texts(&self, inputs: &[ModelInput], call: Call) -> Result<UnitVectors, ModelError> {
        let mut texts: Vec<&str> = inputs.iter().map(|input| input.text.as_deref().unwrap_or_default()).collect();
        // With -1, vLLM cuts a text to the model's limit by itself.
        let truncation = (self.remote.spec.provider == Provider::Vllm).then_some(-1);
        loop {
            let body = json!({"input": texts, "truncate_prompt_tokens": truncation});
            let outcome = self.compatible(body, inputs.len(), inputs, call);
            let is_too_long =
                matches!(&outcome, Err(ModelError::Refused(why)) if TOO_MANY_TOKENS.iter().any(|it| why.contains(it)));
            match &mut texts[..] {
                [text] if is_too_long && text.len() > SHORTEST_CUT => {
                    *text = &text[..text.floor_char_boundary(text.len() * 3 / 4)];
                }
                [_, _, ..] if is_too_long => {
                    let (first, second) = inputs.split_at(inputs.len() / 2);
                    return Ok([self.texts(first, call)?, self.texts(second, call)?].concat());
                }
                _ => return outcome,
            }
        }
    }

    /// At vLLM one conversation gives one vector.
    fn vllm(&self, one: &[ModelInput], call: Call) -> Result<Vec<f32>, ModelError> {
        let messages = json!([{"role": "user", "content": content_parts(&one[0])?}]);
        Ok(self.compatible(json!({"messages": messages}), 1, one, call)?.concat())
    }

    /// At Infinity a request holds text or images, not both.
    fn infinity(&self, one: &[ModelInput], call: Call) -> Result<Vec<f32>, ModelError> {
        let mut vectors = if one[0].text.is_some() { self.texts(one, call)? } else { Vec::new() };
        if let Some(image) = &one[0].image {
            let body = json!({"input": [image.data_url().map_err(ModelError::Refused)?], "modality": "image"});
            vectors.extend(self.compatible(body, 1, one, call)?);
        }
        Ok(blended(one, vectors)?.concat())
    }

    fn dashscope(&self, inputs: &[ModelInput], call: Call) -> Result<UnitVectors, ModelError> {
        let spec = &self.remote.spec;
        // Fusion makes one vector of everything in a request.
        let is_fused = spec.extra.get("enable_fusion") == Some(&Value::Bool(true));
        if is_fused && inputs.len() > 1 {
            return Ok(inputs.chunks(1).map(|one| self.dashscope(one, call)).collect::<Result<Vec<_>, _>>()?.concat());
        }
        let contents = parts(inputs, |url| url)?;
        let count = if is_fused { 1 } else { contents.len() };
        let parameters = self.remote.with_extra(json!({"dimension": spec.dimensions}));
        let body = json!({"model": spec.model(), "input": {"contents": contents}, "parameters": parameters});
        let request = Request { path: DASHSCOPE_MULTIMODAL.into(), body: Some(body), inputs, ..Request::default() };
        let vectors =
            self.remote.send(&request, call, |reply, _| self.placed(&reply["output"]["embeddings"], count))?;
        if is_fused { Ok(vectors) } else { blended(inputs, vectors) }
    }

    fn compatible(
        &self,
        mut body: Value,
        count: usize,
        inputs: &[ModelInput],
        call: Call,
    ) -> Result<UnitVectors, ModelError> {
        let spec = &self.remote.spec;
        body["model"] = spec.model().into();
        body["dimensions"] = spec.dimensions.into();
        body["encoding_format"] = (spec.provider != Provider::Jina).then_some("float").into();
        let body = Some(self.remote.with_extra(body));
        let request = Request { path: self.remote.compatible("embeddings"), body, inputs, ..Request::default() };
        self.remote.send(&request, call, |reply, _| self.placed(&reply["data"], count))
    }

    /// Unit vectors in the order of their `index`, which need not be that of the reply.
    fn placed(&self, entries: &Value, count: usize) -> Result<UnitVectors, RetryError> {
        let broken = |problem: &str| RetryError::Broken(format!("the reply {problem}"));
        let entries = entries.as_array().map_or(&[][..], Vec::as_slice);
        if entries.len() != count {
            return Err(broken(&format!("has {} embeddings for {count} inputs", entries.len())));
        }
        let mut vectors = vec![Vec::new(); count];
        for entry in entries {
            // Gemini leaves out an index of 0.
            let index = entry["index"].as_u64().unwrap_or(0);
            let slot = vectors.get_mut(index as usize).filter(|slot| slot.is_empty());
            let values =
                entry["embedding"].as_array().and_then(|all| all.iter().map(|it| Some(it.as_f64()? as f32)).collect());
            let values =
                values.and_then(vector::unit).ok_or_else(|| broken("has an embedding that is not a finite vector"))?;
            *slot.ok_or_else(|| broken("has a missing or repeated index"))? = values;
        }
        let width = vectors[0].len();
        if vectors.iter().any(|vector| vector.len() != width) {
            return Err(broken("has embeddings of several lengths"));
        }
        match *self.width.get_or_init(|| width) {
            expected if expected == width => Ok(vectors),
            expected => Err(broken(&format!("has {width} dimensions where {expected} are due"))),
        }
    }
}

/// A `{text}` or `{image}` object for each part of each input.
fn parts(inputs: &[ModelInput], image_value: fn(String) -> String) -> Result<Vec<Value>, ModelError> {
    let mut parts = Vec::new();
    for input in inputs {
        parts.extend(input.text.iter().map(|text| json!({"text": text})));
        if let Some(image) = &input.image {
            parts.push(json!({"image": image_value(image.data_url().map_err(ModelError::Refused)?)}));
        }
    }
    Ok(parts)
}

/// From a vector for each part to one for each input.
fn blended(inputs: &[ModelInput], parts: UnitVectors) -> Result<UnitVectors, ModelError> {
    let mut parts = parts.into_iter();
    let blend =
        |input: &ModelInput| vector::blend(parts.by_ref().take(input.text.iter().len() + input.image.iter().len()));
    let vectors: Option<_> = inputs.iter().map(blend).collect();
    vectors.ok_or_else(|| ModelError::Refused("the vectors of the text and the image cancel out".into()))
}
