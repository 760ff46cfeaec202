//! Error replies, shaped as FastAPI shapes them.

use std::fmt::Display;

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use alsike_api::requests::Invalid;
use alsike_api::storefront::Refusal;

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Error)]
pub(crate) struct ApiError {
    #[serde(skip)]
    status: StatusCode,
    /// What is wrong.
    detail: String,
}

impl ApiError {
    pub fn new(status: StatusCode, detail: impl Display) -> Self {
        Self { status, detail: detail.to_string() }
    }

    pub fn not_found(detail: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    pub fn forbidden(detail: impl Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, detail)
    }

    pub fn busy() -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "the server has more requests than it can take; try again shortly")
    }
}

impl From<Invalid> for ApiError {
    fn from(invalid: Invalid) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, invalid)
    }
}

impl From<Refusal> for ApiError {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal {
            Refusal::Invalid(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Refusal::Missing { .. } => StatusCode::NOT_FOUND,
            Refusal::Conflict(_) => StatusCode::CONFLICT,
        };
        Self::new(status, refusal)
    }
}

impl From<alsike_api::Error> for ApiError {
    fn from(error: alsike_api::Error) -> Self {
        let alsike_api::Error::Storefront(refusal) = error else {
            // It may name a path or a host.
            tracing::error!(%error, "a request failed");
            let detail = "the live state or the models cannot be read now; the server's log says why";
            return Self::new(StatusCode::SERVICE_UNAVAILABLE, detail);
        };
        refusal.into()
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let may_retry = matches!(self.status, StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS);
        let retry = may_retry.then_some([(header::RETRY_AFTER, "1")]);
        let challenge = (self.status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        let codings =
            (self.status == StatusCode::UNSUPPORTED_MEDIA_TYPE).then_some([(header::ACCEPT_ENCODING, "identity")]);
        (self.status, retry, challenge, codings, Json(self)).into_response()
    }
}
