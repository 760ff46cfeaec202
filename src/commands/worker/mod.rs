//! The Rust side of training on Spark. `spark/alsike_spark` starts these processes and carries their parcels.
//!
//! One process on the driver runs `train` without its events, and asks for a job whenever it needs them. Each task of
//! a job is a process on an executor, which reads the job's broadcast and its partition, answers, and keeps nothing.

mod assembling;
mod cluster;
mod driver;
mod numbering;
mod pipes;
mod reading;
mod solving;

use std::path::PathBuf;

use anyhow::Result;

use crate::flags::ThreadFlags;
use pipes::Pipes;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    role: Role,
}

#[derive(clap::Subcommand)]
enum Role {
    /// Lead a training. EVENTS is a Parquet file with the input's column names and one row of ones
    Drive(Box<super::train::Args>),
    /// Do one task's work
    Task {
        step: TaskStep,
        /// How many shards of users, and sets of items, there are
        #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
        parts: u32,
        /// The Parquet file to read
        #[arg(required_if_eq("step", "read"))]
        piece: Option<PathBuf>,
        #[command(flatten)]
        threads: ThreadFlags,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum TaskStep {
    Read,
    Gather,
    Census,
    Sample,
    Weigh,
    Deal,
    Join,
    Count,
    Solve,
    SumRaters,
    Merge,
    Assemble,
}

pub fn run(args: Args) -> Result<()> {
    let (step, parts, piece) = match args.role {
        Role::Drive(args) => return driver::train(*args),
        Role::Task { step, parts, piece, threads } => {
            threads.apply()?;
            (step, parts as usize, piece.unwrap_or_default())
        }
    };
    let mut pipes = Pipes::default();
    match step {
        TaskStep::Read => reading::read(&mut pipes, piece, parts),
        TaskStep::Gather => reading::gather(&mut pipes, parts),
        TaskStep::Census => reading::census(&mut pipes),
        TaskStep::Sample => numbering::sample(&mut pipes),
        TaskStep::Weigh => numbering::weigh(&mut pipes),
        TaskStep::Deal => solving::deal(&mut pipes, parts),
        TaskStep::Join => solving::join(&mut pipes),
        TaskStep::Count => solving::count(&mut pipes),
        TaskStep::Solve => solving::solve(&mut pipes),
        TaskStep::SumRaters => solving::sum_raters(&mut pipes),
        TaskStep::Merge => numbering::merge(&mut pipes),
        TaskStep::Assemble => assembling::assemble(&mut pipes),
    }?;
    pipes.finish()
}
