//! The routes, one file for each resource.

pub(crate) mod items;
pub(crate) mod lists;
mod page;
pub(crate) mod status;
pub(crate) mod users;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Path, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::Response;
use axum::routing::{get, post};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::Serialize;
use utoipa_swagger_ui::SwaggerUi;

use crate::error::ApiError;
use crate::openapi;
use crate::state::App;

const MAX_BODY_BYTES: usize = 8 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

type Shared = State<Arc<App>>;
type Reply = Result<Response, ApiError>;

pub(crate) fn router(app: Arc<App>) -> Router {
    // With no validator, the page asks nothing of any other host.
    let docs = SwaggerUi::new("/docs").config(utoipa_swagger_ui::Config::from("/openapi.json").validator_url("none"));
    Router::new()
        .route("/predict", post(lists::predict))
        .route("/predict/batch", post(lists::predict_batch))
        .route("/similar", post(lists::similar))
        .route("/items/{id}", get(items::get_item))
        .route("/items/{id}/image", get(items::get_image))
        .route("/users", get(users::sample_users))
        .route("/users/{id}", get(users::get_user))
        .route("/health", get(status::health))
        .route("/model", get(status::model))
        .route("/openapi.json", get(async |State(app): Shared| json(&openapi::for_model(&app.served()))))
        .merge(page::router())
        .merge(docs)
        .fallback(async || ApiError::not_found("Not Found"))
        .method_not_allowed_fallback(async || ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "Method Not Allowed"))
        .with_state(app)
}

fn json(value: &impl Serialize) -> Response {
    let mut body = Vec::with_capacity(1024);
    serde_json::to_writer(&mut body, value).expect("replies have only text keys");
    let mut response = Response::new(body.into());
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

/// A request's whole body, within the limits of size and time.
pub(crate) struct Body(Bytes);

impl<S: Sync> FromRequest<S> for Body {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        let collected = tokio::time::timeout(BODY_TIMEOUT, Limited::new(request.into_body(), MAX_BODY_BYTES).collect());
        match collected.await {
            Ok(Ok(body)) => Ok(Self(body.to_bytes())),
            Ok(Err(error)) if error.is::<LengthLimitError>() => {
                Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "the body is larger than 8 MiB"))
            }
            Ok(Err(error)) => Err(ApiError::new(StatusCode::BAD_REQUEST, format!("cannot read the body: {error}"))),
            Err(_) => Err(ApiError::new(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive")),
        }
    }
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
