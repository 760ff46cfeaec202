use std::path::PathBuf;

use alsike_engine::recommender::DotProduct;
use alsike_store::export::{self, Target, Vectors};
use anyhow::{Result, ensure};

use crate::flags::{ModelFlags, one_of};
use crate::summary::counted;

const TARGETS: &[(&str, Target)] = &[
    ("spark", Target::Spark),
    ("pgvector", Target::Pgvector),
    ("elasticsearch", Target::Elasticsearch),
    ("opensearch", Target::Opensearch),
    ("parquet", Target::Parquet),
    ("jsonl", Target::JsonLines),
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum What {
    Users,
    Items,
    Embeddings,
}

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_parser = one_of(TARGETS))]
    target: Target,
    /// A folder; or one file, such as vectors.sql, items.parquet or items.jsonl
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    /// The factors of users or of items, or the items' embeddings [default: users and items; items for one table]
    #[arg(long, value_delimiter = ',', value_parser = one_of(&[("users", What::Users), ("items", What::Items), ("embeddings", What::Embeddings)]))]
    what: Vec<What>,
    #[command(flatten)]
    models: ModelFlags,
}

pub fn run(Args { target, out, mut what, models }: Args) -> Result<()> {
    if what.is_empty() {
        let is_one_table = target.is_file(&out) && target != Target::Pgvector;
        what = if is_one_table { vec![What::Items] } else { vec![What::Users, What::Items] };
    }
    what.sort_unstable();
    what.dedup();
    ensure!(
        target != Target::Spark || what == [What::Users, What::Items],
        "Spark's model holds users and items; leave out --what"
    );
    let served = models.open()?.load()?;
    let users = served.users();
    let mut tables = Vec::new();
    for part in &what {
        match part {
            What::Users => tables.push(Vectors::users(&served.recommender, &users, |id| served.profile(id))),
            What::Items => tables.push(Vectors::items(&served.recommender)),
            What::Embeddings => tables.extend(Vectors::embeddings(&served.recommender)?),
        }
    }

    let mut notes = vec![format!("Exported from version {}:", served.manifest.version)];
    notes.extend(tables.iter().map(|table| {
        let metric = if table.is_embedding { "cosine" } else { "inner product" };
        format!(
            "  {}: {} of {} numbers, to be compared by {metric}",
            table.name,
            counted(table.ids.len(), "vector"),
            table.width
        )
    }));
    if what != [What::Embeddings] {
        let differences = DotProduct::new(served.recommender.model()).differences();
        notes.push(match differences.is_empty() {
            true => "A user's vector times an item's is the whole score, with any biases.".into(),
            false => format!("A dot product cannot hold the whole score: {}.", differences.join("; ")),
        });
        notes.push("Nothing in the export leaves out the items that a user has seen.".into());
    }
    eprintln!("{}", export::write(target, &tables, &out, notes)?.join("\n"));
    Ok(())
}
