//! Types that pandas and Spark store in Parquet as something plainer.

use std::sync::Arc;

use alsike_engine::content::MAX_EMBEDDING_WIDTH;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, ListArray, StructArray, TimestampMillisecondArray};
use arrow_schema::{ArrowError, Field};

use super::datum::ArrowResult;
use crate::time::{DAY, EPOCH, Millis};

/// A pandas `Period` as the time at which it starts, a Spark ML `Vector` as a list, and anything else as it is.
pub(super) fn decoded(field: &Field, array: &ArrayRef) -> ArrowResult<ArrayRef> {
    let metadata = |key: &str| field.metadata().get(key).map_or("", String::as_str);
    if metadata("ARROW:extension:name") == "pandas.period"
        && let Some(ordinals) = array.as_primitive_opt::<Int64Type>()
    {
        let details: serde_json::Value = serde_json::from_str(metadata("ARROW:extension:metadata")).unwrap_or_default();
        let frequency = details["freq"].as_str().unwrap_or_default();
        let unknown = || ArrowError::ParseError(format!("periods of {frequency} have no known start"));
        let start = |ordinal| period_start(frequency, ordinal).ok_or_else(unknown);
        let starts = ordinals.iter().map(|ordinal| ordinal.map(start).transpose());
        return Ok(Arc::new(starts.collect::<ArrowResult<TimestampMillisecondArray>>()?));
    }
    let Some(vectors) = array.as_struct_opt().filter(|it| it.column_names() == ["type", "size", "indices", "values"])
    else {
        return Ok(array.clone());
    };
    let unfit = || ArrowError::ParseError(format!("a vector is damaged or has over {MAX_EMBEDDING_WIDTH} numbers"));
    let vector = |row| vectors.is_valid(row).then(|| spark_vector(vectors, row).ok_or_else(unfit)).transpose();
    let lists = (0..array.len()).map(vector).collect::<ArrowResult<Vec<_>>>()?;
    Ok(Arc::new(ListArray::from_iter_primitive::<Float32Type, _, _>(lists)))
}

/// Periods are counted from 1970. A frequency such as `W-SUN` or `Q-DEC` names the day or month that ends one.
fn period_start(frequency: &str, ordinal: i64) -> Option<Millis> {
    let frequency = frequency.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let (unit, end) = frequency.split_once('-').unwrap_or((frequency, "DEC"));
    let place_of_end = |names: &str| names.split(' ').position(|name| name == end).map(|place| place as i64);
    let months = |length: i64| {
        let shift = place_of_end("JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC")? - 11;
        let month = ordinal.checked_mul(length)?.checked_add(shift)?;
        let year = (1970 + month.div_euclid(12)).try_into().ok()?;
        let start = jiff::civil::Date::new(year, month.rem_euclid(12) as i8 + 1, 1).ok()?;
        Some(start.duration_since(EPOCH.date()).as_secs() * 1000)
    };
    match unit {
        "Y" | "A" => months(12),
        "Q" => months(3),
        "M" => months(1),
        "W" => ordinal.checked_mul(7 * DAY)?.checked_add((place_of_end("SUN MON TUE WED THU FRI SAT")? - 10) * DAY),
        "D" => ordinal.checked_mul(DAY),
        "h" | "H" => ordinal.checked_mul(3_600_000),
        "min" | "T" => ordinal.checked_mul(60_000),
        "s" | "S" => ordinal.checked_mul(1000),
        "ms" | "L" => Some(ordinal),
        _ => None,
    }
}

/// A dense vector has only `values`. A sparse one also has its `size` and their `indices`.
fn spark_vector(vectors: &StructArray, row: usize) -> Option<Vec<Option<f32>>> {
    let list = |column: usize| Some(vectors.column(column).as_list_opt::<i32>()?.value(row));
    let values = list(3)?;
    let values = values.as_primitive_opt::<Float64Type>()?.values().iter().map(|&value| Some(value as f32));
    let sizes = vectors.column(1);
    if sizes.is_null(row) {
        return Some(values.collect());
    }
    let size = sizes.as_primitive_opt::<Int32Type>()?.value(row) as usize;
    let mut dense = (size <= MAX_EMBEDDING_WIDTH).then(|| vec![Some(0.0); size])?;
    for (&index, value) in list(2)?.as_primitive_opt::<Int32Type>()?.values().iter().zip(values) {
        *dense.get_mut(index as usize)? = value;
    }
    Some(dense)
}
