//! What every request can reach.

use std::sync::{Arc, Mutex};

use alsike_api::live::{Overlay, Served, State};

use crate::body::MemoryBudget;
use crate::config::Config;
use crate::encoders::{EncoderMaker, Encoders};
use crate::error::ApiError;
use crate::metrics::Metrics;
use crate::pool::Pool;
use crate::rate::RateLimits;
use crate::recording::Recording;
use crate::threads::Threads;
use crate::witness::Witness;
use crate::writer::Writer;

const RUNNING_CHORES: usize = 8;

pub(crate) struct App {
    pub writer: Writer,
    pub pool: Pool,
    pub encoders: Encoders,
    pub memory: MemoryBudget,
    /// For what waits on a database or takes seconds, and so must stay off the pool that ranks lists.
    pub chores: Threads,
    pub recording: Recording,
    pub rates: RateLimits,
    /// Held while the versions that scenarios name are loaded.
    pub loading: Mutex<()>,
    pub metrics: Arc<Metrics>,
    pub config: Config,
}

impl App {
    pub fn start(overlay: Overlay, state: State, config: Config, encoders: EncoderMaker) -> Self {
        let recording = Recording::new(&config.deployment, overlay.served());
        let writer = Writer::start(overlay, state, Witness::start(config.deployment.clone()));
        let metrics = Arc::new(Metrics::new());
        Self {
            writer,
            pool: Pool::new(config.queue),
            encoders: Encoders::new(encoders),
            memory: MemoryBudget::new(),
            chores: Threads::new(RUNNING_CHORES),
            recording,
            rates: RateLimits::new(),
            loading: Mutex::default(),
            metrics,
            config,
        }
    }

    /// A request calls this once, and so sees one version.
    pub fn served(&self) -> Arc<Served> {
        self.writer.served()
    }

    /// Runs `work` among the [chores](Self::chores).
    pub async fn chore<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        let app = self.clone();
        self.chores.run(move || work(&app)).await?
    }
}
