//! Events, and the deletions that erase them.

use std::ops::Range;

use alsike_engine::time::Millis;
use serde::{Deserialize, Serialize};

use crate::database::Parameter::{Integer, Real, Text};
use crate::database::{Database, Outcome, Parameter, Row};
use crate::error::Result;
use crate::merges;
use crate::state::{KnownDeletions, State, Transaction};

const PAGE_ROWS: usize = 20_000;
const COLUMNS: usize = 12;
/// The bits of the column `flags`.
const LOCAL_TIME: i64 = 1;
const FROM_BROWSER: i64 = 2;
/// A time may be cut to whole seconds, and its clock a little behind. With no zone, it may be far behind UTC.
const CLOCK_SLACK: Millis = 5000;
const ZONE_SLACK: Millis = 12 * 3_600_000 + CLOCK_SLACK;
/// It leaves out events that came late, from before their user's deletion, which format 1 stored.
const SELECT_EVENTS: &str = "
    SELECT * FROM alsike_events AS e WHERE sequence > $1 AND sequence <= $2 AND user_id IS NOT NULL
    AND (time >= received OR NOT EXISTS (SELECT 1 FROM alsike_forgotten AS f WHERE f.user_id = e.user_id AND f.time > e.time))";

/// As it was sent: weights are applied by whichever model reads it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LiveEvent {
    pub user: String,
    pub item: String,
    pub value: Option<f32>,
    pub event: Option<String>,
    pub time: Millis,
    /// When the server took it.
    pub received: Millis,
    /// A second event with the same id is dropped.
    pub id: Option<String>,
    pub basket: Option<String>,
    pub revenue: Option<f64>,
    /// The list that led to it.
    pub list: Option<String>,
    /// Whether its time came with no zone.
    #[serde(default)]
    pub has_local_time: bool,
    /// Whether it came with a token, so that anyone may have sent it.
    #[serde(default)]
    pub is_from_browser: bool,
}

/// What reports need of an event.
#[derive(Clone, Copy)]
pub struct Deed<'a> {
    pub user: &'a str,
    /// Empty for no type.
    pub event: &'a str,
    pub value: Option<f32>,
    pub revenue: Option<f64>,
    /// The latest that it can have happened.
    pub latest_time: Millis,
    pub is_from_browser: bool,
}

fn latest_time(time: Millis, received: Millis, has_local_time: bool) -> Millis {
    received.min(time.saturating_add(if has_local_time { ZONE_SLACK } else { CLOCK_SLACK }))
}

impl LiveEvent {
    /// When it counts from. Nothing happens after it is reported, whatever the client's clock says.
    pub fn counted_time(&self) -> Millis {
        self.time.min(self.received)
    }

    pub fn deed(&self) -> Deed<'_> {
        Deed {
            user: &self.user,
            event: self.event.as_deref().unwrap_or_default(),
            value: self.value,
            revenue: self.revenue,
            latest_time: latest_time(self.time, self.received, self.has_local_time),
            is_from_browser: self.is_from_browser,
        }
    }

    fn parameters(&self, sequence: i64) -> [Parameter<'_>; COLUMNS] {
        [
            Integer(sequence),
            Text(Some(&self.user)),
            Text(Some(&self.item)),
            Real(self.value.map(f64::from)),
            Text(self.event.as_deref()),
            Integer(self.time),
            Integer(self.received),
            Text(self.id.as_deref()),
            Text(self.basket.as_deref()),
            Real(self.revenue),
            Text(self.list.as_deref()),
            Integer(LOCAL_TIME * i64::from(self.has_local_time) + FROM_BROWSER * i64::from(self.is_from_browser)),
        ]
    }

    fn of_row(row: &dyn Row) -> Outcome<(i64, Self)> {
        // A state of format 1 has 8 columns, and one of format 2 all but the flags.
        let is_wide = row.width() > 8;
        let flags = if row.width() == COLUMNS { row.integer(11)? } else { 0 };
        let event = Self {
            user: row.required_text(1)?,
            item: row.required_text(2)?,
            value: row.real(3)?.map(|value| value as f32),
            event: row.text(4)?.map(String::from),
            time: row.integer(5)?,
            received: row.integer(6)?,
            id: row.text(7)?.map(String::from),
            basket: if is_wide { row.text(8)?.map(String::from) } else { None },
            revenue: if is_wide { row.real(9)? } else { None },
            list: if is_wide { row.text(10)?.map(String::from) } else { None },
            has_local_time: flags & LOCAL_TIME != 0,
            is_from_browser: flags & FROM_BROWSER != 0,
        };
        Ok((row.integer(0)?, event))
    }
}

/// An event on its way into the state.
pub struct NewEvent {
    pub event: LiveEvent,
    /// The earliest that it can have happened, unless it is happening now.
    pub earliest: Option<Millis>,
}

/// What became of a batch of events.
#[derive(Clone, Copy, Debug, Default)]
pub struct Receipt {
    pub accepted: usize,
    /// Dropped, because their id was already stored.
    pub duplicates: usize,
    /// Dropped, because they are from before their user was deleted.
    pub forgotten: usize,
}

/// A user who was deleted.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Deletion {
    pub user: String,
    pub sequence: i64,
    pub time: Millis,
}

pub(crate) fn deletions(database: &mut dyn Database, after: i64) -> Outcome<Vec<Deletion>> {
    let deletion =
        |row: &dyn Row| Ok(Deletion { user: row.required_text(0)?, sequence: row.integer(1)?, time: row.integer(2)? });
    database.rows("SELECT * FROM alsike_forgotten WHERE sequence > $1", &[Integer(after)], deletion)
}

/// The ids of the user's events stay, so that a late retry cannot bring one back.
pub(crate) fn erase(database: &mut dyn Database, deletion: &Deletion) -> Outcome<()> {
    let earlier = [Text(Some(&deletion.user)), Integer(deletion.sequence)];
    database
        .execute("DELETE FROM alsike_events WHERE user_id = $1 AND sequence < $2 AND event_id IS NULL", &earlier)?;
    let blank = "UPDATE alsike_events SET user_id = NULL, item_id = NULL, value = NULL, event = NULL, time = 0,
                 basket_id = NULL, revenue = NULL, list_id = NULL, flags = 0 WHERE user_id = $1 AND sequence < $2";
    database.execute(blank, &earlier)?;
    database.execute("DELETE FROM alsike_merges WHERE user_id = $1 AND sequence < $2", &earlier)?;
    database.execute("DELETE FROM alsike_assignments WHERE user_id = $1 AND sequence < $2", &earlier)?;
    let mark = "INSERT INTO alsike_forgotten VALUES ($1, $2, $3)
                ON CONFLICT (user_id) DO UPDATE SET sequence = excluded.sequence, time = excluded.time";
    database.execute(mark, &[earlier[0], earlier[1], Integer(deletion.time)]).map(drop)
}

impl KnownDeletions {
    fn update(&mut self, transaction: &mut Transaction) -> Outcome<()> {
        if self.accepted != transaction.head.accepted {
            *self = Self::default();
        }
        let later = deletions(transaction.database, self.sequence)?;
        self.sequence = later.iter().map(|deletion| deletion.sequence).fold(self.sequence, i64::max);
        self.accepted = transaction.head.accepted;
        self.times.extend(later.into_iter().map(|deletion| (deletion.user, deletion.time)));
        Ok(())
    }

    fn covers(&self, new: &NewEvent) -> bool {
        new.earliest.is_some_and(|earliest| self.times.get(&new.event.user).is_some_and(|&deleted| earliest < deleted))
    }
}

impl State {
    /// Stores several batches with one commit.
    pub fn add_events(&mut self, batches: &[&[NewEvent]]) -> Result<Vec<Receipt>> {
        let mut deletions = std::mem::take(&mut self.deletions);
        let receipts = self.write(|transaction| {
            if batches.iter().copied().flatten().any(|new| new.earliest.is_some()) {
                deletions.update(transaction)?;
            }
            let before = transaction.head.sequence;
            let insert = |batch: &&[NewEvent]| {
                let kept = batch.iter().filter(|new| !deletions.covers(new));
                let values: Vec<_> = kept.flat_map(|new| new.event.parameters(transaction.next_sequence())).collect();
                let kept = values.len() / COLUMNS;
                let accepted = transaction.database.insert("alsike_events", COLUMNS, &values)?;
                Ok(Receipt { accepted, duplicates: kept - accepted, forgotten: batch.len() - kept })
            };
            let receipts = batches.iter().map(insert).collect::<Outcome<_>>()?;
            merges::redirect(transaction.database, before)?;
            Ok(receipts)
        });
        self.deletions = deletions;
        receipts
    }

    /// Erases a user's events, and leaves a mark that keeps their earlier ones out. A user and the visitors who were
    /// merged into them are one person, under whichever id.
    pub fn forget(&mut self, user: &str) -> Result<()> {
        self.write(|transaction| {
            let time = crate::now();
            merges::all_ids(transaction.database, user)?.into_iter().try_for_each(|user| {
                let deletion = Deletion { user, sequence: transaction.next_sequence(), time };
                erase(transaction.database, &deletion)
            })
        })?;
        self.settle();
        Ok(())
    }

    /// With no upper bound: a user who is deleted again takes a later number, and would be missed.
    pub fn deletions(&mut self, after: i64) -> Result<Vec<Deletion>> {
        self.with(false, |database| deletions(database, after))
    }

    /// The first events above `range.start`, up to and with `range.end`, each with its number. It moves the start past
    /// them, and gives `None` once there are no more.
    pub fn next_events(&mut self, range: &mut Range<i64>) -> Result<Option<Vec<(i64, LiveEvent)>>> {
        self.next_few_events(range, PAGE_ROWS)
    }

    /// Like [`next_events`](Self::next_events), with at most `count` at a time.
    pub fn next_few_events(&mut self, range: &mut Range<i64>, count: usize) -> Result<Option<Vec<(i64, LiveEvent)>>> {
        if range.is_empty() {
            return Ok(None);
        }
        let sql = format!("{SELECT_EVENTS} ORDER BY sequence LIMIT {count}");
        let bounds = [Integer(range.start), Integer(range.end)];
        let page = self.with(false, |database| database.rows(&sql, &bounds, LiveEvent::of_row))?;
        range.start = page.get(count - 1).map_or(range.end, |&(sequence, _)| sequence);
        Ok(Some(page))
    }

    /// Hands over each event after the number `after`, in no order and with none kept in memory.
    pub fn scan_events(&mut self, after: i64, mut take: impl FnMut(Deed)) -> Result<()> {
        let sql = "SELECT user_id, event, value, revenue, time, received, flags FROM alsike_events WHERE sequence > $1";
        self.with(false, |database| {
            database.query(sql, &[Integer(after)], &mut |row| {
                let Some(user) = row.text(0)? else { return Ok(()) };
                let flags = row.integer(6)?;
                take(Deed {
                    user,
                    event: row.text(1)?.unwrap_or_default(),
                    value: row.real(2)?.map(|value| value as f32),
                    revenue: row.real(3)?,
                    latest_time: latest_time(row.integer(4)?, row.integer(5)?, flags & LOCAL_TIME != 0),
                    is_from_browser: flags & FROM_BROWSER != 0,
                });
                Ok(())
            })
        })
    }

    /// One user's latest events in `range`, in order.
    pub fn events_of(&mut self, user: &str, range: Range<i64>) -> Result<Vec<(i64, LiveEvent)>> {
        let sql = format!("{SELECT_EVENTS} AND user_id = $3 ORDER BY sequence DESC LIMIT {PAGE_ROWS}");
        let parameters = [Integer(range.start), Integer(range.end), Text(Some(user))];
        let mut events = self.with(false, |database| database.rows(&sql, &parameters, LiveEvent::of_row))?;
        events.reverse();
        Ok(events)
    }

    /// Deletes the events up to `through` that were received before `before`. Gives their number.
    pub fn prune_events(&mut self, through: i64, before: Millis) -> Result<usize> {
        let oldest = format!(
            "SELECT sequence FROM alsike_events WHERE sequence <= $1 AND received < $2 ORDER BY sequence LIMIT {PAGE_ROWS}"
        );
        let prune_page = |transaction: &mut Transaction| {
            let Transaction { database, head } = transaction;
            let page = database.rows(&oldest, &[Integer(through), Integer(before)], |row| row.integer(0))?;
            let Some(&last) = page.last() else { return Ok(0) };
            head.pruned = head.pruned.max(last);
            let sql = "DELETE FROM alsike_events WHERE sequence <= $1 AND received < $2";
            database.execute(sql, &[Integer(last), Integer(before)])
        };
        let mut pruned = 0;
        loop {
            let count = self.write(prune_page)?;
            pruned += count;
            if count < PAGE_ROWS {
                return Ok(pruned);
            }
            // So that servers can write in between.
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
    }
}
