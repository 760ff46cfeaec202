//! Cells as another format has to have them.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::Float32Type;
use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, ListArray, StringArray, TimestampMicrosecondArray,
};
use arrow_schema::{ArrowError, DataType, Field};
use serde_json::value::RawValue;

use super::column_type::marked;
use super::{ColumnType, Spelling, Written};
use crate::table::datum::{Datum, collect, texts};
use crate::table::extension_types::decoded;
use crate::table::missing::{Among, is_missing};
use crate::table::numbers::{Marks, quantity};
use crate::table::sink::{Format, RAW_JSON};
use crate::table::spreadsheet::{inert, inert_cells, restored};

type Converted = Result<ArrayRef, ArrowError>;

impl Written {
    pub fn convert(&self, column: &ColumnType, format: Format) -> Result<(Field, ArrayRef), ArrowError> {
        let array = &self.array;
        let data_type = column.data_type();
        let array = match (&self.spelling, format) {
            (Spelling::Json, Format::JsonLines) => {
                return Ok((marked(Field::new(&column.name, DataType::Utf8, true), RAW_JSON), array.clone()));
            }
            (Spelling::Native(_), Format::Parquet) => widened(array, &data_type)?,
            (Spelling::Native(field), Format::JsonLines) => decoded(field, array)?,
            (Spelling::Native(field), Format::Csv) => for_csv(decoded(field, array)?)?,
            (Spelling::Json, Format::Csv) => {
                mapped(array, |json| unquoted(json).map_or(json.into(), |it| inert(&it).into_owned().into()))
            }
            (Spelling::Json, _) => {
                typed(mapped(array, |json| unquoted(json).map_or(json.into(), Cow::from)), &data_type, Marks::POINT)?
            }
            (Spelling::Delimited(marks), Format::Csv) if data_type == DataType::Float64 => {
                mapped(array, |it| with_point(it, *marks))
            }
            (Spelling::Delimited(_), Format::Csv) => array.clone(),
            (Spelling::Delimited(marks), _) => {
                typed(mapped(array, |text| String::from_utf8_lossy(restored(text.as_bytes()))), &data_type, *marks)?
            }
        };
        let field = if format == Format::Parquet {
            column.field()
        } else {
            Field::new(&column.name, array.data_type().clone(), true)
        };
        Ok((field, array))
    }
}

/// For a column that has another type in another file.
fn widened(array: &ArrayRef, data_type: &DataType) -> Converted {
    match data_type {
        _ if array.data_type() == data_type => Ok(array.clone()),
        _ if array.logical_null_count() == array.len() => Ok(arrow_array::new_null_array(data_type, array.len())),
        DataType::Timestamp(_, zone) => {
            let micros: TimestampMicrosecondArray = collect(array, |datum| match datum {
                Datum::Time { since_1970, .. } => Ok(i64::try_from(since_1970.as_micros()).ok()),
                _ => Ok(None),
            })?;
            Ok(Arc::new(micros.with_timezone_opt(zone.clone())))
        }
        _ => typed(Arc::new(texts(array)?), data_type, Marks::POINT),
    }
}

fn mapped<'a>(array: &'a ArrayRef, change: impl Fn(&'a str) -> Cow<'a, str>) -> ArrayRef {
    Arc::new(StringArray::from_iter(array.as_string::<i32>().iter().map(|text| text.map(&change))))
}

fn unquoted(json: &str) -> Option<String> {
    json.starts_with('"').then(|| serde_json::from_str(json).ok())?
}

/// Beside commas as separators, `1,234` and `1.234` would no longer say what they did.
fn with_point(text: &str, marks: Marks) -> Cow<'_, str> {
    let number = quantity(text.trim_ascii(), marks).filter(|_| marks.decimal == Some(',') || text.contains(','));
    number.map_or(text.into(), |number| number.to_string().into())
}

/// `data_type` is one that every cell of `text` has been seen to fit.
fn typed(text: ArrayRef, data_type: &DataType, marks: Marks) -> Converted {
    let cells = || {
        text.as_string::<i32>()
            .iter()
            .map(|cell| cell.map(str::trim_ascii).filter(|cell| !is_missing(cell, Among::Values)))
    };
    let unfit = |cell: &str| ArrowError::CastError(format!("{cell} does not fit the type {data_type}"));
    Ok(match data_type {
        DataType::Utf8 => text,
        DataType::Boolean => Arc::new(BooleanArray::from_iter(cells().map(|cell| Some(cell? == "true")))),
        DataType::Int64 => {
            let integers =
                cells().map(|cell| cell.map(|cell| cell.parse::<i64>().map_err(|_| unfit(cell))).transpose());
            Arc::new(integers.collect::<Result<Int64Array, _>>()?)
        }
        DataType::Float64 => {
            Arc::new(Float64Array::from_iter(cells().map(|cell| quantity(cell?, marks).or(cell?.parse().ok()))))
        }
        DataType::List(member) if member.data_type().is_floating() => {
            let vector = |cell: Option<&str>| Some(serde_json::from_str::<Vec<f32>>(cell?).ok()?.into_iter().map(Some));
            Arc::new(ListArray::from_iter_primitive::<Float32Type, _, _>(cells().map(vector)))
        }
        DataType::List(_) => {
            let mut lists = ListBuilder::new(StringBuilder::new());
            let member = |json: &RawValue| {
                Some(json.get()).filter(|&json| json != "null").map(|json| unquoted(json).unwrap_or(json.into()))
            };
            let members = |cell| serde_json::from_str::<Vec<&RawValue>>(cell).ok();
            lists.extend(cells().map(|cell| Some(members(cell?)?.into_iter().map(member))));
            Arc::new(lists.finish())
        }
        _ => match cells().flatten().next() {
            Some(cell) => return Err(unfit(cell)),
            None => arrow_array::new_null_array(data_type, text.len()),
        },
    })
}

/// Numbers keep their type, so that a minus is not taken for a formula.
fn for_csv(array: ArrayRef) -> Converted {
    let data_type = if let DataType::Dictionary(_, values) = array.data_type() { values } else { array.data_type() };
    if data_type.is_primitive() { Ok(array) } else { Ok(inert_cells(Arc::new(texts(&array)?))) }
}
