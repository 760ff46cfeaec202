//! Follows the version in service, and swaps each new one in once it has proved whole.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::allocator;
use crate::app::App;

/// The most memory that the live events over one version take.
pub(crate) const LIVE_EVENT_BYTES: usize = 96 << 20;
const LOOK_EVERY: Duration = Duration::from_millis(500);
/// A version that failed is tried again, since its files may still be arriving, with waits that double up to this.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

struct Failure {
    /// `None` if it was `CURRENT` itself that could not be read.
    version: Option<String>,
    wait: Duration,
    at: Instant,
}

pub(crate) fn follow(app: &App) -> ! {
    let mut failure: Option<Failure> = None;
    loop {
        std::thread::sleep(LOOK_EVERY);
        let named = app.config.deployment.models.require_current();
        let version = named.as_ref().ok().cloned();
        let earlier = failure.take().filter(|failure| failure.version == version);
        if version.as_ref() == Some(&app.served().manifest.version) {
            continue;
        }
        // The writer has logged why, and the version is taken as soon as that is over.
        if app.writer.state_problem().is_some() {
            continue;
        }
        if earlier.as_ref().is_some_and(|failure| failure.at.elapsed() < failure.wait) {
            failure = earlier;
            continue;
        }
        match named.map_err(Into::into).and_then(|version| swap_in(app, &version)) {
            Ok(()) => tracing::info!(version, "now serving a new version"),
            Err(error) => {
                app.metrics.failed_reloads.inc();
                tracing::error!(version, %error, "keeping the version that is loaded");
                let wait = earlier.map_or(Duration::from_secs(2), |failure| (2 * failure.wait).min(LONGEST_WAIT));
                failure = Some(Failure { version, wait, at: Instant::now() });
            }
        }
        // glibc would keep the pages of a freed model.
        allocator::trim();
    }
}

fn swap_in(app: &App, version: &str) -> alsike_api::Result<()> {
    // Most of the catching up is done here, so that writes wait only for the rest.
    let (overlay, _) = app.config.deployment.follow(version, LIVE_EVENT_BYTES)?;
    let Some(old) = app.writer.swap(overlay).transpose()? else { return Ok(()) };
    app.metrics.reloads.inc();
    // Freeing a model takes a while, so it should happen here and not in whichever request holds it last.
    let start = Instant::now();
    while Arc::strong_count(old.served()) > 1 && start.elapsed() < Duration::from_secs(2) {
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok(())
}
