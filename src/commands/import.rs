use std::path::PathBuf;

use alsike_api::train::ImportOptions;
use anyhow::Result;

use crate::flags::{InputFlags, ModelFlags, SparkFlags};
use crate::narrator::Narrator;

#[derive(clap::Args)]
#[command(mut_arg("events", |events| {
    events.long("events").value_name("FILE").required_unless_present("format").help("The events that it was trained on, so that lists leave out what users have seen")
}))]
pub struct Args {
    #[arg(value_parser = ["spark"], index = 1)]
    format: String,
    /// The folder that ALSModel.save wrote
    #[arg(value_name = "DIR", index = 2)]
    folder: PathBuf,
    /// Put the version in service even if it has a poorer catalogue than the last
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    models: ModelFlags,
    #[command(flatten)]
    spark: SparkFlags,
    #[command(flatten)]
    input: InputFlags,
}

pub fn run(args: Args) -> Result<()> {
    let deployment = args.models.open()?;
    let options = ImportOptions {
        folder: args.folder,
        settings: args.spark.settings()?,
        input: args.input.input(),
        force: args.force,
    };
    let manifest = Narrator::of_training(&deployment, |observer| deployment.import(&options, observer))?;
    super::print(format!("{}\n", manifest.version))
}
