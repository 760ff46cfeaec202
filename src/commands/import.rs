use std::path::PathBuf;
use std::sync::Arc;

use alsike_api::live::{PutEmbeddings, State, files_reach, now};
use alsike_engine::model::Model;
use alsike_engine::settings::Imported;
use alsike_engine::weighting::Calibration;
use alsike_store::events::Reading;
use alsike_store::models::{Absorbed, Record};
use alsike_store::spark;
use alsike_trainer::Choices;
use alsike_trainer::assemble::model_around;
use anyhow::{Result, ensure};

use super::learning::{read_catalog, read_events, with_listing};
use super::train::{folder_of, id_type, put_in_service};
use crate::flags::{InputFlags, ModelFlags, SparkFlags};
use crate::summary::counted;

#[derive(clap::Args)]
#[command(mut_arg("events", |events| {
    events.long("events").value_name("FILE").required_unless_present("format").help("The events that it was trained on, so that lists leave out what users have seen")
}))]
pub struct Args {
    #[arg(value_parser = ["spark"], index = 1)]
    format: String,
    /// The folder that ALSModel.save wrote
    #[arg(value_name = "DIR", index = 2)]
    folder: PathBuf,
    #[command(flatten)]
    models: ModelFlags,
    #[command(flatten)]
    spark: SparkFlags,
    #[command(flatten)]
    input: InputFlags,
}

pub fn run(args: Args) -> Result<()> {
    let (models, settings) = (args.models.directory()?, args.spark.settings()?);
    models.check_writable()?;
    let in_service = models.manifest_in_service()?;
    let mut model = spark::read(&args.folder, settings)?;
    eprintln!(
        "Read {} and {}, with {}",
        counted(model.users.len(), "user"),
        counted(model.items.len(), "item"),
        counted(model.settings.factors, "factor")
    );

    let mut state = State::new(args.models.state(&models)?);
    let (sources, mut data, mut absorbed) =
        (args.input.sources(state.location())?, Reading::default(), Absorbed::default());
    if sources.is_empty() {
        eprintln!("With no --events, seen items stay in the lists, and an unknown user gets the list of the mean user");
    } else {
        let choices = Choices { plain: true, explicit: model.settings.objective.explicit, ..Choices::default() };
        let (log, reading) = read_events(&sources, &args.input.read_options(&choices)?, &choices)?;
        (data, absorbed) = (reading, Absorbed { files_reach: files_reach(&log, now()), files_read: now(), ..absorbed });
        let calibration =
            Calibration { values: log.meaning.values, rating_scale: log.meaning.rating_scale, ..model.calibration };
        let histories = spark::histories(&model, log);
        ensure!(
            !histories.is_empty(),
            "no event is of a user and an item of the model; the ids must be those that Spark saw"
        );
        eprintln!("Kept {} as histories", counted(histories.len(), "pair"));
        let Model { users, items, mut settings, factors, .. } = model;
        settings.imported = settings.imported.map(|imported| Imported { has_histories: true, ..imported });
        model = model_around(users, items, Arc::new(histories), &settings, calibration, factors, &|_| {});
    }
    if settings.is_none() {
        eprintln!("With no --implicit-prefs and --reg, requests with a history or explain are refused");
    }

    let mut listing = read_catalog(&args.input, &data, &model.items)?;
    PutEmbeddings::absorb(listing.as_mut(), &mut state)?;
    let has_embeddings = listing.as_ref().is_some_and(|listing| listing.embeddings.is_some());
    ensure!(
        !has_embeddings || !sources.is_empty(),
        "a catalogue with embeddings needs --events, to tell new items from known ones"
    );
    let model = with_listing(model, listing.as_ref(), &|_| {})?;
    let all_items = model.catalog.as_ref().map_or(&model.items, |catalog| &catalog.ids);
    let record = Record {
        absorbed,
        catalog_folder: args.input.catalog.as_deref().and_then(folder_of),
        encoders: listing.map(|listing| listing.encoders).unwrap_or_default(),
        replaces: in_service.as_ref().map(|manifest| manifest.version.clone()),
        ..Record::new(id_type(None, in_service.as_ref(), all_items)?, data)
    };
    super::print(format!("{}\n", put_in_service(&models, models.save(&model, record)?)?.version))
}
