//! The typed fields that a prompt asks for.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ValueType {
    #[serde(alias = "string")]
    Text,
    Number,
    Integer,
    Boolean,
    List,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(untagged, expecting = "a field is text, number, integer, boolean, list, or a list of the allowed values")]
pub(crate) enum FieldType {
    Plain(ValueType),
    OneOf(Vec<String>),
}

pub(crate) type FieldTypes = BTreeMap<String, FieldType>;

impl FieldType {
    pub fn check(&self) -> Result<(), &'static str> {
        if matches!(self, Self::OneOf(allowed) if allowed.is_empty()) { Err("allows no value") } else { Ok(()) }
    }

    pub fn stored_as(&self) -> ValueType {
        if let Self::Plain(plain) = self { *plain } else { ValueType::Text }
    }

    /// Every field may be null, or a model would have to invent what the row does not say.
    fn json_schema(&self) -> Value {
        let known = match self {
            Self::OneOf(allowed) => json!({"type": "string", "enum": allowed}),
            Self::Plain(ValueType::Text) => json!({"type": "string"}),
            Self::Plain(ValueType::List) => json!({"type": "array", "items": {"type": "string"}}),
            Self::Plain(plain) => json!({"type": plain}),
        };
        json!({"anyOf": [known, {"type": "null"}]})
    }

    fn accept(&self, value: &Value) -> Option<Value> {
        match (self, value) {
            (Self::OneOf(allowed), Value::String(text)) => {
                let loosely = || allowed.iter().find(|it| it.to_lowercase() == text.trim().to_lowercase());
                allowed.iter().find(|it| *it == text).or_else(loosely).map(|it| json!(it))
            }
            (Self::Plain(ValueType::Integer), Value::Number(number)) => {
                let whole = number.as_f64().filter(|it| it.fract() == 0.0 && it.abs() < 2f64.powi(53));
                number.as_i64().or(whole.map(|it| it as i64)).map(Value::from)
            }
            (Self::Plain(ValueType::List), Value::Array(members)) if !members.iter().all(Value::is_string) => None,
            (_, Value::Null)
            | (Self::Plain(ValueType::Text), Value::String(_))
            | (Self::Plain(ValueType::Number), Value::Number(_))
            | (Self::Plain(ValueType::Boolean), Value::Bool(_))
            | (Self::Plain(ValueType::List), Value::Array(_)) => Some(value.clone()),
            _ => None,
        }
    }
}

pub(crate) fn json_schema(fields: &FieldTypes) -> Value {
    let properties: Map<_, _> = fields.iter().map(|(name, kind)| (name.clone(), kind.json_schema())).collect();
    let required: Vec<_> = fields.keys().collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

/// A reasoning model thinks aloud before it answers. Its chat template may have written the opening tag for it.
pub(crate) fn without_reasoning(reply: &str) -> &str {
    match reply.rsplit_once("</think>") {
        Some((_, answer)) => answer.trim(),
        None if reply.trim_start().starts_with("<think>") => "",
        None => reply.trim(),
    }
}

/// The value of each field in a model's reply, which may have prose or a code fence around its object.
pub(crate) fn values(fields: &FieldTypes, reply: &str) -> Result<Vec<Value>, String> {
    let braced = reply.find('{').zip(reply.rfind('}')).and_then(|(first, last)| reply.get(first..=last));
    let object: Map<String, Value> = serde_json::from_str(braced.unwrap_or(reply))
        .map_err(|_| format!("the reply is not a JSON object: {reply}"))?;
    let value = |(name, kind): (&String, &FieldType)| {
        let given = object.get(name).ok_or_else(|| format!("the reply has no {name}"))?;
        kind.accept(given).ok_or_else(|| format!("the reply's {name} must be {}, but is {given}", json!(kind)))
    };
    fields.iter().map(value).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replies_are_held_to_their_types() {
        let fields: FieldTypes = toml::from_str("colour = ['red', 'blue']\ncount = 'integer'\ntags = 'list'").unwrap();
        let fenced = "```json\n{\"tags\": null, \"count\": 2.0, \"colour\": \" Red\", \"more\": 1}\n```";
        assert_eq!(values(&fields, fenced).unwrap(), [json!("red"), json!(2), Value::Null]);
        for (reply, problem) in [
            (r#"{"colour": "green", "count": 1, "tags": []}"#, "colour must be"),
            (r#"{"colour": "red", "count": 1.5, "tags": []}"#, "count must be"),
            (r#"{"colour": "red", "count": "1", "tags": []}"#, "count must be"),
            (r#"{"colour": "red", "count": 1, "tags": [1]}"#, "tags must be"),
            (r#"{"colour": "red", "count": 1}"#, "has no tags"),
            (r#"} {"colour": "red""#, "not a JSON object"),
        ] {
            assert!(values(&fields, reply).unwrap_err().contains(problem), "{reply}");
        }
    }
}
