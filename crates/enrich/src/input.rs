//! From a row's cells to what a model is given. Batch runs and the encoder both come through here.

use std::borrow::Cow;

use serde_json::Value;

use crate::error::Error;
use crate::spec::{ColumnKind, Spec};
use crate::template::Template;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct RowInput {
    pub text: Option<String>,
    /// Where the image is.
    pub image: Option<String>,
    pub is_cut: bool,
}

pub(crate) struct InputFormat {
    /// Without a template, the text fields go one to a line.
    template: Option<Template>,
    text_fields: Vec<String>,
    image_field: Option<String>,
    max_bytes: usize,
    /// A prompt's instructions must survive a long field, so in a prompt each field is cut by itself.
    cuts_fields: bool,
}

/// A cell as text: trimmed, and a list as its members with commas between.
pub(crate) fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.trim().into(),
        Value::Array(members) => {
            members.iter().map(text_of).filter(|text| !text.is_empty()).collect::<Vec<_>>().join(", ")
        }
        other => other.to_string(),
    }
}

/// Tables hand over lists as JSON, and databases export a missing value as a word.
fn cleaned(cell: &str) -> Cow<'_, str> {
    match cell.trim() {
        "\\N" | "NULL" => "".into(),
        cell if cell.starts_with('[') => serde_json::from_str(cell).map_or(cell.into(), |list| text_of(&list).into()),
        cell => cell.into(),
    }
}

impl InputFormat {
    pub fn new(spec: &Spec) -> Result<Self, Error> {
        let template = spec.prompt.as_ref().or(spec.template.as_ref()).map(|text| Template::parse(text));
        let text_fields = template.as_ref().map_or(spec.text.clone(), |it| it.fields().cloned().collect());
        if text_fields.is_empty() && spec.image.is_none() {
            return Err(spec.error("it names no field of the table; write one in braces, as in {title}"));
        }
        let max_bytes = spec.max_text_bytes.unwrap_or(usize::MAX);
        let cuts_fields = spec.kind() != ColumnKind::Embedding;
        Ok(Self { template, text_fields, image_field: spec.image.clone(), max_bytes, cuts_fields })
    }

    pub fn fields(&self) -> Vec<String> {
        let mut fields = Vec::new();
        for field in self.text_fields.iter().chain(&self.image_field) {
            if !fields.contains(field) {
                fields.push(field.clone());
            }
        }
        fields
    }

    pub fn cut<'a>(&self, text: &'a str) -> &'a str {
        &text[..text.floor_char_boundary(self.max_bytes)]
    }

    /// `None` when every cell that it reads is blank.
    pub fn apply<'a>(&self, cell: impl Fn(&str) -> &'a str) -> Option<RowInput> {
        let values: Vec<_> = self.text_fields.iter().map(|field| cleaned(cell(field))).collect();
        let image = self.image_field.as_ref().map(|field| cleaned(cell(field))).filter(|it| !it.is_empty());
        let has_text = values.iter().any(|value| !value.is_empty());
        let mut is_cut = values.iter().any(|value| value.len() > self.max_bytes);
        let values = values.iter().map(|value| if self.cuts_fields { self.cut(value) } else { value });
        let mut text = match &self.template {
            _ if !has_text && image.is_none() => return None,
            Some(template) if has_text || self.cuts_fields => template.fill(values),
            _ => values.filter(|value| !value.is_empty()).collect::<Vec<_>>().join("\n"),
        };
        if !self.cuts_fields {
            is_cut |= text.len() > self.max_bytes;
            text.truncate(self.cut(&text).len());
        }
        Some(RowInput { text: Some(text).filter(|text| !text.is_empty()), image: image.map(Cow::into_owned), is_cut })
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    fn format(settings: &str) -> InputFormat {
        InputFormat::new(&toml::from_str(settings).unwrap()).unwrap()
    }

    #[test]
    fn blank_cells_are_left_out_and_lists_are_spelled_out() {
        let text = |a: &'static str, b: &'static str| {
            format("text = ['a', 'b']").apply(|field| if field == "a" { a } else { b }).and_then(|input| input.text)
        };
        assert_eq!(text(" mug ", r#"["red", 2]"#).unwrap(), "mug\nred, 2");
        assert_eq!(text("NULL", "[sale] mug").unwrap(), "[sale] mug");
        assert_eq!(text("\u{a0}", "[]"), None);
    }

    #[test]
    fn a_cut_keeps_the_longest_whole_start_and_a_prompts_instructions() {
        let mut rng = SmallRng::seed_from_u64(1);
        for _ in 0..300 {
            let limit = rng.random_range(4..40);
            let cell: String =
                (0..rng.random_range(1..20)).map(|_| *['a', 'é', '茶', '🍵'].choose(&mut rng).unwrap()).collect();
            let apply = |input: &str| format(&format!("{input}\nmax_text_bytes = {limit}")).apply(|_| &cell).unwrap();
            let RowInput { text: Some(kept), is_cut, .. } = apply("text = 'a'") else { panic!("no text") };
            assert!(cell.starts_with(&kept) && kept.len() <= limit && is_cut == (cell.len() > limit));
            assert!(cell[kept.len()..].chars().next().is_none_or(|next| kept.len() + next.len_utf8() > limit));
            assert_eq!(apply("prompt = '{a} Name it.'").text.unwrap(), format!("{kept} Name it."));
        }
    }
}
