use std::path::PathBuf;

use alsike_tables::time::{self, Millis};
use anyhow::{Context, Result};
use clap::ArgGroup;

use crate::flags::ModelFlags;
use crate::summary::counted;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    models: ModelFlags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print the stored events as JSON Lines, which `train` and POST /events both read
    Export {
        /// Print the lists that pages have shown instead
        #[arg(long)]
        shown: bool,
        /// Print each experiment's users instead, with the variant that they saw first and when
        #[arg(long, conflicts_with = "shown")]
        exposures: bool,
    },
    /// Delete what is no longer needed; deleted users and hidden items stay so
    #[command(group = ArgGroup::new("what").required(true).multiple(true))]
    Prune {
        /// Events received before this time that the version in service has absorbed. Later trainings will have them only if your files do
        #[arg(long, value_name = "TIME", group = "what", value_parser = |text: &str| time::parse(text).context("expected a time such as 2026-03-04"))]
        events_before: Option<Millis>,
        /// Fields that were set live, so that the catalogue's values hold again. Items that were put and that it lacks stay
        #[arg(long, group = "what")]
        item_fields: bool,
    },
    /// Copy the whole state to one SQLite file, while servers go on
    Backup { file: PathBuf },
    /// Replace the state with a backup, and accept it; users who were deleted since stay deleted
    Restore { file: PathBuf },
    /// Go on with the state as it is now, or with a new one, although it lacks what the models remember
    Accept,
}

pub fn run(args: Args) -> Result<()> {
    let deployment = args.models.open()?;
    let place = &deployment.state_location;
    match args.action {
        Action::Export { shown: true, .. } => deployment.results()?.export_lists(&mut std::io::stdout().lock())?,
        Action::Export { exposures: true, .. } => {
            deployment.results()?.export_exposures(&mut std::io::stdout().lock())?
        }
        Action::Export { .. } => deployment.export_events(&mut std::io::stdout().lock())?,
        Action::Prune { events_before, item_fields } => {
            if let Some(before) = events_before {
                eprintln!("Deleted {}", counted(deployment.prune_events(before)?, "event"));
            }
            if item_fields {
                eprintln!("Dropped the live fields of {}", counted(deployment.prune_item_fields()?, "item"));
            }
        }
        Action::Backup { file } => {
            deployment.back_up_state(&file)?;
            eprintln!("Copied the live state at {place} to {}", file.display());
        }
        Action::Restore { file } => {
            alsike_tables::location::check_local(&file)?;
            deployment.restore_state(&file)?;
            eprintln!("The live state at {place} now holds {}; running servers follow it", file.display());
        }
        Action::Accept => {
            deployment.accept_state()?;
            eprintln!("Accepted the live state at {place}; send again any deletions and stock changes that it lacks");
        }
    }
    Ok(())
}
