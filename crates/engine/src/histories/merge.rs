//! From a log to histories, in the log's own memory.

use std::sync::Arc;

use super::stored::{Histories, Repeats};
use crate::event_class::{EventClass, Marks, Verdict};
use crate::event_types::EventType;
use crate::events::{Columns, Event, EventLog, push_unless_absent, put};
use crate::ids::Item;
use crate::pair::Pair;
use crate::settings::Settings;
use crate::sparse::{CsrIndices, Sparse};
use crate::weighting::ValueKind;

/// What each of the log's types is to the model, starting with that of no type.
pub fn types_of(log: &EventLog, settings: &Settings) -> Vec<EventType> {
    let meaning = &log.meaning;
    let of_name = |name: &str| {
        let class = meaning.classes.get(name).copied().unwrap_or(EventClass::Purchase);
        settings.event_type(name, class, meaning.values)
    };
    std::iter::once("").chain(meaning.kinds.iter().skip(1).map(String::as_str)).map(of_name).collect()
}

impl Histories {
    pub fn from_log(log: EventLog, settings: &Settings) -> Self {
        let types = types_of(&log, settings);
        let units: Vec<f32> =
            log.items.iter().take_while(|_| !settings.units.is_empty()).map(|id| settings.unit_of(id)).collect();
        let anonymous_baskets = anonymous_baskets(&log, settings);
        let EventLog { mut offsets, mut columns, meaning, .. } = log;
        let has_details = !(columns.times.is_empty() && columns.kinds.is_empty() && columns.baskets.is_empty());
        // A rating replaces the one before it.
        let keeps_repeats = has_details && meaning.values == ValueKind::Counts;
        let marks_of = |event: Event| types[usize::from(event.kind)].marks;
        let renumbered = |event: Event| Event { kind: types[usize::from(event.kind)].number, ..event };
        let pair_of = |event: Event| {
            let unit = units.get(event.item as usize).copied().unwrap_or(1.0);
            types[usize::from(event.kind)].pair(Item(event.item), event.value, unit, event.time)
        };

        columns.values.resize(columns.items.len(), 1.0);
        let mut marks = Vec::new();
        let mut repeats = Repeats::default();
        let mut start = 0;
        let mut merged = 0;
        for (user, end) in offsets[1..].iter_mut().enumerate() {
            while start < *end {
                let count = columns.items[start..*end].iter().take_while(|&&item| item == columns.items[start]).count();
                let events = (start..start + count).map(|at| columns.get(at));
                let mut pair = Pair::merged(events.clone().map(pair_of), meaning.values);
                let mut last = count - 1;
                if count > 1 && !columns.kinds.is_empty() {
                    let verdicts = events.clone().map(|event| (event.order(), marks_of(event).verdict()));
                    let final_word = verdicts.filter(|&(_, verdict)| verdict != Verdict::None).max();
                    pair.marks = pair.marks.with_verdict(final_word.map_or(Verdict::None, |(_, verdict)| verdict));
                    let stands = |event: Event| match meaning.values {
                        ValueKind::Counts => marks_of(event).counts(),
                        ValueKind::Ratings => marks_of(event).is_rated(),
                    };
                    last = events.clone().rposition(stands).unwrap_or(last);
                }
                for (_, event) in events.enumerate().filter(|&(at, _)| keeps_repeats && at != last) {
                    repeats.push(user, renumbered(event));
                }
                let last = renumbered(columns.get(start + last));
                columns.items[merged] = last.item;
                columns.values[merged] = pair.total;
                put(&mut columns.times, merged, last.time);
                put(&mut columns.kinds, merged, last.kind);
                put(&mut columns.baskets, merged, last.basket);
                push_unless_absent(&mut marks, merged, pair.marks.0, Marks::UNTYPED.0);
                start += count;
                merged += 1;
            }
            *end = merged;
        }
        let Columns { items, values, times, kinds, baskets, .. } = columns;
        let pattern = Arc::new(CsrIndices { offsets, columns: shortened(items, merged) });
        Self {
            totals: Sparse { pattern, values: shortened(values, merged) },
            marks,
            last_times: shortened(times, merged),
            last_kinds: shortened(kinds, merged),
            last_baskets: shortened(baskets, merged),
            repeats,
            anonymous_baskets,
        }
    }
}

/// In the log's rows of items, with only the lines that say what goes together.
fn anonymous_baskets(log: &EventLog, settings: &Settings) -> CsrIndices {
    let mut baskets = CsrIndices::default();
    let Some(anonymous) = &log.anonymous else { return baskets };
    let types = types_of(anonymous, settings);
    let rows: Vec<Option<u32>> = anonymous.items.iter().map(|id| log.items.find(log.items.spelling(id))).collect();
    let meaning = &anonymous.meaning;
    let strongest = meaning
        .file_kinds
        .iter()
        .filter_map(|name| meaning.classes.get(name).copied())
        .min()
        .unwrap_or(EventClass::Purchase);
    let events = (0..anonymous.len()).map(|at| anonymous.columns.get(at));
    let kept = events.filter(|event| {
        event.value > 0.0 && types[usize::from(event.kind)].marks.strongest().is_some_and(|class| class <= strongest)
    });
    let mut lines: Vec<(u32, u32)> =
        kept.filter_map(|event| Some((event.basket, rows[event.item as usize]?))).collect();
    lines.sort_unstable();
    lines.dedup();
    lines.chunk_by(|a, b| a.0 == b.0).for_each(|basket| baskets.push_row(basket.iter().map(|&(_, item)| item)));
    baskets
}

fn shortened<T>(mut column: Vec<T>, len: usize) -> Vec<T> {
    column.truncate(len);
    column.shrink_to_fit();
    column
}
