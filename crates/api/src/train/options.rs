//! What a training is asked to do.

use std::path::PathBuf;

use alsike_engine::ids::IdType;
use alsike_store::events::ReadFlags;
use alsike_trainer::Choices;

/// The events and the catalogue, and how to read them.
#[derive(Clone, Default)]
pub struct Input {
    /// Files or folders, here or on S3; `-` for standard input; and for `query`, PostgreSQL connection strings.
    pub events: Vec<PathBuf>,
    /// A `SELECT`, for the databases among `events`, or else for that of the live state.
    pub query: Option<String>,
    pub catalog: Option<PathBuf>,
    pub flags: ReadFlags,
    /// A SQL condition that rows must meet.
    pub condition: Option<String>,
}

/// Earlier settings, to be used in place of tuning.
#[derive(Clone)]
pub enum Params {
    /// Those of the version in service, along with the flags that its input was read with.
    Current,
    /// A manifest, a version's folder, or a file of settings alone.
    File(PathBuf),
}

/// What to learn from, and which settings are fixed.
#[derive(Clone, Default)]
pub struct Recipe {
    pub input: Input,
    pub choices: Choices,
    pub params: Option<Params>,
}

impl Recipe {
    /// With everything found and tuned.
    pub fn for_events(events: impl Into<PathBuf>) -> Self {
        Self { input: Input { events: vec![events.into()], ..Input::default() }, ..Self::default() }
    }
}

#[derive(Clone, Default)]
pub struct TrainOptions {
    pub recipe: Recipe,
    /// How JSON shows item ids. By default as the version in service does, or else as numbers if all are.
    pub id_type: Option<IdType>,
    /// Puts the version in service even if the gate objects.
    pub force: bool,
}
