//! Recommendations as rows of a file, and files that list users.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use alsike_engine::catalog::Field;
use alsike_engine::ids::{IdType, Ids};
use alsike_engine::recommender::List;
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, Float32Array, Int32Array, RecordBatch, StringArray};
use arrow_schema::ArrowError;

use crate::arrays::{field_array, id_array};
use crate::id_column::{IdColumn, NO_ID};
use alsike_tables::error::{Context, Error, Result};
use alsike_tables::names;
use alsike_tables::table::sink::Sink;
pub use alsike_tables::table::sink::{Encoded, Format};
use alsike_tables::table::spreadsheet::inert_cells;
use alsike_tables::table::{Hints, Table, sources};

/// The distinct users of a table's user column, or of its only column, in the order of the file.
pub fn read_users(path: &Path) -> Result<Ids> {
    let hints = Hints { header_words: names::header_words(&[names::USER], ["id"]), several_columns: false };
    let mut ids = IdColumn::default();
    for source in sources(&[path.into()])? {
        let Some(table) = Table::open(&source, &hints, &Arc::default())? else { continue };
        let column = match names::matching(&table.names, &[names::USER, &["id"]].concat())[..] {
            [only] => only,
            _ if !table.has_header || table.names.len() == 1 => 0,
            _ => {
                return Err(Error::table(
                    &table.file,
                    format!("has no one user column (found: {}); call it user_id", table.names.join(", ")),
                ));
            }
        };
        table.read(&[column], |chunks| {
            for (chunk, row) in chunks.iter().flat_map(|chunk| (0..chunk.rows).map(move |row| (chunk, row))) {
                ids.intern(chunk, row, column)?;
            }
            Ok(())
        })?;
    }
    let (sorted, rows) = ids.finish();
    if sorted.is_empty() {
        return Err(Error::table(&path.display().to_string(), "lists no users; write one id on each line"));
    }
    Ok(rows.into_iter().filter(|&row| row != NO_ID).map(|row| sorted.get(row)).collect())
}

/// The columns of the output.
pub struct ListLayout<'a> {
    pub format: Format,
    pub numeric_users: bool,
    pub items: &'a Ids,
    pub item_id_type: IdType,
    pub fields: Vec<&'a Field>,
    /// The rank of the first item of each list.
    pub first_rank: usize,
    /// Adds `because`: the history items behind each score, with their contributions.
    pub explained: bool,
}

impl ListLayout<'_> {
    /// Any thread may do this. A list that is for no user has an empty id.
    pub fn encode(&self, lists: &[(&str, List)]) -> Result<Encoded> {
        self.batch(lists).and_then(|batch| self.format.encode(batch)).doing("write", "the lists")
    }

    fn batch(&self, lists: &[(&str, List)]) -> std::result::Result<RecordBatch, ArrowError> {
        let rows = || lists.iter().flat_map(|(user, list)| (0..list.items.len()).map(move |at| (*user, list, at)));
        let items = || rows().map(|(_, list, at)| list.items[at].item);
        let mut columns: Vec<(Cow<str>, ArrayRef)> = vec![
            ("user_id".into(), id_array(rows().map(|(user, ..)| user), self.numeric_users)),
            (
                "item_id".into(),
                id_array(items().map(|item| self.items.get(item.0)), self.item_id_type == IdType::Number),
            ),
            (
                "rank".into(),
                Arc::new(Int32Array::from_iter_values(rows().map(|(.., at)| (self.first_rank + at) as i32))),
            ),
            (
                "score".into(),
                Arc::new(Float32Array::from_iter_values(rows().map(|(_, list, at)| list.items[at].score))),
            ),
            ("source".into(), Arc::new(StringArray::from_iter(rows().map(|(_, list, _)| Some(list.source.name()))))),
        ];
        if self.explained {
            let because = |(_, list, at): (_, &List, usize)| {
                let reasons = list.explanations.get(at)?.because.iter();
                Some(
                    reasons
                        .map(|it| format!("{}:{}", self.items.get(it.item.0), it.score))
                        .collect::<Vec<_>>()
                        .join("|"),
                )
            };
            columns.push(("because".into(), Arc::new(StringArray::from_iter(rows().map(because)))));
        }
        for Field { name, column } in &self.fields {
            let is_taken = columns.iter().any(|(taken, _)| taken == name);
            let name = if is_taken { format!("item_{name}").into() } else { name.into() };
            columns.push((name, field_array(column, items().map(|item| item.row()))));
        }
        RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|(name, array)| match self.format {
            Format::Csv => (name, for_spreadsheets(array), true),
            _ => (name, array, true),
        }))
    }
}

fn for_spreadsheets(array: ArrayRef) -> ArrayRef {
    let joined = |list: ArrayRef| list.as_string::<i32>().iter().flatten().collect::<Vec<_>>().join("|");
    inert_cells(match array.as_list_opt::<i32>() {
        Some(lists) => Arc::new(StringArray::from_iter(lists.iter().map(|list| list.map(joined)))),
        None => array,
    })
}

pub struct ListWriter(Sink);

impl ListWriter {
    /// Writes to standard output, or to a file that appears only once it is whole.
    pub fn create(path: Option<&Path>, layout: &ListLayout) -> Result<Self> {
        path.map_or(Ok(()), |path| alsike_tables::outputs::check(path, &[]))?;
        let schema = layout.batch(&[]).doing("write", "the lists")?.schema();
        Sink::create(path, layout.format, schema).map(Self)
    }

    /// `rows` come from the layout that this writer was created with.
    pub fn write(&mut self, rows: Encoded) -> Result<()> {
        self.0.write(rows)
    }

    pub fn finish(self) -> Result<()> {
        self.0.finish()
    }
}
