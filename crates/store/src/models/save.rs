//! Writes a model's tables.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use alsike_engine::catalog::{Catalog, ID_FIELD};
use alsike_engine::content::Content;
use alsike_engine::ids::Ids;
use alsike_engine::matrix::{Matrix, all_finite};
use alsike_engine::model::{Model, Side};
use alsike_engine::sequence::Sequence;
use alsike_engine::sparse::Sparse;
use alsike_tables::error::Context;
use arrow_array::ArrayRef;
use rayon::prelude::*;

use super::error::{Error, Result};
use super::files::*;
use super::histories;
use super::manifest::Checksum;
use super::table::{ParquetTable, index_columns, singles, vectors};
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
    let mut tables = vec![
        (USER_FACTORS, side(&model.users, &factors.users)),
        (ITEM_FACTORS, side(&model.items, &factors.items)),
        (ITEM_GRAM, ParquetTable::new(width, width, gram)),
        (ITEM_WEIGHTS, ParquetTable::new(model.items.len(), 2, weights)),
    ];
    tables.extend(histories::tables(&model.histories));
    tables.extend(model.neighbours.as_deref().map(|it| (NEIGHBOURS, links(it))));
    if let Some(Sequence { next, soon, sources, targets }) = model.sequence.as_deref() {
        tables.extend([(NEXT_LINKS, links(next)), (SOON_LINKS, links(soon))]);
        tables.extend([(SOURCE_FACTORS, matrix(sources)), (TARGET_FACTORS, matrix(targets))]);
    }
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
        tables.extend([(LIFTED_FACTORS, matrix(&lift.factors)), (CONTENT_LINKS, links(&lift.links))]);
    }
    tables
}

fn features(matrix: &Matrix, rows: Range<usize>) -> (String, ArrayRef) {
    ("features".into(), vectors(rows.map(|row| matrix.values(row)).collect::<Vec<_>>().concat(), matrix.width()))
}

fn matrix(matrix: &Matrix) -> ParquetTable<'_> {
    ParquetTable::new(matrix.rows(), matrix.width(), |rows| vec![features(matrix, rows)])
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

fn links(links: &Sparse) -> ParquetTable<'_> {
    let [row, column, value] = LINK_COLUMNS;
    let columns = move |entries: Range<usize>| {
        let mut columns = index_columns([row, column], &links.pattern.offsets, &links.pattern.columns, entries.clone());
        columns.push((value.into(), singles(&links.values[entries])));
        columns
    };
    ParquetTable::new(links.values.len(), 4, columns)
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
