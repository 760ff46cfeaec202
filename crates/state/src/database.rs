//! SQLite and PostgreSQL behind one small interface, so that the state's SQL is written once.

use std::path::{Path, PathBuf};
use std::time::Duration;

use foldhash::HashMap;
use postgres::types::ToSql;

use crate::PostgresUrl;
use crate::error::{Cause, Result};
use crate::postgres_client::explained;

pub(crate) type Outcome<T> = std::result::Result<T, Cause>;

#[derive(Clone)]
pub enum StateLocation {
    File(PathBuf),
    Postgres(PostgresUrl),
    /// Nothing can be written.
    Nowhere,
}

impl StateLocation {
    /// `given` is a file or a `postgres://` URL. The default is `state.db` in the model directory.
    pub fn new(given: Option<&Path>, model_folder: Option<&Path>) -> Result<Self> {
        let Some(given) = given else {
            return Ok(model_folder.map_or(Self::Nowhere, |folder| Self::File(folder.join("state.db"))));
        };
        let text = given.to_string_lossy();
        match (PostgresUrl::parse(&text)?, text.split_once("://")) {
            (Some(url), _) => Ok(Self::Postgres(url)),
            (None, Some((scheme, _))) => Err(crate::Error::UnknownScheme { scheme: scheme.into() }),
            (None, None) => Ok(Self::File(given.into())),
        }
    }

    /// `None` if there is no database yet, unless `create` makes it.
    pub(crate) fn connect(&self, create: bool) -> Outcome<Option<Box<dyn Database>>> {
        Ok(match self {
            Self::File(path) if create || path.try_exists()? => Some(Box::new(Sqlite::open(path)?)),
            Self::File(_) | Self::Nowhere => None,
            Self::Postgres(url) => Some(Box::new(Postgres::open(url)?)),
        })
    }
}

impl std::fmt::Display for StateLocation {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(out),
            Self::Postgres(url) => url.fmt(out),
            Self::Nowhere => out.write_str("nowhere"),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Parameter<'a> {
    Integer(i64),
    Real(Option<f64>),
    Text(Option<&'a str>),
}

pub(crate) trait Row {
    fn integer(&self, column: usize) -> Outcome<i64>;
    fn real(&self, column: usize) -> Outcome<Option<f64>>;
    fn text(&self, column: usize) -> Outcome<Option<&str>>;
}

/// The statements that the two spell differently.
pub(crate) struct Dialect {
    pub begin: &'static str,
    /// Begins a transaction that no other creator of the tables can be in.
    pub begin_creating: &'static str,
    /// Gives a row if the tables exist.
    pub find_tables: &'static str,
    /// A 64-bit key that rows are stored in the order of.
    pub key_type: &'static str,
    /// Run after an erasure, so that no copy lingers in a log.
    pub scrub: &'static str,
}

pub(crate) trait Database: Send {
    fn dialect(&self) -> &'static Dialect;
    /// Whether its file has been removed or replaced, so that what is written to it would be lost.
    fn is_detached(&self) -> bool {
        false
    }
    /// Any number of statements with no parameters.
    fn run(&mut self, sql: &str) -> Outcome<()>;
    /// Parameters are `$1`, `$2` and so on, first used in that order. Gives the number of rows changed.
    fn execute(&mut self, sql: &str, parameters: &[Parameter]) -> Outcome<usize>;
    fn query(
        &mut self,
        sql: &str,
        parameters: &[Parameter],
        take: &mut dyn FnMut(&dyn Row) -> Outcome<()>,
    ) -> Outcome<()>;
}

struct Sqlite {
    connection: rusqlite::Connection,
    path: PathBuf,
    file: Option<(u64, u64)>,
}

/// From metadata alone: opening and closing the file would drop SQLite's locks on it.
fn identity(path: &Path) -> Option<(u64, u64)> {
    #[cfg(unix)]
    return path
        .metadata()
        .ok()
        .map(|file| (std::os::unix::fs::MetadataExt::dev(&file), std::os::unix::fs::MetadataExt::ino(&file)));
    #[cfg(not(unix))]
    path.exists().then_some((0, 0))
}

impl Sqlite {
    fn open(path: &Path) -> Outcome<Self> {
        let connection = rusqlite::Connection::open(path)?;
        connection.busy_timeout(Duration::from_secs(5))?;
        // FULL syncs the log at every commit. Each event dirties a page of each index, so small pages make short
        // commits, and a long log lets one checkpoint write a busy page once.
        connection.execute_batch(
            "PRAGMA page_size = 1024; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;
             PRAGMA wal_autocheckpoint = 64000; PRAGMA cache_size = -64000; PRAGMA temp_store = MEMORY",
        )?;
        Ok(Self { connection, path: path.into(), file: identity(path) })
    }
}

impl rusqlite::ToSql for Parameter<'_> {
    fn to_sql(&self, slot: rusqlite::types::Assign) -> rusqlite::Result<()> {
        match self {
            Self::Integer(number) => rusqlite::ToSql::to_sql(number, slot),
            Self::Real(number) => rusqlite::ToSql::to_sql(number, slot),
            Self::Text(text) => rusqlite::ToSql::to_sql(text, slot),
        }
    }
}

impl Row for rusqlite::Row<'_> {
    fn integer(&self, column: usize) -> Outcome<i64> {
        Ok(self.get(column)?)
    }

    fn real(&self, column: usize) -> Outcome<Option<f64>> {
        Ok(self.get(column)?)
    }

    fn text(&self, column: usize) -> Outcome<Option<&str>> {
        Ok(self.get_ref(column)?.as_str_or_null()?)
    }
}

impl Database for Sqlite {
    fn is_detached(&self) -> bool {
        identity(&self.path) != self.file
    }

    fn dialect(&self) -> &'static Dialect {
        &Dialect {
            begin: "BEGIN IMMEDIATE",
            begin_creating: "BEGIN IMMEDIATE",
            find_tables: "SELECT 1 FROM sqlite_master WHERE name = 'alsike_state'",
            key_type: "INTEGER",
            scrub: "PRAGMA wal_checkpoint(TRUNCATE)",
        }
    }

    fn run(&mut self, sql: &str) -> Outcome<()> {
        Ok(self.connection.execute_batch(sql)?)
    }

    fn execute(&mut self, sql: &str, parameters: &[Parameter]) -> Outcome<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(rusqlite::params_from_iter(parameters))?)
    }

    fn query(
        &mut self,
        sql: &str,
        parameters: &[Parameter],
        take: &mut dyn FnMut(&dyn Row) -> Outcome<()>,
    ) -> Outcome<()> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let mut rows = statement.query(rusqlite::params_from_iter(parameters))?;
        while let Some(row) = rows.next()? {
            take(row)?;
        }
        Ok(())
    }
}

struct Postgres {
    client: postgres::Client,
    statements: HashMap<String, postgres::Statement>,
}

impl Postgres {
    fn open(url: &PostgresUrl) -> Outcome<Self> {
        let mut database = Self { client: url.connect()?, statements: HashMap::default() };
        // A replica that freezes in a transaction must not hold up the others, and a commit must be on disk.
        database.run(
            "SET lock_timeout = '5s'; SET idle_in_transaction_session_timeout = '10s';
             SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'",
        )?;
        Ok(database)
    }

    fn prepare<'a>(
        &mut self,
        sql: &str,
        parameters: &'a [Parameter],
    ) -> Outcome<(postgres::Statement, Vec<&'a (dyn ToSql + Sync)>)> {
        if !self.statements.contains_key(sql) {
            self.statements.insert(sql.into(), self.client.prepare(sql).map_err(explained)?);
        }
        let value = |parameter: &'a Parameter| -> &'a (dyn ToSql + Sync) {
            match parameter {
                Parameter::Integer(number) => number,
                Parameter::Real(number) => number,
                Parameter::Text(text) => text,
            }
        };
        Ok((self.statements[sql].clone(), parameters.iter().map(value).collect()))
    }
}

impl Row for postgres::Row {
    fn integer(&self, column: usize) -> Outcome<i64> {
        self.try_get(column).map_err(explained)
    }

    fn real(&self, column: usize) -> Outcome<Option<f64>> {
        self.try_get(column).map_err(explained)
    }

    fn text(&self, column: usize) -> Outcome<Option<&str>> {
        self.try_get(column).map_err(explained)
    }
}

impl Database for Postgres {
    fn dialect(&self) -> &'static Dialect {
        &Dialect {
            begin: "BEGIN ISOLATION LEVEL READ COMMITTED",
            begin_creating: "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(hashtext('alsike_state'))",
            // Not to_regclass, whose cache may not know yet of a table that another replica has just made.
            find_tables: "SELECT 1 FROM pg_class WHERE relname = 'alsike_state' AND pg_table_is_visible(oid)",
            key_type: "BIGINT",
            scrub: "",
        }
    }

    fn run(&mut self, sql: &str) -> Outcome<()> {
        self.client.batch_execute(sql).map_err(explained)
    }

    fn execute(&mut self, sql: &str, parameters: &[Parameter]) -> Outcome<usize> {
        let (statement, values) = self.prepare(sql, parameters)?;
        Ok(self.client.execute(&statement, &values).map_err(explained)? as usize)
    }

    fn query(
        &mut self,
        sql: &str,
        parameters: &[Parameter],
        take: &mut dyn FnMut(&dyn Row) -> Outcome<()>,
    ) -> Outcome<()> {
        let (statement, values) = self.prepare(sql, parameters)?;
        self.client.query(&statement, &values).map_err(explained)?.iter().try_for_each(|row| take(row))
    }
}
