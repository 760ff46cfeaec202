//! How the server is set up, and why it may not start.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;

use alsike_api::Deployment;
use alsike_api::results::Retention;

use crate::access::Keys;
use crate::browser::Origin;

pub struct Config {
    pub deployment: Deployment,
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
    /// Pages of these may call with a token.
    pub origins: Vec<Origin>,
    /// Of the lists that pages have shown.
    pub retention: Retention,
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
    pub(crate) fn cannot_listen(&self, cause: std::io::Error) -> Error {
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
