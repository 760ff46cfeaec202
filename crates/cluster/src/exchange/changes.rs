//! The live state as one process read it, for others that cannot reach it.

use alsike_engine::events::EventLog;
use alsike_engine::time::Millis;
use serde::{Deserialize, Serialize};

use super::users::shard_of;
use alsike_api::Result;
use alsike_api::live::absorb::absorb_changes;
use alsike_api::live::{Absorption, Deletion, LiveEvent, Position, State, now};
use alsike_store::models::Absorbed;

#[derive(Serialize, Deserialize)]
pub struct Changes {
    pub read_at: Millis,
    position: Option<Position>,
    marks: Vec<Deletion>,
    events: Vec<(i64, LiveEvent)>,
}

impl Changes {
    pub fn read(state: &mut State) -> Result<Self> {
        let mut changes = Self { read_at: now(), position: state.position()?, marks: Vec::new(), events: Vec::new() };
        if let Some(position) = &changes.position {
            changes.marks = state.deletions(0)?;
            let mut range = 0..position.sequence;
            while let Some(page) = state.next_events(&mut range)? {
                changes.events.extend(page);
            }
        }
        Ok(changes)
    }

    /// `log` is shard `number` of `shards`, and `files_reach` that of all together.
    pub(super) fn absorb(
        mut self,
        log: EventLog,
        (number, shards): (usize, usize),
        files_reach: Option<Millis>,
        plain: bool,
    ) -> Result<(EventLog, Absorption)> {
        self.events.retain(|(_, event)| shard_of(&event.user, shards) == number);
        let absorbed = Absorbed { position: self.position, events: 0, files_reach, files_read: self.read_at };
        absorb_changes(log, absorbed, &self.marks, |take| take(&self.events), plain)
    }
}
