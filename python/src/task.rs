//! Long work runs on other threads, while the caller's thread shows its progress and watches for Ctrl-C.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use anyhow::{Result, bail};
use pyo3::prelude::*;
use rayon::ThreadPool;

use crate::spelling::spelled;

const TICK: Duration = Duration::from_millis(50);
/// How long an interrupted call waits for its work to end. Work that takes longer ends by itself, at its next step.
const GRACE: Duration = Duration::from_millis(500);

struct Gauge {
    caption: String,
    done: Arc<AtomicU64>,
    total: Option<u64>,
}

#[derive(Default)]
struct Status {
    text: String,
    /// How much of `text` the caller has been shown.
    shown: usize,
    gauge: Option<Gauge>,
    is_cancelled: bool,
    is_committed: bool,
    stop: Option<Box<dyn FnOnce() + Send>>,
}

/// The work's side of a running call. Each report is also a point at which cancelled work ends.
#[derive(Default)]
pub struct Task(Mutex<Status>);

impl Task {
    fn status(&self) -> MutexGuard<'_, Status> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The library's callbacks cannot fail, so cancelled work unwinds. `resume_unwind` prints nothing.
    fn unless_cancelled(&self) -> MutexGuard<'_, Status> {
        let status = self.status();
        if status.is_cancelled {
            drop(status);
            resume_unwind(Box::new("cancelled"));
        }
        status
    }

    pub fn end_if_cancelled(&self) {
        drop(self.unless_cancelled());
    }

    /// Adds whole lines to what the work has said, and ends the gauge.
    pub fn say(&self, text: &str) {
        let mut status = self.unless_cancelled();
        status.text += &spelled(text);
        status.gauge = None;
    }

    pub fn said(&self) -> String {
        self.status().text.clone()
    }

    pub fn follow(&self, caption: impl Into<String>, done: Arc<AtomicU64>, total: Option<u64>) {
        self.unless_cancelled().gauge = Some(Gauge { caption: caption.into(), done, total });
    }

    /// For work that has its own way to stop.
    pub fn on_cancel(&self, stop: impl FnOnce() + Send + 'static) {
        self.unless_cancelled().stop = Some(Box::new(stop));
    }

    /// From here on Ctrl-C waits for the end, so that nothing is published after the call has returned.
    pub fn commit(&self) {
        self.unless_cancelled().is_committed = true;
    }

    /// Says how long to wait for the end.
    fn cancel(&self) -> Duration {
        let mut status = self.status();
        if status.is_committed {
            return Duration::MAX;
        }
        status.is_cancelled = true;
        status.stop.take().into_iter().for_each(|stop| stop());
        GRACE
    }

    /// Calls `show(text, caption, share)` with the new lines, and with the step that is running.
    fn show(&self, show: Option<&Bound<PyAny>>) -> PyResult<()> {
        let Some(show) = show else { return Ok(()) };
        let mut status = self.status();
        let text = status.text[status.shown..].to_owned();
        status.shown = status.text.len();
        let caption = status.gauge.as_ref().map(|gauge| gauge.caption.clone());
        let share = |gauge: &Gauge| Some(gauge.done.load(Ordering::Relaxed) as f64 / gauge.total?.max(1) as f64);
        let share = status.gauge.as_ref().and_then(share);
        drop(status);
        show.call1((text, caption, share)).map(drop)
    }
}

/// Runs `work` without the GIL.
pub fn run<T: Send + 'static>(
    py: Python,
    pool: Arc<ThreadPool>,
    show: Option<&Bound<PyAny>>,
    work: impl FnOnce(&Task) -> Result<T> + Send + 'static,
) -> Result<T> {
    let task = Arc::new(Task::default());
    let (sender, mut receiver) = mpsc::channel();
    let running = task.clone();
    std::thread::Builder::new().name("alsike".into()).spawn(move || {
        let outcome = catch_unwind(AssertUnwindSafe(|| pool.install(|| work(&running))));
        sender.send(outcome).ok();
    })?;
    let mut wait = |time| {
        let receiver = &mut receiver;
        py.detach(move || receiver.recv_timeout(time))
    };
    loop {
        match wait(TICK) {
            Ok(outcome) => {
                task.show(show)?;
                return outcome.unwrap_or_else(|panic| resume_unwind(panic));
            }
            Err(mpsc::RecvTimeoutError::Disconnected) => bail!("the work ended with no result"),
            Err(mpsc::RecvTimeoutError::Timeout) => {}
        }
        if let Err(interruption) = py.check_signals().and_then(|()| task.show(show)) {
            wait(task.cancel()).ok();
            return Err(interruption.into());
        }
    }
}
