//! Reads a model's tables, trusting none of them.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use alsike_engine::catalog::{Catalog, Column, Field, ID_FIELD};
use alsike_engine::content::{
    Anchors, Content, ContentBoost, ContentMap, Embeddings, MAX_EMBEDDING_WIDTH, users_by_item,
};
use alsike_engine::histories::Histories;
use alsike_engine::ids::Ids;
use alsike_engine::matrix::{Matrix, all_finite, floats_mut};
use alsike_engine::model::{Factors, Model, Side};
use alsike_engine::solver::Gram;
use alsike_engine::sparse::{CsrIndices, Sparse, offsets_of};
use alsike_engine::time::UNDATED;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, TimestampMillisecondType, UInt32Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use rayon::join;
use rayon::prelude::*;

use super::*;
use crate::arrays::{extend_field, extend_ids, field_type};

/// Batches of about this many values stay in the cache while they are copied out.
const BATCH_VALUES: usize = 1 << 16;

pub(super) fn model(folder: &Path, manifest: &Manifest) -> Result<Model> {
    let settings = &manifest.settings;
    let users = manifest.users;
    let items = manifest.items;
    let open = |name| StoredTable::open(folder, name, manifest);
    let side = |name, rows| {
        let table = open(name)?.with_rows(rows)?;
        let (ids, factors) = join(|| table.ids("id"), || table.vectors(settings.factors));
        let biases = if settings.objective.explicit { table.finite("bias")? } else { Vec::new() };
        Ok((Arc::new(ids?), Side { factors: factors?, biases }))
    };
    let histories = || {
        let table = open(HISTORIES)?;
        let totals = table.sparse(["user_row", "item_row", "total"], users, items)?;
        let is_dated = table.metadata.schema().index_of("last_time").is_ok();
        let last_times =
            if is_dated { table.values::<TimestampMillisecondType>("last_time", UNDATED)? } else { Vec::new() };
        Ok(Histories { totals, last_times })
    };
    let neighbours = || settings.neighbours.map(|_| open(NEIGHBOURS)?.sparse(LINK_COLUMNS, items, items)).transpose();
    let catalog = || manifest.files.contains_key(CATALOG).then(|| open(CATALOG)?.catalog()).transpose();

    let ((user_side, item_side), (histories, (neighbours, catalog))): ((Result<_>, Result<_>), (Result<_>, _)) = join(
        || join(|| side(USER_FACTORS, users), || side(ITEM_FACTORS, items)),
        || join(histories, || join(neighbours, catalog)),
    );
    let (user_ids, users) = user_side?;
    let (item_ids, items) = item_side?;
    let catalog = catalog?;
    if catalog.as_ref().is_some_and(|catalog| !catalog.ids.iter().take(item_ids.len()).eq(item_ids.iter())) {
        return Err(Error::damaged(&folder.join(CATALOG), "does not start with the model's items"));
    }
    let weights = open(ITEM_WEIGHTS)?.with_rows(item_ids.len())?;
    let item_gram = Gram::new(open(ITEM_GRAM)?.with_rows(settings.factors)?.vectors(settings.factors)?);
    let mut model = Model {
        settings: settings.clone(),
        calibration: manifest.calibration,
        users: user_ids,
        items: item_ids,
        factors: Arc::new(Factors { users, items, item_gram }),
        histories: Arc::new(histories?),
        popularity: weights.finite("popularity")?.into(),
        trend: weights.finite("trend")?.into(),
        neighbours: neighbours?.map(Arc::new),
        catalog: catalog.map(Arc::new),
        content: None,
        fresh: Arc::default(),
    };
    model.content =
        manifest.content.as_ref().map(|it| content(folder, manifest, it, &model).map(Arc::new)).transpose()?;
    Ok(model)
}

pub(super) fn catalog(folder: &Path, manifest: &Manifest) -> Result<Catalog> {
    StoredTable::open(folder, CATALOG, manifest)?.catalog()
}

fn content(
    folder: &Path,
    manifest: &Manifest,
    ContentSummary { spaces, scale }: &ContentSummary,
    model: &Model,
) -> Result<Content> {
    let open = |name| StoredTable::open(folder, name, manifest);
    let items = model.items.len();
    let factors = model.settings.factors;
    let is_sound = !spaces.is_empty()
        && spaces.iter().all(|space| (1..=MAX_EMBEDDING_WIDTH).contains(&space.width))
        && scale.spread > 0.0;
    let Some(settings) = model.settings.content.filter(|_| is_sound) else {
        return Err(Error::damaged(&folder.join(manifest::FILE), "has a bad description of the embeddings"));
    };
    let width = Embeddings::width(spaces);
    let rows = open(EMBEDDINGS)?.with_rows(items)?.vectors(width)?;
    let embeddings = Embeddings { items: model.items.clone(), spaces: spaces.clone(), rows };
    let landmarks = open(LANDMARKS)?.vectors(width)?;
    let weights = open(LANDMARK_WEIGHTS)?.with_rows(landmarks.rows())?.vectors(factors + 1)?;
    let lift = || {
        let factors = open(LIFTED_FACTORS)?.with_rows(items)?.vectors(factors)?;
        Ok::<_, Error>(Arc::new(ContentBoost {
            factors,
            links: open(CONTENT_LINKS)?.sparse(LINK_COLUMNS, items, items)?,
        }))
    };
    let users = users_by_item(&model.histories, items);
    Ok(Content {
        anchors: Arc::new(Anchors::new(&embeddings, &users, scale.anchors.min(items), scale.spread)),
        embeddings: Arc::new(embeddings),
        users,
        map: Arc::new(ContentMap { landmarks, weights, sharpness: settings.sharpness / scale.spread }),
        lift: manifest.files.contains_key(LIFTED_FACTORS).then(lift).transpose()?,
        scale: *scale,
    })
}

/// A Parquet file that matches its checksum.
struct StoredTable {
    path: PathBuf,
    metadata: ArrowReaderMetadata,
    group_rows: Vec<usize>,
}

impl StoredTable {
    fn open(folder: &Path, name: &str, manifest: &Manifest) -> Result<Self> {
        let path = folder.join(name);
        let unreadable = |error: &dyn std::fmt::Display| Error::damaged(&path, format!("cannot be read ({error})"));
        if manifest.files.get(name) != Some(&Checksum::of(&path).map_err(|error| unreadable(&error))?) {
            return Err(Error::damaged(&path, "does not match its checksum"));
        }
        let file = File::open(&path).map_err(|error| unreadable(&error))?;
        let metadata = ArrowReaderMetadata::load(&file, Default::default()).map_err(|error| unreadable(&error))?;
        let group_rows = metadata.metadata().row_groups().iter().map(|group| group.num_rows() as usize).collect();
        Ok(Self { path, metadata, group_rows })
    }

    fn rows(&self) -> usize {
        self.group_rows.iter().sum()
    }

    fn with_rows(self, expected: usize) -> Result<Self> {
        match self.rows() {
            rows if rows == expected => Ok(self),
            rows => Err(Error::damaged(&self.path, format!("has {rows} rows, not the {expected} of the manifest"))),
        }
    }

    fn bad_column(&self, name: &str) -> Error {
        Error::damaged(&self.path, format!("has a missing, misshapen or non-finite column {name}"))
    }

    /// Hands over one column of some row groups, a batch at a time. `take` gives `None` for a batch it cannot use.
    fn read(
        &self,
        name: &str,
        groups: Vec<usize>,
        width: usize,
        mut take: impl FnMut(&ArrayRef) -> Option<()>,
    ) -> Result<()> {
        let column = self.metadata.schema().index_of(name).map_err(|_| self.bad_column(name))?;
        let file = File::open(&self.path).doing("read", &self.path)?;
        let batches = ParquetRecordBatchReaderBuilder::new_with_metadata(file, self.metadata.clone())
            .with_projection(ProjectionMask::roots(self.metadata.parquet_schema(), [column]))
            .with_row_groups(groups)
            .with_batch_size(BATCH_VALUES.div_ceil(width));
        for batch in batches.build().doing("read", &self.path)? {
            take(batch.doing("read", &self.path)?.column(0)).ok_or_else(|| self.bad_column(name))?;
        }
        Ok(())
    }

    fn read_all(&self, name: &str, take: impl FnMut(&ArrayRef) -> Option<()>) -> Result<()> {
        self.read(name, (0..self.group_rows.len()).collect(), 1, take)
    }

    /// Reads the row groups side by side, each into its part of `out`, which has `stride` elements for a row.
    fn fill<T: Send>(
        &self,
        name: &str,
        (mut out, stride): (&mut [T], usize),
        width: usize,
        copy: impl Fn(&ArrayRef, &mut [T]) -> Option<()> + Sync,
    ) -> Result<()> {
        let parts: Vec<&mut [T]> =
            self.group_rows.iter().filter_map(|rows| out.split_off_mut(..rows * stride)).collect();
        parts.into_par_iter().enumerate().try_for_each(|(group, mut part)| {
            self.read(name, vec![group], width, |array| copy(array, part.split_off_mut(..array.len() * stride)?))
        })
    }

    fn values<T: ArrowPrimitiveType>(&self, name: &str, for_null: T::Native) -> Result<Vec<T::Native>> {
        let mut values = vec![T::Native::default(); self.rows()];
        self.fill(name, (&mut values, 1), 1, |array, out| {
            out.copy_from_slice(array.as_primitive_opt::<T>()?.values());
            if array.null_count() > 0 {
                out.iter_mut()
                    .enumerate()
                    .filter(|(row, _)| array.is_null(*row))
                    .for_each(|(_, slot)| *slot = for_null);
            }
            Some(())
        })?;
        Ok(values)
    }

    fn finite(&self, name: &str) -> Result<Vec<f32>> {
        Some(self.values::<Float32Type>(name, f32::NAN)?)
            .filter(|values| all_finite(values))
            .ok_or_else(|| self.bad_column(name))
    }

    fn ids(&self, name: &str) -> Result<Ids> {
        let mut ids = Ids::with_capacity(self.rows());
        self.read_all(name, |array| extend_ids(&mut ids, array))?;
        if ids.len() == self.rows() { Ok(ids) } else { Err(self.bad_column(name)) }
    }

    fn vectors(&self, width: usize) -> Result<Matrix> {
        let mut matrix = Matrix::zeros(self.rows(), width);
        let stride = matrix.blocks_per_row();
        self.fill("features", (matrix.blocks_mut(), stride), width, |array, out| {
            let lists = array.as_list_opt::<i32>()?;
            let values = lists.values().as_primitive_opt::<Float32Type>()?.values();
            for (row, ends) in out.chunks_exact_mut(stride).zip(lists.offsets().windows(2)) {
                let vector = values.get(ends[0] as usize..ends[1] as usize).filter(|vector| vector.len() == width)?;
                floats_mut(row)[..width].copy_from_slice(vector);
            }
            all_finite(values).then_some(())
        })?;
        Ok(matrix)
    }

    fn sparse(&self, [row, column, value]: [&str; 3], rows: usize, columns: usize) -> Result<Sparse> {
        let entry_rows = self.values::<UInt32Type>(row, u32::MAX)?;
        if !entry_rows.is_sorted() || entry_rows.last().is_some_and(|&last| last as usize >= rows) {
            return Err(self.bad_column(row));
        }
        let offsets = offsets_of(&entry_rows, rows);
        drop(entry_rows);
        let pattern = CsrIndices { offsets, columns: self.values::<UInt32Type>(column, u32::MAX)? };
        let is_sound =
            |row: &[u32]| row.is_sorted_by(|a, b| a < b) && row.last().is_none_or(|&last| (last as usize) < columns);
        if !(0..rows).into_par_iter().all(|row| is_sound(pattern.row(row))) {
            return Err(self.bad_column(column));
        }
        Ok(Sparse { pattern: Arc::new(pattern), values: self.finite(value)? })
    }

    fn catalog(&self) -> Result<Catalog> {
        let field = |stored: &arrow_schema::FieldRef| {
            let name = stored.name();
            let mut column = Column::new(field_type(stored.data_type()).ok_or_else(|| self.bad_column(name))?);
            self.read_all(name, |array| {
                extend_field(&mut column, array);
                Some(())
            })?;
            Ok(Field { name: name.clone(), column: Arc::new(column) })
        };
        let stored = self.metadata.schema().fields().par_iter().filter(|stored| stored.name() != ID_FIELD);
        let (ids, fields) = join(|| self.ids(ID_FIELD), || stored.map(field).collect::<Result<_>>());
        Ok(Catalog { ids: Arc::new(ids?), fields: fields? })
    }
}
