//! How histories lie in memory. A column that says nothing is empty.

use crate::event_class::Marks;
use crate::events::{Columns, Event};
use crate::ids::{Item, User};
use crate::pair::Pair;
use crate::sparse::{CsrIndices, Sparse};
use crate::time::{Millis, UNDATED};
use crate::weighting::Weighting;

#[derive(Debug, Default, PartialEq)]
pub struct Histories {
    /// Users by items. The next four have an entry for each of its entries.
    pub totals: Sparse,
    pub marks: Vec<u32>,
    pub last_times: Vec<Millis>,
    /// As [`EventType::number`](crate::event_types::EventType::number) gives them.
    pub last_kinds: Vec<u8>,
    pub last_baskets: Vec<u32>,
    pub repeats: Repeats,
    /// The items of each basket that has no user, by events of the strongest class that the files have.
    pub anonymous_baskets: CsrIndices,
}

/// Every event but the last of each pair, by user. They have no values.
#[derive(Debug, Default, PartialEq)]
pub struct Repeats {
    /// Where each user's start. It ends with the last user who has any.
    pub offsets: Vec<usize>,
    pub columns: Columns,
}

impl Repeats {
    /// `user` is no earlier than that of the last call.
    pub(super) fn push(&mut self, user: usize, event: Event) {
        let len = self.columns.items.len();
        self.offsets.resize(user + 2, len);
        self.offsets[user + 1] = len + 1;
        self.columns.push(Event { value: 1.0, id: 0, ..event });
    }

    pub fn of(&self, user: User) -> impl Iterator<Item = Event> {
        let ends = self.offsets.get(user.row()..user.row() + 2).unwrap_or(&[0, 0]);
        (ends[0]..ends[1]).map(|at| self.columns.get(at))
    }
}

impl Histories {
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
            marks: self.marks.get(entry).map_or(Marks::UNTYPED, |&bits| Marks(bits)),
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

    #[inline]
    pub(crate) fn last_event(&self, entry: usize) -> Event {
        let Pair { item, last_time: time, .. } = self.pair(entry);
        let kind = self.last_kinds.get(entry).copied().unwrap_or(0);
        Event {
            item: item.0,
            time,
            kind,
            basket: self.last_baskets.get(entry).copied().unwrap_or(0),
            value: 1.0,
            id: 0,
        }
    }

    pub fn pair_with(&self, user: User, item: Item) -> Option<Pair> {
        let place = self.totals.pattern.row(user.row()).binary_search(&item.0).ok()?;
        Some(self.pair(self.totals.pattern.offsets[user.row()] + place))
    }

    /// A user's events with one item, in no order.
    pub fn events_with(&self, user: User, item: Item) -> impl Iterator<Item = Event> {
        let place = self.totals.pattern.row(user.row()).binary_search(&item.0).ok();
        let last = place.map(|place| self.last_event(self.totals.pattern.offsets[user.row()] + place));
        last.into_iter().flat_map(move |last| self.repeats.of(user).filter(move |it| it.item == item.0).chain([last]))
    }

    /// All of a user's events, the earliest first. They have no values.
    pub fn events(&self, user: User) -> Vec<Event> {
        let lasts = self.totals.pattern.range(user.row()).map(|entry| self.last_event(entry));
        let mut events: Vec<Event> = self.repeats.of(user).chain(lasts).collect();
        events.sort_by_key(|event| (event.order(), event.basket));
        events
    }
}
