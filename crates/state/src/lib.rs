//! The durable log of what changes between trainings: events, items, logins, deleted users and documents.
//!
//! Every write takes the next numbers of one sequence. A reader needs only remember the last [`Position`] that it has
//! seen, and a model version the last that it learned from. A [`State`] refuses a database that lacks a position that
//! it was told to expect.

mod assignments;
mod backup;
mod database;
mod documents;
mod error;
mod events;
mod item_change;
mod items;
mod lineage;
mod location;
mod merges;
mod postgres;
mod schema;
pub mod shown;
mod sqlite;
mod state;

pub use assignments::Arm;
pub use documents::Documents;
pub use error::{Cause, Error, Mismatch, Result};
pub use events::{Deed, Deletion, LiveEvent, NewEvent, Receipt};
pub use item_change::{ItemChange, ItemEdit, LiveVector, LiveVectors, Stamp};
pub use lineage::Position;
pub use location::StateLocation;
pub use merges::Merge;
pub use postgres::PostgresUrl;
pub use state::State;

/// Text that nobody can guess, of twice as many hexadecimal digits as `BYTES`.
pub fn secret<const BYTES: usize>() -> String {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).expect("the system has random numbers");
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn now() -> alsike_engine::time::Millis {
    jiff::Timestamp::now().as_millisecond()
}
