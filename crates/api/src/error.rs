pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Table(#[from] alsike_tables::Error),
    #[error(transparent)]
    Models(#[from] alsike_store::models::Error),
    #[error(transparent)]
    State(#[from] alsike_state::Error),
    #[error("cannot write the output: {0}")]
    Output(std::io::Error),
    #[error("the version in service has absorbed none of these events; train first")]
    NothingAbsorbed,
    #[error("{} exists and is not a backup of a state; name another file", file.display())]
    NotABackup { file: std::path::PathBuf },
}
