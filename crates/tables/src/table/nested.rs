//! Columns inside the objects and arrays of another, such as `properties.product_id` and `items.item_id`.
//!
//! Every format gives a nested cell as JSON text, so one reader serves them all.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::chunk::{Cell, Cells, Chunk};
use super::json_lines::{Text, each_member};
use super::numbers::Marks;
use super::text::{Span, TextColumn};

const MAX_DEPTH: usize = 5;
const MAX_PATHS: usize = 300;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NestedPath {
    /// The table's own column that it lies in.
    pub column: String,
    pub keys: Vec<String>,
    /// If it goes through an array, how many of the keys come before that.
    pub array_at: Option<usize>,
}

impl NestedPath {
    /// The members of an array of plain values are called `items[]`.
    pub fn name(&self) -> String {
        self.steps().join(".") + if self.array_at == Some(self.keys.len()) { "[]" } else { "" }
    }

    /// The column and then the keys.
    pub fn steps(&self) -> Vec<&str> {
        std::iter::once(&self.column).chain(&self.keys).map(String::as_str).collect()
    }

    /// The steps to its array, if it goes through one.
    pub fn array(&self) -> Option<Vec<&str>> {
        self.array_at.map(|at| self.steps()[..=at].to_vec())
    }

    /// Gives `take` the JSON of each value in the column's cell, and at least once something.
    fn each_value(&self, json: &str, mut take: impl FnMut(Option<&str>)) {
        let Some(at) = self.array_at else { return take(follow(json, &self.keys)) };
        let (outer, inner) = self.keys.split_at(at);
        let members = follow(json, outer).and_then(members).unwrap_or_default();
        members.iter().for_each(|member| take(follow(member, inner)));
        if members.is_empty() {
            // Segment lists an order's products, but puts the one product of a view beside where the list would be.
            // A bare `id` there would be the order's own.
            let beside = outer.split_last().filter(|_| inner.last().is_some_and(|key| key != "id"));
            take(beside.and_then(|(_, parent)| follow(follow(json, parent)?, inner)));
        }
    }
}

fn follow<'a>(json: &'a str, keys: &[String]) -> Option<&'a str> {
    keys.iter().try_fold(json, |object, wanted| {
        let mut found = None;
        each_member(object.as_bytes(), |key, value| found = found.or((key == wanted).then(|| value.get()))).ok()?;
        found
    })
}

/// Parquet's lists hold the JSON of each struct as a string.
fn members(json: &str) -> Option<Vec<Cow<'_, str>>> {
    let members: Vec<&RawValue> = serde_json::from_str(json).ok()?;
    let opened =
        members.into_iter().map(RawValue::get).map(|it| if it.starts_with("\"{") { plain(it) } else { it.into() });
    Some(opened.collect())
}

/// The text that a JSON value stands for.
fn plain(json: &str) -> Cow<'_, str> {
    match json {
        "null" => "".into(),
        _ if json.starts_with('"') => serde_json::from_str::<Text>(json).map_or(json.into(), |text| text.0),
        _ => json.into(),
    }
}

fn json_of(cell: Cell<'_>) -> &str {
    if let Cell::Text(text) = cell { text } else { "" }
}

/// The paths to the plain values in the first `columns` of a sample, in the order in which they come.
pub(super) fn find_paths(sample: &Chunk, columns: usize) -> Vec<NestedPath> {
    let mut finder = Finder::default();
    for (column, name) in sample.names()[..columns].iter().enumerate() {
        let mut path = NestedPath { column: name.clone(), keys: Vec::new(), array_at: None };
        let cells = (0..sample.rows).map(|row| json_of(sample.cell(row, column)));
        cells.filter(|json| json.starts_with(['{', '['])).for_each(|json| finder.walk(json, &mut path));
    }
    finder.paths.retain(|path| !sample.names().contains(&path.name()));
    finder.paths
}

#[derive(Default)]
struct Finder {
    paths: Vec<NestedPath>,
    seen: foldhash::HashSet<NestedPath>,
}

impl Finder {
    fn walk(&mut self, json: &str, path: &mut NestedPath) {
        match json.as_bytes().first() {
            _ if self.paths.len() == MAX_PATHS || json == "null" => {}
            Some(b'{') if path.keys.len() < MAX_DEPTH => {
                _ = each_member(json.as_bytes(), |key, value| {
                    path.keys.push(key.into());
                    self.walk(value.get(), path);
                    path.keys.pop();
                });
            }
            Some(b'[') if path.array_at.is_none() => {
                path.array_at = Some(path.keys.len());
                members(json).iter().flatten().take(3).for_each(|member| self.walk(member, path));
                path.array_at = None;
            }
            Some(b'{' | b'[') => {}
            _ if self.seen.contains(path) => {}
            _ => {
                self.seen.insert(path.clone());
                self.paths.push(path.clone());
            }
        }
    }
}

/// A path, with its own place among a table's columns and that of the column that it lies in.
pub(super) struct NestedColumn {
    pub at: usize,
    pub source: usize,
    pub path: NestedPath,
}

impl NestedColumn {
    /// The cells, and the row that each comes from. A row gives at most `most` members of an array.
    fn read(&self, chunk: &Chunk, most: usize) -> (Cells, Vec<u32>) {
        let mut text = String::new();
        let mut spans = Vec::with_capacity(chunk.rows);
        let mut rows = Vec::with_capacity(chunk.rows);
        for row in 0..chunk.rows {
            let first = rows.len();
            self.path.each_value(json_of(chunk.cell(row, self.source)), |value| {
                if rows.len() - first < most {
                    let start = text.len();
                    text += plain(value.unwrap_or_default()).trim_ascii();
                    spans.push(Span::new(start..text.len()));
                    rows.push(row as u32);
                }
            });
        }
        (Cells::Text(text.into(), TextColumn { spans, marks: Marks::POINT, typed: false }), rows)
    }
}

/// Fills in `columns`, with an array's first member for each row.
pub(super) fn add_first(chunk: &mut Chunk, columns: &[NestedColumn]) {
    columns.iter().for_each(|column| chunk.columns[column.at] = column.read(chunk, 1).0);
}

/// Fills in `columns`, which go through at most one array. A row becomes one for each of that array's members.
pub(super) fn unnest(chunk: &mut Chunk, columns: &[NestedColumn]) {
    let mut in_array = Vec::new();
    let mut source_rows = Vec::new();
    for column in columns {
        let (cells, rows) = column.read(chunk, usize::MAX);
        if column.path.array_at.is_some() {
            in_array.push((column.at, cells));
            source_rows = rows;
        } else {
            chunk.columns[column.at] = cells;
        }
    }
    if source_rows.len() > chunk.rows {
        chunk.repeat_rows(source_rows);
    }
    in_array.into_iter().for_each(|(at, cells)| chunk.columns[at] = cells);
}
