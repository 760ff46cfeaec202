//! Reads delimited text, JSON Lines and Parquet as one kind of thing: named columns of cells, a chunk at a time.

mod blocks;
mod chunk;
mod columnar;
mod datum;
mod delimited;
mod extension_types;
mod inference;
mod json_lines;
mod layout;
mod missing;
mod numbers;
mod origin;
mod records;
pub mod sink;
mod sources;
pub mod spreadsheet;
mod text;
mod times;
mod written;

use std::io::Seek;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use rayon::prelude::*;

pub use chunk::{Cell, Chunk};
pub use inference::{TypeInference, bracketed_list};
pub use layout::Hints;
pub use missing::{Among, is_missing};
pub use numbers::NOT_A_NUMBER;
pub(crate) use sources::{FAILED_ENDING, RECORD_ENDING, is_data_path};
pub use sources::{Source, sources};
pub use times::{SERIAL_DAYS, TimeReader};
pub use written::{ColumnType, Spelling, Written};

use crate::error::{Context, Error, Result};
use blocks::{Stream, peek};
use chunk::{Cells, Part};
use origin::Origin;

/// Enough for a title, a header and a fair number of rows.
const SAMPLE_BYTES: u64 = 256 << 10;

enum Body {
    Delimited(Stream, layout::Layout),
    JsonLines(Stream),
    Parquet(Box<columnar::Reader>),
}

pub struct Table {
    pub file: String,
    /// Columns with no header are called `column_1`, `column_2` and so on.
    pub names: Vec<String>,
    pub has_header: bool,
    /// Set this for chunks to carry their cells as the file has them, too.
    pub keeps_written: bool,
    /// Set this for a JSON key that is not among `names` to be an error.
    pub needs_all: bool,
    /// The values of the last columns, which come from folders such as `day=2026-03-04`.
    partition_values: Vec<String>,
    body: Body,
}

impl Table {
    /// `None` for a file with nothing in it. Bytes are added to `progress` as they are read.
    pub fn open(source: &Source, hints: &Hints, progress: &Arc<AtomicU64>) -> Result<Option<Self>> {
        let file = source.name();
        let (mut start, mut stream) = peek(source.open(progress)?, 4).doing("read", &file)?;
        let is_packed = start.starts_with(&[0x1f, 0x8b]);
        if is_packed {
            (start, stream) = peek(flate2::bufread::MultiGzDecoder::new(stream), 4).doing("read", &file)?;
        }
        let (mut names, has_header, body) = match &start[..] {
            b"PAR1" => {
                let seekable = match source.regular_file().filter(|_| !is_packed) {
                    Some(path) => std::fs::File::open(path),
                    None => spool(stream),
                };
                let reader =
                    columnar::Reader::open(seekable.doing("read", &file)?, progress.clone()).doing("read", &file)?;
                (reader.names(), true, Body::Parquet(Box::new(reader)))
            }
            b"PK\x03\x04" | b"\xd0\xcf\x11\xe0" => {
                return Err(Error::table(&file, "is a workbook or a zip archive; save or unpack it as CSV"));
            }
            _ => {
                let decoder =
                    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(stream);
                let (sample, stream) = peek(decoder, SAMPLE_BYTES).doing("read", &file)?;
                match sample.trim_ascii_start() {
                    [] => return Ok(None),
                    text if text[..text.len().min(1024)].contains(&0) => {
                        return Err(Error::table(&file, "is not UTF-8 text, gzip or Parquet"));
                    }
                    text if json_lines::is_array(text) => {
                        return Err(Error::table(
                            &file,
                            "is one JSON array; write one object a line, as `jq -c '.[]'` does",
                        ));
                    }
                    text if json_lines::is_lines(text) => {
                        let (names, stream) = json_lines::names(stream).doing("read", &file)?;
                        (names, true, Body::JsonLines(stream))
                    }
                    _ => {
                        let Some(layout) = layout::Layout::find(&sample, sample.len() as u64 == SAMPLE_BYTES, hints)
                        else {
                            return Ok(None);
                        };
                        (layout.names(), layout.header.is_some(), Body::Delimited(stream, layout))
                    }
                }
            }
        };
        let partitions = source.partitions.iter().filter(|(name, _)| !names.contains(name));
        let (partition_names, partition_values): (Vec<_>, _) = partitions.cloned().unzip();
        names.extend(partition_names);
        Ok(Some(Self { file, names, has_header, keeps_written: false, needs_all: false, partition_values, body }))
    }

    /// Empty unless the format types its columns.
    pub fn native_fields(&self) -> &[arrow_schema::FieldRef] {
        if let Body::Parquet(reader) = &self.body { reader.fields() } else { &[] }
    }

    /// A value of a Parquet file's own metadata.
    pub fn metadata(&self, key: &str) -> Option<&str> {
        if let Body::Parquet(reader) = &self.body { reader.metadata(key) } else { None }
    }

    /// How many columns the file itself has.
    pub fn own_columns(&self) -> usize {
        self.names.len() - self.partition_values.len()
    }

    /// Reads the `wanted` columns, and hands over a few chunks at a time in the order of the file.
    pub fn read(self, wanted: &[usize], mut take: impl FnMut(Vec<Chunk>) -> Result<()> + Send) -> Result<()> {
        let own_columns = self.own_columns();
        let mut own: Vec<usize> = wanted.iter().copied().filter(|&column| column < own_columns).collect();
        own.sort_unstable();
        own.dedup();
        let origin = Arc::new(Origin {
            file: self.file,
            names: self.names,
            wanted: own,
            keeps_written: self.keeps_written,
            needs_all: self.needs_all || self.keeps_written,
        });
        let mut parts = match self.body {
            Body::Delimited(stream, layout) => delimited::parts(stream, layout, origin)?,
            Body::JsonLines(stream) => json_lines::parts(stream, origin),
            Body::Parquet(reader) => reader.parts(origin)?,
        };
        let finish = |part: Part| {
            let mut chunk = part()?;
            for (slot, value) in chunk.columns[own_columns..].iter_mut().zip(&self.partition_values) {
                *slot = Cells::Constant(value.clone());
            }
            if self.keeps_written {
                chunk.written.extend(self.partition_values.iter().map(|value| Written::constant(value, chunk.rows)));
            }
            Ok(chunk)
        };
        let mut next_wave = || parts.by_ref().take(4 * rayon::current_num_threads().min(8)).collect::<Result<Vec<_>>>();
        let mut wave = next_wave()?;
        while !wave.is_empty() {
            // Collected before any error is raised, so that the one reported is the first in the file.
            let process =
                || take(wave.into_par_iter().map(finish).collect::<Vec<_>>().into_iter().collect::<Result<_>>()?);
            let (taken, next) = rayon::join(process, &mut next_wave);
            wave = taken.and(next)?;
        }
        Ok(())
    }
}

/// Parquet is read from its end, which a pipe does not allow.
fn spool(mut stream: Stream) -> std::io::Result<std::fs::File> {
    let mut file = tempfile::tempfile()?;
    std::io::copy(&mut stream, &mut file)?;
    file.rewind()?;
    Ok(file)
}
