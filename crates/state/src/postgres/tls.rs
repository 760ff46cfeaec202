//! TLS with libpq's rules. They admit three things that rustls alone refuses, and that PostgreSQL's manual has people
//! make: X.509 v1 certificates, a certificate that is its own root, and a host that only the common name gives.

use std::net::IpAddr;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, KeyUsage, NameConstraints, SubjectAltName};
use x509_cert::{Certificate, Version};

use super::syntax::Settings;
use crate::database::Outcome;

type Verdict<T> = Result<T, rustls::Error>;

/// Reads the files anew, so that renewed certificates need no restart.
pub(super) fn connector(settings: &Settings) -> Outcome<MakeRustlsConnect> {
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but the other provider adds minutes to every build"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mode = settings["sslmode"].as_str();
    let get = |keyword| settings.get(keyword).map(String::as_str).filter(|_| mode != "disable");
    let verifier: Arc<dyn ServerCertVerifier> = match get("sslrootcert").filter(|&roots| roots != "system") {
        // Anyone can get a certificate from a public authority, so then verify-ca checks the name too.
        None if mode.starts_with("verify") => Arc::new(rustls_platform_verifier::Verifier::new(provider.clone())?),
        roots => Arc::new(Verifier {
            roots: roots.map(certificates).transpose()?,
            checks_name: mode == "verify-full",
            algorithms: provider.signature_verification_algorithms,
        }),
    };
    let versions = match get("ssl_min_protocol_version").map(str::to_lowercase).as_deref() {
        None | Some("tlsv1" | "tlsv1.1" | "tlsv1.2") => rustls::ALL_VERSIONS,
        Some("tlsv1.3") => &[&rustls::version::TLS13],
        Some(_) => return Err("ssl_min_protocol_version should be TLSv1.2 or TLSv1.3".into()),
    };
    let builder = ClientConfig::builder_with_provider(provider.clone()).with_protocol_versions(versions)?;
    let builder = builder.dangerous().with_custom_certificate_verifier(verifier);
    let mut config = match get("sslcert") {
        None => builder.with_no_client_auth(),
        Some(chain) => {
            let path = get("sslkey").ok_or("sslcert needs sslkey")?;
            let key = PrivateKeyDer::from_pem_file(path)
                .map_err(|error| format!("cannot read an unencrypted PEM key from {path}: {error}"))?;
            let identity = CertifiedKey::new(certificates(chain)?, provider.key_provider.load_private_key(key)?);
            builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
        }
    };
    config.enable_sni = get("sslsni") != Some("0");
    config.alpn_protocols = vec![b"postgresql".into()];
    Ok(MakeRustlsConnect::new(config))
}

fn certificates(path: &str) -> Outcome<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(all) if all.is_empty() => Err(format!("{path} holds no PEM certificate").into()),
        all => Ok(all.map_err(|error| format!("cannot read the certificates in {path}: {error}"))?),
    }
}

#[derive(Debug)]
struct Verifier {
    /// With none, the connection is encrypted but anyone may answer.
    roots: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

fn parsed(certificate: &[u8]) -> Verdict<Certificate> {
    Ok(Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?)
}

fn public_key(certificate: &Certificate) -> Vec<u8> {
    certificate.tbs_certificate.subject_public_key_info.to_der().unwrap_or_default()
}

fn has_signed(
    signer: &Certificate,
    message: &[u8],
    signature: &[u8],
    algorithms: &[&dyn SignatureVerificationAlgorithm],
) -> bool {
    webpki::RawPublicKeyEntity::try_from(&public_key(signer).into()).is_ok_and(|key| {
        algorithms.iter().any(|&algorithm| key.verify_signature(algorithm, message, signature).is_ok())
    })
}

/// Whether `issuer` is an authority that may have `depth` others below it. Name constraints go unchecked, so refuse.
fn may_issue(issuer: &Certificate, depth: usize) -> bool {
    let fields = &issuer.tbs_certificate;
    let allows =
        |limits: BasicConstraints| limits.ca && limits.path_len_constraint.is_none_or(|most| depth <= most.into());
    fields.get().ok().flatten().is_some_and(|(_, limits)| allows(limits))
        && fields.get::<KeyUsage>().is_ok_and(|usage| usage.is_none_or(|(_, usage)| usage.key_cert_sign()))
        && matches!(fields.get::<NameConstraints>(), Ok(None))
}

impl Verifier {
    /// Follows `chain`, in which each is issued by the next, until it reaches one of `roots`.
    fn check_chain(&self, chain: &[Certificate], roots: &[Certificate], now: UnixTime) -> Verdict<()> {
        let is_current = |it: &Certificate| {
            let times = it.tbs_certificate.validity;
            (times.not_before.to_unix_duration().as_secs()..=times.not_after.to_unix_duration().as_secs())
                .contains(&now.as_secs())
        };
        for (depth, link) in chain.iter().enumerate() {
            if !is_current(link) {
                return Err(CertificateError::Expired.into());
            }
            let signed = link.tbs_certificate.to_der().map_err(|_| CertificateError::BadEncoding)?;
            let issued = |issuer: &Certificate| {
                issuer.tbs_certificate.subject == link.tbs_certificate.issuer
                    && has_signed(issuer, &signed, link.signature.raw_bytes(), self.algorithms.all)
            };
            let is_authority =
                |root: &Certificate| root.tbs_certificate.version == Version::V1 || may_issue(root, depth);
            if roots.iter().any(|root| root == link || is_current(root) && is_authority(root) && issued(root)) {
                return Ok(());
            }
            if !chain.get(depth + 1).is_some_and(|next| may_issue(next, depth) && issued(next)) {
                break;
            }
        }
        Err(CertificateError::UnknownIssuer.into())
    }
}

/// The common name counts unless there is an alternative name of the host's kind.
fn names_host(certificate: &Certificate, host: &str) -> bool {
    let address = host.parse::<IpAddr>().ok();
    let matches = |name: &[u8]| match (name.strip_prefix(b"*."), host.split_once('.')) {
        (Some(domain), Some((_, rest))) => address.is_none() && domain.eq_ignore_ascii_case(rest.as_bytes()),
        _ => name.eq_ignore_ascii_case(host.as_bytes()),
    };
    let fields = &certificate.tbs_certificate;
    let Ok(alternatives) = fields.get::<SubjectAltName>() else { return false };
    let alternatives = alternatives.map_or(Vec::new(), |(_, names)| names.0);
    let common_name = fields.subject.0.iter().flat_map(|part| part.0.iter()).find(|part| part.oid == COMMON_NAME);
    let is_of_kind = |name: &GeneralName| {
        matches!((name, address), (GeneralName::DnsName(_), None) | (GeneralName::IpAddress(_), Some(_)))
    };
    alternatives.iter().any(|name| match name {
        GeneralName::DnsName(name) => matches(name.as_bytes()),
        _ => address.is_some_and(|address| *name == address.into()),
    }) || !alternatives.iter().any(is_of_kind) && common_name.is_some_and(|name| matches(name.value.value()))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        server: &CertificateDer,
        intermediates: &[CertificateDer],
        host: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let certificate = parsed(server)?;
        if self.checks_name && !names_host(&certificate, &host.to_str()) {
            return Err(CertificateError::NotValidForName.into());
        }
        if certificate.tbs_certificate.version == Version::V1 || roots.contains(server) {
            let readable = |all: &[CertificateDer]| Vec::from_iter(all.iter().filter_map(|it| parsed(it).ok()));
            self.check_chain(&[vec![certificate], readable(intermediates)].concat(), &readable(roots), now)?;
        } else {
            let mut store = RootCertStore::empty();
            store.add_parsable_certificates(roots.iter().cloned());
            verify_server_cert_signed_by_trust_anchor(
                &server.try_into()?,
                &store,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        server: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        let server = parsed(server)?;
        let mut algorithms = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let is_valid = algorithms.any(|(_, algorithms)| has_signed(&server, message, signed.signature(), algorithms));
        is_valid.then(HandshakeSignatureValid::assertion).ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        server: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        verify_tls13_signature_with_raw_key(message, &public_key(&parsed(server)?).into(), signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
