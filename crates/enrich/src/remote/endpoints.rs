//! Which of a column's endpoints gets the next request, and with what key.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::retry::RetryError;
use crate::spec::Spec;
use crate::sync::lock;

/// How long an endpoint that failed is passed over.
const DISTRUST: Duration = Duration::from_secs(30);
const MAX_REASON_BYTES: usize = 500;

#[derive(Clone, Default)]
struct EndpointState {
    failed_at: Option<Instant>,
    paused_until: Option<Instant>,
    pause_reason: String,
}

impl EndpointState {
    fn recent_failure(&self) -> Option<Instant> {
        self.failed_at.filter(|when| when.elapsed() < DISTRUST)
    }
}

pub(super) struct NextEndpoint {
    pub endpoint: usize,
    /// What is left of the wait that the endpoint asked for, and the reply that asked.
    pub wait: Duration,
    pub reason: String,
}

pub(super) struct Endpoints {
    urls: Vec<String>,
    /// One for each endpoint, and empty where there is no key.
    variables: Vec<String>,
    health: Mutex<Vec<EndpointState>>,
}

impl Endpoints {
    pub fn new(spec: &Spec) -> Self {
        let count = spec.endpoints.len();
        let variable = |at: usize| spec.api_key_env.get(at).or(spec.api_key_env.first()).cloned().unwrap_or_default();
        let health = Mutex::new(vec![EndpointState::default(); count]);
        Self { urls: spec.endpoints.clone(), variables: (0..count).map(variable).collect(), health }
    }

    pub fn count(&self) -> usize {
        self.urls.len()
    }

    pub fn key(&self, endpoint: usize) -> Result<Option<String>, String> {
        let variable = &self.variables[endpoint];
        if variable.is_empty() {
            return Ok(None);
        }
        match std::env::var(variable).unwrap_or_default().trim() {
            "" => Err(format!("set the variable {variable} to the key for {}", self.urls[endpoint])),
            key if key.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(Some(key.into())),
            _ => Err(format!("the variable {variable} holds characters that no key has")),
        }
    }

    /// The first in the list that is neither paused nor distrusted, or else the one that is free or failed soonest.
    pub fn choose(&self, only: Option<usize>) -> NextEndpoint {
        let health = lock(&self.health);
        let now = Instant::now();
        let wait =
            |at: usize| health[at].paused_until.map_or(Duration::ZERO, |until| until.saturating_duration_since(now));
        let best = || (0..health.len()).min_by_key(|&at| (wait(at), health[at].recent_failure()));
        let endpoint = only.or_else(best).unwrap_or(0);
        let reason =
            if wait(endpoint).is_zero() { "the provider took too long" } else { &health[endpoint].pause_reason };
        NextEndpoint { endpoint, wait: wait(endpoint), reason: reason.into() }
    }

    /// Holds back every thread, since a limit is on the account and not on one request.
    pub fn pause(&self, endpoint: usize, wait: Duration, reason: &str) {
        let health = &mut lock(&self.health)[endpoint];
        health.paused_until = health.paused_until.max(Some(Instant::now() + wait));
        health.pause_reason = reason.into();
    }

    pub fn trust(&self, endpoint: usize) {
        lock(&self.health)[endpoint].failed_at = None;
    }

    /// Says whether some other endpoint is still trusted.
    pub fn distrust(&self, endpoint: usize) -> bool {
        let mut health = lock(&self.health);
        health[endpoint].failed_at = Some(Instant::now());
        health.iter().any(|it| it.recent_failure().is_none() && it.paused_until < Some(Instant::now()))
    }

    /// One short line, without the key, which some servers repeat in their errors.
    pub fn printable(&self, endpoint: usize, error: &RetryError) -> String {
        let mut text = error.to_string();
        if let Ok(Some(key)) = self.key(endpoint) {
            text = text.replace(&key, "[key]");
        }
        let line = text[..text.floor_char_boundary(MAX_REASON_BYTES)].replace(char::is_control, " ");
        let advice = match (error, self.variables[endpoint].as_str()) {
            (RetryError::Denied(_), "") => {
                " (no key was sent; name its variable with api_key_env, or serve with --allow-endpoint URL=VARIABLE)"
                    .into()
            }
            (RetryError::Denied(_), variable) => format!(" (check the key in {variable})"),
            _ => String::new(),
        };
        format!("{}: {}{advice}", self.urls[endpoint], line.trim().trim_end_matches('.'))
    }
}
