//! The systems and formats that vectors are exported for.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    Spark,
    Pgvector,
    Elasticsearch,
    Opensearch,
    Parquet,
    JsonLines,
}

impl Target {
    /// Of the files, for a target that needs only one for a table.
    pub(super) fn extension(self) -> Option<&'static str> {
        match self {
            Self::Pgvector => Some("sql"),
            Self::Parquet => Some("parquet"),
            Self::JsonLines => Some("jsonl"),
            Self::Spark | Self::Elasticsearch | Self::Opensearch => None,
        }
    }

    /// Whether `path` is to be one file, and not a folder.
    pub fn is_file(self, path: &Path) -> bool {
        self.extension().is_some() && path.extension().is_some() && !path.is_dir()
    }
}
