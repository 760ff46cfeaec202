//! One request, sent once the limits and the budget allow it.

use std::io::Read;
use std::time::Duration;

use reqwest::blocking::{Client, RequestBuilder};
use reqwest::redirect::Policy;
use serde_json::Value;

use super::{Remote, Request, Setback};
use crate::config::defaults;
use crate::control::{Call, lock};
use crate::error::Failure;
use crate::http;
use crate::spec::Kind;
use crate::usage::{self, Forecast, Usage};

const MAX_REPLY_BYTES: u64 = 256 << 20;

impl Remote {
    /// The endpoint that was asked, and what it said.
    pub(super) fn attempt(&self, request: &Request, call: Call) -> Result<(usize, Result<Value, Setback>), Failure> {
        let mut forecast = Forecast::default();
        for input in request.inputs {
            let bytes = request.preamble_bytes + input.text.as_ref().map_or(0, String::len);
            forecast.add(&self.spec, bytes, input.image.is_some());
        }
        let client = self.client.get(|| http::build(http::builder().redirect(Policy::none())))?;
        let slot = call.deadline.is_none().then(|| self.slots.take());
        let endpoint = self.await_turn(request, forecast.likely.tokens(), call)?;
        let key = self.endpoints.key(endpoint).map_err(Failure::Fatal)?;
        let prepared = self.prepare(client, request, endpoint, key, call);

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
        drop(slot);
        let not_json = |cause| Setback::Lost(format!("the reply is not JSON: {cause}"));
        let reply = reply.and_then(|body| serde_json::from_slice::<Value>(&body).map_err(not_json));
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
        client: &Client,
        request: &Request,
        endpoint: usize,
        key: Option<String>,
        call: Call,
    ) -> RequestBuilder {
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
        builder.timeout(if leaves_time { timeout / 2 } else { timeout })
    }

    fn exchange(&self, request: RequestBuilder) -> Result<Vec<u8>, Setback> {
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
        read.map(|_| body).map_err(|cause| Setback::Lost(format!("the reply broke off: {cause}")))
    }
}

/// In OpenAI's words or DashScope's.
fn reported(usage: &Value, images: u64) -> Option<Usage> {
    let count = |names: &[&str]| names.iter().find_map(|name| usage[name].as_u64()).map(|count| count.min(1 << 32));
    let input_tokens =
        count(&["prompt_tokens", "input_tokens", "total_tokens"])? + count(&["image_tokens"]).unwrap_or(0);
    Some(Usage { input_tokens, output_tokens: count(&["completion_tokens", "output_tokens"]).unwrap_or(0), images })
}
