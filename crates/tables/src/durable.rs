//! Files that appear whole or not at all.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::{Context, Result};

/// Written beside its path, which it replaces only on [`commit`](Self::commit).
pub struct PendingFile {
    file: NamedTempFile,
    path: PathBuf,
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

impl PendingFile {
    pub fn create(path: &Path) -> Result<Self> {
        crate::location::s3_address(path)?;
        // Not tempfile's own way of opening, which would leave the file readable by its owner alone.
        let file = tempfile::Builder::new().make_in(folder_of(path), |path| File::create_new(path));
        Ok(Self { file: file.doing("write", path)?, path: path.into() })
    }

    pub fn handle(&self) -> Result<File> {
        self.file.as_file().try_clone().doing("write", &self.path)
    }

    pub fn commit_with(mut self, contents: &[u8]) -> Result<()> {
        self.file.write_all(contents).doing("write", &self.path)?;
        self.commit()
    }

    pub fn commit(self) -> Result<()> {
        self.file.as_file().sync_all().doing("write", &self.path)?;
        self.file.persist(&self.path).map_err(|error| error.error).doing("write", &self.path)?;
        sync_folder(folder_of(&self.path))
    }
}

/// Makes a folder's entries survive a loss of power. Windows has no such call.
pub fn sync_folder(folder: &Path) -> Result<()> {
    if cfg!(unix) { File::open(folder).and_then(|folder| folder.sync_all()).doing("sync", folder) } else { Ok(()) }
}
