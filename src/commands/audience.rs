use alsike_api::requests::{AudienceRequest, Count, Id};
use alsike_store::lists::write_ranked_users;
use anyhow::Result;

use super::recommend::OutputFlags;
use crate::flags::{ModelFlags, SparkFlags, ThreadFlags};

#[derive(clap::Args)]
pub struct Args {
    /// The item; with several, a user counts by the one that suits them best
    #[arg(long, alias = "items", value_name = "ID,...", value_delimiter = ',', required = true)]
    item: Vec<Id>,
    /// How many users to list
    #[arg(short, long, value_name = "N", default_value = "100")]
    num_users: Count,
    /// Keep the users whose own lists hide the item, as after buying it
    #[arg(long)]
    include_seen: bool,
    /// Rank only those users
    #[arg(long)]
    only_seen: bool,
    /// The event types that hide an item, or * for all
    #[arg(long, value_name = "TYPE,...", value_delimiter = ',')]
    hide_after: Option<Vec<String>>,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    models: ModelFlags,
    #[command(flatten)]
    threads: ThreadFlags,
    #[command(flatten)]
    spark: SparkFlags,
}

pub fn run(args: Args) -> Result<()> {
    args.threads.apply()?;
    let format = args.output.format()?;
    let served = args.spark.applied_to(args.models.open()?)?.load()?;
    let request = AudienceRequest {
        item_ids: args.item,
        num_users: Some(args.num_users),
        include_seen: Some(args.include_seen),
        only_seen: Some(args.only_seen),
        hide_after: args.hide_after,
    };
    let audience = served.audience(&request)?;
    for id in &audience.unknown_items {
        eprintln!("The model does not know the item {:?}, so it is ignored", id.text());
    }
    Ok(write_ranked_users(args.output.out.as_deref(), format, &audience.ranked())?)
}
