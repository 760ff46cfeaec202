//! Brings the live state into a log for training, so that each event counts once and deleted users stay out.
//!
//! The rows of a `state export` are live events too, and are treated as those in the state are.

mod files;
mod matching;

use alsike_engine::events::{Additions, Columns, Event, EventLog, MAX_EVENTS};
use alsike_engine::ids::Ids;
use alsike_engine::weighting::{ValueKind, weighted};
use alsike_state::{Deletion, LiveEvent, Position, State};
use alsike_store::events::event_id::{self, EventId};
use alsike_store::events::types::{event_value, unlisted_event_weight, usual_event_weight};
use alsike_store::events::{MAX_EVENT_TYPES, Reading};
use alsike_store::models::Absorbed;
use alsike_tables::time::{MINUTE, MOST_AHEAD, Millis};
use fixedbitset::FixedBitSet;
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

pub use files::FileFacts;
use matching::{Clock, Nature, Sighting};

use crate::error::{Error, Result};

/// The live state at one moment, apart from its events.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Snapshot {
    pub position: Option<Position>,
    pub read_at: Millis,
    pub deletions: Vec<Deletion>,
}

impl Snapshot {
    /// Of no state at all.
    pub fn empty() -> Self {
        Self { read_at: alsike_state::now(), ..Self::default() }
    }

    pub fn read(state: &mut State) -> Result<Self> {
        Ok(Self { position: state.position()?, deletions: state.deletions(0)?, ..Self::empty() })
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
    kind: u32,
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
    files: FileFacts,
    clock: Clock,
    snapshot: &'a Snapshot,
    /// Positions in the log.
    dropped: FixedBitSet,
    live: Vec<Live>,
    users: Ids,
    items: Ids,
    /// The log's event types, and then the live events' others.
    kinds: Ids,
    report: Absorption,
}

impl<'a> Absorber<'a> {
    /// `reading` and `files` describe the whole input.
    pub fn new(log: EventLog, reading: &Reading, files: FileFacts, snapshot: &'a Snapshot) -> Self {
        let absorbed = Absorbed { position: snapshot.position.clone(), events: 0, files_read: snapshot.read_at };
        let mut absorber = Self {
            files,
            clock: Clock { is_local: reading.has_local_times, reach: files.reach },
            snapshot,
            dropped: FixedBitSet::with_capacity(log.len()),
            live: Vec::new(),
            users: Ids::default(),
            items: Ids::default(),
            kinds: [""].into_iter().chain(log.meaning.kinds.iter().map(String::as_str)).collect(),
            report: Absorption { absorbed, ..Absorption::default() },
            log,
        };
        absorber.drop_deleted_users();
        // A column called just `id` may hold row numbers, which start again in each file.
        absorber.sift_ids(reading.columns.event_id.as_ref().is_some_and(|name| name.eq_ignore_ascii_case("id")));
        absorber
    }

    /// Whether a row is certain to be after `time`. An undated one is not, nor one that is dated in the future.
    fn is_after(&self, row: Event, time: Millis) -> bool {
        let ahead = if self.clock.is_local && !EventId(row.id).is_live() { MOST_AHEAD } else { 0 };
        row.time > time + ahead && row.time <= self.snapshot.read_at + ahead + MINUTE
    }

    fn drop_deleted_users(&mut self) {
        for deletion in &self.snapshot.deletions {
            let Some(user) = self.log.users.find(self.log.users.spelling(&deletion.user)) else { continue };
            for at in self.log.offsets[user as usize]..self.log.offsets[user as usize + 1] {
                let row = self.log.columns.get(at);
                // An event in the very millisecond of the deletion was stored after it, or it would have been erased.
                let deleted_at = deletion.time - i64::from(EventId(row.id).is_live());
                if !self.is_after(row, deleted_at) && !self.dropped.put(at) {
                    self.report.forgotten += 1;
                }
            }
        }
    }

    /// Drops rows that repeat an event id, and takes those of exports out of the log as live events.
    fn sift_ids(&mut self, needs_same_time: bool) {
        let Self { log, dropped, report, .. } = self;
        for user in (0..log.users.len()).filter(|_| !log.columns.ids.is_empty()) {
            for pair in log.pairs(user) {
                let has_repeats = pair.len() > 1;
                let mut seen = HashSet::default();
                for at in pair {
                    let Event { item, value, time, kind, id } = log.columns.get(at);
                    let id = EventId(id);
                    if id.key().is_none() || dropped.contains(at) {
                        continue;
                    }
                    if has_repeats && !seen.insert((id, kind, value.to_bits(), needs_same_time.then_some(time))) {
                        dropped.insert(at);
                        report.repeats += 1;
                    } else if id.is_live() {
                        dropped.insert(at);
                        let user = self.users.intern(log.users.get(user as u32));
                        let item = self.items.intern(log.items.get(item));
                        let kind = kind.into();
                        self.live.push(Live { user, item, kind, value, time, sent_time: time, id, is_stored: false });
                    }
                }
            }
        }
    }

    /// Takes the state's next events, with their numbers.
    pub fn add(&mut self, events: &[(i64, LiveEvent)]) {
        let meaning = &self.log.meaning;
        let state_id = self.snapshot.position.as_ref().map_or("", |position| &position.state_id);
        for (sequence, event) in events {
            let kind = event.event.as_deref().filter(|_| meaning.values == ValueKind::Counts);
            let id = event.id.clone().unwrap_or_else(|| event_id::made(state_id, *sequence));
            self.live.push(Live {
                user: self.users.intern(self.log.users.spelling(&event.user)),
                item: self.items.intern(self.log.items.spelling(&event.item)),
                kind: self.kinds.intern(&kind.unwrap_or_default().to_lowercase()),
                value: event_value(event.value, event.event.as_deref(), meaning.rating_scale),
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

    /// Drops the copies of one pair's live events from the log. An event keeps its own time, and takes the value and
    /// type of its row, which the files may know better.
    fn drop_copies(&mut self, events: &mut [Live], usual_weights: &[f32]) {
        let positions = self.rows_of(&events[0]);
        if positions.is_empty() {
            return;
        }
        let are_ratings = self.log.meaning.values == ValueKind::Ratings;
        let nature = |kind: u32, value: f32| {
            let weight = usual_weights[kind as usize];
            let value = if are_ratings { (value + 0.0).to_bits() } else { (weighted(value, weight) < 0.0).into() };
            Nature { kind, value, is_strong: weight != 1.0 }
        };
        let rows: Vec<Event> = positions.iter().map(|&at| self.log.columns.get(at)).collect();
        let of_row =
            |row: &Event| Sighting { time: row.time, id: EventId(row.id), nature: nature(row.kind.into(), row.value) };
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
            event.kind = rows[row].kind.into();
        }
        // A row outranks the latest live rating only if it is certain to be later.
        let latest = events[events.len() - 1].time;
        for (&row, &at) in rows.iter().zip(&positions).filter(|_| are_ratings) {
            if row.time >= latest && !self.is_after(row, latest) {
                self.dropped.insert(at);
            }
        }
    }

    /// The live events by pair and then by time, each once, with their copies dropped from the log.
    fn matched_events(&mut self) -> Vec<Live> {
        let mut live = std::mem::take(&mut self.live);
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
        let usual_weights: Vec<f32> = self.kinds.iter().map(usual_event_weight).collect();
        for pair in live.chunk_by_mut(|a, b| (a.user, a.item) == (b.user, b.item)) {
            self.drop_copies(pair, &usual_weights);
        }
        live
    }

    /// `plain` says whether event types weigh all the same.
    pub fn finish(mut self, stored: StoredEvents, plain: bool) -> Result<(EventLog, Absorption)> {
        let mut live = self.matched_events();
        self.report.absorbed.events = live.len() - self.report.copies;
        live.retain(|event| stored == StoredEvents::Absorb || !event.is_stored);
        let Self { mut log, files, dropped, users, items, kinds, report, .. } = self;
        if log.meaning.values == ValueKind::Ratings {
            // Of ratings with one time the log keeps the highest, but here it is known which came last.
            live.reverse();
            live.dedup_by_key(|event| (event.user, event.item, event.time));
            live.reverse();
        }
        let keeps_types = files.keeps_types() && log.meaning.values == ValueKind::Counts;
        let kept_kinds = if keeps_types { kinds.len().min(MAX_EVENT_TYPES + 1) } else { 0 };
        log.meaning.kinds = kinds.iter().take(kept_kinds).map(String::from).collect();
        let drop_unused = |columns: &mut Columns| {
            columns.ids = Vec::new();
            if !files.keeps_times() {
                columns.times = Vec::new();
            }
            if !keeps_types {
                columns.kinds = Vec::new();
            }
        };
        drop_unused(&mut log.columns);
        if live.is_empty() && dropped.is_clear() {
            return Ok((log, report));
        }
        if log.len() - dropped.count_ones(..) + live.len() > MAX_EVENTS {
            return Err(Error::TooManyEvents);
        }

        let mut more = Additions { users, items, ..Additions::default() };
        for Live { user, item, kind, value, time, .. } in live {
            // A type that the log cannot hold goes into the value, and the event counts as one with none.
            let (kind, value) = match kind == 0 || (kind as usize) < kept_kinds {
                true => (kind as u8, value),
                false => (0, weighted(value, unlisted_event_weight(kinds.get(kind), keeps_types, plain))),
            };
            more.event_users.push(user);
            more.columns.push(Event { item, value, time, kind, id: 0 });
        }
        drop_unused(&mut more.columns);
        Ok((log.amended(&dropped, more), report))
    }
}
