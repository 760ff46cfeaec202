use rustls::crypto::CryptoProvider;

/// The cryptography behind connections to S3 and PostgreSQL.
#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but the other provider adds minutes to every build"
)]
pub fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}
