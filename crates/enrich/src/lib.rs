//! Adds columns to rows by calling models: embeddings, LLM prompts and generated pictures.
//!
//! A [`Spec`] describes one column. A [`Run`] fills columns for a stream of rows, with batching, a cache and a budget.
//! An [`Encoder`] makes one more vector of an embedding column, from the spec that the output recorded.
//! The default feature `local-models` runs ONNX models in this process.

mod backend;
mod cache;
mod column;
mod config;
mod control;
mod encoder;
mod error;
mod http;
mod images;
mod input;
#[cfg(feature = "local-models")]
mod local;
mod permissions;
mod remote;
mod run;
mod schema;
mod spec;
mod sync;
mod template;
mod usage;
mod vector;

pub use cache::usual_cache;
pub use config::ColumnList;
pub use encoder::{EncodeError, Encoder};
pub use error::Error;
pub use permissions::{AllowedEndpoint, Permissions};
pub use run::{Enriched, FailedRow, FieldTexts, Run, RunOptions, Summary};
pub use spec::Spec;
pub use usage::Usage;
