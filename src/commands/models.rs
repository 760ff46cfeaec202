use alsike_api::Deployment;
use alsike_api::versions::PrunedVersions;
use alsike_engine::quality::Measure;
use alsike_store::models::{Manifest, ModelDirectory};
use anyhow::Result;
use indicatif::{HumanBytes, HumanCount};

use crate::flags::ModelFlags;
use crate::labels;
use crate::summary::{self, counted};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    models: ModelFlags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the versions, the newest first
    List {
        /// Print their manifests, each with `in_service`
        #[arg(long)]
        json: bool,
    },
    /// Print a version's manifest
    Show {
        /// [default: the one in service]
        version: Option<String>,
    },
    /// Check a version and put it in service, until the next training
    Use {
        version: String,
        #[command(flatten)]
        force: Force,
    },
    /// Go back to the version that the one in service replaced
    Rollback(Force),
    /// Delete old versions; never the one in service, one that a scenario or an experiment names, nor the live state
    Prune {
        /// How many of the newest to keep
        #[arg(long, value_name = "N", default_value_t = 5)]
        keep: usize,
    },
}

#[derive(clap::Args)]
struct Force {
    /// Even if it lacks live events that have been pruned since, or would break a scenario
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args) -> Result<()> {
    let deployment = args.models.open()?;
    let models = &deployment.models;
    match args.action {
        Action::List { json } => list(models, json),
        Action::Show { version } => {
            let manifest = models.manifest(&version.map_or_else(|| models.require_current(), Ok)?)?;
            super::print_json(&manifest)
        }
        Action::Use { version, force } => put_in_service(&deployment, &version, force.force),
        Action::Rollback(Force { force }) => put_in_service(&deployment, &deployment.previous_version()?, force),
        Action::Prune { keep } => prune(&deployment, keep),
    }
}

fn list(models: &ModelDirectory, json: bool) -> Result<()> {
    let current = models.current().ok().flatten();
    let versions = models.versions()?;
    let is_current = |manifest: &Manifest| Some(&manifest.version) == current.as_ref();
    if json {
        #[derive(serde::Serialize)]
        struct Entry<'a> {
            in_service: bool,
            #[serde(flatten)]
            manifest: &'a Manifest,
        }
        let entries: Vec<_> =
            versions.iter().map(|manifest| Entry { in_service: is_current(manifest), manifest }).collect();
        return super::print_json(&entries);
    }
    let line = |[version, events, users, items, size, quality, status]: [&str; 7]| {
        format!("{version:<24}{events:>13}{users:>12}{items:>12}{size:>12}  {quality:<16}{status}")
            .trim_end()
            .to_owned()
            + "\n"
    };
    let mut text = line(["version", "events", "users", "items", "size", "held out", ""]);
    for manifest in &versions {
        let [events, users, items] =
            [manifest.events(), manifest.users, manifest.items].map(|count| HumanCount(count as u64).to_string());
        let size = HumanBytes(manifest.files.values().map(|file| file.bytes).sum()).to_string();
        let quality = manifest.record.quality.as_ref().and_then(|quality| {
            let score = |measure: Measure| {
                Some(format!("{} {:.4}", labels::heading(measure, quality.k), quality.model.values.get(&measure)?))
            };
            score(Measure::Rmse).or_else(|| score(Measure::Ndcg))
        });
        let status = if is_current(manifest) {
            "in service"
        } else {
            manifest.record.refused.as_ref().map_or("", |_| "refused")
        };
        text += &line([&manifest.version, &events, &users, &items, &size, quality.as_deref().unwrap_or("-"), status]);
    }
    super::print(text)
}

fn put_in_service(deployment: &Deployment, version: &str, force: bool) -> Result<()> {
    deployment.use_version(version, force)?;
    eprint!("{}", summary::in_service(version, deployment));
    super::print(format!("{version}\n"))
}

fn prune(deployment: &Deployment, keep: usize) -> Result<()> {
    let PrunedVersions { deleted, strays } = deployment.prune_versions(keep)?;
    for folder in strays {
        eprintln!("{folder} has no manifest that can be read, so it was left; delete it by hand if it was a version");
    }
    eprintln!("Deleted {}", counted(deleted.len(), "version"));
    deleted.iter().try_for_each(|version| super::print(format!("{version}\n")))
}
