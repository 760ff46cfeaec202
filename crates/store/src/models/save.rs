//! Writes a model's tables.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use alsike_engine::catalog::{Catalog, ID_FIELD};
use alsike_engine::content::Content;
use alsike_engine::ids::Ids;
use alsike_engine::matrix::{Matrix, all_finite};
use alsike_engine::model::{Model, Side};
use alsike_engine::sparse::Sparse;
use alsike_engine::time::{Millis, UNDATED};
use arrow_array::{ArrayRef, Float32Array, TimestampMillisecondArray, UInt32Array};
use arrow_buffer::NullBuffer;
use rayon::prelude::*;

use super::table::{NamedArrays, ParquetTable, vectors};
use super::*;
use crate::arrays::{are_integers, field_array, id_array};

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
        (HISTORIES, sparse(["user_row", "item_row", "total"], &histories.totals, &histories.last_times)),
        (USER_FACTORS, side(&model.users, &factors.users)),
        (ITEM_FACTORS, side(&model.items, &factors.items)),
        (ITEM_GRAM, ParquetTable::new(width, width, gram)),
        (ITEM_WEIGHTS, ParquetTable::new(model.items.len(), 2, weights)),
    ];
    tables.extend(model.neighbours.as_deref().map(|links| (NEIGHBOURS, sparse(LINK_COLUMNS, links, &[]))));
    tables.extend(model.catalog.as_deref().map(|it| (CATALOG, catalog(it))));
    tables.extend(model.content.as_deref().into_iter().flat_map(content));
    let save = |(file, table): (&str, ParquetTable)| {
        let path = folder.join(file);
        table.write(&path)?;
        Ok((file.into(), Checksum::of(&path).doing("read", &path)?))
    };
    tables.into_par_iter().with_max_len(1).map(save).collect()
}

fn content(content: &Content) -> Vec<(&'static str, ParquetTable<'_>)> {
    let mut tables = vec![
        (EMBEDDINGS, matrix(&content.embeddings.rows)),
        (LANDMARKS, matrix(&content.map.landmarks)),
        (LANDMARK_WEIGHTS, matrix(&content.map.weights)),
    ];
    if let Some(lift) = &content.lift {
        tables
            .extend([(LIFTED_FACTORS, matrix(&lift.factors)), (CONTENT_LINKS, sparse(LINK_COLUMNS, &lift.links, &[]))]);
    }
    tables
}

fn features(matrix: &Matrix, rows: Range<usize>) -> (String, ArrayRef) {
    ("features".into(), vectors(rows.map(|row| matrix.values(row)).collect::<Vec<_>>().concat(), matrix.width()))
}

fn matrix(matrix: &Matrix) -> ParquetTable<'_> {
    ParquetTable::new(matrix.rows(), matrix.width(), |rows| vec![features(matrix, rows)])
}

fn singles(values: &[f32]) -> ArrayRef {
    Arc::new(Float32Array::from(values.to_vec()))
}

fn id_column(ids: &Ids) -> impl Fn(Range<usize>) -> ArrayRef {
    let as_integers = are_integers(ids.iter());
    move |rows| id_array(rows.map(|row| ids.get(row as u32)), as_integers)
}

fn side<'a>(ids: &'a Ids, side: &'a Side) -> ParquetTable<'a> {
    let id_column = id_column(ids);
    let width = side.factors.width();
    let columns = move |rows: Range<usize>| {
        let mut columns = vec![("id".into(), id_column(rows.clone())), features(&side.factors, rows.clone())];
        columns.extend(side.biases.get(rows).map(|biases| ("bias".into(), singles(biases))));
        columns
    };
    ParquetTable::new(ids.len(), width, columns)
}

/// One row for each entry, in order.
fn sparse<'a>(names: [&'static str; 3], matrix: &'a Sparse, times: &'a [Millis]) -> ParquetTable<'a> {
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
    ParquetTable::new(matrix.values.len(), 4, columns)
}

fn catalog(catalog: &Catalog) -> ParquetTable<'_> {
    let id_column = id_column(&catalog.ids);
    let columns = move |rows: Range<usize>| {
        let fields = catalog.fields.iter().map(|field| (field.name.clone(), field_array(&field.column, rows.clone())));
        std::iter::once((ID_FIELD.into(), id_column(rows.clone()))).chain(fields).collect()
    };
    let mut table = ParquetTable::new(catalog.ids.len(), 16 + catalog.fields.len(), columns);
    table.is_catalog = true;
    table
}
