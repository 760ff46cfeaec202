//! The state on PostgreSQL.

mod connection;

use foldhash::HashMap;
use postgres::types::ToSql;

pub use connection::PostgresUrl;
use connection::explained;

use crate::database::{Database, Dialect, Outcome, Parameter, Row};

pub(crate) struct Postgres {
    client: postgres::Client,
    statements: HashMap<String, postgres::Statement>,
}

impl Postgres {
    pub fn open(url: &PostgresUrl) -> Outcome<Self> {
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
            for_update: " FOR UPDATE",
            begin_snapshot: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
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
