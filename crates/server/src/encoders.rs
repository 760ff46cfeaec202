//! Embeds items and searches with the models that made the catalogue's vectors.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use alsike_api::live::Served;
use axum::http::StatusCode;
use serde_json::{Map, Value};

use crate::error::ApiError;
use crate::threads::Threads;

const RUNNING: usize = 16;
/// Long enough to download a model on its first use.
const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub enum Input<'a> {
    Item(&'a Map<String, Value>),
    Text(&'a str),
    Image(&'a [u8]),
}

#[derive(Debug)]
pub enum EncodeError {
    Input(String),
    /// The model takes no input of this sort.
    Unsupported(String),
    Unavailable(String),
}

pub trait Encoder: Send + Sync {
    /// The fields of an item that it reads.
    fn fields(&self) -> Vec<String>;
    /// May block. Empty for an item whose fields are blank.
    fn embed(&self, input: Input) -> Result<Vec<f32>, EncodeError>;
}

/// Makes an encoder from what `enrich` recorded of a column. It must load nothing yet.
pub type EncoderMaker = Box<dyn Fn(&Value) -> Result<Arc<dyn Encoder>, String> + Send + Sync>;

impl EncodeError {
    /// `place` names the part of the request that was embedded.
    pub(crate) fn at(self, place: &str) -> ApiError {
        match self {
            Self::Input(why) | Self::Unsupported(why) => {
                ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, format!("{place}: {why}"))
            }
            // The cause may name an address or a path.
            Self::Unavailable(error) => {
                tracing::error!(error, "the encoder failed");
                unavailable()
            }
        }
    }
}

fn unavailable() -> ApiError {
    ApiError::new(
        StatusCode::SERVICE_UNAVAILABLE,
        "the encoder cannot be used now; see the server's log, and try again later",
    )
}

pub(crate) struct Encoders {
    /// By their records, so that a new version with the same ones loads nothing again.
    made: Mutex<HashMap<Value, Arc<dyn Encoder>>>,
    maker: EncoderMaker,
    threads: Threads,
}

impl Encoders {
    pub fn new(maker: EncoderMaker) -> Self {
        Self { made: Mutex::default(), maker, threads: Threads::new(RUNNING) }
    }

    /// `None` for a column that the user brought.
    pub fn of(&self, served: &Served, space: &str) -> Result<Option<Arc<dyn Encoder>>, EncodeError> {
        let records = &served.manifest.record.encoders;
        let Some(record) = records.get(space) else { return Ok(None) };
        let mut made = self.made.lock().unwrap_or_else(PoisonError::into_inner);
        if !made.contains_key(record) {
            made.retain(|known, _| records.values().any(|record| record == known));
            made.insert(record.clone(), (self.maker)(record).map_err(EncodeError::Unavailable)?);
        }
        Ok(made.get(record).cloned())
    }

    /// On a thread of its own: a stalled encoder must not hold up the pool that ranks lists.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T, ApiError> {
        tokio::time::timeout(TIMEOUT, self.threads.run(work)).await.map_err(|_| unavailable())?
    }
}
