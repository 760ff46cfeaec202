//! One user's dealings with one item.

use crate::event_class::{Marks, Verdict};
use crate::ids::Item;
use crate::time::Millis;
use crate::weighting::ValueKind;

/// A single event, or the sum of several.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pair {
    pub item: Item,
    /// The values, each times its event weight, added up; or the latest rating.
    pub total: f32,
    /// Of the last event that counts.
    pub last_time: Millis,
    pub marks: Marks,
}

impl Pair {
    /// Of events with no type.
    pub fn untyped(item: Item, total: f32, last_time: Millis) -> Self {
        Self { item, total, last_time, marks: Marks::UNTYPED }
    }

    /// A count's total, as far as the last word on the item lets it stand.
    #[inline]
    pub fn standing(self) -> f32 {
        match self.marks.verdict() {
            Verdict::Disliked if self.total >= 0.0 => -1.0,
            Verdict::Returned => self.total.min(0.0),
            _ => self.total,
        }
    }

    /// Merges the repeats of one item, the earliest first. There is at least one.
    #[inline]
    pub fn merged(repeats: impl IntoIterator<Item = Self>, values: ValueKind) -> Self {
        let rank = |pair: Self| (values == ValueKind::Ratings && pair.marks.is_rated(), pair.last_time);
        let join = |a: Self, b: Self| Self { marks: a.marks.then(b.marks), ..if rank(b) >= rank(a) { b } else { a } };
        // Summed in f64: an f32 stops counting at 2^24.
        let (latest, sum) = repeats
            .into_iter()
            .map(|pair| (pair, f64::from(pair.total)))
            .reduce(|(a, sum), (b, total)| (join(a, b), sum + total))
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
