//! Requests to a provider, with failover, retries, rate limits and a budget.

mod attempt;
mod chat;
mod embeddings;
mod endpoints;
mod pace;
mod pictures;
mod setback;

use std::sync::Mutex;
use std::time::{Duration, Instant};

use reqwest::blocking::Client;
use serde_json::Value;

use crate::column::Input;
use crate::config::defaults;
use crate::control::{Call, lock};
use crate::error::Failure;
use crate::http;
use crate::lazy::Lazy;
use crate::spec::{Provider, Spec};
use crate::usage::Usage;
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
}
