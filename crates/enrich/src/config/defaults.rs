//! What each provider gets when a setting is not given.

use crate::spec::{ColumnKind, JsonMode, Provider, Spec};

/// The ONNX export of sentence-transformers/all-MiniLM-L6-v2.
const LOCAL_MODEL: &str = "Xenova/all-MiniLM-L6-v2";
const OPENAI: &str = "https://api.openai.com/v1";
const DASHSCOPE: &str = "https://dashscope-intl.aliyuncs.com";
const DASHSCOPE_BEIJING: &str = "https://dashscope.aliyuncs.com";
const JINA: &str = "https://api.jina.ai/v1";

/// Fills in the settings that shape an answer, so that the output records them.
pub(super) fn fill(spec: &mut Spec) -> Result<(), &'static str> {
    spec.kind = Some(spec.kind());
    if spec.provider == Provider::Local {
        if matches!(spec.model(), "" | "all-MiniLM-L6-v2" | "sentence-transformers/all-MiniLM-L6-v2") {
            spec.model = Some(LOCAL_MODEL.into());
        }
    } else {
        fill_access(spec)?;
    }
    // No token is shorter than a byte, so these lengths fit the models' limits in any language.
    let text_bytes = match spec.provider {
        Provider::Local => 32_000,
        _ if is_older_dashscope(spec) => 2_000,
        _ => 8_000,
    };
    spec.max_text_bytes.get_or_insert(text_bytes);
    if !spec.fields.is_empty() {
        spec.json_mode.get_or_insert(if is_dashscope(spec) { JsonMode::Object } else { JsonMode::Schema });
    }
    if spec.kind() == ColumnKind::Prompt && spec.max_tokens.is_some() {
        let field = if is_openai(spec) { "max_completion_tokens" } else { "max_tokens" };
        spec.max_tokens_field.get_or_insert(field.into());
    }
    Ok(())
}

fn fill_access(spec: &mut Spec) -> Result<(), &'static str> {
    let endpoint = match spec.provider {
        Provider::OpenAi => Some(OPENAI),
        Provider::DashScope => Some(DASHSCOPE),
        Provider::Jina => Some(JINA),
        _ => None,
    };
    if spec.endpoints.is_empty() {
        spec.endpoints.push(endpoint.ok_or("name the server with endpoint")?.into());
    }
    for endpoint in &mut spec.endpoints {
        let mut base = endpoint.trim_end_matches('/');
        if spec.provider == Provider::DashScope {
            base = base.trim_end_matches("/compatible-mode/v1").trim_end_matches("/api/v1");
        }
        *endpoint = base.into();
    }
    // Anyone's server may speak OpenAI's protocol, and must not get the key to OpenAI unasked.
    if spec.api_key_env.is_empty()
        && let Some(variable) = endpoint.and_then(own_key_variable)
    {
        let may_have_key = |endpoint: &String| spec.provider != Provider::OpenAi || endpoint == OPENAI;
        if spec.endpoints.iter().any(may_have_key) {
            spec.api_key_env =
                spec.endpoints.iter().map(|it| if may_have_key(it) { variable } else { "" }.into()).collect();
        }
    }
    Ok(())
}

/// The usual variable for the key, if the endpoint is a provider's own address.
pub(crate) fn own_key_variable(endpoint: &str) -> Option<&'static str> {
    match endpoint.trim_end_matches("/compatible-mode/v1") {
        OPENAI => Some("OPENAI_API_KEY"),
        DASHSCOPE | DASHSCOPE_BEIJING => Some("DASHSCOPE_API_KEY"),
        JINA => Some("JINA_API_KEY"),
        _ => None,
    }
}

/// Whether it is a provider's own address, or one on this machine.
pub(crate) fn is_usual_endpoint(endpoint: &str) -> bool {
    let is_loopback = |url: reqwest::Url| {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback())
    };
    own_key_variable(endpoint).is_some() || endpoint.parse().is_ok_and(is_loopback)
}

fn is_openai(spec: &Spec) -> bool {
    spec.endpoints.iter().all(|endpoint| endpoint == OPENAI)
}

/// Also when the provider is `openai` and the endpoint is DashScope's.
pub(crate) fn is_dashscope(spec: &Spec) -> bool {
    spec.provider == Provider::DashScope || spec.endpoints.iter().any(|it| it.ends_with("/compatible-mode/v1"))
}

fn is_older_dashscope(spec: &Spec) -> bool {
    is_dashscope(spec) && matches!(spec.model(), "text-embedding-v1" | "text-embedding-v2")
}

pub(crate) fn batch_size(spec: &Spec) -> usize {
    match spec.provider {
        _ if spec.kind() != ColumnKind::Embedding => 1,
        _ if let Some(given) = spec.batch_size => given,
        _ if spec.image.is_some() => 1,
        Provider::Local => 128,
        _ if is_older_dashscope(spec) => 25,
        _ if is_dashscope(spec) => 10,
        _ if is_openai(spec) => 256,
        _ => 32,
    }
}

pub(crate) fn concurrency(spec: &Spec) -> usize {
    spec.concurrency.unwrap_or_else(|| match spec.provider {
        Provider::Local => std::thread::available_parallelism().map_or(1, usize::from),
        _ if spec.kind() == ColumnKind::Picture => 1,
        _ => 8,
    })
}
