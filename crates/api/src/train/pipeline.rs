//! The order of a training's steps, whatever does the work.

use std::path::{Path, PathBuf};
use std::time::Instant;

use alsike_engine::ids::{IdType, Ids, json_integer};
use alsike_engine::settings::Settings;
use alsike_state::State;
use alsike_store::catalog::Listing;
use alsike_store::events::{IdTypes, Reading};
use alsike_store::models::{self, Manifest, Provenance, Timings};
use alsike_trainer::Plan;

use super::amendments::Amendments;
use super::gate::{self, Incumbent};
use super::job::Job;
use super::options::TrainOptions;
use super::progress::{Observer, Survey};
use crate::deployment::Deployment;
use crate::error::{Error, Result};
use crate::storefront::Shape;

/// Holds the events, and does the steps that need them all.
pub trait Backend {
    /// The events, or a handle on them.
    type Events;
    type Fitted;

    fn read(&self, job: &Job, state: &mut State) -> Result<(Self::Events, Survey)>;
    fn plan(&self, job: &Job, events: &Self::Events, survey: &Survey, listing: Option<&Listing>) -> Result<Plan>;
    /// The catalogue is handed over, so that a backend with no use for it can free it.
    fn fit(
        &self,
        job: &Job,
        events: Self::Events,
        settings: Settings,
        catalog: (Option<Listing>, Amendments),
    ) -> Result<Self::Fitted>;
    /// Writes a version, without putting it in service.
    fn save(&self, job: &Job, fitted: Self::Fitted, record: Provenance) -> Result<Manifest>;

    /// Whether the number of events says how good the model is. That of an import does not.
    fn learns_from_events(&self) -> bool {
        true
    }
}

fn timed<T>(seconds: &mut f64, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    *seconds += start.elapsed().as_secs_f64();
    result
}

impl Deployment {
    /// Like [`train`](Self::train), with another backend than this machine's memory.
    pub fn train_on(&self, backend: &impl Backend, options: &TrainOptions, observer: Observer) -> Result<Manifest> {
        let job = Job::new(self, &options.recipe, observer)?;
        let (fitted, record, mut state) = self.fit_on(backend, &job, options)?;
        self.release(backend.save(&job, fitted, record)?, &mut state)
    }

    /// Every step before saving.
    pub(super) fn fit_on<B: Backend>(
        &self,
        backend: &B,
        job: &Job,
        options: &TrainOptions,
    ) -> Result<(B::Fitted, Provenance, State)> {
        let incumbent = self.incumbent()?;
        let mut state = self.state_under(incumbent.as_ref().map(|it| &it.manifest))?;
        // Asked now, so that a state that is wrong or cannot be read stops the run before the long part.
        state.position()?;

        let mut timings = Timings::default();
        let (events, survey) = timed(&mut timings.read_seconds, || backend.read(job, &mut state))?;
        let mut listing = timed(&mut timings.read_seconds, || job.read_catalog(&survey.reading, &survey.items))?;
        let catalog_in_service = incumbent.as_ref().and_then(|it| it.catalog.as_ref());
        let amendments = Amendments::find(listing.as_mut(), catalog_in_service, &mut state)?;
        let all_items = listing.as_ref().map_or(&survey.items, |listing| &listing.catalog.ids);
        let item_id_type =
            id_type(options.id_type, incumbent.as_ref(), natural_id_type(&survey.reading, all_items), all_items)?;
        let objection = incumbent.as_ref().and_then(|incumbent| {
            let too_few = gate::too_few_events(survey.size.events, incumbent).filter(|_| backend.learns_from_events());
            too_few.or_else(|| gate::lost_catalog(listing.as_ref(), &survey.items, incumbent))
        });
        let replaces = incumbent.map(|it| it.manifest.version);
        if !self.models.is_nowhere() {
            self.models.check_writable()?;
        }
        // Fitting may take longer than a database keeps an idle connection.
        state.close();

        let Plan { settings, tuning, .. } =
            timed(&mut timings.tune_seconds, || backend.plan(job, &events, &survey, listing.as_ref()))?;
        let encoders = listing.as_ref().map(|listing| listing.encoders.clone()).unwrap_or_default();
        let shape = Shape::of_new(listing.as_ref(), &settings, survey.meaning.values);
        let objection = match (objection, self.broken_scenario(shape)?) {
            (Some(first), Some(second)) => Some(format!("{first}, and {second}")),
            (first, second) => first.or(second),
        };
        let fitted = timed(&mut timings.fit_seconds, || backend.fit(job, events, settings, (listing, amendments)))?;
        let record = Provenance {
            item_id_type,
            data: Reading { events: survey.size.events, flags: Some(job.flags.clone()), ..survey.reading },
            catalog_folder: job.input.catalog.as_deref().and_then(folder_of),
            encoders,
            quality: tuning.quality().cloned(),
            timings,
            absorbed: survey.absorption.absorbed,
            replaces,
            refused: objection.or_else(|| gate::worse_than_baseline(&tuning)).filter(|_| !options.force),
        };
        Ok((fitted, record, state))
    }

    /// Puts a version that was just written in service, unless the gate objected to it.
    pub(super) fn release(&self, manifest: Manifest, state: &mut State) -> Result<Manifest> {
        if let Some(reason) = manifest.record.refused {
            return Err(Error::Refused { version: manifest.version, reason });
        }
        // The state may have been lost or restored meanwhile.
        if let Some(position) = state.position()? {
            self.remember(&position)?;
        }
        self.models.put_in_service(&manifest.version)?;
        Ok(manifest)
    }

    /// A damaged version is no reason to stop: a new one is the cure for that.
    pub(super) fn incumbent(&self) -> Result<Option<Incumbent>> {
        let Some(manifest) = self.models.manifest_in_service()? else { return Ok(None) };
        let catalog = match self.models.catalog(&manifest) {
            Err(models::Error::Damaged { .. }) => None,
            loaded => loaded?,
        };
        Ok(Some(Incumbent { manifest, catalog }))
    }
}

/// A frame's column of text stays text, even if all of it is digits.
fn natural_id_type(reading: &Reading, items: &Ids) -> IdType {
    if reading.id_types.as_ref().is_some_and(IdTypes::has_text_items) { IdType::String } else { items.natural_type() }
}

/// Clients parse ids by their JSON type, so it changes only when asked to.
pub(super) fn id_type(
    asked: Option<IdType>,
    incumbent: Option<&Incumbent>,
    usual: IdType,
    items: &Ids,
) -> Result<IdType> {
    let kept = incumbent.map(|it| it.manifest.record.item_id_type);
    let chosen = asked.or(kept).unwrap_or(usual);
    match items.iter().find(|id| chosen == IdType::Number && json_integer(id).is_none()) {
        Some(id) if asked.is_some() => Err(Error::NotANumber { id: id.into() }),
        Some(id) => Err(Error::NoLongerNumbers { id: id.into() }),
        None => Ok(chosen),
    }
}

fn folder_of(catalog: &Path) -> Option<PathBuf> {
    let path = catalog.canonicalize().ok().filter(|path| path.is_file() && path.to_str().is_some())?;
    Some(path.parent()?.into())
}
