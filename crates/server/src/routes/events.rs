//! Events as they happen.

use alsike_api::live::{LiveEvent, Served, now};
use alsike_state::{NewEvent, Receipt};
use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Reply, Shared, json};
use crate::body::Body;
use alsike_api::requests::{self, Id, Invalid, Time, TimeSchema, storable_id, storable_item_id, within_limit};

const MAX_EVENTS: usize = 10_000;
const MAX_TYPE_BYTES: usize = 128;
const INLINE_BODY_BYTES: usize = 16 << 10;

#[derive(Deserialize, ToSchema)]
struct EventsRequest {
    #[schema(max_items = 10000)]
    events: Vec<Event>,
}

#[derive(Deserialize, ToSchema)]
struct Event {
    user_id: Id,
    /// An item that the model does not know is stored for the next training.
    item_id: Id,
    /// A count or a rating, as in training. The default is 1, or the highest rating.
    value: Option<f32>,
    /// Its type, such as `view` or `purchase`.
    event: Option<String>,
    /// The default is now.
    #[schema(value_type = Option<TimeSchema>)]
    timestamp: Option<Time>,
    /// Makes a retry harmless: an event whose id is already stored is dropped.
    id: Option<Id>,
}

#[derive(Serialize, ToSchema)]
struct EventsReply {
    accepted: usize,
    /// Events that were dropped because their id was already stored.
    duplicates: usize,
    /// Events that were dropped because they are from before their user was deleted. Left out if there are none.
    #[serde(skip_serializing_if = "Option::is_none")]
    forgotten: Option<usize>,
}

impl Event {
    fn checked(self, served: &Served, received: i64) -> Result<NewEvent, Invalid> {
        served.recommender.model().weighting().check_value(self.value).map_err(|error| Invalid::at("value", error))?;
        if self.event.as_ref().is_some_and(|name| name.len() > MAX_TYPE_BYTES || name.contains(char::is_control)) {
            return Err(Invalid::at("event", format!("must be a name of at most {MAX_TYPE_BYTES} bytes")));
        }
        let event = LiveEvent {
            user: storable_id("user_id", served.user_id(&self.user_id.text()))?,
            item: storable_item_id(served, &self.item_id.text())?,
            value: self.value,
            event: self.event.map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()),
            time: self.timestamp.map_or(received, |time| time.0),
            received,
            id: self.id.map(|id| storable_id("id", &id.text())).transpose()?,
        };
        Ok(NewEvent { event, earliest: self.timestamp.map(|time| time.0) })
    }
}

fn checked(served: &Served, body: &[u8]) -> Result<Vec<NewEvent>, Invalid> {
    let (EventsRequest { events }, received) = (requests::parse(body)?, now());
    within_limit("events", &events, MAX_EVENTS)?;
    let event = |(at, event): (usize, Event)| {
        event.checked(served, received).map_err(|invalid| invalid.within(&format!("events[{at}]")))
    };
    events.into_iter().enumerate().map(event).collect()
}

/// Record what users do
///
/// The reply comes once the events are on disk and in their users' lists. A batch is taken whole or not at all.
#[utoipa::path(post, path = "/events", tag = "Live", request_body = EventsRequest, responses((status = 200, description = "They are stored", body = EventsReply)))]
pub(crate) async fn post_events(State(app): Shared, body: Body) -> Reply {
    let (events, _budget) = match body.len() {
        ..=INLINE_BODY_BYTES => (checked(&app.served(), &body)?, body),
        _ => {
            let served = app.served();
            app.pool.run(move |_| Ok((checked(&served, &body)?, body))).await?
        }
    };
    let receipt = if events.is_empty() { Receipt::default() } else { app.keeper.add_events(events).await? };
    let Receipt { accepted, duplicates, forgotten } = receipt;
    app.metrics.events.inc_by(accepted as u64);
    Ok(json(&EventsReply { accepted, duplicates, forgotten: (forgotten > 0).then_some(forgotten) }))
}
