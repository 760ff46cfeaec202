//! Keeps an output from replacing what the user cannot make again.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::{Context, Error, Result};
use crate::table::{Hints, Source, Table, is_data_path, sources};
use crate::{location, names};

/// The first columns of a file of lists.
pub const LIST_COLUMNS: [&str; 5] = ["user_id", "item_id", "rank", "score", "source"];
/// The first line of a script for `psql`.
pub const SCRIPT_START: &str = "\\set ON_ERROR_STOP on";
const PAGE_STARTS: [&str; 2] = ["<!doctype html", "<html"];

/// Refuses an `output` that is one of `inputs`, would be read as part of one, or holds a database or any table but
/// earlier lists or vectors. `inputs` are files or folders.
pub fn check(output: &Path, inputs: &[PathBuf]) -> Result<()> {
    check_table(output, inputs, &|_, table| {
        let names: Vec<&str> = table.names.iter().map(String::as_str).collect();
        names.starts_with(&LIST_COLUMNS) || matches!(names[..], ["id", "features" | "embedding"])
    })
}

/// Like [`check`] for a web page, which replaces nothing but another.
pub fn check_html(output: &Path, inputs: &[PathBuf]) -> Result<()> {
    check_apart(output, inputs)?;
    let start = start_of(output)?;
    if start.is_empty() || PAGE_STARTS.iter().any(|page| start.starts_with(page)) {
        return Ok(());
    }
    refuse(output, "exists and is not HTML")
}

/// `is_earlier_output` tells which existing tables may be replaced.
pub(crate) fn check_table(
    output: &Path,
    inputs: &[PathBuf],
    is_earlier_output: &dyn Fn(&Source, &Table) -> bool,
) -> Result<()> {
    check_apart(output, inputs)?;
    let start = start_of(output)?;
    if start.starts_with("sqlite format 3") {
        return refuse(output, "is a SQLite database");
    }
    if start.is_empty() || start.starts_with(&SCRIPT_START.to_lowercase()) {
        return Ok(());
    }
    let usual = ["id", "rank", "score", "source"];
    let hints = Hints { header_words: names::header_words(&[names::USER, names::ITEM], usual), several_columns: true };
    let source = &sources(&[output.into()])?[0];
    match Table::open(source, &hints, &Arc::default()) {
        Ok(None) => Ok(()),
        Ok(Some(table)) if is_earlier_output(source, &table) => Ok(()),
        _ => refuse(output, "exists and is no earlier output of this kind, so it may hold events or a catalogue"),
    }
}

fn check_apart(output: &Path, inputs: &[PathBuf]) -> Result<()> {
    if location::s3_address(output)?.is_some() {
        return refuse(output, "is not on this machine");
    }
    let absolute = std::path::absolute(output).doing("write", output)?;
    let resolved = |folder: &Path| Some(folder.canonicalize().ok()?.join(absolute.strip_prefix(folder).ok()?));
    let target = absolute.ancestors().skip(1).find_map(resolved).unwrap_or_default();
    let is_output = |file: &Path| output.is_file() && same_file::is_same_file(file, output).unwrap_or(false);
    for input in inputs.iter().filter_map(|input| input.canonicalize().ok()) {
        let files = sources(std::slice::from_ref(&input)).unwrap_or_default();
        if files.iter().filter_map(Source::regular_file).any(is_output) {
            return refuse(output, "is being read");
        }
        if input.is_dir() && target.strip_prefix(&input).is_ok_and(is_data_path) {
            return refuse(output, "lies in a folder that is being read, so the next run would take it for data");
        }
    }
    Ok(())
}

/// The first characters in lower case. Empty if no regular file is there.
fn start_of(path: &Path) -> Result<String> {
    let mut start = Vec::new();
    if path.is_file() {
        File::open(path).and_then(|file| file.take(4096).read_to_end(&mut start)).doing("read", path)?;
    }
    Ok(String::from_utf8_lossy(&start).trim_start_matches('\u{feff}').trim_start().to_lowercase())
}

fn refuse(output: &Path, reason: &str) -> Result<()> {
    Err(Error::table(&output.display().to_string(), format!("{reason}; write to another file")))
}
