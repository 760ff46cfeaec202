//! The text of the fields that new columns are made of.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::BLOCK_ROWS;
use crate::error::{Error, Result};
use crate::names;
use crate::table::{Chunk, Hints, Table, sources};

/// For each field, its text in each of these rows. A field with no column is blank.
pub(super) fn block(chunk: &Chunk, rows: Range<usize>, fields: &[Option<usize>]) -> Vec<Vec<String>> {
    let text =
        |row, field: Option<usize>| field.map(|column| chunk.cell(row, column).text().into()).unwrap_or_default();
    fields.iter().map(|&field| rows.clone().map(|row| text(row, field)).collect()).collect()
}

pub(super) fn check_fields(path: &Path, found: &[String], fields: &[String]) -> Result<()> {
    let problem = match fields.iter().find(|field| names::named(found, field).is_none()) {
        _ if found.is_empty() => "is empty".into(),
        Some(field) => format!("has no column {field} (found: {})", found.join(", ")),
        None => return Ok(()),
    };
    Err(Error::table(&path.display().to_string(), problem))
}

/// What a [`SpooledTable`](super::SpooledTable) gives, for a frame, which needs no copy to be read twice.
#[derive(Default)]
pub struct FrameTexts {
    /// Of all the frame's columns.
    pub names: Vec<String>,
    pub count: usize,
    pub blocks: Vec<Vec<Vec<String>>>,
}

impl FrameTexts {
    /// Reads up to `limit` rows of the frame that is mounted at `path`.
    pub fn read(path: &Path, fields: &[String], limit: Option<usize>) -> Result<Self> {
        let hints = Hints { header_words: Vec::new(), several_columns: false };
        let table = Table::open(&sources(&[path.into()])?[0], &hints, &Arc::default())?;
        let table = table.ok_or_else(|| Error::table(&path.display().to_string(), "is empty"))?;
        names::check_distinct(&table.file, &table.names)?;
        check_fields(path, &table.names, fields)?;
        let mut texts = Self { names: table.names.clone(), ..Self::default() };
        let columns: Vec<_> = fields.iter().map(|field| names::named(&table.names, field)).collect();
        table.read_start(&Vec::from_iter(columns.iter().flatten().copied()), limit, |chunks| {
            for chunk in &chunks {
                let wanted = chunk.rows.min(limit.unwrap_or(usize::MAX) - texts.count);
                let starts = (0..wanted).step_by(BLOCK_ROWS);
                texts.blocks.extend(starts.map(|start| block(chunk, start..wanted.min(start + BLOCK_ROWS), &columns)));
                texts.count += wanted;
            }
            Ok(())
        })?;
        Ok(texts)
    }
}
