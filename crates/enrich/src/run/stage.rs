//! One column of a run: which inputs are under way, and what becomes of a batch that fails.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, OnceLock};

use super::cells::Cell;
use super::{Summary, Texts, Ticket};
use crate::cache::{Cache, Key};
use crate::column::{Column, Input};
use crate::config::defaults;
use crate::control::{Call, Control, lock, wait_while};
use crate::error::{Error, Failure};
use crate::input::Draft;
use crate::spec::{Kind, Provider};
use crate::usage::{self, Usage};

/// So many new failures in a row are no longer the fault of the rows.
const HOPELESS_STREAK: usize = 50;
const MOST_SPARE_WORKERS: usize = 64;

pub(super) struct Job {
    pub key: Key,
    pub draft: Draft,
}

pub(super) struct Stage {
    pub column: Column,
    pub cache: Cache,
    pub width: OnceLock<usize>,
    pub tally: Mutex<Summary>,
    output_folder: PathBuf,
    under_way: Mutex<HashSet<Key>>,
    finished: Condvar,
    batch_size: AtomicUsize,
    /// Failures since the last answer, leaving out inputs that failed in an earlier run too.
    failure_streak: AtomicUsize,
}

impl Stage {
    pub fn new(column: Column, cache: Cache, output_folder: PathBuf) -> Self {
        Self {
            batch_size: defaults::batch_size(&column.spec).into(),
            tally: Mutex::new(Summary { column: column.spec.name.clone(), ..Summary::default() }),
            column,
            cache,
            output_folder,
            width: OnceLock::new(),
            under_way: Mutex::default(),
            finished: Condvar::new(),
            failure_streak: AtomicUsize::new(0),
        }
    }

    pub fn batch_size(&self) -> usize {
        self.batch_size.load(Ordering::Relaxed)
    }

    /// Spare workers keep the requests flowing while others back off, fetch images or write to the cache.
    pub fn workers(&self) -> usize {
        let (spec, concurrency) = (&self.column.spec, defaults::concurrency(&self.column.spec));
        let has_spares = spec.provider != Provider::Local && spec.kind() != Kind::Picture;
        concurrency + if has_spares { (3 * concurrency).min(MOST_SPARE_WORKERS) } else { 0 }
    }

    /// The row's input, or its ticket if it has none.
    pub fn job(&self, fields: &[String], texts: &Texts, row: usize) -> Result<Job, Ticket> {
        if let Some(field) = fields.iter().find(|field| texts[*field][row].is_none()) {
            return Err(Ticket::Failed(format!("it needs {field}, which failed")));
        }
        let draft =
            self.column.recipe.draft(|field| texts[field][row].as_deref().unwrap_or_default()).ok_or(Ticket::Blank)?;
        if draft.is_cut {
            lock(&self.tally).cut += 1;
        }
        Ok(Job { key: self.column.key(&draft).map_err(Ticket::Failed)?, draft })
    }

    /// Whether the input is new, in which case the caller must queue it. An outcome is cached before its key is let go.
    pub fn claim(&self, key: Key) -> Result<bool, Error> {
        if lock(&self.under_way).contains(&key) || self.cache.has(key)? {
            return Ok(false);
        }
        Ok(lock(&self.under_way).insert(key))
    }

    pub fn work(&self, batch: Vec<Job>, control: &Control) {
        let keys: Vec<Key> = batch.iter().map(|job| job.key).collect();
        if !control.is_stopped() {
            let call = Call { control, deadline: None, cache: Some(&self.cache) };
            let done = catch_unwind(AssertUnwindSafe(|| self.load_and_solve(batch, call)));
            if let Err(error) = done.unwrap_or_else(|_| Err(self.stopped("a worker panicked"))) {
                control.stop(Some(error));
            }
        }
        let mut under_way = lock(&self.under_way);
        keys.iter().for_each(|key| _ = under_way.remove(key));
        self.finished.notify_all();
    }

    fn load_and_solve(&self, batch: Vec<Job>, call: Call) -> Result<(), Error> {
        let mut inputs = Vec::new();
        for Job { key, draft } in batch {
            match self.column.load(key, draft, call) {
                Ok(input) => inputs.push(input),
                Err(failure) => _ = self.cache.put_failure(key, &failure.to_string())?,
            }
        }
        self.solve(&inputs, call).map(drop)
    }

    /// Halves a batch that fails, until the input at fault is alone. Says whether every input was answered.
    fn solve(&self, inputs: &[Input], call: Call) -> Result<bool, Error> {
        let in_pieces =
            |size: usize| inputs.chunks(size).try_fold(true, |all, piece| Ok(self.solve(piece, call)? && all));
        if inputs.is_empty() || inputs.len() > self.batch_size() {
            return in_pieces(self.batch_size());
        }
        match (self.column.model.answer(inputs, call), inputs) {
            (Ok(answers), _) => {
                self.cache.put(inputs.iter().map(|input| input.key).zip(answers))?;
                lock(&self.tally).answered += inputs.len() as u64;
                self.failure_streak.store(0, Ordering::Relaxed);
                Ok(true)
            }
            (Err(failure @ (Failure::Refused(_) | Failure::Broken(_))), [input]) => {
                self.fail(input.key, failure).map(|()| false)
            }
            (Err(failure @ (Failure::Fatal(_) | Failure::Unsupported(_))), _) | (Err(failure), [_]) => {
                Err(self.stopped(failure))
            }
            (Err(failure), _) => {
                let half = inputs.len().div_ceil(2);
                let is_all_answered = in_pieces(half)?;
                // Then it was the size that the server refused.
                if is_all_answered && matches!(failure, Failure::Refused(_)) {
                    self.batch_size.fetch_min(half, Ordering::Relaxed);
                }
                Ok(is_all_answered)
            }
        }
    }

    fn fail(&self, key: Key, failure: Failure) -> Result<(), Error> {
        let reason = failure.to_string();
        let is_known = self.cache.put_failure(key, &reason)?;
        if !is_known && self.failure_streak.fetch_add(1, Ordering::Relaxed) + 1 >= HOPELESS_STREAK {
            return Err(self.stopped(format!("{HOPELESS_STREAK} inputs in a row failed, the last because of {reason}")));
        }
        Ok(())
    }

    pub fn check_some_row_worked(&self) -> Result<(), Error> {
        match &*lock(&self.tally) {
            Summary { filled: 0, first_failure: Some(reason), .. } => {
                Err(self.stopped(format!("every input failed, the first because of {reason}")))
            }
            _ => Ok(()),
        }
    }

    fn stopped(&self, reason: impl ToString) -> Error {
        Error::Stopped { column: self.column.spec.name.clone(), reason: reason.to_string() }
    }

    /// Waits for the tickets' answers.
    pub fn redeem(&self, tickets: &[Ticket]) -> Result<Vec<Cell>, Error> {
        let spec = &self.column.spec;
        let cell = |ticket: &Ticket| {
            let key = match ticket {
                Ticket::Blank => return Ok(Cell::Blank),
                Ticket::Failed(reason) => return Ok(Cell::Failed(reason.clone())),
                Ticket::For(key) => key,
            };
            drop(wait_while(&self.finished, &self.under_way, |keys| keys.contains(key)));
            match self.cache.get(*key)?.ok_or_else(|| self.stopped("an answer has gone from the cache"))? {
                Err(reason) => Ok(Cell::Failed(reason)),
                Ok(picture) if spec.kind() == Kind::Picture => Cell::of_picture(spec, &picture, &self.output_folder),
                Ok(answer) => self.of_one_width(Cell::of_answer(spec, &answer)),
            }
        };
        tickets.iter().map(cell).collect()
    }

    fn of_one_width(&self, cell: Cell) -> Result<Cell, Error> {
        match &cell {
            Cell::Vector(vector) if *self.width.get_or_init(|| vector.len()) != vector.len() => {
                Err(self.column.spec.error(
                    "cached and new vectors differ in length, so the server's model has changed; name a new --cache",
                ))
            }
            _ => Ok(cell),
        }
    }

    pub fn count(&self, cells: &[Cell]) {
        let mut tally = lock(&self.tally);
        for cell in cells {
            match cell {
                Cell::Blank => tally.blank += 1,
                Cell::Failed(reason) => {
                    tally.failed += 1;
                    tally.first_failure.get_or_insert_with(|| reason.clone());
                }
                _ => tally.filled += 1,
            }
        }
    }

    pub fn summary(&self, usage: Usage) -> Summary {
        let spec = &self.column.spec;
        let cost = usage::missing_price(spec).is_none().then(|| usage::cost(spec, usage));
        Summary { usage, cost, ..lock(&self.tally).clone() }
    }
}
