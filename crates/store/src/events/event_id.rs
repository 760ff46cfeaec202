//! Event ids, each packed into 64 bits.

use std::hash::{BuildHasher, Hasher};

use alsike_engine::ids::whole_number;

const MADE_PREFIX: &str = "live-";
const LIVE_BIT: u64 = 1;
const SCHEME_BITS: u64 = 0b110;

/// The id of a live event that was sent with none.
pub fn made(state_id: &str, sequence: i64) -> String {
    format!("{MADE_PREFIX}{state_id}-{sequence}")
}

/// Ids of two schemes come from two systems, and so say nothing of each other: a table's row numbers are not the ids
/// that a client sends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scheme {
    None,
    Number,
    Text,
    Made,
}

/// A hash of an id, its scheme, and whether the event came through the live state. It is only ever compared within one
/// user's events with one item.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EventId(pub u64);

impl EventId {
    /// An empty text is no id.
    pub fn new(text: &str, is_live: bool) -> Self {
        let (scheme, text) = match whole_number(text) {
            _ if text.is_empty() => return Self(is_live.into()),
            Some(number) => (Scheme::Number, number),
            None if text.starts_with(MADE_PREFIX) => (Scheme::Made, text),
            None => (Scheme::Text, text),
        };
        // With a fixed seed, since every executor of a cluster has to agree.
        let mut hasher = foldhash::quality::FixedState::default().build_hasher();
        hasher.write(text.as_bytes());
        Self(hasher.finish() << 3 | (scheme as u64) << 1 | u64::from(is_live))
    }

    pub fn scheme(self) -> Scheme {
        [Scheme::None, Scheme::Number, Scheme::Text, Scheme::Made][(self.0 & SCHEME_BITS) as usize >> 1]
    }

    pub fn is_live(self) -> bool {
        self.0 & LIVE_BIT != 0
    }

    /// What two sightings of one event share. `None` if there is no id.
    pub fn key(self) -> Option<u64> {
        (self.scheme() != Scheme::None).then_some(self.0 & !LIVE_BIT)
    }
}
