//! What every request can reach.

use std::sync::Arc;

use alsike_engine::recommender::Recommender;
use alsike_store::models::{Manifest, ModelDirectory};

use crate::Config;
use crate::pool::Pool;

/// One version of the model, ready to answer.
pub struct Served {
    pub recommender: Recommender,
    pub manifest: Manifest,
}

impl Served {
    pub fn load(models: &ModelDirectory, version: &str) -> alsike_store::Result<Self> {
        let (model, manifest) = models.load(version)?;
        Ok(Self { recommender: Recommender::new(model), manifest })
    }
}

pub(crate) struct App {
    served: Arc<Served>,
    pub pool: Pool,
    pub config: Config,
}

impl App {
    pub fn new(served: Arc<Served>, config: Config) -> Self {
        Self { served, pool: Pool::new(), config }
    }

    /// A request calls this once, and so sees one version.
    pub fn served(&self) -> Arc<Served> {
        self.served.clone()
    }
}
