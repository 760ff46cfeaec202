//! One column of a run: which inputs are under way, and what becomes of a batch that fails.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, OnceLock};

use super::cells::{Answer, Texts};
use crate::backend::ModelInput;
use crate::cache::{Cache, Key};
use crate::column::Enricher;
use crate::config::defaults;
use crate::control::{Call, Control};
use crate::error::{Error, ModelError};
use crate::input::RowInput;
use crate::spec::{ColumnKind, Provider};
use crate::sync::{lock, wait_while};
use crate::usage::{self, Usage};

/// After this many new failures in a row, the fault is not in the rows and the run stops.
const HOPELESS_STREAK: usize = 50;
const MOST_SPARE_WORKERS: usize = 64;

/// What one column did, or in an estimate would do.
#[derive(Clone, Default)]
pub struct Summary {
    pub column: String,
    /// Rows that have a value.
    pub filled: u64,
    /// Distinct inputs that the model answered. The other filled rows repeat one, or were cached.
    pub answered: u64,
    pub blank: u64,
    pub failed: u64,
    /// Rows whose text passed `max_text_bytes`.
    pub cut: u64,
    pub usage: Usage,
    /// Unknown without prices.
    pub cost: Option<f64>,
    pub first_failure: Option<String>,
}

/// The key under which a row's answer will be cached, or the answer itself if the row has no input.
pub(super) type Ticket = Result<Key, Answer>;

pub(super) struct KeyedInput {
    pub key: Key,
    pub input: RowInput,
}

pub(super) struct ColumnRun {
    pub column: Enricher,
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

impl ColumnRun {
    pub fn new(column: Enricher, cache: Cache, output_folder: PathBuf) -> Self {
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
        let spec = &self.column.spec;
        let concurrency = defaults::concurrency(&self.column.spec);
        let has_spares = spec.provider != Provider::Local && spec.kind() != ColumnKind::Picture;
        concurrency + if has_spares { (3 * concurrency).min(MOST_SPARE_WORKERS) } else { 0 }
    }

    /// The row's input, or else its blank or failed answer.
    pub fn job(&self, fields: &[String], texts: &Texts, row: usize) -> Result<KeyedInput, Answer> {
        if let Some(field) = fields.iter().find(|field| texts[*field][row].is_none()) {
            return Err(Answer::Failed(format!("it needs {field}, which failed")));
        }
        let input =
            self.column.format.apply(|field| texts[field][row].as_deref().unwrap_or_default()).ok_or(Answer::Blank)?;
        if input.is_cut {
            lock(&self.tally).cut += 1;
        }
        Ok(KeyedInput { key: self.column.key(&input).map_err(Answer::Failed)?, input })
    }

    /// Whether the input is new, in which case the caller must queue it. An outcome is cached before its key is let go.
    pub fn claim(&self, key: Key) -> Result<bool, Error> {
        if lock(&self.under_way).contains(&key) || self.cache.has(key)? {
            return Ok(false);
        }
        Ok(lock(&self.under_way).insert(key))
    }

    pub fn work(&self, batch: Vec<KeyedInput>, control: &Control) {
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

    fn load_and_solve(&self, batch: Vec<KeyedInput>, call: Call) -> Result<(), Error> {
        let mut inputs = Vec::new();
        for KeyedInput { key, input } in batch {
            match self.column.load(key, input, call) {
                Ok(input) => inputs.push(input),
                Err(failure) => _ = self.cache.put_failure(key, &failure.to_string())?,
            }
        }
        self.solve(&inputs, call).map(drop)
    }

    /// Halves a batch that fails, until the input at fault is alone. Says whether every input was answered.
    fn solve(&self, inputs: &[ModelInput], call: Call) -> Result<bool, Error> {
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
            (Err(failure @ (ModelError::Refused(_) | ModelError::Broken(_))), [input]) => {
                self.fail(input.key, failure).map(|()| false)
            }
            (Err(failure @ (ModelError::Fatal(_) | ModelError::Unsupported(_))), _) | (Err(failure), [_]) => {
                Err(self.stopped(failure))
            }
            (Err(failure), _) => {
                let half = inputs.len().div_ceil(2);
                let is_all_answered = in_pieces(half)?;
                // Both halves were answered, so the server refused the batch for its size.
                if is_all_answered && matches!(failure, ModelError::Refused(_)) {
                    self.batch_size.fetch_min(half, Ordering::Relaxed);
                }
                Ok(is_all_answered)
            }
        }
    }

    fn fail(&self, key: Key, failure: ModelError) -> Result<(), Error> {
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
    pub fn redeem(&self, tickets: &[Ticket]) -> Result<Vec<Answer>, Error> {
        let spec = &self.column.spec;
        let cell = |ticket: &Ticket| {
            let key = match ticket {
                Ok(key) => key,
                Err(answer) => return Ok(answer.clone()),
            };
            drop(wait_while(&self.finished, &self.under_way, |keys| keys.contains(key)));
            match self.cache.get(*key)?.ok_or_else(|| self.stopped("an answer has gone from the cache"))? {
                Err(reason) => Ok(Answer::Failed(reason)),
                Ok(picture) if spec.kind() == ColumnKind::Picture => {
                    Answer::save_picture(spec, &picture, &self.output_folder)
                }
                Ok(answer) => self.of_one_width(Answer::decode(spec, &answer)),
            }
        };
        tickets.iter().map(cell).collect()
    }

    fn of_one_width(&self, cell: Answer) -> Result<Answer, Error> {
        let differs =
            matches!(&cell, Answer::Vector(vector) if *self.width.get_or_init(|| vector.len()) != vector.len());
        let problem = "cached and new vectors differ in length, so the server's model has changed; name a new --cache";
        if differs { Err(self.column.spec.error(problem)) } else { Ok(cell) }
    }

    pub fn count(&self, cells: &[Answer]) {
        let mut tally = lock(&self.tally);
        for cell in cells {
            match cell {
                Answer::Blank => tally.blank += 1,
                Answer::Failed(reason) => {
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
