//! A model keeps ids as text. Here they get back the type of the column that they came in.

use std::borrow::Cow;
use std::sync::Arc;

use alsike_api::live::Served;
use alsike_engine::ids::{IdType, Ids, plain_integer};
use alsike_store::events::IdTypes;
use alsike_store::lists::Format;
use alsike_tables::table::Frame;
use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    Array, ArrayRef, DictionaryArray, FixedSizeBinaryArray, Int32Array, LargeStringArray, PrimitiveArray,
};
use arrow_array::{RecordBatch, StringArray, StringViewArray};
use arrow_schema::DataType;

pub const UUID_BYTES: i32 = 16;

/// Of an array of 64-bit integers or of text.
fn texts(ids: &ArrayRef) -> Option<Vec<Cow<'_, str>>> {
    match ids.data_type() {
        DataType::Int64 => ids.as_primitive::<Int64Type>().iter().map(|id| Some(id?.to_string().into())).collect(),
        DataType::Utf8 => ids.as_string::<i32>().iter().map(|id| Some(id?.into())).collect(),
        _ => ids.as_string_opt::<i64>()?.iter().map(|id| Some(id?.into())).collect(),
    }
}

/// `None` unless `convert` takes every id, and each is spelled as a number is.
fn numbers<T: ArrowPrimitiveType>(ids: &ArrayRef, convert: fn(i128) -> Option<T::Native>) -> Option<ArrayRef> {
    let parse = |id: &Cow<str>| id.parse::<i128>().ok().filter(|number| number.to_string() == *id);
    let values: Option<Vec<_>> = match ids.as_primitive_opt::<Int64Type>() {
        Some(integers) => integers.values().iter().map(|&id| convert(id.into())).collect(),
        None => texts(ids)?.iter().map(|id| convert(parse(id)?)).collect(),
    };
    Some(Arc::new(PrimitiveArray::<T>::new(values?.into(), None)))
}

fn uuid(id: &str) -> Option<[u8; UUID_BYTES as usize]> {
    let digits = Some(id.replace('-', "")).filter(|digits| digits.len() == 2 * UUID_BYTES as usize)?;
    Some(u128::from_str_radix(&digits, 16).ok()?.to_be_bytes())
}

fn dictionary(ids: &ArrayRef, values: &DataType) -> Option<ArrayRef> {
    let mut distinct = Ids::default();
    let keys = Int32Array::from_iter_values(texts(ids)?.iter().map(|id| distinct.intern(id) as i32));
    let distinct = text_array(distinct.iter());
    let wide = if values.is_numeric() { &DataType::Int64 } else { values };
    Some(Arc::new(DictionaryArray::new(keys, cast(&distinct, wide)?)))
}

pub fn as_dictionary(values: &ArrayRef) -> Option<ArrayRef> {
    dictionary(values, values.data_type())
}

pub fn text_array<'a>(ids: impl Iterator<Item = &'a str>) -> ArrayRef {
    Arc::new(StringArray::from_iter(ids.map(Some)))
}

/// `None` if some id does not fit the type, as that of an unknown user may not.
fn cast(ids: &ArrayRef, wanted: &DataType) -> Option<ArrayRef> {
    match wanted {
        _ if wanted == ids.data_type() => Some(ids.clone()),
        DataType::Int8 => numbers::<Int8Type>(ids, |id| id.try_into().ok()),
        DataType::Int16 => numbers::<Int16Type>(ids, |id| id.try_into().ok()),
        DataType::Int32 => numbers::<Int32Type>(ids, |id| id.try_into().ok()),
        DataType::Int64 => numbers::<Int64Type>(ids, |id| id.try_into().ok()),
        DataType::UInt8 => numbers::<UInt8Type>(ids, |id| id.try_into().ok()),
        DataType::UInt16 => numbers::<UInt16Type>(ids, |id| id.try_into().ok()),
        DataType::UInt32 => numbers::<UInt32Type>(ids, |id| id.try_into().ok()),
        DataType::UInt64 => numbers::<UInt64Type>(ids, |id| id.try_into().ok()),
        DataType::Float32 => numbers::<Float32Type>(ids, |id| (id as f32 as i128 == id).then_some(id as f32)),
        DataType::Float64 => numbers::<Float64Type>(ids, |id| (id as f64 as i128 == id).then_some(id as f64)),
        DataType::Utf8 => Some(Arc::new(StringArray::from_iter_values(texts(ids)?))),
        DataType::LargeUtf8 => Some(Arc::new(LargeStringArray::from_iter_values(texts(ids)?))),
        DataType::Utf8View => Some(Arc::new(StringViewArray::from_iter_values(texts(ids)?))),
        DataType::Decimal128(digits, 0) => {
            let whole = numbers::<Decimal128Type>(ids, Some)?.as_primitive::<Decimal128Type>().clone();
            whole.validate_decimal_precision(*digits).ok()?;
            Some(Arc::new(whole.with_data_type(wanted.clone())))
        }
        DataType::FixedSizeBinary(UUID_BYTES) => {
            let uuids = texts(ids)?.iter().map(|id| uuid(id)).collect::<Option<Vec<_>>>()?;
            Some(Arc::new(FixedSizeBinaryArray::new(UUID_BYTES, uuids.concat().into(), None)))
        }
        DataType::Dictionary(_, values) => dictionary(ids, values),
        _ => None,
    }
}

/// The types of a model's id columns, each with a second choice.
#[derive(Clone)]
pub struct IdColumns {
    users: [DataType; 2],
    items: [DataType; 2],
}

impl IdColumns {
    pub fn of(served: &Served) -> Self {
        let record = &served.manifest.record;
        let model = served.recommender.model();
        let choices = |name: Option<&String>, is_numeric: bool| {
            let usual = if is_numeric { DataType::Int64 } else { DataType::Utf8 };
            [name.and_then(|name| name.parse().ok()).unwrap_or(usual.clone()), usual]
        };
        let (users, items) = record.data.id_types.as_ref().map(|IdTypes { user, item }| (user, item)).unzip();
        Self {
            users: choices(users, Format::Parquet.holds_as_numbers(model.users.iter())),
            items: choices(items, record.item_id_type == IdType::Number && model.items.iter().all(is_integer)),
        }
    }

    /// The `batches` as a frame. They are at least one, and their ids are integers or text.
    pub fn restore(&self, mut batches: Vec<RecordBatch>) -> Result<Frame> {
        for (name, choices) in [("user_id", &self.users), ("item_id", &self.items)] {
            let Some((at, field)) = batches[0].schema_ref().fields().find(name) else { continue };
            if *field.data_type() == choices[0] {
                continue;
            }
            let all_as =
                |wanted| batches.iter().map(|batch| cast(batch.column(at), wanted)).collect::<Option<Vec<_>>>();
            let Some(columns) = choices.iter().find_map(all_as) else { continue };
            let mut fields = batches[0].schema_ref().fields().to_vec();
            let mut field = field.as_ref().clone().with_data_type(columns[0].data_type().clone());
            if *field.data_type() == DataType::FixedSizeBinary(UUID_BYTES) {
                field.metadata_mut().insert("ARROW:extension:name", "arrow.uuid");
            }
            fields[at] = Arc::new(field);
            let schema = Arc::new(arrow_schema::Schema::new(fields));
            for (batch, column) in batches.iter_mut().zip(columns) {
                let mut arrays = batch.columns().to_vec();
                arrays[at] = column;
                *batch = RecordBatch::try_new(schema.clone(), arrays)?;
            }
        }
        Ok(Frame { schema: batches[0].schema(), batches })
    }
}

fn is_integer(id: &str) -> bool {
    plain_integer(id).is_some()
}
