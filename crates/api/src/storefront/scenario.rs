//! A saved request.

use std::collections::BTreeMap;

use serde::de::MapAccess;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value as Json};
use utoipa::ToSchema;

use crate::requests::limits::Bounded;
use crate::requests::options::{OPTION_KEYS, OwnKeys};
use crate::requests::request::{MAX_CART, MAX_VECTOR, own_keys};
use crate::requests::{self, Explain, Id, Invalid, Kind, PopularKind, RequestOptions};

/// A row is filled from a scenario, that one from another, and so on up to this many.
const MAX_FILLS: usize = 4;
/// The keys that go with some kinds of list alone.
const KEYS_OF_LISTS: [(&str, &[ListKind]); 5] = [
    ("kind", &[ListKind::Similar, ListKind::Popular]),
    ("explain", &[ListKind::Predict]),
    ("text", &[ListKind::Search]),
    ("vector", &[ListKind::Search]),
    ("column", &[ListKind::Search]),
];

/// The route whose list a scenario gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ListKind {
    #[default]
    Predict,
    Similar,
    Popular,
    Search,
}

/// A saved request. A page adds the user, the history, the items and the values of parameters.
#[derive(Clone, Debug, Default, ToSchema)]
#[schema(as = Scenario)]
pub struct ScenarioRequest {
    /// The default is `predict`.
    pub list: Option<ListKind>,
    /// As for `/similar` or `/popular`.
    pub kind: Option<String>,
    /// As for `/predict`.
    pub explain: Option<Explain>,
    /// For a page that sends none.
    #[schema(max_items = 1000)]
    pub item_ids: Option<Vec<Id>>,
    /// What to search for, on a page that sends none.
    pub text: Option<String>,
    /// As for `/search`.
    pub vector: Option<Vec<f32>>,
    /// As for `/search`.
    pub column: Option<String>,
    /// The scenario that fills this one's row when it comes up short.
    pub fill_from: Option<String>,
    /// A version to use in place of the one in service.
    pub model_version: Option<String>,
    /// A note for people.
    pub description: Option<String>,
    #[serde(flatten)]
    #[schema(inline)]
    pub options: RequestOptions,
}
own_keys!(ScenarioRequest {
    list,
    kind,
    explain,
    item_ids: Bounded::<_, MAX_CART>::inner,
    text,
    vector: Bounded::<_, MAX_VECTOR>::inner,
    column,
    fill_from,
    model_version,
    description
});

#[derive(Clone, Copy)]
pub(super) enum Subject {
    Person,
    Similar(Kind),
    Popular(PopularKind),
    Search,
}

pub struct Scenario {
    /// As it was sent.
    pub saved: Map<String, Json>,
    pub request: ScenarioRequest,
    pub(super) subject: Subject,
}

fn kind<'de, K: Deserialize<'de> + Default>(name: Option<&'de str>) -> Result<K, Invalid> {
    let kind = |name| K::deserialize(serde::de::value::StrDeserializer::<serde::de::value::Error>::new(name));
    Ok(name.map(kind).transpose().map_err(|error| Invalid::at("kind", error))?.unwrap_or_default())
}

impl Scenario {
    /// Unlike a request, it may have no key that is not known: nobody would notice that it does nothing.
    pub(super) fn new(saved: Map<String, Json>) -> Result<Self, Invalid> {
        let request: ScenarioRequest = requests::parse(Json::from(saved.clone()).to_string().as_bytes())?;
        let list = request.list.unwrap_or_default();
        for key in saved.iter().filter(|(_, value)| !value.is_null()).map(|(key, _)| key) {
            if !ScenarioRequest::KEYS.contains(&key.as_str()) && !OPTION_KEYS.contains(key) {
                return Err(Invalid::at(key, "is not a key of a scenario"));
            }
            if KEYS_OF_LISTS.iter().any(|(own, lists)| own == key && !lists.contains(&list)) {
                return Err(Invalid::at(key, "does not apply to this `list`"));
            }
        }
        let subject = match list {
            ListKind::Predict => Subject::Person,
            ListKind::Similar => Subject::Similar(kind(request.kind.as_deref())?),
            ListKind::Popular => Subject::Popular(kind(request.kind.as_deref())?),
            ListKind::Search if request.text.is_some() && request.vector.is_some() => {
                return Err(Invalid::at("vector", "cannot go with `text`"));
            }
            ListKind::Search => Subject::Search,
        };
        Ok(Self { saved, request, subject })
    }

    /// The scenario with `overrides` in place of its keys. A null takes a key away, and another `list` takes away those
    /// that went with the old one.
    pub(super) fn overridden(&self, overrides: &Map<String, Json>) -> Result<Self, Invalid> {
        let mut saved = self.saved.clone();
        let list = overrides.get("list").and_then(|list| ListKind::deserialize(list).ok());
        if list.is_some_and(|list| list != self.request.list.unwrap_or_default()) {
            saved.retain(|key, _| KEYS_OF_LISTS.iter().all(|(own, _)| own != key));
        }
        saved.extend(overrides.clone());
        saved.retain(|_, value| !value.is_null());
        Self::new(saved)
    }

    /// This scenario, and then those that it is filled from.
    pub(super) fn with_fills<'a>(&'a self, scenarios: &'a BTreeMap<String, Self>) -> Result<Vec<&'a Self>, Invalid> {
        let mut chain = vec![self];
        while let Some(name) = &chain[chain.len() - 1].request.fill_from {
            let missing = || Invalid::at("fill_from", format!("there is no scenario `{name}`"));
            chain.push(scenarios.get(name).ok_or_else(missing)?);
            if chain.len() > 1 + MAX_FILLS {
                return Err(Invalid::at(
                    "fill_from",
                    format!("goes in a circle, or through more than {MAX_FILLS} scenarios"),
                ));
            }
        }
        Ok(chain)
    }
}
