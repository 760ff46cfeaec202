use std::fmt::Display;
use std::path::Path;

use crate::location::shown;

pub type Result<T> = std::result::Result<T, Error>;

pub type Cause = Box<dyn std::error::Error + Send + Sync>;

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
}

impl Error {
    pub fn table(file: &str, problem: impl Display) -> Self {
        Self::Table { file: file.into(), problem: problem.to_string() }
    }
}

pub trait Context<T> {
    fn doing(self, action: &'static str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<Cause>> Context<T> for std::result::Result<T, E> {
    fn doing(self, action: &'static str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| Error::File { action, path: shown(path.as_ref()), cause: cause.into() })
    }
}
