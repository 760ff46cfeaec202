//! Whether the service runs, and on what.

use axum::extract::State;
use axum::response::Response;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Shared, json};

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

/// Describe the model in service
#[utoipa::path(get, path = "/model", tag = "Service", responses((status = 200, description = "Its manifest", body = Object)))]
pub(crate) async fn model(State(app): Shared) -> Response {
    let mut manifest = app.served().manifest.clone();
    // A path on the machine that trained is no business of a client.
    manifest.record.catalog_folder = None;
    json(&manifest)
}
