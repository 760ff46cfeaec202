//! Pictures from prompts. A task or a link is noted in the cache before it is followed, so a killed run collects it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::client::{Remote, Request};
use super::retry::RetryError;
use crate::backend::{Backend, ModelInput};
use crate::control::Call;
use crate::error::{Error, ModelError};
use crate::images::Images;
use crate::spec::{Provider, Spec};

const DASHSCOPE_SUBMIT: &str = "/api/v1/services/aigc/text2image/image-synthesis";
const POLL_SECONDS: f64 = 3.0;
const TASK_PATIENCE: Duration = Duration::from_secs(900);

#[derive(Deserialize, Serialize)]
enum Receipt {
    Task {
        id: String,
        endpoint: String,
    },
    Link(String),
    #[serde(skip)]
    Picture(Vec<u8>),
}

pub(crate) struct Pictures {
    remote: Arc<Remote>,
    from_anywhere: Images,
    /// A server on a private address may link to itself.
    from_provider: Images,
}

impl Backend for Pictures {
    fn answer(&self, inputs: &[ModelInput], call: Call) -> Result<Vec<Vec<u8>>, ModelError> {
        let picture = |one| match self.picture(one, call) {
            // A link to a private address fails its row, but stays good for a run that allows it.
            Err(ModelError::Unsupported(why)) => Err(ModelError::Refused(why)),
            outcome => outcome,
        };
        inputs.chunks(1).map(picture).collect()
    }
}

impl Pictures {
    pub fn new(remote: Arc<Remote>) -> Self {
        let trusting = Spec { allow_private_addresses: Some(true), ..remote.spec.clone() };
        Self { from_anywhere: Images::new(&remote.spec), from_provider: Images::new(&trusting), remote }
    }

    fn picture(&self, one: &[ModelInput], call: Call) -> Result<Vec<u8>, ModelError> {
        let key = one[0].key;
        let fatal = |error: Error| ModelError::Fatal(error.to_string());
        let noted = call.cache.map_or(Ok(None), |cache| cache.receipt(key)).map_err(fatal)?;
        if let Some(receipt) = noted.and_then(|noted| serde_json::from_str(&noted).ok()) {
            match self.collect(receipt, call) {
                // The noted task failed or its link has expired, so the picture is ordered again.
                Err(ModelError::Refused(_)) => {}
                outcome => return outcome,
            }
        }
        let receipt = self.order(one, call)?;
        call.cache
            .map_or(Ok(()), |cache| cache.set_receipt(key, serde_json::to_string(&receipt).ok()))
            .map_err(fatal)?;
        self.collect(receipt, call)
    }

    fn order(&self, one: &[ModelInput], call: Call) -> Result<Receipt, ModelError> {
        let remote = &self.remote;
        let spec = &self.remote.spec;
        let prompt = &one[0].text;
        let missing = |what: &str| RetryError::Broken(format!("the reply has no {what}"));
        let mut request = Request { inputs: one, ..Request::default() };
        if spec.provider == Provider::DashScope {
            let parameters =
                remote.with_extra(json!({"n": 1, "size": spec.size.as_ref().map(|it| it.replace('x', "*"))}));
            request.body = Some(json!({"model": spec.model(), "input": {"prompt": prompt}, "parameters": parameters}));
            (request.path, request.header) = (DASHSCOPE_SUBMIT.into(), Some(("X-DashScope-Async", "enable")));
            return remote.send(&request, call, |reply, endpoint| {
                let id = reply["output"]["task_id"].as_str().ok_or_else(|| missing("task"))?;
                Ok(Receipt::Task { id: id.into(), endpoint: spec.endpoints[endpoint].clone() })
            });
        }
        request.body =
            Some(remote.with_extra(json!({"model": spec.model(), "prompt": prompt, "n": 1, "size": spec.size})));
        request.path = remote.compatible("images/generations");
        remote.send(&request, call, |reply, _| {
            let entry = &reply["data"][0];
            let inline = entry["b64_json"].as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
            let link = || entry["url"].as_str().map(|url| Receipt::Link(url.into()));
            inline.map(Receipt::Picture).or_else(link).ok_or_else(|| missing("picture"))
        })
    }

    fn collect(&self, receipt: Receipt, call: Call) -> Result<Vec<u8>, ModelError> {
        let link = match receipt {
            Receipt::Picture(bytes) => return Ok(self.from_anywhere.accept(bytes).map_err(ModelError::Refused)?.bytes),
            Receipt::Task { id, endpoint } => self.await_task(&id, &endpoint, call)?,
            Receipt::Link(link) => link,
        };
        let url = Url::parse(&link)
            .map_err(|cause| ModelError::Refused(format!("the picture's link is not valid: {cause}")))?;
        let is_own = self.remote.spec.endpoints.iter().flat_map(|it| Url::parse(it)).any(|it| it.host() == url.host());
        Ok(if is_own { &self.from_provider } else { &self.from_anywhere }.download(&url, call)?.bytes)
    }

    fn await_task(&self, id: &str, endpoint: &str, call: Call) -> Result<String, ModelError> {
        let spec = &self.remote.spec;
        let started = Instant::now();
        let endpoint = spec.endpoints.iter().position(|known| known == endpoint);
        let request = Request { path: format!("/api/v1/tasks/{id}"), endpoint, ..Request::default() };
        let unfinished = "the task is still unfinished, and the next run will look for it again";
        while started.elapsed() < TASK_PATIENCE {
            call.sleep(Duration::from_secs_f64(spec.poll_seconds.unwrap_or(POLL_SECONDS)), unfinished)?;
            if let Some(link) = self.remote.send(&request, call, |reply, _| task_link(&reply["output"]))? {
                return Ok(link);
            }
        }
        Err(ModelError::Broken(unfinished.into()))
    }
}

/// `None` while the task runs.
fn task_link(output: &Value) -> Result<Option<String>, RetryError> {
    let result = &output["results"][0];
    match (output["task_status"].as_str(), result["url"].as_str()) {
        (None, _) => Err(RetryError::Broken("the reply has no task status".into())),
        (Some("PENDING" | "RUNNING" | "SUSPENDED"), _) => Ok(None),
        (Some("SUCCEEDED"), Some(link)) => Ok(Some(link.into())),
        (Some(status), _) => {
            let details = [output, result].into_iter().flat_map(|it| ["code", "message"].map(|name| it[name].as_str()));
            let details: Vec<_> = details.flatten().collect();
            Err(RetryError::Refused(format!("the task ended as {status} with no picture. {}", details.join(": "))))
        }
    }
}
