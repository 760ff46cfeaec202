//! The few operations that a model directory needs, on a folder or on a bucket.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use alsike_engine::time::DAY;
use tempfile::TempDir;

use alsike_tables::bucket::Bucket;
use alsike_tables::durable::{PendingFile, sync_folder};
use alsike_tables::error::{Context, Error, Result};

/// A version is written under a name that starts with this, and renamed or uploaded once it is whole.
const STAGING: &str = ".partial-";

#[derive(Clone)]
pub(super) enum Place {
    Folder(PathBuf),
    Bucket(Arc<Bucket>),
    /// Holds nothing, and takes nothing.
    Nowhere,
}

/// A folder that is removed unless it is published. The lock says that its owner lives.
pub(super) struct Staging {
    folder: TempDir,
    _lock: Option<File>,
}

impl Staging {
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn unique_suffix(&self) -> String {
        self.path().to_string_lossy().rsplit('-').next().unwrap_or_default().to_lowercase()
    }
}

fn unless_missing<T>(result: std::io::Result<T>) -> std::io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

fn nowhere<T>() -> Result<T> {
    Err(Error::table("this model", "has no directory; pass --models"))
}

impl Place {
    pub fn of(root: &Path) -> Result<Self> {
        Ok(Bucket::at(root)?.map_or_else(|| Self::Folder(root.into()), |bucket| Self::Bucket(Arc::new(bucket))))
    }

    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        match self {
            Self::Folder(root) => unless_missing(std::fs::read(root.join(name))).doing("read", root.join(name)),
            Self::Bucket(bucket) => bucket.read(name),
            Self::Nowhere => Ok(None),
        }
    }

    /// A reader sees the old contents or the new, never a part.
    pub fn replace(&self, name: &str, contents: &[u8]) -> Result<()> {
        match self {
            Self::Folder(root) => PendingFile::create(&root.join(name))?.commit_with(contents),
            Self::Bucket(bucket) => bucket.write(name, contents.into()),
            Self::Nowhere => nowhere(),
        }
    }

    pub fn folders(&self) -> Result<Vec<String>> {
        match self {
            Self::Folder(root) => {
                let entries =
                    unless_missing(std::fs::read_dir(root)).doing("list", root)?.into_iter().flatten().flatten();
                Ok(entries
                    .filter(|entry| entry.path().is_dir())
                    .filter_map(|entry| entry.file_name().into_string().ok())
                    .collect())
            }
            Self::Bucket(bucket) => bucket.folders(),
            Self::Nowhere => Ok(Vec::new()),
        }
    }

    pub fn with_local_copy<'a, T>(
        &self,
        folder: &str,
        files: impl Iterator<Item = &'a str>,
        read: impl FnOnce(&Path) -> super::Result<T>,
    ) -> super::Result<T> {
        let bucket = match self {
            Self::Folder(root) => return read(&root.join(folder)),
            Self::Bucket(bucket) => bucket,
            Self::Nowhere => return Ok(nowhere()?),
        };
        let copy = self.stage()?;
        let local = copy.path().join(folder);
        std::fs::create_dir(&local).doing("create", &local)?;
        for file in files {
            let name = format!("{folder}/{file}");
            let path = local.join(file);
            let mut target = File::create(&path).doing("write", &path)?;
            std::io::copy(&mut bucket.open(&name)?, &mut target).doing("download", bucket.url_of(&name))?;
        }
        read(&local)
    }

    pub fn check_writable(&self) -> Result<()> {
        match self {
            Self::Folder(_) => self.stage().map(drop),
            Self::Bucket(bucket) => bucket.folders().map(drop),
            Self::Nowhere => nowhere(),
        }
    }

    fn staging_root(&self) -> PathBuf {
        if let Self::Folder(root) = self { root.clone() } else { std::env::temp_dir() }
    }

    fn staging_prefix(&self) -> String {
        if let Self::Folder(_) = self { STAGING.into() } else { format!(".alsike{STAGING}") }
    }

    pub fn stage(&self) -> Result<Staging> {
        let root = self.staging_root();
        std::fs::create_dir_all(&root).doing("create", &root)?;
        self.remove_abandoned_staging();
        let folder =
            tempfile::Builder::new().prefix(&self.staging_prefix()).tempdir_in(&root).doing("write in", &root)?;
        Ok(Staging { _lock: File::open(folder.path()).ok().filter(|folder| folder.try_lock().is_ok()), folder })
    }

    /// `files` are uploaded in this order.
    pub fn publish<'a>(
        &self,
        mut staging: Staging,
        name: &str,
        mut files: impl Iterator<Item = &'a str>,
    ) -> Result<()> {
        match self {
            Self::Folder(root) => {
                std::fs::rename(staging.path(), root.join(name)).doing("create", root.join(name))?;
                staging.folder.disable_cleanup(true);
                sync_folder(root)
            }
            Self::Bucket(bucket) => {
                files.try_for_each(|file| bucket.upload(&format!("{name}/{file}"), &staging.path().join(file)))
            }
            Self::Nowhere => nowhere(),
        }
    }

    /// The folder stops being a version in one step, so an interrupted removal leaves no broken one.
    pub fn remove_folder(&self, name: &str, marker: &str) -> Result<()> {
        match self {
            Self::Folder(root) => {
                let bin = self.stage()?;
                std::fs::rename(root.join(name), bin.path().join(name)).doing("remove", root.join(name))?;
                bin.folder.close().doing("remove", root.join(name))
            }
            Self::Bucket(bucket) => {
                bucket.remove(&format!("{name}/{marker}"))?;
                bucket.contents(name)?.iter().try_for_each(|object| bucket.remove(&object.name))
            }
            Self::Nowhere => nowhere(),
        }
    }

    /// A lock is taken just after its folder is made, so a folder under a minute old is left alone.
    fn remove_abandoned_staging(&self) {
        for entry in std::fs::read_dir(self.staging_root()).into_iter().flatten().flatten() {
            let age = || entry.metadata().and_then(|metadata| metadata.modified()).ok()?.elapsed().ok();
            if entry.file_name().to_string_lossy().starts_with(&self.staging_prefix())
                && age().is_some_and(|age| age.as_secs() >= 60)
                && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok())
            {
                std::fs::remove_dir_all(entry.path()).ok();
            }
        }
    }

    /// In a bucket, that is a folder named like a version, with no `marker` and nothing new for a day.
    pub fn remove_abandoned(&self, marker: &str) -> Result<()> {
        self.remove_abandoned_staging();
        let Self::Bucket(bucket) = self else { return Ok(()) };
        let is_ours = |name: &&String| {
            name.get(..16).is_some_and(|start| jiff::civil::DateTime::strptime("%Y%m%d-%H%M%S-", start).is_ok())
        };
        for folder in bucket.folders()?.iter().filter(is_ours) {
            let objects = bucket.contents(folder)?;
            if objects
                .iter()
                .all(|object| !object.name.ends_with(marker) && object.modified < alsike_state::now() - DAY)
            {
                objects.iter().try_for_each(|object| bucket.remove(&object.name))?;
            }
        }
        Ok(())
    }
}
