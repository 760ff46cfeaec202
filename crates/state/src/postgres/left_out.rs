//! What a build without the feature `postgres` has: a URL that cannot be made.

use crate::database::Outcome;
use crate::sqlite::Sqlite;

#[derive(Clone)]
pub struct PostgresUrl(std::convert::Infallible);

impl PostgresUrl {
    pub(super) fn new(_: &str) -> Outcome<Self> {
        Err("this alsike was built without its feature `postgres`".into())
    }

    pub fn query_as_csv(&self, _: &str) -> Outcome<std::fs::File> {
        match self.0 {}
    }
}

impl std::fmt::Display for PostgresUrl {
    fn fmt(&self, _: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.0 {}
    }
}

pub(crate) enum Postgres {}

impl Postgres {
    /// Never returns, so any database serves as its type.
    pub(crate) fn open(url: &PostgresUrl) -> Outcome<Sqlite> {
        match url.0 {}
    }
}
