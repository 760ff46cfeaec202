//! Settings that make no sense, alone or together.

use reqwest::Url;

use crate::spec::{ColumnKind, Provider, Spec};

const MOST_CONCURRENT: f64 = 512.0;
const DAY_SECONDS: f64 = 86_400.0;

pub(super) fn check(spec: &Spec) -> Result<(), String> {
    if spec.name.trim().is_empty() {
        return Err("every column needs a name".into());
    }
    check_inputs(spec)?;
    check_relevance(spec)?;
    check_ranges(spec)?;
    spec.fields
        .iter()
        .try_for_each(|(name, kind)| kind.check().map_err(|problem| format!("field {name} {problem}")))?;
    check_access(spec)
}

fn check_inputs(spec: &Spec) -> Result<(), &'static str> {
    let is_embedding = spec.kind() == ColumnKind::Embedding;
    Err(match spec.provider {
        _ if is_embedding && !spec.has_text() && spec.image.is_none() => "it needs text, template, image or prompt",
        _ if !is_embedding && spec.prompt.is_none() => "it needs a prompt",
        _ if !spec.text.is_empty() && spec.template.is_some() => "give text or template, not both",
        Provider::Local if !is_embedding || !spec.endpoints.is_empty() => {
            "local models only embed, in this process; set provider, such as \"openai\" for any compatible server"
        }
        Provider::Local if spec.image.is_some() && spec.model.is_none() => "name a model that embeds images",
        Provider::Local => return Ok(()),
        _ if spec.model.is_none() => "name the model",
        Provider::OpenAi if is_embedding && spec.image.is_some() => {
            "OpenAI's protocol cannot embed images; set provider to local, dashscope, vllm, infinity or jina"
        }
        _ => return Ok(()),
    })
}

fn check_relevance(spec: &Spec) -> Result<(), String> {
    let kind = spec.kind();
    let is_local = spec.provider == Provider::Local;
    let applies = |setting: &str| match setting {
        "text" | "template" | "query_prefix" | "dimensions" | "width" => kind == ColumnKind::Embedding,
        "system" | "temperature" | "fields" | "json_mode" | "max_tokens_field" => kind == ColumnKind::Prompt,
        "size" | "folder" | "poll_seconds" => kind == ColumnKind::Picture,
        "prompt" => kind != ColumnKind::Embedding,
        "image" => kind != ColumnKind::Picture,
        "max_tokens" => kind == ColumnKind::Prompt || is_local,
        "pooling" | "revision" => is_local,
        "extra" | "api_key_env" => !is_local,
        _ => true,
    };
    match spec.record().keys().find(|setting| !applies(setting)) {
        Some(setting) => Err(format!("{setting} does not apply to this kind of column with this provider")),
        None => Ok(()),
    }
}

fn check_ranges(spec: &Spec) -> Result<(), String> {
    let count = |count: Option<usize>| count.map(|count| count as f64);
    for (setting, value, least, most) in [
        ("batch_size", count(spec.batch_size), 1.0, 2048.0),
        ("concurrency", count(spec.concurrency), 1.0, MOST_CONCURRENT),
        ("dimensions", count(spec.dimensions), 1.0, 65_536.0),
        ("max_tokens", count(spec.max_tokens), if spec.kind() == ColumnKind::Prompt { 1.0 } else { 3.0 }, 1e7),
        ("max_text_bytes", count(spec.max_text_bytes), 4.0, 1e8),
        ("temperature", spec.temperature, 0.0, 2.0),
        ("requests_per_minute", spec.requests_per_minute, 0.01, 1e12),
        ("tokens_per_minute", spec.tokens_per_minute, 1.0, 1e12),
        ("timeout_seconds", spec.timeout_seconds, 0.01, DAY_SECONDS),
        ("poll_seconds", spec.poll_seconds, 0.01, DAY_SECONDS),
        ("input_price", spec.input_price, 0.0, 1e9),
        ("output_price", spec.output_price, 0.0, 1e9),
        ("image_price", spec.image_price, 0.0, 1e9),
    ] {
        if value.is_some_and(|value| !(least..=most).contains(&value)) {
            return Err(format!("{setting} must be from {least} to {most}"));
        }
    }
    Ok(())
}

pub(crate) fn endpoint_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

pub(crate) fn is_variable_name(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
}

/// No message here repeats a value, since that may be a key.
fn check_access(spec: &Spec) -> Result<(), String> {
    for endpoint in &spec.endpoints {
        let url = endpoint_url(endpoint).ok_or("an endpoint must be a URL such as http://localhost:8080/v1")?;
        if !url.username().is_empty() || url.password().is_some() || url.query().or(url.fragment()).is_some() {
            return Err(
                "an endpoint cannot hold a password or a query; name the key's variable with api_key_env".into()
            );
        }
    }
    if !spec.api_key_env.iter().all(|name| is_variable_name(name)) {
        return Err("api_key_env takes the name of a variable, in capitals, and never the key itself".into());
    }
    if spec.api_key_env.len() > 1 && spec.api_key_env.len() != spec.endpoints.len() {
        return Err("api_key_env takes one name, or one for each endpoint".into());
    }
    Ok(())
}
