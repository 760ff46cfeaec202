//! Writes batches of rows as CSV, JSON Lines or Parquet.

use std::io::Write;
use std::path::{Path, PathBuf};

use alsike_engine::ids::{json_integer, plain_integer};
use arrow_array::RecordBatch;
use arrow_schema::{DataType, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::schema::types::ColumnPath;

use super::datum::{ArrowResult, Datum, write_joined, write_key};
use super::spreadsheet::inert;
use crate::durable::PendingFile;
use crate::error::{Context, Error, Result};

/// In a field's metadata: its strings are JSON already.
pub(super) const RAW_JSON: &str = "alsike.json";
/// A row group is held in memory until it is written.
const ROW_GROUP_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Csv,
    JsonLines,
    Parquet,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self> {
        crate::location::s3_address(path)?;
        match path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).as_deref() {
            Some("csv") => Ok(Self::Csv),
            Some("jsonl" | "ndjson" | "json") => Ok(Self::JsonLines),
            Some("parquet") => Ok(Self::Parquet),
            _ => Err(Error::table(&path.display().to_string(), "must end in .csv, .parquet or .jsonl")),
        }
    }

    /// Any thread may do this. For CSV, the caller has made text [`inert`].
    pub fn encode(self, batch: RecordBatch) -> ArrowResult<Encoded> {
        Ok(Encoded(match self {
            Self::Parquet => Payload::Batch(batch),
            Self::Csv => Payload::Text(csv_rows(&batch)?),
            Self::JsonLines => Payload::Text(json_lines(&batch)?),
        }))
    }

    /// Whether `ids` are written as numbers: only if every reader of the format gets them back whole.
    pub fn holds_as_numbers<'a>(self, mut ids: impl Iterator<Item = &'a str>) -> bool {
        let integer = if self == Self::JsonLines { json_integer } else { plain_integer };
        ids.all(|id| integer(id).is_some())
    }
}

fn csv_rows(batch: &RecordBatch) -> ArrowResult<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let mut record = csv::ByteRecord::new();
    let mut cell = Vec::new();
    for row in 0..batch.num_rows() {
        record.clear();
        for column in batch.columns() {
            cell.clear();
            Datum::at(column, row)?.without_point().write_text(&mut cell)?;
            record.push_field(&cell);
        }
        writer.write_byte_record(&record).map_err(std::io::Error::from)?;
    }
    Ok(writer.into_inner().map_err(|error| error.into_error())?)
}

pub(super) fn json_lines(batch: &RecordBatch) -> ArrowResult<Vec<u8>> {
    let fields = batch.schema_ref().fields();
    let is_json: Vec<bool> = fields.iter().map(|field| field.metadata().contains_key(RAW_JSON)).collect();
    let mut text = Vec::new();
    for row in 0..batch.num_rows() {
        write_joined(b"{}", fields.len(), &mut text, &|column, out| {
            write_key(fields[column].name(), out);
            match Datum::at(batch.column(column), row)? {
                json @ Datum::Text(_) if is_json[column] => json.write_text(out),
                datum => datum.without_point().write_json(out),
            }
        })?;
        text.push(b'\n');
    }
    Ok(text)
}

/// Rows that are ready to be written.
pub struct Encoded(Payload);

enum Payload {
    Text(Vec<u8>),
    Batch(RecordBatch),
}

type Output = Box<dyn Write + Send>;

enum Writer {
    Text(Output),
    Parquet(Box<ArrowWriter<Output>>),
}

pub struct Sink {
    writer: Writer,
    file: Option<PendingFile>,
    name: PathBuf,
}

impl Sink {
    /// Writes to standard output, or to a file that appears only once it is whole.
    pub fn create(path: Option<&Path>, format: Format, schema: SchemaRef) -> Result<Self> {
        let name = PathBuf::from(path.unwrap_or(Path::new("standard output")));
        let file = path.map(PendingFile::create).transpose()?;
        let mut output: Output = match &file {
            Some(file) => Box::new(file.handle()?),
            None => Box::new(std::io::stdout()),
        };
        let writer = match format {
            Format::JsonLines => Writer::Text(output),
            Format::Csv => {
                let names = schema.fields().iter().map(|field| inert(field.name()).into_owned());
                let mut header = csv::Writer::from_writer(Vec::new());
                header.write_record(names).doing("write", &name)?;
                output.write_all(&header.into_inner().doing("write", &name)?).doing("write", &name)?;
                Writer::Text(output)
            }
            Format::Parquet => {
                let writer = ArrowWriter::try_new(output, schema.clone(), Some(parquet_properties(&schema)));
                Writer::Parquet(Box::new(writer.doing("write", &name)?))
            }
        };
        Ok(Self { writer, file, name })
    }

    pub fn write(&mut self, Encoded(rows): Encoded) -> Result<()> {
        match (&mut self.writer, rows) {
            (Writer::Text(output), Payload::Text(text)) => output.write_all(&text).doing("write", &self.name),
            (Writer::Parquet(writer), Payload::Batch(batch)) => {
                writer.write(&batch).doing("write", &self.name)?;
                if writer.in_progress_size() < ROW_GROUP_BYTES {
                    Ok(())
                } else {
                    writer.flush().doing("write", &self.name)
                }
            }
            _ => unreachable!("rows of another format"),
        }
    }

    /// Says whether the format has a place for metadata.
    pub fn annotate(&mut self, key: &str, value: &str) -> bool {
        let Writer::Parquet(writer) = &mut self.writer else { return false };
        writer.append_key_value_metadata(KeyValue::new(key.into(), value.to_owned()));
        true
    }

    pub fn finish(self) -> Result<()> {
        let mut output = match self.writer {
            Writer::Text(output) => output,
            Writer::Parquet(writer) => writer.into_inner().doing("write", &self.name)?,
        };
        output.flush().doing("write", &self.name)?;
        self.file.map_or(Ok(()), PendingFile::commit)
    }
}

/// Scores and vectors hardly repeat a value, so a dictionary would only cost time.
fn parquet_properties(schema: &Schema) -> WriterProperties {
    let floats = schema.fields().iter().filter_map(|field| match field.data_type() {
        DataType::Float32 => Some(vec![field.name().clone()]),
        DataType::List(member) if member.data_type().is_floating() => {
            Some(vec![field.name().clone(), "list".into(), member.name().clone()])
        }
        _ => None,
    });
    let builder = WriterProperties::builder().set_compression(Compression::SNAPPY);
    floats.fold(builder, |builder, path| builder.set_column_dictionary_enabled(ColumnPath::new(path), false)).build()
}
