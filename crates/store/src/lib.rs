//! Files in and out: event logs, catalogues, lists and model directories.

mod arrays;
pub mod catalog;
mod durable;
mod error;
pub mod events;
mod id_column;
pub mod lists;
pub mod models;
mod names;
pub mod table;

pub use durable::PendingFile;
pub use error::{Error, Result};
