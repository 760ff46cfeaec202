//! What all the chunks of one file share.

use crate::error::Error;

pub(super) struct Origin {
    pub file: String,
    pub names: Vec<String>,
    /// The file's own columns that are to be read, in ascending order.
    pub wanted: Vec<usize>,
    pub keeps_written: bool,
    pub needs_all: bool,
    /// Whether rows and cells that cannot be read are passed over, as they are in a sample.
    pub is_lenient: bool,
    /// What a line of the text is in the file.
    pub line_name: &'static str,
}

impl Origin {
    pub fn error_at(&self, line: u64, problem: impl ToString) -> Error {
        Error::Row {
            file: self.file.clone(),
            place: format!("{} {line}", self.line_name),
            problem: problem.to_string(),
        }
    }
}
