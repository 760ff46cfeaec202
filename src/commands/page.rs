use alsike_api::requests::{HistoryEntry, Id, Param, flags};
use alsike_api::storefront::PageRequest;
use anyhow::Result;

use crate::flags::{ModelFlags, SparkFlags};

#[derive(clap::Args)]
pub struct Args {
    /// One for each row
    #[arg(value_name = "SCENARIO", value_delimiter = ',', required = true)]
    scenarios: Vec<String>,
    /// The user, who gets their own variant of any experiment
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    user: Option<Id>,
    /// A visitor's items, or items to add to the user's history
    #[arg(long, value_name = "ID[=VALUE],...", value_delimiter = ',')]
    history: Vec<String>,
    /// The product or the cart that the page is about
    #[arg(long, alias = "items", value_name = "ID,...", value_delimiter = ',')]
    item: Vec<Id>,
    /// A value for :NAME in a condition, or several between bars; may be repeated
    #[arg(long, alias = "params", value_name = "NAME=VALUE", value_parser = flags::param)]
    param: Vec<(String, Param)>,
    #[command(flatten)]
    models: ModelFlags,
    #[command(flatten)]
    spark: SparkFlags,
}

pub fn run(args: Args) -> Result<()> {
    let versions = args.spark.applied_to(args.models.open()?)?.load_versions()?;
    let request = PageRequest {
        scenarios: args.scenarios,
        user_id: args.user,
        history: Some(args.history.iter().map(|text| HistoryEntry::from_text(&versions.current, text)).collect()),
        item_ids: Some(args.item),
        text: None,
        params: Some(args.param),
    };
    super::print_json(&versions.page(&request)?.answer()?)
}
