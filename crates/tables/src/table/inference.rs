//! Finds a field's type from its values, whether they come in a table or as JSON.

use alsike_engine::catalog::FieldType;
use serde_json::Value as Json;

use super::chunk::{Cell, Chunk};
use super::missing::{Among, is_missing};
use crate::time::{self, DateOrder, ParsedTime};

/// The types that every value so far fits, the preferred one first. Text is what remains.
pub struct TypeInference {
    candidates: Vec<FieldType>,
    date_order: Option<DateOrder>,
}

impl TypeInference {
    pub fn new(date_order: Option<DateOrder>) -> Self {
        Self { candidates: vec![FieldType::Boolean, FieldType::Date, FieldType::Number, FieldType::List], date_order }
    }

    pub fn field_type(&self) -> FieldType {
        self.candidates.first().copied().unwrap_or(FieldType::Text)
    }

    /// `cell` is of `column`, and not missing.
    pub fn observe_cell(&mut self, chunk: &Chunk, column: usize, cell: Cell) {
        let date_order = self.date_order;
        self.candidates.retain(|kind| match (kind, cell) {
            (FieldType::Boolean, _) => cell.boolean().is_some(),
            (FieldType::Date, Cell::Text(text)) => is_date(text, date_order) || time::unbounded(text).is_some(),
            (FieldType::Date, _) => matches!(cell, Cell::Time(_)),
            (FieldType::Number, _) => chunk.quantity(column, cell).is_some(),
            (FieldType::List, _) => bracketed_list(&cell.text()).is_some(),
            (FieldType::Text, _) => true,
        });
    }

    /// JSON has types of its own, so only a date is recognised in a string.
    pub fn observe_json(&mut self, json: &Json) {
        let date_order = self.date_order;
        self.candidates.retain(|kind| match kind {
            FieldType::Boolean => json.is_boolean(),
            FieldType::Date => json.as_str().is_some_and(|text| is_date(text, date_order)),
            FieldType::Number => json.is_number(),
            FieldType::List => json.is_array(),
            FieldType::Text => true,
        });
    }
}

fn is_date(text: &str, order: Option<DateOrder>) -> bool {
    match time::parse_date(text) {
        // Else it is more likely a version, such as `2.14.21`.
        Some(date @ ParsedTime::Dotted { .. }) => date.resolve(order).is_some(),
        date => date.is_some(),
    }
}

/// A list as JSON, PostgreSQL or Python writes it.
pub fn bracketed_list(text: &str) -> Option<Vec<String>> {
    let of_json = |value: Json| match value {
        Json::String(text) => Some(text),
        Json::Null => None,
        other => Some(other.to_string()),
    };
    match text.as_bytes() {
        [b'[', b'\'', .., b']'] => Some(quoted_members(&text[1..text.len() - 1], &['\'', '"'])),
        [b'[', .., b']'] => match serde_json::from_str::<Vec<_>>(text) {
            Ok(members) => Some(members.into_iter().filter_map(of_json).collect()),
            Err(_) => text.starts_with("[\"").then(|| quoted_members(&text[1..text.len() - 1], &['\'', '"'])),
        },
        // Not an object, of JSON or of Python.
        [b'{', .., b'}'] if !text.contains("\":") && !text.contains("':") => {
            Some(quoted_members(&text[1..text.len() - 1], &['"']))
        }
        _ => None,
    }
}

/// Members end at a comma or, as in NumPy's lists, at their closing quote. A backslash escapes.
fn quoted_members(text: &str, quotes: &[char]) -> Vec<String> {
    let mut members = Vec::new();
    let mut letters = text.chars();
    while let Some(first) = letters.find(|&letter| letter != ',' && !letter.is_whitespace()) {
        let (end, mut member) = if quotes.contains(&first) { (first, String::new()) } else { (',', first.into()) };
        while let Some(letter) = letters.next().filter(|&letter| letter != end) {
            member.extend(if letter == '\\' { letters.next() } else { Some(letter) });
        }
        members.extend((end != ',' || !is_missing(&member, Among::Values)).then_some(member));
    }
    members
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_come_as_json_postgresql_python_or_numpy() {
        for text in
            [r#"["Bob's", "a, b", null]"#, r#"{Bob's,"a, b",NULL}"#, r#"["Bob's", 'a, b', None]"#, r"['Bob\'s' 'a, b']"]
        {
            assert_eq!(bracketed_list(text).unwrap(), ["Bob's", "a, b"], "{text}");
        }
        for text in [r#"{"size": 3}"#, "{'size': 3}", "[new] hat [red]", "hat"] {
            assert_eq!(bracketed_list(text), None, "{text}");
        }
    }
}
