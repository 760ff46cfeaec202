//! The answers of one model with one set of settings, in SQLite. Several processes may share a file.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OptionalExtension, TransactionBehavior, params};
use sha2::{Digest, Sha256};

use crate::error::Error;
use crate::sync::lock;

const BUSY_WAIT: Duration = Duration::from_secs(60);
/// A commit survives `kill -9` at once, and a loss of power from the next checkpoint on.
const SETUP: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA wal_autocheckpoint = 16000;
    CREATE TABLE IF NOT EXISTS answers (key BLOB NOT NULL UNIQUE, answer BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS failures (key BLOB, run INTEGER, reason TEXT NOT NULL, PRIMARY KEY (key, run));
    CREATE TABLE IF NOT EXISTS receipts (key BLOB PRIMARY KEY, receipt TEXT NOT NULL);";

/// An empty variable counts as not set.
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The folder for this user's caches.
pub(crate) fn user_cache() -> PathBuf {
    variable("XDG_CACHE_HOME").map_or_else(|| std::env::home_dir().unwrap_or_default().join(".cache"), PathBuf::from)
}

pub fn usual_cache() -> PathBuf {
    user_cache().join("alsike/answers")
}

/// The first half of a SHA-256.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Key([u8; 16]);

impl Key {
    pub fn of(parts: &[&[u8]]) -> Self {
        let mut hasher = Sha256::new();
        for part in parts {
            hasher.update((part.len() as u64).to_le_bytes());
            hasher.update(part);
        }
        Self(*hasher.finalize().first_chunk().expect("32 bytes"))
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{:032x}", u128::from_be_bytes(self.0))
    }
}

pub(crate) struct Cache {
    connection: Mutex<Connection>,
    path: PathBuf,
    /// This run's random id: a failure stands only for the run that met it.
    run: i64,
}

impl Cache {
    pub fn open(folder: &Path, identity: Key) -> Result<Self, Error> {
        let path = folder.join(format!("{identity}.db"));
        let error = |cause: &dyn ToString| Error::Cache { path: path.clone(), problem: cause.to_string() };
        let mut builder = std::fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(folder).map_err(|cause| error(&cause))?;
        let connection = connect(&path).map_err(|cause| error(&cause))?;
        let run = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), &path) as i64;
        Ok(Self { connection: Mutex::new(connection), path, run })
    }

    fn with<T>(&self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T, Error> {
        work(&mut lock(&self.connection))
            .map_err(|cause| Error::Cache { path: self.path.clone(), problem: cause.to_string() })
    }

    pub fn has(&self, key: Key) -> Result<bool, Error> {
        let sql = "SELECT 1 FROM answers WHERE key = ?1 UNION ALL SELECT 1 FROM failures WHERE key = ?1 AND run = ?2";
        self.with(|connection| connection.prepare_cached(sql)?.exists(params![key.0, self.run]))
    }

    /// The model's answer, or why this run got none.
    pub fn get(&self, key: Key) -> Result<Option<Result<Vec<u8>, String>>, Error> {
        self.with(|connection| {
            let mut answers = connection.prepare_cached("SELECT answer FROM answers WHERE key = ?1")?;
            if let Some(answer) = answers.query_row([key.0], |row| row.get(0)).optional()? {
                return Ok(Some(Ok(answer)));
            }
            let mut failures = connection.prepare_cached("SELECT reason FROM failures WHERE key = ?1 AND run = ?2")?;
            Ok(failures.query_row(params![key.0, self.run], |row| row.get(0)).optional()?.map(Err))
        })
    }

    pub fn put(&self, answers: impl Iterator<Item = (Key, Vec<u8>)>) -> Result<(), Error> {
        self.with(|connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for (key, answer) in answers {
                transaction
                    .prepare_cached("INSERT OR IGNORE INTO answers VALUES (?1, ?2)")?
                    .execute(params![key.0, answer])?;
            }
            transaction.commit()
        })
    }

    /// Says whether an earlier run failed on this input too.
    pub fn put_failure(&self, key: Key, reason: &str) -> Result<bool, Error> {
        self.with(|connection| {
            let is_known = connection.prepare_cached("SELECT 1 FROM failures WHERE key = ?1")?.exists([key.0])?;
            connection
                .execute("INSERT OR REPLACE INTO failures VALUES (?1, ?2, ?3)", params![key.0, self.run, reason])?;
            Ok(is_known)
        })
    }

    /// Where to collect an answer that is paid for but not yet here.
    pub fn receipt(&self, key: Key) -> Result<Option<String>, Error> {
        let sql = "SELECT receipt FROM receipts WHERE key = ?1";
        self.with(|connection| connection.query_row(sql, [key.0], |row| row.get(0)).optional())
    }

    /// `None` forgets the receipt.
    pub fn set_receipt(&self, key: Key, receipt: Option<String>) -> Result<(), Error> {
        self.with(|connection| match receipt {
            Some(text) => connection.execute("INSERT OR REPLACE INTO receipts VALUES (?1, ?2)", params![key.0, text]),
            None => connection.execute("DELETE FROM receipts WHERE key = ?1", [key.0]),
        })
        .map(drop)
    }
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_WAIT)?;
    // Changing the journal mode does not wait for another process that is doing the same.
    let is_busy = |error: rusqlite::Error| error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy);
    for _ in (0..100).take_while(|_| connection.execute_batch(SETUP).is_err_and(is_busy)) {
        std::thread::sleep(Duration::from_millis(50));
    }
    connection.execute_batch(SETUP).map(|()| connection)
}
