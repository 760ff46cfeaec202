pub type Result<T> = std::result::Result<T, Error>;

pub type Cause = Box<dyn std::error::Error + Send + Sync>;

/// How a state differs from the one that was in use.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Mismatch {
    #[error("is missing, although one was in use")]
    Missing,
    #[error("is a new one, or another than the one that was in use")]
    Another,
    #[error("lacks writes that it once had, as after a restore from a backup")]
    Earlier,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {place}: {cause}")]
    Database { action: &'static str, place: String, cause: Cause },
    #[error(
        "the live state at {place} {mismatch}, so events would be lost and deleted users and hidden items would come back; \
         give the right --state, put it back with `alsike state restore FILE`, or go on with it as it is after `alsike state accept`"
    )]
    Mismatch { place: String, mismatch: Mismatch },
    #[error("there is no live state at {place}")]
    Empty { place: String },
    /// Neither this nor the next shows the text, which may hold a password.
    #[error("--state must be a file or a postgres:// URL")]
    UnknownKind,
    #[error("--state names a file in a folder that does not exist")]
    NoFolder,
    #[error(
        "there is nowhere to keep live state, since the models are in object storage or Spark's folder; name a place with --state"
    )]
    Nowhere,
}

pub(crate) trait Context<T> {
    fn doing(self, action: &'static str, place: impl ToString) -> Result<T>;
}

impl<T, E: Into<Cause>> Context<T> for std::result::Result<T, E> {
    fn doing(self, action: &'static str, place: impl ToString) -> Result<T> {
        self.map_err(|cause| match cause.into().downcast() {
            Ok(mismatch) => Error::Mismatch { place: place.to_string(), mismatch: *mismatch },
            Err(cause) => Error::Database { action, place: place.to_string(), cause },
        })
    }
}
