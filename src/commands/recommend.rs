use std::path::PathBuf;
use std::sync::atomic::Ordering;

use alsike_api::live::{Person, Served};
use alsike_api::requests::{
    Explain, HistoryEntry, Kind, ListRequest, PredictRequest, RequestOptions, SimilarRequest, Subjects,
};
use alsike_engine::ids::Ids;
use alsike_store::lists::{Format, read_users};
use alsike_tables::outputs;
use anyhow::Result;
use clap::ArgGroup;

use crate::flags::{ModelFlags, SparkFlags, ThreadFlags, one_of};
use crate::progress::Meter;
use crate::summary::counted;

const FORMATS: &[(&str, Format)] = &[("csv", Format::Csv), ("jsonl", Format::JsonLines), ("parquet", Format::Parquet)];

#[derive(clap::Args)]
#[command(group = ArgGroup::new("subject").required(true).multiple(true).args(["user", "users", "histories", "all", "history", "similar"]))]
#[command(group = ArgGroup::new("who").args(["user", "users", "histories", "all"]))]
pub struct Args {
    /// One user
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    user: Option<String>,
    /// The users of a table, or of a file with one id on each line
    #[arg(long, value_name = "FILE")]
    users: Option<PathBuf>,
    /// The users of an event file, who need not be in the model; its events come after any that they have there
    #[arg(long, value_name = "FILE")]
    histories: Option<PathBuf>,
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
    #[command(flatten)]
    options: RequestOptions,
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

impl Args {
    /// What is asked for each user.
    fn request(&self, served: &Served) -> Box<dyn ListRequest> {
        let options = self.options.clone();
        if !self.similar.is_empty() {
            let cart = SimilarRequest::for_items(self.similar.clone());
            return Box::new(SimilarRequest { kind: self.kind, options, ..cart });
        }
        let history = self.history.iter().map(|text| HistoryEntry::from_text(served, text)).collect();
        let explain = self.explain.map(Explain::UpTo);
        Box::new(PredictRequest { user_id: None, history: Some(history), explain, options })
    }
}

pub fn run(args: Args) -> Result<()> {
    args.threads.apply()?;
    let format = args.format.map(Ok).or(args.out.as_deref().map(Format::of)).transpose()?.unwrap_or(Format::Csv);
    let listed = args.users.as_deref().map(read_users).transpose()?;
    if let Some(out) = &args.out {
        outputs::check(out, &[args.users.as_slice(), args.histories.as_slice()].concat())?;
    }
    let served = &args.spark.applied_to(args.models.open()?)?.load()?;
    let one = || Ids::from_iter([args.user.as_deref().unwrap_or_default()]);
    let subjects = match &args.histories {
        Some(path) => Subjects::read(served, std::slice::from_ref(path))?,
        None => listed.unwrap_or_else(|| if args.all { served.users() } else { one() }).into(),
    };
    let users = &subjects.users;
    if subjects.unknown_items > 0 {
        eprintln!("Ignored {} of items that the model does not know", counted(subjects.unknown_items, "event"));
    }

    let request = args.request(served);
    let question = request.question(served)?;
    for id in &question.unknown_items {
        eprintln!("The model does not know the item {:?}, so it is ignored", id.text());
    }
    Meter::follow("Ranking", Some(users.len() as u64), |done| {
        let on_progress = |ranked| _ = done.fetch_add(ranked as u64, Ordering::Relaxed);
        question.write_lists(&subjects, args.out.as_deref(), format, &on_progress)
    })?;
    let is_unknown = |person: Person| person.stored.is_none() && person.live.is_empty();
    match args.users.as_ref().map_or(0, |_| users.iter().filter(|id| is_unknown(served.person(id))).count()) {
        0 => {}
        unknown => {
            eprintln!("The model does not know {unknown} of the {} users, who got the popular list", users.len())
        }
    }
    Ok(())
}
