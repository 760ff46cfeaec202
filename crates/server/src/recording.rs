//! The two threads that keep the log of shown lists: one writes pages, and one follows the live state.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use alsike_api::Deployment;
use alsike_api::live::Served;
use alsike_api::results::{Recorder, Results};

use crate::app::App;

const FLUSH_EVERY: Duration = Duration::from_millis(200);
const FOLLOW_EVERY: Duration = Duration::from_millis(500);
/// Finding the users of deleted experiments reads all users of all experiments.
const PRUNE_USERS_EVERY: Duration = Duration::from_secs(600);

pub(crate) struct Recording {
    pub recorder: Recorder,
    follower: Mutex<Results>,
    is_stopped: AtomicBool,
}

impl Recording {
    pub fn new(deployment: &Deployment, served: &Served) -> Self {
        Self {
            recorder: Recorder::new(&deployment.state_location),
            follower: Results::unchecked(deployment, served.manifest.settings.clone()).into(),
            is_stopped: false.into(),
        }
    }

    fn follower(&self) -> MutexGuard<'_, Results> {
        self.follower.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Erases deleted users now. If that fails, the follower does it once the log is back.
    pub fn follow_people(&self) {
        self.recorder.flush().ok();
        self.follower().follow_people().ok();
    }

    pub fn stop(&self) {
        self.is_stopped.store(true, Relaxed);
        if let Err(error) = self.recorder.close() {
            tracing::error!(%error, "the last pages were not recorded");
        }
        self.follower().close();
    }
}

/// With this server's own pages written, for a report.
pub(crate) fn results(app: &App) -> alsike_api::Result<Results> {
    app.recording.recorder.flush()?;
    Ok(Results::unchecked(&app.config.deployment, app.served().manifest.settings.clone()))
}

/// Calls `step` whenever there may be a log, and logs when it starts and stops failing. `step`
/// says whether it has more to do at once.
fn repeat(app: &App, every: Duration, task: &str, mut step: impl FnMut() -> alsike_api::Result<bool>) -> ! {
    let mut is_failing = false;
    loop {
        let start = Instant::now();
        let is_needed = app.served().may_have_shown && !app.recording.is_stopped.load(Relaxed);
        let outcome = if is_needed { step() } else { Ok(false) };
        match &outcome {
            Err(error) if !is_failing => tracing::error!(%error, "{task} has stopped for now"),
            Ok(_) if is_failing => tracing::info!("{task} goes on"),
            _ => {}
        }
        is_failing = outcome.is_err();
        // Even with more to do, others get a turn at the log.
        let rest = if matches!(outcome, Ok(true)) { Duration::ZERO } else { every.saturating_sub(start.elapsed()) };
        std::thread::sleep(rest.max(Duration::from_millis(2)));
    }
}

pub(crate) fn flush(app: &App) -> ! {
    repeat(app, FLUSH_EVERY, "recording shown lists", || {
        if !app.served().storefront.scenarios.is_empty() {
            app.recording.recorder.announce();
        }
        app.recording.recorder.flush().map(|()| false)
    })
}

pub(crate) fn follow(app: &App) -> ! {
    let retention = app.config.retention;
    let mut version = String::new();
    let mut users_pruned = None::<Instant>;
    repeat(app, FOLLOW_EVERY, "crediting events to lists", || {
        let manifest = app.served().manifest.clone();
        let mut results = app.recording.follower();
        if version != manifest.version {
            results.settings = manifest.settings.clone();
            version.clone_from(&manifest.version);
        }
        // A state that is not the right one would make every experiment look deleted.
        if app.writer.state_problem().is_some() {
            return Ok(false);
        }
        if results.follow()? | results.prune_lists(retention)? {
            return Ok(true);
        }
        if users_pruned.is_none_or(|last| last.elapsed() > PRUNE_USERS_EVERY) {
            results.prune_exposures(retention)?;
            users_pruned = Some(Instant::now());
        }
        app.metrics.show_scenarios(results.totals()?);
        Ok(false)
    })
}
