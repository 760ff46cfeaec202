//! Remembers which encoder made the embeddings that `enrich` returned in this process.
//!
//! A file keeps that record beside its columns, but a frame loses its metadata at a join or a filter. So a column is
//! recognised by its vectors, at the price of a few bytes of memory for each.

use std::hash::{BuildHasher, Hasher};
use std::sync::{Mutex, PoisonError};

use alsike_tables::rows::ColumnRecord;
use alsike_tables::table::Frame;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use foldhash::HashSet;
use serde_json::Value;

/// Each record, with the fingerprints of the vectors that were made by it.
static MADE: Mutex<Vec<(Value, HashSet<u64>)>> = Mutex::new(Vec::new());

fn fingerprint(column: &ArrayRef, row: usize) -> Option<u64> {
    let vector = match column.data_type() {
        DataType::List(_) => column.as_list::<i32>().value(row),
        DataType::LargeList(_) => column.as_list::<i64>().value(row),
        _ => column.as_fixed_size_list_opt()?.value(row),
    };
    let mut hasher = foldhash::quality::FixedState::default().build_hasher();
    let add = |value: f32| hasher.write_u32(value.to_bits());
    match vector.as_primitive_opt::<Float32Type>() {
        Some(values) => values.values().iter().copied().for_each(add),
        None => vector.as_primitive_opt::<Float64Type>()?.values().iter().map(|&value| value as f32).for_each(add),
    }
    Some(hasher.finish())
}

/// Of a column's vectors. It ends at once for a column of another type.
fn fingerprints(frame: &Frame, at: usize) -> impl Iterator<Item = u64> {
    let columns = frame.batches.iter().map(move |batch| batch.column(at));
    let cells = columns.flat_map(|column| (0..column.len()).map(move |row| (column, row)));
    cells.filter(|(column, row)| column.is_valid(*row)).map_while(|(column, row)| fingerprint(column, row))
}

pub fn remember(added: &Frame, record: &ColumnRecord) {
    let mut made = MADE.lock().unwrap_or_else(PoisonError::into_inner);
    for (at, field) in added.schema.fields().iter().enumerate() {
        let Some(spec) = record.get(field.name()).filter(|spec| spec["kind"] == "embedding") else { continue };
        let earlier = made.iter().position(|(known, _)| known == spec).map(|place| made.remove(place).1);
        let mut vectors = earlier.unwrap_or_default();
        vectors.extend(fingerprints(added, at));
        made.push((spec.clone(), vectors));
    }
}

/// The frame with a record for each column whose first vector was made here.
pub fn with_known_encoders(frame: &Frame) -> Frame {
    let made = MADE.lock().unwrap_or_else(PoisonError::into_inner);
    let fields = frame.schema.fields().iter().enumerate().filter(|(_, field)| field.data_type().is_nested());
    let record = fields.filter_map(|(at, field)| {
        let first = fingerprints(frame, at).next()?;
        let (spec, _) = made.iter().rfind(|(_, vectors)| vectors.contains(&first))?;
        Some((field.name().clone(), spec.clone()))
    });
    alsike_tables::rows::with_record(frame.clone(), record.collect())
}
