//! The library.

mod deployment;
mod error;
pub mod live;
pub mod requests;
mod upkeep;

pub use deployment::Deployment;
pub use error::{Error, Result};
