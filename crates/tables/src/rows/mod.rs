//! Copies a table of any format into a file, with columns added.
//!
//! The table is first read whole into temporary files. So a fault in it shows before any work is paid for, a pipe is
//! read once, and each column's type is known before the first row is written.

mod objects;
mod record;
mod texts;
mod writer;

use std::fs::File;
use std::io::{BufReader, BufWriter, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_ipc::writer::StreamWriter;

use crate::error::{Cause, Context, Error, Result};
use crate::names;
use crate::table::{Chunk, ColumnType, Hints, Spelling, Table, TextOptions, sources};
pub use objects::open_object;
pub use record::of as record_of;
pub use record::{ColumnRecord, record_beside, with_record};
pub use texts::FrameTexts;
pub use writer::{RowWriter, usual_failed_path};

const BLOCK_ROWS: usize = 1024;
const SCRATCH: &str = "a temporary copy of the table";

/// For each column of a block: its place in the whole table, and how its cells are spelled.
type Layout = Arc<Vec<(usize, Spelling)>>;

pub struct SpooledTable {
    pub count: usize,
    /// The model behind each column that an earlier run added.
    pub record: ColumnRecord,
    /// What was read.
    input: PathBuf,
    columns: Vec<ColumnType>,
    layouts: Vec<Layout>,
    /// An Arrow stream for each block.
    blocks: BufWriter<File>,
    /// A JSON list for each block.
    texts: BufWriter<File>,
}

impl SpooledTable {
    /// Reads up to `limit` rows of a file, a folder, either on S3, or `-`.
    pub fn read(path: &Path, fields: &[String], limit: Option<usize>, options: TextOptions) -> Result<Self> {
        let scratch = || tempfile::tempfile().map(BufWriter::new).doing("write", SCRATCH);
        let mut rows = Self {
            count: 0,
            record: ColumnRecord::new(),
            input: path.into(),
            columns: Vec::new(),
            layouts: Vec::new(),
            blocks: scratch()?,
            texts: scratch()?,
        };
        let usual =
            ["id", "title", "name", "price", "description"].into_iter().chain(fields.iter().map(String::as_str));
        let hints = Hints { header_words: names::header_words(&[names::ITEM], usual), several_columns: false };
        let sources = sources(&[path.into()])?;
        for source in &sources {
            if limit != Some(rows.count)
                && let Some(table) = Table::open_with(source, &hints, options, &Arc::default())?
            {
                rows.record.extend(record::of(source, &table)?);
                rows.add_table(table, fields, limit.unwrap_or(usize::MAX))?;
            }
        }
        texts::check_fields(path, &Vec::from_iter(rows.names().map(String::from)), fields)?;
        Ok(rows)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.name.as_str())
    }

    fn add_table(&mut self, mut table: Table, fields: &[String], limit: usize) -> Result<()> {
        names::check_distinct(&table.file, &table.names)?;
        let places: Vec<usize> =
            table.names.iter().enumerate().map(|(at, name)| self.place(name, at == 0 && !table.has_header)).collect();
        let fields: Vec<_> = fields.iter().map(|field| names::named(&table.names, field)).collect();
        // A file with no rows has types too.
        places.iter().zip(table.native_fields()).for_each(|(&place, field)| self.columns[place].observe_field(field));
        table.keeps_written = true;
        let read = table.read(&Vec::from_iter(0..places.len()), |chunks| {
            chunks
                .iter()
                .try_for_each(|chunk| self.add_chunk(chunk, &places, &fields, limit))
                .doing("write", SCRATCH)?;
            if self.count == limit { Err(Error::table("", "has given enough rows")) } else { Ok(()) }
        });
        if self.count == limit { Ok(()) } else { read }
    }

    fn place(&mut self, name: &str, is_first_unnamed: bool) -> usize {
        self.columns.iter().position(|column| column.name == name).unwrap_or_else(|| {
            let is_id = [names::ITEM, names::USER, &["id"]].concat().iter().any(|tier| names::is_among(name, tier));
            let is_embedding = self.record.get(name).is_some_and(|spec| spec["kind"] == "embedding");
            self.columns.push(ColumnType::new(name.into(), is_id || is_first_unnamed, is_embedding));
            self.columns.len() - 1
        })
    }

    fn add_chunk(
        &mut self,
        chunk: &Chunk,
        places: &[usize],
        fields: &[Option<usize>],
        limit: usize,
    ) -> std::result::Result<(), Cause> {
        let mut layout: Layout =
            Arc::new(places.iter().copied().zip(chunk.written.iter().map(|it| it.spelling.clone())).collect());
        if let Some(same) = self.layouts.last().filter(|last| **last == layout) {
            layout = same.clone();
        }
        places.iter().zip(&chunk.written).for_each(|(&place, written)| self.columns[place].observe(written));
        let whole =
            RecordBatch::try_from_iter_with_nullable(chunk.written.iter().map(|it| ("", it.array.clone(), true)))?;
        let wanted = chunk.rows.min(limit - self.count);
        for start in (0..wanted).step_by(BLOCK_ROWS) {
            let rows = start..wanted.min(start + BLOCK_ROWS);
            let mut stream = StreamWriter::try_new(&mut self.blocks, &whole.schema())?;
            stream.write(&whole.slice(start, rows.len()))?;
            stream.finish()?;
            serde_json::to_writer(&mut self.texts, &texts::block(chunk, rows, fields))?;
            self.layouts.push(layout.clone());
        }
        self.count += wanted;
        Ok(())
    }

    /// Block by block, for each field that was asked for, its text in each row. Call it once.
    pub fn texts(&mut self) -> Result<impl Iterator<Item = Vec<Vec<String>>> + Send + use<>> {
        // If this ends early, the writer finds rows missing.
        Ok(serde_json::Deserializer::from_reader(rewound(&mut self.texts)?).into_iter().map_while(|block| block.ok()))
    }
}

fn rewound(scratch: &mut BufWriter<File>) -> Result<BufReader<File>> {
    scratch.rewind().and_then(|()| scratch.get_ref().try_clone()).map(BufReader::new).doing("read", SCRATCH)
}
