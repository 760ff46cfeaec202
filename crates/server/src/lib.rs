//! The HTTP service.

mod access;
mod allocator;
mod app;
mod body;
mod browser;
mod config;
mod connections;
mod encoders;
mod error;
mod item_vectors;
mod metrics;
mod middleware;
mod openapi;
mod pool;
mod rate;
mod recording;
mod reload;
mod routes;
mod threads;
mod witness;
mod writer;

use std::net::SocketAddr;
use std::sync::Arc;

pub use access::Keys;
pub use browser::Origin;
pub use config::{Config, Error};
pub use encoders::{EncodeError, Encoder, EncoderMaker, Input};
pub use openapi::openapi_json;

use access::Access;
use app::App;
use middleware::Middleware;

/// Loads the model, calls `on_ready` once requests are taken, and serves until SIGINT or SIGTERM.
pub fn serve(config: Config, encoders: EncoderMaker, on_ready: impl FnOnce(SocketAddr)) -> Result<(), Error> {
    let addresses = config.addresses()?;
    // Without its state, deleted users and hidden items would be served, so that stops the start.
    let version = config.deployment.models.require_current().map_err(alsike_api::Error::from)?;
    let (overlay, state) = config.deployment.follow(&version, reload::LIVE_EVENT_BYTES)?;
    let listener = connections::bind(&addresses).map_err(|cause| config.cannot_listen(cause))?;

    let access = Access::new(config.keys.clone(), config.no_auth);
    let app = Arc::new(App::start(overlay, state, config, encoders));
    // Before the first page, so that a restart leaves nobody out of an experiment.
    reload::load_named(&app);
    let in_background = |work: fn(&App) -> !| {
        let app = app.clone();
        std::thread::spawn(move || work(&app));
    };
    for work in [item_vectors::refresh, reload::follow_named, recording::flush, recording::follow] {
        in_background(work);
    }
    if app.config.reload {
        in_background(reload::follow);
    }

    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut runtime = match cores {
        1 => tokio::runtime::Builder::new_current_thread(),
        _ => tokio::runtime::Builder::new_multi_thread(),
    };
    let runtime = runtime.max_blocking_threads(cores).enable_all().build().map_err(|cause| Error::System { cause })?;
    let result =
        runtime.block_on(connections::serve(listener, Arc::new(Middleware::new(app.clone(), access)), on_ready));
    runtime.shutdown_background();
    app.recording.stop();
    app.writer.stop();
    result.map_err(|cause| Error::System { cause })
}
