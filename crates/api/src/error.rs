pub type Result<T> = std::result::Result<T, Error>;

/// A message names an option as `--its-name`, whose key or argument elsewhere is `its_name`.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Table(#[from] alsike_tables::Error),
    #[error(transparent)]
    Models(#[from] alsike_store::models::Error),
    #[error(transparent)]
    State(#[from] alsike_state::Error),
    #[error(transparent)]
    Training(#[from] alsike_trainer::Error),
    #[error(transparent)]
    Storefront(#[from] crate::storefront::Refusal),
    /// Of a [`Backend`](crate::train::Backend) that is not the library's own.
    #[error(transparent)]
    Backend(alsike_state::Cause),
    #[error("--where: {0}")]
    Condition(alsike_engine::filter::FilterError),
    /// Options that do not fit each other, or the input.
    #[error("{0}")]
    Conflict(&'static str),
    #[error("the input has no events but those of deleted users")]
    NobodyLeft,
    #[error("the input has more than {} events, with the live ones", alsike_engine::events::MAX_EVENTS)]
    TooManyEvents,
    #[error("--id-type number does not fit the item id {id:?}")]
    NotANumber { id: String },
    #[error(
        "the version in service shows item ids as JSON numbers, and the new item id {id:?} is not one; \
         pass --id-type string once your clients take strings, or train into another --models folder"
    )]
    NoLongerNumbers { id: String },
    /// The gate objected.
    #[error(
        "version {version} was kept but not put in service: {reason}; \
         if that is as it should be, run `alsike models use {version}`, or pass --force"
    )]
    Refused { version: String, reason: String },
    #[error(
        "version {version} lacks live events that have been pruned since, so they would vanish from users' histories; \
         train again with its manifest as --params and with your exports, or pass --force to do without them"
    )]
    LacksPrunedEvents { version: String },
    #[error("version {version} was not put in service: {reason}; change that first, or pass --force")]
    BreaksStorefront { version: String, reason: String },
    #[error("there is no version before {current} to go back to")]
    NoEarlierVersion { current: String },
    #[error("cannot write the output: {0}")]
    Output(std::io::Error),
    #[error("the version in service has absorbed none of these events; train first")]
    NothingAbsorbed,
    #[error("{} exists and is not a backup of a state; name another file", file.display())]
    NotABackup { file: std::path::PathBuf },
}

/// Not as a source, which whoever prints the chain of causes would repeat.
impl From<alsike_engine::filter::FilterError> for Error {
    fn from(error: alsike_engine::filter::FilterError) -> Self {
        Self::Condition(error)
    }
}
