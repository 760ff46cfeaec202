//! A model directory together with its live state.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use alsike_state::{Position, State, StateLocation};
use alsike_store::models::{Manifest, ModelDirectory};

use crate::error::Result;
use crate::live::{Overlay, Served};

/// Where versions of a model and their live state are kept. All work on either starts here.
///
/// The directory remembers which state goes with it and how far that had come, so that a state which is missing, is
/// another one, or was restored from a backup is refused until it is [accepted](Self::accept_state).
#[derive(Clone)]
pub struct Deployment {
    pub models: ModelDirectory,
    pub state_location: StateLocation,
}

impl Deployment {
    /// `models` is a folder or an `s3://` URL. `state` is a file or a PostgreSQL connection string, and by default
    /// `state.db` in that folder. Nothing is created yet.
    pub fn open(models: impl Into<PathBuf>, state: Option<&Path>) -> Result<Self> {
        let models = ModelDirectory::open(models)?;
        let state_location = StateLocation::new(state, models.folder())?;
        Ok(Self { models, state_location })
    }

    /// The live state, which has to hold all that it was last seen with, and all that these versions learned from it.
    pub(crate) fn state_under<'a>(&self, versions: impl IntoIterator<Item = &'a Manifest>) -> Result<State> {
        let mut state = State::new(self.state_location.clone());
        let last_seen = self.models.state_position()?;
        last_seen.iter().for_each(|position| state.expect(position));
        versions.into_iter().flat_map(|it| &it.record.absorbed.position).for_each(|position| state.expect(position));
        Ok(state)
    }

    /// The live state of the version in service.
    pub fn state(&self) -> Result<State> {
        self.state_under(&self.models.manifest_in_service()?)
    }

    /// Records that the state has come as far as `position`. A folder that Spark saved is never written to.
    pub fn remember(&self, position: &Position) -> Result<()> {
        if !self.models.is_spark() {
            self.models.remember_state(position)?;
        }
        Ok(())
    }

    /// A version with the live state over it, and the connection that keeps it up to date. Live events beyond
    /// `memory_limit` bytes are read from the state whenever they are needed.
    pub fn follow(&self, version: &str, memory_limit: usize) -> Result<(Overlay, State)> {
        let (model, manifest) = self.models.load(version)?;
        let mut state = self.state_under([&manifest])?;
        let mut overlay = Overlay::new(model, manifest, &self.state_location, memory_limit);
        overlay.catch_up(&mut state)?;
        Ok((overlay, state))
    }

    /// The version in service, with the live state as it is now.
    pub fn load(&self) -> Result<Arc<Served>> {
        self.load_version(&self.models.require_current()?)
    }

    /// Any version, with the live state as it is now.
    pub fn load_version(&self, version: &str) -> Result<Arc<Served>> {
        let (overlay, _) = self.follow(version, usize::MAX)?;
        Ok(overlay.served().clone())
    }
}
