//! Writes batches of rows as CSV, JSON Lines or Parquet.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch, StringArray};
use arrow_json::writer::{Encoder, EncoderFactory, EncoderOptions, LineDelimited, NullableEncoder};
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::schema::types::ColumnPath;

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
        match path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).as_deref() {
            Some("csv") => Ok(Self::Csv),
            Some("jsonl" | "ndjson" | "json") => Ok(Self::JsonLines),
            Some("parquet") => Ok(Self::Parquet),
            _ => Err(Error::table(&path.display().to_string(), "must end in .csv, .parquet or .jsonl")),
        }
    }

    /// Any thread may do this. For CSV, the caller has made text [`inert`] and nested values text.
    pub fn encode(self, batch: RecordBatch) -> std::result::Result<Encoded, ArrowError> {
        let mut text = Vec::new();
        match self {
            Self::Parquet => return Ok(Encoded(Rows::Batch(batch))),
            Self::Csv => arrow_csv::WriterBuilder::new().with_header(false).build(&mut text).write(&batch)?,
            Self::JsonLines => {
                let builder = arrow_json::WriterBuilder::new().with_explicit_nulls(true);
                builder.with_encoder_factory(Arc::new(RawJson)).build::<_, LineDelimited>(&mut text).write(&batch)?;
            }
        }
        Ok(Encoded(Rows::Text(text)))
    }
}

#[derive(Debug)]
struct RawJson;

struct Verbatim<'a>(&'a StringArray);

impl Encoder for Verbatim<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        out.extend_from_slice(self.0.value(row).as_bytes());
    }
}

impl EncoderFactory for RawJson {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        _: &'a EncoderOptions,
    ) -> std::result::Result<Option<NullableEncoder<'a>>, ArrowError> {
        let raw = array.as_string_opt().filter(|_| field.metadata().contains_key(RAW_JSON));
        Ok(raw.map(|raw| NullableEncoder::new(Box::new(Verbatim(raw)), array.nulls().cloned())))
    }
}

/// Rows that are ready to be written.
pub struct Encoded(Rows);

enum Rows {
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
                let names = schema.fields().iter().map(|field| Field::new(inert(field.name()), DataType::Utf8, true));
                let header = RecordBatch::new_empty(Arc::new(Schema::new(names.collect::<Vec<_>>())));
                arrow_csv::Writer::new(&mut output).write(&header).doing("write", &name)?;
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
            (Writer::Text(output), Rows::Text(text)) => output.write_all(&text).doing("write", &self.name),
            (Writer::Parquet(writer), Rows::Batch(batch)) => {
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

impl Format {
    /// Whether `ids` are written as numbers: only if every reader of the format gets them back whole.
    pub fn holds_as_numbers<'a>(self, mut ids: impl Iterator<Item = &'a str>) -> bool {
        ids.all(|id| {
            if self == Self::JsonLines {
                alsike_engine::ids::json_integer(id)
            } else {
                alsike_engine::ids::plain_integer(id)
            }
            .is_some()
        })
    }
}
