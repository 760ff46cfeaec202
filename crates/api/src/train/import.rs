//! Makes a version of factors that Spark fitted.

use std::path::PathBuf;
use std::sync::Arc;

use alsike_engine::events::{EventLog, Meaning};
use alsike_engine::model::Model;
use alsike_engine::settings::{Imported, Settings};
use alsike_engine::weighting::Calibration;
use alsike_state::{Position, State};
use alsike_store::catalog::Listing;
use alsike_store::events::Reading;
use alsike_store::models::{Absorbed, Manifest, Provenance};
use alsike_store::spark::{self, SparkSettings};
use alsike_trainer::assemble::model_around;
use alsike_trainer::{Choices, Plan, Size, Tuning};

use super::amendments::Amendments;
use super::job::Job;
use super::options::{Input, Recipe, TrainOptions};
use super::pipeline::Backend;
use super::progress::{Observer, Progress, Survey};
use crate::absorb::{Absorption, StoredEvents};
use crate::deployment::Deployment;
use crate::error::{Error, Result};

#[derive(Clone, Default)]
pub struct ImportOptions {
    /// What `ALSModel.save` wrote.
    pub folder: PathBuf,
    /// What it was trained with, which Spark does not save. Histories and explanations need it.
    pub settings: Option<SparkSettings>,
    /// The events that it was trained on, if they are at hand, and a catalogue.
    pub input: Input,
    /// Puts the version in service even if the gate objects.
    pub force: bool,
}

struct Import(Model);

/// What a version has absorbed if every event that the state still holds is to lie over it.
pub(super) fn before_stored_events(head: Position) -> Position {
    Position { sequence: head.pruned, writer: String::new(), ..head }
}

impl Backend for Import {
    type Events = Option<EventLog>;
    type Fitted = Model;

    /// The factors cannot take in new users or items, so every stored event stays in the state and lies over them.
    fn read(&self, job: &Job, state: &mut State) -> Result<(Option<EventLog>, Survey)> {
        let Self(model) = self;
        let sources = job.sources()?;
        let read = || job.read_events(&sources, Some((state, StoredEvents::LeaveOut)));
        let (log, survey) = (!sources.is_empty()).then(read).transpose()?.unzip();
        let position = state.position()?.map(before_stored_events);
        let absorbed = Absorbed { position, events: 0, files_read: alsike_state::now() };
        let Calibration { values, rating_scale, .. } = model.calibration;
        let survey = Survey {
            size: Size {
                users: model.users.len(),
                items: model.items.len(),
                events: log.as_ref().map_or(0, EventLog::len),
            },
            reading: survey.map_or_else(Reading::default, |survey| survey.reading),
            meaning: Meaning::new(values, rating_scale, Vec::new()),
            absorption: Absorption { absorbed, ..Absorption::default() },
            pairs: 0,
            items: model.items.clone(),
        };
        Ok((log, survey))
    }

    fn plan(&self, _: &Job, log: &Option<EventLog>, _: &Survey, listing: Option<&Listing>) -> Result<Plan> {
        if log.is_none() && listing.is_some_and(|listing| listing.embeddings.is_some()) {
            return Err(Error::Conflict(
                "a catalogue with embeddings needs --events, to tell new items from known ones",
            ));
        }
        let mut settings = self.0.settings.clone();
        log.iter().for_each(|log| settings.settle_types(&log.meaning));
        settings.imported = settings.imported.map(|imported| Imported { has_histories: log.is_some(), ..imported });
        Ok(Plan { settings, tuning: Tuning::NotAsked, order: None })
    }

    fn fit(
        &self,
        job: &Job,
        log: Option<EventLog>,
        settings: Settings,
        (listing, amendments): (Option<Listing>, Amendments),
    ) -> Result<Model> {
        let mut model = self.0.clone();
        if let Some(log) = log {
            let Meaning { values, rating_scale, .. } = log.meaning;
            let calibration = Calibration { values, rating_scale, ..model.calibration };
            let histories = spark::histories(&model, log, &settings);
            if histories.is_empty() {
                return Err(Error::Conflict(
                    "no event is of a user and an item of the model; the ids must be those that Spark saw",
                ));
            }
            model = model_around(
                model.users,
                model.items,
                Arc::new(histories),
                &settings,
                calibration,
                model.factors,
                &|_| {},
            )?;
        }
        let model = job.observed(|observer| amendments.attach(model, listing.as_ref(), observer))?;
        (job.observer)(Progress::Assembled(&model));
        Ok(model)
    }

    fn save(&self, job: &Job, model: Model, record: Provenance) -> Result<Manifest> {
        Ok(job.deployment.models.save(&model, record)?)
    }

    fn learns_from_events(&self) -> bool {
        false
    }
}

impl Deployment {
    /// Makes a version of a model that Spark saved, and puts it in service.
    pub fn import(&self, options: &ImportOptions, observer: Observer) -> Result<Manifest> {
        self.models.check_writable()?;
        let model = spark::read(&options.folder, options.settings)?;
        let choices = Choices { plain: true, explicit: model.settings.objective.explicit, ..Choices::default() };
        let recipe = Recipe { input: options.input.clone(), choices, params: None };
        self.train_on(&Import(model), &TrainOptions { recipe, id_type: None, force: options.force }, observer)
    }
}
