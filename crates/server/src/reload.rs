//! Follows the version in service, and swaps each new one in once it has proved whole.

use std::collections::BTreeSet;
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use alsike_api::live::Overlay;
use alsike_api::storefront::Versions;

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
    old.into_iter().for_each(free);
    Ok(())
}

/// Loads the versions that scenarios and experiments name, and frees those that they no longer do. False if any failed.
pub(crate) fn load_named(app: &App) -> bool {
    let _loading = app.loading.lock().unwrap_or_else(PoisonError::into_inner);
    let Versions { current, named } = app.writer.versions();
    let mut wanted = current.storefront.named_versions();
    wanted.remove(&current.manifest.version);
    let loaded: BTreeSet<String> = named.into_iter().map(|served| served.manifest.version.clone()).collect();
    drop(current);
    if wanted == loaded {
        return true;
    }
    let load = |version: &String| {
        let followed = app.config.deployment.follow(version, LIVE_EVENT_BYTES);
        Some(
            followed
                .inspect_err(|error| tracing::error!(version, %error, "cannot load a version that is named"))
                .ok()?
                .0,
        )
    };
    let overlays: Vec<Overlay> = wanted.difference(&loaded).filter_map(load).collect();
    let is_whole = overlays.len() == wanted.difference(&loaded).count();
    app.writer.name(overlays).into_iter().for_each(free);
    allocator::trim();
    is_whole
}

pub(crate) fn follow_named(app: &App) -> ! {
    let mut wait = LOOK_EVERY;
    loop {
        std::thread::sleep(wait);
        wait = if load_named(app) { LOOK_EVERY } else { (2 * wait).min(LONGEST_WAIT) };
    }
}

fn free(old: Overlay) {
    // Freeing a model takes a while, so it should happen here and not in whichever request holds it last.
    let start = Instant::now();
    while Arc::strong_count(old.served()) > 1 && start.elapsed() < Duration::from_secs(2) {
        std::thread::sleep(Duration::from_millis(5));
    }
}
