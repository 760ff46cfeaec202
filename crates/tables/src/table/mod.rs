//! Reads delimited text, JSON, Parquet and workbooks as one kind of thing: named columns of cells, a chunk at a time.

mod blocks;
mod chunk;
mod columnar;
mod datum;
mod delimited;
mod extension_types;
mod foreign;
mod frame;
mod inference;
mod item_lists;
mod json_array;
mod json_lines;
mod layout;
mod missing;
mod nested;
mod numbers;
mod opening;
mod origin;
mod packing;
mod piped;
mod quotes;
mod records;
pub mod sink;
mod sources;
pub mod spreadsheet;
mod text;
mod times;
mod workbook;
mod written;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use rayon::prelude::*;

pub use chunk::{Cell, Chunk};
pub use frame::{Frame, MountedFrame, with_frame_names};
pub use inference::{TypeInference, bracketed_list};
pub use item_lists::RowPer;
pub use layout::Hints;
pub use missing::{Among, is_missing};
pub use nested::NestedPath;
pub use numbers::NOT_A_NUMBER;
pub use opening::{Encoding, TextOptions};
pub(crate) use sources::{FAILED_ENDING, RECORD_ENDING, is_data_path};
pub use sources::{Source, sources};
pub use times::{SERIAL_DAYS, TimeReader};
pub use written::{ColumnType, Spelling, Written};

use crate::error::{Error, Result};
use blocks::Stream;
use chunk::{Cells, Part, Parts, RowPositions};
use nested::NestedColumn;
use opening::Opener;
use origin::Origin;

/// About this many rows show what a column holds.
pub const SAMPLE_ROWS: usize = 5000;

enum Body {
    Delimited {
        stream: Stream,
        layout: layout::Layout,
        /// The first bytes, which are all of them unless it `is_cut`.
        start: Vec<u8>,
        is_cut: bool,
    },
    JsonLines {
        stream: Stream,
        names: Vec<String>,
        sample: Vec<u8>,
        line_name: &'static str,
    },
    Parquet(Box<columnar::Reader>),
    Frame {
        frame: Frame,
        progress: Arc<AtomicU64>,
    },
}

pub struct Table {
    pub file: String,
    /// The file's own columns, then those of its folders, then any nested ones. Columns with no header are called
    /// `column_1`, `column_2` and so on.
    pub names: Vec<String>,
    pub has_header: bool,
    /// Set this for chunks to carry their cells as the file has them, too.
    pub keeps_written: bool,
    /// Set this for a JSON key that is not among `names` to be an error.
    pub needs_all: bool,
    /// The values of the columns that come from folders such as `day=2026-03-04`.
    partition_values: Vec<String>,
    paths: Vec<NestedPath>,
    body: Body,
}

impl Table {
    /// `None` for a file with nothing in it. Bytes are added to `progress` as they are read.
    pub fn open(source: &Source, hints: &Hints, progress: &Arc<AtomicU64>) -> Result<Option<Self>> {
        Self::open_with(source, hints, TextOptions::default(), progress)
    }

    pub fn open_with(
        source: &Source,
        hints: &Hints,
        options: TextOptions,
        progress: &Arc<AtomicU64>,
    ) -> Result<Option<Self>> {
        let file = source.name();
        let body = match source.frame() {
            Some(frame) => Some(Body::Frame { frame: frame.clone(), progress: progress.clone() }),
            None => Opener { file: &file, hints, options }.open(source, progress)?,
        };
        Ok(body.map(|body| Self::new(file, body, &source.partitions)))
    }

    /// A table of rows of text, which are read as those of a CSV file would be. `file` stands for it in messages.
    pub fn of_rows(
        file: String,
        header: Vec<String>,
        rows: impl Iterator<Item = Vec<String>> + Send + 'static,
    ) -> Result<Option<Self>> {
        let header_words = header.iter().map(|name| crate::names::normalized(name)).collect();
        let text = piped::Piped::new(move |out| {
            let mut writer = csv::Writer::from_writer(out);
            std::iter::once(header).chain(rows).try_for_each(|row| writer.write_record(row))?;
            Ok(writer.flush()?)
        });
        let hints = &Hints { header_words, several_columns: false };
        let body = Opener { file: &file, hints, options: TextOptions::default() }.csv(text)?;
        Ok(body.map(|body| Self::new(file, body, &[])))
    }

    fn new(file: String, body: Body, partitions: &[(String, String)]) -> Self {
        let (mut names, has_header) = match &body {
            Body::Delimited { layout, .. } => (layout.names(), layout.header.is_some()),
            Body::JsonLines { names, .. } => (names.clone(), true),
            Body::Parquet(reader) => (reader.names(), true),
            Body::Frame { frame, .. } => (frame.schema.fields().iter().map(|it| it.name().clone()).collect(), true),
        };
        let partitions = partitions.iter().filter(|(name, _)| !names.contains(name));
        let (partition_names, partition_values): (Vec<_>, _) = partitions.cloned().unzip();
        names.extend(partition_names);
        Self {
            file,
            names,
            has_header,
            keeps_written: false,
            needs_all: false,
            partition_values,
            paths: Vec::new(),
            body,
        }
    }

    /// Empty unless the format types its columns.
    pub fn native_fields(&self) -> &[arrow_schema::FieldRef] {
        match &self.body {
            Body::Parquet(reader) => reader.fields(),
            Body::Frame { frame, .. } => frame.schema.fields(),
            _ => &[],
        }
    }

    /// A value of a Parquet file's or a frame's own metadata.
    pub fn metadata(&self, key: &str) -> Option<&str> {
        match &self.body {
            Body::Parquet(reader) => reader.metadata(key),
            Body::Frame { frame, .. } => frame.schema.metadata().get(key).map(String::as_str),
            _ => None,
        }
    }

    /// Set if the rows look like lists of items, and not like a table.
    pub fn row_per(&self) -> Option<RowPer> {
        if let Body::Delimited { layout, .. } = &self.body { layout.row_per } else { None }
    }

    /// How many columns the file itself has.
    pub fn own_columns(&self) -> usize {
        self.flat_columns() - self.partition_values.len()
    }

    /// How many columns there are before the nested ones.
    pub fn flat_columns(&self) -> usize {
        self.names.len() - self.paths.len()
    }

    /// `None` for a column that is not nested.
    pub fn path(&self, column: usize) -> Option<&NestedPath> {
        self.paths.get(column.checked_sub(self.flat_columns())?)
    }

    pub fn paths(&self) -> &[NestedPath] {
        &self.paths
    }

    /// Adds a column for each path that lies in one of the file's own.
    pub fn add_paths(&mut self, paths: &[NestedPath]) {
        for path in paths {
            if self.names[..self.own_columns()].contains(&path.column) {
                self.names.push(path.name());
                self.paths.push(path.clone());
            }
        }
    }

    /// Some early rows of every column, which are still to be read afterwards. The nested values in them are added as
    /// columns, where an array gives its first member. What cannot be read is left for [`read`](Self::read) to report.
    pub fn explore(&mut self) -> Chunk {
        let sample = self.sample();
        let paths = nested::find_paths(&sample, self.own_columns());
        if paths.is_empty() {
            return sample;
        }
        self.add_paths(&paths);
        let mut sample = self.sample();
        nested::add_first(&mut sample, &self.nested_columns(0..self.names.len()));
        sample
    }

    fn sample(&self) -> Chunk {
        let origin = Arc::new(Origin { is_lenient: true, ..self.origin((0..self.own_columns()).collect()) });
        let first = |parts: Result<Parts>| parts.ok()?.next()?.ok()?().ok();
        let sample = match &self.body {
            Body::Delimited { start, is_cut, layout, .. } => {
                first(delimited::sample(start, *is_cut, layout, origin.clone()))
            }
            Body::JsonLines { sample, .. } => json_lines::sample(sample, origin.clone()).ok(),
            Body::Parquet(reader) => first(reader.sample(origin.clone())),
            Body::Frame { frame, .. } => first(Ok(frame.sample(origin.clone()))),
        };
        let mut sample = sample.unwrap_or_else(|| Chunk::new(0, origin, RowPositions::Rows { before: 0 }));
        sample.rows = sample.rows.min(SAMPLE_ROWS);
        fill_partitions(&mut sample, self.own_columns(), &self.partition_values);
        sample
    }

    fn origin(&self, wanted: Vec<usize>) -> Origin {
        Origin {
            file: self.file.clone(),
            names: self.names.clone(),
            wanted,
            keeps_written: self.keeps_written,
            needs_all: self.needs_all || self.keeps_written,
            is_lenient: false,
            line_name: if let Body::JsonLines { line_name, .. } = self.body { line_name } else { "line" },
        }
    }

    fn nested_columns(&self, columns: impl Iterator<Item = usize>) -> Vec<NestedColumn> {
        let nested = |at: usize| {
            let path = self.path(at)?.clone();
            Some(NestedColumn { at, source: self.names.iter().position(|name| *name == path.column)?, path })
        };
        columns.filter_map(nested).collect()
    }

    /// Reads the `wanted` columns, and hands over a few chunks at a time in the order of the file.
    pub fn read(self, wanted: &[usize], take: impl FnMut(Vec<Chunk>) -> Result<()> + Send) -> Result<()> {
        self.read_start(wanted, None, take).map(drop)
    }

    /// Like [`read`](Self::read), but stops soon after `most_rows`. Says whether it reached the end.
    pub fn read_start(
        self,
        wanted: &[usize],
        most_rows: Option<usize>,
        mut take: impl FnMut(Vec<Chunk>) -> Result<()> + Send,
    ) -> Result<bool> {
        let own_columns = self.own_columns();
        let nested = self.nested_columns(wanted.iter().copied());
        let mut arrays: Vec<_> = nested.iter().filter_map(|column| Some(column.path.array()?.join("."))).collect();
        arrays.dedup();
        if let [first, second, ..] = &arrays[..] {
            let problem =
                format!("has the wanted columns in two arrays, {first} and {second}, and only one can be unnested");
            return Err(Error::table(&self.file, problem));
        }
        let sources = nested.iter().map(|column| column.source);
        let mut own: Vec<usize> =
            wanted.iter().copied().chain(sources).filter(|&column| column < own_columns).collect();
        own.sort_unstable();
        own.dedup();
        let origin = Arc::new(self.origin(own));
        let mut parts = match self.body {
            Body::Delimited { stream, layout, .. } => delimited::parts(stream, layout, origin)?,
            Body::JsonLines { stream, .. } => json_lines::parts(stream, origin),
            Body::Parquet(reader) => reader.parts(origin)?,
            Body::Frame { frame, progress } => frame.parts(origin, progress),
        };
        let finish = |part: Part| {
            let mut chunk = part()?;
            fill_partitions(&mut chunk, own_columns, &self.partition_values);
            if self.keeps_written {
                chunk.written.extend(self.partition_values.iter().map(|value| Written::constant(value, chunk.rows)));
            }
            nested::unnest(&mut chunk, &nested);
            Ok(chunk)
        };
        if let Some(mut left) = most_rows {
            for part in parts {
                if left == 0 {
                    return Ok(false);
                }
                let chunk = finish(part?)?;
                left = left.saturating_sub(chunk.rows);
                take(vec![chunk])?;
            }
            return Ok(true);
        }
        let mut next_wave = || parts.by_ref().take(4 * rayon::current_num_threads().min(8)).collect::<Result<Vec<_>>>();
        let mut wave = next_wave()?;
        while !wave.is_empty() {
            // Collected before any error is raised, so that the one reported is the first in the file.
            let process =
                || take(wave.into_par_iter().map(finish).collect::<Vec<_>>().into_iter().collect::<Result<_>>()?);
            let (taken, next) = rayon::join(process, &mut next_wave);
            wave = taken.and(next)?;
        }
        Ok(true)
    }
}

fn fill_partitions(chunk: &mut Chunk, own_columns: usize, values: &[String]) {
    for (slot, value) in chunk.columns[own_columns..].iter_mut().zip(values) {
        *slot = Cells::Constant(value.clone());
    }
}
