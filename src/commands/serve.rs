use std::net::SocketAddr;
use std::path::PathBuf;

use alsike_server::Config;
use anyhow::Result;

use crate::flags::ModelFlags;

#[derive(clap::Args)]
pub struct AddressFlags {
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1")]
    pub host: String,
    /// The port to listen on; 0 takes any free one
    #[arg(long, default_value_t = 8000)]
    pub port: u16,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    models: ModelFlags,
    #[command(flatten)]
    address: AddressFlags,
    /// The folder that the catalogue's picture paths start from [default: where the catalogue was]
    #[arg(long, value_name = "DIR")]
    images: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let AddressFlags { host, port } = args.address;
    serve(Config { models: args.models.directory(), host, port, images: args.images }, |_| {})
}

pub fn serve(config: Config, on_ready: impl FnOnce(SocketAddr)) -> Result<()> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).init();
    Ok(alsike_server::serve(config, |address| {
        tracing::info!("listening on http://{address}");
        on_ready(address);
    })?)
}
