//! From files to a model, saying what happens on the way.

use std::time::Instant;

use alsike_engine::events::EventLog;
use alsike_engine::ids::Ids;
use alsike_engine::model::Model;
use alsike_engine::quality::Measure;
use alsike_store::catalog::{CatalogOptions, Listing};
use alsike_store::events::{ReadOptions, Reading};
use alsike_store::models::Timings;
use alsike_tables::table::Source;
use alsike_trainer::{Choices, Observer, Plan, Size, TUNED_K, Tuning, content};
use anyhow::Result;

use crate::flags::InputFlags;
use crate::progress::Meter;
use crate::summary::{self, counted};

pub fn read_events(sources: &[Source], options: &ReadOptions, choices: &Choices) -> Result<(EventLog, Reading)> {
    let bytes = sources.iter().map(Source::bytes).sum();
    let (log, reading) =
        Meter::follow("Reading", bytes, |counter| alsike_store::events::read(sources, options, counter))?;
    eprint!("{}", summary::reading(&reading, &log, choices.is_plain(), choices.is_explicit()));
    Ok((log, reading))
}

pub fn read_catalog(input: &InputFlags, reading: &Reading, items: &Ids) -> Result<Option<Listing>> {
    let Some(path) = &input.catalog else { return Ok(None) };
    let options = CatalogOptions {
        id_column: input.catalog_id_column.as_deref(),
        item_column: reading.columns.item.as_deref(),
        date_order: input.date_order,
    };
    let listing = alsike_store::catalog::read(path, items, &options)?;
    eprint!("{}", summary::catalog(&listing, items.len()));
    Ok(Some(listing))
}

/// Tunes what `choices` leave open, and then fits all of `log`.
pub fn learn(log: EventLog, choices: &Choices, listing: Option<&Listing>) -> Result<(Model, Tuning, Timings)> {
    let (Plan { settings, tuning }, tune_seconds) = tune(&log, Size::of(&log), choices, listing)?;
    let (start, meter) = (Instant::now(), Meter::new());
    let observer: Observer = &|progress| meter.observe(progress);
    let model = with_listing(alsike_trainer::fit(log, &settings, observer)?, listing, observer)?;
    let fit_seconds = start.elapsed().as_secs_f64();
    drop(meter);
    eprint!("Fitted in {fit_seconds:.1} s\n{}", summary::content(&model));
    Ok((model, tuning, Timings { read_seconds: 0.0, tune_seconds, fit_seconds }))
}

/// The model with a catalogue's fields, and with the items that only its embeddings can rank.
pub fn with_listing(mut model: Model, listing: Option<&Listing>, observer: Observer) -> Result<Model> {
    match listing.and_then(|listing| listing.embeddings.clone()) {
        Some(embeddings) => model = content::attach(model, embeddings, observer)?,
        None => model.settings.content = None,
    }
    Ok(Model { catalog: listing.map(|listing| listing.catalog.clone()), ..model })
}

fn is_headline(measure: &Measure) -> bool {
    matches!(measure, Measure::Rmse | Measure::Ndcg | Measure::Recall)
}

/// Also gives the seconds that it took. `log` may be the sample of a larger one.
pub fn tune(log: &EventLog, whole: Size, choices: &Choices, listing: Option<&Listing>) -> Result<(Plan, f64)> {
    let (start, meter) = (Instant::now(), Meter::new());
    let usual = |kind: &String| (kind.clone(), alsike_store::events::types::usual_event_weight(kind));
    let choices = &Choices { usual_event_weights: log.meaning.kinds.iter().map(usual).collect(), ..choices.clone() };
    let Plan { mut settings, mut tuning } =
        alsike_trainer::plan(log, whole, choices, &|progress| meter.observe(progress))?;
    let tune_seconds = start.elapsed().as_secs_f64();
    drop(meter);
    match &tuning {
        Tuning::NotAsked => {}
        Tuning::TooLittleData if choices.params.is_some() => eprintln!("Too little data to check the settings on"),
        Tuning::TooLittleData => {
            eprintln!(
                "Too little data to tune: nothing could be evaluated on held-out events, so default settings are used"
            );
        }
        Tuning::Done(outcome) => {
            let sample = (outcome.sampled < 1.0).then(|| format!(" on {:.0}% of the users", 100.0 * outcome.sampled));
            let what = if choices.params.is_some() {
                "Checked the settings in".into()
            } else {
                format!("Tuned in {} and", counted(outcome.trials, "trial"))
            };
            eprintln!("{what} {tune_seconds:.1} s{}", sample.unwrap_or_default());
            eprintln!("  held out  {}; {} scored", outcome.quality.split, counted(outcome.quality.users, "user"));
            eprint!("{}", summary::table(&outcome.quality, is_headline));
        }
    }
    eprint!("{}", summary::settings(&settings));
    let meter = Meter::new();
    if let Some(embeddings) = listing.and_then(|listing| listing.embeddings.as_deref())
        && let Some((content, cold)) =
            content::plan(log, whole, &settings, embeddings, &|progress| meter.observe(progress))?
    {
        drop(meter);
        eprintln!("Tuned the use of embeddings in {:.1} s", start.elapsed().as_secs_f64() - tune_seconds);
        cold.iter().for_each(|cold| eprint!("{}", summary::cold(cold, TUNED_K, is_headline)));
        settings.content = Some(content);
        if let Tuning::Done(outcome) = &mut tuning {
            outcome.quality.cold = cold;
        }
    }
    Ok((Plan { settings, tuning }, start.elapsed().as_secs_f64()))
}
