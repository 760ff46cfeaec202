//! Recommendations as rows of a file, and files that list users.

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use alsike_engine::catalog::{Field, find_field};
use alsike_engine::ids::{IdType, Ids, whole_number};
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
use alsike_tables::table::{Chunk, Hints, Table, sources};

/// A line of a file of users.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ListedUser {
    pub user: u32,
    pub cells: Vec<String>,
}

pub struct UserList {
    /// In the order of the file.
    pub users: Ids,
    /// Those of the wanted columns that the file has.
    pub columns: Vec<String>,
    /// The distinct lines, if there are such columns.
    pub lines: Vec<ListedUser>,
}

/// A number is spelled as a request would spell it, and not as `20,5` or, as pandas does beside a blank, `330.0`.
fn parameter(chunk: &Chunk, row: usize, column: usize) -> String {
    let cell = chunk.cell(row, column).or_null();
    let text = cell.text();
    match chunk.number(column, cell) {
        Ok(number) if !text.is_empty() && text.parse() != Ok(number) => number.to_string(),
        _ => whole_number(&text).unwrap_or(&text).to_owned(),
    }
}

/// The users of a table's user column, or of its only column, with their cells in any of the `wanted` columns.
pub fn read_users(path: &Path, wanted: &[String]) -> Result<UserList> {
    let mut found: Option<Vec<String>> = None;
    let mut cells: Vec<(u32, Vec<String>)> = Vec::new();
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
        let place = |name: &String| find_field(table.names.iter().map(String::as_str), name).ok();
        let names = found.get_or_insert_with(|| wanted.iter().filter(|name| place(name).is_some()).cloned().collect());
        let lacks = |name| Error::table(&table.file, format!("has no column {name}, as the other files do"));
        let places = names.iter().map(|name| place(name).ok_or_else(|| lacks(name))).collect::<Result<Vec<_>>>()?;
        table.read(&[&[column], &places[..]].concat(), |chunks| {
            for (chunk, row) in chunks.iter().flat_map(|chunk| (0..chunk.rows).map(move |row| (chunk, row))) {
                let user = ids.intern(chunk, row, column)?.filter(|_| !places.is_empty());
                let cell = |&place: &usize| parameter(chunk, row, place);
                cells.extend(user.map(|user| (user, places.iter().map(cell).collect())));
            }
            Ok(())
        })?;
    }
    let (sorted, rows) = ids.finish();
    if sorted.is_empty() {
        return Err(Error::table(&path.display().to_string(), "lists no users; write one id on each line"));
    }
    let mut users = Ids::default();
    let places: Vec<_> = rows.into_iter().map(|row| (row != NO_ID).then(|| users.intern(sorted.get(row)))).collect();
    let mut known = HashSet::new();
    let lines = cells.into_iter().filter_map(|(user, cells)| Some(ListedUser { user: places[user as usize]?, cells }));
    let lines = lines.filter(|line| known.insert(line.clone())).collect();
    Ok(UserList { users, columns: found.unwrap_or_default(), lines })
}

/// One list of the output.
pub struct UserRows<'a> {
    /// Empty for a list that is for no user.
    pub user: &'a str,
    /// One for each of the layout's `params`.
    pub cells: &'a [String],
    pub list: List,
}

/// The columns of the output.
pub struct ListLayout<'a> {
    pub format: Format,
    pub numeric_users: bool,
    pub items: &'a Ids,
    pub item_id_type: IdType,
    pub fields: Vec<&'a Field>,
    /// The parameters that each list was asked with.
    pub params: &'a [String],
    /// The rank of the first item of each list.
    pub first_rank: usize,
    /// Adds `because`: the history items behind each score, with their contributions.
    pub explained: bool,
}

impl ListLayout<'_> {
    /// Any thread may do this.
    pub fn encode(&self, lists: &[UserRows]) -> Result<Encoded> {
        self.batch(lists).and_then(|batch| self.format.encode(batch)).doing("write", "the lists")
    }

    pub fn batch(&self, lists: &[UserRows]) -> std::result::Result<RecordBatch, ArrowError> {
        let rows = || lists.iter().flat_map(|it| (0..it.list.items.len()).map(move |at| (it.user, &it.list, at)));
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
        for (at, name) in self.params.iter().enumerate() {
            let is_taken = columns.iter().any(|(taken, _)| taken == name);
            let name = if is_taken { format!("param_{name}").into() } else { name.into() };
            let cells = lists.iter().flat_map(|it| std::iter::repeat_n(Some(&it.cells[at]), it.list.items.len()));
            columns.push((name, Arc::new(StringArray::from_iter(cells))));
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

/// The columns `user_id`, `rank` and `score`.
pub fn ranked_users(format: Format, users: &[(String, f32)]) -> Result<RecordBatch> {
    let ids = || users.iter().map(|(id, _)| id.as_str());
    let ids = id_array(ids(), format.holds_as_numbers(ids()));
    let columns: [(&str, ArrayRef); 3] = [
        ("user_id", if matches!(format, Format::Csv) { for_spreadsheets(ids) } else { ids }),
        ("rank", Arc::new(Int32Array::from_iter_values(1..=users.len() as i32))),
        ("score", Arc::new(Float32Array::from_iter_values(users.iter().map(|&(_, score)| score)))),
    ];
    RecordBatch::try_from_iter(columns).doing("write", "the users")
}

/// Writes `user_id, rank, score` for users in order, as [`ListWriter`] writes lists.
pub fn write_ranked_users(path: Option<&Path>, format: Format, users: &[(String, f32)]) -> Result<()> {
    let batch = ranked_users(format, users)?;
    path.map_or(Ok(()), |path| alsike_tables::outputs::check(path, &[]))?;
    let mut sink = Sink::create(path, format, batch.schema())?;
    sink.write(format.encode(batch).doing("write", "the users")?)?;
    sink.finish()
}
