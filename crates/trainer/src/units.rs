//! Finds the items whose quantities are in other units than the rest, as petrol's are among groceries.

use std::collections::BTreeMap;

use alsike_engine::events::EventLog;
use alsike_engine::sparse::offsets_of;
use alsike_engine::weighting::ValueKind;

/// Such an item's usual line has this many times the value of the log's.
const LEAST_RATIO: f32 = 30.0;
/// One or two lines may be slips, or bulk orders.
const LEAST_LINES: usize = 3;

fn median(values: &mut [f32]) -> f32 {
    *values.select_nth_unstable_by((values.len() - 1) / 2, f32::total_cmp).1
}

/// What each such item's values are to be divided by, so that its usual line counts as any other does.
pub(crate) fn find(log: &EventLog) -> BTreeMap<String, f32> {
    let lines = || log.columns.items.iter().zip(&log.columns.values).filter(|(_, value)| **value > 0.0);
    let (items, mut values): (Vec<u32>, Vec<f32>) = lines().unzip();
    if values.is_empty() || log.meaning.values == ValueKind::Ratings {
        return BTreeMap::new();
    }
    let usual = median(&mut values);
    let offsets = offsets_of(&items, log.items.len());
    let mut next = offsets.clone();
    for (&item, &value) in lines() {
        values[next[item as usize]] = value;
        next[item as usize] += 1;
    }
    let unit = |(id, ends): (&str, &[usize])| {
        let ratio = (ends[1] - ends[0] >= LEAST_LINES).then(|| median(&mut values[ends[0]..ends[1]]) / usual)?;
        (ratio >= LEAST_RATIO && ratio.is_finite()).then(|| (id.to_owned(), ratio))
    };
    log.items.iter().zip(offsets.windows(2)).filter_map(unit).collect()
}
