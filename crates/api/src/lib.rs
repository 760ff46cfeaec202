//! The library.

pub mod absorb;
mod availability;
mod deployment;
mod error;
pub mod evaluate;
pub mod live;
pub mod requests;
pub mod train;
mod upkeep;
pub mod versions;

pub use deployment::Deployment;
pub use error::{Error, Result};
