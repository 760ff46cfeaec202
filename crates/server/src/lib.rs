//! The HTTP service.

mod access;
mod app;
mod body;
mod connections;
mod encoders;
mod error;
mod front;
mod item_vectors;
mod keeper;
mod metrics;
mod openapi;
mod pool;
mod reload;
mod routes;
mod witness;

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::Arc;

use alsike_api::live::StateLocation;
use alsike_store::models::ModelDirectory;

pub use access::Keys;
pub use encoders::{EncodeError, Encoder, EncoderMaker, Input};
pub use openapi::openapi_json;

use access::Gate;
use app::App;
use front::Front;

pub struct Config {
    pub models: ModelDirectory,
    pub state: StateLocation,
    pub host: String,
    pub port: u16,
    pub keys: Keys,
    /// Opens the basic form of `/predict` to callers with no key.
    pub no_auth: bool,
    /// Whether to follow the version in service.
    pub reload: bool,
    /// How many requests may be running or waiting.
    pub queue: usize,
    /// Logs every request, and not only failed ones.
    pub access_log: bool,
    /// Where the pictures that the catalogue names are, if not beside it.
    pub images: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] alsike_api::Error),
    #[error(
        "{host} can be reached from other machines, so the server needs a key: set ALSIKE_API_KEY, and ALSIKE_ADMIN_KEY \
         to change items and read users; or pass --no-auth to open the basic form of /predict alone"
    )]
    NoKey { host: String },
    #[error("cannot listen on {host}, port {port}: {cause}; choose another with --host or --port")]
    Listen { host: String, port: u16, cause: std::io::Error },
    #[error("the server failed: {cause}")]
    System { cause: std::io::Error },
}

impl Config {
    fn deployment(&self) -> alsike_api::Deployment {
        alsike_api::Deployment { models: self.models.clone(), state_location: self.state.clone() }
    }

    fn cannot_listen(&self, cause: std::io::Error) -> Error {
        Error::Listen { host: self.host.clone(), port: self.port, cause }
    }

    /// The addresses to listen on, if it is safe to.
    pub fn addresses(&self) -> Result<Vec<SocketAddr>, Error> {
        let addresses: Vec<_> =
            (self.host.as_str(), self.port).to_socket_addrs().map_err(|cause| self.cannot_listen(cause))?.collect();
        match self.keys.is_empty() && !self.no_auth && !addresses.iter().all(|address| address.ip().is_loopback()) {
            true => Err(Error::NoKey { host: self.host.clone() }),
            false => Ok(addresses),
        }
    }
}

/// Loads the model, calls `on_ready` once requests are taken, and serves until SIGINT or SIGTERM.
pub fn serve(config: Config, encoders: EncoderMaker, on_ready: impl FnOnce(SocketAddr)) -> Result<(), Error> {
    let addresses = config.addresses()?;
    // Without its state, deleted users and hidden items would be served, so that stops the start.
    let version = config.models.require_current().map_err(alsike_api::Error::from)?;
    let (overlay, state) = config.deployment().follow(&version, reload::LIVE_EVENT_BYTES)?;
    let listener = connections::bind(&addresses).map_err(|cause| config.cannot_listen(cause))?;

    let gate = Gate::new(config.keys.clone(), config.no_auth);
    let app = Arc::new(App::start(overlay, state, config, encoders));
    let refreshed = app.clone();
    std::thread::spawn(move || item_vectors::refresh(&refreshed));
    if app.config.reload {
        let app = app.clone();
        std::thread::spawn(move || reload::follow(&app));
    }

    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut runtime = match cores {
        1 => tokio::runtime::Builder::new_current_thread(),
        _ => tokio::runtime::Builder::new_multi_thread(),
    };
    let runtime = runtime.max_blocking_threads(cores).enable_all().build().map_err(|cause| Error::System { cause })?;
    let result = runtime.block_on(connections::serve(listener, Arc::new(Front::new(app.clone(), gate)), on_ready));
    runtime.shutdown_background();
    app.keeper.stop();
    result.map_err(|cause| Error::System { cause })
}
