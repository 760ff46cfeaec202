pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Table(#[from] alsike_tables::Error),
    #[error(transparent)]
    Models(#[from] alsike_store::models::Error),
    #[error(transparent)]
    State(#[from] alsike_state::Error),
}
