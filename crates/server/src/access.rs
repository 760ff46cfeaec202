//! Who may call what.

use std::convert::Infallible;
use std::net::IpAddr;

use alsike_api::requests::PredictRequest;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{Extensions, HeaderMap, Method, StatusCode, header};
use subtle::ConstantTimeEq;

use crate::error::ApiError;

/// What a list leaves out is its user's history, so two long lists would give that away.
const MAX_KEYLESS_DEPTH: usize = 100;
/// Reasons are items of the user's history, which only the admin key may read whole.
const MAX_API_REASONS: usize = 10;

/// Not `Debug`, so that it cannot reach a log.
#[derive(Clone, Default)]
pub struct Keys {
    /// For lists and events.
    pub api: Option<String>,
    /// For those, and also for changing items, reading or deleting users, audiences, scenarios and experiments.
    pub admin: Option<String>,
}

impl Keys {
    pub(crate) fn is_empty(&self) -> bool {
        self.api.is_none() && self.admin.is_none()
    }
}

/// What a caller may do. Each level from `Basic` on includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Level {
    Public,
    /// `/page` and `/events` as one user, and nothing else that needs a key.
    Token,
    /// `/predict` with `user_id`, `num_recommendations` and `offset` alone.
    Basic,
    Api,
    Admin,
}

impl Level {
    /// A path that is not named here needs a key.
    pub fn needed(method: &Method, path: &str) -> Self {
        match path.split('/').nth(1).unwrap_or_default() {
            "predict" if path == "/predict" => Self::Basic,
            "" | "web" | "docs" | "openapi.json" | "health" | "ready" | "alsike.js" => Self::Public,
            // A login is as everyday as an event, and its reply shows nothing.
            "users" if method == Method::POST && path.ends_with("/merge") => Self::Api,
            "users" | "audience" | "preview" | "scenarios" | "experiments" => Self::Admin,
            "items" if !method.is_safe() => Self::Admin,
            _ => Self::Api,
        }
    }

    /// The level at which a request was admitted.
    pub fn of(extensions: &Extensions) -> Self {
        extensions.get().copied().unwrap_or(Self::Public)
    }

    /// Refuses a list that would tell this caller too much.
    pub fn admit_list(self, request: &PredictRequest) -> Result<(), ApiError> {
        let detail = if self < Self::Api && !request.is_basic() {
            "without a key, only user_id, num_recommendations and offset may be sent".into()
        } else if self < Self::Api && request.options.depth() > MAX_KEYLESS_DEPTH {
            format!("without a key, offset plus num_recommendations may be at most {MAX_KEYLESS_DEPTH}")
        } else if self < Self::Admin && request.reasons() > MAX_API_REASONS {
            format!("an explain of more than {MAX_API_REASONS} needs the admin key, which ALSIKE_ADMIN_KEY sets")
        } else {
            return Ok(());
        };
        Err(ApiError::forbidden(detail))
    }
}

impl<S: Sync> FromRequestParts<S> for Level {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self::of(&parts.extensions))
    }
}

/// The user whose token a request came with.
#[derive(Clone)]
pub(crate) struct TokenUser(pub Option<String>);

impl<S: Sync> FromRequestParts<S> for TokenUser {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(parts.extensions.remove().unwrap_or(Self(None)))
    }
}

pub(crate) fn bearer(headers: &HeaderMap) -> Option<&[u8]> {
    let (scheme, credentials) = headers.get(header::AUTHORIZATION)?.as_bytes().split_at_checked(7)?;
    scheme.eq_ignore_ascii_case(b"Bearer ").then(|| credentials.trim_ascii())
}

pub(crate) struct Access {
    keys: Keys,
    no_auth: bool,
}

impl Access {
    /// With no key and no `no_auth`, the server is on loopback.
    pub fn new(keys: Keys, no_auth: bool) -> Self {
        Self { keys, no_auth }
    }

    fn is_local_only(&self) -> bool {
        self.keys.is_empty() && !self.no_auth
    }

    fn level(&self, headers: &HeaderMap) -> Level {
        if self.is_local_only() {
            return if is_from_this_site(headers) { Level::Admin } else { Level::Public };
        }
        let keyless = if self.no_auth { Level::Basic } else { Level::Public };
        bearer(headers).and_then(|given| self.level_of_key(given)).unwrap_or(keyless)
    }

    fn level_of_key(&self, given: &[u8]) -> Option<Level> {
        let matches = |key: &Option<String>| key.as_ref().is_some_and(|key| key.as_bytes().ct_eq(given).into());
        [(&self.keys.admin, Level::Admin), (&self.keys.api, Level::Api)]
            .into_iter()
            .find(|(key, _)| matches(key))
            .map(|it| it.1)
    }

    /// What looks like a JSON Web Token is held to the rights of one, even where no key is needed.
    pub fn token<'a>(&self, headers: &'a HeaderMap) -> Option<&'a [u8]> {
        bearer(headers).filter(|given| given.starts_with(b"eyJ") && self.level_of_key(given).is_none())
    }

    /// The caller's level, if it is enough for the route.
    pub fn admit(&self, method: &Method, path: &str, headers: &HeaderMap) -> Result<Level, ApiError> {
        let forbidden = |detail| Err(ApiError::forbidden(detail));
        match (self.level(headers), Level::needed(method, path)) {
            (level, needed) if level >= needed => Ok(level),
            _ if self.is_local_only() => forbidden(
                "with no key, the server answers only under a loopback name, and not to pages of other sites; \
                 behind a proxy, set ALSIKE_API_KEY or pass --no-auth",
            ),
            _ if self.keys.is_empty() => {
                forbidden("--no-auth opens /predict alone; set ALSIKE_API_KEY for the other routes")
            }
            (Level::Api, _) => forbidden("this route needs the admin key, which ALSIKE_ADMIN_KEY sets"),
            _ => Err(ApiError::new(
                StatusCode::UNAUTHORIZED,
                "this route needs a valid key, sent as `Authorization: Bearer KEY`",
            )),
        }
    }
}

/// False for a request that a page of another site made, directly or through a name that it pointed at loopback.
fn is_from_this_site(headers: &HeaderMap) -> bool {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
    let is_loopback = |host: &str| {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        let name = authority.host().trim_matches(['[', ']']);
        name.parse::<IpAddr>().map_or_else(|_| name.eq_ignore_ascii_case("localhost"), |address| address.is_loopback())
    };
    let host = text("host");
    host.is_none_or(is_loopback)
        && match (text("sec-fetch-site"), text("origin")) {
            (Some(site), _) if !matches!(site, "same-origin" | "none") => false,
            // A page that sends no referrer may hide its origin too.
            (Some(_), Some("null")) | (_, None) => true,
            (_, Some(origin)) => origin.strip_prefix("http://").is_some_and(|origin| Some(origin) == host),
        }
}
