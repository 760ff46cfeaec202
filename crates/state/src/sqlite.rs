//! The state in a SQLite file.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::database::{Database, Dialect, Outcome, Parameter, Row};

const BUSY_TIMEOUT: Duration = Duration::from_secs(4);

pub(crate) struct Sqlite {
    connection: Connection,
    path: PathBuf,
    /// How the file was after this connection's last statement.
    file: Option<FileStamp>,
    /// Whether the file was opened as one that nobody changes, because its folder cannot be written to.
    is_immutable: bool,
    /// Whether some of this connection's commits are in the write-ahead log alone.
    has_logged_commits: bool,
}

#[derive(Clone, Copy, PartialEq)]
struct FileStamp {
    inode: u64,
    modified: SystemTime,
}

impl FileStamp {
    /// From metadata alone: opening and closing the file would drop SQLite's locks on it.
    fn of(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(&metadata);
        #[cfg(not(unix))]
        let inode = 0;
        Some(Self { inode, modified: metadata.modified().ok()? })
    }
}

fn has_log(path: &Path) -> bool {
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    Path::new(&log).metadata().is_ok_and(|log| log.len() > 0)
}

fn open_shared(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    // FULL syncs the log at every commit. Each event dirties a page of each index, so small pages make short
    // commits, and a long log lets one checkpoint write a busy page once.
    connection.execute_batch(
        "PRAGMA page_size = 1024; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;
         PRAGMA wal_autocheckpoint = 64000; PRAGMA cache_size = -64000; PRAGMA temp_store = MEMORY",
    )?;
    Ok(connection)
}

/// Needs no lock file and no log beside the file.
fn open_immutable(path: &Path) -> rusqlite::Result<Connection> {
    let name = path.to_string_lossy().replace('%', "%25").replace('?', "%3F").replace('#', "%23");
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    Connection::open_with_flags(format!("file:{name}?immutable=1"), flags)
}

impl Sqlite {
    /// Makes the file if there is none.
    pub fn open(path: &Path) -> Outcome<Self> {
        let is_read_only = |error: &rusqlite::Error| {
            matches!(error.sqlite_error_code(), Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen))
        };
        let (connection, is_immutable) = match open_shared(path) {
            Err(error) if is_read_only(&error) && path.exists() && !has_log(path) => (open_immutable(path)?, true),
            opened => (opened?, false),
        };
        Ok(Self { connection, path: path.into(), file: FileStamp::of(path), is_immutable, has_logged_commits: false })
    }

    /// Moves the log into the file and empties it, unless that would mean waiting for a reader. Says whether it did.
    fn checkpoint(&self) -> rusqlite::Result<bool> {
        self.connection.busy_timeout(Duration::ZERO)?;
        let was_busy = self.connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0));
        self.connection.busy_timeout(BUSY_TIMEOUT)?;
        Ok(!was_busy?)
    }

    fn was_moved(&self) -> bool {
        FileStamp::of(&self.path).map(|file| file.inode) != self.file.map(|file| file.inode)
    }

    /// After this connection has changed the file itself.
    fn restamp(&mut self) {
        if !self.was_moved() {
            self.file = FileStamp::of(&self.path);
        }
    }
}

impl Drop for Sqlite {
    /// SQLite leaves the log of a file that was moved away, and would apply it to whichever file takes its place.
    fn drop(&mut self) {
        if self.was_moved() {
            self.checkpoint().ok();
        }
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
    fn width(&self) -> usize {
        self.as_ref().column_count()
    }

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
    fn dialect(&self) -> &'static Dialect {
        &Dialect {
            begin: "BEGIN IMMEDIATE",
            begin_creating: "BEGIN IMMEDIATE",
            begin_snapshot: "BEGIN",
            for_update: "",
            find_table: "SELECT 1 FROM sqlite_master WHERE name = $1",
            key_type: "INTEGER",
        }
    }

    fn is_stale(&self) -> bool {
        FileStamp::of(&self.path) != self.file || self.is_immutable && has_log(&self.path)
    }

    fn was_replaced(&self) -> bool {
        self.was_moved()
    }

    fn settle(&mut self) {
        if self.has_logged_commits && !self.is_stale() {
            self.has_logged_commits = !self.checkpoint().unwrap_or(false);
            self.restamp();
        }
    }

    fn commit(&mut self) -> Outcome<()> {
        self.run("COMMIT")?;
        self.has_logged_commits = true;
        self.restamp();
        if self.was_moved() { Err("its file was removed or replaced meanwhile".into()) } else { Ok(()) }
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
