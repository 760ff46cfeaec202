//! A model directory: versions that never change once written, and a line that says which is in service.

mod load;
mod manifest;
mod save;

use std::fs::File;
use std::path::{Path, PathBuf};

use alsike_engine::model::Model;

pub use manifest::{Checksum, FORMAT_VERSION, FieldSummary, Manifest, Record, Timings, read_settings};

use crate::durable::{PendingFile, sync_folder};
use crate::error::{Context, Error, Result};

const CURRENT: &str = "CURRENT";
/// A version is written under a name that starts with this, and renamed once it is whole.
const STAGING: &str = ".partial-";

const USER_FACTORS: &str = "user_factors.parquet";
const ITEM_FACTORS: &str = "item_factors.parquet";
const ITEM_GRAM: &str = "item_gram.parquet";
const ITEM_WEIGHTS: &str = "item_weights.parquet";
const HISTORIES: &str = "histories.parquet";
const NEIGHBOURS: &str = "neighbours.parquet";
const CATALOG: &str = "catalog.parquet";

#[derive(Clone, Debug)]
pub struct ModelDirectory {
    root: PathBuf,
}

impl ModelDirectory {
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    /// The version in service, if there is one.
    pub fn current(&self) -> Result<Option<String>> {
        let path = self.root.join(CURRENT);
        match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            text => match text.doing("read", &path)?.trim() {
                name if Path::new(name).file_name().is_some_and(|only| only == name) => Ok(Some(name.into())),
                _ => Err(Error::damaged(&path, "does not name a version")),
            },
        }
    }

    pub fn require_current(&self) -> Result<String> {
        self.current()?.ok_or_else(|| Error::NoModel { directory: self.root.display().to_string() })
    }

    pub fn manifest(&self, version: &str) -> Result<Manifest> {
        Manifest::read(&self.root.join(version))
    }

    /// Checks every file against its checksum and the others.
    pub fn load(&self, version: &str) -> Result<(Model, Manifest)> {
        let manifest = self.manifest(version)?;
        Ok((load::model(&self.root.join(version), &manifest)?, manifest))
    }

    /// Fails now if a version could not be written later.
    pub fn check_writable(&self) -> Result<()> {
        std::fs::create_dir_all(&self.root).doing("create", &self.root)?;
        tempfile::tempfile_in(&self.root).map(drop).doing("write in", &self.root)
    }

    /// Writes a new version, without putting it in service.
    pub fn save(&self, model: &Model, record: Record) -> Result<Manifest> {
        self.check_writable()?;
        self.remove_abandoned();
        let mut staging =
            tempfile::Builder::new().prefix(STAGING).tempdir_in(&self.root).doing("write in", &self.root)?;
        let _lock = File::open(staging.path()).inspect(|folder| _ = folder.try_lock());

        let now = jiff::Timestamp::now();
        let unique = staging.path().to_string_lossy().rsplit('-').next().unwrap_or_default().to_lowercase();
        let fields = model.catalog.iter().flat_map(|catalog| &catalog.fields);
        let manifest = Manifest {
            format_version: FORMAT_VERSION,
            version: format!("{}-{unique}", now.strftime("%Y%m%d-%H%M%S")),
            created: now.to_string(),
            settings: model.settings.clone(),
            calibration: model.calibration,
            users: model.users.len(),
            items: model.items.len(),
            pairs: model.histories.len(),
            fields: fields.map(|field| FieldSummary { name: field.name.clone(), kind: field.column.kind() }).collect(),
            record,
            files: save::tables(model, staging.path())?,
        };
        let path = staging.path().join(manifest::FILE);
        PendingFile::create(&path)?.commit_with(&serde_json::to_vec_pretty(&manifest).doing("write", &path)?)?;

        let folder = self.root.join(&manifest.version);
        std::fs::rename(staging.path(), &folder).doing("create", &folder)?;
        staging.disable_cleanup(true);
        sync_folder(&self.root)?;
        Ok(manifest)
    }

    pub fn put_in_service(&self, version: &str) -> Result<()> {
        PendingFile::create(&self.root.join(CURRENT))?.commit_with(format!("{version}\n").as_bytes())
    }

    /// Clears what killed runs left. A living run holds a lock on its folder, from just after making it.
    fn remove_abandoned(&self) {
        for entry in std::fs::read_dir(&self.root).into_iter().flatten().flatten() {
            let age =
                entry.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|time| time.elapsed().ok());
            if entry.file_name().to_string_lossy().starts_with(STAGING)
                && age.is_some_and(|age| age.as_secs() >= 60)
                && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok())
            {
                std::fs::remove_dir_all(entry.path()).ok();
            }
        }
    }
}
