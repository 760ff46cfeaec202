//! Tables that are in memory already, as Arrow batches.
//!
//! A frame is mounted under a path, as with GDAL's `/vsimem`, so that whatever reads a file reads a frame too.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, Schema, SchemaRef};

use super::SAMPLE_ROWS;
use super::chunk::{Part, Parts};
use super::columnar::{batch_rows, chunk};
use super::datum::ArrowResult;
use super::origin::Origin;
use crate::error::Context;

const PATH_START: &str = "<frame ";

static MOUNTED: Mutex<BTreeMap<PathBuf, Frame>> = Mutex::new(BTreeMap::new());
static MOUNTS: AtomicU64 = AtomicU64::new(0);

#[derive(Clone)]
pub struct Frame {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

/// The frame can be read by its path until this is dropped.
pub struct MountedFrame(PathBuf);

fn mounted() -> MutexGuard<'static, BTreeMap<PathBuf, Frame>> {
    MOUNTED.lock().unwrap_or_else(PoisonError::into_inner)
}

impl MountedFrame {
    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for MountedFrame {
    fn drop(&mut self) {
        // Freed once the lock is released, since the owner of the buffers may take locks of its own.
        let frame = mounted().remove(&self.0);
        drop(frame);
    }
}

/// A message with the name of each frame in place of its path.
pub fn with_frame_names(message: &str) -> String {
    let mut parts = message.split(PATH_START);
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |text, part| match part.split_once(": ").filter(|(number, _)| number.parse::<u64>().is_ok()) {
        Some((_, rest)) => text + &rest.replacen('>', "", 1),
        None => text + PATH_START + part,
    })
}

impl Frame {
    /// `name` is a word that stands for it in messages.
    pub fn mount(self, name: &str) -> MountedFrame {
        let path = PathBuf::from(format!("{PATH_START}{}: {name}>", MOUNTS.fetch_add(1, Ordering::Relaxed)));
        mounted().insert(path.clone(), self);
        MountedFrame(path)
    }

    pub(super) fn at(path: &Path) -> Option<Self> {
        mounted().get(path).cloned()
    }

    pub fn rows(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    /// A list with an object for each row.
    pub fn records(&self) -> ArrowResult<serde_json::Value> {
        let mut records = Vec::new();
        for batch in &self.batches {
            for record in serde_json::Deserializer::from_slice(&super::sink::json_lines(batch)?).into_iter() {
                records.push(record.map_err(|error| ArrowError::JsonError(error.to_string()))?);
            }
        }
        Ok(serde_json::Value::Array(records))
    }

    /// With the columns of `other` after its own, and as many rows as the shorter has.
    pub fn beside(&self, other: &Self) -> ArrowResult<Self> {
        let fields = self.schema.fields().iter().chain(other.schema.fields()).cloned();
        let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
        let mut sides = [self, other].map(|frame| Vec::from_iter(frame.batches.iter().rev().cloned()));
        let mut batches = Vec::new();
        while let [Some(left), Some(right)] = sides.each_mut().map(Vec::pop) {
            let rows = left.num_rows().min(right.num_rows());
            let columns = left.columns().iter().chain(right.columns()).map(|column| column.slice(0, rows));
            batches.push(RecordBatch::try_new(schema.clone(), columns.collect())?);
            for (side, batch) in sides.iter_mut().zip([left, right]).filter(|(_, batch)| batch.num_rows() > rows) {
                side.push(batch.slice(rows, batch.num_rows() - rows));
            }
        }
        Ok(Self { schema, batches })
    }

    pub(super) fn sample(&self, origin: Arc<Origin>) -> Parts {
        self.clone().slices(origin, SAMPLE_ROWS, Arc::default())
    }

    /// `progress` counts rows, where that of a file counts bytes.
    pub(super) fn parts(self, origin: Arc<Origin>, progress: Arc<AtomicU64>) -> Parts {
        let rows = batch_rows(&origin);
        self.slices(origin, rows, progress)
    }

    fn slices(self, origin: Arc<Origin>, most_rows: usize, progress: Arc<AtomicU64>) -> Parts {
        let slices = self.batches.into_iter().flat_map(move |batch| {
            let rows = batch.num_rows();
            (0..rows).step_by(most_rows).map(move |start| batch.slice(start, most_rows.min(rows - start)))
        });
        let mut rows = 0;
        Box::new(slices.map(move |batch| {
            let batch = batch.project(&origin.wanted).doing("read", &origin.file)?;
            let origin = origin.clone();
            let before = rows;
            rows += batch.num_rows();
            progress.fetch_add(batch.num_rows() as u64, Ordering::Relaxed);
            Ok(Box::new(move || chunk(&batch, origin, before)) as Part)
        }))
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::{ArrayRef, Int32Array};
    use serde_json::json;

    use super::*;
    use crate::table::{Hints, Table, sources};

    fn frame(name: &str, batches: &[&[i32]]) -> Frame {
        let column = |values: &[i32]| Arc::new(Int32Array::from(values.to_vec())) as ArrayRef;
        let batches =
            Vec::from_iter(batches.iter().map(|it| RecordBatch::try_from_iter([(name, column(it))]).unwrap()));
        Frame { schema: batches[0].schema(), batches }
    }

    #[test]
    fn a_frame_is_read_by_its_path_for_as_long_as_it_is_mounted() {
        let mount = frame("id", &[&[], &[7, 8], &[9]]).mount("events");
        let paths = [mount.path().to_owned()];
        let hints = Hints { header_words: Vec::new(), several_columns: false };
        let table = Table::open(&sources(&paths).unwrap()[0], &hints, &Arc::default()).unwrap().unwrap();
        let mut cells = Vec::new();
        let read = table.read(&[0], |chunks| {
            cells.extend(chunks.iter().flat_map(|it| (0..it.rows).map(|row| it.cell(row, 0).text().into_owned())));
            Ok(())
        });
        read.unwrap();
        assert_eq!(cells, ["7", "8", "9"]);

        drop(mount);
        let message = sources(&paths).err().unwrap().to_string();
        assert!(with_frame_names(&message).starts_with("cannot read events: "), "{message}");
    }

    #[test]
    fn frames_that_are_cut_differently_line_up() {
        let both = frame("a", &[&[1], &[], &[2, 3, 4]]).beside(&frame("b", &[&[5, 6], &[7]])).unwrap();
        assert_eq!(both.records().unwrap(), json!([{"a": 1, "b": 5}, {"a": 2, "b": 6}, {"a": 3, "b": 7}]));
    }
}
