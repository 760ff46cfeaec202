//! The processes that `spark/alsike_spark` starts.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::flags::ThreadFlags;
use crate::narrator::Narrator;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    role: Role,
}

#[derive(clap::Subcommand)]
enum Role {
    /// Lead a training. EVENTS is a Parquet file with the input's first rows as text
    Drive(Box<super::train::Args>),
    /// Do one task's work
    Task {
        step: String,
        /// How many shards of users, and sets of items, there are
        #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
        parts: u32,
        /// The Parquet file to read
        piece: Option<PathBuf>,
        #[command(flatten)]
        threads: ThreadFlags,
    },
}

pub fn run(args: Args) -> Result<()> {
    match args.role {
        Role::Drive(args) => {
            ensure!(!args.dry_run, "--dry-run is not for Spark; run `alsike train --dry-run` on one of the files");
            let (deployment, options) = args.checked()?;
            Narrator::of_training(&deployment, |observer| alsike_cluster::train(&deployment, &options, observer))
                .map(drop)
        }
        Role::Task { step, parts, piece, threads } => {
            threads.apply()?;
            alsike_cluster::run_task(&step, parts as usize, piece)
        }
    }
}
