//! The files that hold histories. A column or a file that would say nothing is left out.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use alsike_engine::events::Columns;
use alsike_engine::histories::{Histories, Repeats};
use alsike_engine::sparse::CsrIndices;
use alsike_engine::time::{MAX_POSITION, Millis, UNDATED, at_position, is_dated, position_of};
use arrow_array::types::{Int64Type, TimestampMillisecondType, UInt8Type, UInt32Type};
use arrow_array::{ArrayRef, Int64Array, TimestampMillisecondArray, UInt8Array, UInt32Array};
use arrow_buffer::NullBuffer;

use super::error::Result;
use super::files::{ANONYMOUS_BASKETS, HISTORIES, REPEATS};
use super::manifest::Manifest;
use super::stored_table::StoredTable;
use super::table::{NamedArrays, ParquetTable, index_columns, singles};

const PAIR: [&str; 2] = ["user_row", "item_row"];
const BASKET_LINE: [&str; 2] = ["basket_row", "item_row"];

/// The time, type and basket of some events. The names of their columns start with `prefix`.
fn details<'a>(
    prefix: &'a str,
    times: &'a [Millis],
    kinds: &'a [u8],
    baskets: &'a [u32],
) -> impl Fn(Range<usize>) -> NamedArrays + 'a {
    let has_times = times.iter().any(|&time| is_dated(time));
    let has_positions = times.iter().any(|&time| position_of(time).is_some());
    move |rows| {
        let mut columns = NamedArrays::new();
        let mut add = |name: &str, array: ArrayRef| columns.push((format!("{prefix}{name}"), array));
        if has_times {
            let times = &times[rows.clone()];
            let dated = || times.iter().map(|&time| is_dated(time));
            let nulls = dated().any(|is_dated| !is_dated).then(|| NullBuffer::from_iter(dated()));
            add("time", Arc::new(TimestampMillisecondArray::new(times.to_vec().into(), nulls).with_timezone_utc()));
        }
        if has_positions {
            add("position", Arc::new(Int64Array::from_iter(times[rows.clone()].iter().map(|&time| position_of(time)))));
        }
        if !kinds.is_empty() {
            add("type", Arc::new(UInt8Array::from(kinds[rows.clone()].to_vec())));
        }
        if !baskets.is_empty() {
            add("basket", Arc::new(UInt32Array::from(baskets[rows].to_vec())));
        }
        columns
    }
}

pub(super) fn tables(histories: &Histories) -> Vec<(&'static str, ParquetTable<'_>)> {
    let Histories { totals, marks, last_times, last_kinds, last_baskets, repeats, anonymous_baskets } = histories;
    let of_last_events = details("last_", last_times, last_kinds, last_baskets);
    let pairs = move |rows: Range<usize>| {
        let mut columns = index_columns(PAIR, &totals.pattern.offsets, &totals.pattern.columns, rows.clone());
        columns.push(("total".into(), singles(&totals.values[rows.clone()])));
        if !marks.is_empty() {
            columns.push(("marks".into(), Arc::new(UInt32Array::from(marks[rows.clone()].to_vec()))));
        }
        [columns, of_last_events(rows)].concat()
    };
    let mut tables = vec![(HISTORIES, ParquetTable::new(histories.len(), 4, pairs))];

    let Columns { items, times, kinds, baskets, .. } = &repeats.columns;
    if !items.is_empty() {
        let of_events = details("", times, kinds, baskets);
        let events = move |rows: Range<usize>| {
            [index_columns(PAIR, &repeats.offsets, items, rows.clone()), of_events(rows)].concat()
        };
        tables.push((REPEATS, ParquetTable::new(items.len(), 4, events)));
    }
    let CsrIndices { offsets, columns } = anonymous_baskets;
    if !columns.is_empty() {
        let lines = |rows| index_columns(BASKET_LINE, offsets, columns, rows);
        tables.push((ANONYMOUS_BASKETS, ParquetTable::new(columns.len(), 2, lines)));
    }
    tables
}

/// What [`details`] wrote.
fn read_details(table: &StoredTable, prefix: &str, manifest: &Manifest) -> Result<Columns> {
    let name = |name: &str| format!("{prefix}{name}");
    let mut times = table.optional::<TimestampMillisecondType>(&name("time"), UNDATED)?;
    let positions = table.optional::<Int64Type>(&name("position"), -1)?;
    times.resize(times.len().max(positions.len()), UNDATED);
    for (time, position) in times.iter_mut().zip(positions).filter(|(_, it)| (0..=MAX_POSITION).contains(it)) {
        *time = at_position(position);
    }
    let kinds = table.optional::<UInt8Type>(&name("type"), 0)?;
    if kinds.iter().max().is_some_and(|&last| usize::from(last) > manifest.settings.types().count()) {
        return Err(table.bad_column(&name("type")));
    }
    Ok(Columns { times, kinds, baskets: table.optional::<UInt32Type>(&name("basket"), 0)?, ..Columns::default() })
}

pub(super) fn load(folder: &Path, manifest: &Manifest) -> Result<Histories> {
    let Manifest { users, items, .. } = *manifest;
    let open = |name| manifest.files.contains_key(name).then(|| StoredTable::open(folder, name, manifest)).transpose();
    let pairs = StoredTable::open(folder, HISTORIES, manifest)?;
    let last = read_details(&pairs, "last_", manifest)?;
    let mut histories = Histories {
        totals: pairs.sparse([PAIR[0], PAIR[1], "total"], users, items)?,
        marks: pairs.optional::<UInt32Type>("marks", 0)?,
        last_times: last.times,
        last_kinds: last.kinds,
        last_baskets: last.baskets,
        ..Histories::default()
    };
    if let Some(table) = open(REPEATS)? {
        let item_rows = table.values::<UInt32Type>(PAIR[1], u32::MAX)?;
        if item_rows.iter().any(|&item| item as usize >= items) {
            return Err(table.bad_column(PAIR[1]));
        }
        let columns = Columns { items: item_rows, ..read_details(&table, "", manifest)? };
        histories.repeats = Repeats { offsets: table.offsets(PAIR[0], users)?, columns };
    }
    if let Some(table) = open(ANONYMOUS_BASKETS)? {
        let mut baskets = table.indices(BASKET_LINE, table.rows(), items)?;
        baskets.offsets.dedup();
        histories.anonymous_baskets = baskets;
    }
    Ok(histories)
}
