//! Writes the rows with their added columns, and those that failed into a file of their own.

use std::fs::File;
use std::io::{BufReader, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray, new_null_array};
use arrow_ipc::reader::StreamReader;
use arrow_schema::{ArrowError, DataType, Field, Schema};

use super::record::{self, RECORD_KEY, with_ending};
use super::{ColumnRecord, Layout, SCRATCH, SpooledTable, rewound};
use crate::durable::PendingFile;
use crate::error::{Context, Result};
use crate::table::sink::{Format, Sink};
use crate::table::spreadsheet::guarded;
use crate::table::{ColumnType, FAILED_ENDING, Spelling, Written};

type Columns = Vec<(Field, ArrayRef)>;
type Arrow<T> = std::result::Result<T, ArrowError>;

pub fn usual_failed_path(out: &Path) -> PathBuf {
    with_ending(out, FAILED_ENDING)
}

struct Output {
    path: PathBuf,
    format: Format,
    sink: Sink,
}

impl Output {
    fn create(path: &Path, rows: &SpooledTable, added: &RecordBatch) -> Result<Self> {
        let format = Format::of(path)?;
        crate::outputs::check_table(path, std::slice::from_ref(&rows.input), &|source, table| {
            let is_enriched = record::of(source, table).is_ok_and(|record| !record.is_empty());
            is_enriched || table.names.iter().any(|name| name == "failed_reason")
        })?;
        let added = added.schema_ref().fields().iter().map(|field| field.as_ref().clone());
        let schema = Schema::new(rows.columns.iter().map(ColumnType::field).chain(added).collect::<Vec<_>>());
        Ok(Self { path: path.into(), format, sink: Sink::create(Some(path), format, schema.into())? })
    }

    fn write(&mut self, own: Columns, added: &RecordBatch) -> Result<()> {
        let convert = |(field, array): (&Arc<Field>, &ArrayRef)| {
            let written = Written { spelling: Spelling::Native(field.clone()), array: array.clone() };
            let mut column = ColumnType::new(field.name().clone(), false, false);
            column.observe(&written);
            written.convert(&column, self.format)
        };
        let added = added.schema_ref().fields().iter().zip(added.columns()).map(convert);
        let columns = own.into_iter().map(Ok).chain(added).collect::<Arrow<(Vec<_>, Vec<_>)>>();
        let batch = columns.and_then(|(fields, arrays)| RecordBatch::try_new(Schema::new(fields).into(), arrays));
        self.sink.write(batch.and_then(|batch| self.format.encode(batch)).doing("write", &self.path)?)
    }
}

pub struct RowWriter {
    rows: SpooledTable,
    blocks: BufReader<File>,
    layouts: std::vec::IntoIter<Layout>,
    written: usize,
    has_failures: bool,
    out: Output,
    failed: Output,
}

impl RowWriter {
    /// `added` shows the added columns. Neither file changes before [`finish`](Self::finish).
    pub fn create(mut rows: SpooledTable, added: &RecordBatch, out: &Path, failed: &Path) -> Result<Self> {
        let writer = Self {
            out: Output::create(out, &rows, added)?,
            failed: Output::create(failed, &rows, &failure_columns(0, "", "").doing("write", failed)?)?,
            blocks: rewound(&mut rows.blocks)?,
            layouts: std::mem::take(&mut rows.layouts).into_iter(),
            written: 0,
            has_failures: false,
            rows,
        };
        // Some types do not fit some formats, which must not come out only after the work is done.
        if let Some(layout) = writer.layouts.as_slice().first() {
            let mut blocks = BufReader::new(writer.blocks.get_ref());
            let own = next_block(&mut blocks).and_then(|block| writer.converted(&block, layout, writer.out.format));
            let batch = own.and_then(|own| RecordBatch::try_from_iter(own.into_iter().map(|(_, array)| ("", array))));
            batch.and_then(|batch| writer.out.format.encode(batch)).doing("write", out)?;
            std::io::Seek::rewind(&mut blocks).doing("read", SCRATCH)?;
        }
        Ok(writer)
    }

    /// The next block of [`SpooledTable::texts`]. A failure is a row of that block, a column's name and a reason.
    pub fn write<'a>(
        &mut self,
        added: &RecordBatch,
        failures: impl Iterator<Item = (usize, &'a str, &'a str)>,
    ) -> Result<()> {
        let layout = self.layouts.next().ok_or("it has no more rows").doing("read", SCRATCH)?;
        let block = next_block(&mut self.blocks).doing("read", SCRATCH)?;
        self.out.write(self.converted(&block, &layout, self.out.format).doing("write", &self.out.path)?, added)?;
        for (row, column, reason) in failures {
            let own = self.converted(&block.slice(row, 1), &layout, self.failed.format);
            let both = own.and_then(|own| Ok((own, failure_columns(self.written + row + 1, column, reason)?)));
            let (own, added) = both.doing("write", &self.failed.path)?;
            self.failed.write(own, &added)?;
            self.has_failures = true;
        }
        self.written += block.num_rows();
        Ok(())
    }

    fn converted(&self, block: &RecordBatch, layout: &Layout, format: Format) -> Arrow<Columns> {
        let convert = |(place, column): (usize, &ColumnType)| {
            let field = column.field();
            let (spelling, array) = match layout.iter().position(|(known, _)| *known == place) {
                Some(at) => (layout[at].1.clone(), block.column(at).clone()),
                None => (Spelling::Native(field.clone().into()), new_null_array(field.data_type(), block.num_rows())),
            };
            let is_copied_text = matches!((&spelling, format), (Spelling::Delimited(_), Format::Csv))
                && *field.data_type() == DataType::Utf8;
            Written { spelling, array: if is_copied_text { guarded(&array) } else { array } }.convert(column, format)
        };
        self.rows.columns.iter().enumerate().map(convert).collect()
    }

    /// `added` joins the record that the table came with. With no failures, no file of them is left.
    pub fn finish(mut self, added: ColumnRecord) -> Result<()> {
        if self.written != self.rows.count {
            return Err("rows are missing").doing("read", SCRATCH);
        }
        self.rows.record.extend(added);
        let record = format!("{:#}\n", serde_json::Value::from(self.rows.record));
        if !self.out.sink.annotate(RECORD_KEY, &record) {
            PendingFile::create(&record::record_beside(&self.out.path))?.commit_with(record.as_bytes())?;
        }
        if self.has_failures {
            self.failed.sink.finish()?;
        } else if let Err(error) = std::fs::remove_file(&self.failed.path)
            && error.kind() != ErrorKind::NotFound
        {
            return Err(error).doing("remove", &self.failed.path);
        }
        self.out.sink.finish()
    }
}

fn next_block(blocks: impl std::io::Read) -> Arrow<RecordBatch> {
    let batches = StreamReader::try_new(blocks, None)?.collect::<Arrow<Vec<_>>>()?;
    batches.into_iter().next().ok_or_else(|| ArrowError::IpcError("a block is missing".into()))
}

fn failure_columns(row: usize, column: &str, reason: &str) -> Arrow<RecordBatch> {
    RecordBatch::try_from_iter_with_nullable([
        ("failed_row", Arc::new(Int64Array::from(vec![row as i64])) as ArrayRef, true),
        ("failed_column", Arc::new(StringArray::from(vec![column])), true),
        ("failed_reason", Arc::new(StringArray::from(vec![reason])), true),
    ])
}
