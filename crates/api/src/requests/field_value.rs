//! A catalogue's values as JSON.

use alsike_engine::catalog::Value;
use serde::Serialize;

/// Serialises a field's value as replies show it.
pub struct FieldValue<'a>(pub Value<'a>);

impl Serialize for FieldValue<'_> {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Value::Null => out.serialize_none(),
            &Value::Number(number) if number == number as i64 as f64 => out.serialize_i64(number as i64),
            Value::Number(number) => number.serialize(out),
            Value::Boolean(flag) => flag.serialize(out),
            Value::Date(time) => alsike_tables::time::format(*time).serialize(out),
            Value::Text(text) => text.serialize(out),
            Value::List(members) => members.serialize(out),
        }
    }
}
