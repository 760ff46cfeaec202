//! The rows of Parquet.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, TimestampMillisecondType};
use arrow_array::{Array, ArrayRef, Float32Array, ListArray, RecordBatch, StringArray};
use arrow_cast::cast;
use arrow_schema::{ArrowError, DataType, Field, FieldRef, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::chunk::{Cells, Chunk, Origin, Places};
use super::written::{Spelling, UNTYPED, Written};
use super::{Part, Parts};
use crate::error::{Context, Error, Result};

const BATCH_ROWS: usize = 65_536;
/// Whole rows may be wide.
const WRITTEN_BATCH_ROWS: usize = 1024;

pub(super) struct Reader {
    builder: ParquetRecordBatchReaderBuilder<File>,
    bytes: u64,
    progress: Arc<AtomicU64>,
}

impl Reader {
    pub fn open(file: File, progress: Arc<AtomicU64>) -> parquet::errors::Result<Self> {
        Ok(Self { bytes: file.metadata()?.len(), builder: ParquetRecordBatchReaderBuilder::try_new(file)?, progress })
    }

    pub fn names(&self) -> Vec<String> {
        self.builder.schema().fields().iter().map(|field| field.name().clone()).collect()
    }

    pub fn fields(&self) -> &[FieldRef] {
        self.builder.schema().fields()
    }

    pub fn metadata(&self, key: &str) -> Option<&str> {
        let entries = self.builder.metadata().file_metadata().key_value_metadata()?;
        entries.iter().find(|entry| entry.key == key)?.value.as_deref()
    }

    pub fn parts(self, origin: Arc<Origin>) -> Result<Parts> {
        let Self { builder, bytes, progress } = self;
        let bytes_per_row = bytes as f64 / builder.metadata().file_metadata().num_rows().max(1) as f64;
        let projection = ProjectionMask::roots(builder.parquet_schema(), origin.wanted.iter().copied());
        let batch_rows = if origin.keeps_written { WRITTEN_BATCH_ROWS } else { BATCH_ROWS };
        let mut batches =
            builder.with_projection(projection).with_batch_size(batch_rows).build().doing("read", &origin.file)?;
        // Some decoders of the parquet crate panic on a damaged page.
        let damaged = |_| Some(Err(ArrowError::ParquetError("a page is damaged".into())));
        let batches =
            std::iter::from_fn(move || catch_unwind(AssertUnwindSafe(|| batches.next())).unwrap_or_else(damaged));
        let mut rows = 0;
        Ok(Box::new(batches.map(move |batch| {
            let (batch, origin, before) = (batch.doing("read", &origin.file)?, origin.clone(), rows);
            rows += batch.num_rows();
            progress.fetch_add((bytes_per_row * batch.num_rows() as f64) as u64, Ordering::Relaxed);
            Ok(Box::new(move || chunk(&batch, origin, before)) as Part)
        })))
    }
}

fn chunk(batch: &RecordBatch, origin: Arc<Origin>, before: usize) -> Result<Chunk> {
    let mut chunk = Chunk::new(batch.num_rows(), origin.clone(), Places::Rows { before });
    for ((&column, array), field) in origin.wanted.iter().zip(batch.columns()).zip(batch.schema_ref().fields()) {
        let unreadable = |error| {
            Error::table(&origin.file, format!("has a column {} that cannot be read: {error}", origin.names[column]))
        };
        chunk.columns[column] = match cells(array).map_err(unreadable)? {
            Cells::Strings(text) if field.metadata().contains_key(UNTYPED) => Cells::Spelled(text),
            cells => cells,
        };
        if origin.keeps_written {
            chunk.written.push(Written { spelling: Spelling::Native(field.clone()), array: array.clone() });
        }
    }
    Ok(chunk)
}

fn cells(array: &ArrayRef) -> std::result::Result<Cells, ArrowError> {
    use DataType::*;
    let text = |array: &dyn Array| Ok::<_, ArrowError>(cast(array, &Utf8)?.as_string::<i32>().clone());
    Ok(match array.data_type() {
        Null => Cells::Unread,
        Dictionary(_, values) => cells(&cast(array, values)?)?,
        Boolean => Cells::Booleans(array.as_boolean().clone()),
        Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 => {
            Cells::Integers(cast(array, &Int64)?.as_primitive().clone())
        }
        Float16 | Float32 => Cells::Singles(cast(array, &Float32)?.as_primitive().clone()),
        Float64 => Cells::Doubles(array.as_primitive().clone()),
        // Through text, which holds them whole. It is not typed as text, so a catalogue reads it as numbers.
        UInt64 | Decimal32(..) | Decimal64(..) | Decimal128(..) | Decimal256(..) => Cells::Spelled(text(array)?),
        Timestamp(_, zone) => times(&cast(array, &Timestamp(TimeUnit::Millisecond, zone.clone()))?),
        Date32 | Date64 => times(&cast(array, &Timestamp(TimeUnit::Millisecond, None))?),
        List(member) | LargeList(member) | FixedSizeList(member, _) if member.data_type().is_floating() => {
            vectors(cast(array, &List(Arc::new(Field::new_list_field(Float32, true))))?.as_list())
        }
        List(_) | LargeList(_) | FixedSizeList(..) => {
            let lists = cast(array, &List(Arc::new(Field::new_list_field(Utf8, true))))?;
            let json =
                |list: ArrayRef| serde_json::Value::from_iter(list.as_string::<i32>().iter().flatten()).to_string();
            Cells::Strings(lists.as_list::<i32>().iter().map(|list| list.map(json)).collect())
        }
        Utf8 | LargeUtf8 | Utf8View => Cells::Strings(text(array)?),
        Binary | LargeBinary | BinaryView if text(array)?.null_count() == array.null_count() => {
            Cells::Strings(text(array)?)
        }
        _ => {
            let formatter = arrow_cast::display::ArrayFormatter::try_new(array, &Default::default())?;
            let shown = (0..array.len()).map(|row| formatter.value(row).try_to_string());
            Cells::Strings(StringArray::from(shown.collect::<std::result::Result<Vec<_>, _>>()?))
        }
    })
}

/// A missing member becomes NaN.
fn vectors(lists: &ListArray) -> Cells {
    let (member, ends, values, nulls) = lists.clone().into_parts();
    if values.null_count() == 0 {
        return Cells::Vectors(lists.clone());
    }
    let filled = values.as_primitive::<Float32Type>().iter().map(|value| value.unwrap_or(f32::NAN));
    Cells::Vectors(ListArray::new(member, ends, Arc::new(Float32Array::from_iter_values(filled)), nulls))
}

fn times(array: &ArrayRef) -> Cells {
    Cells::Times(array.as_primitive::<TimestampMillisecondType>().reinterpret_cast())
}
