use std::path::PathBuf;
use std::sync::atomic::Ordering;

use alsike_api::live::{Person, Served};
use alsike_api::requests::{
    Count, Explain, HistoryEntry, HistoryEvent, Id, Kind, PredictRequest, Question, SimilarRequest,
};
use alsike_engine::ids::Ids;
use alsike_store::lists::{Encoded, Format, ListLayout, ListWriter, read_users};
use anyhow::Result;
use clap::ArgGroup;
use rayon::prelude::*;

use crate::flags::{ModelFlags, SparkFlags, ThreadFlags, named_number, one_of};
use crate::progress::Meter;

/// One task ranks about this many rows, and a few tasks for each thread are in memory at a time.
const TASK_ROWS: usize = 4096;
const FORMATS: &[(&str, Format)] = &[("csv", Format::Csv), ("jsonl", Format::JsonLines), ("parquet", Format::Parquet)];

#[derive(clap::Args)]
#[command(group = ArgGroup::new("subject").required(true).multiple(true).args(["user", "users", "all", "history", "similar"]))]
#[command(group = ArgGroup::new("who").args(["user", "users", "all"]))]
pub struct Args {
    /// One user
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    user: Option<String>,
    /// The users of a table, or of a file with one id on each line
    #[arg(long, value_name = "FILE")]
    users: Option<PathBuf>,
    /// Every user of the model
    #[arg(long)]
    all: bool,
    /// A visitor's items, or items to add to each user's history
    #[arg(long, value_name = "ID[=VALUE],...", value_delimiter = ',')]
    history: Vec<String>,
    /// List items like these instead
    #[arg(long, value_name = "ID,...", value_delimiter = ',', conflicts_with_all = ["history", "explain"])]
    similar: Vec<String>,
    /// What makes items alike [default: taste]
    #[arg(long, requires = "similar", value_parser = one_of(&[("taste", Kind::Taste), ("together", Kind::Together), ("content", Kind::Content)]))]
    kind: Option<Kind>,
    /// How many items each list has
    #[arg(short, long, value_name = "N", default_value_t = 10)]
    num_recommendations: usize,
    /// How many to skip first
    #[arg(long, value_name = "N", default_value_t = 0)]
    offset: usize,
    /// A SQL condition on catalogue fields, such as "price < 20 AND category = 'Toys'"
    #[arg(long, value_name = "EXPR")]
    filter: Option<String>,
    /// Items to leave out
    #[arg(long, value_name = "ID,...", value_delimiter = ',')]
    exclude: Option<Vec<String>>,
    /// Rank these items alone
    #[arg(long, value_name = "ID,...", value_delimiter = ',')]
    candidates: Option<Vec<String>>,
    /// Keep the items of the user's history in the list
    #[arg(long)]
    include_seen: bool,
    /// Catalogue fields to add as columns, or * for all
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    fields: Option<Vec<String>>,
    /// From 0, by score alone, to 1, as unlike each other as the best items allow
    #[arg(long, value_name = "X")]
    diversity: Option<f32>,
    /// The most items that may share a value of a field, such as brand=2
    #[arg(long, value_name = "FIELD=N", value_delimiter = ',', value_parser = named_number::<usize>)]
    max_per: Vec<(String, usize)>,
    /// Add a column with the N history items that contribute most to each score
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "3")]
    explain: Option<usize>,
    /// A .csv, .parquet or .jsonl file [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// The format of the output [default: by the extension of --out, or else csv]
    #[arg(long, value_parser = one_of(FORMATS))]
    format: Option<Format>,
    #[command(flatten)]
    models: ModelFlags,
    #[command(flatten)]
    threads: ThreadFlags,
    #[command(flatten)]
    spark: SparkFlags,
}

fn ids(ids: &[String]) -> Vec<Id> {
    ids.iter().cloned().map(Id::Text).collect()
}

impl Args {
    /// Through the requests of the HTTP API, so that the two cannot differ.
    fn question<'a>(&self, served: &'a Served) -> Result<Question<'a>> {
        macro_rules! with_options {
            ($request:ident { $($own:tt)* }) => {
                $request {
                    user_id: None,
                    num_recommendations: Some(Count(self.num_recommendations)),
                    offset: Some(Count(self.offset)),
                    filter: self.filter.clone(),
                    exclude: self.exclude.as_deref().map(ids),
                    candidates: self.candidates.as_deref().map(ids),
                    include_seen: Some(self.include_seen),
                    fields: self.fields.clone(),
                    diversity: self.diversity,
                    max_per: Some(self.max_per.iter().map(|(field, most)| (field.clone(), Count(*most))).collect()),
                    $($own)*
                }
                .question(served)?
            };
        }
        let entry = |text: &String| match named_number::<f32>(text) {
            Ok((id, value)) if served.recommender.model().find_item(text).is_none() => {
                HistoryEntry::Event(HistoryEvent {
                    item_id: Id::Text(id),
                    value: Some(value),
                    event: None,
                    timestamp: None,
                })
            }
            _ => HistoryEntry::Item(Id::Text(text.clone())),
        };
        Ok(match self.similar.is_empty() {
            true => with_options!(PredictRequest {
                history: Some(self.history.iter().map(entry).collect()),
                explain: self.explain.map(Explain::UpTo)
            }),
            false => with_options!(SimilarRequest { item_ids: ids(&self.similar), kind: self.kind }),
        })
    }
}

pub fn run(args: Args) -> Result<()> {
    args.threads.apply()?;
    let format = args.format.map(Ok).or(args.out.as_deref().map(Format::of)).transpose()?.unwrap_or(Format::Csv);
    let listed = args.users.as_deref().map(read_users).transpose()?;
    let served = &args.models.served(args.spark.applied_to(args.models.directory()?)?)?;
    let model = served.recommender.model();
    let one = || Ids::from_iter([args.user.as_deref().unwrap_or_default()]);
    let users = listed.unwrap_or_else(|| if args.all { served.users() } else { one() });

    let question = args.question(served)?;
    served.recommender.check(&question.options)?;
    for id in &question.unknown_items {
        eprintln!("The model does not know the item {:?}, so it is ignored", id.text());
    }
    let layout = ListLayout {
        format,
        numeric_users: format.holds_as_numbers(users.iter()),
        items: &model.items,
        item_id_type: served.manifest.record.item_id_type,
        fields: question.fields.clone().unwrap_or_default(),
        first_rank: args.offset + 1,
        explained: args.explain.is_some(),
    };
    let mut writer = ListWriter::create(args.out.as_deref(), &layout)?;
    let task_users = TASK_ROWS.div_ceil(args.num_recommendations);
    let mut starts = (0..users.len()).step_by(task_users);
    Meter::follow("Ranking", Some(users.len() as u64), |done| {
        let task = |start: usize| {
            let ids = (start..users.len().min(start + task_users)).map(|row| users.get(row as u32));
            let lists = ids.map(|id| Ok((id, question.answer_for(&served.person(id))?))).collect::<Result<Vec<_>>>()?;
            done.fetch_add(lists.len() as u64, Ordering::Relaxed);
            Ok(layout.encode(&lists)?)
        };
        // One wave is written while the next is ranked.
        let mut ranked: Vec<Encoded> = Vec::new();
        loop {
            let wave: Vec<usize> = starts.by_ref().take(8 * rayon::current_num_threads()).collect();
            let (written, next) = rayon::join(
                || ranked.drain(..).try_for_each(|rows| writer.write(rows)),
                || wave.par_iter().copied().map(task).collect::<Result<Vec<_>>>(),
            );
            written?;
            ranked = next?;
            if wave.is_empty() {
                return anyhow::Ok(());
            }
        }
    })?;
    writer.finish()?;
    let is_unknown = |person: Person| person.stored.is_none() && person.live.is_empty();
    match args.users.as_ref().map_or(0, |_| users.iter().filter(|id| is_unknown(served.person(id))).count()) {
        0 => {}
        unknown => {
            eprintln!("The model does not know {unknown} of the {} users, who got the popular list", users.len())
        }
    }
    Ok(())
}
