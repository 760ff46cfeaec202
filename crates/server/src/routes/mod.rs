//! The routes, one file for each resource.

pub(crate) mod events;
pub(crate) mod items;
pub(crate) mod lists;
mod page;
pub(crate) mod search;
pub(crate) mod status;
pub(crate) mod users;

use std::sync::Arc;

use axum::Router;
use axum::extract::{FromRef, FromRequestParts, Path, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::Response;
use axum::routing::{get, post};
use serde::Serialize;

use crate::access::Level;
use crate::app::App;
use crate::body::BodyBudget;
use crate::error::ApiError;
use crate::openapi;

type Shared = State<Arc<App>>;
type Reply = Result<Response, ApiError>;

impl FromRef<Arc<App>> for BodyBudget {
    fn from_ref(app: &Arc<App>) -> Self {
        app.bodies.clone()
    }
}

pub(crate) fn router(app: Arc<App>) -> Router {
    Router::new()
        .route("/predict", post(lists::predict))
        .route("/predict/batch", post(lists::predict_batch))
        .route("/similar", post(lists::similar))
        .route("/search", post(search::search))
        .route("/events", post(events::post_events))
        .route(
            "/items/{id}",
            get(items::get_item).put(items::put_item).patch(items::patch_item).delete(items::delete_item),
        )
        .route("/items/{id}/image", get(items::get_image))
        .route("/users", get(users::sample_users))
        .route("/users/{id}", get(users::get_user).delete(users::delete_user))
        .route("/health", get(status::health))
        .route("/ready", get(status::ready))
        .route("/metrics", get(status::metrics))
        .route("/model", get(status::model))
        .route("/openapi.json", get(document))
        .merge(page::router())
        .fallback(async || ApiError::not_found("Not Found"))
        .method_not_allowed_fallback(async || ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "Method Not Allowed"))
        .with_state(app)
}

/// Its examples name real items and users only for a caller who may see them.
async fn document(State(app): Shared, level: Level) -> Reply {
    let served = app.served();
    let document = openapi::document((level >= Level::Api).then_some(&served), app.config.keys.is_empty());
    app.bodies.share().into_json_reply(&document)
}

/// For a reply that is always small. Any other needs a share of the budget.
fn json(value: &impl Serialize) -> Response {
    let mut body = Vec::with_capacity(1024);
    serde_json::to_writer(&mut body, value).expect("replies have only text keys");
    let mut response = Response::new(body.into());
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

/// The `{id}` of a path.
pub(crate) struct PathId(String);

impl<S: Send + Sync> FromRequestParts<S> for PathId {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        let id = Path::from_request_parts(parts, state).await;
        id.map(|Path(id)| Self(id)).map_err(|error| ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, error.body_text()))
    }
}
