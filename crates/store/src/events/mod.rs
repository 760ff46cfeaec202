//! Reads event logs.

pub mod basket_id;
mod batch;
mod condition;
mod doubts;
pub mod event_id;
mod options;
mod reading;
mod roles;
pub mod types;
pub mod words;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use alsike_engine::events::{Columns, EventLog, MAX_EVENTS, Meaning};
use alsike_engine::ids::Ids;
use alsike_engine::time::is_dated;
use alsike_engine::weighting::{RatingScale, ValueKind};
use alsike_tables::time::{self, UNDATED};
use rayon::prelude::*;

pub use options::{ColumnNames, ReadFlags, ReadOptions};
pub use reading::Reading;
pub use roles::EXPORT_COLUMNS;

use crate::id_column::{IdColumn, NO_ID};
use alsike_tables::error::{Error, Result};
use alsike_tables::table::TimeReader;
use alsike_tables::table::{Chunk, Source, Table};
use batch::Batch;
use roles::Roles;

pub const MAX_EVENT_TYPES: usize = 255;
/// In a log that was just read, the user of the lines that have a basket and no user.
pub const NOBODY: &str = "";

/// Bytes are added to `progress` as they are read.
pub fn read(sources: &[Source], options: &ReadOptions, progress: &Arc<AtomicU64>) -> Result<(EventLog, Reading)> {
    let (log, reading) = read_part(sources, options, progress)?;
    reading.require_events(&match sources {
        [only] => only.name(),
        _ => "the input".into(),
    })?;
    Ok((log, reading))
}

/// Like [`read`], for a part of a log, which may have no events.
pub fn read_part(sources: &[Source], options: &ReadOptions, progress: &Arc<AtomicU64>) -> Result<(EventLog, Reading)> {
    let hints = roles::hints(&options.flags.columns);
    let mut log = Collector { times: TimeReader::new(options.flags.date_order), ..Collector::default() };
    let mut header: Option<Vec<String>> = None;
    for source in sources {
        let Some(mut table) = Table::open(source, &hints, progress)? else { continue };
        // A file that was cut into pieces has its header in the first alone.
        if let Some(names) = header.as_ref().filter(|names| !table.has_header && names.len() == table.names.len()) {
            (table.names, table.has_header) = (names.clone(), true);
        }
        header = table.has_header.then(|| table.names.clone());
        let roles = Roles::find(&table, options)?;
        if roles.values.is_some_and(|values| *log.values.get_or_insert(values) != values) {
            return Err(Error::table(
                &table.file,
                "and an earlier file differ: only one has ratings; pass --values counts or --value-column none",
            ));
        }
        if log.reading.files == 0 || log.reading.columns.live.is_some() && roles.live.is_none() {
            (log.reading.columns, log.reading.unused_columns) = roles.describe(&table);
        }
        log.reading.files += 1;
        let start = log.users.len();
        table.read(&roles.wanted(), |chunks| log.add(&chunks, &roles, options))?;
        if roles.order.is_none() {
            log.times.end_file(log.columns.times.get_mut(start..).unwrap_or_default());
        }
    }
    log.finish(options)
}

#[derive(Default)]
struct Collector {
    user_ids: IdColumn,
    item_ids: IdColumn,
    kinds: Ids,
    users: Vec<u32>,
    columns: Columns,
    values: Option<ValueKind>,
    times: TimeReader,
    reading: Reading,
}

impl Collector {
    fn add(&mut self, chunks: &[Chunk], roles: &Roles, options: &ReadOptions) -> Result<()> {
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

    fn finish(self, options: &ReadOptions) -> Result<(EventLog, Reading)> {
        let Self { user_ids, item_ids, kinds, mut users, mut columns, values, times, mut reading } = self;
        let count = users.len();
        reading.has_local_times = times.has_local_times();
        times.finish(&mut columns.times)?;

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

        let meaning = meaning(values.unwrap_or(ValueKind::Counts), &columns.values, kinds, options);
        let is_guessed =
            options.scale_matters && options.flags.rating_scale.is_none() && values == Some(ValueKind::Ratings);
        let doubt = match is_guessed {
            true => doubts::of_guessed_scale(&columns.values, meaning.rating_scale),
            false => doubts::of_third_column(&columns.values, &reading.columns, options),
        };
        if let Some(doubt) = doubt {
            return Err(Error::table("the input", doubt));
        }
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

fn meaning(kind: ValueKind, values: &[f32], kinds: Ids, options: &ReadOptions) -> Meaning {
    let fitting = || {
        let (least, most) =
            values.iter().fold((f32::MAX, f32::MIN), |(least, most), &value| (least.min(value), most.max(value)));
        RatingScale::fitting(least, most)
    };
    let rating_scale = (kind == ValueKind::Ratings).then(|| options.flags.rating_scale.or_else(fitting)).flatten();
    // Spark calls every value a rating. Those that fit no scale are play counts and the like.
    let values = options.flags.values.unwrap_or(if rating_scale.is_some() { kind } else { ValueKind::Counts });
    Meaning::new(values, rating_scale, kinds.iter().map(String::from).collect())
}
