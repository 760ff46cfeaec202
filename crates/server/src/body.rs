//! Reads a request's body within limits of size, time and the memory of all requests together.

mod budget;
mod reply;

use alsike_api::requests;
use axum::extract::{FromRef, FromRequest, Request};
use axum::http::{HeaderValue, StatusCode, header};
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;

pub(crate) use budget::{MemoryBudget, SLOW_CLIENT, Share};
pub(crate) use reply::Buffer;

use crate::access::Level;
use crate::error::ApiError;

const MAX_BYTES: usize = 8 << 20;
pub(crate) const MAX_KEYLESS_BYTES: usize = 8 << 10;
const MAX_TOKEN_BYTES: usize = 64 << 10;
/// What an entry of a list takes once it is parsed, at most.
const ENTRY_BYTES: usize = 128;
/// The limits of a request's lists add up to no more than this many such entries.
const MAX_ENTRIES: usize = 256 << 10;

/// A request's body. Its share also has room for what the body becomes when parsed, so keep it as long as that.
pub(crate) struct Body {
    bytes: Vec<u8>,
    pub share: Share,
}

impl std::ops::Deref for Body {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Body {
    pub fn parse<T: DeserializeOwned>(&mut self) -> Result<T, ApiError> {
        let bytes = &self.bytes;
        Ok(self.share.during(parser_bytes(bytes), || requests::parse(bytes))??)
    }

    pub fn into_parts(self) -> (Vec<u8>, Share) {
        (self.bytes, self.share)
    }
}

/// What the parser itself may take. Its error quotes the text at fault, twice over, and with up to six bytes for each
/// one that is not printable ASCII.
pub(crate) fn parser_bytes(body: &[u8]) -> usize {
    2 * body.len() + 12 * body.iter().filter(|&&byte| byte > b'~' || byte == b'\\').count()
}

async fn read(request: Request, share: Share) -> Result<Body, ApiError> {
    let is_encoded = |coding: &HeaderValue| !coding.is_empty() && !coding.as_bytes().eq_ignore_ascii_case(b"identity");
    if request.headers().get_all(header::CONTENT_ENCODING).iter().any(is_encoded) {
        let detail = "no Content-Encoding is supported; send the body uncompressed";
        return Err(ApiError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, detail));
    }
    let (most, too_large) = match Level::of(request.extensions()) {
        Level::Public | Level::Basic => (MAX_KEYLESS_BYTES, "the body is larger than 8 KiB"),
        Level::Token => (MAX_TOKEN_BYTES, "with a token, the body may be at most 64 KiB"),
        Level::Api | Level::Admin => (MAX_BYTES, "the body is larger than 8 MiB"),
    };
    let mut frames = request.into_body();
    let mut buffer = Buffer::new(share);
    while let Some(frame) = frames.frame().await {
        let unreadable = |error| ApiError::new(StatusCode::BAD_REQUEST, format!("cannot read the body: {error}"));
        let data = frame.map_err(unreadable)?.into_data().unwrap_or_default();
        if buffer.bytes.len() + data.len() > most {
            return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, too_large));
        }
        buffer.push(&data)?;
    }
    let Buffer { bytes, mut share } = buffer;
    let entries = bytes.iter().filter(|&&byte| byte == b',').count();
    share.grow(bytes.len() + entries.min(MAX_ENTRIES) * ENTRY_BYTES)?;
    Ok(Body { bytes, share })
}

impl<S: Sync> FromRequest<S> for Body
where
    MemoryBudget: FromRef<S>,
{
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        let budget = MemoryBudget::from_ref(state);
        let share = budget.share();
        tokio::select! {
            biased;
            body = read(request, share) => body,
            () = budget.patience() => Err(ApiError::new(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive")),
        }
    }
}
