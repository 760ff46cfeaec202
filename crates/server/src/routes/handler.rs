//! What handlers take and give.

use std::sync::Arc;

use axum::extract::{FromRef, FromRequestParts, Path, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::Response;
use serde::Serialize;

use crate::app::App;
use crate::body::MemoryBudget;
use crate::error::ApiError;

pub(super) type Shared = State<Arc<App>>;
pub(super) type Reply = Result<Response, ApiError>;

impl FromRef<Arc<App>> for MemoryBudget {
    fn from_ref(app: &Arc<App>) -> Self {
        app.memory.clone()
    }
}

/// For a reply that is always small. Any other needs a share of the budget.
pub(super) fn json(value: &impl Serialize) -> Response {
    let mut body = Vec::with_capacity(1024);
    serde_json::to_writer(&mut body, value).expect("replies have only text keys");
    let mut response = Response::new(body.into());
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

/// The `{id}` of a path.
pub(crate) struct PathId(pub String);

impl<S: Send + Sync> FromRequestParts<S> for PathId {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        let id = Path::from_request_parts(parts, state).await;
        id.map(|Path(id)| Self(id)).map_err(|error| ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, error.body_text()))
    }
}
