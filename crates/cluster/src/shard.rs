//! From pieces of the input to shards of whole users, which mean together what the whole input would.

use std::collections::BTreeMap;
use std::sync::Arc;

use alsike_api::absorb::{Absorber, Absorption, FileFacts, Snapshot, StoredEvents};
use alsike_engine::event_class::EventClass;
use alsike_engine::events::{Columns, EventLog, Meaning};
use alsike_engine::ids::Ids;
use alsike_engine::timeline::TIME_SAMPLE;
use alsike_engine::weighting::{RatingScale, ValueKind};
use alsike_state::LiveEvent;
use alsike_store::events::{NOBODY, ReadFlags, Reading, Tally};
use alsike_tables::time::{self, Millis};
use serde::{Deserialize, Serialize};

use alsike_tables::Result;

use crate::message::{Message, misshapen};
use crate::users::{all_kinds, by_shard, united};

/// What only the whole input can tell. Every shard learns it of every piece, and so needs no word from the driver.
#[derive(Serialize, Deserialize)]
struct Overview {
    reading: Reading,
    tally: Tally,
    files: FileFacts,
}

impl Overview {
    fn plus(self, more: Self) -> Self {
        let a = self.reading;
        let b = more.reading;
        let reading = Reading {
            files: a.files + b.files,
            rows: a.rows + b.rows,
            skipped: a.skipped + b.skipped,
            anonymous: a.anonymous + b.anonymous,
            undated: a.undated + b.undated,
            events: a.events + b.events,
            first_time: a.first_time.into_iter().chain(b.first_time).min_by_key(|text| time::parse(text)),
            last_time: a.last_time.into_iter().chain(b.last_time).max_by_key(|text| time::parse(text)),
            has_local_times: a.has_local_times | b.has_local_times,
            ..a
        };
        Self { reading, tally: self.tally.plus(more.tally), files: self.files.plus(more.files) }
    }

    /// The values are ratings only if those of every piece are.
    fn meaning(&self, pieces: &[EventLog], flags: &ReadFlags) -> Result<Meaning> {
        let meanings = || pieces.iter().map(|piece| &piece.meaning);
        let are_ratings = meanings().all(|meaning| meaning.values == ValueKind::Ratings);
        let scale = flags.rating_scale.or(self.tally.range.and_then(|(least, most)| RatingScale::fitting(least, most)));
        Ok(Meaning::new(
            if are_ratings { ValueKind::Ratings } else { ValueKind::Counts },
            scale.filter(|_| meanings().all(|meaning| meaning.rating_scale.is_some())),
            all_kinds(meanings())?,
        ))
    }
}

/// A piece of the input, as one message for each of the `shards`.
pub fn cut(
    piece: &EventLog,
    reading: Reading,
    snapshot: &Snapshot,
    shards: usize,
) -> Result<impl Iterator<Item = Message>> {
    let overview = Overview { tally: reading.tally.clone(), reading, files: FileFacts::of(piece, snapshot.read_at) };
    let overview = Message::default().with_json(&overview)?;
    Ok(by_shard(piece, snapshot, shards).map(move |log| overview.clone().with(&log)))
}

/// What a shard tells the driver besides its ids.
#[derive(Serialize, Deserialize)]
pub struct Findings {
    /// Of the whole input.
    pub reading: Reading,
    tally: Tally,
    /// How many of the shard's users are in the input.
    input_users: usize,
    pub meaning: Meaning,
    pub absorption: Absorption,
    pub events: usize,
    pub pairs: usize,
    /// Enough of the events' times to find the reference time.
    times: Vec<Millis>,
}

/// All events of some users, with the live state absorbed.
pub struct Shard {
    pub findings: Findings,
    pub log: EventLog,
}

impl Shard {
    /// `messages` are what [`cut`] made for one shard, in the order of the input. `events` are all the live ones.
    pub fn gather(
        messages: Vec<Message>,
        (flags, classes): (&ReadFlags, &BTreeMap<String, EventClass>),
        (snapshot, events): (&Snapshot, &[(i64, LiveEvent)]),
        is_own: impl Fn(&str) -> bool,
    ) -> alsike_api::Result<Self> {
        let open = |mut message: Message| Ok((message.take_json::<Overview>()?, message.take::<EventLog>()?));
        let (overviews, pieces): (Vec<_>, Vec<_>) = messages.into_iter().map(open).collect::<Result<_>>()?;
        let overview = overviews.into_iter().reduce(Overview::plus).ok_or_else(misshapen)?;
        let meaning = overview.meaning(&pieces, flags)?;
        let mut log = united(pieces, meaning);
        overview.tally.fill_unset(&mut log);
        let input_users = log.users.iter().filter(|&user| user != NOBODY).count();
        let mut absorber = Absorber::new(log, (&overview.reading, &overview.files), snapshot, classes);
        absorber.add(events, is_own);
        let (log, absorption) = absorber.finish(StoredEvents::Absorb)?;

        let step = overview.reading.events / TIME_SAMPLE + 1;
        let latest = (step > 1).then(|| log.timeline()).flatten().map(|timeline| timeline.reference);
        let findings = Findings {
            reading: overview.reading,
            tally: overview.tally,
            input_users,
            meaning: log.meaning.clone(),
            absorption,
            events: log.len(),
            pairs: (0..log.users.len()).map(|user| log.pairs(user).count()).sum(),
            times: log.ordinary_times().step_by(step).chain(latest).collect(),
        };
        Ok(Self { findings, log })
    }
}

/// The shards' findings, added up.
pub struct Census {
    pub reading: Reading,
    pub meaning: Meaning,
    pub absorption: Absorption,
    pub events: usize,
    pub pairs: usize,
    pub reference_time: Option<Millis>,
}

impl Census {
    /// `check` sees the reading of the whole input, its meaning and its number of users.
    pub fn of(
        shards: Vec<Findings>,
        check: impl FnOnce(Reading, &Meaning, usize) -> Result<()>,
    ) -> alsike_api::Result<Self> {
        let reading = shards
            .first()
            .map(|shard| Reading { tally: shard.tally.clone(), ..shard.reading.clone() })
            .unwrap_or_default();
        let sum = |count: fn(&Findings) -> usize| shards.iter().map(count).sum::<usize>();
        if let Some(first) = shards.first() {
            check(reading.clone(), &first.meaning, sum(|shard| shard.input_users))?;
        }
        reading.require_events("the input")?;
        let events = sum(|shard| shard.events);
        if events == 0 {
            return Err(alsike_api::Error::NobodyLeft);
        }
        let mut absorption = Absorption {
            absorbed: shards[0].absorption.absorbed.clone(),
            copies: sum(|shard| shard.absorption.copies),
            repeats: sum(|shard| shard.absorption.repeats),
            forgotten: sum(|shard| shard.absorption.forgotten),
        };
        absorption.absorbed.events = sum(|shard| shard.absorption.absorbed.events);
        absorption.absorbed.files_read = alsike_state::now();
        let meaning = shards[0].meaning.clone();

        let times: Vec<Millis> = shards.iter().flat_map(|shard| &shard.times).copied().collect();
        let ids = Arc::<Ids>::default();
        let columns = Columns { items: vec![0; times.len()], times, ..Columns::default() };
        let dates = EventLog {
            users: ids.clone(),
            items: ids,
            meaning: meaning.clone(),
            offsets: vec![0],
            columns,
            anonymous: None,
        };
        let reference_time = dates.timeline().map(|timeline| timeline.reference);
        Ok(Self { reading, meaning, absorption, events, pairs: sum(|shard| shard.pairs), reference_time })
    }
}
