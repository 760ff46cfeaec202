//! What each user did with each item, with repeats merged.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::events::EventLog;
use crate::ids::{Item, User};
use crate::sparse::{CsrIndices, Sparse};
use crate::time::{Millis, UNDATED};
use crate::weighting::{ValueKind, Weighting, weighted};

/// One user's dealings with one item: a single event, or the sum of several.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pair {
    pub item: Item,
    /// The values, each times its event weight, added up; or the latest rating.
    pub total: f32,
    pub last_time: Millis,
}

impl Pair {
    /// Merges the repeats of one item, given in the order of the input. There is at least one.
    #[inline]
    pub fn merged(repeats: impl IntoIterator<Item = Self>, values: ValueKind) -> Self {
        // Summed in f64: an f32 stops counting at 2^24.
        let (latest, sum) = repeats
            .into_iter()
            .map(|pair| (pair, f64::from(pair.total)))
            .reduce(|(a, sum), (b, total)| (if b.last_time >= a.last_time { b } else { a }, sum + total))
            .expect("a pair has an event");
        match values {
            ValueKind::Counts => Self { total: sum as f32, ..latest },
            ValueKind::Ratings => latest,
        }
    }

    /// One pair for each item of `events`, in the order of items.
    pub fn merge_all(mut events: Vec<Self>, values: ValueKind) -> Vec<Self> {
        events.sort_by_key(|pair| pair.item);
        events.chunk_by(|a, b| a.item == b.item).map(|repeats| Self::merged(repeats.iter().copied(), values)).collect()
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Histories {
    /// Users by items.
    pub totals: Sparse,
    /// One for each entry of `totals`, or none when the log had no times.
    pub last_times: Vec<Millis>,
}

impl Histories {
    /// Merges in the log's own memory. An event type that `event_weights` lacks weighs 1.
    pub fn from_log(log: EventLog, event_weights: &BTreeMap<String, f32>) -> Self {
        let EventLog { mut offsets, mut columns, meaning, .. } = log;
        let weights: Vec<f32> = meaning.kinds.iter().map(|kind| *event_weights.get(kind).unwrap_or(&1.0)).collect();
        columns.values.resize(columns.items.len(), 1.0);
        let mut start = 0;
        let mut merged = 0;
        for end in &mut offsets[1..] {
            while start < *end {
                let repeats =
                    columns.items[start..*end].iter().take_while(|&&item| item == columns.items[start]).count();
                let events = (start..start + repeats).map(|at| columns.get(at)).map(|event| Pair {
                    item: Item(event.item),
                    total: weighted(event.value, *weights.get(event.kind as usize).unwrap_or(&1.0)),
                    last_time: event.time,
                });
                let pair = Pair::merged(events, meaning.values);
                (columns.items[merged], columns.values[merged]) = (pair.item.0, pair.total);
                if let Some(time) = columns.times.get_mut(merged) {
                    *time = pair.last_time;
                }
                (start, merged) = (start + repeats, merged + 1);
            }
            *end = merged;
        }
        let pattern = Arc::new(CsrIndices { offsets, columns: shortened(columns.items, merged) });
        let totals = Sparse { pattern, values: shortened(columns.values, merged) };
        Self { totals, last_times: shortened(columns.times, merged) }
    }

    pub fn len(&self) -> usize {
        self.totals.values.len()
    }

    pub fn is_empty(&self) -> bool {
        self.totals.values.is_empty()
    }

    #[inline]
    pub fn pair(&self, entry: usize) -> Pair {
        Pair {
            item: Item(self.totals.pattern.columns[entry]),
            total: self.totals.values[entry],
            last_time: self.last_times.get(entry).copied().unwrap_or(UNDATED),
        }
    }

    pub fn of(&self, user: User) -> impl ExactSizeIterator<Item = Pair> + Clone {
        self.totals.pattern.range(user.row()).map(|entry| self.pair(entry))
    }

    /// The pairs that others learn from: none of an enormous user.
    pub fn of_ordinary(&self, user: User, weighting: Weighting) -> impl Iterator<Item = Pair> + use<'_> {
        let pairs = self.of(user);
        let length = pairs.len();
        pairs.take(if weighting.calibration.outliers.is_enormous(length) { 0 } else { length })
    }
}

fn shortened<T>(mut column: Vec<T>, len: usize) -> Vec<T> {
    column.truncate(len);
    column.shrink_to_fit();
    column
}
