//! What each column holds, judged by a sample of its cells.

use std::cell::OnceCell;

use alsike_engine::ids::Ids;
use alsike_tables::table::{Among, Cell, Chunk};
use alsike_tables::time;

use crate::events::words;

/// Fewer rows than this say little about how often values come again.
pub(crate) const LEAST_ROWS: usize = 20;
/// It takes this many repeats of one column's values to show that they decide another's.
const LEAST_REPEATS: usize = 5;
/// A scale of ratings goes no higher, unless its column is named for it.
const SMALL_SCALE: f64 = 10.0;
/// Longer text is prose.
const LONGEST_ID: usize = 200;

/// A column is profiled when it is first asked about.
pub(crate) struct Sample {
    /// `None` if no rows were looked at.
    chunk: Option<Chunk>,
    profiles: Vec<OnceCell<Profile>>,
}

impl Sample {
    pub fn new(chunk: Option<Chunk>, columns: usize) -> Self {
        Self { chunk, profiles: (0..columns).map(|_| OnceCell::new()).collect() }
    }

    pub fn of(&self, column: usize) -> &Profile {
        self.profiles[column]
            .get_or_init(|| self.chunk.as_ref().map(|chunk| Profile::new(chunk, column)).unwrap_or_default())
    }
}

/// Every count is of rows.
#[derive(Default)]
pub(crate) struct Profile {
    /// The distinct values.
    pub values: Ids,
    /// Each row's place among them, or `None` for a blank.
    codes: Vec<Option<u32>>,
    /// One for each row that has a number, or true or false.
    pub numbers: Vec<f64>,
    filled: usize,
    dates: usize,
    /// Numbers that are recent as times.
    epochs: usize,
    leading_digits: usize,
    /// Objects and lists.
    nested: usize,
    /// Prose, and true or false.
    no_ids: usize,
}

impl Profile {
    fn new(chunk: &Chunk, column: usize) -> Self {
        let mut profile = Self::default();
        for row in 0..chunk.rows {
            let cell = chunk.cell(row, column).or_null();
            let text = if let Cell::Vector(_) = cell { "[]".into() } else { cell.text() };
            profile.codes.push((cell != Cell::Blank).then(|| profile.values.intern(&text)));
            if cell.is_missing(Among::Values) {
                continue;
            }
            let number = chunk.number(column, cell).ok().or(cell.boolean().map(f64::from));
            profile.filled += 1;
            profile.numbers.extend(number);
            profile.dates += usize::from(number.is_none() && time::parse_date(&text).is_some());
            profile.epochs += usize::from(number.and_then(time::from_number).is_some_and(time::is_recent));
            profile.leading_digits += usize::from(text.starts_with(|letter: char| letter.is_ascii_digit()));
            profile.nested += usize::from(
                matches!(text.as_bytes(), [b'[', .., b']']) || text.starts_with('{') && text.contains("\":"),
            );
            profile.no_ids += usize::from(text.len() > LONGEST_ID || cell.boolean().is_some());
        }
        profile
    }

    pub fn rows(&self) -> usize {
        self.codes.len()
    }

    fn is_mostly(&self, count: usize) -> bool {
        2 * count > self.filled
    }

    pub fn is_blank(&self) -> bool {
        self.rows() > 0 && self.filled == 0
    }

    pub fn is_full(&self) -> bool {
        self.filled > 0 && 10 * self.filled >= 9 * self.rows()
    }

    /// Whether nearly every filled cell has a value of its own.
    pub fn is_unique(&self) -> bool {
        10 * self.values.len() >= 9 * self.filled
    }

    pub fn has_repeats(&self) -> bool {
        self.values.len() < self.filled
    }

    pub fn has_numbers(&self) -> bool {
        self.is_mostly(self.numbers.len())
    }

    pub fn has_fractions(&self) -> bool {
        self.has_numbers() && self.numbers.iter().any(|number| number.fract() != 0.0)
    }

    pub fn has_dates(&self) -> bool {
        self.is_mostly(self.dates)
    }

    /// Ids can look the same.
    pub fn has_epochs(&self) -> bool {
        self.filled > 0 && 10 * self.epochs >= 9 * self.filled
    }

    /// True of numbers, and of dates in most spellings, known or not.
    pub fn starts_with_digits(&self) -> bool {
        self.is_mostly(self.leading_digits)
    }

    pub fn is_nested(&self) -> bool {
        self.is_mostly(self.nested)
    }

    pub fn has_event_names(&self) -> bool {
        words::are_event_names(&self.values)
    }

    pub fn is_small_scale(&self) -> bool {
        self.has_numbers() && self.numbers.iter().all(|number| number.abs() <= SMALL_SCALE)
    }

    /// Nothing but yes and no, as 1 and 0 or -1.
    pub fn is_flag(&self) -> bool {
        self.filled > 0
            && self.numbers.len() == self.filled
            && self.numbers.iter().all(|it| [-1.0, 0.0, 1.0].contains(it))
    }

    pub fn may_be_ids(&self) -> bool {
        let least_values = if self.rows() < LEAST_ROWS { self.rows().min(2) } else { 4 };
        self.values.len() >= least_values
            && !(self.has_dates() || self.has_fractions() || self.has_event_names())
            && !self.is_mostly(self.nested + self.no_ids)
    }

    /// Whether this column is a property of the `key` column, as a category or a price is of the item.
    pub fn is_fixed_by(&self, key: &Self) -> bool {
        let mut firsts = vec![None; key.values.len()];
        let mut repeats = 0;
        let mut changes = 0;
        for (key, own) in key.codes.iter().zip(&self.codes).filter_map(|(key, own)| key.zip(*own)) {
            let first = &mut firsts[key as usize];
            repeats += usize::from(first.is_some());
            changes += usize::from(*first.get_or_insert(own) != own);
        }
        self.values.len() > 1 && repeats >= LEAST_REPEATS && 20 * changes <= repeats
    }

    /// The share of rows that have the same values in this column and in `other` as an earlier row.
    pub fn repeated_pairs(&self, other: &Self) -> f64 {
        let pairs = || self.codes.iter().zip(&other.codes).filter_map(|(own, other)| own.zip(*other));
        let distinct: foldhash::HashSet<_> = pairs().collect();
        (pairs().count() - distinct.len()) as f64 / self.rows().max(1) as f64
    }
}
