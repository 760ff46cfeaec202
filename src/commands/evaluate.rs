use std::path::PathBuf;

use alsike_api::Deployment;
use alsike_api::evaluate::{EvaluateOptions, Evaluation, Method, Report};
use alsike_api::train::Input;
use alsike_engine::recommender::MAX_COUNT;
use alsike_tables::durable::PendingFile;
use alsike_tables::outputs;
use anyhow::Result;

use crate::flags::{InputFlags, ModelFlags, SettingFlags, one_of};
use crate::html_report;
use crate::narrator::Narrator;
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

impl Args {
    /// `measure` runs the evaluation, with an observer of its own. Any page is written too.
    pub fn evaluate(
        self,
        measure: impl FnOnce(&Deployment, &EvaluateOptions) -> alsike_api::Result<Evaluation>,
    ) -> Result<Evaluation> {
        let deployment = self.models.open()?;
        let Self { test, split, test_share, repeats, .. } = self;
        let options = EvaluateOptions {
            recipe: self.settings.recipe(self.input)?,
            test,
            split,
            test_share,
            k: self.k.into(),
            repeats,
        };
        if let Some(page) = &self.html {
            let Input { events, catalog, .. } = &options.recipe.input;
            outputs::check_html(page, &[events, catalog.as_slice(), options.test.as_slice()].concat())?;
        }
        let page = self.html.as_deref().map(PendingFile::create).transpose()?;
        let evaluation = measure(&deployment, &options)?;
        if let Some(page) = page {
            page.commit_with(html_report::render(&evaluation.report, &evaluation.model).as_bytes())?;
        }
        Ok(evaluation)
    }
}

pub fn run(args: Args) -> Result<()> {
    let is_json = args.json;
    let evaluation = args
        .evaluate(|deployment, options| Narrator::of(deployment, |observer| deployment.evaluate(options, observer)))?;
    super::print(if is_json { json(&evaluation)? } else { table(&evaluation.report) })
}

pub fn json(Evaluation { report, model }: &Evaluation) -> Result<String> {
    let mut document = serde_json::to_value(report)?;
    document["settings"] = serde_json::from_str(&serde_json::to_string(&model.settings)?)?;
    Ok(format!("{document:#}\n"))
}

pub fn table(Report { quality, test, next, .. }: &Report) -> String {
    let next = next.as_ref().map(|next| {
        format!("Next: {}; {} scored\n{}", next.split, counted(next.users, "user"), summary::table(next, |_| true))
    });
    format!(
        "Held out: {}\n{}: {} of an unknown user, {} of an unknown item, {} of a pair that was trained on\n{} scored, with 95% intervals\n{}{}{}",
        quality.split,
        counted(test.rows, "row"),
        test.unknown_user,
        test.unknown_item,
        test.repeats,
        counted(quality.users, "user"),
        summary::table(quality, |_| true),
        next.unwrap_or_default(),
        quality.cold.as_ref().map(|cold| summary::cold(cold, quality.k, |_| true)).unwrap_or_default(),
    )
}
