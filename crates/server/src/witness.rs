//! Notes in the model directory how far the live state has come, so that a later process can tell if it fell back.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use alsike_api::Deployment;
use alsike_state::Position;

/// Writes to a bucket are paid for one by one.
const EVERY_IN_BUCKET: Duration = Duration::from_secs(10);
const EVERY_IN_FOLDER: Duration = Duration::from_millis(200);

pub(crate) struct Witness {
    deployment: Deployment,
    latest: Mutex<Option<Position>>,
    /// The last position that was written, or that could not be. Its lock is held while writing.
    noted: Mutex<Option<Position>>,
}

impl Witness {
    /// Starts a thread, so that a slow disk or bucket holds up no write.
    pub fn start(deployment: Deployment) -> Arc<Self> {
        let every = if deployment.models.folder().is_some() { EVERY_IN_FOLDER } else { EVERY_IN_BUCKET };
        let witness = Arc::new(Self { deployment, latest: Mutex::default(), noted: Mutex::default() });
        let noting = witness.clone();
        std::thread::spawn(move || {
            loop {
                noting.note();
                std::thread::sleep(every);
            }
        });
        witness
    }

    pub fn see(&self, position: Option<&Position>) {
        let before =
            std::mem::replace(&mut *self.latest.lock().unwrap_or_else(PoisonError::into_inner), position.cloned());
        // That there is a state at all is on disk before its first write is answered.
        if before.is_none() && position.is_some() && self.deployment.models.folder().is_some() {
            self.note();
        }
    }

    pub fn note(&self) {
        let mut noted = self.noted.lock().unwrap_or_else(PoisonError::into_inner);
        let latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let Some(position) = latest.filter(|latest| noted.as_ref() != Some(latest)) else { return };
        if let (Err(error), None) = (self.deployment.remember(&position), &noted.as_ref()) {
            tracing::warn!(%error, "the model directory is read-only, so only training will record the live state in it");
        }
        *noted = Some(position);
    }
}
