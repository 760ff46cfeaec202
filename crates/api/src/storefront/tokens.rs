//! Tokens that let a browser act as one user: JSON Web Tokens, signed with HMAC-SHA256 under a key in the live state.

use alsike_state::{now, secret};
use jsonwebtoken::crypto::{CryptoProvider, JwtSigner, JwtVerifier, KeyUtils};
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use ring::hmac;
use serde::{Deserialize, Serialize};

/// How long a token lasts by default, and at most.
pub const TOKEN_SECONDS: u32 = 3600;
/// A visitor's token can be traded for a new one for so long after it has expired.
const VISITOR_SECONDS: u64 = 180 * 86_400;

#[derive(Serialize, Deserialize)]
pub struct Claims {
    #[serde(rename = "sub")]
    pub user: String,
    /// In seconds since 1970.
    exp: i64,
    /// Whether the server drew the user's id.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub visitor: bool,
}

/// An id that nobody else has, or can guess.
pub fn new_visitor() -> String {
    format!("visitor-{}", secret::<16>())
}

/// Lets jsonwebtoken sign with ring, which TLS brings anyway. Its own providers would add RSA and three curves.
struct Hs256(hmac::Key);

impl signature::Signer<Vec<u8>> for Hs256 {
    fn try_sign(&self, message: &[u8]) -> signature::Result<Vec<u8>> {
        Ok(hmac::sign(&self.0, message).as_ref().into())
    }
}

impl signature::Verifier<Vec<u8>> for Hs256 {
    fn verify(&self, message: &[u8], tag: &Vec<u8>) -> signature::Result<()> {
        hmac::verify(&self.0, message, tag).map_err(|_| signature::Error::new())
    }
}

impl JwtSigner for Hs256 {
    fn algorithm(&self) -> Algorithm {
        Algorithm::HS256
    }
}

impl JwtVerifier for Hs256 {
    fn algorithm(&self) -> Algorithm {
        Algorithm::HS256
    }
}

static PROVIDER: CryptoProvider = CryptoProvider {
    signer_factory: |_, key| Ok(Box::new(Hs256(hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes())))),
    verifier_factory: |_, key| Ok(Box::new(Hs256(hmac::Key::new(hmac::HMAC_SHA256, key.try_get_as_bytes()?)))),
    key_utils: KeyUtils::new_unimplemented(),
};

pub struct TokenKey {
    signing: EncodingKey,
    verifying: DecodingKey,
    strict: Validation,
    lenient: Validation,
}

impl TokenKey {
    pub(super) fn new(secret: &str) -> Option<Self> {
        let validation = |leeway| {
            let mut validation = Validation::new(Algorithm::HS256);
            validation.leeway = leeway;
            validation
        };
        Some(Self {
            signing: EncodingKey::from_secret(secret.as_bytes()).ok()?,
            verifying: DecodingKey::from_secret(secret.as_bytes()).ok()?,
            strict: validation(0),
            lenient: validation(VISITOR_SECONDS),
        })
    }

    /// Only when a token is needed, since a program that uses this library may bring a provider of its own.
    fn install_provider() {
        if CryptoProvider::try_get_default().is_none() {
            PROVIDER.install_default().ok();
        }
    }

    pub fn sign(&self, user: &str, visitor: bool, seconds: u32) -> String {
        Self::install_provider();
        let claims = Claims { user: user.into(), exp: now() / 1000 + i64::from(seconds), visitor };
        jsonwebtoken::encode(&Header::new(Algorithm::HS256), &claims, &self.signing).expect("the key is for HMAC")
    }

    fn decode(&self, token: &[u8], validation: &Validation) -> Option<Claims> {
        Self::install_provider();
        jsonwebtoken::decode(token, &self.verifying, validation).ok().map(|decoded| decoded.claims)
    }

    /// `None` for a token that this key did not sign, or that has expired.
    pub fn verify(&self, token: &[u8]) -> Option<Claims> {
        self.decode(token, &self.strict)
    }

    /// The visitor whom a token was made for, even if it has expired.
    pub fn returning_visitor(&self, token: &[u8]) -> Option<String> {
        self.decode(token, &self.lenient).filter(|claims| claims.visitor).map(|claims| claims.user)
    }
}
