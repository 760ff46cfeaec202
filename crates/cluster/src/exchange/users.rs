//! Takes logs apart by user, and puts them together.

use std::sync::Arc;

use alsike_engine::events::{Columns, EventLog, Meaning};
use alsike_engine::ids::Ids;

use alsike_store::events::MAX_EVENT_TYPES;
use alsike_tables::error::{Error, Result};

/// The same on every machine and in every run.
pub(super) fn shard_of(user: &str, shards: usize) -> usize {
    crc32fast::hash(user.as_bytes()) as usize % shards
}

/// One log for each shard, at the cost of one pass over `log` however many they are.
pub(super) fn by_shard(log: &EventLog, shards: usize) -> impl Iterator<Item = EventLog> {
    let mut members = vec![Vec::new(); shards];
    log.users.iter().enumerate().for_each(|(user, id)| members[shard_of(id, shards)].push(user));
    let mut new_rows = vec![None; log.items.len()];
    members.into_iter().map(move |users| of_users(log, &users, &mut new_rows))
}

/// `new_rows` has a `None` for each item, before and after.
fn of_users(log: &EventLog, users: &[usize], new_rows: &mut [Option<u32>]) -> EventLog {
    let ranges = || users.iter().map(|&user| log.offsets[user]..log.offsets[user + 1]);
    fn pick<T: Copy>(column: &[T], ranges: impl Iterator<Item = std::ops::Range<usize>>) -> Vec<T> {
        ranges.filter_map(|range| column.get(range)).collect::<Vec<_>>().concat()
    }
    let Columns { items, values, times, kinds } = &log.columns;
    let mut items = pick(items, ranges());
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
        columns: Columns {
            items,
            values: pick(values, ranges()),
            times: pick(times, ranges()),
            kinds: pick(kinds, ranges()),
        },
    }
}

/// The event types of all `meanings`, in the order of their names.
pub(super) fn all_kinds<'a>(meanings: impl Iterator<Item = &'a Meaning>) -> Result<Vec<String>> {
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
    let (mut user_rows, mut item_rows) = (user_rows.into_iter(), &item_rows[..]);
    let (mut event_users, mut all) = (Vec::new(), Columns::default());
    for EventLog { items, meaning: own, offsets, columns, .. } in logs {
        for (ends, user) in offsets.windows(2).zip(&mut user_rows) {
            event_users.extend(std::iter::repeat_n(user, ends[1] - ends[0]));
        }
        let new_items = item_rows.split_off(..items.len()).unwrap_or_default();
        let new_kind = |name: &String| meaning.kinds.iter().position(|kind| kind == name).unwrap_or(0) as u8;
        let new_kinds: Vec<u8> = own.kinds.iter().map(new_kind).collect();
        let start = all.items.len();
        all.items.extend(columns.items.iter().map(|&item| new_items[item as usize]));
        // Absorbing live events gives values to a log that had none.
        if !columns.values.is_empty() || !all.values.is_empty() {
            all.values.resize(start, 1.0);
            all.values.extend(columns.values);
            all.values.resize(all.items.len(), 1.0);
        }
        all.times.extend(columns.times);
        all.kinds.extend(columns.kinds.iter().map(|&kind| new_kinds[kind as usize]));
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
    let lengths = log.offsets.windows(2).map(|ends| ends[1] - ends[0]);
    let event_users = lengths.zip(0..).flat_map(|(length, user)| std::iter::repeat_n(user, length)).collect();
    Some(EventLog::new(Arc::unwrap_or_clone(log.users), Ids::clone(all), log.meaning, event_users, log.columns))
}
