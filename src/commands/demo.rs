use std::path::PathBuf;

use alsike_api::Deployment;
use alsike_api::train::{Recipe, TrainOptions};
use anyhow::Result;

use super::serve::ServerFlags;
use crate::demo_shop;
use crate::narrator::Narrator;

#[derive(clap::Args)]
pub struct Args {
    /// Write the shop's events.csv and items.csv into this folder instead, to try the other commands on
    #[arg(long, value_name = "DIR")]
    write: Option<PathBuf>,
    #[command(flatten)]
    server: ServerFlags,
}

pub fn run(Args { write, server }: Args) -> Result<()> {
    if let Some(folder) = write {
        demo_shop::write_exports(&folder)?;
        eprintln!("Wrote events.csv and items.csv to {}", folder.display());
        return Ok(());
    }
    let folder = tempfile::Builder::new().prefix("alsike-demo-").tempdir()?;
    let [events, catalog, models] = ["events.csv", "catalog.csv", "models"].map(|name| folder.path().join(name));
    let deployment = Deployment::open(models, None)?;
    let config = server.config(deployment.clone())?;
    demo_shop::write(&events, &catalog)?;
    eprintln!("Generated a shop in {}", folder.path().display());

    let mut recipe = Recipe::for_events(events);
    recipe.input.catalog = Some(catalog);
    let options = TrainOptions { recipe, ..TrainOptions::default() };
    Narrator::of_training(&deployment, |observer| deployment.train(&options, observer))?;

    demo_shop::storefront::create(&deployment)?;
    eprintln!("Saved scenarios, and ran an experiment on simulated shoppers");

    server.serve(config, demo_shop::words::maker(), |address| {
        let request =
            format!(r#"{{"user_id": {}, "num_recommendations": 3, "fields": ["title"]}}"#, demo_shop::FIRST_USER);
        println!(
            "\nOpen http://{address}/ for the web page, or http://{address}/docs for the API. Or try:\n\n  \
             curl http://{address}/predict -H 'Content-Type: application/json' -d '{request}'\n\nCtrl-C stops it."
        );
    })
}
