pub type Result<T> = std::result::Result<T, Error>;

pub type Cause = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {place}: {cause}")]
    Database { action: &'static str, place: String, cause: Cause },
    #[error("--state must be a file or a postgres:// URL, not {scheme}://")]
    UnknownScheme { scheme: String },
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
        self.map_err(|cause| Error::Database { action, place: place.to_string(), cause: cause.into() })
    }
}
