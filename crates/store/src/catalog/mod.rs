//! Reads a catalogue: the fields and embeddings of items.

mod cells;
mod embeddings;
mod fields;
mod files;
mod id;
mod item_rows;
mod long_form;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use alsike_engine::catalog::{Catalog, Column, Field, Value};
use alsike_engine::content::{Embeddings, MAX_EMBEDDING_WIDTH};
use alsike_engine::ids::Ids;
use alsike_tables::time::DateOrder;
use rayon::prelude::*;

use crate::id_column::NO_ID;
use alsike_tables::error::{Error, Result};
use alsike_tables::names;
use alsike_tables::shell::flag;
use alsike_tables::table::Encoding;
use cells::FieldCells;
use files::Files;
use item_rows::{ItemRows, is_of_variant};

#[derive(Default)]
pub struct CatalogOptions<'a> {
    /// The id column, if the user named it.
    pub id_column: Option<&'a str>,
    /// What the events call their item column.
    pub item_column: Option<&'a str>,
    pub date_order: Option<DateOrder>,
    /// Columns that are not read at all.
    pub ignored: &'a [String],
    pub encoding: Option<Encoding>,
    /// The events' columns that have no role, if one of them may be their item after all.
    pub spare_event_columns: &'a [String],
    /// Set this to read only the start.
    pub most_rows: Option<usize>,
}

#[derive(Default)]
pub struct CatalogReading {
    pub id_column: String,
    /// Whether only the start was read.
    pub is_cut: bool,
    pub rows: usize,
    /// Rows with no id.
    pub skipped: usize,
    /// Rows that a later one with the same id replaced.
    pub replaced: usize,
    /// Rows that added to an earlier one with the same id.
    pub merged: usize,
    /// Items of the events that have a row.
    pub matched: usize,
    /// Cells of text in fields that would otherwise be numbers.
    pub strays: Vec<Error>,
    pub notes: Vec<String>,
}

/// All that a catalogue holds.
pub struct Listing {
    /// Its first rows are the items of `embeddings` or, with none, those of the events.
    pub catalog: Arc<Catalog>,
    pub embeddings: Option<Arc<Embeddings>>,
    /// What `enrich` recorded of the embedding columns that it made.
    pub encoders: BTreeMap<String, serde_json::Value>,
    pub reading: CatalogReading,
}

/// Reads the catalogue at `path`. `items` are those of the events.
pub fn read(path: &Path, items: &Ids, options: &CatalogOptions) -> Result<Listing> {
    let file = path.display().to_string();
    let mut files = Files::read(path, items, options)?;
    let (listed, new_rows) = std::mem::take(&mut files.ids).finish();
    if listed.is_empty() {
        return Err(Error::table(&file, "lists no items"));
    }
    let renumbered = |id: &Option<u32>| id.map(|id| new_rows[id as usize]).filter(|&id| id != NO_ID);
    let rows = ItemRows::new(&files, &listed, &Vec::from_iter(files.row_ids.iter().map(renumbered)));
    let source_row = |id: &str| rows.main[listed.find(id)? as usize];
    let Files { id_name, row_ids, field_names, pieces, mut encoders, notes, is_cut, .. } = files;
    let mut reading = CatalogReading {
        id_column: id_name,
        is_cut,
        rows: row_ids.len(),
        skipped: rows.skipped,
        replaced: rows.replaced,
        merged: rows.merged,
        matched: items.iter().filter_map(source_row).count(),
        strays: Vec::new(),
        notes,
    };
    if let Some(problem) = mismatch(&reading, &listed, items, options).filter(|_| !is_cut) {
        return Err(Error::table(&file, problem));
    }

    let mut is_used = vec![false; reading.rows];
    rows.main.iter().flatten().flat_map(|&main| rows.with_more(main)).for_each(|row| is_used[row] = true);
    let mut embedded = embeddings::EmbeddingColumns(Vec::new());
    let mut plain = Vec::new();
    for (field, name) in field_names.into_iter().enumerate() {
        let cells = FieldCells { pieces: &pieces, field, is_used: &is_used };
        match embeddings::space(&cells, &name, encoders.contains_key(&name)) {
            Some(space) if space.width > MAX_EMBEDDING_WIDTH => {
                let problem = format!("has {} numbers in each {name}; the most is {MAX_EMBEDDING_WIDTH}", space.width);
                return Err(Error::table(&file, problem));
            }
            Some(space) => embedded.0.push((space, cells)),
            None => plain.push((name, cells)),
        }
    }
    encoders.retain(|name, _| embedded.0.iter().any(|(space, _)| space.name == *name));

    let is_cold = |id: &&str| items.find(id).is_none() && source_row(id).is_some_and(|row| embedded.has_any(row));
    let cold: Vec<&str> = (0..listed.len() as u32).into_par_iter().map(|row| listed.get(row)).filter(is_cold).collect();
    let ranked = if cold.is_empty() { items.clone() } else { Ids::sorted(items.iter().chain(cold)).0 };
    let mut ids = ranked.clone();
    listed.iter().for_each(|id| _ = ids.intern(id));
    let source_rows: Vec<Option<usize>> = ids.iter().map(source_row).collect();
    let embeddings =
        (!embedded.0.is_empty()).then(|| embedded.read(Arc::new(ranked), &source_rows).map(Arc::new)).transpose()?;
    let field = |(name, cells): (String, FieldCells)| {
        let (in_file_order, stray) = cells.convert(&name, options.date_order)?;
        let mut column = Column::new(in_file_order.kind());
        let most_rows = if is_of_variant(&name) { 1 } else { usize::MAX };
        let value = |main: usize| {
            rows.with_more(main)
                .take(most_rows)
                .map(|row| in_file_order.get(row))
                .find(|value| !matches!(value, Value::Null))
        };
        source_rows.iter().for_each(|row| column.push(&row.and_then(value).unwrap_or(Value::Null)));
        // A spreadsheet's empty, nameless columns are not fields.
        let is_spare = name.starts_with("column_") && cells.present().next().is_none();
        Ok(((!is_spare).then(|| Field { name: names::untyped(&name).into(), column: Arc::new(column) }), stray))
    };
    let (fields, strays): (Vec<_>, Vec<_>) = plain.into_par_iter().map(field).collect::<Result<_>>()?;
    reading.strays = strays.into_iter().flatten().collect();
    let catalog = Arc::new(Catalog { ids: Arc::new(ids), fields: fields.into_iter().flatten().collect() });
    Ok(Listing { catalog, embeddings, encoders, reading })
}

/// What shows that the catalogue and the events do not speak of the same ids.
fn mismatch(reading: &CatalogReading, listed: &Ids, items: &Ids, options: &CatalogOptions) -> Option<String> {
    let CatalogReading { id_column, matched, .. } = reading;
    let id_name = names::normalized(id_column);
    let namesake =
        options.spare_event_columns.iter().find(|name| names::normalized(name) == id_name && id_name != "id");
    let example = |ids: &Ids| format!("`{}`", ids.iter().next().unwrap_or_default());
    match namesake.zip(options.item_column) {
        Some((namesake, item_column)) if 10 * matched < 9 * items.len() => Some(format!(
            "has only {matched} of the {} items in the events' {item_column}, but they also have its id column; \
             pass {}, or else {} to keep them as they are",
            items.len(),
            flag("item-column", namesake),
            flag("item-column", item_column)
        )),
        _ if *matched == 0 => Some(format!(
            "has no item of the events (its first id is {}, and theirs is {}); check --catalog-id-column",
            example(listed),
            example(items)
        )),
        _ => None,
    }
}
