//! One value of an Arrow array of any type, and its spelling as text or JSON.

use std::borrow::Cow;
use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, StringArray, StructArray, downcast_dictionary_array};
use arrow_schema::{ArrowError, DataType, IntervalUnit, TimeUnit};
use jiff::SignedDuration;
use jiff::civil::Time;

use crate::time::{DAY, EPOCH};

pub(crate) type ArrowResult<T> = Result<T, ArrowError>;

pub(crate) enum Datum<'a> {
    Null,
    Boolean(bool),
    Integer(i64),
    Single(f32),
    Double(f64),
    /// A number that the other variants would round.
    Digits(String),
    Text(Cow<'a, str>),
    Bytes(&'a [u8]),
    /// Since 1970.
    Date(SignedDuration),
    Time {
        since_1970: SignedDuration,
        is_zoned: bool,
    },
    List(ArrayRef),
    Struct(&'a StructArray, usize),
    /// Keys and values.
    Map(StructArray),
}

fn duration(count: i64, unit: TimeUnit) -> SignedDuration {
    match unit {
        TimeUnit::Second => SignedDuration::from_secs(count),
        TimeUnit::Millisecond => SignedDuration::from_millis(count),
        TimeUnit::Microsecond => SignedDuration::from_micros(count),
        TimeUnit::Nanosecond => SignedDuration::from_nanos(count),
    }
}

impl<'a> Datum<'a> {
    pub fn at(array: &'a dyn Array, row: usize) -> ArrowResult<Self> {
        macro_rules! get {
            ($type:ty) => {
                array.as_primitive::<$type>().value(row)
            };
            ($unit:expr => $($variant:ident $type:ty),*) => {
                match $unit { $(TimeUnit::$variant => duration(get!($type).into(), *$unit)),* }
            };
        }
        Ok(match array.data_type() {
            _ if array.is_null(row) => Self::Null,
            DataType::Null => Self::Null,
            DataType::Boolean => Self::Boolean(array.as_boolean().value(row)),
            DataType::Int8 => Self::Integer(get!(Int8Type).into()),
            DataType::Int16 => Self::Integer(get!(Int16Type).into()),
            DataType::Int32 => Self::Integer(get!(Int32Type).into()),
            DataType::Int64 => Self::Integer(get!(Int64Type)),
            DataType::UInt8 => Self::Integer(get!(UInt8Type).into()),
            DataType::UInt16 => Self::Integer(get!(UInt16Type).into()),
            DataType::UInt32 => Self::Integer(get!(UInt32Type).into()),
            DataType::UInt64 => Self::Digits(get!(UInt64Type).to_string()),
            DataType::Float16 => Self::Single(get!(Float16Type).into()),
            DataType::Float32 => Self::Single(get!(Float32Type)),
            DataType::Float64 => Self::Double(get!(Float64Type)),
            DataType::Decimal32(..) => Self::Digits(array.as_primitive::<Decimal32Type>().value_as_string(row)),
            DataType::Decimal64(..) => Self::Digits(array.as_primitive::<Decimal64Type>().value_as_string(row)),
            DataType::Decimal128(..) => Self::Digits(array.as_primitive::<Decimal128Type>().value_as_string(row)),
            DataType::Decimal256(..) => Self::Digits(array.as_primitive::<Decimal256Type>().value_as_string(row)),
            DataType::Utf8 => Self::Text(array.as_string::<i32>().value(row).into()),
            DataType::LargeUtf8 => Self::Text(array.as_string::<i64>().value(row).into()),
            DataType::Utf8View => Self::Text(array.as_string_view().value(row).into()),
            DataType::Binary => Self::Bytes(array.as_binary::<i32>().value(row)),
            DataType::LargeBinary => Self::Bytes(array.as_binary::<i64>().value(row)),
            DataType::BinaryView => Self::Bytes(array.as_binary_view().value(row)),
            DataType::FixedSizeBinary(_) => Self::Text(hexadecimal(array.as_fixed_size_binary().value(row)).into()),
            DataType::Date32 => Self::Date(SignedDuration::from_millis(i64::from(get!(Date32Type)) * DAY)),
            DataType::Date64 => Self::Date(SignedDuration::from_millis(get!(Date64Type))),
            DataType::Timestamp(unit, zone) => Self::Time {
                since_1970: get!(unit => Second TimestampSecondType, Millisecond TimestampMillisecondType,
                    Microsecond TimestampMicrosecondType, Nanosecond TimestampNanosecondType),
                is_zoned: zone.is_some(),
            },
            DataType::Time32(unit) | DataType::Time64(unit) => {
                let since_midnight = get!(unit => Second Time32SecondType, Millisecond Time32MillisecondType,
                    Microsecond Time64MicrosecondType, Nanosecond Time64NanosecondType);
                Self::Text(Time::midnight().wrapping_add(since_midnight).to_string().into())
            }
            DataType::Duration(unit) => {
                let length = get!(unit => Second DurationSecondType, Millisecond DurationMillisecondType,
                    Microsecond DurationMicrosecondType, Nanosecond DurationNanosecondType);
                let sign = if length.is_negative() { "-" } else { "" };
                Self::Text(format!("{sign}PT{}S", length.as_secs_f64().abs()).into())
            }
            DataType::Interval(IntervalUnit::DayTime) => {
                let IntervalDayTime { days, milliseconds } = get!(IntervalDayTimeType);
                Self::Text(format!("P{days}DT{}S", f64::from(milliseconds) / 1e3).into())
            }
            DataType::List(_) => Self::List(array.as_list::<i32>().value(row)),
            DataType::LargeList(_) => Self::List(array.as_list::<i64>().value(row)),
            DataType::FixedSizeList(..) => Self::List(array.as_fixed_size_list().value(row)),
            DataType::Struct(_) => Self::Struct(array.as_struct(), row),
            DataType::Map(..) => Self::Map(array.as_map().value(row)),
            other => downcast_dictionary_array! {
                array => Self::at(array.values(), array.key(row).unwrap_or_default())?,
                _ => return Err(ArrowError::SchemaError(format!("the type {other} is not supported"))),
            },
        })
    }

    /// So that a year or a barcode is written `1996`, and not `1996.0`.
    pub fn without_point(self) -> Self {
        match self {
            Self::Double(number) if number.fract() == 0.0 && number.abs() < 2f64.powi(53) => {
                Self::Integer(number as i64)
            }
            other => other,
        }
    }

    /// Nothing for a null, and JSON for a nested value.
    pub fn write_text(&self, out: &mut Vec<u8>) -> ArrowResult<()> {
        let civil = |since_1970: &SignedDuration| EPOCH.saturating_add(*since_1970);
        match self {
            Self::Null => {}
            Self::Text(text) => out.extend_from_slice(text.as_bytes()),
            Self::Bytes(bytes) => match str::from_utf8(bytes) {
                Ok(_) => out.extend_from_slice(bytes),
                Err(_) => out.extend_from_slice(hexadecimal(bytes).as_bytes()),
            },
            Self::Single(number) if !number.is_finite() => write!(out, "{number}")?,
            Self::Double(number) if !number.is_finite() => write!(out, "{number}")?,
            Self::Date(since_1970) => write!(out, "{}", civil(since_1970).date())?,
            Self::Time { since_1970, is_zoned } => {
                let time = civil(since_1970);
                let digits = [0, 3, 6].into_iter().find(|digits| time.subsec_nanosecond() % 10i32.pow(9 - digits) == 0);
                write!(out, "{time:.*}{}", digits.unwrap_or(9) as usize, if *is_zoned { "Z" } else { "" })?;
            }
            _ => self.write_json(out)?,
        }
        Ok(())
    }

    pub fn write_json(&self, out: &mut Vec<u8>) -> ArrowResult<()> {
        match self {
            Self::Null => out.extend_from_slice(b"null"),
            Self::Boolean(flag) => write_plain(flag, out),
            Self::Integer(number) => write_plain(number, out),
            Self::Single(number) => write_plain(number, out),
            Self::Double(number) => write_plain(number, out),
            Self::Digits(digits) => out.extend_from_slice(digits.as_bytes()),
            Self::Text(text) => write_plain(text, out),
            Self::Bytes(_) | Self::Date(_) | Self::Time { .. } => write_plain(&self.text()?, out),
            Self::List(members) => {
                write_joined(b"[]", members.len(), out, &|at, out| Datum::at(members, at)?.write_json(out))?;
            }
            Self::Struct(array, row) => write_joined(b"{}", array.num_columns(), out, &|at, out| {
                write_key(array.fields()[at].name(), out);
                Datum::at(array.column(at), *row)?.write_json(out)
            })?,
            Self::Map(entries) => write_joined(b"{}", entries.len(), out, &|at, out| {
                write_key(&Datum::at(entries.column(0), at)?.text()?.unwrap_or_default(), out);
                Datum::at(entries.column(1), at)?.write_json(out)
            })?,
        }
        Ok(())
    }

    /// `None` for a null.
    pub fn text(&self) -> ArrowResult<Option<Cow<'a, str>>> {
        let mut text = Vec::new();
        match self {
            Self::Null => return Ok(None),
            Self::Text(text) => return Ok(Some(text.clone())),
            _ => self.write_text(&mut text)?,
        }
        Ok(String::from_utf8(text).ok().map(Cow::from))
    }
}

/// What `convert` makes of each value.
pub(crate) fn collect<'a, T, C: FromIterator<T>>(
    array: &'a dyn Array,
    convert: impl Fn(Datum<'a>) -> ArrowResult<T>,
) -> ArrowResult<C> {
    (0..array.len()).map(|row| convert(Datum::at(array, row)?)).collect()
}

pub(crate) fn texts(array: &dyn Array) -> ArrowResult<StringArray> {
    array.as_string_opt().map_or_else(|| collect(array, |datum| datum.text()), |texts| Ok(texts.clone()))
}

/// Sixteen bytes are a UUID, which many writers do not mark as one.
pub(crate) fn hexadecimal(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(2 * bytes.len() + 4);
    for (at, byte) in bytes.iter().enumerate() {
        if bytes.len() == 16 && [4, 6, 8, 10].contains(&at) {
            text.push('-');
        }
        text.extend([byte >> 4, byte & 15].map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)])));
    }
    text
}

fn write_plain(value: &(impl serde::Serialize + ?Sized), out: &mut Vec<u8>) {
    serde_json::to_writer(out, value).expect("memory takes any number or string");
}

pub(crate) fn write_key(key: &str, out: &mut Vec<u8>) {
    write_plain(key, out);
    out.push(b':');
}

type WriteMember<'a> = &'a dyn Fn(usize, &mut Vec<u8>) -> ArrowResult<()>;

/// Writes `count` members between `brackets`, with commas.
pub(crate) fn write_joined(
    brackets: &[u8; 2],
    count: usize,
    out: &mut Vec<u8>,
    member: WriteMember,
) -> ArrowResult<()> {
    out.push(brackets[0]);
    for at in 0..count {
        if at > 0 {
            out.push(b',');
        }
        member(at, out)?;
    }
    out.push(brackets[1]);
    Ok(())
}
