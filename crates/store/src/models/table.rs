//! Writes a Parquet file a row group at a time.

use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, ListArray, RecordBatch, UInt32Array};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field};
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use alsike_tables::error::{Context, Result};

/// About this many values make a row group, which is what one thread loads at a time.
const GROUP_VALUES: usize = 1 << 20;

pub(crate) type NamedArrays = Vec<(String, ArrayRef)>;

/// A table that can produce any range of its rows.
pub(crate) struct ParquetTable<'a> {
    rows: usize,
    values_per_row: usize,
    /// Whether its columns are fields, which compress and may have gaps.
    pub is_catalog: bool,
    columns: Box<dyn Fn(Range<usize>) -> NamedArrays + Send + Sync + 'a>,
}

pub(crate) fn vectors(values: Vec<f32>, width: usize) -> ArrayRef {
    let offsets = OffsetBuffer::from_lengths(std::iter::repeat_n(width, values.len() / width));
    let element = Arc::new(Field::new("element", DataType::Float32, false));
    Arc::new(ListArray::new(element, offsets, Arc::new(Float32Array::from(values)), None))
}

pub(super) fn singles(values: &[f32]) -> ArrayRef {
    Arc::new(Float32Array::from(values.to_vec()))
}

/// The row and the column of some `entries` of a sparse matrix.
pub(super) fn index_columns(
    names: [&str; 2],
    offsets: &[usize],
    columns: &[u32],
    entries: Range<usize>,
) -> NamedArrays {
    let mut row = offsets.partition_point(|&offset| offset <= entries.start) - 1;
    let rows = UInt32Array::from_iter_values(entries.clone().map(|entry| {
        while offsets[row + 1] <= entry {
            row += 1;
        }
        row as u32
    }));
    let arrays: [ArrayRef; 2] = [Arc::new(rows), Arc::new(UInt32Array::from(columns[entries].to_vec()))];
    names.map(String::from).into_iter().zip(arrays).collect()
}

impl<'a> ParquetTable<'a> {
    pub fn new(
        rows: usize,
        values_per_row: usize,
        columns: impl Fn(Range<usize>) -> NamedArrays + Send + Sync + 'a,
    ) -> Self {
        Self { rows, values_per_row, is_catalog: false, columns: Box::new(columns) }
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        self.write_to(File::create(path).doing("write", path)?).doing("write", path)
    }

    pub fn write_to(&self, file: File) -> parquet::errors::Result<()> {
        let is_catalog = self.is_catalog;
        // Factors do not compress, and for the rest a quick start is worth more than the space.
        let mut properties = WriterProperties::builder()
            .set_compression(if is_catalog { Compression::SNAPPY } else { Compression::UNCOMPRESSED })
            .set_dictionary_enabled(is_catalog)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_write_batch_size(16_384);
        for rows in ["user_row", "item_row", "neighbour_row", "basket_row"].into_iter().filter(|_| !is_catalog) {
            properties = properties.set_column_encoding(rows.into(), Encoding::DELTA_BINARY_PACKED);
        }
        let batch = |rows: Range<usize>| {
            let nullable = |(name, array): (String, ArrayRef)| {
                (name.clone(), array, is_catalog || name.ends_with("time") || name.ends_with("position"))
            };
            RecordBatch::try_from_iter_with_nullable((self.columns)(rows).into_iter().map(nullable))
        };
        let group_rows = GROUP_VALUES.div_ceil(self.values_per_row);
        let schema = batch(0..self.rows.min(1))?.schema();
        let mut writer = ArrowWriter::try_new(file, schema, Some(properties.build()))?;
        for start in (0..self.rows).step_by(group_rows) {
            writer.write(&batch(start..(start + group_rows).min(self.rows))?)?;
            writer.flush()?;
        }
        Ok(writer.into_inner()?.sync_all()?)
    }
}
