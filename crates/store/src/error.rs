use std::fmt::Display;
use std::path::Path;

use alsike_engine::filter::FilterError;

pub type Result<T> = std::result::Result<T, Error>;

pub(crate) type Cause = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The system or a format's library refused.
    #[error("cannot {action} {path}: {cause}")]
    File { action: &'static str, path: String, cause: Cause },
    /// A table as a whole cannot be used. `problem` follows the file's name.
    #[error("{file} {problem}")]
    Table { file: String, problem: String },
    #[error("{file}, {place}: {problem}")]
    Row { file: String, place: String, problem: String },
    #[error("{file}, {place}, column {column}: {problem}")]
    Cell { file: String, place: String, column: String, problem: String },
    #[error("--where: {0}")]
    Where(FilterError),
    #[error("there is no model in {directory}; run `alsike train EVENTS` first, or name another folder with --models")]
    NoModel { directory: String },
    #[error("there is no version {version} in {directory}; `alsike models list` shows those that there are")]
    NoVersion { version: String, directory: String },
    #[error(
        "there is nowhere to keep live state, since the models are in object storage or Spark's folder; name a place with --state"
    )]
    NoState,
    #[error("the model is damaged: {path} {problem}; train again, or restore that file")]
    Damaged { path: String, problem: String },
    #[error("{path} has format version {found}, which is newer than this alsike reads; upgrade alsike")]
    NewerFormat { path: String, found: u32 },
}

impl From<FilterError> for Error {
    fn from(error: FilterError) -> Self {
        Self::Where(error)
    }
}

impl Error {
    pub(crate) fn table(file: &str, problem: impl Display) -> Self {
        Self::Table { file: file.into(), problem: problem.to_string() }
    }

    pub(crate) fn damaged(path: &Path, problem: impl Display) -> Self {
        Self::Damaged { path: path.display().to_string(), problem: problem.to_string() }
    }
}

pub(crate) trait Context<T> {
    fn doing(self, action: &'static str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<Cause>> Context<T> for std::result::Result<T, E> {
    fn doing(self, action: &'static str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| Error::File { action, path: path.as_ref().display().to_string(), cause: cause.into() })
    }
}
