//! The stored state, and every statement that reads or writes it.

use std::hash::BuildHasher;
use std::ops::Range;

use alsike_engine::catalog::{Catalog, Value};
use alsike_engine::time::Millis;
use serde::{Deserialize, Serialize};

use super::database::Parameter::{Integer, Real, Text};
use super::database::{Database, Outcome, Parameter, Row};
use super::{ItemChange, LiveEvent, Position, StateLocation, now};
use crate::error::{Context, Error, Result};

const FORMAT_VERSION: i64 = 1;
const PAGE_ROWS: usize = 20_000;
/// Events go in by statements of these sizes, so that few have to be prepared.
const INSERT_SIZES: [usize; 3] = [100, 10, 1];
const EVENT_COLUMNS: &str = "sequence, user_id, item_id, value, event, time, received, event_id";

fn schema(key: &str) -> String {
    format!(
        "CREATE TABLE alsike_state (format_version BIGINT NOT NULL, state_id TEXT NOT NULL, sequence BIGINT NOT NULL);
         CREATE TABLE alsike_events (
             sequence {key} PRIMARY KEY, user_id TEXT, item_id TEXT, value DOUBLE PRECISION, event TEXT,
             time BIGINT NOT NULL, received BIGINT NOT NULL, event_id TEXT);
         CREATE UNIQUE INDEX alsike_events_by_id ON alsike_events (event_id) WHERE event_id IS NOT NULL;
         CREATE INDEX alsike_events_by_user ON alsike_events (user_id);
         CREATE TABLE alsike_items (item_id TEXT PRIMARY KEY, sequence BIGINT NOT NULL, change TEXT NOT NULL);
         CREATE INDEX alsike_items_by_sequence ON alsike_items (sequence);
         CREATE TABLE alsike_forgotten (user_id TEXT PRIMARY KEY, sequence BIGINT NOT NULL, time BIGINT NOT NULL);
         CREATE INDEX alsike_forgotten_by_sequence ON alsike_forgotten (sequence);"
    )
}

/// A user who was deleted.
#[derive(Serialize, Deserialize)]
pub struct Forgotten {
    pub user: String,
    pub sequence: i64,
    pub time: Millis,
}

/// Connects when it is first needed, and again after any failure. Reading never creates anything.
pub struct State {
    location: StateLocation,
    database: Option<Box<dyn Database>>,
    has_tables: bool,
}

fn rows<T>(
    database: &mut dyn Database,
    sql: &str,
    parameters: &[Parameter],
    read: impl Fn(&dyn Row) -> Outcome<T>,
) -> Outcome<Vec<T>> {
    let mut all = Vec::new();
    database.query(sql, parameters, &mut |row| read(row).map(|value| all.push(value)))?;
    Ok(all)
}

fn required_text(row: &dyn Row, column: usize) -> Outcome<String> {
    Ok(row.text(column)?.ok_or("a stored id is missing")?.into())
}

fn find_tables(database: &mut dyn Database) -> Outcome<bool> {
    let sql = database.dialect().find_tables;
    if rows(database, sql, &[], |_| Ok(()))?.is_empty() {
        return Ok(false);
    }
    match rows(database, "SELECT format_version FROM alsike_state", &[], |row| row.integer(0))?[..] {
        [FORMAT_VERSION] => Ok(true),
        [newer] => {
            Err(format!("it has format version {newer}, which is newer than this alsike reads; upgrade alsike").into())
        }
        _ => Err("its table alsike_state is damaged".into()),
    }
}

fn create_tables(database: &mut dyn Database) -> Outcome<()> {
    database.run(database.dialect().begin_creating)?;
    if !find_tables(database)? {
        database.run(&schema(database.dialect().key_type))?;
        let state_id = format!("{:016x}", std::hash::RandomState::new().hash_one(now()));
        database.execute(
            "INSERT INTO alsike_state VALUES ($1, $2, 0)",
            &[Integer(FORMAT_VERSION), Text(Some(&state_id))],
        )?;
    }
    database.run("COMMIT")
}

/// The first of `count` new numbers. The row lock makes writers commit in the order of their numbers.
///
/// Numbers never fall behind the clock, so a state restored from a backup reuses none that a model has absorbed.
fn reserve(database: &mut dyn Database, count: usize) -> Outcome<i64> {
    let sql =
        "UPDATE alsike_state SET sequence = CASE WHEN sequence > $1 THEN sequence ELSE $1 END + $2 RETURNING sequence";
    let last = rows(database, sql, &[Integer(now() * 1000), Integer(count as i64)], |row| row.integer(0))?;
    Ok(last.first().ok_or("its table alsike_state is empty")? - count as i64 + 1)
}

fn store_item(database: &mut dyn Database, id: &str, change: &ItemChange) -> Outcome<()> {
    let sql = "INSERT INTO alsike_items VALUES ($1, $2, $3)
               ON CONFLICT (item_id) DO UPDATE SET sequence = excluded.sequence, change = excluded.change";
    let sequence = reserve(database, 1)?;
    database.execute(sql, &[Text(Some(id)), Integer(sequence), Text(Some(&serde_json::to_string(change)?))]).map(drop)
}

fn item_row(row: &dyn Row) -> Outcome<(String, ItemChange)> {
    Ok((required_text(row, 0)?, serde_json::from_str(&required_text(row, 1)?)?))
}

impl State {
    pub fn new(location: StateLocation) -> Self {
        Self { location, database: None, has_tables: false }
    }

    pub fn location(&self) -> &StateLocation {
        &self.location
    }

    /// The default value if there is no state yet and `create` is false.
    fn with<T: Default>(&mut self, create: bool, work: impl FnOnce(&mut dyn Database) -> Outcome<T>) -> Result<T> {
        let attempt = || {
            if self.database.as_ref().is_none_or(|database| database.is_detached()) {
                (self.database, self.has_tables) = (self.location.connect(create)?, false);
            }
            let Some(database) = self.database.as_deref_mut() else { return Ok(T::default()) };
            self.has_tables =
                self.has_tables || find_tables(database)? || create && create_tables(database).map(|()| true)?;
            if self.has_tables { work(database) } else { Ok(T::default()) }
        };
        let outcome: Outcome<T> = attempt();
        if outcome.is_err() {
            // Which also rolls back.
            self.database = None;
        }
        outcome.doing(
            if create { "write to the live state at" } else { "read the live state at" },
            self.location.to_string(),
        )
    }

    /// Once this returns, all of `work` is on disk. If it fails, none is, unless it was the answer to the commit that was lost.
    fn transaction<T: Default>(&mut self, work: impl FnOnce(&mut dyn Database) -> Outcome<T>) -> Result<T> {
        if matches!(self.location, StateLocation::Nowhere) {
            return Err(Error::Nowhere);
        }
        self.with(true, |database| {
            database.run(database.dialect().begin)?;
            let result = work(database)?;
            database.run("COMMIT").map(|()| result)
        })
    }

    /// The latest change, or `None` if nothing was ever written.
    pub fn position(&mut self) -> Result<Option<Position>> {
        let position = |row: &dyn Row| Ok(Position { state_id: required_text(row, 0)?, sequence: row.integer(1)? });
        self.with(false, |database| {
            Ok(rows(database, "SELECT state_id, sequence FROM alsike_state", &[], position)?.pop())
        })
    }

    /// Stores several batches with one commit. Gives the number of each that were not repeats.
    pub fn add_events(&mut self, batches: &[&[LiveEvent]]) -> Result<Vec<usize>> {
        static INSERTS: std::sync::LazyLock<[String; 3]> = std::sync::LazyLock::new(|| {
            let row = |row: usize| {
                format!("({})", Vec::from_iter((1..=8).map(|column| format!("${}", 8 * row + column))).join(","))
            };
            INSERT_SIZES.map(|size| {
                let values = Vec::from_iter((0..size).map(row)).join(",");
                format!("INSERT INTO alsike_events ({EVENT_COLUMNS}) VALUES {values} ON CONFLICT (event_id) WHERE event_id IS NOT NULL DO NOTHING")
            })
        });
        self.transaction(|database| {
            let mut sequences = reserve(database, batches.iter().map(|batch| batch.len()).sum())?..;
            let mut insert = |mut events: &[LiveEvent]| {
                let mut added = 0;
                for (size, sql) in INSERT_SIZES.into_iter().zip(&*INSERTS) {
                    while let Some(chunk) = events.split_off(..size) {
                        let parameters = chunk.iter().zip(&mut sequences).flat_map(|(it, sequence)| {
                            let (user, item, value) =
                                (Text(Some(&it.user)), Text(Some(&it.item)), Real(it.value.map(f64::from)));
                            [
                                Integer(sequence),
                                user,
                                item,
                                value,
                                Text(it.event.as_deref()),
                                Integer(it.time),
                                Integer(it.received),
                                Text(it.id.as_deref()),
                            ]
                        });
                        added += database.execute(sql, &parameters.collect::<Vec<_>>())?;
                    }
                }
                Ok(added)
            };
            batches.iter().map(|batch| insert(batch)).collect()
        })
    }

    /// Changes what is stored for an item, with no other writer in between.
    pub fn edit_item(&mut self, id: &str, edit: impl FnOnce(&mut ItemChange)) -> Result<()> {
        self.transaction(|database| {
            // For its lock, which has to come before the read.
            reserve(database, 1)?;
            let stored = rows(
                database,
                "SELECT item_id, change FROM alsike_items WHERE item_id = $1",
                &[Text(Some(id))],
                item_row,
            )?;
            let mut change = stored.into_iter().next().map(|(_, change)| change).unwrap_or_default();
            edit(&mut change);
            store_item(database, id, &change)
        })
    }

    /// Hands items' fields back to the catalogue. Hidden and removed items stay so, and an item that was put stays
    /// whole while the catalogue has nothing on it.
    pub fn prune_item_fields(&mut self, catalog: Option<&Catalog>) -> Result<usize> {
        let is_listed = |id: &str| {
            let Some((catalog, row)) = catalog.and_then(|it| Some((it, it.ids.find(id)?))) else { return false };
            catalog.fields.iter().any(|field| field.column.get(row as usize) != Value::Null)
        };
        self.transaction(|database| {
            reserve(database, 1)?;
            let mut changes = rows(database, "SELECT item_id, change FROM alsike_items", &[], item_row)?;
            changes.retain(|(id, change)| *change != change.without_fields() && (!change.is_put() || is_listed(id)));
            changes.iter().try_for_each(|(id, change)| store_item(database, id, &change.without_fields()))?;
            Ok(changes.len())
        })
    }

    /// Erases a user's events and leaves a mark. Their event ids stay, so that a late retry cannot bring one back.
    pub fn forget(&mut self, user: &str) -> Result<()> {
        self.transaction(|database| {
            let (user, sequence) = (Text(Some(user)), reserve(database, 1)?);
            database.execute("DELETE FROM alsike_events WHERE user_id = $1 AND event_id IS NULL", &[user])?;
            let blank = "UPDATE alsike_events SET user_id = NULL, item_id = NULL, value = NULL, event = NULL, time = 0 WHERE user_id = $1";
            database.execute(blank, &[user])?;
            let mark = "INSERT INTO alsike_forgotten VALUES ($1, $2, $3)
                        ON CONFLICT (user_id) DO UPDATE SET sequence = excluded.sequence, time = excluded.time";
            database.execute(mark, &[user, Integer(sequence), Integer(now())]).map(drop)
        })?;
        self.with(false, |database| database.run(database.dialect().scrub)).ok();
        Ok(())
    }

    /// Deletes the events up to `through` that were received before `before`.
    pub fn prune_events(&mut self, through: i64, before: Millis) -> Result<usize> {
        let sql = "DELETE FROM alsike_events WHERE sequence IN
                   (SELECT sequence FROM alsike_events WHERE sequence <= $1 AND received < $2 ORDER BY sequence LIMIT 20000)";
        // A piece at a time, so that servers can write in between.
        let mut pruned = 0;
        loop {
            match self.transaction(|database| database.execute(sql, &[Integer(through), Integer(before)]))? {
                0 => return Ok(pruned),
                count => pruned += count,
            }
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
    }

    /// With no upper bound, here and for deletions: a row that is changed again takes a later number, and would be missed.
    pub fn item_changes(&mut self, after: i64) -> Result<Vec<(String, ItemChange)>> {
        let sql = "SELECT item_id, change FROM alsike_items WHERE sequence > $1 ORDER BY sequence";
        self.with(false, |database| rows(database, sql, &[Integer(after)], item_row))
    }

    pub fn forgotten(&mut self, after: i64) -> Result<Vec<Forgotten>> {
        let sql = "SELECT user_id, sequence, time FROM alsike_forgotten WHERE sequence > $1";
        let mark = |row: &dyn Row| {
            Ok(Forgotten { user: required_text(row, 0)?, sequence: row.integer(1)?, time: row.integer(2)? })
        };
        self.with(false, |database| rows(database, sql, &[Integer(after)], mark))
    }

    /// Hands over the events above `range.start`, up to and with `range.end`, in order, a page at a time, each with its number.
    pub fn events(
        &mut self,
        mut range: Range<i64>,
        mut take: impl FnMut(&[(i64, LiveEvent)]) -> Result<()>,
    ) -> Result<()> {
        let sql = format!(
            "SELECT {EVENT_COLUMNS} FROM alsike_events WHERE sequence > $1 AND sequence <= $2 AND user_id IS NOT NULL
             ORDER BY sequence LIMIT {PAGE_ROWS}"
        );
        let event = |row: &dyn Row| {
            let (user, item, value) =
                (required_text(row, 1)?, required_text(row, 2)?, row.real(3)?.map(|value| value as f32));
            let (event, id) = (row.text(4)?.map(String::from), row.text(7)?.map(String::from));
            Ok((
                row.integer(0)?,
                LiveEvent { user, item, value, event, time: row.integer(5)?, received: row.integer(6)?, id },
            ))
        };
        loop {
            let page =
                self.with(false, |database| rows(database, &sql, &[Integer(range.start), Integer(range.end)], event))?;
            take(&page)?;
            match page.get(PAGE_ROWS - 1) {
                Some(&(sequence, _)) => range.start = sequence,
                None => return Ok(()),
            }
        }
    }
}
