//! Writes a model's tables.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use alsike_engine::catalog::{Catalog, ID_FIELD};
use alsike_engine::ids::Ids;
use alsike_engine::matrix::all_finite;
use alsike_engine::model::{Model, Side};
use alsike_engine::sparse::Sparse;
use alsike_engine::time::{Millis, UNDATED};
use arrow_array::{ArrayRef, Float32Array, ListArray, RecordBatch, TimestampMillisecondArray, UInt32Array};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field};
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use rayon::prelude::*;

use super::*;
use crate::arrays::{are_integers, field_array, id_array};

/// About this many values make a row group, which is what one thread loads at a time.
const GROUP_VALUES: usize = 1 << 20;

type NamedArrays = Vec<(String, ArrayRef)>;

/// A table that can produce any range of its rows.
struct Table<'a> {
    file: &'static str,
    rows: usize,
    values_per_row: usize,
    columns: Box<dyn Fn(Range<usize>) -> NamedArrays + Send + Sync + 'a>,
}

pub(super) fn tables(model: &Model, folder: &Path) -> Result<BTreeMap<String, Checksum>> {
    let factors = &model.factors;
    if ![&factors.users, &factors.items].iter().all(|side| side.factors.is_finite() && all_finite(&side.biases)) {
        return Err(Error::table("the model", "has factors that are not finite, so it was not saved"));
    }
    let width = model.settings.factors;
    let gram = move |rows: Range<usize>| {
        let values = rows.flat_map(|row| (0..width).map(move |column| factors.item_gram.get(row, column)));
        vec![("features".into(), vectors(values.collect(), width))]
    };
    let weights = |rows: Range<usize>| {
        vec![
            ("popularity".into(), singles(&model.popularity[rows.clone()])),
            ("trend".into(), singles(&model.trend[rows])),
        ]
    };
    let histories = &model.histories;
    let mut tables = vec![
        sparse(HISTORIES, ["user_row", "item_row", "total"], &histories.totals, &histories.last_times),
        side(USER_FACTORS, &model.users, &factors.users),
        side(ITEM_FACTORS, &model.items, &factors.items),
        Table { file: ITEM_GRAM, rows: width, values_per_row: width, columns: Box::new(gram) },
        Table { file: ITEM_WEIGHTS, rows: model.items.len(), values_per_row: 2, columns: Box::new(weights) },
    ];
    tables.extend(
        model
            .neighbours
            .as_deref()
            .map(|links| sparse(NEIGHBOURS, ["item_row", "neighbour_row", "weight"], links, &[])),
    );
    tables.extend(model.catalog.as_deref().map(catalog));
    let save = |table: Table| {
        let path = folder.join(table.file);
        write(&table, &path).doing("write", &path)?;
        Ok((table.file.into(), Checksum::of(&path).doing("read", &path)?))
    };
    tables.into_par_iter().with_max_len(1).map(save).collect()
}

fn singles(values: &[f32]) -> ArrayRef {
    Arc::new(Float32Array::from(values.to_vec()))
}

fn vectors(values: Vec<f32>, width: usize) -> ArrayRef {
    let offsets = OffsetBuffer::from_lengths(std::iter::repeat_n(width, values.len() / width));
    let element = Arc::new(Field::new("element", DataType::Float32, false));
    Arc::new(ListArray::new(element, offsets, Arc::new(Float32Array::from(values)), None))
}

fn id_column(ids: &Ids) -> impl Fn(Range<usize>) -> ArrayRef {
    let as_integers = are_integers(ids.iter());
    move |rows| id_array(rows.map(|row| ids.get(row as u32)), as_integers)
}

fn side<'a>(file: &'static str, ids: &'a Ids, side: &'a Side) -> Table<'a> {
    let (id_column, width) = (id_column(ids), side.factors.width());
    let columns = move |rows: Range<usize>| {
        let values = rows.clone().map(|row| side.factors.values(row)).collect::<Vec<_>>().concat();
        let mut columns = vec![("id".into(), id_column(rows.clone())), ("features".into(), vectors(values, width))];
        columns.extend(side.biases.get(rows).map(|biases| ("bias".into(), singles(biases))));
        columns
    };
    Table { file, rows: ids.len(), values_per_row: width, columns: Box::new(columns) }
}

/// One row for each entry, in order.
fn sparse<'a>(file: &'static str, names: [&'static str; 3], matrix: &'a Sparse, times: &'a [Millis]) -> Table<'a> {
    let columns = move |entries: Range<usize>| {
        let offsets = &matrix.pattern.offsets;
        let mut row = offsets.partition_point(|&offset| offset <= entries.start) - 1;
        let rows = UInt32Array::from_iter_values(entries.clone().map(|entry| {
            while offsets[row + 1] <= entry {
                row += 1;
            }
            row as u32
        }));
        let targets = UInt32Array::from(matrix.pattern.columns[entries.clone()].to_vec());
        let arrays: [ArrayRef; 3] = [Arc::new(rows), Arc::new(targets), singles(&matrix.values[entries.clone()])];
        let mut columns: NamedArrays = names.map(String::from).into_iter().zip(arrays).collect();
        if let Some(times) = times.get(entries).filter(|_| !times.is_empty()) {
            let dated =
                times.contains(&UNDATED).then(|| NullBuffer::from_iter(times.iter().map(|&time| time != UNDATED)));
            let array = TimestampMillisecondArray::new(times.to_vec().into(), dated);
            columns.push(("last_time".into(), Arc::new(array.with_timezone_utc())));
        }
        columns
    };
    Table { file, rows: matrix.values.len(), values_per_row: 4, columns: Box::new(columns) }
}

fn catalog(catalog: &Catalog) -> Table<'_> {
    let id_column = id_column(&catalog.ids);
    let columns = move |rows: Range<usize>| {
        let fields = catalog.fields.iter().map(|field| (field.name.clone(), field_array(&field.column, rows.clone())));
        std::iter::once((ID_FIELD.into(), id_column(rows.clone()))).chain(fields).collect()
    };
    Table {
        file: CATALOG,
        rows: catalog.ids.len(),
        values_per_row: 16 + catalog.fields.len(),
        columns: Box::new(columns),
    }
}

fn write(table: &Table, path: &Path) -> parquet::errors::Result<()> {
    let is_catalog = table.file == CATALOG;
    // Factors do not compress, and for the rest a quick start is worth more than the space.
    let mut properties = WriterProperties::builder()
        .set_compression(if is_catalog { Compression::SNAPPY } else { Compression::UNCOMPRESSED })
        .set_dictionary_enabled(is_catalog)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_write_batch_size(16_384);
    for rows in ["user_row", "item_row", "neighbour_row"].into_iter().filter(|_| !is_catalog) {
        properties = properties.set_column_encoding(rows.into(), Encoding::DELTA_BINARY_PACKED);
    }
    let batch = |rows: Range<usize>| {
        let nullable = |(name, array): (String, ArrayRef)| (name.clone(), array, is_catalog || name == "last_time");
        RecordBatch::try_from_iter_with_nullable((table.columns)(rows).into_iter().map(nullable))
    };
    let group_rows = GROUP_VALUES.div_ceil(table.values_per_row);
    let schema = batch(0..table.rows.min(1))?.schema();
    let mut writer = ArrowWriter::try_new(File::create(path)?, schema, Some(properties.build()))?;
    for start in (0..table.rows).step_by(group_rows) {
        writer.write(&batch(start..(start + group_rows).min(table.rows))?)?;
        writer.flush()?;
    }
    Ok(writer.into_inner()?.sync_all()?)
}
