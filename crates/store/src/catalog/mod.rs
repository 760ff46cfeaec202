//! Reads a catalogue: the fields and embeddings of items.

mod cells;
mod embeddings;
mod fields;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use alsike_engine::catalog::{Catalog, Column, Field, ID_FIELD, Value};
use alsike_engine::content::{Embeddings, MAX_EMBEDDING_WIDTH};
use alsike_engine::ids::Ids;
use alsike_tables::time::DateOrder;
use rayon::prelude::*;

use crate::id_column::{IdColumn, NO_ID};
use alsike_tables::error::{Error, Result};
use alsike_tables::names;
use alsike_tables::table::{Hints, Table, sources};
use cells::{FieldCells, Piece};

#[derive(Default)]
pub struct CatalogOptions<'a> {
    /// The id column, if the user named it.
    pub id_column: Option<&'a str>,
    /// What the events call their item column.
    pub item_column: Option<&'a str>,
    pub date_order: Option<DateOrder>,
    /// Columns that are not read at all.
    pub ignored: &'a [String],
}

pub struct CatalogReading {
    pub rows: usize,
    /// Rows with no id.
    pub skipped: usize,
    /// Rows that a later one with the same id replaced.
    pub replaced: usize,
    /// Items of the events that have a row.
    pub matched: usize,
    /// Cells of text in fields that would otherwise be numbers.
    pub strays: Vec<Error>,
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
    let ignored = options.ignored;
    let mut unmatched: Vec<&String> = ignored.iter().collect();
    let given = ["id", "title", "name", "price"].into_iter().chain(options.id_column).chain(options.item_column);
    let hints = Hints { header_words: names::header_words(&[names::ITEM], given), several_columns: false };
    let mut pieces = Vec::new();
    let mut field_names = Vec::<String>::new();
    let mut id_column = IdColumn::default();
    let mut row_ids = Vec::new();
    let mut encoders = BTreeMap::new();
    for source in sources(&[path.into()])? {
        let Some(mut table) = Table::open(&source, &hints, &Arc::default())? else { continue };
        table.needs_all = true;
        encoders.extend(alsike_tables::rows::record_of(&source, &table)?);
        let id = find_id_column(&table, options)?;
        let left_out: Vec<usize> = ignored.iter().filter_map(|name| names::named(&table.names, name)).collect();
        unmatched.retain(|name| names::named(&table.names, name).is_none());
        let is_field = |name: &String| {
            *name != table.names[id] && name != ID_FIELD && left_out.iter().all(|&at| table.names[at] != *name)
        };
        names::check_distinct(&table.file, &table.names)?;
        let new: Vec<String> =
            table.names.iter().filter(|name| is_field(name) && !field_names.contains(name)).cloned().collect();
        field_names.extend(new);
        let columns: Vec<_> =
            field_names.iter().map(|name| table.names.iter().position(|known| known == name)).collect();
        let wanted: Vec<usize> = columns.iter().flatten().copied().chain([id]).collect();
        table.read(&wanted, |chunks| {
            for chunk in chunks {
                for row in 0..chunk.rows {
                    row_ids.push(id_column.intern(&chunk, row, id)?);
                }
                pieces.push(Piece { start: row_ids.len() - chunk.rows, chunk, columns: columns.clone() });
            }
            Ok(())
        })?;
    }

    if let Some(name) = unmatched.first() {
        return Err(Error::table(&path.display().to_string(), format!("has no column {name} for --catalog-ignore")));
    }
    let (listed, new_rows) = id_column.finish();
    if listed.is_empty() {
        return Err(Error::table(&path.display().to_string(), "lists no items"));
    }
    let mut listed_rows = vec![None; listed.len()];
    let mut reading = CatalogReading { rows: row_ids.len(), skipped: 0, replaced: 0, matched: 0, strays: Vec::new() };
    for (source_row, id) in row_ids.into_iter().enumerate() {
        match id.map(|id| new_rows[id as usize]).filter(|&id| id != NO_ID) {
            Some(id) => reading.replaced += usize::from(listed_rows[id as usize].replace(source_row).is_some()),
            None => reading.skipped += 1,
        }
    }
    let source_row = |id: &str| listed_rows[listed.find(id)? as usize];
    reading.matched = items.iter().filter_map(source_row).count();
    if reading.matched == 0 {
        let example = |ids: &Ids| format!("`{}`", ids.iter().next().unwrap_or_default());
        let problem = format!(
            "has no item of the events (its first id is {}, and theirs is {}); check --catalog-id-column",
            example(&listed),
            example(items)
        );
        return Err(Error::table(&path.display().to_string(), problem));
    }

    let mut is_used = vec![false; reading.rows];
    listed_rows.iter().flatten().for_each(|&row| is_used[row] = true);
    let mut embedded = embeddings::EmbeddingColumns(Vec::new());
    let mut plain = Vec::new();
    for (field, name) in field_names.into_iter().enumerate() {
        let cells = FieldCells { pieces: &pieces, field, is_used: &is_used };
        match embeddings::space(&cells, &name, encoders.contains_key(&name)) {
            Some(space) if space.width > MAX_EMBEDDING_WIDTH => {
                let problem = format!("has {} numbers in each {name}; the most is {MAX_EMBEDDING_WIDTH}", space.width);
                return Err(Error::table(&path.display().to_string(), problem));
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
        source_rows.iter().for_each(|row| column.push(&row.map_or(Value::Null, |row| in_file_order.get(row))));
        // A spreadsheet's empty, nameless columns are not fields.
        let is_spare = name.starts_with("column_") && cells.present().next().is_none();
        Ok(((!is_spare).then(|| Field { name, column: Arc::new(column) }), stray))
    };
    let (fields, strays): (Vec<_>, Vec<_>) = plain.into_par_iter().map(field).collect::<Result<_>>()?;
    reading.strays = strays.into_iter().flatten().collect();
    let catalog = Arc::new(Catalog { ids: Arc::new(ids), fields: fields.into_iter().flatten().collect() });
    Ok(Listing { catalog, embeddings, encoders, reading })
}

fn find_id_column(table: &Table, options: &CatalogOptions) -> Result<usize> {
    let columns = &table.names;
    let usual = || match names::matching(columns, &[names::ITEM[0], "id", names::ITEM[1]])[..] {
        [only] => Some(only),
        _ => None,
    };
    let found = match options.id_column {
        Some(name) => names::named(columns, name),
        None if !table.has_header => Some(0),
        None => options
            .item_column
            .and_then(|name| names::matching(columns, &[&names::normalized(name)]).pop())
            .or_else(usual),
    };
    let problem =
        || format!("has no one column of item ids (found: {}); name it with --catalog-id-column", columns.join(", "));
    found.ok_or_else(|| Error::table(&table.file, problem()))
}
