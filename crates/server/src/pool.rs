//! Runs work off the threads that answer connections, a bounded amount at a time.

use std::sync::Arc;

use axum::http::StatusCode;
use tokio::sync::{Semaphore, oneshot};

use crate::error::ApiError;

pub(crate) struct Pool {
    /// One for each request that may be running or waiting. The runtime bounds how many of them run.
    places: Arc<Semaphore>,
    size: usize,
}

impl Pool {
    pub fn new(size: usize) -> Self {
        Self { places: Arc::new(Semaphore::new(size)), size }
    }

    pub fn depth(&self) -> usize {
        self.size - self.places.available_permits()
    }

    /// Refuses at once if the queue is full. `work` can ask whether its client has gone.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn Fn() -> bool) -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        let place = self.places.clone().try_acquire_owned().map_err(|_| ApiError::busy())?;
        let (reply, answer) = oneshot::channel();
        tokio::task::spawn_blocking(move || {
            if !reply.is_closed() {
                let result = work(&|| reply.is_closed());
                drop(place);
                reply.send(result).ok();
            }
        });
        answer
            .await
            .map_err(|_| ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "the request failed; see the server's log"))?
    }
}
