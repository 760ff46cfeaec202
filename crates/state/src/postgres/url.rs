//! Which servers a connection string names, and how each is to be tried.

use tokio_postgres::Config;
use tokio_postgres::config::SslMode;

use super::settings;
use super::syntax::Settings;
use crate::database::Outcome;

/// The keywords that the driver reads as libpq does.
const PASSED_ON: &str = "user password dbname options application_name connect_timeout tcp_user_timeout keepalives \
    keepalives_idle keepalives_interval keepalives_retries target_session_attrs channel_binding sslnegotiation";

/// A connection string in either spelling. It is shown without its user and password.
#[derive(Clone)]
pub struct PostgresUrl {
    pub(super) settings: Settings,
    /// For each host in turn: the attempt that `sslmode` prefers, and any that it falls back on.
    pub(super) servers: Vec<Vec<Config>>,
    shown: String,
}

impl PostgresUrl {
    pub(super) fn new(text: &str) -> Outcome<Self> {
        let mut settings = settings::read(text)?;
        let tls_modes = tls_modes(&mut settings)?;
        let common = common_config(&settings)?;
        let get = |keyword| settings.get(keyword).map(String::as_str);
        let list = |keyword| get(keyword).map(|value| value.split(',').collect::<Vec<_>>());
        let socket_folder = if std::path::Path::new("/run/postgresql").exists() { "/run/postgresql" } else { "/tmp" };
        let hosts = list("host").or(list("hostaddr")).unwrap_or(vec![socket_folder]);
        let ports = list("port").unwrap_or(vec![""]);
        let addresses = list("hostaddr").unwrap_or_default();
        if ![1, hosts.len()].contains(&ports.len()) || ![0, hosts.len()].contains(&addresses.len()) {
            return Err("its lists of hosts, addresses and ports differ in length".into());
        }
        let user = get("user").map_or_else(|| std::env::var("USER").unwrap_or_default(), String::from);
        let mut servers = Vec::new();
        let mut names = Vec::new();
        for (index, (&host, &port)) in hosts.iter().zip(ports.iter().cycle()).enumerate() {
            let port = if port.is_empty() { "5432" } else { port };
            let mut config = common.clone();
            config.host(host).port(port.parse().map_err(|_| "its port is not a number up to 65535")?);
            if let Some(address) = addresses.get(index) {
                config.hostaddr(address.parse().map_err(|_| "its hostaddr is not an IP address")?);
            }
            let login =
                [if host == socket_folder { "localhost" } else { host }, port, get("dbname").unwrap_or(&user), &user];
            let passfile = get("passfile").filter(|_| get("password").is_none());
            if let Some(password) = passfile.and_then(|path| settings::stored_password(path, login)) {
                config.password(password);
            }
            // PostgreSQL has no TLS on a Unix socket.
            let modes = if host.starts_with('/') && addresses.is_empty() { &[SslMode::Disable] } else { tls_modes };
            servers.push(modes.iter().map(|&mode| config.clone().ssl_mode(mode).clone()).collect());
            names.push(format!("{host}:{port}"));
        }
        let shown = format!("postgres://{}/{}", names.join(","), get("dbname").unwrap_or_default());
        Ok(Self { settings, servers, shown })
    }
}

fn tls_modes(settings: &mut Settings) -> Outcome<&'static [SslMode]> {
    let trusts_system = settings.get("sslrootcert").is_some_and(|roots| roots == "system");
    let default = if trusts_system { "verify-full" } else { "prefer" };
    Ok(match settings.entry("sslmode").or_insert(default.into()).as_str() {
        "verify-full" => &[SslMode::Require],
        _ if trusts_system => return Err("sslrootcert=system needs sslmode=verify-full".into()),
        "verify-ca" | "require" => &[SslMode::Require],
        "prefer" => &[SslMode::Prefer, SslMode::Disable],
        "allow" => &[SslMode::Disable, SslMode::Require],
        "disable" => &[SslMode::Disable],
        _ => return Err("sslmode should be disable, allow, prefer, require, verify-ca or verify-full".into()),
    })
}

fn common_config(settings: &Settings) -> Outcome<Config> {
    // The kernel notices a peer that has vanished, even while a long query is silent.
    let mut text = String::from("tcp_user_timeout=10000 keepalives_idle=5 keepalives_interval=2");
    for (&keyword, value) in settings {
        let keyword = if keyword == "keepalives_count" { "keepalives_retries" } else { keyword };
        if PASSED_ON.split(' ').any(|name| name == keyword) {
            text += &format!(" {keyword}='{}'", value.replace('\\', r"\\").replace('\'', r"\'"));
        }
    }
    // The driver's error names the keyword alone.
    text.parse().map_err(explained)
}

/// The driver's own message is only "db error"; the reason is its source.
pub(super) fn explained(error: tokio_postgres::Error) -> crate::Cause {
    std::error::Error::source(&error).map_or_else(|| error.to_string(), |reason| format!("{error}: {reason}")).into()
}

impl std::fmt::Display for PostgresUrl {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.shown)
    }
}
