//! Puts histories in other rows of users and items.

use std::sync::Arc;

use super::stored::Histories;
use crate::event_class::Marks;
use crate::events::{Event, push_unless_absent};
use crate::ids::User;
use crate::sparse::CsrIndices;
use crate::time::UNDATED;

impl Histories {
    /// Each of `users` is a place among `sources` and a row there, or has no history. The anonymous baskets are those
    /// of all sources. An item that `new_item` gives no row is dropped.
    pub fn gathered(
        sources: &[&Self],
        users: impl Iterator<Item = Option<(usize, User)>>,
        new_item: impl Fn(u32) -> Option<u32>,
    ) -> Self {
        let mut all = Self::default();
        let mut pattern = CsrIndices::default();
        let mut entries = Vec::new();
        for (row, from) in users.enumerate() {
            entries.clear();
            if let Some((source, user)) = from.map(|(source, user)| (sources[source], user)) {
                let old_items = &source.totals.pattern.columns;
                let range = source.totals.pattern.range(user.row());
                entries.extend(range.filter_map(|entry| Some((new_item(old_items[entry])?, entry))));
                entries.sort_unstable();
                entries.iter().for_each(|&(_, entry)| all.push_details(source, entry));
                for event in source.repeats.of(user) {
                    new_item(event.item).into_iter().for_each(|item| all.repeats.push(row, Event { item, ..event }));
                }
            }
            pattern.push_row(entries.iter().map(|&(item, _)| item));
        }
        all.totals.pattern = Arc::new(pattern);
        for baskets in sources.iter().map(|source| &source.anonymous_baskets) {
            for basket in 0..baskets.rows() {
                let mut items: Vec<u32> = baskets.row(basket).iter().filter_map(|&item| new_item(item)).collect();
                items.sort_unstable();
                if !items.is_empty() {
                    all.anonymous_baskets.push_row(items);
                }
            }
        }
        all
    }

    /// Adds all of a pair but its item.
    fn push_details(&mut self, source: &Self, entry: usize) {
        let at = self.len();
        let pair = source.pair(entry);
        let last = source.last_event(entry);
        self.totals.values.push(pair.total);
        push_unless_absent(&mut self.marks, at, pair.marks.0, Marks::UNTYPED.0);
        push_unless_absent(&mut self.last_times, at, last.time, UNDATED);
        push_unless_absent(&mut self.last_kinds, at, last.kind, 0);
        push_unless_absent(&mut self.last_baskets, at, last.basket, 0);
    }
}
