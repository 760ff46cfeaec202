use alsike_api::Deployment;
use alsike_api::train::TrainOptions;
use alsike_engine::ids::IdType;
use anyhow::Result;

use crate::flags::{InputFlags, ModelFlags, SettingFlags, one_of};
use crate::narrator::Narrator;
use crate::summary;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    models: ModelFlags,
    /// How JSON shows item ids [default: as the version in service does, or else as numbers if all are]
    #[arg(long, value_name = "TYPE", value_parser = one_of(&[("number", IdType::Number), ("string", IdType::String)]))]
    id_type: Option<IdType>,
    /// Put the version in service even if it has far fewer events or a poorer catalogue than the last, or is worse than the popular list
    #[arg(long)]
    force: bool,
    /// Show how the input would be read, from its first rows, and train nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    settings: SettingFlags,
}

impl Args {
    pub fn checked(self) -> Result<(Deployment, TrainOptions)> {
        let options =
            TrainOptions { recipe: self.settings.recipe(self.input)?, id_type: self.id_type, force: self.force };
        Ok((self.models.open()?, options))
    }
}

/// It fails only where training is sure to.
fn preview(deployment: &Deployment, options: &TrainOptions) -> Result<()> {
    let preview = deployment.preview(&options.recipe)?;
    super::print(summary::preview(&preview))?;
    preview.doubt.filter(|_| preview.is_whole).map_or(Ok(()), |doubt| Err(doubt.into()))
}

pub fn run(args: Args) -> Result<()> {
    let is_dry_run = args.dry_run;
    let (deployment, options) = args.checked()?;
    if is_dry_run {
        return preview(&deployment, &options);
    }
    let manifest = Narrator::of_training(&deployment, |observer| deployment.train(&options, observer))?;
    super::print(format!("{}\n", manifest.version))
}
