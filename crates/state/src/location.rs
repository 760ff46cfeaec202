//! Where a state is.

use std::path::{Path, PathBuf};

use crate::database::{Database, Outcome};
use crate::error::{Error, Result};
use crate::postgres::{Postgres, PostgresUrl};
use crate::sqlite::Sqlite;

#[derive(Clone)]
pub enum StateLocation {
    File(PathBuf),
    Postgres(PostgresUrl),
    /// Nothing can be written.
    Nowhere,
}

impl StateLocation {
    /// `given` is a file or a PostgreSQL connection string. The default is `state.db` in the model folder.
    pub fn new(given: Option<&Path>, model_folder: Option<&Path>) -> Result<Self> {
        let Some(given) = given else {
            return Ok(model_folder.map_or(Self::Nowhere, |folder| Self::File(folder.join("state.db"))));
        };
        let text = given.to_string_lossy();
        if let Some(url) = PostgresUrl::parse(&text)? {
            return Ok(Self::Postgres(url));
        }
        if text.contains("://") || text.to_lowercase().contains("password=") {
            return Err(Error::UnknownKind);
        }
        // Training makes the model folder. Any other folder that is missing is a typo, or a volume that is not mounted.
        match given.parent().filter(|&folder| folder != Path::new("") && Some(folder) != model_folder) {
            Some(folder) if !folder.is_dir() => Err(Error::NoFolder),
            _ => Ok(Self::File(given.into())),
        }
    }

    /// `None` if there is no database yet, unless `create` makes it.
    pub(crate) fn connect(&self, create: bool) -> Outcome<Option<Box<dyn Database>>> {
        Ok(match self {
            Self::File(path) if create || path.try_exists()? => Some(Box::new(Sqlite::open(path)?)),
            Self::File(_) | Self::Nowhere => None,
            Self::Postgres(url) => Some(Box::new(Postgres::open(url)?)),
        })
    }
}

impl std::fmt::Display for StateLocation {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(out),
            Self::Postgres(url) => url.fmt(out),
            Self::Nowhere => out.write_str("no place"),
        }
    }
}
