//! What each user did with each item.
//!
//! Ranking reads pairs, in which the repeats of an item are merged. A pair also describes its last event, so only the
//! other events of a pair take memory of their own.

mod gather;
mod merge;
mod stored;

pub use crate::pair::Pair;
pub use merge::types_of;
pub use stored::{Histories, Repeats};
