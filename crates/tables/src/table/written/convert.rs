//! Cells as another format has to have them.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::Float32Type;
use arrow_array::{Array, ArrayRef, Float64Array, ListArray, StringArray};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_json::writer::{EncoderOptions, make_encoder};
use arrow_schema::{ArrowError, DataType, Field};

use super::column_type::{is_missing, marked, quantity};
use super::{ColumnType, Spelling, Written};
use crate::table::numbers::Marks;
use crate::table::sink::{Format, RAW_JSON};
use crate::table::spreadsheet::{inert, inert_cells, restored};

type Converted = Result<ArrayRef, ArrowError>;

impl Written {
    pub fn convert(&self, column: &ColumnType, format: Format) -> Result<(Field, ArrayRef), ArrowError> {
        let (array, data_type) = (&self.array, column.data_type());
        let array = match (&self.spelling, format) {
            (Spelling::Json, Format::JsonLines) => {
                return Ok((marked(Field::new(&column.name, DataType::Utf8, true), RAW_JSON), array.clone()));
            }
            (Spelling::Native(_), Format::Parquet) if data_type == DataType::Utf8 => as_text(array)?,
            (Spelling::Native(_), Format::Parquet) => strictly(array, &data_type)?,
            (Spelling::Native(_), Format::JsonLines) => simplified(array)?,
            (Spelling::Native(_), Format::Csv) => for_csv(array)?,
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

fn strictly(array: &dyn Array, data_type: &DataType) -> Converted {
    cast_with_options(array, data_type, &CastOptions { safe: false, ..CastOptions::default() })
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
    let cells =
        || text.as_string::<i32>().iter().map(|cell| cell.map(str::trim_ascii).filter(|cell| !is_missing(cell)));
    let array: ArrayRef = match data_type {
        DataType::Utf8 => return Ok(text),
        DataType::Float64 => {
            Arc::new(Float64Array::from_iter(cells().map(|cell| quantity(cell?, marks).or(cell?.parse().ok()))))
        }
        DataType::List(member) if member.data_type().is_floating() => {
            let vector = |cell: Option<&str>| Some(serde_json::from_str::<Vec<f32>>(cell?).ok()?.into_iter().map(Some));
            Arc::new(ListArray::from_iter_primitive::<Float32Type, _, _>(cells().map(vector)))
        }
        DataType::List(_) => {
            let mut lists = ListBuilder::new(StringBuilder::new());
            lists.extend(cells().map(|cell| serde_json::from_str::<Vec<Option<String>>>(cell?).ok()));
            Arc::new(lists.finish())
        }
        _ => Arc::new(StringArray::from_iter(cells())),
    };
    strictly(&array, data_type)
}

/// One type for strings, and times in UTC, since no table of time zones is built in.
fn simplified(array: &ArrayRef) -> Converted {
    match array.data_type() {
        DataType::Dictionary(_, values) => simplified(&strictly(array, values)?),
        DataType::LargeUtf8 | DataType::Utf8View => strictly(array, &DataType::Utf8),
        DataType::Timestamp(unit, Some(_)) => strictly(array, &DataType::Timestamp(*unit, Some("+00:00".into()))),
        _ => Ok(array.clone()),
    }
}

fn as_text(array: &ArrayRef) -> Converted {
    let array = simplified(array)?;
    if !array.data_type().is_nested() {
        return strictly(&array, &DataType::Utf8);
    }
    let field = Arc::new(Field::new("", array.data_type().clone(), true));
    let options = EncoderOptions::default().with_explicit_nulls(true);
    let mut encoder = make_encoder(&field, &array, &options)?;
    let json = |row| {
        let mut text = Vec::new();
        (!encoder.is_null(row)).then(|| encoder.encode(row, &mut text))?;
        String::from_utf8(text).ok()
    };
    Ok(Arc::new(StringArray::from_iter((0..array.len()).map(json))))
}

fn for_csv(array: &ArrayRef) -> Converted {
    let array = simplified(array)?;
    if array.data_type().is_nested() { as_text(&array) } else { Ok(inert_cells(array)) }
}
