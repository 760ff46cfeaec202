//! The bodies of the list routes.

use std::collections::BTreeMap;

use crate::live::Served;
use alsike_engine::histories::Pair;
use alsike_engine::recommender::{ItemSet, ListOptions, Similarity};
use alsike_engine::time::Millis;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use utoipa::ToSchema;

use super::question::About;
use super::scalars::TimeSchema;
use super::{Count, Explain, Id, Invalid, Question, Time};

const DEFAULT_COUNT: usize = 5;
const MAX_IDS: usize = 100_000;
const MAX_CART: usize = 1000;
const MAX_BATCH: usize = 1000;
const MAX_BATCH_RESULTS: usize = 1_000_000;

pub fn within_limit<'a, T>(name: &str, list: &'a [T], most: usize) -> Result<&'a [T], Invalid> {
    if list.len() <= most { Ok(list) } else { Err(Invalid::at(name, format!("may have at most {most} entries"))) }
}

/// Declares a request with the options of every list route. `serde(flatten)` would lose the place of an error.
macro_rules! list_request {
    ($(#[$outer:meta])* pub struct $name:ident { $($own:tt)* }) => {
        #[derive(Clone, Debug, Default, Deserialize, ToSchema)]
        $(#[$outer])*
        pub struct $name {
            $($own)*
            /// How many items to return.
            #[schema(value_type = Option<u32>, default = 5, minimum = 1, maximum = 10000)]
            pub num_recommendations: Option<Count>,
            /// How many to skip first, for paging.
            #[schema(value_type = Option<u32>, default = 0, maximum = 10000)]
            pub offset: Option<Count>,
            /// A SQL condition on catalogue fields, such as `price < 20 AND category IN ('Toys', 'Games')`.
            pub filter: Option<String>,
            /// Items to leave out. Unknown ids are ignored.
            #[schema(max_items = 100000)]
            pub exclude: Option<Vec<Id>>,
            /// Ranks these items alone. Unknown ids are ignored.
            #[schema(max_items = 100000)]
            pub candidates: Option<Vec<Id>>,
            /// Keeps the items of the user's history in the list.
            #[schema(default = false)]
            pub include_seen: Option<bool>,
            /// Catalogue fields to return with each item, or `["*"]` for all.
            #[schema(max_items = 1000)]
            pub fields: Option<Vec<String>>,
            /// From 0, by score alone, to 1, as unlike each other as the best items allow.
            #[schema(default = 0, minimum = 0, maximum = 1)]
            pub diversity: Option<f32>,
            /// The most items that may share a value of a field, such as `{"brand": 2}`.
            #[schema(value_type = Option<BTreeMap<String, u32>>)]
            pub max_per: Option<BTreeMap<String, Count>>,
        }

        impl $name {
            /// A question with these options, about nobody yet.
            fn with_options<'a>(&self, served: &'a Served) -> Result<Question<'a>, Invalid> {
                let items = |name, ids: &Option<Vec<Id>>| ids.as_ref().map(|ids| known_items(served, name, ids)).transpose();
                let options = ListOptions {
                    count: self.num_recommendations.map_or(DEFAULT_COUNT, |count| count.0),
                    offset: self.offset.map_or(0, |count| count.0),
                    filter: self.filter.clone().filter(|sql| !sql.trim().is_empty()).map(|sql| alsike_engine::filter::FilterText { sql, read_date: alsike_tables::time::date_literal }),
                    exclude: items("exclude", &self.exclude)?.unwrap_or_default(),
                    candidates: items("candidates", &self.candidates)?,
                    include_seen: self.include_seen.unwrap_or(false),
                    diversity: self.diversity.unwrap_or(0.0),
                    max_per: self.max_per.iter().flatten().map(|(name, most)| (name.clone(), most.0)).collect(),
                    explain: 0,
                    scan_limit: None,
                };
                Question::new(served, self.user_id.as_ref(), options, self.fields.as_deref())
            }
        }
    };
}

list_request! {
    /// Needs `user_id`, `history` or both.
    pub struct PredictRequest {
        /// An unknown user gets the popular list.
        pub user_id: Option<Id>,
        /// What a visitor has just done, or what to add to the user's stored history.
        #[schema(max_items = 100000)]
        pub history: Option<Vec<HistoryEntry>>,
        /// Names the history items behind each score: `true` for the ten largest, or a count.
        pub explain: Option<Explain>,
    }
}

list_request! {
    pub struct SimilarRequest {
        /// One item, or a cart. None of them is in the list.
        #[schema(min_items = 1, max_items = 1000)]
        pub item_ids: Vec<Id>,
        pub kind: Option<Kind>,
        /// Leaves out what this user has seen.
        pub user_id: Option<Id>,
    }
}

list_request! {
    /// Needs one of `text`, `image` and `vector`.
    pub struct SearchRequest {
        pub text: Option<String>,
        /// A picture file in base64, bare or as a `data:` URL.
        pub image: Option<String>,
        /// As long as the catalogue's embeddings.
        pub vector: Option<Vec<f32>>,
        /// Which embedding column to search, if several fit.
        pub column: Option<String>,
        /// Leans towards this user's taste, and leaves out what they have seen.
        pub user_id: Option<Id>,
    }
}

impl SearchRequest {
    /// With its options, and nothing to search for yet.
    pub fn question<'a>(&self, served: &'a Served) -> Result<Question<'a>, Invalid> {
        self.with_options(served)
    }
}

#[derive(Debug, Deserialize, ToSchema)]
pub struct BatchRequest {
    #[schema(max_items = 1000)]
    pub requests: Vec<PredictRequest>,
}

impl BatchRequest {
    pub fn checked(&self) -> Result<&[PredictRequest], Invalid> {
        let cost = |request: &PredictRequest| {
            let depth = request.num_recommendations.map_or(DEFAULT_COUNT, |count| count.0);
            let is_costly =
                request.explain.is_some_and(|it| it.count() > 0) || request.diversity.is_some_and(|it| it > 0.0);
            depth.saturating_add(request.offset.map_or(0, |it| it.0)).saturating_mul(if is_costly { 10 } else { 1 })
        };
        if self.requests.iter().map(cost).fold(0, usize::saturating_add) > MAX_BATCH_RESULTS {
            let limit = format!(
                "may ask for at most {MAX_BATCH_RESULTS} items in all, offsets included, or a tenth of that with explain or diversity"
            );
            return Err(Invalid::at("requests", limit));
        }
        within_limit("requests", &self.requests, MAX_BATCH)
    }
}

/// `taste`: liked by the same kind of people. `together`: liked by the very same people. `content`: alike in
/// their embeddings.
#[derive(Clone, Copy, Debug, Default, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Taste,
    Together,
    Content,
}

#[derive(Clone, Debug, Deserialize, ToSchema)]
pub struct HistoryEvent {
    pub item_id: Id,
    /// A count or a rating, as in training. The default is 1, or the highest rating.
    pub value: Option<f32>,
    /// An event type that the model was trained with.
    pub event: Option<String>,
    /// The default is now.
    #[schema(value_type = Option<TimeSchema>)]
    pub timestamp: Option<Time>,
}

/// An item's id, or an event.
#[derive(Clone, Debug, ToSchema)]
#[serde(untagged)]
pub enum HistoryEntry {
    Item(Id),
    Event(HistoryEvent),
}

/// By hand, because an untagged enum says only that nothing matched.
impl<'de> Deserialize<'de> for HistoryEntry {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Entry;

        macro_rules! as_id {
            ($($visit:ident($type:ty)),*) => {$(
                fn $visit<E: Error>(self, id: $type) -> Result<HistoryEntry, E> {
                    Id::deserialize(id.into_deserializer()).map(HistoryEntry::Item)
                }
            )*};
        }

        impl<'de> Visitor<'de> for Entry {
            type Value = HistoryEntry;

            fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
                out.write_str("an item id, or an object with item_id")
            }

            as_id!(visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<HistoryEntry, A::Error> {
                HistoryEvent::deserialize(MapAccessDeserializer::new(map)).map(HistoryEntry::Event)
            }
        }
        input.deserialize_any(Entry)
    }
}

fn known_items(served: &Served, name: &str, ids: &[Id]) -> Result<ItemSet, Invalid> {
    Ok(within_limit(name, ids, MAX_IDS)?.iter().filter_map(|id| id.item_of(served)).collect())
}

impl PredictRequest {
    /// Whether it asks for no more than a plain list for a user.
    pub fn is_basic(&self) -> bool {
        matches!(
            self,
            Self {
                user_id: _,
                num_recommendations: _,
                offset: _,
                history: None,
                explain: None,
                filter: None,
                exclude: None,
                candidates: None,
                include_seen: None,
                fields: None,
                diversity: None,
                max_per: None,
            }
        )
    }

    pub fn question<'a>(&self, served: &'a Served) -> Result<Question<'a>, Invalid> {
        if self.user_id.is_none() && self.history.is_none() {
            return Err(Invalid::at("user_id", "is required, unless there is a history"));
        }
        let (model, mut question) = (served.recommender.model(), self.with_options(served)?);
        question.options.explain = self.explain.map_or(0, Explain::count);
        for (at, entry) in
            within_limit("history", self.history.as_deref().unwrap_or_default(), MAX_IDS)?.iter().enumerate()
        {
            let (id, value, event, time) = match entry {
                HistoryEntry::Item(id) => (id, None, None, None),
                HistoryEntry::Event(it) => (&it.item_id, it.value, it.event.as_deref(), it.timestamp),
            };
            let weighting = model.weighting();
            let checked = weighting.check_value(value).and(weighting.check_event_type(event));
            checked.map_err(|error| Invalid::at(format!("history[{at}]"), error))?;
            let total = alsike_store::events::types::event_total(weighting, value, event);
            // Later than any other, and clamped to the model's reference time wherever age counts.
            let last_time = time.map_or(Millis::MAX, |time| time.0);
            let pair = question.find_item(id).map(|item| Pair { item, total, last_time });
            question.events.extend(pair);
        }
        Ok(question)
    }
}

impl SimilarRequest {
    pub fn question<'a>(&self, served: &'a Served) -> Result<Question<'a>, Invalid> {
        if self.item_ids.is_empty() {
            return Err(Invalid::at("item_ids", "needs at least one item"));
        }
        let mut question = self.with_options(served)?;
        let cart = within_limit("item_ids", &self.item_ids, MAX_CART)?
            .iter()
            .filter_map(|id| question.find_item(id))
            .collect();
        let kind = match self.kind.unwrap_or_default() {
            Kind::Taste => Similarity::Taste,
            Kind::Together => Similarity::Together,
            Kind::Content => Similarity::Content,
        };
        question.about = About::Cart(cart, kind);
        Ok(question)
    }
}
