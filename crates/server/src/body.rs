//! Reads a request's body within limits of size, time and the memory of all bodies together.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use http_body_util::BodyExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::app::App;
use crate::error::ApiError;
use crate::front::Anonymous;

const MAX_BYTES: usize = 8 << 20;
const TIMEOUT: Duration = Duration::from_secs(15);
/// Bodies up to this size are bounded by the number of connections, so that large ones cannot crowd them out.
const FREE_BYTES: usize = 8 << 10;
const BUDGET_BYTES: usize = 128 << 20;

pub(crate) struct BodyBudget(Arc<Semaphore>);

impl BodyBudget {
    pub fn new() -> Self {
        Self(Arc::new(Semaphore::new(BUDGET_BYTES)))
    }
}

#[derive(Default)]
pub(crate) struct Body {
    bytes: Vec<u8>,
    share: Option<OwnedSemaphorePermit>,
}

impl std::ops::Deref for Body {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Body {
    fn push(&mut self, more: &[u8], most: usize, budget: &BodyBudget) -> Result<(), ApiError> {
        if self.len() + more.len() > most {
            return Err(ApiError::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("the body is larger than {}", if most == MAX_BYTES { "8 MiB" } else { "8 KiB" }),
            ));
        }
        if self.len() + more.len() > FREE_BYTES {
            let permit = budget.0.clone().try_acquire_many_owned(more.len() as u32).map_err(|_| ApiError::busy())?;
            match &mut self.share {
                Some(share) => share.merge(permit),
                None => self.share = Some(permit),
            }
        }
        self.bytes.extend_from_slice(more);
        Ok(())
    }
}

impl FromRequest<Arc<App>> for Body {
    type Rejection = ApiError;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, ApiError> {
        // A caller with no key gets no share of the budget.
        let most = if request.extensions().get::<Anonymous>().is_some() { FREE_BYTES } else { MAX_BYTES };
        let read = async {
            let (mut stream, mut body) = (request.into_body(), Self::default());
            while let Some(frame) = stream.frame().await {
                let frame = frame.map_err(|error| {
                    ApiError::new(StatusCode::BAD_REQUEST, format!("cannot read the body: {error}"))
                })?;
                frame.data_ref().map_or(Ok(()), |data| body.push(data, most, &app.bodies))?;
            }
            Ok(body)
        };
        let too_slow = |_| ApiError::new(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive");
        tokio::time::timeout(TIMEOUT, read).await.map_err(too_slow)?
    }
}
