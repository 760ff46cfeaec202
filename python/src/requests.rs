//! Keyword arguments as the body of a request for a list.

use alsike_api::requests::RequestOptions;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use serde_json::{Map, Value};

use crate::errors::guarded;
use crate::flags::unexpected;
use crate::json::json;

/// As on the command line.
const DEFAULT_COUNT: usize = 10;
const COUNT_KEY: &str = "num_recommendations";
/// The keys that hold lists, for which one member may stand.
const LIST_KEYS: [&str; 9] =
    ["boost", "candidates", "exclude", "fields", "hide_after", "history", "item_ids", "pin", "scenarios"];
/// The keys of a body whose arguments have another name.
const ARGUMENTS: [(&str, &str); 4] = [(COUNT_KEY, "n"), ("num_users", "n"), ("item_ids", "items"), ("user_id", "user")];

fn argument_of(key: &str) -> &str {
    ARGUMENTS.iter().find(|(known, _)| *known == key).map_or(key, |(_, argument)| argument)
}

/// A message about a body, as one about the arguments that it was made of.
#[pyfunction]
pub fn with_argument_names(message: &str) -> String {
    let message = message.rsplit_once(" at line 1 column ").map_or(message, |(reason, _)| reason);
    // Every request of a batch has the same options.
    let in_batch = message.strip_prefix("requests[").and_then(|rest| rest.split_once(']'));
    let message = in_batch.map_or(message, |(_, rest)| rest.trim_start_matches(['.', ':', ' ']));
    let (key, rest) = message.split_at(message.find([':', '[', ' ']).unwrap_or(0));
    format!("{}{rest}", argument_of(key))
}

fn insert(body: &mut Map<String, Value>, key: &str, value: &Bound<PyAny>) -> PyResult<()> {
    let value = match json(argument_of(key), value)? {
        Value::Null => return Ok(()),
        one if LIST_KEYS.contains(&key) && !one.is_array() => Value::Array(vec![one]),
        value => value,
    };
    body.insert(key.into(), value);
    Ok(())
}

/// `own` are the route's own keys. `options` are those that all lists have, or `None` for a request that is no list.
pub fn body(own: &Bound<PyDict>, options: Option<&Bound<PyDict>>) -> PyResult<Vec<u8>> {
    let mut body = Map::new();
    for (key, value) in own {
        insert(&mut body, key.cast::<PyString>()?.to_str()?, &value)?;
    }
    for (keyword, value) in options.into_iter().flatten() {
        let key = match keyword.cast::<PyString>()?.to_str()? {
            "n" => COUNT_KEY,
            key if RequestOptions::keys().iter().any(|known| known == key) => key,
            unknown => return Err(unexpected(unknown, RequestOptions::keys().iter().cloned())),
        };
        insert(&mut body, key, &value)?;
    }
    if options.is_some() && !body.contains_key(COUNT_KEY) {
        body.insert(COUNT_KEY.into(), DEFAULT_COUNT.into());
    }
    Ok(serde_json::to_vec(&body).expect("JSON values serialise"))
}

/// The same body, for a server.
#[pyfunction]
pub fn request_json(own: &Bound<PyDict>, options: Option<&Bound<PyDict>>) -> PyResult<Vec<u8>> {
    guarded(|| Ok(body(own, options)?))
}
