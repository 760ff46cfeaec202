//! Why a run stops, and why a batch fails.

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {problem}", path.display())]
    Config { path: PathBuf, problem: String },
    /// The column's settings are wrong, or its model cannot be loaded.
    #[error("column {column}: {problem}")]
    Column { column: String, problem: String },
    #[error("the record of the column's model cannot be read: {0}")]
    Record(#[from] serde_json::Error),
    #[error("cannot use the cache {}: {problem}; name another folder with --cache, or delete the file", path.display())]
    Cache { path: PathBuf, problem: String },
    #[error("column {column}: {reason}. Nothing was written; the answers so far are cached for the next run")]
    Stopped { column: String, reason: String },
}

/// Why a model gave no answer for a batch.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub(crate) enum ModelError {
    /// Something in the batch is at fault, so sending it again would not help.
    Refused(String),
    /// The server kept failing, perhaps because of something in the batch.
    Broken(String),
    OverBudget(String),
    /// The model takes no input of this sort.
    Unsupported(String),
    /// No other batch would fare better.
    Fatal(String),
}

/// An error with its causes, which HTTP clients otherwise hide.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let mut chain = Vec::from_iter(std::iter::successors(Some(error), |it| it.source()).map(|it| it.to_string()));
    chain.dedup();
    chain.join(": ")
}
