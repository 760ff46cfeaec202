//! The log of the lists that pages have shown, with what became of them.
//!
//! It is written in batches and apart from the state: in a file beside SQLite's, or in tables of its own in PostgreSQL.
//! So it never holds the lock that events wait for. It follows the state instead, and learns of deleted users, logins,
//! clicks and purchases from there.

mod credit;
mod follow;
mod page;
mod read;
mod write;

use std::path::Path;

use alsike_engine::time::Millis;

pub use credit::{Act, MAX_REVENUE};
pub use follow::LATEST_FLUSH;
pub use page::{ListId, ShownList, ShownPage};
pub use read::Exposure;
pub use write::{Counts, Slot, Tally};

use crate::backup::ColumnKind::{self, Integer, Real, Text};
use crate::backup::copy_tables;
use crate::database::{Database, Outcome, Row};
use crate::error::{Context, Result};
use crate::location::StateLocation;

const FORMAT_VERSION: i64 = 1;
const TABLES: &str = "
    CREATE TABLE alsike_shown_log (
        format_version BIGINT PRIMARY KEY, events_read BIGINT NOT NULL, people_read BIGINT NOT NULL, bytes BIGINT NOT NULL);
    CREATE TABLE alsike_shown (
        time BIGINT, nonce BIGINT, user_id TEXT, bytes BIGINT NOT NULL, lists TEXT NOT NULL, credits TEXT,
        PRIMARY KEY (time, nonce));
    CREATE INDEX alsike_shown_by_user ON alsike_shown (user_id, time);
    CREATE TABLE alsike_exposures (
        user_id TEXT, experiment BIGINT, variant BIGINT NOT NULL, time BIGINT NOT NULL, clicked BIGINT NOT NULL,
        PRIMARY KEY (user_id, experiment));
    CREATE TABLE alsike_results (
        scenario TEXT, day BIGINT, experiment BIGINT, variant BIGINT, lists BIGINT NOT NULL, lost BIGINT NOT NULL,
        clicks BIGINT NOT NULL, purchases BIGINT NOT NULL, revenue DOUBLE PRECISION NOT NULL,
        PRIMARY KEY (scenario, day, experiment, variant));
    CREATE TABLE alsike_recorders (name TEXT PRIMARY KEY, seen BIGINT NOT NULL);";
/// What reports are made of. The lists themselves are too many for a backup.
const BACKED_UP: [(&str, &[ColumnKind]); 2] = [
    ("alsike_exposures", &[Text, Integer, Integer, Integer, Integer]),
    ("alsike_results", &[Text, Integer, Integer, Integer, Integer, Integer, Integer, Integer, Real]),
];

/// Connects when it is first needed, and again after any failure. Only recording creates anything.
pub struct ShownLog {
    location: StateLocation,
    database: Option<Box<dyn Database>>,
    has_tables: bool,
}

/// The log's one row. A write locks it first, so writers take turns.
#[derive(Clone, Copy, Default, PartialEq)]
struct Progress {
    /// The state's numbers up to which events, and deletions and logins, have been applied.
    events_read: i64,
    people_read: i64,
    /// About how much disk the lists take.
    bytes: i64,
}

impl Progress {
    /// `ending` may lock the row.
    fn read(database: &mut dyn Database, ending: &str) -> Outcome<Self> {
        let progress = |row: &dyn Row| match row.integer(0)? {
            FORMAT_VERSION => {
                Ok(Self { events_read: row.integer(1)?, people_read: row.integer(2)?, bytes: row.integer(3)? })
            }
            _ => Err("its format is newer than this alsike reads; upgrade alsike".into()),
        };
        let found = database.rows(&format!("SELECT * FROM alsike_shown_log{ending}"), &[], progress)?.pop();
        Ok(found.ok_or("its table alsike_shown_log is empty")?)
    }
}

/// The state's numbers follow the clock, in microseconds. Every write from `time` on has a higher one than this, also
/// on a replica whose clock is a little behind.
pub fn sequence_before(time: Millis) -> i64 {
    const CLOCK_SKEW: Millis = 1000;
    (time - CLOCK_SKEW) * 1000
}

fn create_tables(database: &mut dyn Database) -> Outcome<()> {
    database.run(database.dialect().begin_creating)?;
    if !database.has_table("alsike_shown_log")? {
        let start = sequence_before(crate::now());
        database.run(TABLES)?;
        database.run(&format!("INSERT INTO alsike_shown_log VALUES ({FORMAT_VERSION}, {start}, {start}, 0)"))?;
    }
    database.commit()
}

impl ShownLog {
    /// The log that goes with a state.
    pub fn of(state: &StateLocation) -> Self {
        let location = match state {
            StateLocation::File(path) => StateLocation::File(path.with_added_extension("shown")),
            other => other.clone(),
        };
        Self { location, database: None, has_tables: false }
    }

    /// A log in a backup's own file.
    pub(crate) fn within(file: &Path) -> Self {
        Self { location: StateLocation::File(file.into()), database: None, has_tables: false }
    }

    /// The next call connects again.
    pub fn close(&mut self) {
        self.database = None;
        self.has_tables = false;
    }

    /// For an idle moment: a SQLite file then holds every write, and its log no erased row.
    pub fn settle(&mut self) {
        self.database.iter_mut().for_each(|database| database.settle());
    }

    fn connected(&mut self, create: bool) -> Outcome<Option<&mut (dyn Database + 'static)>> {
        if self.database.as_ref().is_none_or(|database| database.was_replaced()) {
            self.close();
            self.database = self.location.connect(create)?;
        }
        let Some(database) = self.database.as_deref_mut() else { return Ok(None) };
        self.has_tables = self.has_tables || database.has_table("alsike_shown_log")?;
        if create && !self.has_tables {
            create_tables(database)?;
            self.has_tables = true;
        }
        Ok(self.has_tables.then_some(database))
    }

    /// Gives the default value if there is no log yet and `create` is false.
    fn with<T: Default>(&mut self, create: bool, work: impl FnOnce(&mut dyn Database) -> Outcome<T>) -> Result<T> {
        let outcome = self.connected(create).and_then(|open| open.map_or(Ok(T::default()), |open| work(&mut *open)));
        if outcome.is_err() {
            self.close();
        }
        outcome.doing("use the log of shown lists at", &self.location)
    }

    /// One transaction.
    fn write<T: Default>(
        &mut self,
        create: bool,
        work: impl FnOnce(&mut dyn Database, &mut Progress) -> Outcome<T>,
    ) -> Result<T> {
        self.with(create, |database| {
            database.run(database.dialect().begin)?;
            let for_update = database.dialect().for_update;
            let before = Progress::read(database, for_update)?;
            let mut progress = before;
            let result = work(database, &mut progress)?;
            if progress != before {
                let sql = "UPDATE alsike_shown_log SET events_read = $1, people_read = $2, bytes = $3";
                let Progress { events_read, people_read, bytes } = progress;
                database.execute(sql, &[events_read, people_read, bytes].map(crate::database::Parameter::Integer))?;
            }
            database.commit().map(|()| result)
        })
    }

    /// Replaces the results of `target`, if this log exists.
    pub(crate) fn copy_results(&mut self, target: &mut Self) -> Result<()> {
        self.with(false, |source| {
            source.run(source.dialect().begin_snapshot)?;
            let copied = Progress::read(source, "")?;
            target.write(true, |target, progress| {
                *progress = Progress { bytes: progress.bytes, ..copied };
                copy_tables(source, target, &BACKED_UP)
            })?;
            source.run("COMMIT")
        })
    }
}
