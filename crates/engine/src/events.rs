//! A whole event log in memory, in an order that does not depend on the order of its rows.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::event_class::EventClass;
use crate::ids::Ids;
use crate::sparse::{AHEAD, balanced_spans, offsets_of, prefetch_at, split_mut};
use crate::time::{Millis, UNDATED};
use crate::weighting::{RatingScale, ValueKind};

/// Slots are numbered in 32 bits while the log is sorted.
pub const MAX_EVENTS: usize = u32::MAX as usize;

/// Set in [`Event::basket`] of an event with no basket id, whose other bits then say when it arrived.
pub const RANKED: u32 = 1 << 31;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event {
    pub item: u32,
    pub value: f32,
    pub time: Millis,
    /// A row of [`Meaning::kinds`].
    pub kind: u8,
    /// A hash of the basket's id, or 0, or a [rank](RANKED).
    pub basket: u32,
    /// What tells two sightings of one event, or 0. The engine only carries it.
    pub id: u64,
}

impl Event {
    /// Events of one time keep the order of their arrival, if that is known.
    #[inline]
    pub fn order(&self) -> (Millis, u32) {
        (self.time, if self.basket >= RANKED { self.basket } else { 0 })
    }

    pub fn basket_id(&self) -> Option<u32> {
        (1..RANKED).contains(&self.basket).then_some(self.basket)
    }

    /// What the events of one basket share: its id, or else their time or position. `None` if there is neither.
    pub fn basket_key(&self) -> Option<(u32, Millis)> {
        self.basket_id().map(|id| (id, 0)).or((self.time != UNDATED).then_some((0, self.time)))
    }
}

/// Events by column. A column that the input lacks is empty and takes no memory.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Columns {
    pub items: Vec<u32>,
    pub values: Vec<f32>,
    pub times: Vec<Millis>,
    pub kinds: Vec<u8>,
    pub baskets: Vec<u32>,
    pub ids: Vec<u64>,
}

impl Columns {
    #[inline]
    pub fn get(&self, at: usize) -> Event {
        event_at(&self.items, &self.values, &self.times, &self.kinds, &self.baskets, &self.ids, at)
    }

    /// A column stays empty for as long as it would say nothing.
    #[inline]
    pub fn push(&mut self, event: Event) {
        let at = self.items.len();
        self.items.push(event.item);
        push_unless_absent(&mut self.values, at, event.value, 1.0);
        push_unless_absent(&mut self.times, at, event.time, UNDATED);
        push_unless_absent(&mut self.kinds, at, event.kind, 0);
        push_unless_absent(&mut self.baskets, at, event.basket, 0);
        push_unless_absent(&mut self.ids, at, event.id, 0);
    }

    /// A column that only one of the two has is filled up with its default.
    pub fn append(&mut self, more: &Self) {
        fn append<T: Copy>(column: &mut Vec<T>, more: &[T], rows: &Range<usize>, absent: T) {
            if !column.is_empty() || !more.is_empty() {
                column.resize(rows.start, absent);
                column.extend_from_slice(more);
                column.resize(rows.end, absent);
            }
        }
        let rows = self.items.len()..self.items.len() + more.items.len();
        self.items.extend_from_slice(&more.items);
        append(&mut self.values, &more.values, &rows, 1.0);
        append(&mut self.times, &more.times, &rows, UNDATED);
        append(&mut self.kinds, &more.kinds, &rows, 0);
        append(&mut self.baskets, &more.baskets, &rows, 0);
        append(&mut self.ids, &more.ids, &rows, 0);
    }

    pub fn gather(&self, positions: &[u32]) -> Self {
        fn gather<T: Copy>(column: &[T], positions: &[u32]) -> Vec<T> {
            if column.is_empty() { Vec::new() } else { positions.iter().map(|&at| column[at as usize]).collect() }
        }
        Self {
            items: gather(&self.items, positions),
            values: gather(&self.values, positions),
            times: gather(&self.times, positions),
            kinds: gather(&self.kinds, positions),
            baskets: gather(&self.baskets, positions),
            ids: gather(&self.ids, positions),
        }
    }

    fn remove(&mut self, dropped: &FixedBitSet) {
        fn remove<T>(column: &mut Vec<T>, dropped: &FixedBitSet) {
            let mut positions = 0..;
            column.retain(|_| positions.next().is_some_and(|at| !dropped.contains(at)));
        }
        remove(&mut self.items, dropped);
        remove(&mut self.values, dropped);
        remove(&mut self.times, dropped);
        remove(&mut self.kinds, dropped);
        remove(&mut self.baskets, dropped);
        remove(&mut self.ids, dropped);
    }
}

#[inline]
fn event_at(
    items: &[u32],
    values: &[f32],
    times: &[Millis],
    kinds: &[u8],
    baskets: &[u32],
    ids: &[u64],
    at: usize,
) -> Event {
    Event {
        item: items[at],
        value: values.get(at).copied().unwrap_or(1.0),
        time: times.get(at).copied().unwrap_or(UNDATED),
        kind: kinds.get(at).copied().unwrap_or(0),
        basket: baskets.get(at).copied().unwrap_or(0),
        id: ids.get(at).copied().unwrap_or(0),
    }
}

/// How to understand the values of a log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Meaning {
    pub values: ValueKind,
    pub rating_scale: Option<RatingScale>,
    /// The names of event types. The first is empty, and is that of events with none.
    pub kinds: Vec<String>,
    /// The class of each type. It has the empty name only if the files have rows with no type.
    pub classes: BTreeMap<String, EventClass>,
    /// The types that the files have, and not only live events.
    pub file_kinds: BTreeSet<String>,
    /// Whether the files have times. If not, those of live events give only their order.
    pub has_times: bool,
}

impl Meaning {
    /// With the types not yet classed.
    pub fn new(values: ValueKind, rating_scale: Option<RatingScale>, kinds: Vec<String>) -> Self {
        Self { values, rating_scale, kinds, classes: BTreeMap::new(), file_kinds: BTreeSet::new(), has_times: true }
    }
}

/// Events grouped by user, and within a user sorted by item and then time.
#[derive(Clone, Debug)]
pub struct EventLog {
    pub users: Arc<Ids>,
    pub items: Arc<Ids>,
    pub meaning: Meaning,
    pub offsets: Vec<usize>,
    pub columns: Columns,
    /// The lines that have a basket and no user, as the events of one user.
    pub anonymous: Option<Arc<EventLog>>,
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
        let kinds = scatter(columns.kinds, &slots);
        let baskets = scatter(columns.baskets, &slots);
        let columns = Columns { items: event_items, values, times, kinds, baskets, ids: scatter(columns.ids, &slots) };
        let mut log =
            Self { users: Arc::new(users), items: Arc::new(items), meaning, offsets, columns, anonymous: None };
        log.sort_within_users();
        log
    }

    fn sort_within_users(&mut self) {
        let Self { offsets, columns, meaning, .. } = self;
        let spans = balanced_spans(offsets, 8 * rayon::current_num_threads());
        let sizes =
            |len: usize| spans.iter().map(|span| offsets[span.end] - offsets[span.start]).map(move |n| n.min(len));
        let Columns { items, values, times, kinds, baskets, ids } = columns;
        let lens = [items.len(), values.len(), times.len(), kinds.len(), baskets.len(), ids.len()];
        let parts = (
            &spans,
            split_mut(items, sizes(lens[0])),
            split_mut(values, sizes(lens[1])),
            split_mut(times, sizes(lens[2])),
            split_mut(kinds, sizes(lens[3])),
            split_mut(baskets, sizes(lens[4])),
            split_mut(ids, sizes(lens[5])),
        );
        parts.into_par_iter().for_each(|(span, items, values, times, kinds, baskets, ids)| {
            let mut keys = Vec::new();
            let mut events = Vec::new();
            for user in span.clone() {
                let range = offsets[user] - offsets[span.start]..offsets[user + 1] - offsets[span.start];
                keys.clear();
                keys.extend(range.clone().map(|at| u64::from(items[at]) << 32 | at as u64));
                keys.sort_unstable();
                events.clear();
                events.extend(
                    keys.iter().map(|&key| event_at(items, values, times, kinds, baskets, ids, key as u32 as usize)),
                );
                for repeats in events.chunk_by_mut(|a, b| a.item == b.item).filter(|repeats| repeats.len() > 1) {
                    repeats.sort_by(|a, b| match (a.time, b.time, meaning.values) {
                        // Only the order of the input tells which of these is the latest.
                        (UNDATED, UNDATED, ValueKind::Ratings) => std::cmp::Ordering::Equal,
                        _ => (a.order().cmp(&b.order()))
                            .then(a.value.total_cmp(&b.value))
                            .then((a.kind, a.basket).cmp(&(b.kind, b.basket))),
                    });
                }
                for (at, event) in range.zip(&events) {
                    items[at] = event.item;
                    put(values, at, event.value);
                    put(times, at, event.time);
                    put(kinds, at, event.kind);
                    put(baskets, at, event.basket);
                    put(ids, at, event.id);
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

    /// The positions of a user's events.
    pub fn range(&self, user: usize) -> Range<usize> {
        self.offsets[user]..self.offsets[user + 1]
    }

    /// The positions of a user's events, one range for each item.
    pub fn pairs(&self, user: usize) -> impl Iterator<Item = Range<usize>> {
        let mut start = self.offsets[user];
        self.columns.items[start..self.offsets[user + 1]].chunk_by(|a, b| a == b).map(move |repeats| {
            start += repeats.len();
            start - repeats.len()..start
        })
    }

    /// The events for which `keep(user, position)` holds, with only the users and items that they mention.
    pub fn select(&self, mut keep: impl FnMut(usize, usize) -> bool) -> Self {
        let mut users = Ids::default();
        let mut offsets = vec![0];
        let mut kept = Vec::<u32>::new();
        for user in 0..self.users.len() {
            kept.extend((self.offsets[user]..self.offsets[user + 1]).filter(|&at| keep(user, at)).map(|at| at as u32));
            if offsets.last() != Some(&kept.len()) {
                users.intern(self.users.get(user as u32));
                offsets.push(kept.len());
            }
        }
        let mut columns = self.columns.gather(&kept);
        let mut new_rows = vec![None; self.items.len()];
        columns.items.iter().for_each(|&item| new_rows[item as usize] = Some(0));
        let mut items = Ids::default();
        for (id, row) in self.items.iter().zip(&mut new_rows).filter(|(_, row)| row.is_some()) {
            *row = Some(items.intern(id));
        }
        columns.items.iter_mut().for_each(|item| *item = new_rows[*item as usize].unwrap_or(0));
        Self {
            users: Arc::new(users),
            items: Arc::new(items),
            meaning: self.meaning.clone(),
            offsets,
            columns,
            anonymous: None,
        }
    }

    /// The user of each event.
    pub fn event_users(&self) -> impl Iterator<Item = u32> {
        self.offsets.windows(2).zip(0..).flat_map(|(ends, user)| std::iter::repeat_n(user, ends[1] - ends[0]))
    }

    /// Drops the events at some positions and adds `more`, mostly in the log's own memory.
    pub fn amended(self, dropped: &FixedBitSet, mut more: Additions) -> Self {
        let mut event_users = Vec::with_capacity(self.len() + more.event_users.len());
        event_users
            .extend(self.event_users().enumerate().filter(|(at, _)| !dropped.contains(*at)).map(|(_, user)| user));
        let Self { users, items, meaning, mut columns, anonymous, .. } = self;
        columns.remove(dropped);
        event_users.extend(more.event_users.iter().map(|user| users.len() as u32 + user));
        more.columns.items.iter_mut().for_each(|item| *item += items.len() as u32);
        columns.append(&more.columns);
        let (users, items) = rayon::join(
            || renumber(&users, &more.users, &mut event_users),
            || renumber(&items, &more.items, &mut columns.items),
        );
        Self { anonymous, ..Self::new(users, items, meaning, event_users, columns) }
    }
}

/// Events to add to a log. Their rows are those of these ids.
#[derive(Default)]
pub struct Additions {
    pub users: Ids,
    pub items: Ids,
    pub event_users: Vec<u32>,
    pub columns: Columns,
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

/// Adds the entry at the place `at`, unless that and all before it are `absent`.
#[inline]
pub(crate) fn push_unless_absent<T: Copy + PartialEq>(column: &mut Vec<T>, at: usize, value: T, absent: T) {
    if !column.is_empty() || value != absent {
        column.resize(at, absent);
        column.push(value);
    }
}

#[inline]
pub(crate) fn put<T>(column: &mut [T], at: usize, value: T) {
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
