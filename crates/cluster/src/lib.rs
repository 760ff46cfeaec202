//! The Rust side of training on Spark. `spark/alsike_spark` starts these processes and carries their messages.
//!
//! One process on the driver runs the library's training pipeline without its events, and asks for a job whenever it
//! needs them. Each task of a job is a process on an executor, which reads the job's broadcast and its partition from
//! standard input, answers on standard output, and keeps nothing.

mod assembling;
mod contents;
mod driver;
mod jobs;
mod message;
mod numbering;
mod pipes;
mod places;
mod reading;
mod shard;
mod solving;
mod users;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

pub use driver::train;
use pipes::Pipes;

/// Does one task's work. There are `parts` shards of users, and as many sets of items. `piece` is the Parquet file
/// that the step `read` reads.
pub fn run_task(step: &str, parts: usize, piece: Option<PathBuf>) -> Result<()> {
    let mut pipes = Pipes::default();
    match step {
        "read" => reading::read(&mut pipes, piece.context("there is no file to read")?, parts),
        "gather" => reading::gather(&mut pipes, parts),
        "census" => reading::census(&mut pipes),
        "sample" => numbering::sample(&mut pipes),
        "weigh" => solving::weigh(&mut pipes),
        "deal" => solving::deal(&mut pipes, parts),
        "join" => solving::join(&mut pipes),
        "count" => solving::count(&mut pipes),
        "solve" => solving::solve(&mut pipes),
        "sum-raters" => solving::sum_raters(&mut pipes),
        "merge" => numbering::merge(&mut pipes),
        "assemble" => assembling::assemble(&mut pipes),
        _ => bail!("there is no step {step}; run the same alsike on every machine"),
    }?;
    pipes.finish()
}
