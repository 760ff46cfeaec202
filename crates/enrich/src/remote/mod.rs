//! Requests to a provider, with failover, retries, rate limits and a budget.

mod chat;
mod embeddings;
mod endpoints;
mod pace;
mod pictures;
mod setback;

use std::io::Read;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use reqwest::blocking::{Client, RequestBuilder};
use reqwest::redirect::Policy;
use serde_json::Value;

use crate::column::Input;
use crate::config::defaults;
use crate::control::{Call, lock};
use crate::error::Failure;
use crate::http;
use crate::lazy::Lazy;
use crate::spec::{Kind, Provider, Spec};
use crate::usage::{self, Forecast, Usage};
pub(crate) use chat::Chat;
pub(crate) use embeddings::Embeddings;
use endpoints::Endpoints;
use pace::{Pace, Slots};
pub(crate) use pictures::Pictures;
use setback::Setback;

const RETRIES: u32 = 5;
/// A reply that misses its schema is paid for, so it is asked for again less often.
const MISFIT_RETRIES: u32 = 2;
/// The run stops when a provider has done nothing but throttle for this long.
const THROTTLE_PATIENCE: Duration = Duration::from_secs(300);
const MAX_REPLY_BYTES: u64 = 256 << 20;

#[derive(Default)]
struct Request<'a> {
    path: String,
    /// Without a body it is a GET, which no rate limit counts.
    body: Option<Value>,
    header: Option<(&'static str, &'static str)>,
    /// The only endpoint that can answer.
    endpoint: Option<usize>,
    inputs: &'a [Input],
    preamble_bytes: usize,
}

pub(crate) struct Remote {
    spec: Spec,
    endpoints: Endpoints,
    client: Lazy<Client>,
    slots: Slots,
    requests: Pace,
    tokens: Pace,
    last_success: Mutex<Option<Instant>>,
    used: Mutex<Usage>,
}

impl Remote {
    pub fn new(spec: &Spec, share: usize) -> Self {
        let pace = |per_minute: Option<f64>| Pace::new(per_minute.map(|rate| rate / share as f64));
        Self {
            spec: spec.clone(),
            endpoints: Endpoints::new(spec),
            client: Lazy::default(),
            slots: Slots::new(defaults::concurrency(spec)),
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
    fn compatible(&self, route: &str) -> String {
        format!("{}/{route}", if self.spec.provider == Provider::DashScope { "/compatible-mode/v1" } else { "" })
    }

    /// `settings` without its nulls, and with the column's `extra` laid over it.
    fn with_extra(&self, mut settings: Value) -> Value {
        if let Value::Object(members) = &mut settings {
            members.retain(|_, value| !value.is_null());
            members.extend(self.spec.extra.clone());
        }
        settings
    }

    /// Tries until `read` accepts a reply. It is also told which endpoint gave that.
    fn send<T>(
        &self,
        request: &Request,
        call: Call,
        read: impl Fn(&Value, usize) -> Result<T, Setback>,
    ) -> Result<T, Failure> {
        let (started, retries) = (Instant::now(), self.spec.retries.unwrap_or(RETRIES));
        let stand_ins = self.endpoints.count() as u32 - 1;
        // A batch that keeps failing is better halved than repeated.
        let broken_retries = if request.inputs.len() > 1 { retries.min(1) } else { retries } + stand_ins;
        let (mut unreachable, mut broken, mut misfits, mut waits) = (0, 0, 0, 0);
        loop {
            let (endpoint, reply) = self.attempt(request, call)?;
            let setback = match reply.and_then(|reply| read(&reply, endpoint)) {
                Ok(answer) => {
                    self.endpoints.trust(endpoint);
                    *lock(&self.last_success) = Some(Instant::now());
                    return Ok(answer);
                }
                Err(setback) => setback,
            };
            let reason = self.endpoints.printable(endpoint, &setback);
            let is_spent = |count: &mut u32, allowed: u32| std::mem::replace(count, *count + 1) >= allowed;
            match setback {
                Setback::Refused(_) => return Err(Failure::Refused(reason)),
                Setback::Denied(_) | Setback::Fatal(_) => return Err(Failure::Fatal(reason)),
                Setback::Misfit(_) if is_spent(&mut misfits, retries.min(MISFIT_RETRIES)) => {
                    return Err(Failure::Refused(reason));
                }
                Setback::Misfit(_) => continue,
                Setback::Unreachable(_) if is_spent(&mut unreachable, retries + stand_ins) => {
                    return Err(Failure::Fatal(reason));
                }
                Setback::Broken(_) | Setback::Lost(_) if is_spent(&mut broken, broken_retries) => {
                    return Err(Failure::Broken(reason));
                }
                Setback::Throttled(_, wait) => {
                    let waited = lock(&self.last_success).map_or(started, |last| last.max(started)).elapsed();
                    if waited + self.endpoints.choose(request.endpoint).wait > THROTTLE_PATIENCE {
                        return Err(Failure::Fatal(format!(
                            "the provider is throttling for over five minutes: {reason}"
                        )));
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

    /// One request, once the limits allow it.
    fn attempt(&self, request: &Request, call: Call) -> Result<(usize, Result<Value, Setback>), Failure> {
        let mut forecast = Forecast::default();
        for input in request.inputs {
            let bytes = request.preamble_bytes + input.text.as_ref().map_or(0, String::len);
            forecast.add(&self.spec, bytes, input.image.is_some());
        }
        let _slot = call.deadline.is_none().then(|| self.slots.take());
        let endpoint = self.await_turn(request, forecast.likely.tokens(), call)?;
        let key = self.endpoints.key(endpoint).map_err(Failure::Fatal)?;
        let prepared = self.prepare(request, endpoint, key, call)?;

        let reserved = usage::cost(&self.spec, forecast.most);
        call.control.reserve(reserved)?;
        let reply = if call.control.is_stopped() {
            Err(Setback::Fatal("the run has stopped".into()))
        } else {
            self.exchange(prepared)
        };
        // Before the slot is free for the next request.
        if let Err(setback @ Setback::Throttled(_, Some(wait))) = &reply {
            self.endpoints.pause(endpoint, *wait, &self.endpoints.printable(endpoint, setback));
        }
        let unreported = if call.control.max_cost.is_some() { forecast.most } else { forecast.likely };
        let used = match &reply {
            _ if request.inputs.is_empty() => Usage::default(),
            Ok(reply) => reported(&reply["usage"], unreported.images).unwrap_or(unreported),
            Err(Setback::Lost(_)) => unreported,
            Err(_) => Usage::default(),
        };
        call.control.settle(reserved, usage::cost(&self.spec, used));
        self.tokens.book(used.tokens() as f64 - forecast.likely.tokens() as f64);
        *lock(&self.used) += used;
        Ok((endpoint, reply))
    }

    fn await_turn(&self, request: &Request, tokens: u64, call: Call) -> Result<usize, Failure> {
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

    fn prepare(
        &self,
        request: &Request,
        endpoint: usize,
        key: Option<String>,
        call: Call,
    ) -> Result<RequestBuilder, Failure> {
        let client = self.client.get(|| http::build(http::builder().redirect(Policy::none())))?;
        let url = format!("{}{}", self.spec.endpoints[endpoint], request.path);
        let mut builder = match &request.body {
            Some(body) => client.post(url).header("content-type", "application/json").body(body.to_string()),
            None => client.get(url),
        };
        if let Some(key) = key {
            builder = builder.bearer_auth(key);
        }
        if let Some((name, value)) = request.header {
            builder = builder.header(name, value);
        }
        let usual = if self.spec.kind() == Kind::Embedding { 60.0 } else { 300.0 };
        let timeout = call.within(Duration::from_secs_f64(self.spec.timeout_seconds.unwrap_or(usual)));
        // Under a deadline, a stalled endpoint must leave time for the next.
        let leaves_time = call.deadline.is_some() && endpoint + 1 < self.endpoints.count();
        Ok(builder.timeout(if leaves_time { timeout / 2 } else { timeout }))
    }

    fn exchange(&self, request: RequestBuilder) -> Result<Value, Setback> {
        let mut reply = request.send().map_err(Setback::of_transport)?;
        let mut body = Vec::new();
        let read = reply.by_ref().take(MAX_REPLY_BYTES).read_to_end(&mut body);
        if !reply.status().is_success() {
            return Err(Setback::of_reply(
                reply.status().as_u16(),
                reply.headers(),
                &body,
                defaults::is_dashscope(&self.spec),
            ));
        }
        read.map_err(|cause| Setback::Lost(format!("the reply broke off: {cause}")))?;
        serde_json::from_slice(&body).map_err(|cause| Setback::Lost(format!("the reply is not JSON: {cause}")))
    }
}

/// In OpenAI's words or DashScope's.
fn reported(usage: &Value, images: u64) -> Option<Usage> {
    let count = |names: &[&str]| names.iter().find_map(|name| usage[name].as_u64()).map(|count| count.min(1 << 32));
    let input_tokens =
        count(&["prompt_tokens", "input_tokens", "total_tokens"])? + count(&["image_tokens"]).unwrap_or(0);
    Some(Usage { input_tokens, output_tokens: count(&["completion_tokens", "output_tokens"]).unwrap_or(0), images })
}
