//! What absorbing has to know of all the files, even where a process sees only some users.

use std::collections::BTreeSet;

use alsike_engine::events::{Event, EventLog};
use alsike_engine::time::{DAY, Millis, is_dated};
use alsike_store::events::event_id::EventId;
use serde::{Deserialize, Serialize};

/// One row in this many may lack a type, before such rows are taken for a file of purchases among the others.
const UNTYPED_RATIO: usize = 10;

/// Of the rows that are no export of the live state.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct FileFacts {
    /// The empty name is that of rows with no type.
    kinds: BTreeSet<String>,
    /// Those of the exports, which stand in for the files if there are no others.
    exported_kinds: BTreeSet<String>,
    rows: usize,
    untyped_rows: usize,
    has_times: bool,
    /// The latest time, strays in the future aside.
    pub(super) reach: Option<Millis>,
}

impl FileFacts {
    pub fn of(log: &EventLog, now: Millis) -> Self {
        let mut facts = Self::default();
        let mut is_used = [[false; 256]; 2];
        for Event { time, kind, id, .. } in (0..log.len()).map(|at| log.columns.get(at)) {
            let is_exported = EventId(id).is_live();
            is_used[usize::from(is_exported)][usize::from(kind)] = true;
            facts.rows += usize::from(!is_exported);
            facts.untyped_rows += usize::from(!is_exported && kind == 0);
            if !is_exported && is_dated(time) {
                facts.has_times = true;
                facts.reach = facts.reach.max(Some(time).filter(|&time| time <= now + DAY));
            }
        }
        let name = |kind: usize| log.meaning.kinds.get(kind).cloned().unwrap_or_default();
        [facts.kinds, facts.exported_kinds] =
            is_used.map(|used| (0..256).filter(|&kind| used[kind]).map(name).collect());
        facts
    }

    pub fn plus(self, more: Self) -> Self {
        Self {
            kinds: &self.kinds | &more.kinds,
            exported_kinds: &self.exported_kinds | &more.exported_kinds,
            rows: self.rows + more.rows,
            untyped_rows: self.untyped_rows + more.untyped_rows,
            has_times: self.has_times | more.has_times,
            reach: self.reach.max(more.reach),
        }
    }

    /// Live events do not date files that have no times: all the rows would count as ancient.
    pub(super) fn has_times(&self) -> bool {
        self.has_times || self.kinds.is_empty()
    }

    /// The types of the files, with the empty name if a fair share of their rows have none.
    pub(super) fn types(&self) -> BTreeSet<String> {
        let mut kinds = match self.rows {
            0 if self.exported_kinds.contains("") || self.exported_kinds.is_empty() => return [String::new()].into(),
            0 => self.exported_kinds.clone(),
            _ => self.kinds.clone(),
        };
        kinds.retain(|kind| !kind.is_empty() || self.untyped_rows * UNTYPED_RATIO > self.rows);
        kinds
    }
}
