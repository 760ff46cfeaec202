//! A whole event log in memory, in an order that does not depend on the order of its rows.

use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::ids::Ids;
use crate::sparse::{AHEAD, balanced_spans, offsets_of, prefetch_at, split_mut};
use crate::time::{Millis, UNDATED};
use crate::weighting::{RatingScale, ValueKind};

/// Slots are numbered in 32 bits while the log is sorted.
pub const MAX_EVENTS: usize = u32::MAX as usize;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event {
    pub item: u32,
    pub value: f32,
    pub time: Millis,
    /// A row of [`EventLog::kinds`].
    pub kind: u8,
}

/// Events by column. A column that the input lacks is empty and takes no memory.
#[derive(Clone, Debug, Default)]
pub struct Columns {
    pub items: Vec<u32>,
    pub values: Vec<f32>,
    pub times: Vec<Millis>,
    pub kinds: Vec<u8>,
}

impl Columns {
    #[inline]
    pub fn get(&self, at: usize) -> Event {
        event_at(&self.items, &self.values, &self.times, &self.kinds, at)
    }
}

#[inline]
fn event_at(items: &[u32], values: &[f32], times: &[Millis], kinds: &[u8], at: usize) -> Event {
    Event {
        item: items[at],
        value: values.get(at).copied().unwrap_or(1.0),
        time: times.get(at).copied().unwrap_or(UNDATED),
        kind: kinds.get(at).copied().unwrap_or(0),
    }
}

/// How to understand the values of a log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Meaning {
    pub values: ValueKind,
    pub rating_scale: Option<RatingScale>,
    /// The names of event types.
    pub kinds: Vec<String>,
}

/// Events grouped by user, and within a user sorted by item and then time.
#[derive(Clone, Debug)]
pub struct EventLog {
    pub users: Arc<Ids>,
    pub items: Arc<Ids>,
    pub meaning: Meaning,
    pub offsets: Vec<usize>,
    pub columns: Columns,
}

impl EventLog {
    /// `event_users` and `columns` hold at most [`MAX_EVENTS`] events, in the order of the input.
    pub fn new(users: Ids, items: Ids, meaning: Meaning, event_users: Vec<u32>, columns: Columns) -> Self {
        let offsets = offsets_of(&event_users, users.len());
        let mut next: Vec<u32> = offsets.iter().map(|&offset| offset as u32).collect();
        let mut slots = event_users;
        for at in 0..slots.len() {
            prefetch_at(&next, slots.get(at + AHEAD));
            let user = slots[at] as usize;
            slots[at] = next[user];
            next[user] += 1;
        }
        // One column at a time, so that only one is ever held twice.
        let times = scatter(columns.times, &slots);
        let (event_items, values) = rayon::join(|| scatter(columns.items, &slots), || scatter(columns.values, &slots));
        let columns = Columns { items: event_items, values, times, kinds: scatter(columns.kinds, &slots) };
        let mut log = Self { users: Arc::new(users), items: Arc::new(items), meaning, offsets, columns };
        log.sort_within_users();
        log
    }

    fn sort_within_users(&mut self) {
        let Self { offsets, columns, meaning, .. } = self;
        let spans = balanced_spans(offsets, 8 * rayon::current_num_threads());
        let sizes =
            |len: usize| spans.iter().map(|span| offsets[span.end] - offsets[span.start]).map(move |n| n.min(len));
        let Columns { items, values, times, kinds } = columns;
        let lens = [items.len(), values.len(), times.len(), kinds.len()];
        let parts = (
            &spans,
            split_mut(items, sizes(lens[0])),
            split_mut(values, sizes(lens[1])),
            split_mut(times, sizes(lens[2])),
            split_mut(kinds, sizes(lens[3])),
        );
        parts.into_par_iter().for_each(|(span, items, values, times, kinds)| {
            let (mut keys, mut events) = (Vec::new(), Vec::new());
            for user in span.clone() {
                let range = offsets[user] - offsets[span.start]..offsets[user + 1] - offsets[span.start];
                keys.clear();
                keys.extend(range.clone().map(|at| u64::from(items[at]) << 32 | at as u64));
                keys.sort_unstable();
                events.clear();
                events.extend(keys.iter().map(|&key| event_at(items, values, times, kinds, key as u32 as usize)));
                for repeats in events.chunk_by_mut(|a, b| a.item == b.item).filter(|repeats| repeats.len() > 1) {
                    repeats.sort_by(|a, b| match (a.time, b.time, meaning.values) {
                        // Only the order of the input tells which of these is the latest.
                        (UNDATED, UNDATED, ValueKind::Ratings) => std::cmp::Ordering::Equal,
                        _ => a.time.cmp(&b.time).then(a.value.total_cmp(&b.value)).then(a.kind.cmp(&b.kind)),
                    });
                }
                for (at, event) in range.zip(&events) {
                    items[at] = event.item;
                    put(values, at, event.value);
                    put(times, at, event.time);
                    put(kinds, at, event.kind);
                }
            }
        });
    }

    pub fn len(&self) -> usize {
        self.columns.items.len()
    }

    pub fn is_empty(&self) -> bool {
        self.columns.items.is_empty()
    }

    /// The positions of a user's events, one range for each item.
    pub fn pairs(&self, user: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
        let mut start = self.offsets[user];
        self.columns.items[start..self.offsets[user + 1]].chunk_by(|a, b| a == b).map(move |repeats| {
            start += repeats.len();
            start - repeats.len()..start
        })
    }

    /// The events for which `keep(user, position)` holds, with only the users and items that they mention.
    pub fn select(&self, mut keep: impl FnMut(usize, usize) -> bool) -> Self {
        let (mut users, mut offsets, mut kept) = (Ids::default(), vec![0], Vec::<u32>::new());
        for user in 0..self.users.len() {
            kept.extend((self.offsets[user]..self.offsets[user + 1]).filter(|&at| keep(user, at)).map(|at| at as u32));
            if offsets.last() != Some(&kept.len()) {
                users.intern(self.users.get(user as u32));
                offsets.push(kept.len());
            }
        }
        let Columns { items, values, times, kinds } = &self.columns;
        let mut columns = Columns {
            items: gather(items, &kept),
            values: gather(values, &kept),
            times: gather(times, &kept),
            kinds: gather(kinds, &kept),
        };
        let mut new_rows = vec![None; self.items.len()];
        columns.items.iter().for_each(|&item| new_rows[item as usize] = Some(0));
        let mut items = Ids::default();
        for (id, row) in self.items.iter().zip(&mut new_rows).filter(|(_, row)| row.is_some()) {
            *row = Some(items.intern(id));
        }
        columns.items.iter_mut().for_each(|item| *item = new_rows[*item as usize].unwrap_or(0));
        Self { users: Arc::new(users), items: Arc::new(items), meaning: self.meaning.clone(), offsets, columns }
    }

    /// Keeps the events for which `keep(user, time)` holds and adds `more`, mostly in the log's own memory.
    pub fn amended(self, keep: impl Fn(usize, Millis) -> bool, more: Additions) -> Self {
        let Self { users, items, meaning, offsets, mut columns } = self;
        let mut event_users = Vec::with_capacity(columns.items.len() + more.events.len());
        let [is_dated, has_kinds] = [columns.times.len(), columns.kinds.len()].map(|len| len == columns.items.len());
        columns.values.resize(columns.items.len(), 1.0);
        for user in 0..users.len() {
            for at in offsets[user]..offsets[user + 1] {
                let (event, to) = (columns.get(at), event_users.len());
                if keep(user, event.time) {
                    event_users.push(user as u32);
                    (columns.items[to], columns.values[to]) = (event.item, event.value);
                    put(&mut columns.times, to, event.time);
                    put(&mut columns.kinds, to, event.kind);
                }
            }
        }
        let kept = event_users.len();
        let added = || more.events.iter().map(|(_, event)| event);
        event_users.extend(more.events.iter().map(|(user, _)| users.len() as u32 + user));
        columns.items.splice(kept.., added().map(|event| items.len() as u32 + event.item));
        columns.values.splice(kept.., added().map(|event| event.value));
        if is_dated {
            columns.times.splice(kept.., added().map(|event| event.time));
        }
        if has_kinds {
            columns.kinds.splice(kept.., added().map(|event| event.kind));
        }
        let (users, items) = rayon::join(
            || renumber(&users, &more.users, &mut event_users),
            || renumber(&items, &more.items, &mut columns.items),
        );
        Self::new(users, items, meaning, event_users, columns)
    }
}

/// Events to add to a log, each with its user. Their rows are those of these ids.
#[derive(Default)]
pub struct Additions {
    pub users: Ids,
    pub items: Ids,
    pub events: Vec<(u32, Event)>,
}

/// `rows` count through `first` and on through `second`. Gives the ids that they use, and points them at those.
fn renumber(first: &Ids, second: &Ids, rows: &mut [u32]) -> Ids {
    let mut new_rows = vec![None; first.len() + second.len()];
    rows.iter().for_each(|&row| new_rows[row as usize] = Some(0));
    let (ids, places) =
        Ids::sorted(first.iter().chain(second.iter()).zip(&new_rows).filter_map(|(id, used)| used.map(|_| id)));
    new_rows.iter_mut().flatten().zip(places).for_each(|(slot, place)| *slot = place);
    rows.iter_mut().for_each(|row| *row = new_rows[*row as usize].unwrap_or(0));
    ids
}

#[inline]
fn put<T>(column: &mut [T], at: usize, value: T) {
    if let Some(slot) = column.get_mut(at) {
        *slot = value;
    }
}

fn scatter<T: Copy + Default>(column: Vec<T>, slots: &[u32]) -> Vec<T> {
    let mut moved = vec![T::default(); column.len()];
    for (at, (&value, &slot)) in column.iter().zip(slots).enumerate() {
        prefetch_at(&moved, slots.get(at + AHEAD));
        moved[slot as usize] = value;
    }
    moved
}

fn gather<T: Copy>(column: &[T], positions: &[u32]) -> Vec<T> {
    if column.is_empty() { Vec::new() } else { positions.iter().map(|&at| column[at as usize]).collect() }
}
