use std::path::PathBuf;
use std::sync::atomic::Ordering;

use alsike_api::live::{Person, Served};
use alsike_api::requests::{
    Explain, HistoryEntry, Kind, ListRequest, PopularKind, PopularRequest, PredictRequest, RequestOptions,
    SimilarRequest, Subjects,
};
use alsike_api::storefront::{PageRequest, Versions};
use alsike_engine::ids::Ids;
use alsike_store::lists::Format;
use alsike_tables::outputs;
use anyhow::{Result, bail};
use clap::ArgGroup;

use crate::flags::{ModelFlags, SparkFlags, ThreadFlags, one_of};
use crate::progress::Meter;
use crate::summary::counted;

const FORMATS: &[(&str, Format)] = &[("csv", Format::Csv), ("jsonl", Format::JsonLines), ("parquet", Format::Parquet)];

const KINDS: &[(&str, AnyKind)] = &[
    ("taste", AnyKind::Similar(Kind::Taste)),
    ("together", AnyKind::Similar(Kind::Together)),
    ("content", AnyKind::Similar(Kind::Content)),
    ("popular", AnyKind::Popular(PopularKind::Popular)),
    ("trending", AnyKind::Popular(PopularKind::Trending)),
];
/// A scenario has its own.
const NOT_FOR_SCENARIOS: [&str; 16] = [
    "popular",
    "kind",
    "explain",
    "num_recommendations",
    "offset",
    "filter",
    "boost",
    "pin",
    "exclude",
    "candidates",
    "include_seen",
    "only_seen",
    "hide_after",
    "fields",
    "diversity",
    "max_per",
];

#[derive(Clone, Copy)]
enum AnyKind {
    Similar(Kind),
    Popular(PopularKind),
}

#[derive(clap::Args)]
pub struct OutputFlags {
    /// A .csv, .parquet or .jsonl file [default: standard output]
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// The format of the output [default: by the extension of --out, or else csv]
    #[arg(long, value_parser = one_of(FORMATS))]
    format: Option<Format>,
}

impl OutputFlags {
    pub fn format(&self) -> Result<Format> {
        Ok(self.format.map(Ok).or(self.out.as_deref().map(Format::of)).transpose()?.unwrap_or(Format::Csv))
    }
}

#[derive(clap::Args)]
#[command(group = ArgGroup::new("subject").required(true).multiple(true).args(["user", "users", "histories", "all", "history", "similar", "popular", "scenario"]))]
#[command(group = ArgGroup::new("who").args(["user", "users", "histories", "all"]))]
pub struct Args {
    /// One user
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    user: Option<String>,
    /// The users of a table, or of a file with one id on each line; other columns give each the values of :NAME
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
    /// List what most users take instead
    #[arg(long, conflicts_with_all = ["history", "explain", "similar"])]
    popular: bool,
    /// What makes items alike, or which of the popular lists [default: taste, or popular]
    #[arg(long, value_parser = one_of(KINDS))]
    kind: Option<AnyKind>,
    /// List what a saved scenario does, outside any experiment; --similar gives the items that it is about
    #[arg(long, value_name = "NAME", conflicts_with_all = NOT_FOR_SCENARIOS)]
    scenario: Option<String>,
    #[command(flatten)]
    options: RequestOptions,
    /// Add a column with the N history items that contribute most to each score
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "3")]
    explain: Option<usize>,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    models: ModelFlags,
    #[command(flatten)]
    threads: ThreadFlags,
    #[command(flatten)]
    spark: SparkFlags,
}

impl Args {
    fn history(&self, served: &Served) -> Option<Vec<HistoryEntry>> {
        Some(self.history.iter().map(|text| HistoryEntry::from_text(served, text)).collect())
    }

    /// What is asked for each user, unless it is a scenario.
    fn request(&self, served: &Served) -> Result<Box<dyn ListRequest>> {
        let options = self.options.clone();
        let cart = || SimilarRequest { options: options.clone(), ..SimilarRequest::for_items(self.similar.clone()) };
        Ok(match (self.kind, self.popular, self.similar.is_empty()) {
            (None, true, _) => Box::new(PopularRequest { options, ..PopularRequest::default() }),
            (Some(AnyKind::Popular(kind)), true, _) => {
                Box::new(PopularRequest { kind: Some(kind), user_id: None, options })
            }
            (None, _, false) => Box::new(cart()),
            (Some(AnyKind::Similar(kind)), _, false) => Box::new(SimilarRequest { kind: Some(kind), ..cart() }),
            (Some(AnyKind::Similar(_)), ..) => bail!("this --kind needs --similar"),
            (Some(AnyKind::Popular(_)), ..) => bail!("this --kind needs --popular"),
            (None, ..) => {
                let explain = self.explain.map(Explain::UpTo);
                Box::new(PredictRequest { user_id: None, history: self.history(served), explain, options })
            }
        })
    }
}

pub fn run(args: Args) -> Result<()> {
    args.threads.apply()?;
    let format = args.output.format()?;
    let out = args.output.out.as_deref();
    let deployment = args.spark.applied_to(args.models.open()?)?;
    let versions = match args.scenario {
        Some(_) => deployment.load_versions()?,
        None => Versions { current: deployment.load()?, named: Vec::new() },
    };
    let served = &versions.current;

    let request = args.request(served)?;
    let page = PageRequest {
        history: args.history(served),
        item_ids: Some(args.similar.iter().map(|id| id.as_str().into()).collect()),
        params: args.options.params.clone(),
        ..PageRequest::default()
    };
    let question = match &args.scenario {
        Some(name) => versions.scenario_question(name, &page)?,
        None => request.question(served)?,
    };
    for id in &question.unknown_items {
        eprintln!("The model does not know the item {:?}, so it is ignored", id.text());
    }

    let subjects = match (&args.histories, &args.users) {
        (Some(path), _) => Subjects::read(question.served, std::slice::from_ref(path))?,
        (_, Some(path)) => Subjects::listed(path, &question.param_names()?)?,
        _ if args.all => served.users().into(),
        _ => Ids::from_iter([args.user.as_deref().unwrap_or_default()]).into(),
    };
    if let Some(out) = out {
        outputs::check(out, &[args.users.as_slice(), args.histories.as_slice()].concat())?;
    }
    let users = &subjects.users;
    if subjects.unknown_items > 0 {
        eprintln!("Ignored {} of items that the model does not know", counted(subjects.unknown_items, "event"));
    }
    Meter::follow("Ranking", Some(subjects.lists() as u64), |done| {
        let on_progress = |ranked| _ = done.fetch_add(ranked as u64, Ordering::Relaxed);
        question.write_lists(&subjects, out, format, &on_progress)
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
