//! `enrich`, into a file as on the command line, or into memory.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use alsike::commands::enrich::{Args, Watcher};
use alsike_enrich::Run;
use alsike_tables::table;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::encoders;
use crate::errors::guarded;
use crate::flags::{Parsed, parse};
use crate::frame::Frame;
use crate::task::{self, Task};
use crate::threads;

/// A row, a column and a reason.
type Failure = (usize, String, String);

impl Watcher for Task {
    fn say(&self, text: &str) {
        Task::say(self, text);
    }

    fn watch<T>(&self, run: &Arc<Run>, steps: u64, work: impl FnOnce(&AtomicU64) -> T) -> T {
        let done = Arc::<AtomicU64>::default();
        let run = run.clone();
        self.on_cancel(move || run.stop());
        self.follow("Enriching", done.clone(), Some(steps));
        let result = work(&done);
        self.commit();
        result
    }
}

/// Writes the file `out`, and gives what it said. A dry run writes nothing, and gives its estimate.
#[pyfunction]
pub fn enrich_file(
    table: Bound<PyAny>,
    options: &Bound<PyDict>,
    dry_run: bool,
    show: Option<&Bound<PyAny>>,
) -> PyResult<String> {
    guarded(|| {
        let Parsed { args, frames } = parse::<Args>(("table", &[table]), options, dry_run.then_some("--dry-run"))?;
        task::run(options.py(), threads::own(None)?, show, move |task| {
            let _frames = frames;
            Ok(args.write_file(task)?.unwrap_or_else(|| task.said()))
        })
    })
}

/// The added columns, and the cells of them that failed.
#[pyfunction]
pub fn enrich_frame(
    table: Bound<PyAny>,
    options: &Bound<PyDict>,
    show: Option<&Bound<PyAny>>,
) -> PyResult<(Frame, Vec<Failure>)> {
    guarded(|| {
        // The flag only frees the parser from asking for `out`.
        let Parsed { args, frames } = parse::<Args>(("table", &[table]), options, Some("--dry-run"))?;
        task::run(options.py(), threads::own(None)?, show, move |task| {
            let _frames = frames;
            let (blocks, record) = args.fill_in_memory(task)?;
            let mut added = table::Frame { schema: blocks[0].columns.schema(), batches: Vec::new() };
            let mut failures = Vec::new();
            for block in blocks {
                failures.extend(block.failures.into_iter().map(|it| (added.rows() + it.row, it.column, it.reason)));
                added.batches.push(block.columns);
            }
            encoders::remember(&added, &record);
            Ok((Frame(added), failures))
        })
    })
}
