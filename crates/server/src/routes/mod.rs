//! The routes, one file for each resource.

pub(crate) mod events;
pub(crate) mod experiments;
mod handler;
pub(crate) mod items;
pub(crate) mod lists;
pub(crate) mod lookup;
pub(crate) mod page;
pub(crate) mod preview;
mod ranking;
pub(crate) mod scenarios;
pub(crate) mod search;
pub(crate) mod status;
pub(crate) mod tokens;
pub(crate) mod users;
mod web;

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{get, patch, post};

use crate::access::Level;
use crate::app::App;
use crate::error::ApiError;
use crate::openapi;
use handler::{Reply, Shared};

pub(crate) fn router(app: Arc<App>) -> Router {
    Router::new()
        .route("/predict", post(lists::predict))
        .route("/predict/batch", post(lists::predict_batch))
        .route("/similar", post(lists::similar))
        .route("/search", post(search::search))
        .route("/popular", post(lists::popular))
        .route("/audience", post(lists::audience))
        .route("/page", post(page::page))
        .route("/preview", post(preview::preview))
        .route("/lookup", post(lookup::lookup))
        .route("/tokens", post(tokens::post_token))
        .route("/scenarios", get(scenarios::list_scenarios))
        .route(
            "/scenarios/{name}",
            get(scenarios::get_scenario).put(scenarios::put_scenario).delete(scenarios::delete_scenario),
        )
        .route("/scenarios/{name}/report", get(scenarios::scenario_report))
        .route("/experiments", get(experiments::list_experiments))
        .route(
            "/experiments/{name}",
            get(experiments::get_experiment).put(experiments::put_experiment).delete(experiments::delete_experiment),
        )
        .route("/experiments/{name}/report", get(experiments::experiment_report))
        .route("/experiments/{name}/stop", post(experiments::stop_experiment))
        .route("/experiments/{name}/promote", post(experiments::promote_experiment))
        .route("/items", patch(items::patch_items))
        .route("/events", post(events::post_events))
        .route(
            "/items/{id}",
            get(items::get_item).put(items::put_item).patch(items::patch_item).delete(items::delete_item),
        )
        .route("/items/{id}/image", get(items::get_image))
        .route("/users", get(users::sample_users))
        .route("/users/{id}", get(users::get_user).delete(users::delete_user))
        .route("/users/{id}/merge", post(users::merge_user))
        .route("/health", get(status::health))
        .route("/ready", get(status::ready))
        .route("/metrics", get(status::metrics))
        .route("/model", get(status::model))
        .route("/openapi.json", get(document))
        .merge(web::router())
        .fallback(async || ApiError::not_found("Not Found"))
        .method_not_allowed_fallback(async || ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "Method Not Allowed"))
        .with_state(app)
}

/// Its examples name real items and users only for a caller who may see them.
async fn document(State(app): Shared, level: Level) -> Reply {
    let names = if level >= Level::Api { openapi::Names::of(&app, level) } else { openapi::Names::made_up() };
    app.memory.share().into_json_reply(&openapi::document(&names))
}
