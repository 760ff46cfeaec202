//! Requests and replies as they travel, and how they map to the engine. The command line uses the same.

mod field_value;
mod question;
mod reply;
mod request;
mod scalars;

use alsike_engine::recommender::QueryError;
use serde::de::DeserializeOwned;

pub use field_value::FieldValue;
pub use question::Question;
pub use reply::{BatchReply, ItemId, ListReply};
pub use request::within_limit;
pub use request::{BatchRequest, HistoryEntry, HistoryEvent, Kind, PredictRequest, SearchRequest, SimilarRequest};
pub use scalars::{Count, Explain, Id, Time};
pub use scalars::{TimeSchema, storable_id, storable_item_id};

/// A request that cannot be answered as it is.
#[derive(Debug, thiserror::Error)]
#[error("{}{reason}", if place.is_empty() { String::new() } else { format!("{place}: ") })]
pub struct Invalid {
    /// The path to what is wrong, such as `requests[2].history[0]`.
    place: String,
    reason: String,
    /// It can be, without the limit that the server set on its scan.
    pub is_past_scan_limit: bool,
}

impl Invalid {
    pub fn at(place: impl Into<String>, reason: impl ToString) -> Self {
        Self { place: place.into(), reason: reason.to_string(), is_past_scan_limit: false }
    }

    pub fn within(self, outer: &str) -> Self {
        Self { place: if self.place.is_empty() { outer.into() } else { format!("{outer}.{}", self.place) }, ..self }
    }
}

impl From<QueryError> for Invalid {
    fn from(error: QueryError) -> Self {
        Self { is_past_scan_limit: matches!(error, QueryError::PastScanLimit), ..Self::at("", error) }
    }
}

const NAMES: [&str; 18] = [
    "user_id",
    "item_id",
    "item_ids",
    "history",
    "explain",
    "num_recommendations",
    "offset",
    "filter",
    "exclude",
    "candidates",
    "include_seen",
    "fields",
    "diversity",
    "max_per",
    "kind",
    "value",
    "event",
    "timestamp",
];

/// Other words for those. Ignoring one would give a wrong answer, unless the right key is there too.
const SYNONYMS: [(&str, &str); 6] = [
    ("rating", "value"),
    ("quantity", "value"),
    ("event_type", "event"),
    ("where", "filter"),
    ("exclude_items", "exclude"),
    ("exclude_ids", "exclude"),
];

fn meant(key: &str, name: &str) -> Invalid {
    Invalid::at(key, format!("is not a known key; did you mean `{name}`?"))
}

/// Like FastAPI, this ignores keys that it does not know; but not one that looks like a slip for a key that it does.
pub fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Invalid> {
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(Invalid::at("", "the body must be a JSON object"));
    }
    let (mut slip, mut synonyms) = (None, [None; SYNONYMS.len()]);
    let mut parser = serde_json::Deserializer::from_slice(body);
    let parsed = serde_ignored::deserialize(&mut parser, |path| {
        let serde_ignored::Path::Map { key, parent } = path else { return };
        let is_near =
            |name: &&&str| key.len() < 32 && strsim::osa_distance(&key.to_lowercase(), name) <= 1 + name.len() / 10;
        // The first three are keys of an event, which is never the body itself.
        let fits = |&at: &usize| at >= 3 || !matches!(parent, serde_ignored::Path::Root);
        if let Some(at) = SYNONYMS.iter().position(|(word, _)| *word == key).filter(fits) {
            synonyms[at] = Some(SYNONYMS[at]);
        }
        if let Some(name) = NAMES.iter().find(is_near).filter(|_| slip.is_none()) {
            slip = Some(match *name == key {
                true => Invalid::at(key, "does not apply here"),
                false => meant(&key, name),
            });
        }
    });
    match parsed.and_then(|parsed| parser.end().map(|()| parsed)) {
        Ok(parsed) => {
            let is_absent = |(_, name): &(_, _)| !String::from_utf8_lossy(body).contains(&format!("\"{name}\""));
            let synonym = synonyms.into_iter().flatten().find(is_absent).map(|(key, name)| meant(key, name));
            slip.or(synonym).map_or(Ok(parsed), Err)
        }
        // Parsed again to learn where, which would slow every good request down.
        Err(error) => {
            let traced = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(body));
            let place = traced.err().filter(|_| error.is_data()).map(|traced| traced.path().to_string());
            Err(Invalid::at(place.filter(|place| place != ".").unwrap_or_default(), error))
        }
    }
}
