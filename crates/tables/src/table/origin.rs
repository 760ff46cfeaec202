//! What all the chunks of one file share.

use crate::error::Error;

pub(super) struct Origin {
    pub file: String,
    pub names: Vec<String>,
    /// The file's own columns that are to be read, in ascending order.
    pub wanted: Vec<usize>,
    pub keeps_written: bool,
    pub needs_all: bool,
}

impl Origin {
    pub fn error_at(&self, line: u64, problem: impl ToString) -> Error {
        Error::Row { file: self.file.clone(), place: format!("line {line}"), problem: problem.to_string() }
    }
}
