//! A model directory: versions that never change once written, and a line that says which is in service.

mod error;
mod files;
mod histories;
mod load;
mod manifest;
mod place;
mod save;
mod stored_table;
pub(crate) mod table;

use std::path::{Path, PathBuf};

use alsike_engine::catalog::Catalog;
use alsike_engine::model::Model;
use alsike_state::Position;

pub use manifest::{
    Absorbed, Checksum, ContentSummary, FORMAT_VERSION, FieldSummary, Manifest, Provenance, Timings, read_settings,
};

use crate::spark::{self, SparkSettings};
use alsike_tables::durable::PendingFile;
use alsike_tables::error::Context;
pub use error::{Error, Result};
use files::CATALOG;
use place::Place;

const CURRENT: &str = "CURRENT";
const STATE: &str = "STATE";

#[derive(Clone)]
pub struct ModelDirectory {
    root: PathBuf,
    place: Place,
    /// Whether it is a model that Spark saved: one version, which is never written to.
    is_spark: bool,
    spark_settings: Option<SparkSettings>,
}

impl std::fmt::Display for ModelDirectory {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.root.display().fmt(out)
    }
}

/// Whether `name` can only mean something directly inside the directory.
fn is_version_name(name: &str) -> bool {
    Path::new(name).file_name().is_some_and(|only| only == name) && !name.starts_with('.')
}

impl ModelDirectory {
    /// `root` is a folder or an `s3://` URL.
    pub fn open(root: impl Into<PathBuf>) -> Result<Self> {
        let root = root.into();
        let is_spark = spark::is_saved_model(&root) && !root.join(CURRENT).exists();
        Ok(Self { place: Place::of(&root)?, root, is_spark, spark_settings: None })
    }

    /// It has no versions, and cannot be written to.
    pub fn nowhere() -> Self {
        Self { root: "memory".into(), place: Place::Nowhere, is_spark: false, spark_settings: None }
    }

    pub fn is_nowhere(&self) -> bool {
        matches!(self.place, Place::Nowhere)
    }

    pub fn is_spark(&self) -> bool {
        self.is_spark
    }

    pub fn with_spark_settings(self, spark_settings: Option<SparkSettings>) -> Self {
        Self { spark_settings, ..self }
    }

    /// The directory, if it is on this machine and may be written to.
    pub fn folder(&self) -> Option<&Path> {
        (matches!(self.place, Place::Folder(_)) && !self.is_spark).then_some(&self.root)
    }

    fn writable(&self) -> Result<&Place> {
        let problem = "is a model that Spark saved, which is only read; `alsike import spark` makes a version of it in another --models folder";
        if self.is_spark { Err(Error::table(&self.to_string(), problem)) } else { Ok(&self.place) }
    }

    fn load_spark(&self) -> Result<(Model, Manifest)> {
        let (version, saved) = spark::version(&self.root)?;
        let model = spark::read(&self.root, self.spark_settings)?;
        if spark::version(&self.root)?.0 != version {
            return Err(Error::table(&self.to_string(), "was saved again while it was read"));
        }
        let record = Provenance::new(model.items.natural_type(), Default::default());
        let manifest = Manifest::new(version, saved, &model, record);
        Ok((model, manifest))
    }

    /// The version in service, if there is one.
    pub fn current(&self) -> Result<Option<String>> {
        if self.is_spark {
            return Ok(Some(spark::version(&self.root)?.0));
        }
        let Some(text) = self.place.read(CURRENT)? else { return Ok(None) };
        match String::from_utf8_lossy(&text).trim() {
            name if is_version_name(name) => Ok(Some(name.into())),
            _ => Err(Error::damaged(&self.root.join(CURRENT), "does not name a version")),
        }
    }

    pub fn require_current(&self) -> Result<String> {
        self.current()?.ok_or_else(|| Error::NoModel { directory: self.to_string() })
    }

    /// `None` also if it is damaged: a new version is the cure for that, so it must not be stopped.
    pub fn manifest_in_service(&self) -> Result<Option<Manifest>> {
        match self.current().and_then(|version| version.map(|it| self.manifest(&it)).transpose()) {
            Err(Error::Damaged { .. } | Error::NoVersion { .. }) => Ok(None),
            other => other,
        }
    }

    pub fn manifest(&self, version: &str) -> Result<Manifest> {
        if self.is_spark {
            return Ok(self.load_spark()?.1);
        }
        let name = format!("{version}/{}", manifest::FILE);
        match is_version_name(version).then(|| self.place.read(&name)).transpose()?.flatten() {
            // A copied folder goes by its new name.
            Some(text) => Ok(Manifest { version: version.into(), ..Manifest::parse(&text, &self.root.join(name))? }),
            None if self.place.folders()?.iter().any(|folder| folder == version) => {
                Err(Error::damaged(&self.root.join(name), "is missing"))
            }
            None => Err(Error::NoVersion { version: version.into(), directory: self.to_string() }),
        }
    }

    /// Every version whose manifest can be read, the newest first.
    pub fn versions(&self) -> Result<Vec<Manifest>> {
        let mut versions = Vec::new();
        for folder in self.writable()?.folders()?.iter().filter(|folder| is_version_name(folder)) {
            match self.manifest(folder) {
                Err(Error::Damaged { .. } | Error::NewerFormat { .. } | Error::NoVersion { .. }) => {}
                manifest => versions.push(manifest?),
            }
        }
        versions.sort_by_cached_key(|manifest| std::cmp::Reverse((manifest.created_at(), manifest.version.clone())));
        Ok(versions)
    }

    /// The folders that are not among the [`versions`](Self::versions).
    pub fn strays(&self) -> Result<Vec<String>> {
        let mut folders = self.place.folders()?;
        let versions = self.versions()?;
        folders.retain(|folder| is_version_name(folder) && versions.iter().all(|manifest| manifest.version != *folder));
        Ok(folders)
    }

    /// Checks every file against its checksum and the others.
    pub fn load(&self, version: &str) -> Result<(Model, Manifest)> {
        if self.is_spark {
            return self.load_spark();
        }
        let manifest = self.manifest(version)?;
        let files = manifest.files.keys().map(String::as_str).filter(|name| is_version_name(name));
        let model = self.place.with_local_copy(version, files, |folder| load::model(folder, &manifest))?;
        Ok((model, manifest))
    }

    /// A version's catalogue alone.
    pub fn catalog(&self, manifest: &Manifest) -> Result<Option<Catalog>> {
        let read = |folder: &Path| load::catalog(folder, manifest);
        let load = || self.place.with_local_copy(&manifest.version, [CATALOG].into_iter(), read);
        manifest.files.contains_key(CATALOG).then(load).transpose()
    }

    /// Where the live state that goes with these models was last seen.
    pub fn state_position(&self) -> Result<Option<Position>> {
        let damaged = |error| Error::damaged(&self.root.join(STATE), format!("cannot be read ({error})"));
        self.place.read(STATE)?.map(|text| serde_json::from_slice(&text).map_err(damaged)).transpose()
    }

    pub fn remember_state(&self, position: &Position) -> Result<()> {
        Ok(self.writable()?.replace(STATE, &serde_json::to_vec(position).doing("write", STATE)?)?)
    }

    /// Fails now if a version could not be written later.
    pub fn check_writable(&self) -> Result<()> {
        Ok(self.writable()?.check_writable()?)
    }

    /// Writes a new version, without putting it in service.
    pub fn save(&self, model: &Model, record: Provenance) -> Result<Manifest> {
        let staging = self.writable()?.stage()?;
        let now = jiff::Timestamp::now();
        let version = format!("{}-{}", now.strftime("%Y%m%d-%H%M%S"), staging.unique_suffix());
        let manifest =
            Manifest { files: save::tables(model, staging.path())?, ..Manifest::new(version, now, model, record) };
        let path = staging.path().join(manifest::FILE);
        PendingFile::create(&path)?.commit_with(&serde_json::to_vec_pretty(&manifest).doing("write", &path)?)?;
        // The manifest goes last: in a bucket, it is what makes the files a version.
        self.place.publish(
            staging,
            &manifest.version,
            manifest.files.keys().map(String::as_str).chain([manifest::FILE]),
        )?;
        Ok(manifest)
    }

    pub fn put_in_service(&self, version: &str) -> Result<()> {
        Ok(self.writable()?.replace(CURRENT, format!("{version}\n").as_bytes())?)
    }

    pub fn remove(&self, version: &Manifest) -> Result<()> {
        Ok(self.writable()?.remove_folder(&version.version, manifest::FILE)?)
    }

    /// Clears what killed runs left.
    pub fn remove_abandoned(&self) -> Result<()> {
        Ok(self.writable()?.remove_abandoned(manifest::FILE)?)
    }
}
