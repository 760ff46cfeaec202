//! Which items a list may hold.

use std::cell::Cell;

use fixedbitset::FixedBitSet;

use super::conditions::Passing;
use super::query::{ItemSet, ListOptions};
use crate::ids::Item;
use crate::index::{Head, Index, Visitor};
use crate::matrix::Block;

/// A history is turned into bits if that takes at most this many for each of its items.
const BITS_PER_SEEN: usize = 4096;
/// Looking at one item of a walk takes about as long as scanning this many bytes.
const WALKED_ITEM_BYTES: usize = 128;

/// Items in ascending order, and as bits too where setting those costs less than searching would.
pub(super) struct Seen<'a> {
    items: &'a [u32],
    bits: Option<FixedBitSet>,
}

impl<'a> Seen<'a> {
    pub fn new(items: &'a [u32]) -> Self {
        let end = items.last().map_or(0, |&last| last as usize + 1);
        let bits = (end < BITS_PER_SEEN * items.len()).then(|| {
            let mut bits = FixedBitSet::with_capacity(end);
            items.iter().for_each(|&item| bits.insert(item as usize));
            bits
        });
        Self { items, bits }
    }

    #[inline]
    pub fn contains(&self, item: Item) -> bool {
        match &self.bits {
            Some(bits) => bits.contains(item.row()),
            None => self.items.binary_search(&item.0).is_ok(),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Eligible<'a> {
    seen: &'a Seen<'a>,
    hidden: &'a FixedBitSet,
    options: &'a ListOptions,
    candidates: Option<&'a ItemSet>,
    passing: Option<&'a Passing>,
    also: Option<&'a dyn Fn(Item) -> bool>,
    /// Set once a scan has hit the limit of `options`.
    gave_up: &'a Cell<bool>,
}

impl<'a> Eligible<'a> {
    pub fn new(
        seen: &'a Seen,
        hidden: &'a FixedBitSet,
        options: &'a ListOptions,
        passing: Option<&'a Passing>,
        gave_up: &'a Cell<bool>,
    ) -> Self {
        Self { seen, hidden, options, candidates: options.candidates.as_ref(), passing, also: None, gave_up }
    }

    /// With these in place of the candidates that were asked for, if there are any.
    pub fn among(self, candidates: Option<&'a ItemSet>) -> Self {
        Self { candidates: candidates.or(self.candidates), ..self }
    }

    /// Hands over these items less those that fail `also`.
    pub fn narrowed<T>(&self, also: impl Fn(Item) -> bool, work: impl FnOnce(&Eligible) -> T) -> T {
        let both = |item| also(item) && self.also.is_none_or(|earlier| earlier(item));
        work(&Eligible { also: Some(&both), ..*self })
    }

    /// Whether it is certain that none of a `history`'s items is eligible.
    pub fn leaves_out(&self, history: &[u32]) -> bool {
        std::ptr::eq(self.seen.items, history)
    }

    #[inline]
    pub fn allows(&self, item: Item) -> bool {
        self.passing.is_none_or(|passing| passing.items.contains(item.row()))
            && !self.hidden.contains(item.row())
            && !self.seen.contains(item)
            && !self.options.exclude.contains(item)
            && self.candidates.is_none_or(|candidates| candidates.contains(item))
            && self.also.is_none_or(|also| also(item))
    }

    /// A few items, among which are all the eligible ones.
    pub fn shortlist(&self) -> Option<&'a [Item]> {
        self.candidates.map(|items| &**items).or(self.passing.and_then(|passing| passing.shortlist.as_deref()))
    }

    /// The start of `items` that the limit of a scan allows. Going past it gives up.
    pub fn walk<'i>(&self, items: &'i [Item]) -> impl Iterator<Item = Item> + use<'a, 'i> {
        let most = self.options.scan_limit.map_or(usize::MAX, |bytes| bytes / WALKED_ITEM_BYTES);
        let gave_up = self.gave_up;
        let within_limit = move |(at, &item)| {
            gave_up.set(gave_up.get() || at >= most);
            (at < most).then_some(item)
        };
        items.iter().enumerate().map_while(within_limit)
    }

    /// Like [`scan`](Self::scan) for the index of personal lists, in whose order a filter's shortlist is.
    pub fn scan_personal(&self, index: &Index, query: &[Block], visitor: &mut impl Visitor) {
        let Some(passing) = self.passing.filter(|_| self.candidates.is_none()) else {
            return self.scan(index, query, visitor);
        };
        let head = passing.head(index);
        head.inspect(|head| head.scan(query, visitor));
        match (&passing.shortlist, head) {
            (Some(items), _) => index.scan_by_norm(query, &items[head.map_or(0, Head::len)..], visitor),
            (None, None) => self.scan(index, query, visitor),
            (None, Some(head)) if index.scan_after(head, query, self.scan_limit(), visitor) => {}
            (None, Some(_)) => self.gave_up.set(true),
        }
    }

    fn scan_limit(&self) -> usize {
        self.options.scan_limit.unwrap_or(usize::MAX)
    }

    /// Visits at least the eligible items of `index` that may reach the visitor's floor.
    pub fn scan(&self, index: &Index, query: &[Block], visitor: &mut impl Visitor) {
        match self.shortlist() {
            Some(items) => index.scan_only(query, items, visitor),
            None if index.scan(query, self.scan_limit(), visitor) => {}
            None => self.gave_up.set(true),
        }
    }
}
