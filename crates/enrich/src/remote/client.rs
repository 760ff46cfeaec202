//! Requests to a provider, with failover, retries, rate limits and a budget.

use std::io::Read;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use reqwest::blocking::{Client, RequestBuilder};
use reqwest::redirect::Policy;
use serde_json::Value;

use super::endpoints::Endpoints;
use super::limits::{RateLimit, Semaphore};
use super::retry::RetryError;
use crate::backend::ModelInput;
use crate::config::defaults;
use crate::control::Call;
use crate::error::ModelError;
use crate::http;
use crate::spec::{ColumnKind, Provider, Spec};
use crate::sync::{Lazy, lock};
use crate::usage::{self, Forecast, Usage};

const MAX_REPLY_BYTES: u64 = 256 << 20;
const RETRIES: u32 = 5;
/// A reply that misses its schema is paid for, so it is asked for again less often.
const OFF_SCHEMA_RETRIES: u32 = 2;
/// The run stops when a provider has done nothing but throttle for this long.
const THROTTLE_PATIENCE: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(super) struct Request<'a> {
    pub path: String,
    /// Without a body it is a GET, which no rate limit counts.
    pub body: Option<Value>,
    pub header: Option<(&'static str, &'static str)>,
    /// The only endpoint that can answer.
    pub endpoint: Option<usize>,
    pub inputs: &'a [ModelInput],
    pub preamble_bytes: usize,
}

pub(crate) struct Remote {
    pub spec: Spec,
    endpoints: Endpoints,
    client: Lazy<Client>,
    permits: Semaphore,
    requests: RateLimit,
    tokens: RateLimit,
    last_success: Mutex<Option<Instant>>,
    used: Mutex<Usage>,
}

impl Remote {
    pub fn new(spec: &Spec, share: usize) -> Self {
        let pace = |per_minute: Option<f64>| RateLimit::new(per_minute.map(|rate| rate / share as f64));
        Self {
            spec: spec.clone(),
            endpoints: Endpoints::new(spec),
            client: Lazy::default(),
            permits: Semaphore::new(defaults::concurrency(spec)),
            requests: pace(spec.requests_per_minute),
            tokens: pace(spec.tokens_per_minute),
            last_success: Mutex::default(),
            used: Mutex::default(),
        }
    }

    pub fn check_keys(&self) -> Result<(), String> {
        (0..self.endpoints.count()).try_for_each(|endpoint| self.endpoints.key(endpoint).map(drop))
    }

    pub fn used(&self) -> Usage {
        *lock(&self.used)
    }

    /// The path of a route of OpenAI's protocol.
    pub fn compatible(&self, route: &str) -> String {
        format!("{}/{route}", if self.spec.provider == Provider::DashScope { "/compatible-mode/v1" } else { "" })
    }

    /// `settings` without its nulls, and with the column's `extra` laid over it.
    pub fn with_extra(&self, mut settings: Value) -> Value {
        if let Value::Object(members) = &mut settings {
            members.retain(|_, value| !value.is_null());
            members.extend(self.spec.extra.clone());
        }
        settings
    }

    /// Tries until `read` accepts a reply. `read` is also told which endpoint gave the reply.
    pub(super) fn send<T>(
        &self,
        request: &Request,
        call: Call,
        read: impl Fn(&Value, usize) -> Result<T, RetryError>,
    ) -> Result<T, ModelError> {
        let started = Instant::now();
        let retries = self.spec.retries.unwrap_or(RETRIES);
        let stand_ins = self.endpoints.count() as u32 - 1;
        // A batch that keeps failing is better halved than repeated.
        let broken_retries = if request.inputs.len() > 1 { retries.min(1) } else { retries } + stand_ins;
        let mut unreachable = 0;
        let mut broken = 0;
        let mut off_schema = 0;
        let mut waits = 0;
        loop {
            let (endpoint, reply) = self.attempt(request, call)?;
            let error = match reply.and_then(|reply| read(&reply, endpoint)) {
                Ok(answer) => {
                    self.endpoints.trust(endpoint);
                    *lock(&self.last_success) = Some(Instant::now());
                    return Ok(answer);
                }
                Err(error) => error,
            };
            let reason = self.endpoints.printable(endpoint, &error);
            let is_spent = |count: &mut u32, allowed: u32| std::mem::replace(count, *count + 1) >= allowed;
            match error {
                RetryError::Refused(_) => return Err(ModelError::Refused(reason)),
                RetryError::Denied(_) | RetryError::Fatal(_) => return Err(ModelError::Fatal(reason)),
                RetryError::OffSchema(_) if is_spent(&mut off_schema, retries.min(OFF_SCHEMA_RETRIES)) => {
                    return Err(ModelError::Refused(reason));
                }
                RetryError::OffSchema(_) => continue,
                RetryError::Unreachable(_) if is_spent(&mut unreachable, retries + stand_ins) => {
                    return Err(ModelError::Fatal(reason));
                }
                RetryError::Broken(_) | RetryError::NoReply(_) if is_spent(&mut broken, broken_retries) => {
                    return Err(ModelError::Broken(reason));
                }
                RetryError::Throttled(_, wait) => {
                    let waited = lock(&self.last_success).map_or(started, |last| last.max(started)).elapsed();
                    if waited + self.endpoints.choose(request.endpoint).wait > THROTTLE_PATIENCE {
                        let reason = format!("the provider is throttling for over five minutes: {reason}");
                        return Err(ModelError::Fatal(reason));
                    }
                    if wait.is_some() {
                        continue;
                    }
                }
                _ => {}
            }
            if !self.endpoints.distrust(endpoint) || request.endpoint.is_some() {
                call.sleep(http::backoff(waits), &reason)?;
                waits += 1;
            }
        }
    }

    /// The endpoint that was asked, and what it said.
    fn attempt(&self, request: &Request, call: Call) -> Result<(usize, Result<Value, RetryError>), ModelError> {
        let size =
            |it: &ModelInput| (request.preamble_bytes + it.text.as_ref().map_or(0, String::len), it.image.is_some());
        let forecast = Forecast::of(&self.spec, request.inputs.iter().map(size));
        let permit = call.deadline.is_none().then(|| self.permits.take());
        let endpoint = self.await_turn(request, forecast.likely.tokens(), call)?;
        let prepared = self.prepare(request, endpoint, call)?;

        let reserved = usage::cost(&self.spec, forecast.most);
        call.control.reserve(reserved)?;
        let reply = if call.control.is_stopped() {
            Err(RetryError::Fatal("the run has stopped".into()))
        } else {
            self.exchange(prepared)
        };
        // The pause must begin before the permit lets the next request start.
        if let Err(error @ RetryError::Throttled(_, Some(wait))) = &reply {
            self.endpoints.pause(endpoint, *wait, &self.endpoints.printable(endpoint, error));
        }
        drop(permit);
        let not_json = |cause| RetryError::NoReply(format!("the reply is not JSON: {cause}"));
        let reply = reply.and_then(|body| serde_json::from_slice::<Value>(&body).map_err(not_json));
        let unreported = if call.control.max_cost.is_some() { forecast.most } else { forecast.likely };
        let used = match &reply {
            _ if request.inputs.is_empty() => Usage::default(),
            Ok(reply) => reported(&reply["usage"], unreported.images).unwrap_or(unreported),
            Err(RetryError::NoReply(_)) => unreported,
            Err(_) => Usage::default(),
        };
        call.control.settle(reserved, usage::cost(&self.spec, used));
        self.tokens.book(used.tokens() as f64 - forecast.likely.tokens() as f64);
        *lock(&self.used) += used;
        Ok((endpoint, reply))
    }

    fn await_turn(&self, request: &Request, tokens: u64, call: Call) -> Result<usize, ModelError> {
        let mut choice = self.endpoints.choose(request.endpoint);
        loop {
            call.sleep(choice.wait, &choice.reason)?;
            if request.body.is_some() {
                call.sleep(self.requests.book(1.0).max(self.tokens.book(tokens as f64)), "the rate limit is reached")?;
            }
            // Another thread may have been told to wait meanwhile.
            choice = self.endpoints.choose(request.endpoint);
            if choice.wait.is_zero() {
                return Ok(choice.endpoint);
            }
        }
    }

    fn prepare(&self, request: &Request, endpoint: usize, call: Call) -> Result<RequestBuilder, ModelError> {
        let client = self.client.get(|| http::client(|builder| builder.redirect(Policy::none())))?;
        let url = format!("{}{}", self.spec.endpoints[endpoint], request.path);
        let mut builder = match &request.body {
            Some(body) => client.post(url).header("content-type", "application/json").body(body.to_string()),
            None => client.get(url),
        };
        if let Some(key) = self.endpoints.key(endpoint).map_err(ModelError::Fatal)? {
            builder = builder.bearer_auth(key);
        }
        if let Some((name, value)) = request.header {
            builder = builder.header(name, value);
        }
        let usual = if self.spec.kind() == ColumnKind::Embedding { 60.0 } else { 300.0 };
        let timeout = call.within(Duration::from_secs_f64(self.spec.timeout_seconds.unwrap_or(usual)));
        // Under a deadline, a stalled endpoint must leave time for the next.
        let leaves_time = call.deadline.is_some() && endpoint + 1 < self.endpoints.count();
        Ok(builder.timeout(if leaves_time { timeout / 2 } else { timeout }))
    }

    fn exchange(&self, request: RequestBuilder) -> Result<Vec<u8>, RetryError> {
        let mut reply = request.send().map_err(RetryError::of_transport)?;
        let mut body = Vec::new();
        let read = reply.by_ref().take(MAX_REPLY_BYTES).read_to_end(&mut body);
        if !reply.status().is_success() {
            let is_dashscope = defaults::is_dashscope(&self.spec);
            return Err(RetryError::of_reply(reply.status().as_u16(), reply.headers(), &body, is_dashscope));
        }
        read.map(|_| body).map_err(|cause| RetryError::NoReply(format!("the reply broke off: {cause}")))
    }
}

/// The usage that a reply reports, in OpenAI's words or DashScope's.
fn reported(usage: &Value, images: u64) -> Option<Usage> {
    let count = |names: &[&str]| names.iter().find_map(|name| usage[name].as_u64()).map(|count| count.min(1 << 32));
    let input_tokens =
        count(&["prompt_tokens", "input_tokens", "total_tokens"])? + count(&["image_tokens"]).unwrap_or(0);
    Some(Usage { input_tokens, output_tokens: count(&["completion_tokens", "output_tokens"]).unwrap_or(0), images })
}
