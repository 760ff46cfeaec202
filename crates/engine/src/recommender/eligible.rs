//! Which items a list may hold.

use std::cell::Cell;
use std::sync::{Arc, Weak};

use fixedbitset::FixedBitSet;
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use super::query::ListOptions;
use crate::catalog::{Column, Field, FieldType, ID_FIELD, find_field};
use crate::filter::{ColumnSource, Filter, FilterError, FilterText};
use crate::ids::Item;
use crate::index::{Index, Visitor};
use crate::matrix::Block;
use crate::model::Model;

/// When at most one item in this many passes, scoring them one by one beats a scan.
const SHORTLIST_RATIO: usize = 32;
/// A history is turned into bits if that takes at most this many for each of its items.
const BITS_PER_SEEN: usize = 4096;
const CACHE_BYTES: usize = 32 << 20;
const MAX_CACHED_FILTERS: usize = 1024;

/// The items that pass a filter.
pub(super) struct Passing {
    items: FixedBitSet,
    shortlist: Option<Vec<Item>>,
    /// The columns that were read, by their place. A changed column is a new one.
    read: Vec<(usize, Weak<Column>)>,
}

impl Passing {
    fn new(text: &FilterText, model: &Model) -> Result<Self, FilterError> {
        let filter = Filter::parse(&text.sql, text.read_date)?;
        let items = filter.select(model)?;
        let few = items.count_ones(..) <= items.len() / SHORTLIST_RATIO;
        let shortlist = few.then(|| items.ones().map(|row| Item(row as u32)).collect());
        let fields = fields_of(model);
        let place = |name| find_field(fields.iter().map(|field| field.name.as_str()), name).ok();
        let read = filter.fields().into_iter().filter_map(place).map(|at| (at, Arc::downgrade(&fields[at].column)));
        Ok(Self { items, shortlist, read: read.collect() })
    }

    fn holds_for(&self, model: &Model) -> bool {
        let fields = fields_of(model);
        self.items.len() == model.items.len()
            && self
                .read
                .iter()
                .all(|(at, column)| fields.get(*at).is_some_and(|field| Arc::as_ptr(&field.column) == column.as_ptr()))
    }
}

fn fields_of(model: &Model) -> &[Field] {
    model.catalog.as_ref().map_or(&[], |catalog| &catalog.fields)
}

#[derive(Clone)]
struct FilterBytes;

impl Weighter<String, Arc<Passing>> for FilterBytes {
    fn weight(&self, sql: &String, passing: &Arc<Passing>) -> u64 {
        let bytes = sql.len() + passing.items.len() / 8 + passing.shortlist.as_deref().map_or(0, size_of_val);
        bytes.max(CACHE_BYTES / MAX_CACHED_FILTERS) as u64
    }
}

pub(super) struct FilterCache(Cache<String, Arc<Passing>, FilterBytes>);

impl FilterCache {
    pub fn new(items: usize) -> Self {
        // However large the catalogue, there is room for sixteen.
        let bytes = CACHE_BYTES.max(16 * items / 4);
        Self(Cache::with_weighter(bytes / (items / 4).max(CACHE_BYTES / MAX_CACHED_FILTERS), bytes as u64, FilterBytes))
    }

    pub fn passing(&self, text: &FilterText, model: &Model) -> Result<Arc<Passing>, FilterError> {
        if let Some(known) = self.0.get(&text.sql).filter(|known| known.holds_for(model)) {
            return Ok(known);
        }
        let passing = Arc::new(Passing::new(text, model)?);
        self.0.insert(text.sql.clone(), passing.clone());
        Ok(passing)
    }
}

impl ColumnSource for Model {
    type Error = FilterError;

    fn count(&self) -> usize {
        self.items.len()
    }

    fn column(&self, name: &str, _: FieldType) -> Result<Arc<Column>, FilterError> {
        if name == ID_FIELD {
            return Ok(Arc::new(Column::Text { words: self.items.clone(), codes: (0..self.count() as u32).collect() }));
        }
        Ok(self.field(name)?.column.clone())
    }
}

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
        Self { seen, hidden, options, passing, also: None, gave_up }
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
            && self.options.candidates.as_ref().is_none_or(|candidates| candidates.contains(item))
            && self.also.is_none_or(|also| also(item))
    }

    /// A few items in ascending order, among which are all the eligible ones.
    pub fn shortlist(&self) -> Option<&'a [Item]> {
        self.options.candidates.as_deref().or(self.passing.and_then(|passing| passing.shortlist.as_deref()))
    }

    /// Visits at least the eligible items of `index` that may reach the visitor's floor.
    pub fn scan(&self, index: &Index, query: &[Block], visitor: &mut impl Visitor) {
        match self.shortlist() {
            Some(items) => index.scan_only(query, items, visitor),
            None if index.scan(query, self.options.scan_limit.unwrap_or(usize::MAX), visitor) => {}
            None => self.gave_up.set(true),
        }
    }
}
