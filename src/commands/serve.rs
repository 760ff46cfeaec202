use std::net::SocketAddr;
use std::path::PathBuf;

use alsike_api::Deployment;
use alsike_api::results::Retention;
use alsike_enrich::Permissions;
use alsike_server::{Config, EncoderMaker, Keys, Origin};
use anyhow::{Result, anyhow, ensure};

use crate::encoders;
use crate::flags::{ModelFlags, SparkFlags, one_of};

const KEYS_HELP: &str = "\
Keys come from the environment alone, and travel as `Authorization: Bearer KEY`:
  ALSIKE_API_KEY     for lists, pages, events and tokens
  ALSIKE_ADMIN_KEY   for those, and for items, users, audiences, scenarios and experiments";

#[derive(Clone, Copy)]
enum LogFormat {
    Text,
    Json,
}

#[derive(clap::Args)]
#[command(after_help = KEYS_HELP)]
pub struct ServerFlags {
    /// The address to listen on; any but loopback needs a key or --no-auth
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// The port to listen on; 0 takes any free one
    #[arg(long, default_value_t = 8000)]
    port: u16,
    /// Let anyone call /predict with user_id, num_recommendations and offset, and nothing else
    #[arg(long)]
    no_auth: bool,
    /// Keep the version that is loaded at start
    #[arg(long)]
    no_reload: bool,
    /// How many requests may be running or waiting; more get 503
    #[arg(long, value_name = "N", default_value_t = 384, value_parser = clap::value_parser!(u16).range(1..))]
    queue: u16,
    /// The form of the log on standard error
    #[arg(long, value_name = "FORMAT", default_value = "text", value_parser = one_of(&[("text", LogFormat::Text), ("json", LogFormat::Json)]))]
    log_format: LogFormat,
    /// Log every request, and not only failed ones
    #[arg(long)]
    access_log: bool,
    /// The folder that the catalogue's picture paths start from [default: where the catalogue was]
    #[arg(long, value_name = "DIR")]
    images: Option<PathBuf>,
    /// Let pages of this origin, such as https://shop.example, call /page and /events with a token; may be repeated
    #[arg(long, value_name = "URL", value_delimiter = ',')]
    allow_origin: Vec<Origin>,
    /// How long the lists that pages have shown are kept
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    keep_shown_days: u32,
    /// About how much disk they may take; the oldest go first
    #[arg(long, value_name = "N", default_value_t = 4096, value_parser = clap::value_parser!(u32).range(1..))]
    keep_shown_mb: u32,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    models: ModelFlags,
    #[command(flatten)]
    server: ServerFlags,
    /// An encoder's server that the catalogue may name, and the variable that holds its key; may be repeated
    #[arg(long, value_name = "URL[=VARIABLE]", value_delimiter = ',')]
    allow_endpoint: Vec<String>,
    /// A folder or S3 prefix with pictures or local models, besides the catalogue's own folder; may be repeated
    #[arg(long, value_name = "DIR", value_delimiter = ',')]
    allow_path: Vec<PathBuf>,
    /// Let the URLs of items' pictures reach loopback and private networks
    #[arg(long)]
    allow_private_addresses: bool,
    #[command(flatten)]
    spark: SparkFlags,
}

pub fn run(args: Args) -> Result<()> {
    // Not parsed by clap, whose errors would repeat a key that was typed by mistake.
    let endpoints = args.allow_endpoint.iter().map(|text| text.parse()).collect::<Result<_, _>>();
    let permissions = Permissions {
        catalog_folder: None,
        image_folder: args.server.images.clone(),
        paths: args.allow_path,
        endpoints: endpoints.map_err(|problem| anyhow!("--allow-endpoint: {problem}"))?,
        private_addresses: args.allow_private_addresses,
    };
    let config = args.server.config(args.spark.applied_to(args.models.open()?)?)?;
    let models = config.deployment.models.clone();
    args.server.serve(config, encoders::maker(models, permissions), |address| {
        let request = r#"{"user_id": "ID", "num_recommendations": 3}"#;
        tracing::info!("the API is described at /docs; try: curl {address}/predict -H 'Content-Type: application/json' -d '{request}'");
    })
}

/// An empty variable, as a compose file makes of a missing one, is no key.
fn key(variable: &str) -> Result<Option<String>> {
    let key = std::env::var_os(variable).unwrap_or_default().to_string_lossy().trim().to_owned();
    ensure!(
        key.bytes().all(|byte| byte.is_ascii_graphic()),
        "{variable} may hold only ASCII letters, digits and signs"
    );
    Ok(Some(key).filter(|key| !key.is_empty()))
}

impl ServerFlags {
    pub fn config(&self, deployment: Deployment) -> Result<Config> {
        let config = Config {
            deployment,
            host: self.host.clone(),
            port: self.port,
            keys: Keys { api: key("ALSIKE_API_KEY")?, admin: key("ALSIKE_ADMIN_KEY")? },
            no_auth: self.no_auth,
            reload: !self.no_reload,
            queue: self.queue.into(),
            access_log: self.access_log,
            images: self.images.clone(),
            origins: self.allow_origin.clone(),
            retention: Retention { days: self.keep_shown_days, bytes: u64::from(self.keep_shown_mb) << 20 },
        };
        config.addresses()?;
        Ok(config)
    }

    pub fn serve(&self, config: Config, encoders: EncoderMaker, on_ready: impl FnOnce(SocketAddr)) -> Result<()> {
        let log = tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false);
        match self.log_format {
            LogFormat::Json => log.json().flatten_event(true).init(),
            LogFormat::Text => log.init(),
        }
        Ok(alsike_server::serve(config, encoders, |address| {
            tracing::info!("listening on http://{address}");
            on_ready(address);
        })?)
    }
}
