//! What only the whole log can tell. The tallies of its parts add up, so a cluster finds what one machine would.

use std::collections::{BTreeMap, BTreeSet};

use alsike_engine::events::EventLog;
use alsike_engine::weighting::ValueKind;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// Ratings are counted in tenths, rounded away from 0, up to this many either way.
const MOST_TENTHS: i32 = 1001;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    /// Skipped rows, by what they lack. The rest lack their user.
    pub(super) without_item: usize,
    pub(super) without_value: usize,
    /// The least and the most rating.
    pub range: Option<(f32, f32)>,
    tenths: BTreeMap<i32, usize>,
    /// The event types that have a value other than 0.
    valued_types: BTreeSet<String>,
}

impl Tally {
    /// Counts the values of a log whose event types are `kinds`, which are rows of `names`.
    pub(super) fn count_values(&mut self, values: &[f32], kind: ValueKind, kinds: &[u8], names: &[String]) {
        let of_piece = if kind == ValueKind::Ratings { Self::of_ratings } else { Self::of_counts };
        let counted = values.par_chunks(1 << 20).map(of_piece).reduce(Self::default, Self::plus);
        *self = std::mem::take(self).plus(counted);
        let mut is_valued = [false; 256];
        values.iter().zip(kinds).for_each(|(&value, &kind)| is_valued[usize::from(kind)] |= value != 0.0);
        self.valued_types
            .extend(names.iter().zip(is_valued).filter(|(_, is_valued)| *is_valued).map(|(name, _)| name.clone()));
    }

    fn of_ratings(ratings: &[f32]) -> Self {
        let mut counts = vec![0; 2 * MOST_TENTHS as usize + 1];
        let mut range = (f32::MAX, f32::MIN);
        for &rating in ratings {
            // A cast rounds towards 0, and is far quicker than `ceil`.
            let tenths = ((rating * 10.0 + 0.999f32.copysign(rating)) as i32).clamp(-MOST_TENTHS, MOST_TENTHS);
            counts[(tenths + MOST_TENTHS) as usize] += 1;
            range = (range.0.min(rating), range.1.max(rating));
        }
        let tenths = (-MOST_TENTHS..).zip(counts).filter(|&(_, count)| count > 0).collect();
        Self { range: Some(range), tenths, ..Self::default() }
    }

    /// Only their signs matter.
    fn of_counts(counts: &[f32]) -> Self {
        let negative = counts.iter().filter(|&&count| count < 0.0).count();
        let positive = counts.iter().filter(|&&count| count > 0.0).count();
        let signs = [(-10, negative), (0, counts.len() - negative - positive), (10, positive)];
        Self { tenths: signs.into_iter().filter(|&(_, count)| count > 0).collect(), ..Self::default() }
    }

    pub fn plus(mut self, more: Self) -> Self {
        self.without_item += more.without_item;
        self.without_value += more.without_value;
        self.range = self.range.into_iter().chain(more.range).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        more.tenths.into_iter().for_each(|(tenths, count)| *self.tenths.entry(tenths).or_default() += count);
        self.valued_types.extend(more.valued_types);
        self
    }

    /// Each rating to a tenth and within ±100.1, or each sign of the counts, with how often it comes.
    pub(super) fn values(&self) -> impl Iterator<Item = (f32, usize)> {
        self.tenths.iter().map(|(&tenths, &count)| (tenths as f32 / 10.0, count))
    }

    pub(super) fn count(&self, is_counted: impl Fn(f32) -> bool) -> usize {
        self.values().filter(|&(value, _)| is_counted(value)).map(|(_, count)| count).sum()
    }

    /// Programs write 0 for a quantity that was never set. So the events of a type that has only 0 each count 1.
    pub fn fill_unset(&self, log: &mut EventLog) {
        if log.meaning.values == ValueKind::Ratings || !self.tenths.contains_key(&0) {
            return;
        }
        let is_unset = |name: &String| !name.is_empty() && !self.valued_types.contains(name);
        let are_unset: Vec<bool> = log.meaning.kinds.iter().map(is_unset).collect();
        let events = log.columns.values.iter_mut().zip(&log.columns.kinds);
        events.filter(|&(_, &kind)| are_unset[usize::from(kind)]).for_each(|(value, _)| *value = 1.0);
    }
}
