//! The last task, which puts the model together on one executor and writes the version.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use alsike_api::live::PutEmbeddings;
use alsike_cluster::exchange::{HistoriesBuilder, Parcel};
use alsike_engine::histories::Histories;
use alsike_engine::ids::Ids;
use alsike_engine::model::Factors;
use alsike_engine::settings::Settings;
use alsike_engine::weighting::Calibration;
use alsike_store::catalog::CatalogOptions;
use alsike_store::models::{ModelDirectory, Record};
use alsike_tables::time::DateOrder;
use alsike_trainer::assemble::model_around;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::numbering::INPUT_CHANGED;
use super::pipes::{Pipes, incoming, shared};
use crate::commands::learning::with_listing;
use crate::flags::InputFlags;

/// What the executors have to reach.
#[derive(Clone, Serialize, Deserialize)]
pub struct Places {
    models: PathBuf,
    /// A file that the driver made. Without it, a folder of the same name on another machine would take the version.
    marker: Option<PathBuf>,
    catalog: Option<PathBuf>,
    catalog_id_column: Option<String>,
    date_order: Option<DateOrder>,
}

fn is_url(path: &Path) -> bool {
    path.to_string_lossy().contains("://")
}

impl Places {
    /// Also gives the marker, which goes when it is dropped.
    pub fn of(models: &ModelDirectory, input: &InputFlags) -> Result<(Self, Option<NamedTempFile>)> {
        let anywhere = |path: &Path| if is_url(path) { Ok(path.into()) } else { std::path::absolute(path) };
        let root = anywhere(models.folder().unwrap_or(Path::new(&models.to_string())))?;
        let marker = models.folder().map(|_| NamedTempFile::with_prefix_in(".spark-", &root)).transpose()?;
        let places = Self {
            models: root,
            marker: marker.as_ref().map(|file| file.path().into()),
            catalog: input.catalog.as_deref().map(anywhere).transpose()?,
            catalog_id_column: input.catalog_id_column.clone(),
            date_order: input.date_order,
        };
        Ok((places, marker))
    }

    pub fn check_reachable(&self) -> Result<()> {
        for (path, sign) in [(Some(&self.models), &self.marker), (self.catalog.as_ref(), &self.catalog)] {
            if let Some((path, sign)) = path.zip(sign.as_ref()) {
                ensure!(
                    is_url(sign) || sign.exists(),
                    "an executor cannot see {}; use s3:// or a folder that every machine mounts",
                    path.display()
                );
            }
        }
        Ok(ModelDirectory::open(&self.models)?.check_writable()?)
    }
}

/// All of a version that is not an array.
#[derive(Serialize, Deserialize)]
pub struct Outline {
    pub places: Places,
    pub settings: Settings,
    pub calibration: Calibration,
    pub record: Record,
    pub put: PutEmbeddings,
}

impl Outline {
    /// `pairs` counts each user's items.
    pub fn parcel(&self, [users, items]: [&Ids; 2], factors: &Factors, pairs: &Vec<u32>) -> Result<Parcel> {
        let parcel = Parcel::default().with_json(self)?.with(users).with(items).with(pairs);
        Ok(parcel.with(&factors.users).with(&factors.items).with_gram(&factors.item_gram, self.settings.factors))
    }
}

pub fn assemble(pipes: &mut Pipes) -> Result<()> {
    let mut shared = shared()?;
    let Outline { places, settings, calibration, record, put } = shared.take_json()?;
    let (users, items): (Arc<Ids>, Arc<Ids>) = (shared.take()?, shared.take()?);
    let mut histories = HistoriesBuilder::new(&shared.take::<Vec<u32>>()?);
    let factors = Arc::new(Factors { users: shared.take()?, items: shared.take()?, item_gram: shared.take_gram()? });
    drop(shared);
    for next in incoming() {
        let mut shard = next?.1;
        histories.place(&shard.take::<Vec<u32>>()?, &shard.take::<Histories>()?).context(INPUT_CHANGED)?;
    }
    let histories = Arc::new(histories.finish().context(INPUT_CHANGED)?);

    places.check_reachable()?;
    let model = model_around(users, items, histories, &settings, calibration, factors, &|_| ());
    let options = CatalogOptions {
        id_column: places.catalog_id_column.as_deref(),
        item_column: record.data.columns.item.as_deref(),
        date_order: places.date_order,
    };
    let mut listing =
        places.catalog.map(|path| alsike_store::catalog::read(&path, &model.items, &options)).transpose()?;
    put.add_to(listing.as_mut());
    let model = with_listing(model, listing.as_ref(), &|_| ())?;
    let manifest = ModelDirectory::open(places.models)?.save(&model, record)?;
    pipes.answer(0, Parcel::default().with_json(&manifest.version)?)
}
