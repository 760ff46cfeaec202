//! JSON bodies as requests.

use std::sync::LazyLock;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::history::HistoryEvent;
use super::invalid::Invalid;
use super::limits::Bounded;
use super::options::{OPTION_KEYS, OwnKeys, keys_of};
use super::request::{PredictRequest, SimilarRequest};

const MAX_BATCH: usize = 1000;
const MAX_BATCH_RESULTS: usize = 1_000_000;

/// The keys that an unknown one may be a slip for.
static KNOWN_KEYS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let own = PredictRequest::KEYS.iter().chain(SimilarRequest::KEYS).map(|&key| key.into());
    // Clients have keys of their own that are a letter away from these.
    keys_of::<HistoryEvent>()
        .into_iter()
        .filter(|key| key != "types" && key != "position")
        .chain(own)
        .chain(OPTION_KEYS.iter().cloned())
        .collect()
});

/// Other words for known keys, of an event and of any object. Ignoring one would give a wrong answer, unless the right
/// key is there too.
const EVENT_SYNONYMS: [(&str, &str); 3] = [("rating", "value"), ("quantity", "value"), ("event_type", "event")];
const SYNONYMS: [(&str, &str); 5] = [
    ("pins", "pin"),
    ("parameters", "params"),
    ("where", "filter"),
    ("exclude_items", "exclude"),
    ("exclude_ids", "exclude"),
];

fn meant(key: &str, known: &str) -> Invalid {
    Invalid::at(key, format!("is not a known key; did you mean `{known}`?"))
}

/// The unknown keys of a body that look like mistakes.
#[derive(Default)]
struct Slips {
    first: Option<Invalid>,
    synonyms: Vec<(&'static str, &'static str)>,
}

impl Slips {
    fn note(&mut self, ignored: serde_ignored::Path) {
        let serde_ignored::Path::Map { key, parent } = ignored else { return };
        if self.first.is_some() || key.len() >= 32 {
            return;
        }
        // An event is never the body itself.
        let of_events = EVENT_SYNONYMS.iter().filter(|_| !matches!(parent, serde_ignored::Path::Root));
        let synonym = of_events.chain(&SYNONYMS).find(|pair| pair.0 == key && !self.synonyms.contains(pair));
        self.synonyms.extend(synonym);
        let lowercase = key.to_lowercase();
        // Clients' own keys, such as `pid`, are a letter away from any very short one.
        let most_edits = |known: &str| if known.len() <= 3 { 0 } else { 1 + known.len() / 10 };
        let is_near = |known: &&String| strsim::osa_distance(&lowercase, known) <= most_edits(known);
        self.first = match KNOWN_KEYS.contains(&key) {
            true => Some(Invalid::at(key, "does not apply here")),
            false => KNOWN_KEYS.iter().find(is_near).map(|known| meant(&key, known)),
        };
    }

    fn check(self, body: &[u8]) -> Result<(), Invalid> {
        let lacks_key = |(_, known): &(_, _)| !String::from_utf8_lossy(body).contains(&format!("\"{known}\""));
        let synonym = self.synonyms.into_iter().find(lacks_key).map(|(key, known)| meant(key, known));
        self.first.or(synonym).map_or(Ok(()), Err)
    }
}

/// Like FastAPI, this ignores keys that it does not know; but not one that looks like a slip for a key that it does.
pub fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Invalid> {
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(Invalid::at("", "the body must be a JSON object"));
    }
    let mut slips = Slips::default();
    let mut parser = serde_json::Deserializer::from_slice(body);
    let parsed = serde_ignored::deserialize(&mut parser, |ignored| slips.note(ignored));
    let error = match parsed.and_then(|parsed| parser.end().map(|()| parsed)) {
        Ok(parsed) => return slips.check(body).map(|()| parsed),
        Err(error) => error,
    };
    let is_data = error.is_data();
    let invalid = Invalid::at("", error);
    // The body is parsed again to learn the error's place, since tracking it would slow every good request down.
    let traced = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(body));
    let place = traced.err().map(|traced| traced.path().to_string()).filter(|place| is_data && place != ".");
    Err(Invalid::at(place.unwrap_or_default(), invalid))
}

/// What a request counts towards `MAX_BATCH_RESULTS`.
#[derive(Deserialize)]
#[serde(from = "PredictRequest")]
struct Cost(usize);

impl From<PredictRequest> for Cost {
    fn from(request: PredictRequest) -> Self {
        let is_costly = request.reasons() > 0 || request.options.diversity.is_some_and(|it| it > 0.0);
        Self(request.options.depth().saturating_mul(if is_costly { 10 } else { 1 }))
    }
}

#[derive(Deserialize)]
struct Batch<T> {
    requests: Bounded<Vec<T>, MAX_BATCH>,
}

/// Checks the JSON of a [`BatchRequest`](super::BatchRequest) as a whole, and then gives its requests one at a time,
/// since all together can take forty times the body's memory.
pub fn parse_batch(body: &[u8]) -> Result<impl Iterator<Item = Result<PredictRequest, Invalid>>, Invalid> {
    let costs = parse::<Batch<Cost>>(body)?.requests.0;
    if costs.iter().map(|cost| cost.0).fold(0, usize::saturating_add) > MAX_BATCH_RESULTS {
        let limit = format!(
            "may ask for at most {MAX_BATCH_RESULTS} items in all, offsets included, or a tenth of that with explain or diversity"
        );
        return Err(Invalid::at("requests", limit));
    }
    let invalid = |error| Invalid::at("", error);
    let texts = serde_json::from_slice::<Batch<&RawValue>>(body).map_err(invalid)?.requests.0;
    Ok(texts.into_iter().map(move |text| serde_json::from_slice(text.get().as_bytes()).map_err(invalid)))
}
