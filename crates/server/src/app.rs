//! What every request can reach.

use std::sync::Arc;

use alsike_api::live::{Overlay, Served, State};

use crate::Config;
use crate::body::BodyBudget;
use crate::encoders::{EncoderMaker, Encoders};
use crate::keeper::Keeper;
use crate::metrics::Metrics;
use crate::pool::Pool;
use crate::witness::Witness;

pub(crate) struct App {
    pub keeper: Keeper,
    pub pool: Pool,
    pub encoders: Encoders,
    pub bodies: BodyBudget,
    pub metrics: Arc<Metrics>,
    pub config: Config,
}

impl App {
    pub fn start(overlay: Overlay, state: State, config: Config, encoders: EncoderMaker) -> Self {
        let keeper = Keeper::start(overlay, state, Witness::start(config.deployment()));
        let metrics = Arc::new(Metrics::new());
        Self {
            keeper,
            pool: Pool::new(config.queue),
            encoders: Encoders::new(encoders),
            bodies: BodyBudget::new(),
            metrics,
            config,
        }
    }

    /// A request calls this once, and so sees one version.
    pub fn served(&self) -> Arc<Served> {
        self.keeper.served()
    }
}
