//! Takes logs apart by user, and puts them together.

use std::sync::Arc;

use alsike_api::absorb::Snapshot;
use alsike_engine::events::{Columns, EventLog, Meaning};
use alsike_engine::ids::Ids;

use alsike_store::events::MAX_EVENT_TYPES;
use alsike_tables::error::{Error, Result};

/// The same on every machine and in every run.
pub fn shard_of(user: &str, shards: usize) -> usize {
    crc32fast::hash(user.as_bytes()) as usize % shards
}

/// One log for each shard, at the cost of one pass over `log` however many they are. A visitor who has logged in
/// goes with their user.
pub fn by_shard<'a>(log: &'a EventLog, snapshot: &Snapshot, shards: usize) -> impl Iterator<Item = EventLog> + use<'a> {
    let owners = snapshot.owners();
    let mut members = vec![Vec::new(); shards];
    log.users
        .iter()
        .enumerate()
        .for_each(|(user, id)| members[shard_of(owners.get(id).unwrap_or(&id), shards)].push(user));
    let mut new_rows = vec![None; log.items.len()];
    members.into_iter().map(move |users| of_users(log, &users, &mut new_rows))
}

/// `new_rows` has a `None` for each item, before and after.
fn of_users(log: &EventLog, users: &[usize], new_rows: &mut [Option<u32>]) -> EventLog {
    let ranges = || users.iter().map(|&user| log.offsets[user]..log.offsets[user + 1]);
    let mut columns = log.columns.gather(&Vec::from_iter(ranges().flatten().map(|at| at as u32)));
    let items = &mut columns.items;
    let mut used: Vec<u32> =
        items.iter().copied().filter(|&item| new_rows[item as usize].replace(0).is_none()).collect();
    used.sort_unstable();
    used.iter().zip(0..).for_each(|(&item, row)| new_rows[item as usize] = Some(row));
    items.iter_mut().for_each(|item| *item = new_rows[*item as usize].unwrap_or(0));
    used.iter().for_each(|&item| new_rows[item as usize] = None);

    let mut offsets = vec![0];
    ranges().for_each(|range| offsets.push(offsets[offsets.len() - 1] + range.len()));
    EventLog {
        users: Arc::new(users.iter().map(|&user| log.users.get(user as u32)).collect()),
        items: Arc::new(used.iter().map(|&item| log.items.get(item)).collect()),
        meaning: log.meaning.clone(),
        offsets,
        columns,
        anonymous: None,
    }
}

/// The event types of all `meanings`, in the order of their names.
pub fn all_kinds<'a>(meanings: impl Iterator<Item = &'a Meaning>) -> Result<Vec<String>> {
    let (kinds, _) = Ids::sorted(meanings.flat_map(|meaning| &meaning.kinds).map(String::as_str));
    if kinds.iter().filter(|kind| !kind.is_empty()).count() > MAX_EVENT_TYPES {
        let problem = format!("has more than {MAX_EVENT_TYPES} event types; pass --event-column none");
        return Err(Error::table("the input", problem));
    }
    Ok(kinds.iter().map(String::from).collect())
}

/// The events of `logs`, as if they had been read one after another. `meaning` has the event types of all.
pub fn united(logs: Vec<EventLog>, meaning: Meaning) -> EventLog {
    let (users, user_rows) = Ids::sorted(logs.iter().flat_map(|log| log.users.iter()));
    let (items, item_rows) = Ids::sorted(logs.iter().flat_map(|log| log.items.iter()));
    let mut user_rows = &user_rows[..];
    let mut item_rows = &item_rows[..];
    let mut event_users = Vec::new();
    let mut all = Columns::default();
    for mut log in logs {
        let new_users = user_rows.split_off(..log.users.len()).unwrap_or_default();
        let new_items = item_rows.split_off(..log.items.len()).unwrap_or_default();
        let new_kind = |name: &String| meaning.kinds.iter().position(|kind| kind == name).unwrap_or(0) as u8;
        let new_kinds: Vec<u8> = log.meaning.kinds.iter().map(new_kind).collect();
        event_users.extend(log.event_users().map(|user| new_users[user as usize]));
        log.columns.items.iter_mut().for_each(|item| *item = new_items[*item as usize]);
        log.columns.kinds.iter_mut().for_each(|kind| *kind = new_kinds[*kind as usize]);
        all.append(&log.columns);
    }
    EventLog::new(users, items, meaning, event_users, all)
}

/// `log` with its items in the rows of `all`, or `None` if one is not among them.
pub fn among_items(mut log: EventLog, all: &Arc<Ids>) -> Option<EventLog> {
    let rows: Vec<u32> = log.items.iter().map(|id| all.find(id)).collect::<Option<_>>()?;
    log.columns.items.iter_mut().for_each(|item| *item = rows[*item as usize]);
    if rows.is_sorted() {
        return Some(EventLog { items: all.clone(), ..log });
    }
    // The log's own ids are all numbers and sort by value, while the rest make them sort as text.
    let event_users = log.event_users().collect();
    let sorted = EventLog::new(Arc::unwrap_or_clone(log.users), Ids::clone(all), log.meaning, event_users, log.columns);
    Some(EventLog { anonymous: log.anonymous, ..sorted })
}
