//! PostgreSQL, as the home of the live state and as a source of events. It is behind the feature `postgres`.

#[cfg(feature = "postgres")]
mod connection;
#[cfg(feature = "postgres")]
mod settings;
#[cfg_attr(not(feature = "postgres"), allow(dead_code, reason = "connection strings are then only recognised"))]
mod syntax;
#[cfg(feature = "postgres")]
mod tls;
#[cfg_attr(not(feature = "postgres"), path = "left_out.rs")]
mod url;

#[cfg(feature = "postgres")]
pub(crate) use connection::Postgres;
#[cfg(not(feature = "postgres"))]
pub(crate) use url::Postgres;
pub use url::PostgresUrl;

use crate::error::{Context, Result};

impl PostgresUrl {
    /// `None` unless `text` looks like a connection string. An error never quotes it.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        let url = syntax::is_connection_string(text).then(|| Self::new(text));
        url.transpose().doing("use", "the PostgreSQL connection string")
    }
}
