//! The connection to a state, and the transactions that all reads and writes go through.

use foldhash::HashMap;

use alsike_engine::time::Millis;

use crate::database::{Database, Outcome};
use crate::error::{Context, Error, Mismatch, Result};
use crate::lineage::{self, Position};
use crate::location::StateLocation;
use crate::schema::{self, FORMAT_VERSION};

/// Connects when it is first needed, and again after any failure. Reading never creates or migrates anything.
pub struct State {
    location: StateLocation,
    database: Option<Box<dyn Database>>,
    /// Of the open database, or 0 if it has no tables.
    format_version: i64,
    /// The name that this process writes under.
    writer: String,
    /// What the state must have gone through. Once it has shown that, its own latest position.
    pub(crate) expected: Vec<Position>,
    pub(crate) deletions: KnownDeletions,
}

/// When each user was deleted.
#[derive(Default)]
pub(crate) struct KnownDeletions {
    pub times: HashMap<String, Millis>,
    /// The number of the latest.
    pub sequence: i64,
    /// The state's [`Position::accepted`] when they were read.
    pub accepted: i64,
}

/// One write. It holds the lock on the state's row, so writers commit in the order of their numbers.
pub(crate) struct Transaction<'a> {
    pub database: &'a mut dyn Database,
    /// Where the state will be after the commit.
    pub head: Position,
}

impl Transaction<'_> {
    pub fn next_sequence(&mut self) -> i64 {
        self.head.sequence += 1;
        self.head.sequence
    }
}

impl State {
    pub fn new(location: StateLocation) -> Self {
        Self {
            location,
            database: None,
            format_version: 0,
            writer: schema::random_name(),
            expected: Vec::new(),
            deletions: KnownDeletions::default(),
        }
    }

    /// Makes [`position`](Self::position) and every write fail unless the state went through `earlier`.
    pub fn expect(&mut self, earlier: &Position) {
        if earlier.sequence > 0 && !self.expected.contains(earlier) {
            self.expected.push(earlier.clone());
        }
    }

    pub fn location(&self) -> &StateLocation {
        &self.location
    }

    /// `None` if there are no tables, unless `create` makes them.
    fn connected(&mut self, create: bool) -> Outcome<Option<&mut (dyn Database + 'static)>> {
        if self.database.as_ref().is_none_or(|database| database.is_stale()) {
            self.close();
            self.database = self.location.connect(create)?;
        }
        let Some(database) = self.database.as_deref_mut() else { return Ok(None) };
        if self.format_version == 0 {
            self.format_version = schema::format_version(database)?;
        }
        if create && self.format_version < FORMAT_VERSION {
            schema::migrate(database)?;
            self.format_version = FORMAT_VERSION;
        }
        Ok((self.format_version > 0).then_some(database))
    }

    /// Also rolls back any transaction. The next call connects again.
    pub fn close(&mut self) {
        self.database = None;
        self.format_version = 0;
    }

    /// Gives the default value if there is no state yet and `create` is false.
    pub(crate) fn with<T: Default>(
        &mut self,
        create: bool,
        work: impl FnOnce(&mut dyn Database) -> Outcome<T>,
    ) -> Result<T> {
        let outcome =
            self.connected(create).and_then(|database| database.map_or(Ok(T::default()), |open| work(&mut *open)));
        if outcome.is_err() {
            self.close();
        }
        outcome.doing(if create { "write to the live state at" } else { "read the live state at" }, &self.location)
    }

    /// The latest change, or `None` if nothing was ever written. Fails if it is not the state that was in use.
    pub fn position(&mut self) -> Result<Option<Position>> {
        let expected = self.expected.clone();
        let head = self.with(false, |database| {
            let head = lineage::head(database, "")?;
            expected.iter().try_for_each(|earlier| lineage::check(database, &head, earlier))?;
            Ok(Some(head))
        })?;
        match &head {
            Some(head) => self.have_seen(head),
            None if expected.is_empty() => {}
            None => return Err(Mismatch::Missing).doing("read", &self.location),
        }
        Ok(head)
    }

    /// Like [`position`](Self::position), for work that makes no sense with no state.
    pub fn require_position(&mut self) -> Result<Position> {
        self.position()?.ok_or_else(|| Error::Empty { place: self.location.to_string() })
    }

    fn have_seen(&mut self, head: &Position) {
        self.expected.clear();
        self.expect(head);
    }

    /// Once this returns, all of `work` is on disk. If it fails, none is, unless it was the answer to the commit that was lost.
    pub(crate) fn write<T: Default>(&mut self, work: impl FnOnce(&mut Transaction) -> Outcome<T>) -> Result<T> {
        // A state that has gone must not be made anew, nor a wrong one migrated.
        if self.format_version < FORMAT_VERSION || self.database.as_ref().is_none_or(|database| database.is_stale()) {
            self.position()?;
        }
        self.write_expecting(&self.expected.clone(), work)
    }

    pub(crate) fn write_expecting<T: Default>(
        &mut self,
        expected: &[Position],
        work: impl FnOnce(&mut Transaction) -> Outcome<T>,
    ) -> Result<T> {
        if matches!(self.location, StateLocation::Nowhere) {
            return Err(Error::Nowhere);
        }
        let writer = self.writer.clone();
        let (result, head) = self.with(true, |database| {
            database.run(database.dialect().begin)?;
            let for_update = database.dialect().for_update;
            let before = lineage::head(database, for_update)?;
            expected.iter().try_for_each(|earlier| lineage::check(database, &before, earlier))?;
            // Numbers never fall behind the clock, so a restored state reuses none that a model has absorbed.
            let sequence = before.sequence.max(crate::now() * 1000);
            let mut transaction = Transaction { database, head: Position { sequence, writer, ..before.clone() } };
            let result = work(&mut transaction)?;
            transaction.next_sequence();
            let Transaction { database, head } = transaction;
            lineage::advance(database, &before, &head)?;
            database.commit().map(|()| (result, head))
        })?;
        self.have_seen(&head);
        Ok(result)
    }

    /// Takes the state as it is, or a new one if there is none, in place of the one that was expected.
    pub fn accept(&mut self) -> Result<()> {
        let replaced = self.expected.clone();
        self.write_expecting(&[], |it| lineage::accept(it.database, &mut it.head, &replaced))
    }

    /// For an idle moment: a SQLite file then holds every write, and its log no erased row.
    pub fn settle(&mut self) {
        self.database.iter_mut().for_each(|database| database.settle());
    }
}
