//! Events as they happen.

use std::collections::BTreeSet;

use alsike_engine::weighting::ValueKind;
use alsike_state::shown::MAX_REVENUE;
use alsike_state::{LiveEvent, NewEvent, Receipt, now};
use alsike_store::events::types::known_class;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::invalid::Invalid;
use super::limits::{Bounded, within_limit};
use super::scalars::{Amount, Id, Time, TimeSchema, present_id, storable_id, storable_item_id};
use crate::live::Served;

const MAX_EVENTS: usize = 10_000;
const MAX_TYPE_BYTES: usize = 128;
const MAX_NAMED_TYPES: usize = 20;

#[derive(Deserialize, ToSchema)]
pub struct EventsRequest {
    #[schema(max_items = 10000)]
    #[serde(deserialize_with = "Bounded::<_, MAX_EVENTS>::required")]
    pub events: Vec<ReportedEvent>,
}

#[derive(Deserialize, ToSchema)]
#[schema(as = Event)]
pub struct ReportedEvent {
    /// Required, unless a token says who it is.
    pub user_id: Option<Id>,
    /// An item that the model does not know is stored for the next training.
    pub item_id: Id,
    /// A count or a rating, as in training. The default is 1, or the highest rating.
    pub value: Option<f32>,
    /// Its type, such as `view` or `purchase`.
    pub event: Option<String>,
    /// The default is now.
    #[schema(value_type = Option<TimeSchema>)]
    pub timestamp: Option<Time>,
    /// Makes a retry harmless: an event whose id is already stored is dropped.
    pub id: Option<Id>,
    /// What was taken together, such as an order's number. By default, a user's events at one time are a basket.
    pub basket_id: Option<Id>,
    /// What the event earned, in any one currency.
    #[schema(value_type = Option<f64>)]
    pub revenue: Option<Amount>,
    /// The list that led to the event.
    pub list_id: Option<Id>,
}

#[derive(Serialize, ToSchema)]
pub struct EventsReply {
    pub accepted: usize,
    /// Events that were dropped because their id was already stored.
    pub duplicates: usize,
    /// Events that were dropped because they are from before their user was deleted. Left out if there are none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forgotten: Option<usize>,
    /// Types that neither the model nor their words explain. They are stored, and count as views in a model with types
    /// and for nothing in any other. Left out if there are none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub unknown_types: Vec<String>,
    /// Events with a token that were dropped because their item is not known. Left out if there are none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub of_unknown_items: Option<usize>,
}

impl EventsReply {
    /// `receipt` is for storing the events whose `unknown_types` these are.
    pub fn new(Receipt { accepted, duplicates, forgotten }: Receipt, unknown_types: Vec<String>) -> Self {
        Self {
            accepted,
            duplicates,
            forgotten: (forgotten > 0).then_some(forgotten),
            unknown_types,
            of_unknown_items: None,
        }
    }
}

impl Served {
    /// The first few types of `events` that nothing explains.
    pub fn unknown_types(&self, events: &[NewEvent]) -> Vec<String> {
        let model = self.recommender.model();
        let settings = &model.settings;
        let is_rating = |event: &LiveEvent| model.calibration.values == ValueKind::Ratings && event.value.is_some();
        let unexplained = events.iter().map(|new| &new.event).filter(|event| !is_rating(event));
        let names: BTreeSet<&str> = unexplained.filter_map(|event| event.event.as_deref()).collect();
        let is_unknown = |name: &&str| {
            let name = name.to_lowercase();
            !settings.event_weights.contains_key(&name) && known_class(&name, &settings.given_classes).is_none()
        };
        names.into_iter().filter(is_unknown).take(MAX_NAMED_TYPES).map(String::from).collect()
    }
}

/// Clients often send an empty text for none.
fn optional_id(name: &str, id: Option<Id>) -> Result<Option<String>, Invalid> {
    id.filter(|id| !id.text().trim().is_empty()).map(|id| storable_id(name, id.text().trim())).transpose()
}

impl ReportedEvent {
    /// An event that is happening now, with no value, type or id.
    pub fn new(user: impl Into<Id>, item: impl Into<Id>) -> Self {
        Self {
            user_id: Some(user.into()),
            item_id: item.into(),
            value: None,
            event: None,
            timestamp: None,
            id: None,
            basket_id: None,
            revenue: None,
            list_id: None,
        }
    }

    fn checked(self, served: &Served, received: i64) -> Result<NewEvent, Invalid> {
        served.recommender.model().weighting().check_value(self.value).map_err(|error| Invalid::at("value", error))?;
        if self.event.as_ref().is_some_and(|name| name.len() > MAX_TYPE_BYTES || name.contains(char::is_control)) {
            return Err(Invalid::at("event", format!("must be a name of at most {MAX_TYPE_BYTES} bytes")));
        }
        if self.revenue.is_some_and(|amount| amount.0.abs() > MAX_REVENUE) {
            return Err(Invalid::at("revenue", format!("must be within ±{MAX_REVENUE:e}")));
        }
        let user = self.user_id.ok_or_else(|| Invalid::at("user_id", "is required"))?;
        let event = LiveEvent {
            user: present_id("user_id", served.user_id(&user.text()))?,
            item: storable_item_id(served, &self.item_id.text())?,
            value: self.value,
            event: self.event.map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()),
            time: self.timestamp.map_or(received, |time| time.millis),
            received,
            id: self.id.map(|id| storable_id("id", &id.text())).transpose()?,
            basket: optional_id("basket_id", self.basket_id)?,
            revenue: self.revenue.map(|amount| amount.0),
            list: optional_id("list_id", self.list_id)?,
            has_local_time: self.timestamp.is_some_and(|time| time.is_local),
            is_from_browser: false,
        };
        Ok(NewEvent { event, earliest: self.timestamp.map(|time| time.earliest(received)) })
    }
}

impl EventsRequest {
    /// The events as [`State::add_events`](alsike_state::State::add_events) takes them, if every one is valid.
    pub fn checked(self, served: &Served) -> Result<Vec<NewEvent>, Invalid> {
        within_limit("events", &self.events, MAX_EVENTS)?;
        let received = now();
        let event = |(at, event): (usize, ReportedEvent)| {
            event.checked(served, received).map_err(|invalid| invalid.within(&format!("events[{at}]")))
        };
        self.events.into_iter().enumerate().map(event).collect()
    }
}
