//! What lets the pages of a shop call the server: allowed origins, and tokens.

use std::str::FromStr;
use std::time::Duration;

use axum::http::uri::{Scheme, Uri};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};

use crate::app::App;
use crate::error::ApiError;

/// The routes that take a token, and the two that a page needs besides.
const TOKEN_PATHS: [&str; 2] = ["/page", "/events"];
const OTHER_PATHS: [&str; 2] = ["/tokens", "/alsike.js"];
/// Longer than the wait between two looks at the state.
const KEY_WAIT: Duration = Duration::from_millis(300);

/// A scheme, host and port, as a browser spells them.
#[derive(Clone, Debug)]
pub struct Origin(HeaderValue);

impl FromStr for Origin {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let uri: Uri = text.trim().to_lowercase().parse().ok()?;
            let usual_port =
                [(Scheme::HTTP, 80), (Scheme::HTTPS, 443)].into_iter().find(|it| Some(&it.0) == uri.scheme())?.1;
            let authority = uri.authority().filter(|it| !it.as_str().contains(['@', '*']) && !it.host().is_empty())?;
            let port = authority.port_u16().filter(|&port| port != usual_port).map(|port| format!(":{port}"));
            let origin = format!("{}://{}{}", uri.scheme()?, authority.host(), port.unwrap_or_default());
            (uri.path() == "/" && uri.query().is_none()).then(|| origin.parse().ok())?
        };
        parse().map(Self).ok_or("expected a scheme and a host, with no path or `*`, such as https://shop.example")
    }
}

/// The request's origin, if it is allowed and the route is one for browsers.
pub(crate) fn allowed_origin<'a>(app: &'a App, path: &str, headers: &HeaderMap) -> Option<&'a HeaderValue> {
    let sent = is_for_browsers(app, path).then(|| headers.get(header::ORIGIN))??;
    app.config.origins.iter().map(|origin| &origin.0).find(|&origin| origin == sent)
}

pub(crate) fn is_for_browsers(app: &App, path: &str) -> bool {
    !app.config.origins.is_empty() && (TOKEN_PATHS.contains(&path) || OTHER_PATHS.contains(&path))
}

pub(crate) fn preflight() -> Response {
    let headers = [
        (header::ACCESS_CONTROL_ALLOW_METHODS, "POST"),
        (header::ACCESS_CONTROL_ALLOW_HEADERS, "authorization, content-type"),
        (header::ACCESS_CONTROL_MAX_AGE, "7200"),
    ];
    (StatusCode::NO_CONTENT, headers).into_response()
}

/// Lets a page of `origin` read a reply, an error too.
pub(crate) fn share_with(origin: Option<&HeaderValue>, reply: &mut HeaderMap) {
    reply.insert(header::VARY, HeaderValue::from_static("origin"));
    if let Some(origin) = origin {
        reply.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
        reply.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("retry-after"));
    }
}

pub(crate) fn foreign_origin() -> ApiError {
    ApiError::forbidden("pages of other sites may call only if --allow-origin names theirs")
}

/// A page behind the same proxy as the server needs no flag to use a user's token.
fn is_same_origin(headers: &HeaderMap) -> bool {
    let origin_host = headers.get(header::ORIGIN).and_then(|origin| origin.to_str().ok()?.split_once("://"));
    headers.get("sec-fetch-site").is_some_and(|site| site == "same-origin")
        || origin_host.zip(headers.get(header::HOST)).is_some_and(|((_, own), host)| host == own)
}

/// The token's user, if it is good for this request.
pub(crate) async fn admit_token(
    app: &App,
    token: &[u8],
    (method, path): (&Method, &str),
    headers: &HeaderMap,
) -> Result<String, ApiError> {
    if app.served().storefront.token_key.is_none() {
        // Another replica may have made the key just now, for this very token.
        tokio::time::sleep(KEY_WAIT).await;
    }
    let claims = app.served().storefront.token_key.as_ref().and_then(|key| key.verify(token));
    let claims =
        claims.ok_or_else(|| ApiError::new(StatusCode::UNAUTHORIZED, "the token has expired, or is not valid"))?;
    let is_foreign = headers.contains_key(header::ORIGIN) && allowed_origin(app, path, headers).is_none();
    match () {
        _ if method != Method::POST || !TOKEN_PATHS.contains(&path) => {
            Err(ApiError::forbidden("a token is good for POST /page and POST /events alone"))
        }
        _ if is_foreign && !is_same_origin(headers) => Err(foreign_origin()),
        _ if claims.visitor && app.served().logged_in_as(&claims.user).is_some() => {
            Err(ApiError::new(StatusCode::UNAUTHORIZED, "this visitor has logged in, so their token has ended"))
        }
        _ => Ok(claims.user),
    }
}
