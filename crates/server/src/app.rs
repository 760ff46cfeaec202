//! What every request can reach.

use std::sync::{Arc, PoisonError, RwLock};

use alsike_api::live::{Overlay, Served, State};

use crate::Config;
use crate::body::BodyBudget;
use crate::encoders::{EncoderMaker, Encoders};
use crate::keeper::Keeper;
use crate::metrics::Metrics;
use crate::pool::Pool;

/// The latest [`Served`], which only the keeper replaces.
pub(crate) struct Current(RwLock<Arc<Served>>);

impl Current {
    pub fn get(&self) -> Arc<Served> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn set(&self, served: &Arc<Served>) {
        let old = std::mem::replace(&mut *self.0.write().unwrap_or_else(PoisonError::into_inner), served.clone());
        // Freed here, with the lock released.
        drop(old);
    }
}

pub(crate) struct App {
    current: Arc<Current>,
    pub keeper: Keeper,
    pub pool: Pool,
    pub encoders: Encoders,
    pub bodies: BodyBudget,
    pub metrics: Arc<Metrics>,
    pub config: Config,
}

impl App {
    pub fn start(overlay: Overlay, state: State, config: Config, encoders: EncoderMaker) -> Self {
        let (current, metrics) = (Arc::new(Current(RwLock::new(overlay.served().clone()))), Arc::new(Metrics::new()));
        let keeper = Keeper::start(overlay, state, current.clone(), metrics.clone());
        Self {
            current,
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
        self.current.get()
    }
}
