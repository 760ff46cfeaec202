//! What changes between trainings: events, items and forgotten users.
//!
//! Every write takes the next numbers of one sequence. A reader needs only remember the last number it has seen, and
//! a model version the last that it learned from.

mod database;
mod error;
mod item_change;
mod postgres_client;
mod state;

use alsike_engine::time::Millis;
use serde::{Deserialize, Serialize};

pub use database::StateLocation;
pub use error::{Cause, Error, Result};
pub use item_change::{ItemChange, ItemEdit, LiveVector, LiveVectors, Stamp};
pub use postgres_client::PostgresUrl;
pub use state::{Forgotten, State};

pub fn now() -> Millis {
    jiff::Timestamp::now().as_millisecond()
}

/// A point in the life of one state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// Chosen at random when the state was made.
    pub state_id: String,
    pub sequence: i64,
}

/// As it was sent: weights are applied by whichever model reads it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LiveEvent {
    pub user: String,
    pub item: String,
    pub value: Option<f32>,
    pub event: Option<String>,
    pub time: Millis,
    /// When the server took it.
    pub received: Millis,
    /// A second event with the same id is dropped.
    pub id: Option<String>,
}
