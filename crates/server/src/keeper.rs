//! The one thread that writes the live state and lays it over the model.
//!
//! A write reaches memory only by being read back, as another replica's does, so the two cannot differ.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use alsike_api::Error;
use alsike_api::live::{LiveEvent, Overlay, State};
use axum::http::StatusCode;
use tokio::sync::oneshot;

use crate::app::Current;
use crate::error::ApiError;
use crate::metrics::Metrics;

/// How often other replicas' writes are looked for.
const POLL_EVERY: Duration = Duration::from_millis(200);
const WRITE_TIMEOUT: Duration = Duration::from_secs(8);
const WAITING_WRITES: usize = 256;
/// Batches that wait together share a commit, up to about this many events.
const EVENTS_PER_COMMIT: usize = 10_000;

type Answer = oneshot::Sender<Result<usize, ApiError>>;
type Change = Box<dyn FnOnce(&mut State) -> alsike_state::Result<()> + Send>;

enum Job {
    Events(Vec<LiveEvent>, Answer),
    Change(Change, Answer),
    /// Is answered with the old overlay.
    Swap(Box<Overlay>, mpsc::Sender<Result<Overlay, Error>>),
}

pub(crate) struct Keeper {
    jobs: SyncSender<Job>,
}

impl Keeper {
    pub fn start(overlay: Overlay, state: State, current: Arc<Current>, metrics: Arc<Metrics>) -> Self {
        let (jobs, queue) = mpsc::sync_channel(WAITING_WRITES);
        std::thread::spawn(move || Worker { overlay, state, current, metrics, caught_up: Instant::now() }.run(&queue));
        Self { jobs }
    }

    async fn submit(&self, job: impl FnOnce(Answer) -> Job) -> Result<usize, ApiError> {
        let (answer, answered) = oneshot::channel();
        self.jobs.try_send(job(answer)).map_err(|_| ApiError::busy())?;
        tokio::time::timeout(WRITE_TIMEOUT, answered)
            .await
            .ok()
            .and_then(Result::ok)
            .unwrap_or_else(|| Err(unavailable()))
    }

    /// Returns once the events are durable and in the lists, with the number that were not repeats.
    pub async fn add_events(&self, events: Vec<LiveEvent>) -> Result<usize, ApiError> {
        self.submit(|answer| Job::Events(events, answer)).await
    }

    /// Returns once the change is durable and in the lists.
    pub async fn change(
        &self,
        change: impl FnOnce(&mut State) -> alsike_state::Result<()> + Send + 'static,
    ) -> Result<(), ApiError> {
        self.submit(|answer| Job::Change(Box::new(change), answer)).await.map(drop)
    }

    /// Puts `overlay` in service between two writes, and gives back the old one.
    pub fn swap(&self, overlay: Overlay) -> Result<Overlay, Error> {
        let (answer, answered) = mpsc::channel();
        self.jobs.send(Job::Swap(Box::new(overlay), answer)).expect("the keeper outlives its handle");
        answered.recv().expect("the keeper answers every swap")
    }
}

fn unavailable() -> ApiError {
    ApiError::new(
        StatusCode::SERVICE_UNAVAILABLE,
        "the live state cannot be written now; send the same request again later",
    )
}

struct Worker {
    overlay: Overlay,
    state: State,
    current: Arc<Current>,
    metrics: Arc<Metrics>,
    caught_up: Instant,
}

impl Worker {
    fn run(mut self, queue: &Receiver<Job>) {
        let mut next = None;
        loop {
            // Also when jobs keep coming, since those that fail read nothing.
            if self.caught_up.elapsed() >= POLL_EVERY {
                self.catch_up();
            }
            let wait = POLL_EVERY.saturating_sub(self.caught_up.elapsed());
            match next.take().map_or_else(|| queue.recv_timeout(wait), Ok) {
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => {}
                Ok(Job::Events(events, answer)) => {
                    let (mut count, mut batches) = (events.len(), vec![(events, answer)]);
                    while count < EVENTS_PER_COMMIT && next.is_none() {
                        match queue.try_recv() {
                            Ok(Job::Events(events, answer)) => {
                                count += events.len();
                                batches.push((events, answer));
                            }
                            Ok(other) => next = Some(other),
                            Err(_) => break,
                        }
                    }
                    // A client that was told 503, or that left, expects nothing to be written.
                    let (events, answers): (Vec<_>, Vec<_>) =
                        batches.into_iter().filter(|(_, answer)| !answer.is_closed()).unzip();
                    self.write(answers, |state| state.add_events(&Vec::from_iter(events.iter().map(Vec::as_slice))));
                }
                Ok(Job::Change(_, answer)) if answer.is_closed() => {}
                Ok(Job::Change(change, answer)) => self.write(vec![answer], |state| change(state).map(|()| vec![1])),
                Ok(Job::Swap(mut overlay, answer)) => {
                    let outcome =
                        overlay.catch_up(&mut self.state).map(|()| std::mem::replace(&mut self.overlay, *overlay));
                    self.current.set(self.overlay.served());
                    answer.send(outcome).ok();
                }
            }
        }
    }

    /// `write` gives a count for each of `answers`.
    fn write(&mut self, answers: Vec<Answer>, write: impl FnOnce(&mut State) -> alsike_state::Result<Vec<usize>>) {
        if answers.is_empty() {
            return;
        }
        match write(&mut self.state) {
            Ok(counts) => {
                self.catch_up();
                answers.into_iter().zip(counts).for_each(|(answer, count)| _ = answer.send(Ok(count)));
            }
            Err(error) => {
                tracing::error!(%error, "a write failed");
                // Only this cause is the client's to know; the others name the database.
                let reply = || {
                    if let alsike_state::Error::Nowhere = error {
                        ApiError::new(StatusCode::SERVICE_UNAVAILABLE, &error)
                    } else {
                        unavailable()
                    }
                };
                answers.into_iter().for_each(|answer| _ = answer.send(Err(reply())));
            }
        }
    }

    fn catch_up(&mut self) {
        let outcome = self.overlay.catch_up(&mut self.state);
        self.current.set(self.overlay.served());
        match (&outcome, self.metrics.state_up.get() == 1) {
            (Err(error), true) => tracing::error!(%error, "serving on without live changes"),
            (Ok(()), false) => tracing::info!("the live state can be read again"),
            _ => {}
        }
        self.caught_up = Instant::now();
        self.metrics.state_up.set(outcome.is_ok().into());
    }
}
