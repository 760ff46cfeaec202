use std::path::{Path, PathBuf};
use std::time::Instant;

use alsike_api::live::{PutEmbeddings, absorb};
use alsike_engine::ids::{IdType, Ids, json_integer};
use alsike_store::events::Reading;
use alsike_store::models::{Manifest, ModelDirectory, Record, Timings};
use anyhow::{Result, bail};

use super::learning::{learn, read_catalog, read_events};
use crate::flags::{InputFlags, ModelFlags, SettingFlags, one_of};
use crate::{gate, summary};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub(super) models: ModelFlags,
    /// How JSON shows item ids [default: as the version in service does, or else as numbers if all are]
    #[arg(long, value_name = "TYPE", value_parser = one_of(&[("number", IdType::Number), ("string", IdType::String)]))]
    pub(super) id_type: Option<IdType>,
    /// Put the version in service even if it has far fewer events than the last, or is worse than the popular list
    #[arg(long)]
    pub(super) force: bool,
    #[command(flatten)]
    pub(super) input: InputFlags,
    #[command(flatten)]
    pub(super) settings: SettingFlags,
}

pub fn run(args: Args) -> Result<()> {
    super::print(format!("{}\n", train(args)?.version))
}

pub fn train(args: Args) -> Result<Manifest> {
    let models = args.models.directory()?;
    let mut state = args.models.open()?.state()?;
    let choices = args.settings.choices(&models)?;
    let options = args.input.read_options(&choices)?;
    args.settings.threads.apply()?;
    let in_service = models.manifest_in_service()?;

    let start = Instant::now();
    // Asked now, so that a state that cannot be read stops the run before the long part.
    state.position()?;
    let (log, data) = read_events(&args.input.sources(state.location())?, &options, &choices)?;
    let (log, absorption) = absorb(log, &mut state, choices.is_plain())?;
    eprint!("{}", summary::absorption(&absorption, state.location()));
    let data = Reading { events: log.len(), ..data };
    let mut listing = read_catalog(&args.input, &data, &log.items)?;
    PutEmbeddings::absorb(listing.as_mut(), &mut state)?;
    let read_seconds = start.elapsed().as_secs_f64();
    let all_items = listing.as_ref().map_or(&log.items, |listing| &listing.catalog.ids);
    let item_id_type = id_type(args.id_type, in_service.as_ref(), all_items)?;
    models.check_writable()?;

    let (model, tuning, timings) = learn(log, &choices, listing.as_ref())?;
    let refused = (!args.force)
        .then(|| gate::objection(data.events, &absorption.absorbed, in_service.as_ref(), &tuning))
        .flatten();
    let record = Record {
        absorbed: absorption.absorbed,
        replaces: in_service.map(|manifest| manifest.version),
        refused,
        item_id_type,
        data,
        catalog_folder: args.input.catalog.as_deref().and_then(folder_of),
        encoders: listing.map(|listing| listing.encoders).unwrap_or_default(),
        quality: tuning.quality().cloned(),
        timings: Timings { read_seconds, ..timings },
    };
    put_in_service(&models, models.save(&model, record)?)
}

/// Fails if the gate refused the version.
pub(super) fn put_in_service(models: &ModelDirectory, manifest: Manifest) -> Result<Manifest> {
    if let Some(reason) = &manifest.record.refused {
        let version = &manifest.version;
        bail!(
            "version {version} was kept but not put in service: {reason}; if that is as it should be, run `alsike models use {version}`, or train with --force"
        );
    }
    models.put_in_service(&manifest.version)?;
    eprintln!("Version {} is now in service in {models}", manifest.version);
    Ok(manifest)
}

/// Clients parse ids by their JSON type, so it changes only when asked to.
pub(super) fn id_type(asked: Option<IdType>, in_service: Option<&Manifest>, items: &Ids) -> Result<IdType> {
    let chosen =
        asked.or(in_service.map(|manifest| manifest.record.item_id_type)).unwrap_or_else(|| items.natural_type());
    match items.iter().find(|id| chosen == IdType::Number && json_integer(id).is_none()) {
        Some(id) if asked.is_some() => bail!("--id-type number does not fit the item id {id:?}"),
        Some(id) => bail!(
            "the version in service shows item ids as JSON numbers, and the new item id {id:?} is not one; \
             pass --id-type string once your clients take strings, or train into another --models folder"
        ),
        None => Ok(chosen),
    }
}

pub(super) fn folder_of(catalog: &Path) -> Option<PathBuf> {
    let path = catalog.canonicalize().ok().filter(|path| path.is_file() && path.to_str().is_some())?;
    Some(path.parent()?.into())
}
