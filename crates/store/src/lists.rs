//! Recommendations as rows of a file, and files that list users.

use std::borrow::Cow;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use alsike_engine::catalog::Field;
use alsike_engine::ids::{IdType, Ids, json_integer, plain_integer};
use alsike_engine::recommender::List;
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, Float32Array, Int32Array, RecordBatch, StringArray};
use arrow_schema::{ArrowError, DataType};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use crate::arrays::{field_array, id_array};
use crate::durable::PendingFile;
use crate::error::{Context, Error, Result};
use crate::id_column::{IdColumn, Key, NO_ID};
use crate::names;
use crate::table::{Hints, Table, sources};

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
                let key = Key::of(chunk.cell(row, column)).map_err(|problem| chunk.error(row, column, problem))?;
                key.map(|key| ids.intern(key));
            }
            Ok(())
        })?;
    }
    let (sorted, rows) = ids.finish();
    Ok(rows.into_iter().filter(|&row| row != NO_ID).map(|row| sorted.get(row)).collect())
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Csv,
    JsonLines,
    Parquet,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).as_deref() {
            Some("csv") => Ok(Self::Csv),
            Some("jsonl" | "ndjson" | "json") => Ok(Self::JsonLines),
            Some("parquet") => Ok(Self::Parquet),
            _ => Err(Error::table(&path.display().to_string(), "must end in .csv, .parquet or .jsonl")),
        }
    }

    /// Whether `ids` are written as numbers: only if every reader of the format gets them back whole.
    pub fn holds_as_numbers<'a>(self, mut ids: impl Iterator<Item = &'a str>) -> bool {
        ids.all(|id| if self == Self::JsonLines { json_integer(id) } else { plain_integer(id) }.is_some())
    }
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

/// Rows that are ready to be written.
pub struct Encoded(Rows);

enum Rows {
    Text(Vec<u8>),
    Batch(RecordBatch),
}

impl ListLayout<'_> {
    /// Any thread may do this. A list that is for no user has an empty id.
    pub fn encode(&self, lists: &[(&str, List)]) -> Result<Encoded> {
        self.rows(lists, false).map(Encoded).doing("write", "the lists")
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
            Format::Csv => (inert(&name).into_owned(), for_spreadsheets(array), true),
            _ => (name.into_owned(), array, true),
        }))
    }

    fn rows(&self, lists: &[(&str, List)], with_header: bool) -> std::result::Result<Rows, ArrowError> {
        let (batch, mut text) = (self.batch(lists)?, Vec::new());
        match self.format {
            Format::Parquet => return Ok(Rows::Batch(batch)),
            Format::Csv => arrow_csv::WriterBuilder::new().with_header(with_header).build(&mut text).write(&batch)?,
            Format::JsonLines => {
                let builder = arrow_json::WriterBuilder::new().with_explicit_nulls(true);
                builder.build::<_, arrow_json::writer::LineDelimited>(&mut text).write(&batch)?;
            }
        }
        Ok(Rows::Text(text))
    }
}

/// Text that a spreadsheet would run as a formula gets an apostrophe in front.
fn inert(text: &str) -> Cow<'_, str> {
    let is_formula = text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r', '\n'])
        && plain_integer(text).is_none();
    if is_formula { format!("'{text}").into() } else { text.into() }
}

fn for_spreadsheets(array: ArrayRef) -> ArrayRef {
    let joined =
        |list: ArrayRef| inert(&list.as_string::<i32>().iter().flatten().collect::<Vec<_>>().join("|")).into_owned();
    match array.data_type() {
        DataType::Utf8 => Arc::new(StringArray::from_iter(array.as_string::<i32>().iter().map(|text| text.map(inert)))),
        DataType::List(_) => {
            Arc::new(StringArray::from_iter(array.as_list::<i32>().iter().map(|list| list.map(joined))))
        }
        _ => array,
    }
}

type Output = Box<dyn Write + Send>;

enum Sink {
    Text(Output),
    Parquet(Box<ArrowWriter<Output>>),
}

pub struct ListWriter {
    sink: Sink,
    file: Option<PendingFile>,
    name: PathBuf,
}

impl ListWriter {
    /// Writes to standard output, or to a file that appears only once it is whole.
    pub fn create(path: Option<&Path>, layout: &ListLayout) -> Result<Self> {
        let name = PathBuf::from(path.unwrap_or(Path::new("standard output")));
        let file = path.map(PendingFile::create).transpose()?;
        let mut output: Output = match &file {
            Some(file) => Box::new(file.handle()?),
            None => Box::new(std::io::stdout()),
        };
        let sink = match layout.rows(&[], true).doing("write", &name)? {
            Rows::Text(header) => output.write_all(&header).map(|()| Sink::Text(output)).doing("write", &name)?,
            Rows::Batch(empty) => {
                let properties = WriterProperties::builder()
                    .set_compression(Compression::SNAPPY)
                    .set_column_dictionary_enabled("score".into(), false);
                let writer = ArrowWriter::try_new(output, empty.schema(), Some(properties.build()));
                Sink::Parquet(Box::new(writer.doing("write", &name)?))
            }
        };
        Ok(Self { sink, file, name })
    }

    /// `rows` come from the layout that this writer was created with.
    pub fn write(&mut self, Encoded(rows): Encoded) -> Result<()> {
        match (&mut self.sink, rows) {
            (Sink::Text(output), Rows::Text(text)) => output.write_all(&text).doing("write", &self.name),
            (Sink::Parquet(writer), Rows::Batch(batch)) => writer.write(&batch).doing("write", &self.name),
            _ => unreachable!("rows of another format"),
        }
    }

    pub fn finish(self) -> Result<()> {
        let mut output = match self.sink {
            Sink::Text(output) => output,
            Sink::Parquet(writer) => writer.into_inner().doing("write", &self.name)?,
        };
        output.flush().doing("write", &self.name)?;
        self.file.map_or(Ok(()), PendingFile::commit)
    }
}
