//! Some rows of a table, by column.

use std::borrow::Cow;
use std::sync::Arc;

use crate::time::{self, Millis};
use arrow_array::cast::AsArray;
use arrow_array::types::Float32Type;
use arrow_array::{Array, BooleanArray, Float32Array, Float64Array, Int64Array, ListArray, StringArray};

use super::blocks::TextBlock;
use super::missing::{Among, is_missing};
use super::numbers::{self, Marks};
use super::origin::Origin;
use super::text::{TextCells, TextColumn};
use super::written::Written;
use crate::error::Error;

pub(super) const NOT_UTF_8: &str =
    "is not UTF-8 text; name the encoding, which for Western European text is --encoding windows-1252";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    Blank,
    /// Trimmed and not empty. A list is its JSON.
    Text(&'a str),
    Integer(i64),
    Single(f32),
    Double(f64),
    Boolean(bool),
    Time(Millis),
    /// A list of floats, as the format itself stores it.
    Vector(&'a [f32]),
}

impl<'a> Cell<'a> {
    #[inline]
    fn of(text: &'a str) -> Self {
        if text.is_empty() { Self::Blank } else { Self::Text(text) }
    }

    #[inline]
    pub fn is_missing(self, among: Among) -> bool {
        match self {
            Self::Text(text) => is_missing(text, among),
            cell => cell == Self::Blank,
        }
    }

    /// Blank also for a word such as `NULL`, for columns where that cannot be a value.
    #[inline]
    pub fn or_null(self) -> Self {
        if self.is_missing(Among::Values) { Self::Blank } else { self }
    }

    pub fn text(self) -> Cow<'a, str> {
        match self {
            Self::Blank => "".into(),
            Self::Text(text) => text.into(),
            Self::Integer(number) => number.to_string().into(),
            Self::Single(number) => number.to_string().into(),
            Self::Double(number) => number.to_string().into(),
            Self::Boolean(flag) => flag.to_string().into(),
            Self::Time(time) => time::format(time).into(),
            Self::Vector(values) => serde_json::to_string(values).unwrap_or_default().into(),
        }
    }

    pub fn boolean(self) -> Option<bool> {
        let is = |text: &str, words: [&str; 2]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
        match self {
            Self::Boolean(flag) => Some(flag),
            // As PostgreSQL writes them.
            Self::Text("t") => Some(true),
            Self::Text("f") => Some(false),
            Self::Text(text) if is(text, ["true", "yes"]) => Some(true),
            Self::Text(text) if is(text, ["false", "no"]) => Some(false),
            _ => None,
        }
    }
}

#[derive(Default)]
pub(super) enum Cells {
    #[default]
    Unread,
    Constant(String),
    Text(Arc<str>, TextColumn),
    Strings(StringArray),
    /// Numbers as text.
    Spelled(StringArray),
    Integers(Int64Array),
    Singles(Float32Array),
    Doubles(Float64Array),
    Booleans(BooleanArray),
    Times {
        times: Int64Array,
        is_zoned: bool,
    },
    /// Lists of `f32` with no missing member.
    Vectors(ListArray),
}

impl Cells {
    fn gathered(&self, rows: &[u32]) -> Self {
        macro_rules! gather {
            ($array:expr) => {
                rows.iter().map(|&row| $array.is_valid(row as usize).then(|| $array.value(row as usize))).collect()
            };
        }
        match self {
            // No part of an event is a vector.
            Self::Unread | Self::Vectors(_) => Self::Unread,
            Self::Constant(text) => Self::Constant(text.clone()),
            Self::Text(text, cells) => {
                let spans = rows.iter().map(|&row| cells.spans[row as usize]).collect();
                Self::Text(text.clone(), TextColumn { spans, ..*cells })
            }
            Self::Strings(array) => Self::Strings(gather!(array)),
            Self::Spelled(array) => Self::Spelled(gather!(array)),
            Self::Integers(array) => Self::Integers(gather!(array)),
            Self::Singles(array) => Self::Singles(gather!(array)),
            Self::Doubles(array) => Self::Doubles(gather!(array)),
            Self::Booleans(array) => Self::Booleans(gather!(array)),
            &Self::Times { ref times, is_zoned } => Self::Times { times: gather!(times), is_zoned },
        }
    }
}

/// Where each row is in its file.
pub(super) enum RowPositions {
    /// Byte offsets. Lines are counted only when one has to be named.
    Text {
        block: TextBlock,
        starts: Vec<u32>,
    },
    Rows {
        before: usize,
    },
}

/// A piece of a file, which any thread can turn into a chunk.
pub(super) type Part = Box<dyn FnOnce() -> Result<Chunk, Error> + Send>;
pub(super) type Parts = Box<dyn Iterator<Item = Result<Part, Error>> + Send>;

pub struct Chunk {
    pub rows: usize,
    /// Each wanted column, if the table keeps them.
    pub written: Vec<Written>,
    pub(super) columns: Vec<Cells>,
    origin: Arc<Origin>,
    places: RowPositions,
    /// The row of the file that each row repeats. Empty if none is repeated.
    source_rows: Vec<u32>,
}

impl Chunk {
    pub(super) fn new(rows: usize, origin: Arc<Origin>, places: RowPositions) -> Self {
        Self {
            rows,
            written: Vec::new(),
            columns: origin.names.iter().map(|_| Cells::Unread).collect(),
            origin,
            places,
            source_rows: Vec::new(),
        }
    }

    pub(super) fn repeat_rows(&mut self, source_rows: Vec<u32>) {
        self.columns.iter_mut().for_each(|cells| *cells = cells.gathered(&source_rows));
        self.rows = source_rows.len();
        self.source_rows = source_rows;
    }

    pub(super) fn from_text(
        origin: Arc<Origin>,
        (block, starts): (TextBlock, Vec<u32>),
        TextCells { text, columns, invalid }: TextCells,
    ) -> Result<Self, Error> {
        let mut chunk = Self::new(starts.len(), origin.clone(), RowPositions::Text { block, starts });
        if let Some((row, at)) = invalid.filter(|_| !origin.is_lenient) {
            return Err(chunk.error(row, origin.wanted[at], NOT_UTF_8));
        }
        for (&column, cells) in origin.wanted.iter().zip(columns) {
            chunk.columns[column] = Cells::Text(text.clone(), cells);
        }
        Ok(chunk)
    }

    pub fn names(&self) -> &[String] {
        &self.origin.names
    }

    #[inline(always)]
    pub fn cell(&self, row: usize, column: usize) -> Cell<'_> {
        match &self.columns[column] {
            Cells::Text(text, cells) => Cell::of(&text[cells.spans[row].range()]),
            Cells::Constant(text) => Cell::of(text),
            Cells::Strings(array) | Cells::Spelled(array) if array.is_valid(row) => {
                Cell::of(array.value(row).trim_ascii())
            }
            Cells::Integers(array) if array.is_valid(row) => Cell::Integer(array.value(row)),
            // polars and NumPy write NaN for a missing number.
            Cells::Singles(array) if array.is_valid(row) && !array.value(row).is_nan() => {
                Cell::Single(array.value(row))
            }
            Cells::Doubles(array) if array.is_valid(row) && !array.value(row).is_nan() => {
                Cell::Double(array.value(row))
            }
            Cells::Booleans(array) if array.is_valid(row) => Cell::Boolean(array.value(row)),
            Cells::Times { times, .. } if times.is_valid(row) => Cell::Time(times.value(row)),
            Cells::Vectors(array) if array.is_valid(row) => {
                let ends = array.offsets();
                let values = array.values().as_primitive::<Float32Type>().values();
                let vector = &values[ends[row] as usize..ends[row + 1] as usize];
                let is_missing = !vector.is_empty() && vector.iter().all(|value| value.is_nan());
                if is_missing { Cell::Blank } else { Cell::Vector(vector) }
            }
            _ => Cell::Blank,
        }
    }

    /// Whether the file's format says that the column holds instants, and not times on some wall clock.
    pub(super) fn is_zoned(&self, column: usize) -> bool {
        matches!(self.columns[column], Cells::Times { is_zoned: true, .. })
    }

    /// Whether the file's format says that the column holds strings.
    pub fn is_typed_text(&self, column: usize) -> bool {
        matches!(self.columns[column], Cells::Strings(_) | Cells::Text(_, TextColumn { typed: true, .. }))
    }

    /// A cell of `column` as a finite number, or what is wrong with it.
    #[inline(always)]
    pub fn number(&self, column: usize, cell: Cell) -> Result<f64, &'static str> {
        let number = match (cell, &self.columns[column]) {
            (Cell::Text(text), Cells::Text(_, cells)) => numbers::parse(text, cells.marks)?,
            (Cell::Text(text), _) => numbers::parse(text, Marks::POINT)?,
            (Cell::Integer(number), _) => number as f64,
            (Cell::Single(number), _) => number.into(),
            (Cell::Double(number), _) => number,
            (Cell::Boolean(flag), _) => flag.into(),
            (Cell::Blank | Cell::Time(_) | Cell::Vector(_), _) => return Err(numbers::NOT_A_NUMBER),
        };
        if number.is_finite() { Ok(number) } else { Err("is not a finite number") }
    }

    /// Like [`number`](Self::number), but an `f32` 2.95 gives the `f64` 2.95, which is what a filter compares it with.
    pub fn decimal(&self, column: usize, cell: Cell) -> Result<f64, &'static str> {
        match cell {
            Cell::Single(_) => self.number(column, Cell::Double(cell.text().parse().unwrap_or(f64::NAN))),
            _ => self.number(column, cell),
        }
    }

    /// Like [`decimal`](Self::decimal), for a column whose type is not known. `None` for text and for codes.
    pub fn quantity(&self, column: usize, cell: Cell) -> Option<Result<f64, &'static str>> {
        match (cell, self.decimal(column, cell)) {
            (Cell::Text(_), _) if self.is_typed_text(column) => None,
            (Cell::Text(text), Ok(number)) if numbers::is_code(text, number) => None,
            (Cell::Integer(number), _) if number.unsigned_abs() > 1 << 53 => None,
            (_, Err(numbers::NOT_A_NUMBER)) => None,
            (_, result) => Some(result),
        }
    }

    /// `problem` follows the cell's text.
    pub fn error(&self, row: usize, column: usize, problem: &str) -> Error {
        let source_row = self.source_rows.get(row).map_or(row, |&row| row as usize);
        let place = match &self.places {
            RowPositions::Text { block, starts } => {
                format!("{} {}", self.origin.line_name, block.line_at(starts[source_row] as usize))
            }
            RowPositions::Rows { before } => format!("row {}", before + source_row + 1),
        };
        let problem = match self.cell(row, column) {
            Cell::Blank => format!("the cell {problem}"),
            cell => format!("`{}` {problem}", cell.text().chars().take(60).collect::<String>().escape_debug()),
        };
        Error::Cell { file: self.origin.file.clone(), place, column: self.origin.names[column].clone(), problem }
    }
}
