use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use alsike_api::results::{Figures, ScenarioReport};
use alsike_api::storefront::{Edit, Refusal};
use anyhow::{Context, Result};

use super::{print, print_json};
use crate::flags::ModelFlags;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    models: ModelFlags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print each scenario's name and JSON, a line each
    List,
    /// Print a scenario as it was saved
    Show { name: String },
    /// Check a scenario and save it; running servers follow
    Save {
        name: String,
        /// Its JSON, a file that holds it, or - for standard input
        json: PathBuf,
    },
    /// Delete a scenario
    Delete { name: String },
    /// Print the lists that it has shown, and their clicks, purchases and revenue, by day
    Report {
        name: String,
        #[command(flatten)]
        form: ReportForm,
    },
}

#[derive(clap::Args)]
pub struct ReportForm {
    /// Print JSON on a terminal too, as into a pipe or a file
    #[arg(long)]
    json: bool,
}

impl ReportForm {
    pub fn is_table(&self) -> bool {
        !self.json && std::io::stdout().is_terminal()
    }
}

/// The argument itself if it is a JSON object, and otherwise the file that it names.
pub fn json_argument(argument: &Path) -> Result<String> {
    let text = match argument.to_str() {
        Some(json) if json.trim_start().starts_with('{') => Ok(json.into()),
        Some("-") => std::io::read_to_string(std::io::stdin()),
        _ => std::fs::read_to_string(argument),
    };
    Ok(text.with_context(|| format!("cannot read {}", argument.display()))?.trim_start_matches('\u{feff}').into())
}

fn table(report: &ScenarioReport) -> String {
    let line = |day: &str, Figures { lists, clicks, purchases, revenue, lost_lists }: &Figures| {
        format!("{day:<12}{lists:>12}{clicks:>12}{purchases:>12}{revenue:>14.2}{lost_lists:>12}\n")
    };
    let head = format!(
        "{:<12}{:>12}{:>12}{:>12}{:>14}{:>12}\n",
        "day", "lists", "clicks", "purchases", "revenue", "lost lists"
    );
    let days: String = report.days.iter().map(|day| line(&day.day, &day.figures)).collect();
    head + &days + &line("all", &report.total)
}

pub fn run(Args { action, models }: Args) -> Result<()> {
    let deployment = models.open()?;
    let saved = |name: &str| -> Result<_> {
        Ok(deployment.storefront()?.scenarios.remove(name).ok_or_else(|| Refusal::no_scenario(name))?.saved)
    };
    match action {
        Action::List => {
            for (name, scenario) in deployment.storefront()?.scenarios {
                print(format!("{name}\t{}\n", serde_json::Value::from(scenario.saved)))?;
            }
        }
        Action::Show { name } => print_json(&saved(&name)?)?,
        Action::Save { name, json } => {
            deployment.edit_storefront(&Edit::save_scenario(&name, json_argument(&json)?.as_bytes())?)?;
            eprintln!("Saved the scenario {name}");
        }
        Action::Delete { name } => {
            saved(&name)?;
            deployment.edit_storefront(&Edit::delete_scenario(&name))?;
            eprintln!("Deleted the scenario {name}");
        }
        Action::Report { name, form } => {
            let report = deployment.results()?.scenario_report(&name)?;
            if form.is_table() { print(table(&report))? } else { print_json(&report)? }
        }
    }
    Ok(())
}
