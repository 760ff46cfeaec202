//! Runs slow work on threads of its own, a bounded number at a time.

use std::sync::Arc;

use axum::http::StatusCode;
use tokio::sync::{Semaphore, oneshot};

use crate::error::ApiError;

const WAITING: usize = 256;

pub(crate) struct Threads {
    waiting: Semaphore,
    running: Arc<Semaphore>,
}

impl Threads {
    pub fn new(running: usize) -> Self {
        Self { waiting: Semaphore::new(WAITING), running: Arc::new(Semaphore::new(running)) }
    }

    /// Work that has begun keeps its thread until it ends, even if nobody waits for it any more.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T, ApiError> {
        let _place = self.waiting.try_acquire().map_err(|_| ApiError::busy())?;
        let turn = self.running.clone().acquire_owned().await.map_err(|_| ApiError::busy())?;
        let (reply, answer) = oneshot::channel();
        std::thread::Builder::new().spawn(move || _ = (reply.send(work()), turn)).map_err(|_| ApiError::busy())?;
        answer
            .await
            .map_err(|_| ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "the request failed; see the server's log"))
    }
}
