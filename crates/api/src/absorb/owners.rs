//! Settles whose rows are whose: drops those of deleted users, gives visitors' to their users, and sets aside those
//! of nobody.

use std::sync::Arc;

use alsike_engine::events::{Additions, Event, EventLog};
use alsike_store::events::NOBODY;
use alsike_store::events::event_id::EventId;
use alsike_tables::time::{MINUTE, MOST_AHEAD, Millis};
use fixedbitset::FixedBitSet;

use super::snapshot::Snapshot;

/// Whether a row is certain to be after `time`. An undated one is not, nor one that is dated after `now`.
pub(super) fn is_after(row: Event, time: Millis, now: Millis, has_local_times: bool) -> bool {
    let ahead = if has_local_times && !EventId(row.id).is_live() { MOST_AHEAD } else { 0 };
    row.time > time + ahead && row.time <= now + ahead + MINUTE
}

/// Also gives the number of rows of deleted users.
pub(super) fn settled(mut log: EventLog, snapshot: &Snapshot, has_local_times: bool) -> (EventLog, usize) {
    let rows_of = |id: &str| log.users.find(log.users.spelling(id)).map_or(0..0, |user| log.range(user as usize));
    let mut dropped = FixedBitSet::with_capacity(log.len());
    for deletion in &snapshot.deletions {
        dropped.extend(rows_of(&deletion.user).filter(|&at| {
            let row = log.columns.get(at);
            // An event in the very millisecond of the deletion was stored after it, or it would have been erased.
            let deleted_at = deletion.time - i64::from(EventId(row.id).is_live());
            !is_after(row, deleted_at, snapshot.read_at, has_local_times)
        }));
    }
    let forgotten = dropped.count_ones(..);

    let mut moved = Additions::default();
    for merge in &snapshot.merges {
        for row in rows_of(&merge.visitor).filter(|&at| !dropped.put(at)).map(|at| log.columns.get(at)) {
            moved.event_users.push(moved.users.intern(log.users.spelling(&merge.user)));
            moved.columns.push(Event { item: moved.items.intern(log.items.get(row.item)), ..row });
        }
    }

    let anonymous = rows_of(NOBODY);
    if !anonymous.is_empty() {
        log.anonymous = Some(Arc::new(log.select(|_, at| anonymous.contains(&at))));
        dropped.insert_range(anonymous);
    }
    (if dropped.is_clear() { log } else { log.amended(&dropped, moved) }, forgotten)
}
