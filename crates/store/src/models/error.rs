use std::fmt::Display;
use std::path::Path;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] alsike_tables::Error),
    #[error("there is no model in {directory}; run `alsike train EVENTS` first, or name another folder with --models")]
    NoModel { directory: String },
    #[error("there is no version {version} in {directory}; `alsike models list` shows those that there are")]
    NoVersion { version: String, directory: String },
    #[error("the model is damaged: {path} {problem}; train again, or restore that file")]
    Damaged { path: String, problem: String },
    #[error("{path} has format version {found}, which is newer than this alsike reads; upgrade alsike")]
    NewerFormat { path: String, found: u32 },
}

impl Error {
    pub(super) fn table(file: &str, problem: impl Display) -> Self {
        alsike_tables::Error::table(file, problem).into()
    }

    pub(super) fn damaged(path: &Path, problem: impl Display) -> Self {
        Self::Damaged { path: path.display().to_string(), problem: problem.to_string() }
    }
}
