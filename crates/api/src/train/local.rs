//! Training in this machine's memory.

use std::time::Instant;

use alsike_engine::events::EventLog;
use alsike_engine::model::Model;
use alsike_engine::settings::Settings;
use alsike_state::State;
use alsike_store::catalog::Listing;
use alsike_store::models::{Manifest, Provenance};
use alsike_trainer::Plan;

use super::amendments::Amendments;
use super::job::Job;
use super::options::TrainOptions;
use super::pipeline::Backend;
use super::progress::{Observer, Progress, Survey};
use crate::absorb::StoredEvents;
use crate::deployment::Deployment;
use crate::error::Result;

pub(super) struct Local;

impl Job<'_> {
    pub(crate) fn fit(
        &self,
        log: EventLog,
        settings: &Settings,
        listing: Option<&Listing>,
        amendments: &Amendments,
    ) -> Result<Model> {
        let start = Instant::now();
        let model = self
            .observed(|observer| amendments.attach(alsike_trainer::fit(log, settings, observer)?, listing, observer))?;
        (self.observer)(Progress::Fitted { seconds: start.elapsed().as_secs_f64() });
        (self.observer)(Progress::Assembled(&model));
        Ok(model)
    }
}

impl Backend for Local {
    type Events = EventLog;
    type Fitted = Model;

    fn read(&self, job: &Job, state: &mut State) -> Result<(EventLog, Survey)> {
        job.read_events(&job.sources()?, Some((state, StoredEvents::Absorb)))
    }

    fn plan(&self, job: &Job, log: &EventLog, survey: &Survey, listing: Option<&Listing>) -> Result<Plan> {
        job.tune(log, survey.size, listing)
    }

    fn fit(
        &self,
        job: &Job,
        log: EventLog,
        settings: Settings,
        (listing, amendments): (Option<Listing>, Amendments),
    ) -> Result<Model> {
        job.fit(log, &settings, listing.as_ref(), &amendments)
    }

    fn save(&self, job: &Job, model: Model, record: Provenance) -> Result<Manifest> {
        Ok(job.deployment.models.save(&model, record)?)
    }
}

impl Deployment {
    /// Reads the events and the live state, tunes, fits, writes a version and puts it in service.
    ///
    /// A version that the gate objects to is written but not put in service, and the result is [`Error::Refused`].
    ///
    /// [`Error::Refused`]: crate::Error::Refused
    pub fn train(&self, options: &TrainOptions, observer: Observer) -> Result<Manifest> {
        self.train_on(&Local, options, observer)
    }
}
