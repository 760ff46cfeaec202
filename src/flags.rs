//! Flags that several commands share, checked before any work is done.

use std::ffi::OsString;
use std::path::PathBuf;

use alsike_api::Deployment;
use alsike_api::train::{Input, Params, Recipe};
use alsike_engine::event_class::EventClass;
use alsike_engine::settings::RegScaling;
use alsike_engine::weighting::{RatingScale, ValueKind};
use alsike_store::events::words::CLASS_NAMES;
use alsike_store::events::{ColumnNames, ReadFlags};
use alsike_store::spark::SparkSettings;
use alsike_tables::table::{Encoding, RowPer};
use alsike_tables::time::DateOrder;
use alsike_trainer::Choices;
use anyhow::{Context, Result, bail};
use clap::builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction, Args, Command, Parser};

/// Parses the command line, taking each flag that it lacks from its `ALSIKE_` variable.
pub fn parse_with_variables<T: Parser>(words: Vec<OsString>) -> T {
    fn with_variables(command: Command) -> Command {
        let with_variable = |flag: Arg| {
            let Some(name) = flag.get_long().map(|long| format!("ALSIKE_{}", long.replace('-', "_").to_uppercase()))
            else {
                return flag;
            };
            let value = std::env::var_os(&name);
            let is_switch = matches!(flag.get_action(), ArgAction::SetTrue);
            let is_off = |value| {
                is_switch && BoolishValueParser::new().parse_ref(&Command::default(), None, value).is_ok_and(|on| !on)
            };
            match &value {
                // Kubernetes sets ALSIKE_PORT to the address of a service called alsike.
                Some(value) if value.as_encoded_bytes().starts_with(b"tcp://") => flag,
                // Clap would count it as given, and so as in conflict with other flags.
                Some(value) if is_off(value) => flag,
                _ if is_switch => flag.env(name).hide_env(true).value_parser(BoolishValueParser::new()),
                _ => flag.env(name).hide_env(true),
            }
        };
        command.mut_args(with_variable).mut_subcommands(with_variables)
    }
    T::from_arg_matches(&with_variables(T::command()).get_matches_from(words)).unwrap_or_else(|error| error.exit())
}

/// A flag whose value is one of a few words.
pub fn one_of<T: Copy + Send + Sync + 'static>(
    choices: &'static [(&'static str, T)],
) -> impl TypedValueParser<Value = T> {
    let value_of =
        |word: String| choices.iter().find(|choice| choice.0 == word).map(|choice| choice.1).context("not a choice");
    PossibleValuesParser::new(choices.iter().map(|choice| choice.0)).try_map(value_of)
}

/// A flag whose value is `NAME=NUMBER`.
pub fn named_number<T: std::str::FromStr>(text: &str) -> Result<(String, T)> {
    let (name, number) = text.rsplit_once('=').context("expected a name, `=` and a number")?;
    Ok((name.trim().into(), number.trim().parse().ok().context("expected a number after `=`")?))
}

fn named_class(text: &str) -> Result<(String, EventClass)> {
    let (name, class) = text.rsplit_once('=').context("expected a type, `=` and a class")?;
    let known = CLASS_NAMES.iter().find(|(known, _)| class.trim().eq_ignore_ascii_case(known));
    let classes = || format!("expected one of {} after `=`", CLASS_NAMES.map(|(name, _)| name).join(", "));
    Ok((name.trim().into(), known.with_context(classes)?.1))
}

fn rating_scale(text: &str) -> Result<RatingScale> {
    let ends = text.split_once("..").and_then(|(lowest, highest)| lowest.parse().ok().zip(highest.parse().ok()));
    match ends {
        Some((lowest, highest)) if lowest < highest && f32::is_finite(highest - lowest) => {
            Ok(RatingScale { lowest, highest })
        }
        _ => bail!("expected the lowest and the highest rating, such as 1..5"),
    }
}

#[derive(Args)]
pub struct ModelFlags {
    /// The model directory: a folder or an s3:// URL
    #[arg(long, value_name = "DIR", default_value = "models", global = true)]
    models: PathBuf,
    /// Where live events, item changes and deletions are kept [default: state.db in the model directory]
    #[arg(long, value_name = "FILE|postgres://...", global = true)]
    state: Option<PathBuf>,
}

impl ModelFlags {
    pub fn open(&self) -> Result<Deployment> {
        Ok(Deployment::open(&self.models, self.state.as_deref())?)
    }
}

#[derive(Args)]
#[command(next_help_heading = "What a model from Spark was trained with (needed for histories and explanations)")]
pub struct SparkFlags {
    /// Spark's implicitPrefs
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true", value_parser = BoolishValueParser::new())]
    implicit_prefs: Option<bool>,
    /// Spark's regParam
    #[arg(long, alias = "reg-param", value_name = "X")]
    reg: Option<f32>,
    /// Spark's alpha, for implicit preferences
    #[arg(long, value_name = "X")]
    alpha: Option<f32>,
    /// Spark's nonnegative
    #[arg(long)]
    nonnegative: bool,
}

impl SparkFlags {
    pub fn settings(&self) -> Result<Option<SparkSettings>> {
        match *self {
            Self { implicit_prefs: None, reg: None, alpha: None, .. } => Ok(None),
            Self { implicit_prefs: Some(true), alpha: None, .. } => {
                bail!("--implicit-prefs true needs --alpha; Spark's default is 1")
            }
            Self { implicit_prefs: Some(implicit_prefs), reg: Some(reg), alpha, nonnegative } if reg >= 0.0 => {
                Ok(Some(SparkSettings { implicit_prefs, reg, alpha: alpha.unwrap_or(1.0), nonnegative }))
            }
            _ => bail!("give both --implicit-prefs and a --reg of 0 or more; Spark's defaults are false and 0.1"),
        }
    }

    /// The flags say nothing of an ordinary directory, and may be set by variables that are meant for `train`.
    pub fn applied_to(&self, deployment: Deployment) -> Result<Deployment> {
        let models = deployment.models.clone();
        match models.is_spark() {
            true => Ok(Deployment { models: models.with_spark_settings(self.settings()?), ..deployment }),
            false if self.implicit_prefs.is_some() => {
                bail!("--implicit-prefs is for a model that Spark saved, and {models} is not one")
            }
            false => Ok(deployment),
        }
    }
}

#[derive(Args)]
pub struct ThreadFlags {
    /// How many threads to work with [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

impl ThreadFlags {
    pub fn apply(&self) -> Result<()> {
        let Some(threads) = self.threads else { return Ok(()) };
        Ok(rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global()?)
    }
}

const DATE_ORDERS: &[(&str, DateOrder)] =
    &[("dmy", DateOrder::DayFirst), ("mdy", DateOrder::MonthFirst), ("ymd", DateOrder::YearFirst)];

#[derive(Args)]
#[command(next_help_heading = "Input")]
pub struct InputFlags {
    /// Event files or folders, here or on s3://: CSV and its kin, JSON, Parquet or .xlsx, as they are or in gzip, zstd
    /// or zip; - is standard input. Columns are found by names such as user_id, item_id, rating or quantity, timestamp
    /// and event, and by what they hold
    #[arg(value_name = "EVENTS", required_unless_present = "query")]
    events: Vec<PathBuf>,
    /// Read events from PostgreSQL: from a postgres:// URL among EVENTS, or else from that of --state
    #[arg(long, value_name = "SELECT")]
    query: Option<String>,
    /// A table of item fields, for filters and for showing items
    #[arg(long, value_name = "FILE")]
    catalog: Option<PathBuf>,
    /// The catalogue's column of item ids [default: the one that matches the events]
    #[arg(long, value_name = "NAME", requires = "catalog")]
    catalog_id_column: Option<String>,
    /// Columns of the catalogue to leave out
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', requires = "catalog")]
    catalog_ignore: Vec<String>,
    /// The column of user ids, by name, by a path such as user.id or by number from 1, if it has no usual name
    #[arg(long, value_name = "NAME")]
    user_column: Option<String>,
    /// The column of item ids
    #[arg(long, value_name = "NAME")]
    item_column: Option<String>,
    /// The column of counts or ratings; `none` makes every row count 1
    #[arg(long, value_name = "NAME")]
    value_column: Option<String>,
    /// The column of times, or `none`
    #[arg(long, value_name = "NAME")]
    time_column: Option<String>,
    /// The column of event types, such as view and purchase, or `none`
    #[arg(long, value_name = "NAME")]
    event_column: Option<String>,
    /// The column of event ids, by which an event that comes twice counts once, or `none`
    #[arg(long, value_name = "NAME")]
    event_id_column: Option<String>,
    /// The column that gives each user's order of events, in a file with no times, or `none`
    #[arg(long, value_name = "NAME")]
    order_column: Option<String>,
    /// The column that says what was taken together, or `none` [default: a user's events at one time are a basket]
    #[arg(long, value_name = "NAME")]
    basket_column: Option<String>,
    /// Whether values add up or the latest stands [default: by the column's name and content]
    #[arg(long, value_name = "KIND", value_parser = one_of(&[("counts", ValueKind::Counts), ("ratings", ValueKind::Ratings)]))]
    values: Option<ValueKind>,
    /// Says that the values are ratings on this scale [default: the smallest usual one that fits]
    #[arg(long, value_name = "1..5", allow_hyphen_values = true, value_parser = rating_scale)]
    rating_scale: Option<RatingScale>,
    /// The rating that means "taken but not rated", such as 0 or -1. It counts as a weak like
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    unrated: Option<f32>,
    /// How to read a date such as 04/03/2026 or 26-03-04, if no other date shows it
    #[arg(long, value_name = "ORDER", value_parser = one_of(DATE_ORDERS))]
    date_order: Option<DateOrder>,
    /// The encoding of the events and the catalogue, such as windows-1252 [default: UTF-8]
    #[arg(long, value_name = "NAME")]
    encoding: Option<Encoding>,
    /// For text with many items on each line: after a user's id, by themselves, or after their number
    #[arg(long, value_name = "WHAT", value_parser = one_of(&RowPer::NAMES))]
    row_per: Option<RowPer>,
    /// Take a log even if it looks misread, as one does whose items are dates or whose users all occur once
    #[arg(long)]
    skip_checks: bool,
    /// Keeps only the rows that meet a SQL condition, such as "Quantity > 0 AND Country = 'France'"
    #[arg(long = "where", value_name = "EXPR")]
    condition: Option<String>,
}

impl InputFlags {
    pub fn input(self) -> Input {
        let columns = ColumnNames {
            user: self.user_column,
            item: self.item_column,
            value: self.value_column,
            time: self.time_column,
            event: self.event_column,
            event_id: self.event_id_column,
            live: None,
            order: self.order_column,
            basket: self.basket_column,
        };
        let flags = ReadFlags {
            columns,
            values: self.values,
            rating_scale: self.rating_scale,
            date_order: self.date_order,
            catalog_id_column: self.catalog_id_column,
            catalog_ignore: self.catalog_ignore,
            unrated: self.unrated,
            encoding: self.encoding,
            row_per: self.row_per,
            skip_checks: self.skip_checks,
        };
        Input { events: self.events, query: self.query, catalog: self.catalog, flags, condition: self.condition }
    }
}

const SCALINGS: &[(&str, RegScaling)] =
    &[("none", RegScaling::None), ("count", RegScaling::Count), ("frequency", RegScaling::Frequency)];

#[derive(Args)]
#[command(next_help_heading = "Model (what is given is held fixed, and the rest is tuned)")]
pub struct SettingFlags {
    /// ALS alone on the values as they are: no tuning, decay, damping, trend or neighbours
    #[arg(long, conflicts_with = "params")]
    plain: bool,
    /// Predict ratings, with biases
    #[arg(long)]
    explicit: bool,
    /// Keep every factor at or above zero
    #[arg(long)]
    nonnegative: bool,
    /// Reuse the settings of a manifest, or the settings and column flags of the version in service, and skip tuning
    #[arg(long, value_name = "FILE|current")]
    params: Option<PathBuf>,
    /// The length of each user's and item's vector, up to 1024
    #[arg(long, value_name = "N")]
    factors: Option<usize>,
    /// How often items and then users are solved
    #[arg(long, value_name = "N")]
    iterations: Option<usize>,
    /// The confidence that one unit of value adds; --explicit has no use for it
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    alpha: Option<f32>,
    /// The penalty on the size of factors
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    reg: Option<f32>,
    /// How the penalty grows with a user's or item's events; Spark uses count
    #[arg(long, value_name = "HOW", value_parser = one_of(SCALINGS))]
    reg_scaling: Option<RegScaling>,
    /// What an event type counts for; may be repeated
    #[arg(long, value_name = "TYPE=WEIGHT", value_delimiter = ',', value_parser = named_number::<f32>)]
    event_weight: Vec<(String, f32)>,
    /// What an event type means, if its name does not say: purchase, intent, view, ignored, removal, return or dislike
    #[arg(long, value_name = "TYPE=CLASS", value_delimiter = ',', value_parser = named_class)]
    event_class: Vec<(String, EventClass)>,
    /// The event types that take an item out of a user's lists, or * for all [default: purchases and returns]
    #[arg(long, value_name = "TYPE,...", value_delimiter = ',')]
    hide_after: Option<Vec<String>>,
    /// The same events and seed give the same model [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    threads: ThreadFlags,
}

impl SettingFlags {
    /// Also sets the number of threads.
    pub fn recipe(self, input: InputFlags) -> Result<Recipe> {
        self.threads.apply()?;
        let Self { plain, explicit, nonnegative, factors, iterations, alpha, reg, reg_scaling, seed, .. } = self;
        let event_weights = self.event_weight.into_iter().collect();
        let choices = Choices {
            plain,
            explicit,
            nonnegative,
            factors,
            iterations,
            alpha,
            reg,
            reg_scaling,
            seed,
            event_weights,
            event_classes: self.event_class.into_iter().collect(),
            hide_after: self.hide_after,
            params: None,
        };
        let params =
            self.params.map(|path| if path.as_os_str() == "current" { Params::Current } else { Params::File(path) });
        Ok(Recipe { input: input.input(), choices, params })
    }
}
