//! The fields of items, by column.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::ids::Ids;
use crate::sparse::CsrIndices;
use crate::time::Millis;

/// The name under which filters see the id.
pub const ID_FIELD: &str = "item_id";

/// The field that hides an item when it is false.
pub const AVAILABLE_FIELD: &str = "available";

/// The code of a missing text.
pub const NO_TEXT: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FieldType {
    Number,
    Boolean,
    Date,
    Text,
    List,
}

impl std::fmt::Display for FieldType {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(match self {
            Self::Number => "a number",
            Self::Boolean => "true or false",
            Self::Date => "a date",
            Self::Text => "text",
            Self::List => "a list of text",
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Number(f64),
    Boolean(bool),
    Date(Millis),
    Text(&'a str),
    List(Vec<&'a str>),
}

#[derive(Debug)]
pub enum Column {
    /// Numbers, booleans as 0 and 1, or dates in milliseconds. NaN is a missing value.
    Numeric {
        kind: FieldType,
        values: Vec<f64>,
    },
    Text {
        words: Arc<Ids>,
        codes: Vec<u32>,
    },
    /// An empty list is a missing value. Members keep the order they came in.
    List {
        words: Arc<Ids>,
        members: CsrIndices,
    },
}

/// Words that are shared with another column are copied only if this one is new.
fn code_of(words: &mut Arc<Ids>, word: &str) -> u32 {
    match Arc::get_mut(words) {
        Some(words) => words.intern(word),
        None => words.find(word).unwrap_or_else(|| Arc::make_mut(words).intern(word)),
    }
}

/// Renumbers `codes` to leave out the words that none of them names. That rehashes every word, so it waits until the
/// unused ones take an eighth of the dictionary.
fn drop_unused_words(words: &mut Arc<Ids>, codes: &mut [u32]) {
    const WORD_OVERHEAD_BYTES: usize = 16;
    let mut is_used = vec![false; words.len()];
    codes.iter().filter(|&&code| code != NO_TEXT).for_each(|&code| is_used[code as usize] = true);
    let sizes = || words.iter().map(|word| word.len() + WORD_OVERHEAD_BYTES);
    let unused: usize = sizes().zip(&is_used).filter(|&(_, &is_used)| !is_used).map(|(size, _)| size).sum();
    if unused <= sizes().sum::<usize>() / 8 {
        return;
    }
    let mut kept = Ids::default();
    let renumber = |(word, is_used)| if is_used { kept.intern(word) } else { NO_TEXT };
    let new_codes: Vec<u32> = words.iter().zip(is_used).map(renumber).collect();
    codes.iter_mut().filter(|code| **code != NO_TEXT).for_each(|code| *code = new_codes[*code as usize]);
    *words = Arc::new(kept);
}

impl Column {
    pub fn new(kind: FieldType) -> Self {
        match kind {
            FieldType::Text => Self::Text { words: Arc::default(), codes: Vec::new() },
            FieldType::List => Self::List { words: Arc::default(), members: CsrIndices::default() },
            _ => Self::Numeric { kind, values: Vec::new() },
        }
    }

    pub fn kind(&self) -> FieldType {
        match self {
            Self::Numeric { kind, .. } => *kind,
            Self::Text { .. } => FieldType::Text,
            Self::List { .. } => FieldType::List,
        }
    }

    /// A value of another type than the column's is stored as missing.
    pub fn push(&mut self, value: &Value) {
        match (self, value) {
            (Self::Numeric { values, .. }, &Value::Number(number)) => values.push(number),
            (Self::Numeric { values, .. }, &Value::Boolean(flag)) => values.push(flag.into()),
            (Self::Numeric { values, .. }, &Value::Date(time)) => values.push(time as f64),
            (Self::Numeric { values, .. }, _) => values.push(f64::NAN),
            (Self::Text { words, codes }, Value::Text(text)) => codes.push(code_of(words, text)),
            (Self::Text { codes, .. }, _) => codes.push(NO_TEXT),
            (Self::List { words, members }, Value::List(list)) => {
                members.push_row(list.iter().map(|member| code_of(words, member)))
            }
            (Self::List { members, .. }, _) => members.push_row([]),
        }
    }

    /// A copy with the first `kept` rows, and then missing values up to `rows`.
    pub fn resized(&self, kept: usize, rows: usize) -> Self {
        let mut column = match self {
            Self::Numeric { kind, values } => Self::Numeric { kind: *kind, values: values[..kept].to_vec() },
            Self::Text { words, codes } => Self::Text { words: words.clone(), codes: codes[..kept].to_vec() },
            Self::List { words, members: CsrIndices { offsets, columns } } => {
                let members =
                    CsrIndices { offsets: offsets[..=kept].to_vec(), columns: columns[..offsets[kept]].to_vec() };
                Self::List { words: words.clone(), members }
            }
        };
        (kept..rows).for_each(|_| column.push(&Value::Null));
        column
    }

    /// A copy with other values in some rows, of which none is named twice.
    pub fn with_changes(&self, changes: &[(usize, Value)]) -> Self {
        let mut new = match self {
            Self::Numeric { kind, .. } => Self::new(*kind),
            Self::Text { words, .. } => Self::Text { words: words.clone(), codes: Vec::new() },
            Self::List { words, .. } => Self::List { words: words.clone(), members: CsrIndices::default() },
        };
        changes.iter().for_each(|(_, value)| new.push(value));
        fn patched<T: Copy>(old: &[T], changes: &[(usize, Value)], new: &[T]) -> Vec<T> {
            let mut all = old.to_vec();
            changes.iter().zip(new).for_each(|(&(row, _), &value)| all[row] = value);
            all
        }
        match (self, &mut new) {
            (Self::Numeric { values: old, .. }, Self::Numeric { values, .. }) => {
                *values = patched(old, changes, values)
            }
            (Self::Text { codes: old, .. }, Self::Text { codes, .. }) => *codes = patched(old, changes, codes),
            (Self::List { members: old, .. }, Self::List { members, .. }) => {
                let changed = std::mem::take(members);
                let places = patched(&vec![usize::MAX; old.rows()], changes, &Vec::from_iter(0..changes.len()));
                for (row, place) in places.into_iter().enumerate() {
                    members
                        .push_row(if place == usize::MAX { old.row(row) } else { changed.row(place) }.iter().copied());
                }
            }
            _ => unreachable!("the copy has the same type"),
        }
        match &mut new {
            Self::Numeric { .. } => {}
            Self::Text { words, codes } => drop_unused_words(words, codes),
            Self::List { words, members } => drop_unused_words(words, &mut members.columns),
        }
        new
    }

    pub fn get(&self, row: usize) -> Value<'_> {
        match self {
            Self::Numeric { values, .. } if values[row].is_nan() => Value::Null,
            Self::Numeric { kind: FieldType::Boolean, values } => Value::Boolean(values[row] != 0.0),
            Self::Numeric { kind: FieldType::Date, values } => Value::Date(values[row] as Millis),
            Self::Numeric { values, .. } => Value::Number(values[row]),
            Self::Text { codes, .. } if codes[row] == NO_TEXT => Value::Null,
            Self::Text { words, codes } => Value::Text(words.get(codes[row])),
            Self::List { members, .. } if members.row(row).is_empty() => Value::Null,
            Self::List { words, members } => {
                Value::List(members.row(row).iter().map(|&code| words.get(code)).collect())
            }
        }
    }

    /// A key for each value of a row: none if it is missing, and several for a list.
    pub(crate) fn keys(&self, row: usize) -> impl Iterator<Item = u64> {
        let (number, codes): (_, &[u32]) = match self {
            Self::Numeric { values, .. } => (Some(values[row] + 0.0).filter(|value| !value.is_nan()), &[]),
            Self::Text { codes, .. } => (None, &codes[row..=row]),
            Self::List { members, .. } => (None, members.row(row)),
        };
        let codes = codes.iter().filter(|&&code| code != NO_TEXT).map(|&code| code.into());
        number.map(f64::to_bits).into_iter().chain(codes)
    }
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    pub column: Arc<Column>,
}

#[derive(Debug, thiserror::Error)]
#[error("there is no field `{name}`; {}", if known.is_empty() {
    "the model was trained without --catalog".into()
} else {
    format!("the fields are {}", known.join(", "))
})]
pub struct UnknownField {
    pub name: String,
    pub known: Vec<String>,
}

/// Finds a name as SQL would: as written, or else in any letter case.
pub fn find_field<'a>(names: impl Iterator<Item = &'a str> + Clone, name: &str) -> Result<usize, UnknownField> {
    (names.clone().position(|known| known == name))
        .or_else(|| names.clone().position(|known| known.to_lowercase() == name.to_lowercase()))
        .ok_or_else(|| UnknownField { name: name.into(), known: names.map(String::from).collect() })
}

/// The first rows are the model's items, in its order. Those that cannot be ranked may follow.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    pub ids: Arc<Ids>,
    pub fields: Vec<Field>,
}

impl Catalog {
    pub fn field(&self, name: &str) -> Result<&Field, UnknownField> {
        Ok(&self.fields[find_field(self.fields.iter().map(|field| field.name.as_str()), name)?])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changed_text_is_freed_and_other_rows_keep_theirs() {
        for kind in [FieldType::Text, FieldType::List] {
            let value = |text| if kind == FieldType::Text { Value::Text(text) } else { Value::List(vec![text, "b"]) };
            let editions = Vec::from_iter((0..100).map(|edition| format!("edition {edition}")));
            let mut column = Column::new(kind);
            [value("a"), Value::Null, value("c")].iter().for_each(|value| column.push(value));
            for edition in &editions {
                column = column.with_changes(&[(0, value(edition))]);
                assert_eq!([0, 1, 2].map(|row| column.get(row)), [value(edition), Value::Null, value("c")]);
            }
            let (Column::Text { words, .. } | Column::List { words, .. }) = &column else { unreachable!() };
            assert!(words.len() <= 3, "{words:?}");
        }
    }
}
