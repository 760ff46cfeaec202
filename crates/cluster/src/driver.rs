//! The library's training pipeline, with the events on a cluster.

use std::sync::Arc;
use std::time::Instant;

use alsike_api::absorb::Snapshot;
use alsike_api::train::{Amendments, Backend, Job, Observer, Progress, Survey, TrainOptions};
use alsike_api::{Deployment, Error};
use alsike_engine::events::EventLog;
use alsike_engine::ids::Ids;
use alsike_engine::model::Factors;
use alsike_engine::settings::Settings;
use alsike_engine::weighting::Calibration;
use alsike_state::State;
use alsike_store::catalog::Listing;
use alsike_store::events::{Evidence, ReadFlags, Reading, judge};
use alsike_store::models::{Manifest, Provenance};
use alsike_trainer::als::Als;
use alsike_trainer::{Choices, Plan, Size};
use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use crate::assembling::Outline;
use crate::jobs::{CachedEvents, SparkJob, ask};
use crate::message::Message;
use crate::numbering::Numbering;
use crate::pipes::INPUT_CHANGED;
use crate::places::Places;
use crate::reading::Instructions;
use crate::shard::Census;
use crate::solving::Counts;
use crate::users::united;

/// The recipe's events are one Parquet file with the input's first rows, by which the columns get their roles.
pub fn train(deployment: &Deployment, options: &TrainOptions, observer: Observer) -> Result<Manifest> {
    ensure!(options.recipe.input.condition.is_none(), "--where is not for Spark; filter the DataFrame or the query");
    let manifest = deployment.train_on(&Spark, options, observer)?;
    ask(SparkJob::Finish { version: &manifest.version }, Message::default().with_json(&())?).map(|_| manifest)
}

struct Spark;

/// What the driver knows of the events on the executors.
struct Shards {
    numbering: Numbering,
    users: Ids,
    census: Census,
    whole: Size,
    places: Places,
    _marker: Option<NamedTempFile>,
}

struct Fitted {
    shards: Shards,
    settings: Settings,
    calibration: Calibration,
    factors: Arc<Factors>,
    /// How many items each user has.
    pairs: Vec<u32>,
    amendments: Amendments,
}

fn failed(error: anyhow::Error) -> Error {
    Error::Backend(format!("{error:#}").into())
}

impl Backend for Spark {
    type Events = Shards;
    type Fitted = Fitted;

    fn read(&self, job: &Job, state: &mut State) -> alsike_api::Result<(Shards, Survey)> {
        let (shards, survey) = read(job, state).map_err(failed)?;
        (job.observer)(Progress::Read { survey: &survey, choices: &job.choices });
        Ok((shards, survey))
    }

    fn plan(&self, job: &Job, shards: &Shards, _: &Survey, listing: Option<&Listing>) -> alsike_api::Result<Plan> {
        job.tune(&sample(shards, &job.choices).map_err(failed)?, shards.whole, listing)
    }

    fn fit(
        &self,
        job: &Job,
        shards: Shards,
        settings: Settings,
        (listing, amendments): (Option<Listing>, Amendments),
    ) -> alsike_api::Result<Fitted> {
        drop(listing);
        let start = Instant::now();
        let (calibration, factors, pairs) =
            job.observed(|observer| fit(&shards, &settings, observer)).map_err(failed)?;
        (job.observer)(Progress::Fitted { seconds: start.elapsed().as_secs_f64() });
        Ok(Fitted { shards, settings, calibration, factors, pairs, amendments })
    }

    fn save(&self, job: &Job, fitted: Fitted, record: Provenance) -> alsike_api::Result<Manifest> {
        Ok(job.deployment.models.manifest(&assemble(fitted, record).map_err(failed)?)?)
    }
}

fn read(job: &Job, state: &mut State) -> Result<(Shards, Survey)> {
    let options = &job.read_options;
    let sample = job.sources()?.pop().context("the input's first rows are missing")?;
    let (Reading { columns, unused_columns, remarks, .. }, judgement) = judge(&sample, options)?;
    job.deployment.models.check_writable()?;
    let (places, marker) = Places::of(&job.deployment.models, job.input.catalog.as_deref())?;

    let snapshot = Snapshot::read(state)?;
    let mut live_events = Vec::new();
    snapshot.each_page(state, |page| live_events.extend(page))?;
    let source_of = |name: &'_ str| {
        judgement.paths.iter().find(|path| path.name() == name).map_or(name, |path| &path.column).to_owned()
    };
    let wanted: Vec<String> = columns.by_role().into_iter().filter_map(|(_, name)| name).map(source_of).collect();
    let instructions = Instructions {
        flags: ReadFlags { columns: columns.settled(), ..options.flags.clone() },
        judgement,
        predicts_ratings: options.predicts_ratings,
        classes: job.choices.event_classes.clone(),
        places,
    };
    let broadcast = Message::default().with_json(&instructions)?.with_json(&snapshot)?.with_json(&{ live_events })?;
    let (numbering, users, findings) = Numbering::of(ask(SparkJob::Read { columns: &wanted }, broadcast)?)?;

    let mut census = Census::of(findings, |reading, meaning, user_count| {
        let reading = &Reading { remarks: remarks.clone(), ..reading };
        Evidence { reading, meaning, users: &users, items: &numbering.items, user_count, options }.check("the input")
    })?;
    let whole = Size { users: users.len(), items: numbering.items.len(), events: census.events };
    let survey = Survey {
        reading: Reading { unused_columns, remarks, ..census.reading.clone() },
        meaning: census.meaning.clone(),
        absorption: std::mem::take(&mut census.absorption),
        size: whole,
        pairs: census.pairs,
        items: numbering.items.clone(),
    };
    Ok((Shards { numbering, users, census, whole, places: instructions.places, _marker: marker }, survey))
}

/// The only events that come to the driver. A plain model needs none.
fn sample(shards: &Shards, choices: &Choices) -> Result<EventLog> {
    let mut logs = Vec::new();
    if !choices.is_plain() {
        let seed = choices.seed.or(choices.params.as_ref().map(|params| params.seed)).unwrap_or_default();
        for answer in ask(SparkJob::Sample, shards.numbering.message().with_json(&(shards.whole, seed))?)? {
            logs.push(answer?.take()?);
        }
    }
    Ok(united(logs, shards.census.meaning.clone()))
}

/// Has one executor write the version, and gives its name.
fn assemble(fitted: Fitted, record: Provenance) -> Result<String> {
    let Fitted { shards, settings, calibration, factors, pairs, amendments } = fitted;
    let outline = Outline { places: shards.places, settings, calibration, record, amendments };
    let answers =
        ask(SparkJob::Assemble, outline.message([&shards.users, &shards.numbering.items], &factors, &pairs)?)?;
    Ok(answers.collect::<Result<Vec<_>>>()?.pop().context("no version was written")?.take_json()?)
}

/// Also gives how many items each user has.
fn fit(
    shards: &Shards,
    settings: &Settings,
    observer: alsike_trainer::Observer,
) -> Result<(Calibration, Arc<Factors>, Vec<u32>)> {
    let Shards { numbering, census, whole, .. } = shards;
    let count = |job, rows, settings: &Settings, calibration: Calibration| {
        Counts::of(ask(job, numbering.message().with_json(&(settings, calibration))?)?, rows)
    };
    let mut uncalibrated = Calibration::new(census.meaning.values, census.meaning.rating_scale, census.reference_time);
    // Plain strengths are the totals themselves, which show what is out of the ordinary.
    let totals = count(SparkJob::PackUsers, whole.users, &Settings { plain: true, ..settings.clone() }, uncalibrated)?;
    let mut outliers = totals.histogram.outliers(settings);
    uncalibrated.outliers = outliers;
    let users = count(SparkJob::PackUsers, whole.users, settings, uncalibrated)?;
    let items = count(SparkJob::PackItems, whole.items, settings, uncalibrated)?;
    let ordinary = users.pairs.iter().map(|&pairs| pairs as usize).filter(|&pairs| !outliers.is_enormous(pairs));
    ensure!([users.sums.pairs, items.sums.pairs] == [census.pairs, ordinary.sum()], INPUT_CHANGED);

    outliers.ignored_items = items.pairs.iter().filter(|&&pairs| pairs == 0).count();
    let calibration = items.sums.calibrate(settings, Calibration { outliers, ..uncalibrated })?;
    let cluster = CachedEvents { items: whole.items, ignored_items: outliers.ignored_items, unit: calibration.unit };
    let als = Als::over(cluster, [users.counted, items.counted], calibration, settings);
    Ok((calibration, als.fit(settings.iterations, observer)?, users.pairs))
}
