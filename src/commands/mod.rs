//! One file for each command.

pub mod audience;
pub mod demo;
pub mod enrich;
pub mod evaluate;
pub mod experiments;
pub mod export;
pub mod import;
pub mod items;
pub mod models;
pub mod page;
pub mod recommend;
pub mod scenarios;
pub mod serve;
pub mod state;
pub mod train;
pub mod worker;

use std::io::Write;

/// Unlike `print!`, this does not panic when the reader has gone.
pub fn print(text: impl AsRef<[u8]>) -> anyhow::Result<()> {
    Ok(std::io::stdout().write_all(text.as_ref())?)
}

pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    print(serde_json::to_string_pretty(value)? + "\n")
}
