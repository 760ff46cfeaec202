//! The live state at the moment that a training reads it.

use alsike_state::{Deletion, LiveEvent, Merge, Position, State};
use alsike_tables::time::Millis;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::error::Result;

/// The live state at one moment, apart from its events.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Snapshot {
    pub position: Option<Position>,
    pub read_at: Millis,
    pub deletions: Vec<Deletion>,
    pub merges: Vec<Merge>,
}

impl Snapshot {
    /// Of no state at all.
    pub fn empty() -> Self {
        Self { read_at: alsike_state::now(), ..Self::default() }
    }

    pub fn read(state: &mut State) -> Result<Self> {
        let Some(position) = state.position()? else { return Ok(Self::empty()) };
        // Before deletions, so that a merge which is missed for its user's deletion shows as the visitor's.
        let merges = state.merges(&position, 0)?;
        Ok(Self { position: Some(position), deletions: state.deletions(0)?, merges, ..Self::empty() })
    }

    /// The user of each visitor who has logged in.
    pub fn owners(&self) -> HashMap<&str, &str> {
        self.merges.iter().map(|merge| (merge.visitor.as_str(), merge.user.as_str())).collect()
    }

    /// Hands over the events up to this moment, in order, a page at a time.
    pub fn each_page(&self, state: &mut State, mut take: impl FnMut(Vec<(i64, LiveEvent)>)) -> Result<()> {
        let mut unread = 0..self.position.as_ref().map_or(0, |position| position.sequence);
        while let Some(page) = state.next_events(&mut unread)? {
            take(page);
        }
        Ok(())
    }
}
