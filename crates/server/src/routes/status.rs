//! Whether the service runs, and on what.

use alsike_store::models::Manifest;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use super::handler::{Shared, json};

#[derive(Serialize, ToSchema)]
struct Health {
    #[schema(example = "running")]
    status: &'static str,
    model_loaded: bool,
}

/// Check that the service is alive
#[utoipa::path(get, path = "/health", tag = "Service", responses((status = 200, description = "It is", body = Health)))]
pub(crate) async fn health() -> Response {
    // The port opens only once a model is loaded.
    json(&Health { status: "running", model_loaded: true })
}

#[derive(Serialize, ToSchema)]
struct Ready<'a> {
    ready: bool,
    model_version: &'a str,
    /// Whether the live state can be used. Lists are served either way.
    state_up: bool,
    /// Why it cannot.
    #[serde(skip_serializing_if = "Option::is_none")]
    state_problem: Option<String>,
}

/// Check that the service can take requests
#[utoipa::path(get, path = "/ready", tag = "Service", responses((status = 200, description = "It can", body = Ready)))]
pub(crate) async fn ready(State(app): Shared) -> Response {
    let state_problem = app.writer.state_problem();
    json(&Ready {
        ready: true,
        model_version: &app.served().manifest.version,
        state_up: state_problem.is_none(),
        state_problem,
    })
}

/// Read the metrics
#[utoipa::path(get, path = "/metrics", tag = "Service", responses((status = 200, description = "In Prometheus's text format", body = String, content_type = "text/plain")))]
pub(crate) async fn metrics(State(app): Shared) -> Response {
    let text = app.metrics.text(&app.served(), app.writer.state_problem().is_none(), app.pool.depth());
    ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response()
}

/// Describe the model in service
#[utoipa::path(get, path = "/model", tag = "Service", responses((status = 200, description = "Its manifest", body = Object)))]
pub(crate) async fn model(State(app): Shared) -> Response {
    let mut manifest = Manifest::clone(&app.served().manifest);
    // Paths and addresses are no business of a client.
    manifest.record.catalog_folder = None;
    for encoder in manifest.record.encoders.values_mut().filter_map(serde_json::Value::as_object_mut) {
        encoder.retain(|key, _| ["provider", "text", "image"].contains(&key.as_str()));
    }
    json(&manifest)
}
