//! Events as they happen.

use alsike_api::live::{NewEvent, Receipt, Served};
use alsike_api::requests::{BrowserRefusal, EventsReply, EventsRequest};
use axum::extract::State;

use super::handler::{Reply, Shared, json};
use crate::access::TokenUser;
use crate::body::Body;
use crate::error::ApiError;

const INLINE_BODY_BYTES: usize = 16 << 10;

/// Gives the body back, whose share of memory covers the events until they are stored.
fn checked(served: &Served, mut body: Body) -> Result<(Vec<NewEvent>, Body), ApiError> {
    Ok((body.parse::<EventsRequest>()?.checked(served)?, body))
}

/// Record what users do
///
/// The reply comes once the events are on disk and in their users' lists. A batch is taken whole or not at all.
/// With a token, events are limited to its own user, to known items and types, and in rate, and may have no `revenue`.
#[utoipa::path(post, path = "/events", tag = "Live", request_body = EventsRequest, responses((status = 200, description = "They are stored", body = EventsReply)))]
pub(crate) async fn post_events(State(app): Shared, TokenUser(user): TokenUser, mut body: Body) -> Reply {
    let mut of_unknown_items = None;
    let (events, _body) = match (user, body.len()) {
        (Some(user), _) => {
            let request: EventsRequest = body.parse()?;
            let sent = request.events.len();
            let (events, unknown) = request.checked_for(&app.served(), &user).map_err(|refusal| match refusal {
                BrowserRefusal::Forbidden(reason) => ApiError::forbidden(reason),
                BrowserRefusal::Invalid(invalid) => invalid.into(),
            })?;
            app.rates.admit_events(&user, sent)?;
            of_unknown_items = (unknown > 0).then_some(unknown);
            (events, body)
        }
        (None, ..=INLINE_BODY_BYTES) => checked(&app.served(), body)?,
        _ => {
            let served = app.served();
            app.pool.run(move |_| checked(&served, body)).await?
        }
    };
    let unknown_types = app.served().unknown_types(&events);
    let receipt = if events.is_empty() { Receipt::default() } else { app.writer.add_events(events).await? };
    app.metrics.events.inc_by(receipt.accepted as u64);
    Ok(json(&EventsReply { of_unknown_items, ..EventsReply::new(receipt, unknown_types) }))
}
