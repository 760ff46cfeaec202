//! The one thread that writes the live state and lays it over the model.
//!
//! A write reaches memory only by being read back, as another replica's does, so the two cannot differ.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use alsike_api::Error;
use alsike_api::live::{Overlay, Served};
use alsike_api::storefront::Versions;
use alsike_state::{NewEvent, Receipt, State};
use axum::http::StatusCode;
use tokio::sync::oneshot;

use crate::error::ApiError;
use crate::witness::Witness;

/// How often other replicas' writes are looked for.
const POLL_EVERY: Duration = Duration::from_millis(200);
const WRITE_TIMEOUT: Duration = Duration::from_secs(8);
const WAITING_WRITES: usize = 256;
/// Batches that wait together share a commit, up to about this many events.
const EVENTS_PER_COMMIT: usize = 10_000;

type Responder = oneshot::Sender<Result<Receipt, ApiError>>;
type Change = Box<dyn FnOnce(&mut State) -> alsike_state::Result<()> + Send>;

enum Command {
    Events(Vec<NewEvent>, Responder),
    Change(Change, Responder),
    /// Is answered with the old overlay, unless a scenario names its version.
    Swap(Box<Overlay>, mpsc::Sender<Result<Option<Overlay>, Error>>),
    /// Serves these beside the version in service. Is answered with those that are no longer named.
    Name(Vec<Overlay>, mpsc::Sender<Vec<Overlay>>),
    /// Is answered once the state is closed.
    Stop(mpsc::Sender<()>),
}

/// What the writer shows to requests.
struct Published {
    versions: std::sync::RwLock<Versions>,
    /// Why the state cannot be used, in words that name no path or host.
    problem: Mutex<Option<String>>,
}

pub(crate) struct Writer {
    jobs: SyncSender<Command>,
    published: Arc<Published>,
}

impl Writer {
    pub fn start(overlay: Overlay, state: State, witness: Arc<Witness>) -> Self {
        let (jobs, queue) = mpsc::sync_channel(WAITING_WRITES);
        let published = Arc::new(Published {
            versions: Versions { current: overlay.served().clone(), named: Vec::new() }.into(),
            problem: Mutex::default(),
        });
        witness.see(overlay.position());
        let worker = WriterThread {
            overlay,
            named: Vec::new(),
            state,
            witness,
            published: published.clone(),
            caught_up: Instant::now(),
        };
        std::thread::spawn(move || worker.run(&queue));
        Self { jobs, published }
    }

    /// A request calls this once, and so sees one version.
    pub fn served(&self) -> Arc<Served> {
        self.published.versions.read().unwrap_or_else(PoisonError::into_inner).current.clone()
    }

    /// Like [`served`](Self::served), with the versions that scenarios and experiments name.
    pub fn versions(&self) -> Versions {
        self.published.versions.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// `None` while the live state can be used.
    pub fn state_problem(&self) -> Option<String> {
        self.published.problem.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn enqueue(
        &self,
        job: impl FnOnce(Responder) -> Command,
    ) -> Result<oneshot::Receiver<Result<Receipt, ApiError>>, ApiError> {
        let (answer, answered) = oneshot::channel();
        self.jobs.try_send(job(answer)).map(|()| answered).map_err(|_| ApiError::busy())
    }

    async fn submit(&self, job: impl FnOnce(Responder) -> Command) -> Result<Receipt, ApiError> {
        let answer = tokio::time::timeout(WRITE_TIMEOUT, self.enqueue(job)?).await;
        answer.ok().and_then(Result::ok).unwrap_or_else(|| Err(unconfirmed()))
    }

    /// Returns once the events are durable and in the lists.
    pub async fn add_events(&self, events: Vec<NewEvent>) -> Result<Receipt, ApiError> {
        self.submit(|answer| Command::Events(events, answer)).await
    }

    /// Returns once the change is durable and in the lists.
    pub async fn change(
        &self,
        change: impl FnOnce(&mut State) -> alsike_state::Result<()> + Send + 'static,
    ) -> Result<(), ApiError> {
        self.submit(|answer| Command::Change(Box::new(change), answer)).await.map(drop)
    }

    /// Like [`change`](Self::change), and gives what it gave.
    pub async fn decide<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut State) -> alsike_state::Result<T> + Send + 'static,
    ) -> Result<T, ApiError> {
        let (outcome, decided) = mpsc::channel();
        self.change(move |state| change(state).map(|result| _ = outcome.send(result))).await?;
        decided.try_recv().map_err(|_| unconfirmed())
    }

    /// Like [`change`](Self::change), for a thread of its own. Says whether it is stored.
    pub fn change_blocking(
        &self,
        change: impl FnOnce(&mut State) -> alsike_state::Result<()> + Send + 'static,
    ) -> bool {
        let answered = self.enqueue(|answer| Command::Change(Box::new(change), answer));
        answered.is_ok_and(|answered| matches!(answered.blocking_recv(), Ok(Ok(_))))
    }

    /// Puts `overlay` in service between two writes, and gives back the old one. `None` once the server is stopping.
    pub fn swap(&self, overlay: Overlay) -> Option<Result<Option<Overlay>, Error>> {
        let (answer, answered) = mpsc::channel();
        self.jobs.send(Command::Swap(Box::new(overlay), answer)).ok()?;
        answered.recv().ok()
    }

    /// Serves `overlays` beside the version in service, and gives back those that are no longer named.
    pub fn name(&self, overlays: Vec<Overlay>) -> Vec<Overlay> {
        let (answer, answered) = mpsc::channel();
        self.jobs.send(Command::Name(overlays, answer)).ok();
        answered.recv().unwrap_or_default()
    }

    /// Closes the state, which leaves SQLite's as one complete file.
    pub fn stop(&self) {
        let (answer, answered) = mpsc::channel();
        if self.jobs.send(Command::Stop(answer)).is_ok() {
            answered.recv_timeout(WRITE_TIMEOUT).ok();
        }
    }
}

fn unconfirmed() -> ApiError {
    ApiError::new(
        StatusCode::SERVICE_UNAVAILABLE,
        "the live state did not confirm the write, which may have been stored or not; \
         send the same request again later, with an id on each event",
    )
}

/// Only these causes are the client's to know, and only after them is it certain that nothing was written.
fn refusal(error: &alsike_state::Error) -> Option<String> {
    match error {
        alsike_state::Error::Nowhere => Some(error.to_string()),
        alsike_state::Error::Mismatch { mismatch, .. } => Some(format!(
            "the live state {mismatch}; writes and new versions wait until it is put back, or `alsike state accept` is run"
        )),
        _ => None,
    }
}

struct WriterThread {
    overlay: Overlay,
    /// The other versions that scenarios and experiments name.
    named: Vec<Overlay>,
    state: State,
    witness: Arc<Witness>,
    published: Arc<Published>,
    caught_up: Instant,
}

impl WriterThread {
    fn run(mut self, queue: &Receiver<Command>) {
        let mut next = None;
        loop {
            // Also when jobs keep coming, since those that fail read nothing.
            if self.caught_up.elapsed() >= POLL_EVERY {
                self.catch_up();
            }
            let wait = POLL_EVERY.saturating_sub(self.caught_up.elapsed());
            match next.take().map_or_else(|| queue.recv_timeout(wait), Ok) {
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => self.state.settle(),
                Ok(Command::Events(events, answer)) => next = self.add_events(events, answer, queue),
                // Its client has left, or has been told that it is not confirmed.
                Ok(Command::Change(_, answer)) if answer.is_closed() => {}
                Ok(Command::Change(change, answer)) => {
                    self.write(vec![answer], |state| change(state).map(|()| vec![Receipt::default()]));
                }
                Ok(Command::Swap(mut overlay, answer)) => {
                    let caught_up = overlay.catch_up(&mut self.state);
                    let outcome = caught_up.map(|()| std::mem::replace(&mut self.overlay, *overlay));
                    let outcome = outcome.map(|old| match self.is_named(&old) {
                        true => {
                            self.named.push(old);
                            None
                        }
                        false => Some(old),
                    });
                    self.publish();
                    answer.send(outcome).ok();
                }
                Ok(Command::Name(mut overlays, answer)) => {
                    overlays.append(&mut self.named);
                    let (named, unneeded) = overlays.into_iter().partition(|overlay| self.is_named(overlay));
                    self.named = named;
                    self.catch_up();
                    answer.send(unneeded).ok();
                }
                Ok(Command::Stop(answer)) => {
                    self.named.iter().chain([&self.overlay]).for_each(Overlay::close);
                    self.state.settle();
                    self.state.close();
                    self.witness.note();
                    answer.send(()).ok();
                    return;
                }
            }
        }
    }

    /// Commits these with the batches that wait behind them. Gives the job of another kind that it met.
    fn add_events(&mut self, events: Vec<NewEvent>, answer: Responder, queue: &Receiver<Command>) -> Option<Command> {
        let mut count = events.len();
        let mut batches = vec![(events, answer)];
        let mut other_job = None;
        while count < EVENTS_PER_COMMIT && other_job.is_none() {
            match queue.try_recv() {
                Ok(Command::Events(events, answer)) => {
                    count += events.len();
                    batches.push((events, answer));
                }
                Ok(other) => other_job = Some(other),
                Err(_) => break,
            }
        }
        let (events, answers): (Vec<_>, Vec<_>) = batches.into_iter().filter(|(_, answer)| !answer.is_closed()).unzip();
        if !answers.is_empty() {
            self.write(answers, |state| state.add_events(&Vec::from_iter(events.iter().map(Vec::as_slice))));
        }
        other_job
    }

    /// `write` gives a receipt for each of `answers`.
    fn write(&mut self, answers: Vec<Responder>, write: impl FnOnce(&mut State) -> alsike_state::Result<Vec<Receipt>>) {
        match write(&mut self.state) {
            Ok(receipts) => {
                self.catch_up();
                answers.into_iter().zip(receipts).for_each(|(answer, receipt)| _ = answer.send(Ok(receipt)));
            }
            Err(error) => {
                tracing::error!(%error, "a write failed");
                let refused = |reason| ApiError::new(StatusCode::SERVICE_UNAVAILABLE, reason);
                for answer in answers {
                    answer.send(Err(refusal(&error).map_or_else(unconfirmed, refused))).ok();
                }
                // Now, since a frozen database would keep the next poll waiting as long again.
                self.report(Err(error.into()));
            }
        }
    }

    fn is_named(&self, other: &Overlay) -> bool {
        let current = self.overlay.served();
        let version = &other.served().manifest.version;
        *version != current.manifest.version && current.storefront.named_versions().contains(version)
    }

    fn publish(&self) {
        let named = self.named.iter().map(|overlay| overlay.served().clone()).collect();
        let versions = Versions { current: self.overlay.served().clone(), named };
        let old =
            std::mem::replace(&mut *self.published.versions.write().unwrap_or_else(PoisonError::into_inner), versions);
        // Freed here, with the lock released.
        drop(old);
        self.witness.see(self.overlay.position());
    }

    fn catch_up(&mut self) {
        let mut outcome = self.overlay.catch_up(&mut self.state);
        // Also after a failure: a state that was restored makes each version hide what is in doubt.
        for overlay in &mut self.named {
            outcome = outcome.and(overlay.catch_up(&mut self.state));
        }
        self.publish();
        self.caught_up = Instant::now();
        self.report(outcome);
    }

    /// Shows how the last use of the state went, and logs each change in that.
    fn report(&self, outcome: Result<(), Error>) {
        let problem = outcome.as_ref().err().map(|error| {
            let known = if let Error::State(error) = error { refusal(error) } else { None };
            known.unwrap_or("the live state cannot be reached; the server's log says why".into())
        });
        let mut published = self.published.problem.lock().unwrap_or_else(PoisonError::into_inner);
        match outcome {
            _ if *published == problem => {}
            Err(error) => tracing::error!(%error, "serving on from memory, with no writes and no new versions"),
            Ok(()) => tracing::info!("the live state can be used again"),
        }
        *published = problem;
    }
}
