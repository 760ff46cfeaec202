//! Reads the columns of one of a model's files, trusting none of them.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use alsike_engine::catalog::{Catalog, Column, Field, ID_FIELD};
use alsike_engine::ids::Ids;
use alsike_engine::matrix::{Matrix, all_finite, floats_mut};
use alsike_engine::settings::MAX_FACTORS;
use alsike_engine::sparse::{CsrIndices, Sparse, offsets_of};
use alsike_tables::error::Context;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, UInt32Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use rayon::join;
use rayon::prelude::*;

use super::error::{Error, Result};
use super::manifest::{Checksum, Manifest};
use crate::arrays::{extend_field, extend_ids, field_type};

/// Batches of about this many values stay in the cache while they are copied out.
const BATCH_VALUES: usize = 1 << 16;

/// A Parquet file that matches its checksum.
pub(super) struct StoredTable {
    path: PathBuf,
    metadata: ArrowReaderMetadata,
    group_rows: Vec<usize>,
}

impl StoredTable {
    pub fn open(folder: &Path, name: &str, manifest: &Manifest) -> Result<Self> {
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

    pub fn rows(&self) -> usize {
        self.group_rows.iter().sum()
    }

    pub fn with_rows(self, expected: usize) -> Result<Self> {
        match self.rows() {
            rows if rows == expected => Ok(self),
            rows => Err(Error::damaged(&self.path, format!("has {rows} rows, not the {expected} of the manifest"))),
        }
    }

    pub fn bad_column(&self, name: &str) -> Error {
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

    pub fn values<T: ArrowPrimitiveType>(&self, name: &str, for_null: T::Native) -> Result<Vec<T::Native>> {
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

    pub fn finite(&self, name: &str) -> Result<Vec<f32>> {
        Some(self.values::<Float32Type>(name, f32::NAN)?)
            .filter(|values| all_finite(values))
            .ok_or_else(|| self.bad_column(name))
    }

    pub fn ids(&self, name: &str) -> Result<Ids> {
        let mut ids = Ids::with_capacity(self.rows());
        self.read_all(name, |array| extend_ids(&mut ids, array))?;
        if ids.len() == self.rows() { Ok(ids) } else { Err(self.bad_column(name)) }
    }

    /// The length of the first of its vectors.
    pub fn width(&self) -> Result<usize> {
        let mut width = None;
        self.read("features", Vec::from_iter(0..self.group_rows.len().min(1)), 1, |array| {
            width.get_or_insert(array.as_list_opt::<i32>()?.value_length(0) as usize);
            Some(())
        })?;
        width.filter(|width| (1..=MAX_FACTORS).contains(width)).ok_or_else(|| self.bad_column("features"))
    }

    pub fn vectors(&self, width: usize) -> Result<Matrix> {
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

    pub fn has(&self, name: &str) -> bool {
        self.metadata.schema().index_of(name).is_ok()
    }

    /// Like [`values`](Self::values), and empty if there is no such column.
    pub fn optional<T: ArrowPrimitiveType>(&self, name: &str, for_null: T::Native) -> Result<Vec<T::Native>> {
        if self.has(name) { self.values::<T>(name, for_null) } else { Ok(Vec::new()) }
    }

    /// Where each row's entries start, given the column that holds the row of each entry.
    pub fn offsets(&self, row: &str, rows: usize) -> Result<Vec<usize>> {
        let entry_rows = self.values::<UInt32Type>(row, u32::MAX)?;
        if !entry_rows.is_sorted() || entry_rows.last().is_some_and(|&last| last as usize >= rows) {
            return Err(self.bad_column(row));
        }
        Ok(offsets_of(&entry_rows, rows))
    }

    pub fn indices(&self, [row, column]: [&str; 2], rows: usize, columns: usize) -> Result<CsrIndices> {
        let offsets = self.offsets(row, rows)?;
        let indices = CsrIndices { offsets, columns: self.values::<UInt32Type>(column, u32::MAX)? };
        let is_sound =
            |row: &[u32]| row.is_sorted_by(|a, b| a < b) && row.last().is_none_or(|&last| (last as usize) < columns);
        if !(0..rows).into_par_iter().all(|row| is_sound(indices.row(row))) {
            return Err(self.bad_column(column));
        }
        Ok(indices)
    }

    pub fn sparse(&self, [row, column, value]: [&str; 3], rows: usize, columns: usize) -> Result<Sparse> {
        Ok(Sparse { pattern: Arc::new(self.indices([row, column], rows, columns)?), values: self.finite(value)? })
    }

    pub fn catalog(&self) -> Result<Catalog> {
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
