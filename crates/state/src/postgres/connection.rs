//! Connections to PostgreSQL, from a URL whose password is never shown.

use std::fs::File;
use std::io::Seek;
use std::sync::Arc;
use std::time::Duration;

use postgres::config::Host;
use postgres::{Client, Config};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::error::{Cause, Context, Result};

#[derive(Clone)]
pub struct PostgresUrl {
    config: Box<Config>,
    /// `sslmode=verify-full`. As in libpq, the other modes encrypt without checking who answers.
    verifies: bool,
}

/// The driver's own message is only "db error"; the reason is its source.
pub(crate) fn explained(error: postgres::Error) -> Cause {
    std::error::Error::source(&error).map_or_else(|| error.to_string(), |reason| format!("{error}: {reason}")).into()
}

impl PostgresUrl {
    /// `None` unless `text` is a `postgres://` or `postgresql://` URL.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        if !text.starts_with("postgres://") && !text.starts_with("postgresql://") {
            return Ok(None);
        }
        let url =
            text.replace("sslmode=verify-full", "sslmode=require").replace("sslmode=verify-ca", "sslmode=require");
        // Not the driver's reason, which may quote a piece of a password that was not percent-encoded.
        let form = "it should be postgres://USER:PASSWORD@HOST:PORT/DATABASE?OPTION=VALUE, with signs in the password percent-encoded";
        let is_whole = |config: &Config| {
            !config.get_dbname().is_some_and(|name| name.contains('@'))
                && !config.get_hosts().iter().any(|host| matches!(host, Host::Tcp(name) if name.contains('@')))
        };
        let mut config = url.parse().ok().filter(is_whole).ok_or(form).doing("read", "the PostgreSQL URL")?;
        if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
            config.password(password);
        }
        let patience = config.get_connect_timeout().copied().unwrap_or(Duration::from_secs(3));
        config
            .connect_timeout(patience)
            .tcp_user_timeout(Duration::from_secs(10))
            .keepalives_idle(Duration::from_secs(5));
        Ok(Some(Self { config: Box::new(config), verifies: url != text }))
    }

    pub(crate) fn connect(&self) -> std::result::Result<Client, Cause> {
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but the other provider adds minutes to every build"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let verifier: Arc<dyn ServerCertVerifier> = match self.verifies {
            true => Arc::new(rustls_platform_verifier::Verifier::new(provider.clone())?),
            false => Arc::new(AnyCertificate(provider.signature_verification_algorithms)),
        };
        let tls = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let tls = tls.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth();
        self.config.connect(MakeRustlsConnect::new(tls)).map_err(explained)
    }

    /// Runs `sql` read-only. The rows go to a temporary file, so that a query that fails midway gives none.
    pub fn query_as_csv(&self, sql: &str) -> std::result::Result<File, Cause> {
        let mut client = self.connect()?;
        client
            .batch_execute("BEGIN READ ONLY; SET LOCAL DateStyle = ISO; SET LOCAL TimeZone = UTC")
            .map_err(explained)?;
        let copy = format!("COPY (\n{}\n) TO STDOUT WITH (FORMAT csv, HEADER)", sql.trim().trim_end_matches(';'));
        let mut file = std::io::BufWriter::new(tempfile::tempfile()?);
        let copied = std::io::copy(&mut client.copy_out(&copy).map_err(explained)?, &mut file);
        copied.map_err(|error| error.downcast().map_or_else(Cause::from, explained))?;
        let mut file = file.into_inner()?;
        file.rewind()?;
        Ok(file)
    }
}

impl std::fmt::Display for PostgresUrl {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let host = if let Some(Host::Tcp(name)) = self.config.get_hosts().first() { name } else { "" };
        let port = self.config.get_ports().first().unwrap_or(&5432);
        write!(out, "postgres://{host}:{port}/{}", self.config.get_dbname().unwrap_or_default())
    }
}

#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

type Verdict<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        verify_tls12_signature(message, certificate, signed, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        verify_tls13_signature(message, certificate, signed, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
