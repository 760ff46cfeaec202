//! What every request can reach.

use std::sync::Arc;

use alsike_api::live::{Overlay, Served, State};

use crate::body::MemoryBudget;
use crate::config::Config;
use crate::encoders::{EncoderMaker, Encoders};
use crate::metrics::Metrics;
use crate::pool::Pool;
use crate::witness::Witness;
use crate::writer::Writer;

pub(crate) struct App {
    pub writer: Writer,
    pub pool: Pool,
    pub encoders: Encoders,
    pub memory: MemoryBudget,
    pub metrics: Arc<Metrics>,
    pub config: Config,
}

impl App {
    pub fn start(overlay: Overlay, state: State, config: Config, encoders: EncoderMaker) -> Self {
        let writer = Writer::start(overlay, state, Witness::start(config.deployment.clone()));
        let metrics = Arc::new(Metrics::new());
        Self {
            writer,
            pool: Pool::new(config.queue),
            encoders: Encoders::new(encoders),
            memory: MemoryBudget::new(),
            metrics,
            config,
        }
    }

    /// A request calls this once, and so sees one version.
    pub fn served(&self) -> Arc<Served> {
        self.writer.served()
    }
}
