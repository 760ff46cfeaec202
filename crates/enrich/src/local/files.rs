//! A model's files, in a folder or on Hugging Face.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::hub::Repository;

pub(super) enum Files {
    Folder(PathBuf),
    Hub(Repository),
}

impl Files {
    pub fn open(model: &str, revision: Option<&str>) -> Result<Self, String> {
        match Path::new(model) {
            path if !path.is_absolute() => Repository::open(model, revision.unwrap_or("main")).map(Self::Hub),
            path if path.is_dir() => Ok(Self::Folder(path.into())),
            path if path.is_file() => Ok(Self::Folder(path.parent().unwrap_or(path).into())),
            _ => Err(format!("there is no model at {model}")),
        }
    }

    /// The first of `names` that the model has.
    pub fn find(&self, names: &[&str]) -> Result<Option<PathBuf>, String> {
        let find = |name: &&str| match self {
            Self::Folder(folder) => Ok(Some(folder.join(name)).filter(|path| path.is_file())),
            Self::Hub(repository) => repository.file(name),
        };
        names.iter().find_map(|name| find(name).transpose()).transpose()
    }

    /// Null if there is no such file.
    pub fn json(&self, name: &str) -> Result<Value, String> {
        let Some(path) = self.find(&[name])? else { return Ok(Value::Null) };
        let text = std::fs::read(&path).map_err(|cause| unreadable(&path, cause))?;
        serde_json::from_slice(&text).map_err(|cause| unreadable(&path, cause))
    }
}

pub(super) fn unreadable(path: &Path, cause: impl std::fmt::Display) -> String {
    format!("cannot load {}: {cause}", path.display())
}
