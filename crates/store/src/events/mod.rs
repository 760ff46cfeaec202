//! Reads event logs.

pub mod basket_id;
mod batch;
mod collector;
mod condition;
mod doubts;
pub mod event_id;
mod options;
mod reading;
mod roles;
mod tally;
pub mod types;
pub mod words;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use alsike_engine::events::EventLog;
use alsike_tables::error::{Error, Result};
use alsike_tables::table::{NestedPath, Source, Table};

pub use doubts::Evidence;
pub use options::{ColumnNames, Judgement, ReadFlags, ReadOptions};
pub use reading::{IdTypes, Reading, Remarks, ShownEvent};
pub use roles::EXPORT_COLUMNS;
pub use tally::Tally;

use collector::Collector;
use roles::Roles;

pub const MAX_EVENT_TYPES: usize = 255;
/// In a log that was just read, the user of the lines that have a basket and no user.
pub const NOBODY: &str = "";

/// Bytes are added to `progress` as they are read.
pub fn read(sources: &[Source], options: &ReadOptions, progress: &Arc<AtomicU64>) -> Result<(EventLog, Reading)> {
    let mut start = read_start(sources, options, None, progress)?;
    start.check(sources, options)?;
    start.reading.tally.fill_unset(&mut start.log);
    Ok((start.log, start.reading))
}

/// Like [`read`], for a part of a log, which may have no events. What the [`Tally`] of all parts says is left to do.
pub fn read_part(sources: &[Source], options: &ReadOptions, progress: &Arc<AtomicU64>) -> Result<(EventLog, Reading)> {
    read_start(sources, options, None, progress).map(|start| (start.log, start.reading))
}

/// The first events of a log, not yet checked.
pub struct Start {
    pub log: EventLog,
    pub reading: Reading,
    pub is_whole: bool,
}

impl Start {
    /// Fails if a whole log like this one would.
    pub fn check(&self, sources: &[Source], options: &ReadOptions) -> Result<()> {
        let Self { log: EventLog { users, items, meaning, .. }, reading, .. } = self;
        let input = if let [only] = sources { only.name() } else { "the input".into() };
        let user_count = users.len() - usize::from(users.find(NOBODY).is_some());
        Evidence { reading, meaning, users, items, user_count, options }.check(&input)?;
        reading.require_events(&input)
    }
}

/// Stops soon after `most_rows`.
pub fn read_start(
    sources: &[Source],
    options: &ReadOptions,
    most_rows: Option<usize>,
    progress: &Arc<AtomicU64>,
) -> Result<Start> {
    let hints = roles::hints(&options.flags.columns);
    let mut log = Collector::new(options);
    let mut earlier: Option<Shape> = None;
    let mut is_whole = true;
    for source in sources {
        let rows_left = most_rows.map(|most| most.saturating_sub(log.reading.rows));
        if rows_left == Some(0) {
            is_whole = false;
            break;
        }
        let Some(mut table) = Table::open_with(source, &hints, options.flags.text_options(), progress)? else {
            continue;
        };
        let shape = Shape::of(&mut table, earlier.take(), options)?;
        let Shape { roles, has_header, .. } = &*earlier.insert(shape);
        if roles.judgement.values.is_some_and(|values| *log.values.get_or_insert(values) != values) {
            return Err(Error::table(
                &table.file,
                "and an earlier file differ: only one has ratings; pass --values counts or --value-column none",
            ));
        }
        if log.reading.files == 0 || log.reading.columns.live.is_some() && roles.live.is_none() {
            roles.describe(&table, &mut log.reading);
            log.reading.id_types = source.frame().and_then(|_| IdTypes::of(&table, [roles.user, roles.item]));
        }
        log.reading.files += 1;
        let start = log.len();
        let read = table.read_start(&roles.wanted(), rows_left, |chunks| log.add(&chunks, roles, options));
        is_whole = read.map_err(|error| if *has_header { error } else { with_no_header(error) })?;
        if roles.order.is_none() {
            log.end_file(start);
        }
    }
    let (log, reading) = log.finish(is_whole, options)?;
    Ok(Start { log, reading, is_whole })
}

/// How a log that starts like `source` would be read. The reading has its columns and remarks, and counts nothing.
pub fn judge(source: &Source, options: &ReadOptions) -> Result<(Reading, Judgement)> {
    let hints = roles::hints(&options.flags.columns);
    let table = Table::open_with(source, &hints, options.flags.text_options(), &Arc::default())?;
    let mut table = table.ok_or_else(|| Error::table(&source.name(), "is empty"))?;
    let roles = Roles::find(&mut table, options)?;
    let mut reading = Reading::default();
    roles.describe(&table, &mut reading);
    Ok((reading, roles.judgement))
}

/// The columns of a file, and their roles.
struct Shape {
    names: Vec<String>,
    has_header: bool,
    paths: Vec<NestedPath>,
    roles: Roles,
}

impl Shape {
    /// A file with the columns of the one before is read as that was, whatever its own first rows hold.
    fn of(table: &mut Table, earlier: Option<Self>, options: &ReadOptions) -> Result<Self> {
        if let Some(earlier) = earlier {
            // A file that was cut into pieces has its header in the first alone.
            let is_piece = !table.has_header && earlier.names.len() == table.names.len();
            if is_piece || earlier.names == table.names {
                (table.names, table.has_header) = (earlier.names.clone(), earlier.has_header);
                table.add_paths(&earlier.paths);
                return Ok(earlier);
            }
        }
        let names = table.names.clone();
        let roles = Roles::find(table, options)?;
        Ok(Self { names, has_header: table.has_header, paths: table.paths().into(), roles })
    }
}

fn with_no_header(mut error: Error) -> Error {
    if let Error::Cell { problem, .. } = &mut error {
        *problem += " (the file has no header; flags such as --value-column take a column's number, or none)";
    }
    error
}
