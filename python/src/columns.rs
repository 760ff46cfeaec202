//! Columns to and from NumPy's buffers and Python's lists, for pandas without pyarrow and for scipy's matrices.

use std::sync::Arc;

use anyhow::{Result, bail};
use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, BooleanArray, Float64Array, Int64Array, LargeStringArray, ListArray};
use arrow_array::{PrimitiveArray, UInt64Array};
use arrow_schema::DataType;
use bytemuck::Pod;
use pyo3::IntoPyObjectExt;
use pyo3::buffer::{Element, PyBuffer};
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyString, PyTuple};
use serde_json::Value;

use crate::json::json;

/// NumPy's NaT.
const NO_TIME: i64 = i64::MIN;

fn from_buffer<T: ArrowPrimitiveType<Native: Element>>(data: &Bound<PyAny>) -> PyResult<PrimitiveArray<T>> {
    Ok(PrimitiveArray::new(PyBuffer::get(data)?.to_vec(data.py())?.into(), None))
}

fn text(value: &Value) -> Option<String> {
    (!value.is_null()).then(|| value.as_str().map_or_else(|| value.to_string(), String::from))
}

/// In the narrowest type that holds them all. Values of mixed types become text.
fn from_values(values: &[Value]) -> ArrayRef {
    let all = |fits: fn(&Value) -> bool| values.iter().all(|value| value.is_null() || fits(value));
    let is_vector = |value: &Value| value.as_array().is_some_and(|members| members.iter().all(Value::is_f64));
    if all(Value::is_string) {
        Arc::new(LargeStringArray::from_iter(values.iter().map(Value::as_str)))
    } else if all(Value::is_i64) {
        Arc::new(Int64Array::from_iter(values.iter().map(Value::as_i64)))
    } else if all(Value::is_u64) {
        Arc::new(UInt64Array::from_iter(values.iter().map(Value::as_u64)))
    } else if all(Value::is_number) {
        Arc::new(Float64Array::from_iter(values.iter().map(Value::as_f64)))
    } else if all(Value::is_boolean) {
        Arc::new(BooleanArray::from_iter(values.iter().map(Value::as_bool)))
    } else if all(is_vector) {
        let vectors = values.iter().map(|value| Some(value.as_array()?.iter().map(Value::as_f64)));
        Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(vectors))
    } else if all(Value::is_array) {
        let mut lists = ListBuilder::new(StringBuilder::new());
        lists.extend(values.iter().map(|value| Some(value.as_array()?.iter().map(text))));
        Arc::new(lists.finish())
    } else {
        Arc::new(LargeStringArray::from_iter(values.iter().map(text)))
    }
}

/// `data` is a NumPy array of the type that `kind` names, with times as integers. Of any other kind, it has objects.
pub fn to_arrow(kind: &str, data: &Bound<PyAny>) -> Result<ArrayRef> {
    let times = || {
        let millis = from_buffer::<TimestampMillisecondType>(data)?;
        PyResult::Ok(millis.unary_opt::<_, TimestampMillisecondType>(|time| (time != NO_TIME).then_some(time)))
    };
    Ok(match kind {
        "int8" => Arc::new(from_buffer::<Int8Type>(data)?),
        "int16" => Arc::new(from_buffer::<Int16Type>(data)?),
        "int32" => Arc::new(from_buffer::<Int32Type>(data)?),
        "int64" => Arc::new(from_buffer::<Int64Type>(data)?),
        "uint8" => Arc::new(from_buffer::<UInt8Type>(data)?),
        "uint16" => Arc::new(from_buffer::<UInt16Type>(data)?),
        "uint32" => Arc::new(from_buffer::<UInt32Type>(data)?),
        "uint64" => Arc::new(from_buffer::<UInt64Type>(data)?),
        "float32" => Arc::new(from_buffer(data).map(without_nan::<Float32Type>)?),
        "float64" => Arc::new(from_buffer(data).map(without_nan::<Float64Type>)?),
        "datetime64[ms]" => Arc::new(times()?),
        "datetime64[ms, UTC]" => Arc::new(times()?.with_timezone_utc()),
        _ => {
            let value = |cell: PyResult<Bound<PyAny>>| {
                let cell = cell?;
                PyResult::Ok(json("it", &cell).unwrap_or_else(|_| cell.to_string().into()))
            };
            let array = from_values(&data.try_iter()?.map(value).collect::<PyResult<Vec<_>>>()?);
            if kind == "category" { crate::ids::as_dictionary(&array).unwrap_or(array) } else { array }
        }
    })
}

fn without_nan<T: ArrowPrimitiveType<Native: Into<f64>>>(numbers: PrimitiveArray<T>) -> PrimitiveArray<T> {
    numbers.unary_opt(|number| (!number.into().is_nan()).then_some(number))
}

/// `missing` stands for a null.
fn buffer<'py, T>(py: Python<'py>, pieces: &[&ArrayRef], missing: T::Native) -> PyResult<Bound<'py, PyAny>>
where
    T: ArrowPrimitiveType<Native: Pod>,
{
    let width = size_of::<T::Native>();
    let fill = |mut bytes: &mut [u8]| {
        for piece in pieces.iter().map(|piece| piece.as_primitive::<T>()) {
            let own = bytes.split_off_mut(..width * piece.len()).expect("the buffer has room for every piece");
            own.copy_from_slice(bytemuck::cast_slice(piece.values()));
            for row in piece.nulls().into_iter().flat_map(|nulls| (0..nulls.len()).filter(|&row| nulls.is_null(row))) {
                own[row * width..][..width].copy_from_slice(bytemuck::bytes_of(&missing));
            }
        }
        Ok(())
    };
    Ok(PyByteArray::new_with(py, width * pieces.iter().map(|piece| piece.len()).sum::<usize>(), fill)?.into_any())
}

fn text_at(array: &dyn Array, row: usize) -> &str {
    match array.data_type() {
        DataType::LargeUtf8 => array.as_string::<i64>().value(row),
        DataType::Utf8View => array.as_string_view().value(row),
        _ => array.as_string::<i32>().value(row),
    }
}

/// A run of one text, such as a user's id, shares one object.
fn texts<'py>(py: Python<'py>, pieces: &[&ArrayRef]) -> Vec<Option<Bound<'py, PyString>>> {
    let mut previous: Option<(&str, Bound<PyString>)> = None;
    let mut objects = Vec::with_capacity(pieces.iter().map(|piece| piece.len()).sum());
    for piece in pieces {
        objects.extend((0..piece.len()).map(|row| {
            let text = piece.is_valid(row).then(|| text_at(piece.as_ref(), row))?;
            previous.take_if(|(known, _)| *known != text);
            Some(previous.get_or_insert_with(|| (text, PyString::new(py, text))).1.clone())
        }));
    }
    objects
}

fn object<'py>(py: Python<'py>, array: &dyn Array, row: usize) -> Result<Bound<'py, PyAny>> {
    let members = |members: ArrayRef| (0..members.len()).map(|at| object(py, &members, at)).collect::<Result<Vec<_>>>();
    Ok(match array.data_type() {
        _ if array.is_null(row) => py.None().into_bound(py),
        DataType::Boolean => array.as_boolean().value(row).into_bound_py_any(py)?,
        DataType::Int64 => array.as_primitive::<Int64Type>().value(row).into_bound_py_any(py)?,
        DataType::Float64 => array.as_primitive::<Float64Type>().value(row).into_bound_py_any(py)?,
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => text_at(array, row).into_bound_py_any(py)?,
        DataType::Decimal128(..) => {
            let digits = array.as_primitive::<Decimal128Type>().value_as_string(row);
            py.import("decimal")?.call_method1("Decimal", (digits,))?
        }
        DataType::FixedSizeBinary(crate::ids::UUID_BYTES) => {
            py.import("uuid")?.call_method1("UUID", (py.None(), array.as_fixed_size_binary().value(row)))?
        }
        DataType::List(member) if *member.data_type() == DataType::Float32 => {
            buffer::<Float32Type>(py, &[&array.as_list::<i32>().value(row)], f32::NAN)?
        }
        DataType::List(_) => members(array.as_list::<i32>().value(row))?.into_bound_py_any(py)?,
        DataType::Dictionary(key, _) if **key == DataType::Int32 => {
            let dictionary = array.as_dictionary::<Int32Type>();
            object(py, dictionary.values(), dictionary.keys().value(row) as usize)?
        }
        other => bail!("a column of the type {other} has no form but Arrow's"),
    })
}

/// The kind and the data of a column that is in `pieces`.
pub fn to_python<'py>(
    py: Python<'py>,
    data_type: &DataType,
    pieces: &[&ArrayRef],
) -> Result<(&'static str, Bound<'py, PyAny>)> {
    let objects = || {
        let cells = pieces.iter().flat_map(|piece| (0..piece.len()).map(|row| object(py, piece.as_ref(), row)));
        anyhow::Ok(cells.collect::<Result<Vec<_>>>()?.into_bound_py_any(py)?)
    };
    Ok(match data_type {
        DataType::Float32 => ("float32", buffer::<Float32Type>(py, pieces, f32::NAN)?),
        DataType::Float64 => ("float64", buffer::<Float64Type>(py, pieces, f64::NAN)?),
        DataType::Timestamp(arrow_schema::TimeUnit::Millisecond, Some(_)) => {
            ("datetime64[ms, UTC]", buffer::<TimestampMillisecondType>(py, pieces, NO_TIME)?)
        }
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => {
            ("text", PyTuple::new(py, texts(py, pieces))?.into_any())
        }
        DataType::Dictionary(..) => ("category", objects()?),
        DataType::List(member) if *member.data_type() == DataType::Float32 => ("vectors", objects()?),
        _ if pieces.iter().any(|piece| piece.null_count() > 0) => ("objects", objects()?),
        DataType::Int8 => ("int8", buffer::<Int8Type>(py, pieces, 0)?),
        DataType::Int16 => ("int16", buffer::<Int16Type>(py, pieces, 0)?),
        DataType::Int32 => ("int32", buffer::<Int32Type>(py, pieces, 0)?),
        DataType::Int64 => ("int64", buffer::<Int64Type>(py, pieces, 0)?),
        DataType::UInt8 => ("uint8", buffer::<UInt8Type>(py, pieces, 0)?),
        DataType::UInt16 => ("uint16", buffer::<UInt16Type>(py, pieces, 0)?),
        DataType::UInt32 => ("uint32", buffer::<UInt32Type>(py, pieces, 0)?),
        DataType::UInt64 => ("uint64", buffer::<UInt64Type>(py, pieces, 0)?),
        _ => ("objects", objects()?),
    })
}
