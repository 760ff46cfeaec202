use std::path::PathBuf;

use alsike_api::results::{Lift, Report};
use alsike_api::storefront::{Edit, Refusal};
use anyhow::Result;

use super::scenarios::{ReportForm, json_argument};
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
    /// Print each experiment's name, scenario, status and start, a line each
    List,
    /// Print an experiment
    Show { name: String },
    /// Start an experiment on a scenario; running servers follow
    Start {
        name: String,
        /// Its JSON, a file that holds it, or - for standard input
        json: PathBuf,
    },
    /// Print who wins and by how much, or that it is too early
    Report {
        name: String,
        #[command(flatten)]
        form: ReportForm,
    },
    /// Stop an experiment, and keep its report
    Stop { name: String },
    /// Stop an experiment, and make its winner the scenario
    Promote {
        name: String,
        /// [default: the winner]
        #[arg(long, value_name = "NAME")]
        variant: Option<String>,
    },
    /// Delete an experiment and its results
    Delete { name: String },
}

fn table(report: &Report) -> String {
    let percent = |fraction: Option<f64>| fraction.map_or("?".into(), |it| format!("{:+.1}%", 100.0 * it));
    let lift = |it: Lift| format!("{} ({} to {})", percent(it.estimate), percent(Some(it.low)), percent(it.high));
    let width = report.variants.iter().map(|variant| variant.name.chars().count()).fold(7, usize::max);
    let mut text = format!("{}\n\n", report.summary);
    text.extend(report.description.iter().map(|note| format!("{}\n\n", note.escape_debug())));
    text += &format!(
        "{:<width$}{:>10}{:>12}{:>18}{:>12}  lift\n",
        "variant", "users", "conversion", "revenue per user", "click rate"
    );
    for variant in &report.variants {
        text += &format!(
            "{:<width$}{:>10}{:>11.2}%{:>18.2}{:>11.2}%  {}\n",
            variant.name,
            variant.users,
            100.0 * variant.conversion,
            variant.revenue_per_user,
            100.0 * variant.click_rate,
            variant.lift_in(report.goal).map_or("-".into(), lift),
        );
    }
    if report.lost_lists > 0 || report.crashes > 0 {
        text += &format!("\nLists lost: {}. Servers that crashed: {}.\n", report.lost_lists, report.crashes);
    }
    text
}

pub fn run(Args { action, models }: Args) -> Result<()> {
    let deployment = models.open()?;
    let stored = |name: &str| -> Result<_> {
        Ok(deployment.storefront()?.experiments.remove(name).ok_or_else(|| Refusal::no_experiment(name))?)
    };
    match action {
        Action::List => {
            for (name, experiment) in deployment.storefront()?.experiments {
                let reply = experiment.reply(&name);
                print(format!("{name}\t{}\t{}\t{}\n", experiment.request.scenario, reply.status, reply.started))?;
            }
        }
        Action::Show { name } => print_json(&stored(&name)?.reply(&name))?,
        Action::Start { name, json } => {
            deployment.edit_storefront(&Edit::start_experiment(&name, json_argument(&json)?.as_bytes())?)?;
            eprintln!("The experiment {name} is running");
        }
        Action::Report { name, form } => {
            let report = deployment.results()?.experiment_report(&name)?;
            if form.is_table() { print(table(&report))? } else { print_json(&report)? }
        }
        Action::Stop { name } => {
            deployment.edit_storefront(&deployment.results()?.stopping(&name)?)?;
            eprintln!("The experiment {name} has ended");
        }
        Action::Promote { name, variant } => {
            deployment.edit_storefront(&deployment.results()?.promoting(&name, variant)?)?;
            let experiment = stored(&name)?;
            eprintln!(
                "{} is now the scenario {}",
                experiment.promoted.unwrap_or_default(),
                experiment.request.scenario
            );
        }
        Action::Delete { name } => {
            stored(&name)?;
            deployment.edit_storefront(&Edit::delete_experiment(&name))?;
            eprintln!("Deleted the experiment {name}");
        }
    }
    Ok(())
}
