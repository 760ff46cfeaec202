//! What every HTTP client here has in common.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use reqwest::blocking::{Client, ClientBuilder};
use reqwest::header::HeaderMap;

use crate::error::{ModelError, with_causes};

#[allow(deprecated, reason = "the other provider adds minutes to every build")]
pub(crate) fn client(configure: impl FnOnce(ClientBuilder) -> ClientBuilder) -> Result<Client, ModelError> {
    rustls::crypto::ring::default_provider().install_default().ok();
    let builder = Client::builder().user_agent(concat!("alsike/", env!("CARGO_PKG_VERSION")));
    let built = configure(builder.connect_timeout(Duration::from_secs(5))).build();
    built.map_err(|cause| ModelError::Fatal(format!("cannot set up HTTP: {}", with_causes(&cause))))
}

pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// Half a second, doubling up to eight, and shortened at random so that threads do not return together.
pub(crate) fn backoff(earlier_waits: u32) -> Duration {
    let chance = RandomState::new().hash_one(earlier_waits) as f64 / u64::MAX as f64;
    Duration::from_millis(500 << earlier_waits.min(4)).mul_f64(1.0 - chance / 4.0)
}
