//! A blocking connection on which every call has a deadline.
//!
//! It keeps nothing in the server's session between transactions, so a pooler may give each to another session.

use std::fs::File;
use std::io::{BufWriter, Seek, Write};
use std::pin::pin;
use std::time::Duration;

use futures_util::TryStreamExt;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config, Error};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::url::{PostgresUrl, explained};
use crate::database::{Database, Dialect, Outcome, Parameter, Row};

const CONNECT_LIMIT: Duration = Duration::from_secs(3);
/// For the server's next answer, or next row.
const ANSWER_LIMIT: Duration = Duration::from_secs(4);
/// For a statement that changes rows, while the server answers probes. One user can have millions of events.
const CHANGE_LIMIT: Duration = Duration::from_secs(300);
const PROBE_INTERVAL: Duration = Duration::from_secs(2);
const CLOSE_LIMIT: Duration = Duration::from_millis(250);

/// A replica that freezes in a transaction must not hold up the others, and a commit must be on disk.
macro_rules! begin {
    () => {
        "BEGIN ISOLATION LEVEL READ COMMITTED;
         SET LOCAL lock_timeout = '3s'; SET LOCAL idle_in_transaction_session_timeout = '10s';
         SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';"
    };
}

pub(crate) struct Postgres {
    /// Runs only during a call, on the caller's thread. `None` once closed, as is `session`.
    runtime: Option<Runtime>,
    session: Option<Session>,
    tls: MakeRustlsConnect,
    /// Whether the server may still be at work on a statement that was given up.
    is_busy: std::cell::Cell<bool>,
}

struct Session {
    client: Client,
    socket_task: JoinHandle<Result<(), Error>>,
    config: Config,
}

fn silence(limit: Duration) -> String {
    format!("the server gave no answer in {} seconds", limit.as_secs())
}

impl Session {
    async fn start(config: &Config, tls: &MakeRustlsConnect) -> Result<Self, Error> {
        let (client, socket) = config.connect(tls.clone()).await?;
        Ok(Self { client, socket_task: tokio::spawn(socket), config: config.clone() })
    }

    /// On the first of the URL's servers that takes it.
    async fn start_any(url: &PostgresUrl, tls: &MakeRustlsConnect) -> Outcome<Self> {
        let mut failures = Vec::new();
        for attempts in &url.servers {
            for attempt in attempts {
                let limit = attempt.get_connect_timeout().copied().unwrap_or(CONNECT_LIMIT);
                // A host's first address may be dead, and must leave time for its next.
                let mut attempt = attempt.clone();
                let outcome = timeout(limit, Self::start(attempt.connect_timeout(limit * 2 / 3), tls)).await;
                let error = match outcome {
                    Ok(Ok(session)) => return Ok(session),
                    Ok(Err(error)) => error,
                    Err(_) => {
                        failures.push(silence(limit));
                        break;
                    }
                };
                // The next attempt differs only in TLS. PgBouncer gives all its refusals as protocol violations.
                let refusals = [SqlState::INVALID_AUTHORIZATION_SPECIFICATION, SqlState::PROTOCOL_VIOLATION];
                let may_be_tls = error.code().map_or(error.to_string().contains("TLS"), |code| refusals.contains(code));
                failures.push(explained(error).to_string());
                if !may_be_tls {
                    break;
                }
            }
        }
        failures.dedup();
        Err(failures.join("; then ").into())
    }

    async fn close(self) {
        drop(self.client);
        self.socket_task.await.ok();
    }

    /// Returns once the server leaves a second connection unanswered. A refusal is an answer.
    async fn until_frozen(&self, tls: &MakeRustlsConnect) {
        let probe = async || {
            if let Ok(session) = Self::start(&self.config, tls).await {
                session.client.batch_execute("SELECT 1").await.ok();
                session.close().await;
            }
        };
        sleep(PROBE_INTERVAL).await;
        while timeout(ANSWER_LIMIT, probe()).await.is_ok() {
            sleep(PROBE_INTERVAL).await;
        }
    }
}

impl Postgres {
    pub(crate) fn open(url: &PostgresUrl) -> Outcome<Self> {
        let tls = super::tls::connector(&url.settings)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let mut database = Self { runtime: Some(runtime), session: None, tls, is_busy: false.into() };
        database.session = Some(database.block_on(Session::start_any(url, &database.tls))?);
        Ok(database)
    }

    fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.as_ref().expect("only dropping takes the runtime").block_on(work)
    }

    fn session(&self) -> &Session {
        self.session.as_ref().expect("only dropping takes the session")
    }

    /// Waits up to `limit`, or less if the server freezes.
    fn wait<T>(&self, limit: Duration, call: impl Future<Output = Result<T, Error>>) -> Outcome<T> {
        self.is_busy.set(true);
        let answer = self.block_on(async {
            tokio::select! {
                biased;
                answer = timeout(limit, call) => answer.map_err(|_| silence(limit)),
                () = self.session().until_frozen(&self.tls), if limit > ANSWER_LIMIT => Err(silence(ANSWER_LIMIT)),
            }
        })?;
        self.is_busy.set(false);
        answer.map_err(explained)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let Some(runtime) = self.runtime.take() else { return };
        // A thread that runs asynchronous tasks may not wait. There the socket is closed with no farewell.
        if let Some(session) = self.session.take().filter(|_| tokio::runtime::Handle::try_current().is_err()) {
            let close = async {
                if self.is_busy.get() {
                    // Or every statement given up behind a lock would keep one of the server's connections.
                    session.client.cancel_token().cancel_query(self.tls.clone()).await.ok();
                }
                session.close().await;
            };
            runtime.block_on(async { timeout(CLOSE_LIMIT, close).await }).ok();
        }
        // Dropping it would wait for a DNS lookup that hangs.
        runtime.shutdown_background();
    }
}

impl PostgresUrl {
    /// Runs `sql` read-only. The rows go to a temporary file, so that a query that fails midway gives none.
    pub fn query_as_csv(&self, sql: &str) -> Outcome<File> {
        let mut database = Postgres::open(self)?;
        database.run("BEGIN READ ONLY; SET LOCAL DateStyle = ISO; SET LOCAL TimeZone = UTC")?;
        let copy = format!("COPY (\n{}\n) TO STDOUT WITH (FORMAT csv, HEADER)", sql.trim().trim_end_matches(';'));
        // The driver names this statement, but closes it before the transaction ends.
        let mut rows = pin!(database.wait(Duration::MAX, database.session().client.copy_out(&copy))?);
        let mut file = BufWriter::new(tempfile::tempfile()?);
        while let Some(row) = database.wait(Duration::MAX, rows.try_next())? {
            file.write_all(&row)?;
        }
        // This also undoes any setting that the query made.
        database.run("ROLLBACK")?;
        let mut file = file.into_inner()?;
        file.rewind()?;
        Ok(file)
    }
}

/// With its type given, a statement needs no name and one round trip.
fn typed<'a>(parameter: &'a Parameter) -> (&'a (dyn ToSql + Sync), Type) {
    match parameter {
        Parameter::Integer(number) => (number, Type::INT8),
        Parameter::Real(number) => (number, Type::FLOAT8),
        Parameter::Text(text) => (text, Type::TEXT),
    }
}

impl Row for tokio_postgres::Row {
    fn width(&self) -> usize {
        self.len()
    }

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
            begin: begin!(),
            begin_creating: concat!(begin!(), "SELECT pg_advisory_xact_lock(hashtext('alsike_state'))"),
            begin_snapshot: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            // Not to_regclass, whose cache may not know yet of a table that another replica has just made.
            find_table: "SELECT 1 FROM pg_class WHERE relname = $1::name AND pg_table_is_visible(oid)",
            key_type: "BIGINT",
            for_update: " FOR UPDATE",
        }
    }

    fn run(&mut self, sql: &str) -> Outcome<()> {
        self.wait(ANSWER_LIMIT, self.session().client.batch_execute(sql))
    }

    fn execute(&mut self, sql: &str, parameters: &[Parameter]) -> Outcome<usize> {
        let parameters = Vec::from_iter(parameters.iter().map(typed));
        Ok(self.wait(CHANGE_LIMIT, self.session().client.execute_typed(sql, &parameters))? as usize)
    }

    fn query(
        &mut self,
        sql: &str,
        parameters: &[Parameter],
        take: &mut dyn FnMut(&dyn Row) -> Outcome<()>,
    ) -> Outcome<()> {
        let call = self.session().client.query_typed_raw(sql, parameters.iter().map(typed));
        let mut rows = pin!(self.wait(ANSWER_LIMIT, call)?);
        while let Some(row) = self.wait(ANSWER_LIMIT, rows.try_next())? {
            take(&row)?;
        }
        Ok(())
    }
}
