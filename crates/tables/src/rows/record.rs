//! The record of which model and settings are behind each added column.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::bucket::Bucket;
use crate::error::{Context, Result};
use crate::table::{Frame, RECORD_ENDING, Source, Table};

/// In a Parquet file's metadata.
pub(super) const RECORD_KEY: &str = "alsike.columns";
/// Spark writes no key of ours, only its schema, where a column's metadata may hold that column's record.
const SPARK_SCHEMA_KEY: &str = "org.apache.spark.sql.parquet.row.metadata";

/// By the column's name.
pub type ColumnRecord = serde_json::Map<String, serde_json::Value>;

pub(super) fn with_ending(path: &Path, ending: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

/// Where the record of a CSV or JSON Lines table is.
pub fn record_beside(table: &Path) -> PathBuf {
    with_ending(table, RECORD_ENDING)
}

/// The frame with `record` in its metadata, beside what that says of other columns.
pub fn with_record(frame: Frame, record: ColumnRecord) -> Frame {
    let mut metadata = frame.schema.metadata().clone();
    let earlier = metadata.get(RECORD_KEY).and_then(|text| serde_json::from_str(text).ok());
    let mut whole: ColumnRecord = earlier.unwrap_or_default();
    whole.extend(record);
    metadata.insert(RECORD_KEY, serde_json::Value::from(whole).to_string());
    Frame { schema: frame.schema.as_ref().clone().with_metadata(metadata).into(), ..frame }
}

fn in_spark_schema(table: &Table) -> Option<ColumnRecord> {
    let schema: serde_json::Value = serde_json::from_str(table.metadata(SPARK_SCHEMA_KEY)?).ok()?;
    let entry = |field: &serde_json::Value| {
        let record = serde_json::from_str(field["metadata"]["alsike.column"].as_str()?).ok()?;
        Some((field["name"].as_str()?.into(), record))
    };
    Some(schema["fields"].as_array()?.iter().filter_map(entry).collect())
}

/// Leaves out columns that the table no longer has.
pub fn of(source: &Source, table: &Table) -> Result<ColumnRecord> {
    let beside = record_beside(Path::new(&source.name()));
    let text = match table.metadata(RECORD_KEY) {
        Some(text) => Some(text.into()),
        None if source.bytes().is_none() || source.frame().is_some() => None,
        // Keys that may read one object need not be allowed to look for another.
        None if let Some(bucket) = Bucket::at(&beside)? => bucket.read("").unwrap_or_default(),
        None => match std::fs::read(&beside) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            read => Some(read.doing("read", &beside)?),
        },
    };
    let parsed = text.map(|text| serde_json::from_slice::<ColumnRecord>(&text)).transpose();
    let parsed = parsed.doing("read the record of the columns of", source.name())?;
    let mut record = parsed.or_else(|| in_spark_schema(table)).unwrap_or_default();
    record.retain(|name, _| table.names.contains(name));
    Ok(record)
}
