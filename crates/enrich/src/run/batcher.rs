//! The threads of a stage: one that turns rows into batches of new inputs, and the workers that answer them.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, SyncSender, TrySendError};
use std::sync::{Arc, Mutex};
use std::thread::Scope;

use super::cells::{self, Answer, Texts};
use super::stage::{ColumnRun, KeyedInput, Ticket};
use crate::control::Control;
use crate::error::Error;
use crate::spec::ColumnKind;
use crate::sync::lock;

/// How many blocks may wait behind one whose request has stalled.
const WINDOW: usize = 64;
/// OpenAI takes 300,000 tokens in a request, and no token is shorter than a byte.
const BATCH_BYTES: usize = 250_000;

/// A block of rows on its way through the columns.
pub(super) struct PendingRows {
    pub rows: usize,
    pub texts: Texts,
    /// For each stage that the block has passed.
    pub tickets: Vec<Vec<Ticket>>,
}

/// Starts the last of `stages`. The blocks come out with its tickets, which may not be answered yet.
pub(super) fn start<'scope, 'run>(
    scope: &'scope Scope<'scope, 'run>,
    stages: &'run [ColumnRun],
    control: &'run Control,
    progress: &'run AtomicU64,
    blocks: Box<dyn Iterator<Item = PendingRows> + Send + 'scope>,
) -> mpsc::IntoIter<PendingRows> {
    let (stage, earlier) = stages.split_last().expect("a stage");
    let (batches, queue) = mpsc::sync_channel::<Vec<KeyedInput>>(stage.workers());
    let queue = Arc::new(Mutex::new(queue));
    for _ in 0..stage.workers() {
        let queue = queue.clone();
        scope.spawn(move || {
            for batch in std::iter::from_fn(|| lock(&queue).recv().ok()) {
                let count = batch.len() as u64;
                stage.work(batch, control);
                progress.fetch_add(count, Ordering::Relaxed);
            }
        });
    }
    let (window, passed) = mpsc::sync_channel(WINDOW);
    scope.spawn(move || {
        let mut batcher = Batcher { stage, earlier, progress, batches, batch: Vec::new(), batch_bytes: 0 };
        for mut block in blocks.take_while(|_| !control.is_stopped()) {
            if let Err(error) = batcher.admit(&mut block) {
                control.stop(Some(error));
                break;
            }
            // The oldest block may be waiting for an input of the unfinished batch.
            if let Err(TrySendError::Full(block)) = window.try_send(block) {
                batcher.flush();
                window.send(block).ok();
            }
        }
        batcher.flush();
    });
    passed.into_iter()
}

struct Batcher<'a> {
    stage: &'a ColumnRun,
    earlier: &'a [ColumnRun],
    progress: &'a AtomicU64,
    batches: SyncSender<Vec<KeyedInput>>,
    batch: Vec<KeyedInput>,
    batch_bytes: usize,
}

impl Batcher<'_> {
    fn admit(&mut self, block: &mut PendingRows) -> Result<(), Error> {
        let fields = self.stage.column.format.fields();
        for (source, tickets) in self.earlier.iter().zip(&block.tickets) {
            let spec = &source.column.spec;
            let is_wanted = |name: &String| fields.contains(name) && !block.texts.contains_key(name);
            if spec.kind() != ColumnKind::Embedding && spec.outputs().iter().any(is_wanted) {
                block.texts.extend(cells::texts(spec, &source.redeem(tickets)?));
            }
        }
        let mut tickets = Vec::with_capacity(block.rows);
        for row in 0..block.rows {
            let job = self.stage.job(&fields, &block.texts, row);
            tickets.push(job.as_ref().map(|job| job.key).map_err(Answer::clone));
            match job {
                Ok(job) if self.stage.claim(job.key)? => self.push(job),
                _ => _ = self.progress.fetch_add(1, Ordering::Relaxed),
            }
        }
        block.tickets.push(tickets);
        Ok(())
    }

    fn push(&mut self, job: KeyedInput) {
        self.batch_bytes += job.input.text.as_ref().map_or(0, String::len);
        self.batch.push(job);
        if self.batch.len() >= self.stage.batch_size() || self.batch_bytes >= BATCH_BYTES {
            self.flush();
        }
    }

    fn flush(&mut self) {
        self.batch_bytes = 0;
        if !self.batch.is_empty() {
            self.batches.send(std::mem::take(&mut self.batch)).ok();
        }
    }
}
