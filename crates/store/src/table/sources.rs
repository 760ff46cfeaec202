//! From the paths that a user gives to the files that they mean.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use walkdir::WalkDir;

use crate::error::{Context, Error, Result};

/// What Spark and Hive write in a folder's name for a missing value.
const NO_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

#[derive(Debug)]
pub struct Source {
    /// `None` is standard input.
    path: Option<PathBuf>,
    /// The `name=value` folders that the file lies in.
    pub(super) partitions: Vec<(String, String)>,
}

/// Each path is a file, a folder to be read whole in the order of names, or `-`. No file is listed twice.
pub fn sources(paths: &[PathBuf]) -> Result<Vec<Source>> {
    let (mut sources, mut listed) = (Vec::new(), std::collections::HashSet::new());
    for path in paths {
        if path == Path::new("-") {
            sources.push(Source { path: None, partitions: Vec::new() });
            continue;
        }
        path.metadata().doing("read", path)?;
        let mut found = false;
        let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || is_data(&entry.file_name().to_string_lossy())) {
            let file = entry.doing("read", path)?.into_path();
            if !file.is_dir() {
                found = true;
                if listed.insert(file.canonicalize().unwrap_or_else(|_| file.clone())) {
                    sources.push(Source { partitions: partitions(path, &file), path: Some(file) });
                }
            }
        }
        if !found {
            return Err(Error::table(&path.display().to_string(), "holds no data files"));
        }
    }
    Ok(sources)
}

/// Leaves out markers such as `_SUCCESS`, checksums, lock files and notes.
fn is_data(name: &str) -> bool {
    let name = name.to_lowercase();
    let is_aside =
        ["_", ".", "~$", "readme", "license", "thumbs.db", "desktop.ini"].iter().any(|start| name.starts_with(start));
    !is_aside && !name.ends_with(".md")
}

fn partitions(root: &Path, file: &Path) -> Vec<(String, String)> {
    let folders = file.strip_prefix(root).ok().and_then(Path::parent).into_iter().flatten();
    let partition = |folder: &std::ffi::OsStr| {
        let (name, value) = folder.to_str()?.split_once('=')?;
        let value = percent_encoding::percent_decode_str(if value == NO_PARTITION { "" } else { value });
        Some((name.into(), value.decode_utf8_lossy().into()))
    };
    folders.filter_map(partition).collect()
}

impl Source {
    pub fn name(&self) -> String {
        self.path.as_ref().map_or("standard input".into(), |path| path.display().to_string())
    }

    /// Unknown for a pipe.
    pub fn bytes(&self) -> Option<u64> {
        Some(self.regular_file()?.metadata().ok()?.len())
    }

    pub(super) fn regular_file(&self) -> Option<&Path> {
        self.path.as_deref().filter(|path| path.is_file())
    }

    pub(super) fn open(&self, progress: &Arc<AtomicU64>) -> Result<impl Read + Send + use<>> {
        let inner: Box<dyn Read + Send> = match &self.path {
            Some(path) => Box::new(std::fs::File::open(path).doing("read", path)?),
            None => Box::new(std::io::stdin()),
        };
        Ok(Counted { inner, count: progress.clone() })
    }
}

struct Counted {
    inner: Box<dyn Read + Send>,
    count: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let read = self.inner.read(buffer)?;
        self.count.fetch_add(read as u64, Ordering::Relaxed);
        Ok(read)
    }
}
