//! One file for each command.

pub mod demo;
pub mod enrich;
pub mod evaluate;
pub mod export;
pub mod import;
pub mod models;
pub mod recommend;
pub mod serve;
pub mod state;
pub mod train;
pub mod worker;

use std::io::Write;

/// Unlike `print!`, this does not panic when the reader has gone.
pub fn print(text: impl AsRef<[u8]>) -> anyhow::Result<()> {
    Ok(std::io::stdout().write_all(text.as_ref())?)
}
