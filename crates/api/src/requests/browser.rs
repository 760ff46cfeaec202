//! Events that come with a token. A browser may say only what its own user has done with the shop's items.

use alsike_engine::weighting::ValueKind;
use alsike_state::NewEvent;

use super::events::EventsRequest;
use super::invalid::Invalid;
use super::limits::within_limit;
use crate::live::Served;

const MAX_BROWSER_EVENTS: usize = 200;
const MAX_BROWSER_COUNT: f32 = 100.0;

impl EventsRequest {
    /// Checks the events of a `user` who holds a token. Those of unknown items are dropped, and their number is given,
    /// since anyone could otherwise put items into the next model.
    pub fn checked_for(mut self, served: &Served, user: &str) -> Result<(Vec<NewEvent>, usize), BrowserRefusal> {
        let is_counted = served.recommender.model().calibration.values == ValueKind::Counts;
        for (at, event) in self.events.iter_mut().enumerate() {
            let forbidden =
                |key, reason| Err(BrowserRefusal::Forbidden(Invalid::at(format!("events[{at}].{key}"), reason)));
            if served.user_id(&event.user_id.get_or_insert_with(|| user.into()).text()) != user {
                return forbidden("user_id", "a token is good for its own user alone".into());
            }
            if event.revenue.is_some() {
                return forbidden("revenue", "needs a key; send purchases from your server".into());
            }
            if is_counted && event.value.is_some_and(|value| value.abs() > MAX_BROWSER_COUNT) {
                return forbidden("value", format!("may be at most {MAX_BROWSER_COUNT} with a token"));
            }
        }
        let sent = within_limit("events", &self.events, MAX_BROWSER_EVENTS).map_err(BrowserRefusal::Invalid)?.len();
        let mut events = self.checked(served).map_err(BrowserRefusal::Invalid)?;
        if let Some(name) = served.unknown_types(&events).first() {
            return Err(BrowserRefusal::Invalid(Invalid::at(
                "events",
                format!("the model knows no event type `{name}`"),
            )));
        }
        events.retain(|new| served.known_item(&new.event.item).is_some());
        for new in &mut events {
            new.event.is_from_browser = true;
            // All events share one space of ids, in which a browser must not take one that an order will need.
            new.event.id = new.event.id.take().map(|id| format!("token:{}:{user}:{id}", user.len()));
        }
        let unknown = sent - events.len();
        Ok((events, unknown))
    }
}

/// Why a browser's events are refused.
#[derive(Debug)]
pub enum BrowserRefusal {
    /// They say more than a token may.
    Forbidden(Invalid),
    Invalid(Invalid),
}
