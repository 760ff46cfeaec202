//! Adds columns to rows by calling models: embeddings, LLM prompts and generated pictures.
//!
//! A [`Spec`] describes one column. A [`Run`] fills columns for a stream of rows, with batching, a cache and a budget.
//! An [`Encoder`] makes one more vector of an embedding column, from the spec that the output recorded.

mod cache;
mod column;
mod config;
mod control;
mod encoder;
mod error;
mod http;
mod images;
mod input;
mod lazy;
mod local;
mod permissions;
mod remote;
mod run;
mod schema;
mod spec;
mod template;
mod usage;
mod vector;
mod whole_file;

pub use config::Config;
pub use encoder::{EncodeError, Encoder};
pub use error::Error;
pub use images::ObjectReader;
pub use permissions::{AllowedEndpoint, Permissions};
pub use run::{Enriched, FailedRow, Rows, Run, RunOptions, Summary};
pub use spec::Spec;
pub use usage::Usage;
