//! The durable log of what changes between trainings: events, items, logins and deleted users.
//!
//! Every write takes the next numbers of one sequence. A reader needs only remember the last [`Position`] that it has
//! seen, and a model version the last that it learned from. A [`State`] refuses a database that lacks a position that
//! it was told to expect.

mod backup;
mod database;
mod error;
mod events;
mod item_change;
mod items;
mod lineage;
mod location;
mod merges;
mod postgres;
mod schema;
mod sqlite;
mod state;

pub use error::{Cause, Error, Mismatch, Result};
pub use events::{Deletion, LiveEvent, NewEvent, Receipt};
pub use item_change::{ItemChange, ItemEdit, LiveVector, LiveVectors, Stamp};
pub use lineage::Position;
pub use location::StateLocation;
pub use merges::Merge;
pub use postgres::PostgresUrl;
pub use state::State;

pub fn now() -> alsike_engine::time::Millis {
    jiff::Timestamp::now().as_millisecond()
}
