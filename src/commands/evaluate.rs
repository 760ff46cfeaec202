use std::path::PathBuf;

use alsike_engine::recommender::MAX_COUNT;
use alsike_store::events::ReadOptions;
use alsike_tables::durable::PendingFile;
use alsike_tables::table::sources;
use alsike_trainer::evaluate::{Report, cold_quality, report};
use alsike_trainer::metrics::{Items, Truth, TruthOptions};
use alsike_trainer::split::{Method, Split, SplitOptions};
use anyhow::{Context, Result, ensure};

use super::learning::{learn, read_catalog, read_events};
use crate::flags::{InputFlags, ModelFlags, SettingFlags, one_of};
use crate::html_report;
use crate::summary::{self, counted};

const METHODS: &[(&str, Method)] =
    &[("time", Method::Time), ("user-time", Method::UserTime), ("random", Method::Random)];

#[derive(clap::Args)]
pub struct Args {
    /// Held-out events, which tuning never sees [default: a part of EVENTS]
    #[arg(long, value_name = "FILE", conflicts_with_all = ["split", "test_share"])]
    test: Option<PathBuf>,
    /// Which part to hold out: the log's latest events, each user's latest, or random pairs [default: by time, if there are times]
    #[arg(long, value_name = "HOW", value_parser = one_of(METHODS))]
    split: Option<Method>,
    /// How much to hold out
    #[arg(long, value_name = "SHARE", default_value_t = 0.2)]
    test_share: f64,
    /// The length of the lists
    #[arg(short, long, default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..=MAX_COUNT as i64))]
    k: u16,
    /// Count getting an item again as a hit, and keep seen items in the lists
    #[arg(long, visible_alias = "include-seen")]
    repeats: bool,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    /// Also write a page with charts and sample lists
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    models: ModelFlags,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    settings: SettingFlags,
}

pub fn run(args: Args) -> Result<()> {
    ensure!(args.test_share > 0.0 && args.test_share < 1.0, "--test-share must be between 0 and 1");
    let models = args.models.directory()?;
    let choices = args.settings.choices(&models)?;
    let options = args.input.read_options(&choices)?;
    args.settings.threads.apply()?;
    let page = args.html.as_deref().map(PendingFile::create).transpose()?;

    let (log, reading) = read_events(&args.input.sources(&args.models.state(&models)?)?, &options, &choices)?;
    let Split { train, test, description } = match &args.test {
        Some(path) => {
            let options = ReadOptions { scale_matters: false, ..options };
            let (test, _) = read_events(&sources(std::slice::from_ref(path))?, &options, &choices)?;
            Split { train: log, test, description: "the events of the test file".into() }
        }
        None => {
            let seed = choices.seed.unwrap_or(0);
            let options = SplitOptions { method: args.split, share: args.test_share, seed, repeats: args.repeats };
            Split::new(&{ log }, options).context("the events have no times to split by; use --split random")?
        }
    };
    ensure!(!train.is_empty() && !test.is_empty(), "nothing can be evaluated: too few users have more than one event");
    let listing = read_catalog(&args.input, &reading, &train.items)?;
    let (model, tuning, _) = learn(train, &choices, listing.as_ref())?;

    // A test file lists what should have been recommended; our own split also holds dislikes.
    let truth = |items| {
        Truth::new(&model, &test, TruthOptions { items, repeats: args.repeats, only_likes: args.test.is_none() })
    };
    let cold = model.content.as_ref().and_then(|_| cold_quality(&model, truth(Items::Cold), args.k.into()));
    let report = report(&model, tuning.best_blend(), &truth(Items::Known), cold, args.k.into(), description)?;
    if let Some(page) = page {
        page.commit_with(html_report::render(&report, &model).as_bytes())?;
    }
    if !args.json {
        return super::print(table(&report));
    }
    let mut document = serde_json::to_value(&report)?;
    document["settings"] = serde_json::from_str(&serde_json::to_string(&model.settings)?)?;
    super::print(format!("{document:#}\n"))
}

fn table(Report { quality, test, .. }: &Report) -> String {
    format!(
        "Held out: {}\n{}: {} of an unknown user, {} of an unknown item, {} of a pair that was trained on\n{} scored, with 95% intervals\n{}{}",
        quality.split,
        counted(test.rows, "row"),
        test.unknown_user,
        test.unknown_item,
        test.repeats,
        counted(quality.users, "user"),
        summary::table(quality, |_| true),
        quality.cold.as_ref().map(|cold| summary::cold(cold, quality.k, |_| true)).unwrap_or_default(),
    )
}
