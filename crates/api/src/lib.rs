//! The library.

mod error;
pub mod live;
pub mod requests;

pub use error::{Error, Result};
