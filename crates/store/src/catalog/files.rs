//! The rows of all of a catalogue's files, with their ids.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use alsike_engine::catalog::ID_FIELD;
use alsike_engine::ids::Ids;
use alsike_tables::error::{Error, Result};
use alsike_tables::names;
use alsike_tables::table::{Hints, Table, TextOptions, sources};

use super::cells::Piece;
use super::long_form::{LongColumns, MOST_PROPERTIES, Pivot};
use super::{CatalogOptions, id};
use crate::id_column::IdColumn;
use crate::profile::Sample;

#[derive(Default)]
pub(super) struct Files {
    pub id_name: String,
    pub ids: IdColumn,
    /// `None` for a row with no id.
    pub row_ids: Vec<Option<u32>>,
    pub field_names: Vec<String>,
    pub pieces: Vec<Piece>,
    pub encoders: BTreeMap<String, serde_json::Value>,
    pub notes: Vec<String>,
    pub is_cut: bool,
    /// The names to be left out that some file has.
    ignored: Vec<String>,
}

impl Files {
    pub fn read(path: &Path, items: &Ids, options: &CatalogOptions) -> Result<Self> {
        let given = ["id", "title", "name", "price"].into_iter().chain(options.id_column).chain(options.item_column);
        let hints = Hints { header_words: names::header_words(&[names::ITEM], given), several_columns: false };
        let text = TextOptions { encoding: options.encoding, row_per: None };
        let mut files = Self::default();
        let mut pivot = None;
        let mut paths = Vec::new();
        for source in sources(&[path.into()])? {
            if files.is_cut {
                break;
            }
            let Some(mut table) = Table::open_with(&source, &hints, text, &Arc::default())? else { continue };
            table.needs_all = true;
            files.encoders.extend(alsike_tables::rows::record_of(&source, &table)?);
            table.add_paths(&paths);
            let id = match table.names.iter().position(|name| *name == files.id_name) {
                Some(id) => id,
                None => {
                    let rows = table.explore();
                    let sample = Sample::new(Some(rows), table.names.len());
                    let id = id::find(&table, &sample, items, options)?;
                    if LongColumns::of(&table, id).is_some_and(|columns| columns.are_shown_by(&sample)) {
                        pivot.get_or_insert_with(Pivot::default);
                    }
                    paths = table.paths().into();
                    files.id_name = table.names[id].clone();
                    id
                }
            };
            match pivot.as_mut().zip(LongColumns::of(&table, id)) {
                Some((pivot, columns)) => {
                    files.is_cut = !pivot.add(table, columns, options.most_rows, options.date_order)?
                }
                None => files.add(table, id, options)?,
            }
        }
        let file = path.display().to_string();
        if let Some(pivot) = pivot {
            let (table, left_out) = pivot.into_table(&file, &files.id_name)?;
            files.notes.push("the file has a row for each property of an item, so each property is a field".into());
            if left_out > 0 {
                files
                    .notes
                    .push(format!("the {MOST_PROPERTIES} commonest properties are kept, and {left_out} left out"));
            }
            files.add(table, 0, options)?;
        }
        match options.ignored.iter().find(|name| !files.ignored.contains(name)) {
            Some(name) => Err(Error::table(&file, format!("has no column {name} for --catalog-ignore"))),
            None => Ok(files),
        }
    }

    fn add(&mut self, table: Table, id: usize, options: &CatalogOptions) -> Result<()> {
        names::check_distinct(&table.file, &table.names)?;
        let mut left_out = vec![id];
        for name in options.ignored {
            if let Some(column) = names::named(&table.names, name) {
                left_out.push(column);
                self.ignored.push(name.clone());
            }
        }
        // If the id is nested, so are the item's other fields.
        let home = |column: usize| {
            table.path(column).filter(|path| path.array_at.is_none()).map(|path| (&path.column, path.keys.len()))
        };
        let is_field = |&column: &usize| match table.path(column) {
            Some(_) => home(column).is_some() && home(column) == home(id),
            None => table.names[column] != ID_FIELD && home(id).is_none_or(|(name, _)| *name != table.names[column]),
        };
        let fields: Vec<usize> =
            (0..table.names.len()).filter(|column| !left_out.contains(column)).filter(is_field).collect();
        for name in fields.iter().map(|&column| &table.names[column]) {
            if !self.field_names.contains(name) {
                self.field_names.push(name.clone());
            }
        }
        let column_of = |name: &String| fields.iter().copied().find(|&column| table.names[column] == *name);
        let columns: Vec<_> = self.field_names.iter().map(column_of).collect();
        let wanted: Vec<usize> = fields.iter().copied().chain([id]).collect();
        let most_rows = options.most_rows.map(|most| most.saturating_sub(self.row_ids.len()));
        let is_whole = table.read_start(&wanted, most_rows, |chunks| {
            for chunk in chunks {
                for row in 0..chunk.rows {
                    self.row_ids.push(self.ids.intern(&chunk, row, id)?);
                }
                self.pieces.push(Piece { start: self.row_ids.len() - chunk.rows, chunk, columns: columns.clone() });
            }
            Ok(())
        })?;
        self.is_cut |= !is_whole;
        Ok(())
    }
}
