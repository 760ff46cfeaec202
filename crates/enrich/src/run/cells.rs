//! From cached answers to the cells of a table.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use arrow_array::builder::{Float32Builder, ListBuilder, StringBuilder};
use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int64Array, StringArray};
use serde_json::Value;

use super::Texts;
use crate::cache::Key;
use crate::error::Error;
use crate::input::text_of;
use crate::schema::{Plain, without_reasoning};
use crate::spec::{Kind, Spec};
use crate::{images, vector, whole_file};

pub(super) enum Cell {
    Blank,
    Failed(String),
    Vector(Vec<f32>),
    /// One for each of the spec's outputs.
    Values(Vec<Value>),
}

impl Cell {
    pub fn of_answer(spec: &Spec, answer: &[u8]) -> Self {
        match spec.kind() {
            Kind::Embedding => Self::Vector(vector::from_bytes(answer)),
            // The cache may hold a reply with its reasoning, which is paid for and so not asked for again.
            _ if let Ok([reply]) = serde_json::from_slice::<[String; 1]>(answer)
                && spec.fields.is_empty() =>
            {
                match without_reasoning(&reply) {
                    "" => Self::Failed("the cached reply is all reasoning; raise max_tokens".into()),
                    text => Self::Values(vec![text.into()]),
                }
            }
            _ => serde_json::from_slice(answer).map_or_else(|cause| Self::Failed(cause.to_string()), Self::Values),
        }
    }

    /// Saves the picture unless it is there. The cell is its path, from the output's folder if it lies within that.
    pub fn of_picture(spec: &Spec, picture: &[u8], output_folder: &Path) -> Result<Self, Error> {
        let name = format!("{}.{}", Key::of(&[picture]), images::extension(picture));
        let path = spec.folder.as_deref().unwrap_or(output_folder).join(name);
        if !path.is_file() {
            let saved = whole_file::save(&path, |file| file.write_all(picture));
            saved.map_err(|cause| spec.error(format!("cannot write {}: {cause}", path.display())))?;
        }
        Ok(Self::Values(vec![path.strip_prefix(output_folder).unwrap_or(&path).to_string_lossy().into()]))
    }

    fn value(&self, output: usize) -> &Value {
        if let Self::Values(values) = self { values.get(output) } else { None }.unwrap_or(&Value::Null)
    }
}

/// The cells as later columns read them.
pub(super) fn texts(spec: &Spec, cells: &[Cell]) -> Texts {
    let text = |cell: &Cell, output| (!matches!(cell, Cell::Failed(_))).then(|| text_of(cell.value(output)));
    spec.outputs()
        .into_iter()
        .enumerate()
        .map(|(at, name)| (name, cells.iter().map(|it| text(it, at)).collect()))
        .collect()
}

pub(super) fn arrays(spec: &Spec, cells: &[Cell]) -> Vec<(String, ArrayRef)> {
    if spec.kind() == Kind::Embedding {
        return vec![(spec.name.clone(), vectors(cells))];
    }
    let array = |(output, name): (usize, String)| {
        let values = cells.iter().map(|cell| cell.value(output));
        let array: ArrayRef = match spec.fields.get(&name).map_or(Plain::Text, |field| field.stored_as()) {
            Plain::Text => Arc::new(StringArray::from_iter(values.map(Value::as_str))),
            Plain::Number => Arc::new(Float64Array::from_iter(values.map(Value::as_f64))),
            Plain::Integer => Arc::new(Int64Array::from_iter(values.map(Value::as_i64))),
            Plain::Boolean => Arc::new(BooleanArray::from_iter(values.map(Value::as_bool))),
            Plain::List => {
                let mut lists = ListBuilder::new(StringBuilder::new());
                lists.extend(values.map(|list| Some(list.as_array()?.iter().map(Value::as_str))));
                Arc::new(lists.finish())
            }
        };
        (name, array)
    };
    spec.outputs().into_iter().enumerate().map(array).collect()
}

fn vectors(cells: &[Cell]) -> ArrayRef {
    let mut lists = ListBuilder::new(Float32Builder::new());
    for cell in cells {
        if let Cell::Vector(vector) = cell {
            lists.values().append_slice(vector);
        }
        lists.append(matches!(cell, Cell::Vector(_)));
    }
    Arc::new(lists.finish())
}
