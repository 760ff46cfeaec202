//! From the paths that a user gives to the files that they mean.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use walkdir::WalkDir;

use super::frame::Frame;
use crate::bucket::{Bucket, Object};
use crate::error::{Cause, Context, Error, Result};

/// What Spark and Hive write in a folder's name for a missing value.
const NO_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// Follows the name of a CSV or JSON Lines file, for the record of its added columns.
pub(crate) const RECORD_ENDING: &str = ".columns.json";
/// Follows the name of an output, for its rows that failed.
pub(crate) const FAILED_ENDING: &str = ".failed.jsonl";

const TABLE_LOGS: [&str; 2] = ["_delta_log", ".hoodie"];
const HOLDS_DELETED_ROWS: &str =
    "is a Delta or Hudi table, whose files also hold replaced and deleted rows; export it as plain Parquet";

/// Makes a table on demand, as a database does for a query.
type Producer = Box<dyn Fn() -> std::result::Result<std::fs::File, Cause> + Send + Sync>;

enum Location {
    StandardInput,
    File(PathBuf),
    Object { bucket: Arc<Bucket>, name: String, bytes: u64 },
    Produced { name: String, produce: Producer },
    Frame { name: String, frame: Frame },
}

pub struct Source {
    location: Location,
    /// The `name=value` folders that the file lies in.
    pub(super) partitions: Vec<(String, String)>,
}

/// Each path is a file, a folder to be read whole in the order of names, either of those on S3, `-`, or a
/// mounted [`Frame`]. No file is listed twice.
pub fn sources(paths: &[PathBuf]) -> Result<Vec<Source>> {
    let mut sources = Vec::new();
    let mut listed = std::collections::HashSet::new();
    for path in paths {
        let found = match Bucket::at(path)? {
            Some(bucket) => objects(&Arc::new(bucket))?,
            None if path == Path::new("-") => {
                vec![Source { location: Location::StandardInput, partitions: Vec::new() }]
            }
            None if let Some(frame) = Frame::at(path) => {
                let location = Location::Frame { name: path.display().to_string(), frame };
                vec![Source { location, partitions: Vec::new() }]
            }
            None => files(path)?,
        };
        if found.is_empty() {
            return Err(Error::table(&path.display().to_string(), "holds no data files"));
        }
        sources.extend(found.into_iter().filter(|source| {
            listed
                .insert(source.regular_file().and_then(|file| file.canonicalize().ok()).unwrap_or(source.name().into()))
        }));
    }
    Ok(sources)
}

fn files(path: &Path) -> Result<Vec<Source>> {
    path.metadata().doing("read", path)?;
    let mut found = Vec::new();
    let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    let is_data = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || if entry.file_type().is_dir() { is_data_folder(&name) } else { is_data_file(&name) }
    };
    for entry in walk.filter_entry(is_data) {
        let file = entry.doing("read", path)?.into_path();
        if file.is_dir() && TABLE_LOGS.iter().any(|log| file.join(log).exists()) {
            return Err(Error::table(&file.display().to_string(), HOLDS_DELETED_ROWS));
        }
        if !file.is_dir() {
            let partitions = partitions(file.strip_prefix(path).unwrap_or(Path::new("")));
            found.push(Source { location: Location::File(file), partitions });
        }
    }
    Ok(found)
}

fn objects(bucket: &Arc<Bucket>) -> Result<Vec<Source>> {
    let mut found = bucket.itself_or_contents()?;
    if found.iter().any(|object| object.name.split('/').any(|part| TABLE_LOGS.contains(&part))) {
        return Err(Error::table(&bucket.url_of(""), HOLDS_DELETED_ROWS));
    }
    // Hadoop and the AWS console mark a folder with an empty object, whose listed name is not its key.
    found.retain(|object| object.bytes > 0 && is_data_path(Path::new(&object.name)));
    found.sort_by(|a, b| a.name.cmp(&b.name));
    let source = |Object { name, bytes, .. }| Source {
        partitions: partitions(Path::new(&name)),
        location: Location::Object { bucket: bucket.clone(), name, bytes },
    };
    Ok(found.into_iter().map(source).collect())
}

/// Whether a file is read with its folder. The path starts below that folder.
pub(crate) fn is_data_path(path: &Path) -> bool {
    let mut names = path.iter().map(|name| name.to_string_lossy());
    names.next_back().is_none_or(|name| is_data_file(&name)) && names.all(|name| is_data_folder(&name))
}

/// Spark's rule: `_temporary` holds no data, but the partition `_dt=2026-03-04` does.
fn is_data_folder(name: &str) -> bool {
    !name.starts_with('.') && (!name.starts_with('_') || name.contains('='))
}

/// Leaves out markers such as `_SUCCESS`, checksums, lock files and notes.
fn is_data_file(name: &str) -> bool {
    let name = name.to_lowercase();
    let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    let ends = |ends: &[&str]| ends.iter().any(|end| name.ends_with(end));
    let is_note = starts(&["readme", "license"]) && !ends(&[".csv", ".tsv", ".jsonl", ".parquet", ".gz", ".zst"]);
    !is_note && !starts(&["_", ".", "~$", "thumbs.db", "desktop.ini"]) && !ends(&[".md", RECORD_ENDING, FAILED_ENDING])
}

fn partitions(below_root: &Path) -> Vec<(String, String)> {
    let folders = below_root.parent().into_iter().flatten();
    let partition = |folder: &std::ffi::OsStr| {
        let (name, value) = folder.to_str()?.split_once('=')?;
        let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into();
        Some((decoded(name), decoded(if value == NO_PARTITION { "" } else { value })))
    };
    folders.filter_map(partition).collect()
}

impl Source {
    /// `name` stands for it in messages.
    pub fn produced(name: String, produce: Producer) -> Self {
        Self { location: Location::Produced { name, produce }, partitions: Vec::new() }
    }

    pub fn name(&self) -> String {
        match &self.location {
            Location::StandardInput => "standard input".into(),
            Location::File(path) => path.display().to_string(),
            Location::Object { bucket, name, .. } => bucket.url_of(name),
            Location::Produced { name, .. } | Location::Frame { name, .. } => name.clone(),
        }
    }

    pub fn frame(&self) -> Option<&Frame> {
        if let Location::Frame { frame, .. } = &self.location { Some(frame) } else { None }
    }

    /// Unknown for a pipe or a query. A frame counts its rows.
    pub fn bytes(&self) -> Option<u64> {
        match &self.location {
            Location::Object { bytes, .. } => Some(*bytes),
            Location::Frame { frame, .. } => Some(frame.rows() as u64),
            _ => Some(self.regular_file()?.metadata().ok()?.len()),
        }
    }

    pub fn regular_file(&self) -> Option<&Path> {
        if let Location::File(path) = &self.location { path.is_file().then_some(path) } else { None }
    }

    pub(super) fn open(&self, progress: &Arc<AtomicU64>) -> Result<impl Read + Send + use<>> {
        let inner: Box<dyn Read + Send> = match &self.location {
            Location::StandardInput => Box::new(std::io::stdin()),
            Location::File(path) => Box::new(std::fs::File::open(path).doing("read", path)?),
            Location::Object { bucket, name, .. } => Box::new(bucket.open(name)?),
            Location::Produced { name, produce } => Box::new(produce().doing("run", name)?),
            Location::Frame { name, .. } => return Err(Error::table(name, "is in memory, and has no bytes to read")),
        };
        Ok(Counted::new(inner, progress))
    }
}

pub(super) struct Counted {
    inner: Box<dyn Read + Send>,
    count: Arc<AtomicU64>,
}

impl Counted {
    pub fn new(inner: Box<dyn Read + Send>, count: &Arc<AtomicU64>) -> Self {
        Self { inner, count: count.clone() }
    }
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let read = self.inner.read(buffer)?;
        self.count.fetch_add(read as u64, Ordering::Relaxed);
        Ok(read)
    }
}
