//! Bytes to typed columns and back: delimited text, JSON, Parquet and workbooks, on a disk or on S3.

pub mod bucket;
pub mod durable;
pub mod error;
pub mod location;
pub mod names;
pub mod outputs;
pub mod rows;
pub mod shell;
pub mod table;
pub mod time;

pub use error::{Error, Result};
