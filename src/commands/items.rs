use std::path::PathBuf;

use alsike_api::requests::ItemsRequest;
use anyhow::Result;

use crate::flags::ModelFlags;
use crate::summary::counted;

const NAMED_ITEMS: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    models: ModelFlags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Change many items from a table of item_id and fields, all or none; running servers follow
    ///
    /// A blank cell changes nothing. The columns NAME.add and NAME.remove change the members of a list field.
    Update { file: PathBuf },
}

pub fn run(Args { action: Action::Update { file }, models }: Args) -> Result<()> {
    let deployment = models.open()?;
    let served = deployment.load()?;
    let (edits, reply) = ItemsRequest::read(&served, &file)?.checked(&served)?;
    deployment.edit_items(edits)?;
    eprintln!("Changed {}", counted(reply.changed, "item"));
    if !reply.unknown_items.is_empty() {
        let first = Vec::from_iter(reply.unknown_items.iter().take(NAMED_ITEMS).map(|id| format!("{:?}", id.text())));
        eprintln!(
            "Skipped {} that the catalogue lacks, such as {}",
            counted(reply.unknown_items.len(), "item"),
            first.join(", ")
        );
    }
    Ok(())
}
