use alsike_api::live::{LiveEvent, State};
use alsike_engine::weighting::RatingScale;
use alsike_store::events::types::event_value;
use alsike_store::models::ModelDirectory;
use alsike_tables::time::{self, Millis};
use anyhow::{Context, Result, bail};
use clap::ArgGroup;
use serde::Serialize;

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
    Export,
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
}

pub fn run(args: Args) -> Result<()> {
    let models = args.models.directory()?;
    let mut state = State::new(args.models.state(&models)?);
    let Some(position) = state.position()? else { bail!("there is no live state at {}", state.location()) };
    match args.action {
        Action::Export => {
            let scale = models.manifest(&models.require_current()?)?.calibration.rating_scale;
            export(&mut state, position.sequence, scale)
        }
        Action::Prune { events_before, item_fields } => {
            if let Some(before) = events_before {
                let pruned = state.prune_events(absorbed_through(&models, &position.state_id)?, before)?;
                eprintln!("Deleted {}", counted(pruned, "event"));
            }
            if item_fields {
                let (model, _) = models.load(&models.require_current()?)?;
                let pruned = state.prune_item_fields(model.catalog.as_deref())?;
                eprintln!("Dropped the live fields of {}", counted(pruned, "item"));
            }
            Ok(())
        }
    }
}

fn absorbed_through(models: &ModelDirectory, state_id: &str) -> Result<i64> {
    let absorbed = models.manifest(&models.require_current()?)?.record.absorbed.position;
    let position = absorbed.filter(|position| position.state_id == state_id);
    Ok(position.context("the version in service has absorbed none of these events; train first")?.sequence)
}

#[derive(Serialize)]
struct Line<'a> {
    user_id: &'a str,
    item_id: &'a str,
    value: f32,
    event: Option<&'a str>,
    timestamp: String,
    id: Option<&'a str>,
}

/// Values are written out, since a file's blank value is not a default.
fn export(state: &mut State, through: i64, scale: Option<RatingScale>) -> Result<()> {
    let mut printed = Ok(());
    state.events(0..through, |page| {
        let line = |(_, LiveEvent { user, item, value, event, time, id, .. }): &(i64, LiveEvent)| {
            let (event, id, timestamp) = (event.as_deref(), id.as_deref(), time::format(*time));
            serde_json::to_string(&Line {
                user_id: user,
                item_id: item,
                value: event_value(*value, event, scale),
                event,
                timestamp,
                id,
            })
            .map(|line| line + "\n")
        };
        if printed.is_ok() {
            printed = page.iter().map(line).collect::<Result<String, _>>().map_err(Into::into).and_then(super::print);
        }
        Ok(())
    })?;
    printed
}
