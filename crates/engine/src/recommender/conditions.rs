//! The items that pass a filter or a boost's condition, remembered for each set of values that it was asked with.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use fixedbitset::FixedBitSet;
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use super::query::{ListOptions, QueryError};
use crate::catalog::{Column, Field, FieldType, ID_FIELD, UnknownField, Value, find_field};
use crate::filter::{Argument, ColumnSource, Filter, FilterError, FilterText, Placeholder, Scalar, correct};
use crate::ids::{Ids, Item};
use crate::index::{Head, Index};
use crate::model::Model;

/// When at most one item in this many passes, scoring them one by one beats a scan.
pub(super) const SHORTLIST_RATIO: usize = 32;
const HEAD_RATIO: usize = 6;
/// There is room for this many results, such as one for each store, within the next two limits.
const CACHED_RESULTS: usize = 1024;
const LEAST_CACHE_BYTES: usize = 32 << 20;
const MOST_CACHE_BYTES: usize = 256 << 20;
const PARSED_BYTES: u64 = 16 << 20;
/// What a parsed condition takes for each byte of its text, and for each `LIKE` at most.
const BYTES_PER_LETTER: usize = 64;
const LIKE_BYTES: usize = 1 << 20;

/// The values for `:name` in conditions.
pub type Params = BTreeMap<String, Argument>;

/// The items that pass a condition.
pub(super) struct Passing {
    pub items: FixedBitSet,
    /// Present if few pass. By falling norm in the index of personal lists, so that a scan of them can end early.
    pub shortlist: Option<Vec<Item>>,
    /// Whether so few pass that a [`Head`] saves more than its cache misses cost.
    is_narrow: bool,
    /// Of the index of personal lists. It is made at the second scan, since many filters are used only once.
    head: OnceLock<Head>,
    was_scanned: AtomicBool,
    /// No other has the same.
    pub serial: u64,
    /// The columns that were read, by their place. A changed column is a new one.
    read: Vec<(usize, Weak<Column>)>,
}

impl Passing {
    fn new(filter: &Filter, model: &Model, personal: &Index) -> Result<Self, FilterError> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let columns = Columns::of(model);
        let items = filter.select(model)?;
        let count = items.count_ones(..);
        let few = count <= items.len() / SHORTLIST_RATIO;
        let shortlist = few.then(|| personal.by_norm(items.ones().map(|row| Item(row as u32))));
        let read = filter.fields().into_iter().filter_map(|name| columns.place(name).ok());
        let read = read.map(|at| (at, Arc::downgrade(&columns.fields[at].column))).collect();
        let is_narrow = count <= items.len() / HEAD_RATIO;
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        Ok(Self { items, shortlist, is_narrow, head: OnceLock::new(), was_scanned: false.into(), serial, read })
    }

    pub fn head(&self, personal: &Index) -> Option<&Head> {
        let is_worth_it = || self.is_narrow && self.was_scanned.swap(true, Ordering::Relaxed);
        let make = || self.head.get_or_init(|| personal.head(|item| self.items.contains(item.row())));
        self.head.get().or_else(|| is_worth_it().then(make))
    }

    fn bytes(&self) -> usize {
        let head = if self.is_narrow { head_bytes(self.items.len()) } else { 0 };
        self.items.len() / 8 + self.shortlist.as_deref().map_or(0, size_of_val) + head
    }

    fn holds_for(&self, model: &Model) -> bool {
        let fields = Columns::of(model).fields;
        let is_same = |(at, column): &(usize, Weak<Column>)| {
            fields.get(*at).is_some_and(|field| Arc::as_ptr(&field.column) == column.as_ptr())
        };
        self.items.len() == model.items.len() && self.read.iter().all(is_same)
    }
}

/// An item of a head takes no more than a kilobyte.
fn head_bytes(items: usize) -> usize {
    Head::BYTES.min(items / HEAD_RATIO * 1024)
}

/// The fields of some items.
struct Columns<'a> {
    ids: &'a Arc<Ids>,
    fields: &'a [Field],
}

impl<'a> Columns<'a> {
    fn of(model: &'a Model) -> Self {
        Self { ids: &model.items, fields: model.catalog.as_ref().map_or(&[], |catalog| &catalog.fields) }
    }

    fn place(&self, name: &str) -> Result<usize, UnknownField> {
        find_field(self.fields.iter().map(|field| field.name.as_str()), name)
    }

    /// All the values that `items` have for a field.
    fn argument(&self, name: &str, items: &[Item]) -> Result<Argument, UnknownField> {
        let column = (name != ID_FIELD).then(|| self.place(name)).transpose()?.map(|at| &self.fields[at].column);
        let value = |item: &Item| column.map_or_else(|| Value::Text(self.ids.get(item.0)), |it| it.get(item.row()));
        let values: Vec<Scalar> = items.iter().map(value).flat_map(Scalar::all_of).collect();
        Ok((!values.is_empty()).then_some(values))
    }
}

impl ColumnSource for Columns<'_> {
    type Error = FilterError;

    fn count(&self) -> usize {
        self.ids.len()
    }

    fn column(&self, name: &str, _: FieldType) -> Result<Arc<Column>, FilterError> {
        if name == ID_FIELD {
            return Ok(Arc::new(Column::Text { words: self.ids.clone(), codes: (0..self.count() as u32).collect() }));
        }
        Ok(self.fields[self.place(name)?].column.clone())
    }
}

impl ColumnSource for Model {
    type Error = FilterError;

    fn count(&self) -> usize {
        self.items.len()
    }

    fn column(&self, name: &str, expected: FieldType) -> Result<Arc<Column>, FilterError> {
        Columns::of(self).column(name, expected)
    }
}

/// Fails where the condition would for every request, over a catalogue with these fields. Gives its placeholders.
pub(super) fn check(text: &FilterText, params: &Params, fields: &[Field]) -> Result<Vec<Placeholder>, FilterError> {
    check_as_written(text, params, fields).map_err(|error| with_correction(error, text, params, fields))
}

/// Gives the condition that was probably meant in place of the error, if that one is valid.
fn with_correction(error: FilterError, text: &FilterText, params: &Params, fields: &[Field]) -> FilterError {
    let check = |sql: &str| check_as_written(&FilterText { sql: sql.into(), ..*text }, params, fields);
    let Some(correction) = correct::mended(&text.sql, fields).filter(|_| check(&text.sql).is_err()) else {
        return error;
    };
    match check(&correction.sql) {
        Ok(_) => FilterError::Corrected(correction),
        // Once the spelling is mended, what remains says more than the parser did.
        Err(remaining @ (FilterError::UnknownField(_) | FilterError::WrongType { .. })) => remaining,
        Err(_) => error,
    }
}

fn check_as_written(text: &FilterText, params: &Params, fields: &[Field]) -> Result<Vec<Placeholder>, FilterError> {
    let no_items = Columns { ids: &Arc::default(), fields };
    let example = |placeholder: &Placeholder| match placeholder {
        Placeholder::Param(name) => Ok(params.get(name).cloned().flatten()),
        Placeholder::ItemField(name) if name == ID_FIELD => Ok(None),
        Placeholder::ItemField(name) => Ok(Some(Scalar::all_of(match fields[no_items.place(name)?].column.kind() {
            FieldType::Number => Value::Number(1.0),
            FieldType::Boolean => Value::Boolean(true),
            FieldType::Date => Value::Date(0),
            FieldType::Text | FieldType::List => Value::Text("text"),
        }))),
    };
    let filter = Filter::parse(&text.sql, text.read_date)?;
    filter.bind(&example, text.read_date)?.select(&no_items)?;
    Ok(filter.placeholders())
}

struct Parsed {
    filter: Filter,
    placeholders: Vec<Placeholder>,
}

/// A condition's text, and the value of each of its placeholders.
type Key = (String, Vec<Argument>);

#[derive(Clone)]
struct Bytes;

impl Weighter<String, Arc<Parsed>> for Bytes {
    fn weight(&self, sql: &String, _: &Arc<Parsed>) -> u64 {
        (BYTES_PER_LETTER * sql.len() + LIKE_BYTES * sql.to_lowercase().matches("like").count()).max(1024) as u64
    }
}

impl Weighter<Key, Arc<Passing>> for Bytes {
    fn weight(&self, (sql, arguments): &Key, passing: &Arc<Passing>) -> u64 {
        let text = |scalar: &Scalar| size_of::<Scalar>() + if let Scalar::Text(text) = scalar { text.len() } else { 0 };
        let key = sql.len() + arguments.iter().flatten().flatten().map(text).sum::<usize>();
        (key + passing.bytes()).max(4096) as u64
    }
}

pub(super) struct ConditionCache {
    parsed: Cache<String, Arc<Parsed>, Bytes>,
    results: Cache<Key, Arc<Passing>, Bytes>,
}

impl ConditionCache {
    pub fn new(items: usize) -> Self {
        // However large the catalogue, there is room for sixteen.
        let bytes = (CACHED_RESULTS * (items / 8 + head_bytes(items)))
            .clamp(LEAST_CACHE_BYTES, MOST_CACHE_BYTES)
            .max(16 * items / 4);
        // The cache has a shard for about every 32 entries that it expects, and an entry has to fit in one.
        let expected = (bytes / (items / 4 + head_bytes(items)).max(1)).min(CACHED_RESULTS);
        Self {
            parsed: Cache::with_weighter(64, PARSED_BYTES, Bytes),
            results: Cache::with_weighter(expected, bytes as u64, Bytes),
        }
    }

    /// Under a limit on the scan, only a result that is remembered can be had. `place` names the condition in an error.
    pub fn passing(
        &self,
        text: &FilterText,
        options: &ListOptions,
        (model, personal): (&Model, &Index),
        place: impl Fn(FilterError) -> QueryError,
    ) -> Result<Arc<Passing>, QueryError> {
        let place = |error| place(with_correction(error, text, &options.params, Columns::of(model).fields));
        let parsed = match self.parsed.get(&text.sql) {
            Some(parsed) => parsed,
            None if options.scan_limit.is_some() => return Err(QueryError::PastScanLimit),
            None => {
                let filter = Filter::parse(&text.sql, text.read_date).map_err(place)?;
                let parsed = Arc::new(Parsed { placeholders: filter.placeholders(), filter });
                self.parsed.insert(text.sql.clone(), parsed.clone());
                parsed
            }
        };
        let argument = |placeholder: &Placeholder| match (placeholder, &options.asked_items) {
            (Placeholder::Param(name), _) if let Some(value) = options.params.get(name) => Ok(value.clone()),
            (Placeholder::ItemField(name), Some(items)) => Ok(Columns::of(model).argument(name, items)?),
            _ => Err(FilterError::Unbound(placeholder.clone())),
        };
        let arguments = parsed.placeholders.iter().map(argument).collect::<Result<_, _>>().map_err(place)?;
        let key = (text.sql.clone(), arguments);
        if let Some(known) = self.results.get(&key).filter(|known| known.holds_for(model)) {
            return Ok(known);
        }
        if options.scan_limit.is_some() {
            return Err(QueryError::PastScanLimit);
        }
        let bound = parsed.filter.bind(&argument, text.read_date).map_err(place)?;
        let passing = Arc::new(Passing::new(&bound, model, personal).map_err(place)?);
        self.results.insert(key, passing.clone());
        Ok(passing)
    }
}
