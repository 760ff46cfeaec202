//! Brings the live state into a log for training, so that each event counts once and deleted users stay out.
//!
//! The rows of a `state export` are live events too, and are treated as those in the state are.

mod files;
mod matching;
mod owners;
mod snapshot;
mod vocabulary;

use std::collections::BTreeMap;
use std::sync::Arc;

use alsike_engine::event_class::{EventClass, Marks, Verdict};
use alsike_engine::events::{Additions, Event, EventLog, MAX_EVENTS};
use alsike_engine::ids::Ids;
use alsike_engine::time::{Millis, UNDATED, is_dated};
use alsike_engine::weighting::{ValueKind, weighted};
use alsike_state::LiveEvent;
use alsike_store::events::event_id::{self, EventId};
use alsike_store::events::types::event_value;
use alsike_store::events::{Reading, basket_id};
use alsike_store::models::Absorbed;
use fixedbitset::FixedBitSet;
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

pub use files::FileFacts;
use matching::{Clock, Nature, Sighting};
pub use snapshot::Snapshot;
use vocabulary::Vocabulary;

use crate::error::{Error, Result};

/// What absorbing did to a log.
#[derive(Default, Serialize, Deserialize)]
pub struct Absorption {
    pub absorbed: Absorbed,
    /// Live events that the files hold too.
    pub copies: usize,
    /// Rows that repeat the event id of another.
    pub repeats: usize,
    /// Rows that belong to deleted users.
    pub forgotten: usize,
}

/// Where the events that are in the state end up.
#[derive(Clone, Copy, PartialEq)]
pub enum StoredEvents {
    /// In the log.
    Absorb,
    /// In the state alone, to be laid over a model whose users and items are fixed. Their copies leave the log.
    LeaveOut,
}

/// A live event. Its user, item and type are rows of the absorber's own lists.
#[derive(Clone, Copy)]
struct Live {
    user: u32,
    item: u32,
    kind: u8,
    basket: u32,
    value: f32,
    time: Millis,
    /// A wrong clock's time, which a file may repeat. Otherwise the same as `time`.
    sent_time: Millis,
    id: EventId,
    /// Whether it is in the state, and not only in an export.
    is_stored: bool,
}

/// Joins a log and the live events of its users. The log may be a shard of whole users.
pub struct Absorber<'a> {
    log: EventLog,
    clock: Clock,
    snapshot: &'a Snapshot,
    /// Positions in the log.
    dropped: FixedBitSet,
    live: Vec<Live>,
    users: Ids,
    items: Ids,
    kinds: Vocabulary<'a>,
    report: Absorption,
}

impl<'a> Absorber<'a> {
    /// `reading` and `files` describe the whole input. `classes` are those that the user gave to types.
    pub fn new(
        log: EventLog,
        (reading, files): (&Reading, &FileFacts),
        snapshot: &'a Snapshot,
        classes: &'a BTreeMap<String, EventClass>,
    ) -> Self {
        let absorbed = Absorbed { position: snapshot.position.clone(), events: 0, files_read: snapshot.read_at };
        let (mut log, forgotten) = owners::settled(log, snapshot, reading.has_local_times);
        log.meaning.has_times = files.has_times();
        let mut absorber = Self {
            clock: Clock { is_local: reading.has_local_times, reach: files.reach },
            snapshot,
            dropped: FixedBitSet::with_capacity(log.len()),
            live: Vec::new(),
            users: Ids::default(),
            items: Ids::default(),
            kinds: Vocabulary::new(&log.meaning, files.types(), classes),
            report: Absorption { absorbed, forgotten, ..Absorption::default() },
            log,
        };
        // A column called just `id` may hold row numbers, which start again in each file.
        absorber.sift_ids(reading.columns.event_id.as_ref().is_some_and(|name| name.eq_ignore_ascii_case("id")));
        absorber
    }

    /// Drops rows that repeat an event id, and takes those of exports out of the log as live events.
    fn sift_ids(&mut self, needs_same_time: bool) {
        let Self { log, dropped, report, .. } = self;
        for user in (0..log.users.len()).filter(|_| !log.columns.ids.is_empty()) {
            for pair in log.pairs(user) {
                let has_repeats = pair.len() > 1;
                let mut seen = HashSet::default();
                for at in pair {
                    let Event { item, value, time, kind, basket, id } = log.columns.get(at);
                    let id = EventId(id);
                    if id.key().is_none() {
                        continue;
                    }
                    if has_repeats && !seen.insert((id, kind, value.to_bits(), needs_same_time.then_some(time))) {
                        dropped.insert(at);
                        report.repeats += 1;
                    } else if id.is_live() {
                        dropped.insert(at);
                        let user = self.users.intern(log.users.get(user as u32));
                        let item = self.items.intern(log.items.get(item));
                        self.live.push(Live {
                            user,
                            item,
                            kind,
                            basket,
                            value,
                            time,
                            sent_time: time,
                            id,
                            is_stored: false,
                        });
                    }
                }
            }
        }
    }

    /// Takes the state's next events, with their numbers. Of users who are not its own, it only learns the types,
    /// so that every shard has the same.
    pub fn add(&mut self, events: &[(i64, LiveEvent)], is_own: impl Fn(&str) -> bool) {
        let meaning = &self.log.meaning;
        let state_id = self.snapshot.position.as_ref().map_or("", |position| &position.state_id);
        for (sequence, event) in events {
            let kind = self.kinds.intern(&event.event.as_deref().unwrap_or_default().to_lowercase());
            let value = event_value(event.value, self.kinds.known_class(kind), meaning.values, meaning.rating_scale);
            let Some(value) = value.filter(|_| is_own(&event.user)) else { continue };
            let id = event.id.clone().unwrap_or_else(|| event_id::made(state_id, *sequence));
            self.live.push(Live {
                user: self.users.intern(self.log.users.spelling(&event.user)),
                item: self.items.intern(self.log.items.spelling(&event.item)),
                kind,
                basket: event.basket.as_deref().map_or(basket_id::ranked(*sequence as u64), basket_id::hashed),
                value,
                time: event.counted_time(),
                sent_time: event.time,
                id: EventId::new(&id, true),
                is_stored: true,
            });
        }
    }

    /// The positions of the log's rows of a live event's pair, less those that were dropped.
    fn rows_of(&self, event: &Live) -> Vec<usize> {
        let log = &self.log;
        let user = log.users.find(self.users.get(event.user));
        let Some((user, item)) = user.zip(log.items.find(self.items.get(event.item))) else { return Vec::new() };
        let start = log.offsets[user as usize];
        let items = &log.columns.items[start..log.offsets[user as usize + 1]];
        let pair = start + items.partition_point(|&it| it < item)..start + items.partition_point(|&it| it <= item);
        pair.filter(|&at| !self.dropped.contains(at)).collect()
    }

    /// Drops the copies of one pair's live events from the log. An event keeps its own time, and takes the value, type
    /// and basket of its row, which the files may know better.
    fn drop_copies(&mut self, events: &mut [Live]) {
        let positions = self.rows_of(&events[0]);
        if positions.is_empty() {
            return;
        }
        let are_ratings = self.log.meaning.values == ValueKind::Ratings;
        let nature = |kind: u8, value: f32| {
            let class = self.kinds.class(kind);
            let weight = class.usual_weight();
            let value = if are_ratings { (value + 0.0).to_bits() } else { (weighted(value, weight) < 0.0).into() };
            Nature {
                kind,
                value,
                is_purchase: matches!(class, EventClass::Purchase | EventClass::Return) || are_ratings,
            }
        };
        let rows: Vec<Event> = positions.iter().map(|&at| self.log.columns.get(at)).collect();
        let of_row = |row: &Event| {
            let time = if is_dated(row.time) { row.time } else { UNDATED };
            Sighting { time, id: EventId(row.id), nature: nature(row.kind, row.value) }
        };
        let of_event = |event: &Live| {
            let is_repeated = event.sent_time != event.time
                && rows.binary_search_by_key(&(event.sent_time / 1000), |row| row.time / 1000).is_ok();
            let time = if is_repeated { event.sent_time } else { event.time };
            Sighting { time, id: event.id, nature: nature(event.kind, event.value) }
        };
        let copies = matching::copies(
            &Vec::from_iter(rows.iter().map(of_row)),
            &Vec::from_iter(events.iter().map(of_event)),
            self.clock,
        );
        for (event, row) in events.iter_mut().zip(copies).filter_map(|(event, row)| Some((event, row?))) {
            self.dropped.insert(positions[row]);
            self.report.copies += 1;
            event.value = rows[row].value;
            event.kind = if rows[row].kind == 0 { event.kind } else { rows[row].kind };
            event.basket = rows[row].basket_id().unwrap_or(event.basket);
        }
        // A row has the last word over a live rating, return or dislike only if it is certain to be later.
        let is_last_word = |event: &&mut Live| {
            let marks = Marks::of_event(self.kinds.class(event.kind), None);
            if are_ratings { marks.is_rated() } else { marks.verdict() > Verdict::Wanted }
        };
        let Some(last) = events.iter_mut().next_back().filter(is_last_word) else { return };
        let time = last.time;
        let is_doubtful =
            |row: &Event| row.time >= time && !owners::is_after(*row, time, self.snapshot.read_at, self.clock.is_local);
        for (row, &at) in rows.iter().zip(&positions).filter(|(row, _)| is_doubtful(row)) {
            if are_ratings {
                self.dropped.insert(at);
            } else if !self.dropped.contains(at) {
                last.time = last.time.max(row.time);
            }
        }
    }

    /// The live events by pair and then by time, each once, with their copies dropped from the log.
    fn matched_events(&mut self) -> Vec<Live> {
        let mut live = std::mem::take(&mut self.live);
        // An export of format 1 gave a rating to every event.
        let values = self.log.meaning.values;
        live.retain(|event| event_value(Some(event.value), self.kinds.known_class(event.kind), values, None).is_some());
        let mut exported: HashMap<_, usize> = HashMap::default();
        let mut is_repeat = vec![false; live.len()];
        for (at, event) in live.iter().enumerate() {
            let key = (event.user, event.item, event.id);
            let earlier = if event.is_stored { exported.remove(&key) } else { exported.insert(key, at) };
            earlier.into_iter().for_each(|earlier| is_repeat[earlier] = true);
        }
        self.report.repeats += is_repeat.iter().filter(|&&is_repeat| is_repeat).count();
        let mut is_repeat = is_repeat.into_iter();
        live.retain(|_| is_repeat.next() == Some(false));
        // Stable, so events of one time stay in the order of their arrival.
        live.sort_by_key(|event| (event.user, event.item, event.time));
        for pair in live.chunk_by_mut(|a, b| (a.user, a.item) == (b.user, b.item)) {
            self.drop_copies(pair);
        }
        live
    }

    pub fn finish(mut self, stored: StoredEvents) -> Result<(EventLog, Absorption)> {
        let mut live = self.matched_events();
        self.report.absorbed.events = live.len() - self.report.copies;
        live.retain(|event| stored == StoredEvents::Absorb || !event.is_stored);
        let Self { mut log, dropped, users, items, kinds, report, .. } = self;
        kinds.write_to(&mut log.meaning);
        log.columns.ids = Vec::new();
        if let Some(anonymous) = &mut log.anonymous {
            Arc::make_mut(anonymous).meaning = log.meaning.clone();
        }
        if live.is_empty() && dropped.is_clear() {
            return Ok((log, report));
        }
        if log.len() - dropped.count_ones(..) + live.len() > MAX_EVENTS {
            return Err(Error::TooManyEvents);
        }

        let mut more = Additions { users, items, ..Additions::default() };
        for Live { user, item, kind, basket, value, time, .. } in live {
            more.event_users.push(user);
            more.columns.push(Event { item, value, time, kind, basket, id: 0 });
        }
        Ok((log.amended(&dropped, more), report))
    }
}
