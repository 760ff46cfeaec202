//! What is known of one user.

use std::cmp::Reverse;

use alsike_engine::event_class::{EventClass, Marks, Verdict};
use alsike_engine::events::Event;
use alsike_engine::histories::Pair;
use alsike_engine::ids::Item;
use alsike_engine::settings::Settings;
use alsike_engine::time::{Millis, is_dated, position_of};
use alsike_state::LiveEvent;
use alsike_store::events::basket_id;
use alsike_store::events::words::CLASS_NAMES;
use alsike_tables::time;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::invalid::Invalid;
use super::reply::ItemId;
use super::scalars::{Id, present_id};
use crate::live::Served;

/// `events` shows no more than this many, the latest.
const MAX_SHOWN_EVENTS: usize = 20_000;

#[derive(Deserialize, ToSchema)]
pub struct MergeRequest {
    /// The id that the visitor had before logging in.
    pub from: Id,
}

impl MergeRequest {
    /// The visitor and the user, as [`State::merge`](alsike_state::State::merge) takes them.
    pub fn checked(&self, served: &Served, user: &str) -> Result<(String, String), Invalid> {
        Ok((present_id("from", served.user_id(&self.from.text()))?, present_id("id", served.user_id(user))?))
    }
}

#[derive(Serialize, ToSchema)]
pub struct UserHistory<'a> {
    user_id: &'a str,
    /// One entry for each item, the latest first. Sent as `history`, it gives the user's own list.
    history: Vec<PastItem<'a>>,
    /// What happened and when, the oldest first: up to the latest 20,000 events. Left out while the live state, which
    /// has the latest, cannot be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    events: Option<Vec<PastEvent<'a>>>,
}

#[derive(Serialize, ToSchema)]
struct PastItem<'a> {
    #[schema(value_type = Id)]
    item_id: ItemId<'a>,
    /// The sum of the values, each times its event weight; or the latest rating.
    value: f32,
    /// Of the last event.
    #[serde(skip_serializing_if = "Option::is_none")]
    timestamp: Option<String>,
    /// Of the last event, in a log with no times.
    #[serde(skip_serializing_if = "Option::is_none")]
    position: Option<i64>,
    /// The types of its events, with the last word on the item at the end. Left out where none has a type.
    #[serde(skip_serializing_if = "Option::is_none")]
    types: Option<Vec<&'a str>>,
}

#[derive(Serialize, ToSchema)]
struct PastEvent<'a> {
    #[schema(value_type = Id)]
    item_id: ItemId<'a>,
    /// Its type.
    #[serde(skip_serializing_if = "Option::is_none")]
    event: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    timestamp: Option<String>,
    /// Its place in the user's order, in a log with no times.
    #[serde(skip_serializing_if = "Option::is_none")]
    position: Option<i64>,
    /// Counts the user's baskets from 1. Events with one number were taken together.
    #[serde(skip_serializing_if = "Option::is_none")]
    basket: Option<usize>,
}

fn timestamp(time: Millis) -> Option<String> {
    is_dated(time).then(|| time::format(time))
}

/// A type that the model does not list goes by the name of its class.
fn type_names(settings: &Settings, marks: Marks) -> Vec<&str> {
    let has_own = |place: usize| Marks::of_type(place).is_some_and(|own| marks.intersects(own));
    let listed = settings.types().enumerate().filter(|(place, _)| has_own(*place)).map(|(_, listed)| listed);
    let mut names: Vec<(&str, EventClass)> = listed.collect();
    for (name, class) in CLASS_NAMES.into_iter().filter(|(_, class)| marks.has(*class)) {
        if names.iter().all(|listed| listed.1 != class) {
            names.push((name, class));
        }
    }
    let verdict = |class| Marks::of_event(class, None).verdict();
    names.sort_by_key(|&(_, class)| (verdict(class) != Verdict::None, verdict(class) == marks.verdict()));
    names.into_iter().map(|(name, _)| name).collect()
}

impl Served {
    /// About how many entries [`user_history`](Self::user_history) has.
    pub fn history_length(&self, id: &str) -> usize {
        2 * (self.profile(id).items().len() + self.pairs_of_new_items(id).len()) + MAX_SHOWN_EVENTS
    }

    /// `None` for someone with no events.
    pub fn user_history<'a>(&'a self, id: &'a str) -> Option<UserHistory<'a>> {
        let model = self.recommender.model();
        let live = self.live_events(self.user_id(id));
        let arrivals = self.sequences(id);
        let profile = self.profile(id);
        let known = profile.pairs().map(|pair| (model.items.get(pair.item.0).into(), pair));
        let mut pairs: Vec<(Box<str>, Pair)> = known.chain(self.pairs_of_new_items(id)).collect();
        pairs.retain(|(_, pair)| pair.marks.counts());
        pairs.sort_by_key(|(item, pair)| Reverse((pair.last_time, arrivals.get(&**item).copied())));
        let past_item = |(item, pair): (Box<str>, Pair)| {
            let has_types = pair.marks != Marks::UNTYPED || model.settings.units.contains_key(&*item);
            PastItem {
                item_id: ItemId::shown(self, &item).into_owned(),
                value: pair.total,
                timestamp: timestamp(pair.last_time),
                position: position_of(pair.last_time),
                types: has_types.then(|| type_names(&model.settings, pair.marks)),
            }
        };
        let history: Vec<_> = pairs.into_iter().map(past_item).collect();
        let events = live.as_ref().map(|live| self.past_events(id, live));
        (!history.is_empty() || events.as_ref().is_some_and(|events| !events.is_empty())).then_some(UserHistory {
            user_id: id,
            history,
            events,
        })
    }

    fn past_events(&self, id: &str, live: &[(i64, LiveEvent)]) -> Vec<PastEvent<'_>> {
        let model = self.recommender.model();
        let rows = self.merged_into(self.user_id(id)).into_iter().chain(self.person(id).stored);
        let mut stored: Vec<Event> = rows.flat_map(|user| model.histories.events(user)).collect();
        stored.sort_by_key(Event::order);
        stored.drain(..(stored.len() + live.len()).saturating_sub(MAX_SHOWN_EVENTS).min(stored.len()));

        let mut baskets = HashMap::default();
        let mut past_event = |item_id, name: Option<&str>, event: Event| {
            let next = baskets.len() + 1;
            PastEvent {
                item_id,
                event: name.map(str::to_lowercase),
                timestamp: timestamp(event.time),
                position: position_of(event.time),
                basket: event.basket_key().map(|key| *baskets.entry(key).or_insert(next)),
            }
        };
        let names: Vec<&str> = model.settings.types().map(|(name, _)| name).collect();
        let mut events = Vec::new();
        for event in stored {
            let name = usize::from(event.kind).checked_sub(1).map(|place| names[place]);
            events.push(past_event(ItemId::of(self, Item(event.item)), name, event));
        }
        for (_, live) in live {
            let basket = live.basket.as_deref().map_or(0, basket_id::hashed);
            let event = Event { item: 0, value: 1.0, time: live.counted_time(), kind: 0, basket, id: 0 };
            events.push(past_event(ItemId::shown(self, &live.item).into_owned(), live.event.as_deref(), event));
        }
        events
    }
}
