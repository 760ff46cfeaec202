//! Ids and catalogue fields as Arrow arrays, and back.

use std::sync::Arc;

use alsike_engine::catalog::{Column, FieldType, Value};
use alsike_engine::ids::{Ids, plain_integer};
use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type, TimestampMillisecondType};
use arrow_array::{Array, ArrayRef, BooleanArray, Float64Array, Int64Array, StringArray, TimestampMillisecondArray};
use arrow_schema::{DataType, TimeUnit};

pub(crate) fn are_integers<'a>(mut ids: impl Iterator<Item = &'a str>) -> bool {
    ids.all(|id| plain_integer(id).is_some())
}

pub(crate) fn id_array<'a>(ids: impl Iterator<Item = &'a str>, as_integers: bool) -> ArrayRef {
    match as_integers {
        true => Arc::new(Int64Array::from_iter_values(ids.filter_map(plain_integer))),
        false => Arc::new(StringArray::from_iter(ids.map(Some))),
    }
}

/// `None` unless the array is one of ids.
pub(crate) fn extend_ids(ids: &mut Ids, array: &ArrayRef) -> Option<()> {
    match array.as_primitive_opt::<Int64Type>() {
        Some(numbers) => numbers.values().iter().for_each(|&number| _ = ids.intern(itoa::Buffer::new().format(number))),
        None => array.as_string_opt::<i32>()?.iter().flatten().for_each(|id| _ = ids.intern(id)),
    }
    Some(())
}

pub(crate) fn field_array(column: &Column, rows: impl Iterator<Item = usize>) -> ArrayRef {
    let values = rows.map(|row| column.get(row));
    macro_rules! all {
        ($variant:ident) => {
            values.map(|value| if let Value::$variant(inner) = value { Some(inner) } else { None })
        };
    }
    match column.kind() {
        FieldType::Number => Arc::new(Float64Array::from_iter(all!(Number))),
        FieldType::Boolean => Arc::new(BooleanArray::from_iter(all!(Boolean))),
        FieldType::Date => Arc::new(TimestampMillisecondArray::from_iter(all!(Date)).with_timezone_utc()),
        FieldType::Text => Arc::new(StringArray::from_iter(all!(Text))),
        FieldType::List => {
            let mut lists = ListBuilder::new(StringBuilder::new());
            lists.extend(all!(List).map(|members| members.map(|members| members.into_iter().map(Some))));
            Arc::new(lists.finish())
        }
    }
}

/// The type of field that [`field_array`] stores as `stored`.
pub(crate) fn field_type(stored: &DataType) -> Option<FieldType> {
    match stored {
        DataType::Float64 => Some(FieldType::Number),
        DataType::Boolean => Some(FieldType::Boolean),
        DataType::Timestamp(TimeUnit::Millisecond, _) => Some(FieldType::Date),
        DataType::Utf8 => Some(FieldType::Text),
        DataType::List(member) if member.data_type() == &DataType::Utf8 => Some(FieldType::List),
        _ => None,
    }
}

/// The array's type is the one that [`field_type`] gave the column for.
pub(crate) fn extend_field(column: &mut Column, array: &ArrayRef) {
    for row in 0..array.len() {
        column.push(&match column.kind() {
            _ if array.is_null(row) => Value::Null,
            FieldType::Number => Value::Number(array.as_primitive::<Float64Type>().value(row)),
            FieldType::Boolean => Value::Boolean(array.as_boolean().value(row)),
            FieldType::Date => Value::Date(array.as_primitive::<TimestampMillisecondType>().value(row)),
            FieldType::Text => Value::Text(array.as_string::<i32>().value(row)),
            FieldType::List => {
                let offsets = array.as_list::<i32>().offsets();
                let members = array.as_list::<i32>().values().as_string::<i32>();
                Value::List((offsets[row]..offsets[row + 1]).map(|at| members.value(at as usize)).collect())
            }
        });
    }
}
