//! Files in and out: event logs, catalogues, lists and model directories.

mod arrays;
mod bucket;
pub mod catalog;
mod digests;
mod durable;
mod error;
pub mod events;
pub mod exchange;
pub mod export;
mod id_column;
pub mod lists;
pub mod live;
pub mod models;
mod names;
mod postgres_client;
pub mod rows;
pub mod spark;
pub mod table;
mod tls;

pub use durable::PendingFile;
pub use error::{Error, Result};
pub use postgres_client::PostgresUrl;
