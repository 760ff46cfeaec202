//! From cached answers to the cells of a table.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use alsike_tables::durable::PendingFile;
use alsike_tables::error::Context;
use arrow_array::builder::{Float32Builder, ListBuilder, StringBuilder};
use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int64Array, StringArray};
use serde_json::Value;

use crate::cache::Key;
use crate::error::Error;
use crate::input::text_of;
use crate::schema::{ValueType, without_reasoning};
use crate::spec::{ColumnKind, Spec};
use crate::{images, vector};

/// The text of each field that a column may read. It is `None` where an earlier column failed.
pub(super) type Texts = HashMap<String, Vec<Option<String>>>;

/// What one column has for one row.
#[derive(Clone)]
pub(super) enum Answer {
    Blank,
    Failed(String),
    Vector(Vec<f32>),
    /// One for each of the spec's outputs.
    Values(Vec<Value>),
}

impl Answer {
    pub fn decode(spec: &Spec, answer: &[u8]) -> Self {
        let plain_reply = || serde_json::from_slice::<[String; 1]>(answer).ok().filter(|_| spec.fields.is_empty());
        match spec.kind() {
            ColumnKind::Embedding => Self::Vector(vector::from_bytes(answer)),
            // The cache may hold a reply with its reasoning, which is paid for and so not asked for again.
            _ if let Some([reply]) = plain_reply() => match without_reasoning(&reply) {
                "" => Self::Failed("the cached reply is all reasoning; raise max_tokens".into()),
                text => Self::Values(vec![text.into()]),
            },
            _ => serde_json::from_slice(answer).map_or_else(|cause| Self::Failed(cause.to_string()), Self::Values),
        }
    }

    /// Saves the picture unless it is there. The cell is its path, from the output's folder if it lies within that.
    pub fn save_picture(spec: &Spec, picture: &[u8], output_folder: &Path) -> Result<Self, Error> {
        let name = format!("{}.{}", Key::of(&[picture]), images::extension(picture));
        let folder = spec.folder.as_deref().unwrap_or(output_folder);
        let path = folder.join(name);
        if !path.is_file() {
            std::fs::create_dir_all(folder).doing("write", &path).map_err(|it| spec.error(it))?;
            PendingFile::create(&path).and_then(|file| file.commit_with(picture)).map_err(|it| spec.error(it))?;
        }
        Ok(Self::Values(vec![path.strip_prefix(output_folder).unwrap_or(&path).to_string_lossy().into()]))
    }

    fn value(&self, output: usize) -> &Value {
        if let Self::Values(values) = self { values.get(output) } else { None }.unwrap_or(&Value::Null)
    }
}

/// The cells as later columns read them.
pub(super) fn texts(spec: &Spec, cells: &[Answer]) -> Texts {
    let text = |cell: &Answer, output| (!matches!(cell, Answer::Failed(_))).then(|| text_of(cell.value(output)));
    let column = |(output, name)| (name, cells.iter().map(|cell| text(cell, output)).collect());
    spec.outputs().into_iter().enumerate().map(column).collect()
}

pub(super) fn arrays(spec: &Spec, cells: &[Answer]) -> Vec<(String, ArrayRef)> {
    if spec.kind() == ColumnKind::Embedding {
        return vec![(spec.name.clone(), vectors(cells))];
    }
    let array = |(output, name): (usize, String)| {
        let values = cells.iter().map(|cell| cell.value(output));
        let array: ArrayRef = match spec.fields.get(&name).map_or(ValueType::Text, |field| field.stored_as()) {
            ValueType::Text => Arc::new(StringArray::from_iter(values.map(Value::as_str))),
            ValueType::Number => Arc::new(Float64Array::from_iter(values.map(Value::as_f64))),
            ValueType::Integer => Arc::new(Int64Array::from_iter(values.map(Value::as_i64))),
            ValueType::Boolean => Arc::new(BooleanArray::from_iter(values.map(Value::as_bool))),
            ValueType::List => {
                let mut lists = ListBuilder::new(StringBuilder::new());
                lists.extend(values.map(|list| Some(list.as_array()?.iter().map(Value::as_str))));
                Arc::new(lists.finish())
            }
        };
        (name, array)
    };
    spec.outputs().into_iter().enumerate().map(array).collect()
}

fn vectors(cells: &[Answer]) -> ArrayRef {
    let mut lists = ListBuilder::new(Float32Builder::new());
    for cell in cells {
        if let Answer::Vector(vector) = cell {
            lists.values().append_slice(vector);
        }
        lists.append(matches!(cell, Answer::Vector(_)));
    }
    Arc::new(lists.finish())
}
