//! Reads a catalogue and works out the type of each field.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use alsike_engine::catalog::{Catalog, Column, Field, FieldType, ID_FIELD, Value};
use alsike_engine::ids::Ids;
use alsike_engine::time::{DateOrder, UNDATED};
use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::events::{SERIAL_DAYS, TimeReader};
use crate::id_column::{IdColumn, Key, NO_ID};
use crate::names;
use crate::table::{Cell, Chunk, Hints, Table, sources};

/// Fields that are prose or addresses, in which a bar is just a character.
const NEVER_LISTS: &str = "title name productname itemname description summary text url image imageurl link";
/// Fields that are lists even if no item has more than one member.
const ALWAYS_LISTS: &str = "genres tags categories labels keywords";
/// What a spreadsheet shows for a formula that has no value.
const FORMULA_ERRORS: [&str; 6] = ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"];

#[derive(Default)]
pub struct CatalogOptions<'a> {
    /// The id column, if the user named it.
    pub id_column: Option<&'a str>,
    /// What the events call their item column.
    pub item_column: Option<&'a str>,
    pub date_order: Option<DateOrder>,
}

pub struct CatalogReading {
    pub rows: usize,
    /// Rows with no id.
    pub skipped: usize,
    /// Rows that a later one with the same id replaced.
    pub replaced: usize,
    /// Items of the events that have a row.
    pub matched: usize,
}

/// A chunk, with the column that holds each field.
struct Piece {
    chunk: Chunk,
    columns: Vec<Option<usize>>,
}

/// Reads the catalogue at `path` and lines its rows up with `items`.
pub fn read(path: &Path, items: &Ids, options: &CatalogOptions) -> Result<(Catalog, CatalogReading)> {
    let given = ["id", "title", "name", "price"].into_iter().chain(options.id_column).chain(options.item_column);
    let hints = Hints { header_words: names::header_words(&[names::ITEM], given), several_columns: false };
    let (mut pieces, mut field_names) = (Vec::new(), Vec::<String>::new());
    let (mut id_column, mut row_ids) = (IdColumn::default(), Vec::new());
    for source in sources(&[path.into()])? {
        let Some(table) = Table::open(&source, &hints, &Arc::default())? else { continue };
        let id = find_id_column(&table, options)?;
        let is_field = |name: &String| *name != table.names[id] && name != ID_FIELD;
        if let Some(at) = (1..table.names.len()).find(|&at| table.names[..at].contains(&table.names[at])) {
            return Err(Error::table(&table.file, format!("has two columns called {}; rename one", table.names[at])));
        }
        let new: Vec<String> =
            table.names.iter().filter(|name| is_field(name) && !field_names.contains(name)).cloned().collect();
        field_names.extend(new);
        let columns: Vec<_> =
            field_names.iter().map(|name| table.names.iter().position(|known| known == name)).collect();
        let all: Vec<usize> = (0..table.names.len()).collect();
        table.read(&all, |chunks| {
            for chunk in chunks {
                for row in 0..chunk.rows {
                    let key = Key::of(chunk.cell(row, id)).map_err(|problem| chunk.error(row, id, problem))?;
                    row_ids.push(key.map(|key| id_column.intern(key)));
                }
                pieces.push(Piece { chunk, columns: columns.clone() });
            }
            Ok(())
        })?;
    }

    let (listed, new_rows) = id_column.finish();
    let mut ids = items.clone();
    let slots: Vec<u32> = listed.iter().map(|id| ids.intern(id)).collect();
    let mut source_rows = vec![None; ids.len()];
    let mut reading = CatalogReading { rows: row_ids.len(), skipped: 0, replaced: 0, matched: 0 };
    for (source_row, id) in row_ids.into_iter().enumerate() {
        match id.map(|id| new_rows[id as usize]).filter(|&id| id != NO_ID) {
            Some(id) => {
                reading.replaced += usize::from(source_rows[slots[id as usize] as usize].replace(source_row).is_some())
            }
            None => reading.skipped += 1,
        }
    }
    reading.matched = source_rows[..items.len()].iter().flatten().count();
    if reading.matched == 0 {
        let example = |ids: &Ids| ids.iter().next().map_or("none".into(), |id| format!("`{id}`"));
        let problem = format!(
            "has no item of the events (its first id is {}, and theirs is {}); check --catalog-id-column",
            example(&listed),
            example(items)
        );
        return Err(Error::table(&path.display().to_string(), problem));
    }

    let mut is_used = vec![false; reading.rows];
    source_rows.iter().flatten().for_each(|&row| is_used[row] = true);
    let field = |(at, name): (usize, String)| {
        let cells = FieldCells { pieces: &pieces, field: at, is_used: &is_used };
        let in_file_order = cells.convert(&name, options.date_order)?;
        let mut column = Column::new(in_file_order.kind());
        source_rows.iter().for_each(|row| column.push(&row.map_or(Value::Null, |row| in_file_order.get(row))));
        // A spreadsheet's empty, nameless columns are not fields.
        let is_spare = name.starts_with("column_") && cells.present().next().is_none();
        Ok((!is_spare).then(|| Field { name, column: Arc::new(column) }))
    };
    let fields = field_names.into_par_iter().enumerate().map(field).collect::<Result<Vec<_>>>()?;
    Ok((Catalog { ids: Arc::new(ids), fields: fields.into_iter().flatten().collect() }, reading))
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

#[derive(Clone, Copy)]
struct Located<'a> {
    chunk: &'a Chunk,
    row: usize,
    column: usize,
    cell: Cell<'a>,
}

impl Located<'_> {
    fn is_missing(&self) -> bool {
        match self.cell.or_null() {
            Cell::Text(text) => text.eq_ignore_ascii_case("nan") || FORMULA_ERRORS.contains(&text),
            Cell::Single(number) => number.is_nan(),
            Cell::Double(number) => number.is_nan(),
            cell => cell == Cell::Blank,
        }
    }

    /// A code such as `007`, or one too long to be exact, is text.
    fn number(&self) -> Option<std::result::Result<f64, &'static str>> {
        let is_code = |text: &str| matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..] | [b'+', ..]);
        match self.cell {
            Cell::Text(text) if is_code(text) || self.chunk.is_typed_text(self.column) => None,
            cell => match self.chunk.decimal(self.column, cell) {
                Ok(number) if number.abs() > 2f64.powi(53) && !matches!(cell, Cell::Single(_) | Cell::Double(_)) => {
                    None
                }
                Err(problem) if problem == crate::table::NOT_A_NUMBER => None,
                result => Some(result),
            },
        }
    }
}

/// One field's cells, in the order of the files.
struct FieldCells<'a> {
    pieces: &'a [Piece],
    field: usize,
    /// Rows that no item takes, such as one of units under the header, have no say in the type.
    is_used: &'a [bool],
}

impl<'a> FieldCells<'a> {
    fn all(&self) -> impl Iterator<Item = Option<Located<'a>>> {
        let cells = self.pieces.iter().flat_map(|Piece { chunk, columns }| {
            let column = columns.get(self.field).copied().flatten();
            (0..chunk.rows)
                .map(move |row| column.map(|column| Located { chunk, row, column, cell: chunk.cell(row, column) }))
        });
        cells.zip(self.is_used).map(|(cell, &is_used)| cell.filter(|_| is_used))
    }

    fn present(&self) -> impl Iterator<Item = Located<'a>> {
        self.all().flatten().filter(|it| !it.is_missing())
    }

    /// The first type that every cell fits.
    fn kind(&self, name: &str) -> FieldType {
        let is_date = |it: Located| match it.cell {
            Cell::Text(text) => alsike_engine::time::parse_date(text).is_some(),
            cell => matches!(cell, Cell::Time(_)),
        };
        let is_flag = |it: Located| it.cell.boolean().is_some() || matches!(it.cell, Cell::Text("t" | "f"));
        let is_serial_day = |it: Located| matches!(it.number(), Some(Ok(day)) if SERIAL_DAYS.contains(&(day as i64)));
        let says_date =
            name.split(|letter: char| !letter.is_alphabetic()).any(|word| word.eq_ignore_ascii_case("date"))
                || name.ends_with("Date")
                || name.ends_with("_at");
        let count = self.present().count();
        let with_bars = || self.present().filter(|it| it.cell.text().contains('|')).count();
        match () {
            _ if count == 0 => FieldType::Text,
            _ if self.present().all(is_flag) => FieldType::Boolean,
            _ if says_date && self.present().all(is_serial_day) => FieldType::Date,
            _ if self.present().all(|it| it.number().is_some()) => FieldType::Number,
            _ if self.present().all(is_date) => FieldType::Date,
            _ if self.present().all(|it| json_list(&it.cell.text()).is_some()) => FieldType::List,
            _ if names::is_among(name, ALWAYS_LISTS) => FieldType::List,
            _ if !names::is_among(name, NEVER_LISTS) && 20 * with_bars() >= count => FieldType::List,
            _ => FieldType::Text,
        }
    }

    fn convert(&self, name: &str, date_order: Option<DateOrder>) -> Result<Column> {
        let kind = self.kind(name);
        let mut column = Column::new(kind);
        let (mut dates, mut reader) = (Vec::new(), TimeReader::new(date_order));
        for it in self.all() {
            // In text, `NA` and `None` may be meant.
            let is_kept = |it: &Located| {
                !it.is_missing()
                    || kind == FieldType::Text && !matches!(it.cell, Cell::Blank | Cell::Text("\\N" | "NULL"))
            };
            match (kind, it.filter(is_kept)) {
                (FieldType::Date, it) => {
                    dates.push(it.map_or(Ok(UNDATED), |it| reader.read(it.chunk, it.row, it.column))?)
                }
                (_, None) => column.push(&Value::Null),
                (FieldType::Boolean, Some(it)) => {
                    column.push(&Value::Boolean(it.cell.boolean().unwrap_or(it.cell == Cell::Text("t"))))
                }
                (FieldType::Number, Some(it)) => {
                    let number =
                        it.number().transpose().map_err(|problem| it.chunk.error(it.row, it.column, problem))?;
                    column.push(&number.map_or(Value::Null, Value::Number));
                }
                (FieldType::Text, Some(it)) => column.push(&Value::Text(&it.cell.text())),
                (FieldType::List, Some(it)) => {
                    let text = it.cell.text();
                    let members = json_list(&text)
                        .unwrap_or_else(|| text.split('|').map(|member| member.trim().into()).collect());
                    let mut distinct: Vec<&str> = Vec::new();
                    let mut seen = foldhash::HashSet::default();
                    distinct.extend(
                        members.iter().map(Cow::as_ref).filter(|member| !member.is_empty() && seen.insert(*member)),
                    );
                    column.push(&Value::List(distinct));
                }
            }
        }
        reader.end_file(&mut dates);
        reader.finish(&mut dates)?;
        dates.into_iter().for_each(|date| column.push(&if date == UNDATED { Value::Null } else { Value::Date(date) }));
        Ok(column)
    }
}

fn json_list(text: &str) -> Option<Vec<Cow<'_, str>>> {
    let members: Vec<serde_json::Value> = text.starts_with('[').then(|| serde_json::from_str(text).ok())??;
    let member = |value: serde_json::Value| match value {
        serde_json::Value::String(text) => Some(text.into()),
        serde_json::Value::Null => None,
        other => Some(other.to_string().into()),
    };
    Some(members.into_iter().filter_map(member).collect())
}
