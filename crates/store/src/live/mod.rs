//! What changes between trainings: events, items and forgotten users.
//!
//! Every write takes the next numbers of one sequence. A reader needs only remember the last number it has seen, and
//! a model version the last that it learned from.

pub(crate) mod absorb;
mod database;
mod items;
mod overlay;
mod people;
mod state;
mod vectors;

use alsike_engine::time::Millis;
use serde::{Deserialize, Serialize};

pub use absorb::{Absorption, absorb, files_reach};
pub use database::StateLocation;
pub use items::{EncoderInput, ItemChange, ItemEdit, ItemView};
pub use overlay::{Overlay, Served};
pub use people::Person;
pub(crate) use state::Forgotten;
pub use state::State;
pub use vectors::{LiveVector, PutEmbeddings, Stamp};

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
