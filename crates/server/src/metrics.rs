//! Prometheus metrics.

use alsike_api::live::{Served, now};
use alsike_engine::recommender::{List, Source};
use alsike_state::shown::Counts;
use axum::http::StatusCode;
use prometheus::core::Collector;
use prometheus::{
    Gauge, GaugeVec, Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts,
    Registry, TextEncoder,
};

const PATTERNS: [&str; 23] = [
    "/predict",
    "/predict/batch",
    "/similar",
    "/search",
    "/popular",
    "/audience",
    "/page",
    "/preview",
    "/lookup",
    "/tokens",
    "/scenarios",
    "/scenarios/{id}",
    "/experiments",
    "/experiments/{id}",
    "/items",
    "/events",
    "/health",
    "/ready",
    "/model",
    "/metrics",
    "/items/{id}",
    "/users/{id}",
    "other",
];
const LATENCY_BUCKETS: [f64; 14] =
    [1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 2.5, 10.0];

/// One of a fixed few, so that no client can add a label.
#[derive(Clone, Copy)]
pub(crate) struct Route(usize);

impl Route {
    pub fn of(path: &str) -> Self {
        let matches = |pattern: &&str| {
            *pattern == path || pattern.strip_suffix("{id}").is_some_and(|start| path.starts_with(start))
        };
        Self(PATTERNS.iter().position(matches).unwrap_or(PATTERNS.len() - 1))
    }

    pub fn pattern(self) -> &'static str {
        PATTERNS[self.0]
    }
}

pub(crate) struct Metrics {
    registry: Registry,
    latency: [Histogram; PATTERNS.len()],
    errors: IntCounterVec,
    lists: [IntCounter; 4],
    short_lists: IntCounter,
    pub events: IntCounter,
    pub lost_lists: IntCounter,
    /// Lists, lost lists, clicks, purchases and revenue, as all replicas together have counted them.
    scenarios: [GaugeVec; 5],
    pub reloads: IntCounter,
    pub failed_reloads: IntCounter,
    state_up: IntGauge,
    pub connections: IntGauge,
    queue_depth: IntGauge,
    live_bytes: IntGauge,
    model_age: Gauge,
    model: IntGaugeVec,
}

fn registered<T: Collector + Clone + 'static>(registry: &Registry, metric: prometheus::Result<T>) -> T {
    let metric = metric.expect("a valid name");
    registry.register(Box::new(metric.clone())).expect("a name of its own");
    metric
}

impl Metrics {
    pub fn new() -> Self {
        let registry = Registry::new();
        let counter = |name, help| registered(&registry, IntCounter::new(name, help));
        let gauge = |name, help| registered(&registry, IntGauge::new(name, help));
        let counters = |name, help, labels| registered(&registry, IntCounterVec::new(Opts::new(name, help), labels));
        let latency = HistogramOpts::new("alsike_request_duration_seconds", "Time from a request's head to its reply");
        let latency = registered(&registry, HistogramVec::new(latency.buckets(LATENCY_BUCKETS.into()), &["route"]));
        let lists = counters("alsike_lists_total", "Lists served; those from `popular` are fallbacks", &["source"][..]);
        let metrics = Self {
            latency: PATTERNS.map(|route| latency.with_label_values(&[route])),
            errors: counters("alsike_errors_total", "Replies with a status of 400 or more", &["route", "status"]),
            lists: [Source::Personal, Source::History, Source::Popular, Source::Content]
                .map(|source| lists.with_label_values(&[source.name()])),
            short_lists: counter("alsike_short_lists_total", "Lists with fewer items than were asked for"),
            events: counter("alsike_events_total", "Live events that this server stored"),
            lost_lists: counter("alsike_lost_lists_total", "Lists that this server showed and had no room to record"),
            scenarios: [
                ("alsike_scenario_lists", "Lists that a scenario has shown"),
                ("alsike_scenario_lost_lists", "Lists that a scenario has shown, and that could not be recorded"),
                ("alsike_scenario_clicks", "Clicks on a scenario's lists"),
                ("alsike_scenario_purchases", "Purchases that a scenario's lists led to"),
                ("alsike_scenario_revenue", "The revenue of those purchases, less refunds"),
            ]
            .map(|(name, help)| registered(&registry, GaugeVec::new(Opts::new(name, help), &["scenario"]))),
            reloads: counter("alsike_reloads_total", "Versions swapped in"),
            failed_reloads: counter("alsike_failed_reloads_total", "Attempts to swap in a version that failed"),
            state_up: gauge("alsike_state_up", "Whether the live state could be read at the last attempt"),
            connections: gauge("alsike_connections", "Open connections"),
            queue_depth: gauge("alsike_queue_depth", "Requests that are running on the pool or waiting for it"),
            live_bytes: gauge("alsike_live_bytes", "Memory taken by live events that no training has absorbed"),
            model_age: registered(
                &registry,
                Gauge::new("alsike_model_age_seconds", "Time since the version in service was trained"),
            ),
            model: registered(
                &registry,
                IntGaugeVec::new(Opts::new("alsike_model_info", "The version in service"), &["version"]),
            ),
            registry,
        };
        // So that a rule on the rate of errors has a series before the first one.
        metrics.errors.with_label_values(&[PATTERNS[0], "500"]);
        metrics
    }

    pub fn observe(&self, route: Route, status: StatusCode, seconds: f64) {
        self.latency[route.0].observe(seconds);
        if status.as_u16() >= 400 {
            self.errors.with_label_values(&[route.pattern(), status.as_str()]).inc();
        }
    }

    pub fn count_list(&self, list: &List, asked: usize) {
        self.lists[list.source as usize].inc();
        if list.items.len() < asked {
            self.short_lists.inc();
        }
    }

    pub fn show_scenarios(&self, totals: Vec<(String, Counts)>) {
        for (scenario, Counts { lists, lost, clicks, purchases, revenue }) in totals {
            let values = [lists as f64, lost as f64, clicks as f64, purchases as f64, revenue];
            self.scenarios
                .iter()
                .zip(values)
                .for_each(|(gauge, value)| gauge.with_label_values(&[&scenario]).set(value));
        }
    }

    pub fn text(&self, served: &Served, is_state_up: bool, queue_depth: usize) -> String {
        self.state_up.set(is_state_up.into());
        self.queue_depth.set(queue_depth as i64);
        self.live_bytes.set(served.live_bytes() as i64);
        self.model_age.set((now() - served.manifest.created_at()) as f64 / 1000.0);
        self.model.reset();
        self.model.with_label_values(&[&served.manifest.version]).set(1);
        TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap_or_default()
    }
}
