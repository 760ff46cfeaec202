//! Fills columns for a stream of rows, in their order and in bounded memory.
//!
//! Each column is a stage with its own threads. Rows wait in a window with only the key of their input, and answers
//! reach them through the cache, so a slow request holds up no other.

mod batcher;
mod cells;
mod estimate;
mod stage;

use std::path::PathBuf;
use std::sync::atomic::AtomicU64;

use arrow_array::{ArrayRef, RecordBatch};
use serde_json::{Map, Value};

use crate::cache::Cache;
use crate::column::Enricher;
use crate::config::ColumnList;
use crate::control::Control;
use crate::error::Error;
use crate::spec::{ColumnKind, Spec};
use crate::usage;
use batcher::PendingRows;
use stage::ColumnRun;
pub use stage::Summary;

pub struct RunOptions {
    pub cache: PathBuf,
    pub max_cost: Option<f64>,
    /// How many processes share the rate limits and the budget.
    pub share: usize,
}

/// Some rows of the table: for each of [`ColumnList::fields`], its text in each row.
pub type FieldTexts = Vec<Vec<String>>;

pub struct Enriched {
    pub columns: RecordBatch,
    pub failures: Vec<FailedRow>,
}

pub struct FailedRow {
    /// Counted within its own [`FieldTexts`].
    pub row: usize,
    pub column: String,
    pub reason: String,
}

pub struct Run {
    stages: Vec<ColumnRun>,
    fields: Vec<String>,
    control: Control,
}

impl Run {
    pub fn new(config: &ColumnList, options: RunOptions) -> Result<Self, Error> {
        let stage = |spec: &Spec| {
            let unbounded = (spec.kind() == ColumnKind::Prompt && spec.max_tokens.is_none()).then_some("max_tokens");
            if let Some(setting) = usage::missing_price(spec).or(unbounded).filter(|_| options.max_cost.is_some()) {
                return Err(spec.error(format!("--max-cost needs its {setting}")));
            }
            let column = Enricher::open(spec.clone(), options.share)?;
            let cache = Cache::open(&options.cache, column.identity)?;
            Ok(ColumnRun::new(column, cache, config.output_folder.clone()))
        };
        Ok(Self {
            stages: config.columns.iter().map(stage).collect::<Result<_, _>>()?,
            fields: config.fields().into(),
            control: Control::new(options.max_cost.map(|cost| cost / options.share as f64)),
        })
    }

    pub fn check_keys(&self) -> Result<(), Error> {
        self.stages.iter().try_for_each(|stage| stage.column.check_access())
    }

    /// How far `progress` counts for each row.
    pub fn steps_a_row(&self) -> u64 {
        self.stages.len() as u64
    }

    /// The added columns, with no rows.
    pub fn empty(&self) -> RecordBatch {
        batch(self.stages.iter().flat_map(|stage| cells::arrays(&stage.column.spec, &[])))
    }

    /// Hands `take` every block of `source`, in order, unless the run has to stop.
    pub fn fill<E: From<Error>>(
        &self,
        source: impl Iterator<Item = FieldTexts> + Send,
        progress: &AtomicU64,
        mut take: impl FnMut(Enriched) -> Result<(), E>,
    ) -> Result<(), E> {
        let taken = std::thread::scope(|scope| {
            let mut blocks: Box<dyn Iterator<Item = _> + Send> = Box::new(source.map(|rows| self.block(rows)));
            for at in 0..self.stages.len() {
                blocks = Box::new(batcher::start(scope, &self.stages[..=at], &self.control, progress, blocks));
            }
            let taken = blocks.try_for_each(|block| match self.enriched(block)? {
                _ if self.control.is_stopped() => Ok(()),
                enriched => take(enriched),
            });
            self.control.stop(None);
            taken
        });
        self.control.outcome()?;
        taken
    }

    /// Makes a [`fill`](Self::fill) on another thread end early. The answers so far stay cached.
    pub fn stop(&self) {
        self.control.stop(None);
    }

    /// Fails if a column has failed rows and not one value.
    pub fn check_some_row_worked(&self) -> Result<(), Error> {
        self.stages.iter().try_for_each(ColumnRun::check_some_row_worked)
    }

    /// What a run would send, worked out without calling any model.
    pub fn estimate(&self, source: impl Iterator<Item = FieldTexts>) -> Result<Vec<Summary>, Error> {
        estimate::summaries(&self.stages, source.map(|rows| self.block(rows)))
    }

    pub fn summaries(&self) -> Vec<Summary> {
        self.stages.iter().map(|stage| stage.summary(stage.column.used())).collect()
    }

    /// The spec behind each added column, by name.
    pub fn record(&self) -> Map<String, Value> {
        let entries = |stage: &ColumnRun| {
            let mut spec = Spec { width: stage.width.get().copied(), ..stage.column.spec.clone() };
            spec.extra.retain(|name, _| !is_secret(name));
            spec.outputs().into_iter().map(move |name| (name, spec.record().into()))
        };
        self.stages.iter().flat_map(entries).collect()
    }

    fn block(&self, fields: FieldTexts) -> PendingRows {
        let rows = fields.first().map_or(0, Vec::len);
        let texts = fields.into_iter().map(|cells| cells.into_iter().map(Some).collect());
        PendingRows { rows, texts: self.fields.iter().cloned().zip(texts).collect(), tickets: Vec::new() }
    }

    fn enriched(&self, block: PendingRows) -> Result<Enriched, Error> {
        let mut columns = Vec::new();
        let mut failures = Vec::new();
        for (stage, tickets) in self.stages.iter().zip(&block.tickets) {
            let cells = stage.redeem(tickets)?;
            stage.count(&cells);
            for (row, cell) in cells.iter().enumerate() {
                if let cells::Answer::Failed(reason) = cell {
                    failures.push(FailedRow { row, column: stage.column.spec.name.clone(), reason: reason.clone() });
                }
            }
            columns.extend(cells::arrays(&stage.column.spec, &cells));
        }
        failures.sort_by_key(|failure| failure.row);
        Ok(Enriched { columns: batch(columns.into_iter()), failures })
    }
}

/// Some gateways take a key in the body of a request.
fn is_secret(member: &str) -> bool {
    let member = member.to_lowercase();
    ["key", "token", "secret", "password", "authorization"].iter().any(|ending| member.ends_with(ending))
}

fn batch(columns: impl Iterator<Item = (String, ArrayRef)>) -> RecordBatch {
    let nullable = columns.map(|(name, array)| (name, array, true));
    RecordBatch::try_from_iter_with_nullable(nullable).expect("at least one column, and a cell for each row")
}
