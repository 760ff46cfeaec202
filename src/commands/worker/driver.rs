//! `train`, with the events on a cluster.

use std::sync::Arc;
use std::time::Instant;

use alsike_api::live::{PutEmbeddings, State};
use alsike_cluster::exchange::{Census, Changes, Parcel, united};
use alsike_engine::events::EventLog;
use alsike_engine::model::Factors;
use alsike_engine::settings::Settings;
use alsike_engine::weighting::Calibration;
use alsike_store::events::{ReadOptions, Reading};
use alsike_store::models::{Record, Timings};
use alsike_tables::table::Source;
use alsike_trainer::als::Als;
use alsike_trainer::{Choices, Plan, Size};
use anyhow::{Context, Result, ensure};

use super::assembling::{Outline, Places};
use super::cluster::{Cluster, Job, ask};
use super::numbering::{INPUT_CHANGED, Numbering};
use super::reading::Instructions;
use super::solving::Counts;
use crate::commands::learning::{read_catalog, tune};
use crate::commands::train::{Args, folder_of, id_type, put_in_service};
use crate::progress::Meter;
use crate::{gate, summary};

pub fn train(args: Args) -> Result<()> {
    let models = args.models.directory()?;
    let mut state = State::new(args.models.state(&models)?);
    let choices = args.settings.choices(&models)?;
    let options = args.input.read_options(&choices)?;
    ensure!(options.condition.is_none(), "--where is not for Spark; filter the DataFrame or the query");
    args.settings.threads.apply()?;
    let in_service = models.manifest_in_service()?;
    let Reading { columns, unused_columns, .. } = roles(&args.input.sources(state.location())?, &options)?;
    models.check_writable()?;
    let (places, _marker) = Places::of(&models, &args.input)?;

    let start = Instant::now();
    let changes = Changes::read(&mut state)?;
    let ReadOptions { values, rating_scale, date_order, .. } = options;
    let (plain, now) = (choices.is_plain(), changes.read_at);
    let instructions = Instructions { columns, values, rating_scale, date_order, plain, now, places };
    let columns = instructions.columns.by_role().into_iter().filter_map(|(_, name)| name).collect();
    let (numbering, users, findings) = Numbering::of(ask(Job::Read { columns }, instructions.parcel(&changes)?)?)?;
    let census = Census::of(findings)?;
    let whole = Size { users: users.len(), items: numbering.items.len(), events: census.events };
    let data = Reading { unused_columns, ..census.reading.clone() };
    eprint!("{}", summary::findings(&data, &census.meaning, (whole, census.pairs), plain, choices.is_explicit()));
    eprint!("{}", summary::absorption(&census.absorption, state.location()));
    let mut listing = read_catalog(&args.input, &data, &numbering.items)?;
    let put = PutEmbeddings::absorb(listing.as_mut(), &mut state)?;
    let all_items = listing.as_ref().map_or(&numbering.items, |listing| &listing.catalog.ids);
    let item_id_type = id_type(args.id_type, in_service.as_ref(), all_items)?;
    let sample = sample(&numbering, &census, whole, &choices)?;
    let read_seconds = start.elapsed().as_secs_f64();

    let (Plan { settings, tuning }, tune_seconds) = tune(&sample, whole, &choices, listing.as_ref())?;
    let encoders = listing.map(|listing| listing.encoders).unwrap_or_default();
    drop((sample, changes));
    let start = Instant::now();
    let (calibration, factors, pairs) = fit(&numbering, &census, whole, &settings)?;
    let fit_seconds = start.elapsed().as_secs_f64();
    eprintln!("Fitted in {fit_seconds:.1} s");

    let record = Record {
        refused: (!args.force)
            .then(|| gate::objection(whole.events, &census.absorption.absorbed, in_service.as_ref(), &tuning))
            .flatten(),
        absorbed: census.absorption.absorbed,
        replaces: in_service.map(|manifest| manifest.version),
        catalog_folder: args.input.catalog.as_deref().and_then(folder_of),
        encoders,
        quality: tuning.quality().cloned(),
        timings: Timings { read_seconds, tune_seconds, fit_seconds },
        ..Record::new(item_id_type, Reading { events: whole.events, ..data })
    };
    let outline = Outline { places: instructions.places, settings, calibration, record, put };
    let answers = ask(Job::Assemble, outline.parcel([&users, &numbering.items], &factors, &pairs)?)?;
    let version: String = answers.collect::<Result<Vec<_>>>()?.pop().context("no version was written")?.take_json()?;
    put_in_service(&models, models.manifest(&version)?)?;
    ask(Job::Finish { version: &version }, Parcel::default().with_json(&())?).map(drop)
}

/// Which column has which role, found as for any file from one that has only the input's column names.
fn roles(names: &[Source], options: &ReadOptions) -> Result<Reading> {
    let options = ReadOptions { columns: options.columns.clone(), values: options.values, ..ReadOptions::default() };
    Ok(alsike_store::events::read(names, &options, &Arc::default())?.1)
}

/// The only events that come to the driver. A plain model needs none.
fn sample(numbering: &Numbering, census: &Census, whole: Size, choices: &Choices) -> Result<EventLog> {
    let mut logs = Vec::new();
    if !choices.is_plain() {
        let seed = choices.seed.or(choices.params.as_ref().map(|params| params.seed)).unwrap_or_default();
        for answer in ask(Job::Sample, numbering.parcel().with_json(&(whole, seed))?)? {
            logs.push(answer?.take()?);
        }
    }
    Ok(united(logs, census.meaning.clone()))
}

/// Also gives how many items each user has.
fn fit(
    numbering: &Numbering,
    census: &Census,
    whole: Size,
    settings: &Settings,
) -> Result<(Calibration, Arc<Factors>, Vec<u32>)> {
    let count = |job, rows, settings: &Settings, calibration: Calibration| {
        Counts::of(ask(job, numbering.parcel().with_json(&(settings, calibration))?)?, rows)
    };
    let mut uncalibrated = Calibration::new(census.meaning.values, census.meaning.rating_scale, census.reference_time);
    // Plain strengths are the totals themselves, which show what is out of the ordinary.
    let totals = count(Job::PackUsers, whole.users, &Settings { plain: true, ..settings.clone() }, uncalibrated)?;
    let mut outliers = totals.histogram.outliers(settings);
    uncalibrated.outliers = outliers;
    let users = count(Job::PackUsers, whole.users, settings, uncalibrated)?;
    let items = count(Job::PackItems, whole.items, settings, uncalibrated)?;
    let ordinary = users.pairs.iter().map(|&pairs| pairs as usize).filter(|&pairs| !outliers.is_enormous(pairs));
    ensure!([users.sums.pairs, items.sums.pairs] == [census.pairs, ordinary.sum()], INPUT_CHANGED);

    outliers.ignored_items = items.pairs.iter().filter(|&&pairs| pairs == 0).count();
    let calibration = items.sums.calibrate(settings, Calibration { outliers, ..uncalibrated })?;
    let cluster = Cluster { items: whole.items, ignored_items: outliers.ignored_items, unit: calibration.unit };
    let als = Als::over(cluster, [users.counted, items.counted], calibration, settings);
    let meter = Meter::new();
    Ok((calibration, als.fit(settings.iterations, &|progress| meter.observe(progress))?, users.pairs))
}
