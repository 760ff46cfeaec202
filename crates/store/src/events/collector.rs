//! Gathers the events of all chunks into one log.

use alsike_engine::events::{Columns, EventLog, MAX_EVENTS, Meaning};
use alsike_engine::ids::Ids;
use alsike_engine::time::{is_dated, position_of};
use alsike_engine::weighting::{RatingScale, ValueKind};
use alsike_tables::error::{Error, Result};
use alsike_tables::table::{Chunk, TimeReader};
use alsike_tables::time::{self, UNDATED};
use rayon::prelude::*;

use super::batch::Batch;
use super::reading::{Reading, ShownEvent};
use super::roles::Roles;
use super::{MAX_EVENT_TYPES, NOBODY, ReadOptions, basket_id};
use crate::id_column::{IdColumn, NO_ID};

const SHOWN_EVENTS: usize = 5;

#[derive(Default)]
pub(super) struct Collector {
    user_ids: IdColumn,
    item_ids: IdColumn,
    kinds: Ids,
    users: Vec<u32>,
    columns: Columns,
    pub values: Option<ValueKind>,
    times: TimeReader,
    pub reading: Reading,
}

impl Collector {
    pub fn new(options: &ReadOptions) -> Self {
        Self { times: TimeReader::new(options.flags.date_order), ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.users.len()
    }

    /// For the times of the file whose first event was number `start`.
    pub fn end_file(&mut self, start: usize) {
        self.times.end_file(self.columns.times.get_mut(start..).unwrap_or_default());
    }

    pub fn add(&mut self, chunks: &[Chunk], roles: &Roles, options: &ReadOptions) -> Result<()> {
        let known = [&self.user_ids, &self.item_ids];
        let batches: Vec<_> = chunks.par_iter().map(|chunk| Batch::new(chunk, roles, known, options)).collect();
        let mut batches = batches.into_iter().collect::<Result<Vec<_>>>()?;
        let mut at = self.users.len();
        for (batch, chunk) in batches.iter_mut().zip(chunks) {
            if at + batch.users.len() > MAX_EVENTS {
                return Err(Error::table(
                    "the input",
                    format!(
                        "has more than {MAX_EVENTS} events, the most that one run takes; leave out old ones with --where"
                    ),
                ));
            }
            let mut kinds = Vec::with_capacity(batch.kinds.len());
            for (&row, name) in batch.rows.iter().zip(&batch.kinds) {
                let too_many = |_| {
                    chunk.error(
                        row as usize,
                        roles.event.unwrap_or(0),
                        &format!("makes more than {MAX_EVENT_TYPES} event types; pass --event-column none"),
                    )
                };
                // Type 0 is that of rows with none.
                if self.kinds.is_empty() {
                    self.kinds.intern("");
                }
                kinds.push(u8::try_from(self.kinds.intern(name)).map_err(too_many)?);
            }
            let values = std::mem::take(&mut batch.values);
            let times = std::mem::take(&mut batch.times);
            let ids = std::mem::take(&mut batch.ids);
            let mut baskets = std::mem::take(&mut batch.baskets);
            if roles.live.is_some() {
                // An export's lines are in the order of their arrival.
                baskets.resize(batch.users.len(), 0);
                let unbound = baskets.iter_mut().zip(at as u64..).filter(|(basket, _)| **basket == 0);
                unbound.for_each(|(basket, line)| *basket = basket_id::ranked(line));
            }
            let items = std::mem::take(&mut batch.items);
            self.columns.append(&Columns { items, values, times, kinds, baskets, ids });
            self.times.absorb(std::mem::take(&mut batch.time_reader));
            at += batch.users.len();
            self.reading.rows += chunk.rows;
            self.reading.skipped += batch.skipped;
            self.reading.tally.without_item += batch.without_item;
            self.reading.tally.without_value += batch.without_value;
            self.reading.filtered += chunk.rows - batch.skipped - batch.users.len();
        }
        let start = self.users.len();
        batches.iter().for_each(|batch| self.users.extend_from_slice(&batch.users));
        // Ids that no earlier chunk had get their rows now, in the order of the file.
        let number = |ids: &mut IdColumn, column: usize, found: &mut [u32]| {
            let cells =
                batches.iter().zip(chunks).flat_map(|(batch, chunk)| batch.rows.iter().map(move |&row| (chunk, row)));
            for (id, (chunk, row)) in found.iter_mut().zip(cells).filter(|(id, _)| **id == NO_ID) {
                *id = ids.intern(chunk, row as usize, column)?.expect("rows with a blank id were skipped");
            }
            Ok(())
        };
        let (users, items) = rayon::join(
            || number(&mut self.user_ids, roles.user, &mut self.users[start..]),
            || number(&mut self.item_ids, roles.item, &mut self.columns.items[start..]),
        );
        users.and(items)
    }

    /// Unless the log `is_whole`, later rows may yet show how its dates are to be read.
    pub fn finish(self, is_whole: bool, options: &ReadOptions) -> Result<(EventLog, Reading)> {
        let Self { user_ids, item_ids, kinds, mut users, mut columns, values, times, mut reading } = self;
        let count = users.len();
        reading.has_local_times = times.has_local_times();
        match times.finish(&mut columns.times) {
            Err(doubt) if !is_whole => {
                reading
                    .remarks
                    .notes
                    .push(format!("unless later rows show the order of dates, training stops: {doubt}"));
                columns.times.clear();
            }
            settled => settled?,
        }

        let renumber = |ids: IdColumn, rows: &mut [u32]| {
            let (ids, new_rows) = ids.finish();
            rows.iter_mut().for_each(|row| *row = new_rows.get(*row as usize).copied().unwrap_or(NO_ID));
            // Rows with no id get the empty one, which comes last.
            let missing = rows.contains(&NO_ID).then_some(ids.len() as u32);
            let mut ids = ids;
            if missing.is_some() {
                let last = ids.intern("");
                rows.iter_mut().for_each(|row| *row = last.min(*row));
            }
            (ids, missing)
        };
        let ((user_ids, no_user), (item_ids, no_item)) =
            rayon::join(|| renumber(user_ids, &mut users), || renumber(item_ids, &mut columns.items));
        let (kinds, new_kinds) = Ids::sorted(kinds.iter());
        columns.kinds.iter_mut().for_each(|kind| *kind = new_kinds[*kind as usize] as u8);

        let kinds: Vec<String> = kinds.iter().map(String::from).collect();
        let values = values.unwrap_or(ValueKind::Counts);
        reading.tally.count_values(&columns.values, values, &columns.kinds, &kinds);
        if let Some(no_item) = no_item {
            reading.tally.without_item += columns.items.iter().filter(|&&item| item == no_item).count();
        }
        let shown = |at: usize| {
            let event = columns.get(at);
            let time = is_dated(event.time).then(|| time::format(event.time));
            ShownEvent {
                user: user_ids.get(users[at]).into(),
                item: item_ids.get(event.item).into(),
                value: event.value,
                when: time.or(position_of(event.time).map(|position| position.to_string())),
                event: kinds.get(usize::from(event.kind)).filter(|name| !name.is_empty()).cloned(),
            }
        };
        let whole = (0..count).filter(|&at| Some(users[at]) != no_user && Some(columns.items[at]) != no_item);
        reading.remarks.first_events = whole.take(SHOWN_EVENTS).map(shown).collect();

        let meaning = meaning(values, reading.tally.range, kinds, options);
        let mut log = EventLog::new(user_ids, item_ids, meaning, users, columns);
        if no_user.or(no_item).is_some() {
            let is_owned = |user, at| Some(user as u32) != no_user || log.columns.get(at).basket_id().is_some();
            log = log.select(|user, at| is_owned(user, at) && Some(log.columns.items[at]) != no_item);
        }
        reading.anonymous = log.users.find(NOBODY).map_or(0, |user| log.range(user as usize).len());
        reading.events = log.len() - reading.anonymous;
        reading.skipped += count - log.len();
        let dated = || log.columns.times.par_iter().copied().filter(|&time| is_dated(time));
        reading.undated = log.columns.times.par_iter().filter(|&&time| time == UNDATED).count();
        (reading.first_time, reading.last_time) = (dated().min().map(time::format), dated().max().map(time::format));
        Ok((log, reading))
    }
}

fn meaning(kind: ValueKind, range: Option<(f32, f32)>, kinds: Vec<String>, options: &ReadOptions) -> Meaning {
    // A part of a log that has no values fits any scale.
    let (least, most) = range.unwrap_or((f32::MAX, f32::MIN));
    let fitting = || RatingScale::fitting(least, most);
    let rating_scale = (kind == ValueKind::Ratings).then(|| options.flags.rating_scale.or_else(fitting)).flatten();
    // Spark calls every value a rating. Those that fit no scale are play counts and the like.
    let values = options.flags.values.unwrap_or(if rating_scale.is_some() { kind } else { ValueKind::Counts });
    Meaning::new(values, rating_scale, kinds)
}
