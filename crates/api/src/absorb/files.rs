//! What absorbing has to know of all the files, even where a process sees only some users.

use alsike_engine::events::EventLog;
use alsike_engine::time::{DAY, Millis, UNDATED};
use alsike_store::events::event_id::EventId;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// Of the rows that are no export of the live state.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct FileFacts {
    has_rows: bool,
    has_times: bool,
    has_types: bool,
    /// The latest time, strays in the future aside.
    pub(super) reach: Option<Millis>,
}

impl FileFacts {
    pub fn of(log: &EventLog, now: Millis) -> Self {
        let events = (0..log.len()).into_par_iter().map(|at| log.columns.get(at));
        let of_row = events.filter(|event| !EventId(event.id).is_live()).map(|row| Self {
            has_rows: true,
            has_times: row.time != UNDATED,
            has_types: row.kind != 0,
            reach: Some(row.time).filter(|&time| time != UNDATED && time <= now + DAY),
        });
        of_row.reduce(Self::default, Self::plus)
    }

    pub fn plus(self, more: Self) -> Self {
        Self {
            has_rows: self.has_rows | more.has_rows,
            has_times: self.has_times | more.has_times,
            has_types: self.has_types | more.has_types,
            reach: self.reach.max(more.reach),
        }
    }

    /// Live events bring no times to files that have none: all the rows would count as ancient.
    pub(super) fn keeps_times(self) -> bool {
        self.has_times || !self.has_rows
    }

    pub(super) fn keeps_types(self) -> bool {
        self.has_types || !self.has_rows
    }
}
