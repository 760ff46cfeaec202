//! The steps that training, importing and evaluating share.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use alsike_engine::events::EventLog;
use alsike_engine::filter::Filter;
use alsike_engine::ids::Ids;
use alsike_engine::weighting::ValueKind;
use alsike_state::{PostgresUrl, State, StateLocation};
use alsike_store::catalog::{CatalogOptions, Listing};
use alsike_store::events::{ReadFlags, ReadOptions, Reading};
use alsike_store::models::read_settings;
use alsike_tables::table::{Source, sources};
use alsike_tables::time::date_literal;
use alsike_trainer::{Choices, Plan, Size, Tuning, content};

use super::event_types::with_types_settled;
use super::options::{Input, Params, Recipe};
use super::progress::{Observer, Progress, Survey};
use crate::absorb::{Absorber, FileFacts, Snapshot, StoredEvents};
use crate::deployment::Deployment;
use crate::error::{Error, Result};

/// A recipe that has been checked, and completed from the version in service.
pub struct Job<'a> {
    pub deployment: &'a Deployment,
    pub input: &'a Input,
    pub choices: Choices,
    pub read_options: ReadOptions,
    /// As they are recorded for the next training: those that were given or reused.
    pub flags: ReadFlags,
    pub observer: Observer<'a>,
}

impl<'a> Job<'a> {
    pub(crate) fn new(deployment: &'a Deployment, recipe: &'a Recipe, observer: Observer<'a>) -> Result<Self> {
        let Recipe { input, choices, params } = recipe;
        let models = &deployment.models;
        let mut flags = input.flags.clone();
        let params = match params {
            Some(Params::Current) => {
                let manifest = models.manifest(&models.require_current()?)?;
                flags = flags.or(&manifest.record.data.reusable_flags());
                Some(manifest.settings)
            }
            Some(Params::File(path)) => Some(read_settings(path)?),
            None => choices.params.clone(),
        };
        if choices.explicit && params.as_ref().is_some_and(|params| !params.objective.explicit) {
            return Err(Error::Conflict(
                "--explicit cannot reuse the settings of an implicit model; leave out --params",
            ));
        }
        let choices = with_types_settled(Choices { params, ..choices.clone() })?;
        choices.check()?;

        let needs_ratings = choices.is_explicit() || flags.rating_scale.is_some();
        if needs_ratings && flags.values == Some(ValueKind::Counts) {
            return Err(Error::Conflict(
                "--values counts cannot go with --explicit or --rating-scale, which are for ratings",
            ));
        }
        if flags.unrated.is_some() && flags.rating_scale.is_none() {
            return Err(Error::Conflict(
                "--unrated needs the scale of the other ratings, such as --rating-scale 1..10",
            ));
        }
        let read_options = ReadOptions {
            flags: ReadFlags { values: flags.values.or(needs_ratings.then_some(ValueKind::Ratings)), ..flags.clone() },
            required: input.flags.columns.clone(),
            condition: input.condition.as_deref().map(|sql| Filter::parse(sql, date_literal)).transpose()?,
            scale_matters: !choices.is_plain() && !choices.is_explicit(),
            predicts_ratings: choices.is_explicit(),
            is_checked: true,
            judgement: None,
        };
        Ok(Self { deployment, input, choices, read_options, flags, observer })
    }

    /// The files and queries that hold the events.
    pub fn sources(&self) -> Result<Vec<Source>> {
        self.sources_with(self.input.query.as_deref())
    }

    pub(super) fn sources_with(&self, query: Option<&str>) -> Result<Vec<Source>> {
        let mut databases = Vec::new();
        let mut paths = Vec::new();
        for path in &self.input.events {
            match PostgresUrl::parse(&path.to_string_lossy())? {
                Some(database) => databases.push(database),
                None => paths.push(path.clone()),
            }
        }
        let mut all = sources(&paths)?;
        let sql = match (query, &databases[..], &self.deployment.state_location) {
            (None, [], _) => return Ok(all),
            (None, ..) => {
                return Err(Error::Conflict("a postgres:// URL among EVENTS needs --query to say what to read"));
            }
            (Some(sql), [_, ..], _) => sql,
            (Some(sql), [], StateLocation::Postgres(database)) => {
                databases.push(database.clone());
                sql
            }
            (Some(_), [], _) => {
                return Err(Error::Conflict(
                    "--query needs a database: give its postgres:// URL as EVENTS, or as --state",
                ));
            }
        };
        for database in databases {
            let sql = sql.to_owned();
            all.push(Source::produced(
                format!("the query on {database}"),
                Box::new(move || database.query_as_csv(&sql)),
            ));
        }
        Ok(all)
    }

    /// Reads all the events into memory, along with those of `state`.
    pub(crate) fn read_events(
        &self,
        sources: &[Source],
        state: Option<(&mut State, StoredEvents)>,
    ) -> Result<(EventLog, Survey)> {
        let bytes = Arc::default();
        (self.observer)(Progress::Reading { bytes: &bytes, total: sources.iter().map(Source::bytes).sum() });
        let (log, reading) = alsike_store::events::read(sources, &self.read_options, &bytes)?;
        let (mut state, stored) = state.map_or((None, StoredEvents::Absorb), |(state, stored)| (Some(state), stored));
        // After the files, so that it holds every live event that they may have a copy of.
        let snapshot = state.as_deref_mut().map_or(Ok(Snapshot::empty()), Snapshot::read)?;
        let files = FileFacts::of(&log, snapshot.read_at);
        let mut absorber = Absorber::new(log, (&reading, &files), &snapshot, &self.choices.event_classes);
        if let Some(state) = state {
            snapshot.each_page(state, |page| absorber.add(&page, |_| true))?;
        }
        let (log, absorption) = absorber.finish(stored)?;
        if log.is_empty() {
            return Err(Error::NobodyLeft);
        }
        let survey = Survey::of(&log, reading, absorption);
        (self.observer)(Progress::Read { survey: &survey, choices: &self.choices });
        Ok((log, survey))
    }

    /// `items` are those with events.
    pub(crate) fn read_catalog(&self, reading: &Reading, items: &Ids) -> Result<Option<Listing>> {
        let Some(path) = &self.input.catalog else { return Ok(None) };
        let listing = read_catalog(path, &self.flags, reading, items)?;
        (self.observer)(Progress::ReadCatalog { listing: &listing, items: items.len() });
        Ok(Some(listing))
    }

    /// Runs `work` with an observer of the trainer's own steps.
    pub fn observed<T>(&self, work: impl FnOnce(alsike_trainer::Observer) -> T) -> T {
        let observer = self.observer;
        work(&|progress| observer(Progress::Trainer(progress)))
    }

    /// Tunes what the choices leave open. `log` may be the sample of one of the size `whole`.
    pub fn tune(&self, log: &EventLog, whole: Size, listing: Option<&Listing>) -> Result<Plan> {
        let start = Instant::now();
        let choices = &self.choices;
        let mut plan = self.observed(|observer| alsike_trainer::plan(log, whole, choices, observer))?;
        (self.observer)(Progress::Tuned { plan: &plan, choices, seconds: start.elapsed().as_secs_f64() });

        let start = Instant::now();
        let Some(embeddings) = listing.and_then(|listing| listing.embeddings.as_deref()) else { return Ok(plan) };
        let tuned = self.observed(|observer| content::plan(log, whole, &plan.settings, embeddings, observer))?;
        let Some((content, cold)) = tuned else { return Ok(plan) };
        (self.observer)(Progress::TunedContent { cold: cold.as_ref(), seconds: start.elapsed().as_secs_f64() });
        plan.settings.content = Some(content);
        if let Tuning::Done(outcome) = &mut plan.tuning {
            outcome.quality.cold = cold;
        }
        Ok(plan)
    }
}

/// Reads the catalogue that goes with events whose `items` and `reading` are known.
pub fn read_catalog(path: &Path, flags: &ReadFlags, reading: &Reading, items: &Ids) -> Result<Listing> {
    Ok(alsike_store::catalog::read(path, items, &catalog_options(flags, reading))?)
}

pub(super) fn catalog_options<'a>(flags: &'a ReadFlags, reading: &'a Reading) -> CatalogOptions<'a> {
    let is_item_settled = flags.columns.item.is_some() || flags.skip_checks;
    CatalogOptions {
        id_column: flags.catalog_id_column.as_deref(),
        item_column: reading.columns.item.as_deref(),
        date_order: flags.date_order,
        ignored: &flags.catalog_ignore,
        encoding: flags.encoding,
        spare_event_columns: if is_item_settled { &[] } else { &reading.unused_columns },
        most_rows: None,
    }
}
