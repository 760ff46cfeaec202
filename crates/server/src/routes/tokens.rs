//! Tokens for browsers.

use std::sync::Arc;

use alsike_api::requests::{Count, Id, Invalid, present_id};
use alsike_api::storefront::{Edit, TOKEN_SECONDS, new_visitor};
use axum::extract::State;
use axum::http::{HeaderMap, HeaderValue, header};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::handler::{Reply, Shared, json};
use super::scenarios::apply;
use crate::access::{Level, bearer};
use crate::app::App;
use crate::body::Body;
use crate::error::ApiError;

#[derive(Default, Deserialize, ToSchema)]
struct TokenRequest {
    /// Needs a key. With none, the server draws a visitor's id.
    user_id: Option<Id>,
    /// In seconds.
    #[schema(value_type = Option<u32>, default = 3600, minimum = 1, maximum = 3600)]
    expires_in: Option<Count>,
}

#[derive(Serialize, ToSchema)]
struct TokenReply<'a> {
    /// Send it as `Authorization: Bearer TOKEN`.
    token: String,
    user_id: &'a str,
    expires_in: u32,
}

/// The visitor of an earlier token, unless they have logged in since: their id would then write to that user.
async fn visitor(app: &Arc<App>, headers: &HeaderMap) -> Result<String, ApiError> {
    let served = app.served();
    let known = served.storefront.token_key.as_ref().zip(bearer(headers));
    let Some(id) = known.and_then(|(key, token)| key.returning_visitor(token)) else { return Ok(new_visitor()) };
    app.chore(move |_| Ok(if served.has_logged_in(&id)? { new_visitor() } else { id })).await
}

/// Make a token for a browser
///
/// It is good for `/page` and `/events`, as that user alone. A page of an allowed origin needs no key to get one for a
/// visitor, and keeps that visitor's id by sending their last token, even if it has expired.
#[utoipa::path(post, path = "/tokens", tag = "Storefront", request_body = TokenRequest, responses((status = 200, description = "The token", body = TokenReply)))]
pub(crate) async fn post_token(State(app): Shared, level: Level, headers: HeaderMap, mut body: Body) -> Reply {
    let request = if body.is_empty() { TokenRequest::default() } else { body.parse()? };
    let seconds = request.expires_in.map_or(TOKEN_SECONDS as usize, |seconds| seconds.0);
    let seconds = u32::try_from(seconds).ok().filter(|seconds| (1..=TOKEN_SECONDS).contains(seconds));
    let seconds = seconds.ok_or_else(|| Invalid::at("expires_in", format!("must be between 1 and {TOKEN_SECONDS}")))?;
    let user = match &request.user_id {
        Some(_) if level < Level::Api => {
            return Err(ApiError::forbidden("user_id: only a caller with a key may name a user"));
        }
        Some(id) => present_id("user_id", app.served().user_id(&id.text()))?,
        None => {
            if level < Level::Api {
                app.rates.admit_visitor()?;
            }
            visitor(&app, &headers).await?
        }
    };
    if app.served().storefront.token_key.is_none() {
        apply(&app, Edit::make_token_key()).await?;
    }
    let served = app.served();
    let key = served.storefront.token_key.as_ref().ok_or_else(ApiError::busy)?;
    let token = key.sign(&user, request.user_id.is_none(), seconds);
    let mut reply = json(&TokenReply { token, user_id: &user, expires_in: seconds });
    reply.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    Ok(reply)
}
