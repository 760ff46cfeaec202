//! The paths that the executors have to reach.

use std::path::{Path, PathBuf};

use alsike_store::models::ModelDirectory;
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

#[derive(Clone, Serialize, Deserialize)]
pub struct Places {
    pub models: PathBuf,
    /// A file that the driver made. Without it, a folder of the same name on another machine would take the version.
    marker: Option<PathBuf>,
    pub catalog: Option<PathBuf>,
}

fn is_url(path: &Path) -> bool {
    path.to_string_lossy().contains("://")
}

impl Places {
    /// Also gives the marker, which goes when it is dropped.
    pub fn of(models: &ModelDirectory, catalog: Option<&Path>) -> Result<(Self, Option<NamedTempFile>)> {
        let anywhere = |path: &Path| if is_url(path) { Ok(path.into()) } else { std::path::absolute(path) };
        let root = anywhere(models.folder().unwrap_or(Path::new(&models.to_string())))?;
        let marker = models.folder().map(|_| NamedTempFile::with_prefix_in(".spark-", &root)).transpose()?;
        let places = Self {
            models: root,
            marker: marker.as_ref().map(|file| file.path().into()),
            catalog: catalog.map(anywhere).transpose()?,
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
