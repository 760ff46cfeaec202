//! The HTTP service.

mod connections;
mod error;
mod openapi;
mod pool;
mod routes;
mod state;
pub mod wire;

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;

use alsike_store::models::ModelDirectory;

pub use openapi::openapi_json;
pub use state::Served;

use state::App;

pub struct Config {
    pub models: ModelDirectory,
    pub host: String,
    pub port: u16,
    /// Where the pictures that the catalogue names are, if not beside it.
    pub images: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Model(#[from] alsike_store::Error),
    #[error("cannot listen on {host}, port {port}: {cause}; choose another with --host or --port")]
    Listen { host: String, port: u16, cause: std::io::Error },
    #[error("the server failed: {0}")]
    Io(#[from] std::io::Error),
}

/// Loads the model, calls `on_ready` once requests are taken, and serves until SIGINT or SIGTERM.
pub fn serve(config: Config, on_ready: impl FnOnce(SocketAddr)) -> Result<(), Error> {
    let served = Arc::new(Served::load(&config.models, &config.models.require_current()?)?);
    let listener = TcpListener::bind((config.host.as_str(), config.port));
    let listener = listener.map_err(|cause| Error::Listen { host: config.host.clone(), port: config.port, cause })?;
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut runtime = match cores {
        1 => tokio::runtime::Builder::new_current_thread(),
        _ => tokio::runtime::Builder::new_multi_thread(),
    };
    let runtime = runtime.max_blocking_threads(cores).enable_all().build()?;

    let warming = served.clone();
    std::thread::spawn(move || warming.recommender.warm_up());
    let router = routes::router(Arc::new(App::new(served, config)));
    let result = runtime.block_on(connections::serve(listener, router, on_ready));
    runtime.shutdown_background();
    Ok(result?)
}
