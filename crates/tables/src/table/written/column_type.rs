//! The narrowest type that holds every cell of a column, over all its files.

use alsike_engine::ids::{json_integer, plain_integer};
use arrow_array::cast::AsArray;
use arrow_schema::{DataType, Field, FieldRef, TimeUnit};

use super::{Spelling, UNTYPED, Written};
use crate::table::missing::{Among, is_missing};
use crate::table::numbers::{Marks, quantity};

pub struct ColumnType {
    pub name: String,
    /// `1.10` and `1.1` are two ids.
    is_id: bool,
    is_embedding: bool,
    so_far: DataType,
    /// Whether a float would round one of its integers.
    has_long_integer: bool,
    native: Option<FieldRef>,
    is_untyped: bool,
}

pub(super) fn list_of(member: DataType) -> DataType {
    DataType::new_list(member, true)
}

impl ColumnType {
    pub fn new(name: String, is_id: bool, is_embedding: bool) -> Self {
        Self {
            name,
            is_id,
            is_embedding,
            so_far: DataType::Null,
            has_long_integer: false,
            native: None,
            is_untyped: true,
        }
    }

    pub fn observe(&mut self, Written { spelling, array }: &Written) {
        self.is_untyped &= matches!(spelling, Spelling::Delimited(marks) if marks.decimal != Some(','));
        if let Spelling::Native(field) = spelling {
            return self.observe_field(field);
        }
        for text in array.as_string::<i32>().iter().flatten().map(str::trim_ascii) {
            if self.so_far == DataType::Utf8 {
                break;
            }
            self.has_long_integer |= plain_integer(text) != json_integer(text);
            self.widen(match spelling {
                _ if self.is_embedding && serde_json::from_str::<Vec<f32>>(text).is_ok() => list_of(DataType::Float32),
                Spelling::Delimited(marks) => self.of_delimited(text, *marks),
                _ => self.of_json(text),
            });
        }
    }

    pub fn observe_field(&mut self, field: &FieldRef) {
        self.native.get_or_insert_with(|| field.clone());
        self.widen(field.data_type().clone());
    }

    fn of_delimited(&self, text: &str, marks: Marks) -> DataType {
        match () {
            _ if json_integer(text).is_some() => DataType::Int64,
            _ if self.is_id => DataType::Utf8,
            _ if is_missing(text, Among::Values) => DataType::Null,
            _ if quantity(text, marks).is_some() => DataType::Float64,
            _ => DataType::Utf8,
        }
    }

    fn of_json(&self, text: &str) -> DataType {
        match text {
            "true" | "false" => DataType::Boolean,
            _ if plain_integer(text).is_some() => DataType::Int64,
            _ if !self.is_id && text.contains(['.', 'e', 'E']) && text.parse().is_ok_and(f64::is_finite) => {
                DataType::Float64
            }
            _ if text.starts_with('[') && serde_json::from_str::<Vec<String>>(text).is_ok() => list_of(DataType::Utf8),
            _ => DataType::Utf8,
        }
    }

    fn widen(&mut self, other: DataType) {
        let holds_floats = |list: &DataType| match list {
            DataType::List(it) | DataType::LargeList(it) | DataType::FixedSizeList(it, _) => {
                Some(it.data_type().is_floating())
            }
            _ => None,
        };
        self.so_far = match (&self.so_far, &other) {
            (same, _) if *same == other => return,
            (_, DataType::Null) => return,
            (DataType::Null, _) => other,
            (a, b) if a.is_integer() && b.is_integer() => DataType::Int64,
            (a, b) if a.is_numeric() && b.is_numeric() => DataType::Float64,
            (DataType::Timestamp(_, zone), DataType::Timestamp(..)) => {
                DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
            }
            (a, b) => match holds_floats(a).zip(holds_floats(b)) {
                Some((false, false)) => list_of(DataType::Utf8),
                Some(_) if [a, b].contains(&&list_of(DataType::Utf8)) => list_of(DataType::Utf8),
                Some(_) => list_of(DataType::Float32),
                None => DataType::Utf8,
            },
        };
    }

    pub(super) fn data_type(&self) -> DataType {
        match &self.so_far {
            DataType::Null if self.native.is_none() => DataType::Utf8,
            DataType::Float64 if self.has_long_integer => DataType::Utf8,
            other => other.clone(),
        }
    }

    pub fn field(&self) -> Field {
        let field = Field::new(&self.name, self.data_type(), true);
        match &self.native {
            Some(native) if native.data_type() == field.data_type() => field.with_metadata(native.metadata().clone()),
            None if self.is_untyped && *field.data_type() == DataType::Utf8 => marked(field, UNTYPED),
            _ => field,
        }
    }
}

pub(super) fn marked(field: Field, mark: &str) -> Field {
    field.with_metadata(std::collections::HashMap::from([(mark.to_owned(), "true".to_owned())]))
}
