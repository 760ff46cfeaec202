//! The rows of Parquet.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, Float32Array, ListArray, RecordBatch};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Schema, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::{Compression, Type as PhysicalType};

use super::SAMPLE_ROWS;
use super::chunk::{Cells, Chunk, Part, Parts, RowPositions};
use super::datum::{ArrowResult, Datum, collect, hexadecimal, texts};
use super::extension_types::decoded;
use super::origin::Origin;
use super::written::{Spelling, UNTYPED, Written};
use crate::error::{Context, Error, Result};
use crate::time::{EARLIEST, LATEST};

const BATCH_ROWS: usize = 65_536;
/// Whole rows may be wide.
const WRITTEN_BATCH_ROWS: usize = 1024;

pub(super) struct Reader {
    file: File,
    metadata: ArrowReaderMetadata,
    bytes: u64,
    progress: Arc<AtomicU64>,
}

impl Reader {
    pub fn open(file: File, progress: Arc<AtomicU64>) -> parquet::errors::Result<Self> {
        let mut metadata = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new())?;
        let leaves = metadata.parquet_schema().columns().iter();
        let is_int96: Vec<bool> = leaves.map(|leaf| leaf.physical_type() == PhysicalType::INT96).collect();
        if is_int96.contains(&true) {
            let mut is_int96 = is_int96.into_iter();
            let fields: Vec<_> = metadata.schema().fields().iter().map(|it| with_instants(it, &mut is_int96)).collect();
            let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
            metadata = ArrowReaderMetadata::try_new(metadata.metadata().clone(), options)?;
        }
        let bytes = file.metadata()?.len();
        Ok(Self { file, metadata, bytes, progress })
    }

    /// The crate is built without that codec, which is large and rare.
    pub fn needs_brotli(&self) -> bool {
        let columns = self.metadata.metadata().row_groups().iter().take(1).flat_map(|group| group.columns());
        columns.map(|column| column.compression()).any(|codec| matches!(codec, Compression::BROTLI(_)))
    }

    pub fn names(&self) -> Vec<String> {
        self.fields().iter().map(|field| field.name().clone()).collect()
    }

    pub fn fields(&self) -> &[FieldRef] {
        self.metadata.schema().fields()
    }

    pub fn metadata(&self, key: &str) -> Option<&str> {
        let entries = self.metadata.metadata().file_metadata().key_value_metadata()?;
        entries.iter().find(|entry| entry.key == key)?.value.as_deref()
    }

    pub fn sample(&self, origin: Arc<Origin>) -> Result<Parts> {
        let file = self.file.try_clone().doing("read", &origin.file)?;
        Self { file, metadata: self.metadata.clone(), bytes: 0, progress: Arc::default() }.batches(origin, SAMPLE_ROWS)
    }

    pub fn parts(self, origin: Arc<Origin>) -> Result<Parts> {
        let rows = batch_rows(&origin);
        self.batches(origin, rows)
    }

    fn batches(self, origin: Arc<Origin>, batch_rows: usize) -> Result<Parts> {
        let Self { file, metadata, bytes, progress } = self;
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata);
        let bytes_per_row = bytes as f64 / builder.metadata().file_metadata().num_rows().max(1) as f64;
        let projection = ProjectionMask::roots(builder.parquet_schema(), origin.wanted.iter().copied());
        let mut batches =
            builder.with_projection(projection).with_batch_size(batch_rows).build().doing("read", &origin.file)?;
        // Some decoders of the parquet crate panic on a damaged page.
        let damaged = |_| Some(Err(ArrowError::ParquetError("a page is damaged".into())));
        let batches =
            std::iter::from_fn(move || catch_unwind(AssertUnwindSafe(|| batches.next())).unwrap_or_else(damaged));
        let mut rows = 0;
        Ok(Box::new(batches.map(move |batch| {
            let batch = batch.doing("read", &origin.file)?;
            let origin = origin.clone();
            let before = rows;
            rows += batch.num_rows();
            progress.fetch_add((bytes_per_row * batch.num_rows() as f64) as u64, Ordering::Relaxed);
            Ok(Box::new(move || chunk(&batch, origin, before)) as Part)
        })))
    }
}

/// Spark's INT96 times are instants, and would wrap after 2262 as nanoseconds. `is_int96` has an entry for each leaf.
fn with_instants(field: &FieldRef, is_int96: &mut std::vec::IntoIter<bool>) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Struct(members) => DataType::Struct(members.iter().map(|it| with_instants(it, is_int96)).collect()),
        DataType::List(member) => DataType::List(with_instants(member, is_int96)),
        DataType::LargeList(member) => DataType::LargeList(with_instants(member, is_int96)),
        DataType::FixedSizeList(member, size) => DataType::FixedSizeList(with_instants(member, is_int96), *size),
        DataType::Map(entries, is_sorted) => DataType::Map(with_instants(entries, is_int96), *is_sorted),
        _ if is_int96.next() == Some(true) => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        other => other.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

pub(super) fn batch_rows(origin: &Origin) -> usize {
    if origin.keeps_written { WRITTEN_BATCH_ROWS } else { BATCH_ROWS }
}

pub(super) fn chunk(batch: &RecordBatch, origin: Arc<Origin>, before: usize) -> Result<Chunk> {
    let mut chunk = Chunk::new(batch.num_rows(), origin.clone(), RowPositions::Rows { before });
    for ((&column, array), field) in origin.wanted.iter().zip(batch.columns()).zip(batch.schema_ref().fields()) {
        let unreadable = |error| {
            Error::table(&origin.file, format!("has a column {} that cannot be read: {error}", origin.names[column]))
        };
        chunk.columns[column] = match decoded(field, array).and_then(|array| cells(&array)) {
            Ok(Cells::Strings(text)) if field.metadata().contains_key(UNTYPED) => Cells::Spelled(text),
            Err(_) if origin.is_lenient => Cells::Unread,
            cells => cells.map_err(unreadable)?,
        };
        if origin.keeps_written {
            chunk.written.push(Written { spelling: Spelling::Native(field.clone()), array: array.clone() });
        }
    }
    Ok(chunk)
}

fn cells(array: &ArrayRef) -> ArrowResult<Cells> {
    use DataType::*;
    macro_rules! all {
        ($variant:ident) => {
            collect(array, |datum| Ok(if let Datum::$variant(value) = datum { Some(value) } else { None }))?
        };
    }
    let data_type = if let Dictionary(_, values) = array.data_type() { values } else { array.data_type() };
    Ok(match data_type {
        Null => Cells::Unread,
        Int64 if data_type == array.data_type() => Cells::Integers(array.as_primitive().clone()),
        Boolean => Cells::Booleans(all!(Boolean)),
        Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 => Cells::Integers(all!(Integer)),
        Float16 | Float32 => Cells::Singles(all!(Single)),
        Float64 => Cells::Doubles(all!(Double)),
        // Through text, which holds them whole. It is not typed as text, so a catalogue reads it as numbers.
        UInt64 | Decimal32(..) | Decimal64(..) | Decimal128(..) | Decimal256(..) => Cells::Spelled(texts(array)?),
        Timestamp(..) | Date32 | Date64 => {
            let times = collect(array, |datum| match datum {
                Datum::Time { since_1970, .. } | Datum::Date(since_1970) => {
                    Ok(Some(since_1970.as_millis().clamp(EARLIEST.into(), LATEST.into()) as i64))
                }
                _ => Ok(None),
            })?;
            Cells::Times { times, is_zoned: matches!(data_type, Timestamp(_, Some(_))) }
        }
        List(member) | LargeList(member) | FixedSizeList(member, _) if member.data_type().is_floating() => {
            Cells::Vectors(vectors(array)?)
        }
        List(_) | LargeList(_) | FixedSizeList(..) => Cells::Strings(collect(array, |datum| match datum {
            Datum::List(members) => {
                Ok(Some(serde_json::Value::from_iter(texts(&members)?.iter().flatten()).to_string()))
            }
            _ => Ok(None),
        })?),
        Binary | LargeBinary | BinaryView => {
            let values: Vec<Option<&[u8]>> = all!(Bytes);
            // A few UUIDs in a million happen to be UTF-8, so the column decides.
            if values.iter().flatten().all(|bytes| str::from_utf8(bytes).is_ok()) {
                Cells::Strings(texts(array)?)
            } else {
                Cells::Strings(values.into_iter().map(|bytes| bytes.map(hexadecimal)).collect())
            }
        }
        _ => Cells::Strings(texts(array)?),
    })
}

/// A missing member becomes NaN.
fn vectors(array: &ArrayRef) -> ArrowResult<ListArray> {
    let mut values = Vec::new();
    let mut lengths = vec![0; array.len()];
    for (row, length) in lengths.iter_mut().enumerate() {
        let Datum::List(members) = Datum::at(array, row)? else { continue };
        *length = members.len();
        match members.data_type() {
            DataType::Float32 if members.null_count() == 0 => {
                values.extend_from_slice(members.as_primitive::<Float32Type>().values());
            }
            DataType::Float64 => {
                values.extend(members.as_primitive::<Float64Type>().iter().map(|it| it.unwrap_or(f64::NAN) as f32));
            }
            _ => {
                values.append(&mut collect(&members, |it| Ok(if let Datum::Single(it) = it { it } else { f32::NAN }))?)
            }
        }
    }
    let member = Arc::new(Field::new_list_field(DataType::Float32, true));
    let values = Arc::new(Float32Array::from(values));
    ListArray::try_new(member, OffsetBuffer::from_lengths(lengths), values, array.nulls().cloned())
}
