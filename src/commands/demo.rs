use std::ffi::OsStr;

use alsike_api::live::StateLocation;
use alsike_store::models::ModelDirectory;
use anyhow::Result;
use clap::{Args as _, FromArgMatches};

use super::serve::ServerFlags;
use super::train;
use crate::demo_shop;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    server: ServerFlags,
}

pub fn run(Args { server }: Args) -> Result<()> {
    let folder = tempfile::Builder::new().prefix("alsike-demo-").tempdir()?;
    let [events, catalog, models] = ["events.csv", "catalog.csv", "models"].map(|name| folder.path().join(name));
    let directory = ModelDirectory::open(&models)?;
    let config = server.config(StateLocation::new(None, directory.folder())?, directory)?;
    demo_shop::write(&events, &catalog)?;
    eprintln!("Generated a shop in {}", folder.path().display());

    // As if typed, but deaf to the ALSIKE_ variables, which are meant for the user's own data.
    let words: [&OsStr; 6] = [
        "train".as_ref(),
        events.as_ref(),
        "--catalog".as_ref(),
        catalog.as_ref(),
        "--models".as_ref(),
        models.as_ref(),
    ];
    let matches = train::Args::augment_args(clap::Command::new("train")).try_get_matches_from(words)?;
    train::train(train::Args::from_arg_matches(&matches)?)?;

    server.serve(config, demo_shop::words::maker(), |address| {
        let request =
            format!(r#"{{"user_id": {}, "num_recommendations": 3, "fields": ["title"]}}"#, demo_shop::FIRST_USER);
        println!(
            "\nOpen http://{address}/ for the web page, or http://{address}/docs for the API. Or try:\n\n  \
             curl http://{address}/predict -H 'Content-Type: application/json' -d '{request}'\n\nCtrl-C stops it."
        );
    })
}
