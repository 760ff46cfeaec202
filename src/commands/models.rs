use alsike_engine::quality::Measure;
use alsike_store::models::{Manifest, ModelDirectory};
use anyhow::{Context, Result};
use indicatif::{HumanBytes, HumanCount};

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
    Use { version: String },
    /// Go back to the version that the one in service replaced
    Rollback,
    /// Delete old versions; never the one in service, nor the live state
    Prune {
        /// How many of the newest to keep
        #[arg(long, value_name = "N", default_value_t = 5)]
        keep: usize,
    },
}

pub fn run(args: Args) -> Result<()> {
    let models = args.models.directory()?;
    match args.action {
        Action::List { json } => list(&models, json),
        Action::Show { version } => {
            let manifest = models.manifest(&version.map_or_else(|| models.require_current(), Ok)?)?;
            super::print(serde_json::to_string_pretty(&manifest)? + "\n")
        }
        Action::Use { version } => put_in_service(&models, &version),
        Action::Rollback => put_in_service(&models, &previous(&models)?),
        Action::Prune { keep } => prune(&models, keep),
    }
}

fn list(models: &ModelDirectory, json: bool) -> Result<()> {
    let (current, versions) = (models.current().ok().flatten(), models.versions()?);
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
        return super::print(serde_json::to_string_pretty(&entries)? + "\n");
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
                Some(format!(
                    "{} {:.4}",
                    crate::labels::heading(measure.to_owned(), quality.k),
                    quality.model.values.get(&measure)?
                ))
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

fn put_in_service(models: &ModelDirectory, version: &str) -> Result<()> {
    models.load(version)?;
    models.put_in_service(version)?;
    eprintln!("Version {version} is now in service in {models}");
    super::print(format!("{version}\n"))
}

fn previous(models: &ModelDirectory) -> Result<String> {
    let (current, versions) = (models.require_current()?, models.versions()?);
    // If the one in service is too damaged to be listed, the newest that is whole comes before it.
    let older = versions.iter().position(|manifest| manifest.version == current).map_or(0, |at| at + 1);
    let replaced = older.checked_sub(1).and_then(|at| versions[at].record.replaces.as_ref());
    let found = versions.iter().find(|manifest| Some(&manifest.version) == replaced);
    let found = found.or(versions[older..].iter().find(|manifest| manifest.record.refused.is_none()));
    Ok(found.with_context(|| format!("there is no version before {current} to go back to"))?.version.clone())
}

fn prune(models: &ModelDirectory, keep: usize) -> Result<()> {
    // Refused versions have a count of their own, so that a run of them cannot push out every one to go back to.
    let (refused, passed): (Vec<_>, Vec<_>) =
        models.versions()?.into_iter().partition(|it| it.record.refused.is_some());
    let oldest_kept = passed.get(keep.saturating_sub(1)).map_or(0, Manifest::created_at);
    let stale =
        refused.iter().enumerate().filter(|&(at, it)| at >= keep || it.created_at() < oldest_kept).map(|(_, it)| it);
    let mut pruned = 0;
    for manifest in passed.iter().skip(keep).chain(stale) {
        // Read each time, since a trainer or a rollback may be changing it.
        if models.require_current()? != manifest.version {
            models.remove(manifest)?;
            super::print(format!("{}\n", manifest.version))?;
            pruned += 1;
        }
    }
    models.remove_abandoned()?;
    for folder in models.strays()? {
        eprintln!("{folder} has no manifest that can be read, so it was left; delete it by hand if it was a version");
    }
    eprintln!("Deleted {}", counted(pruned, "version"));
    Ok(())
}
