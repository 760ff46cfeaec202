//! Turns the cells of an id column into row numbers.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use alsike_engine::ids::{Ids, plain_integer, whole_number};
use hashbrown::HashTable;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use crate::table::{Cell, is_null_word};

const MAX_ID_BYTES: usize = 1024;

/// The row of an id that turned out to be a word for "missing".
pub(crate) const NO_ID: u32 = u32::MAX;

/// So that nobody can prepare two ids with one digest.
static SEED: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(0));

/// Stands for an id, so that finding one again reads no text, which would cost two more cache misses.
/// Integers get different ones. Among 100 million texts, two share one with a chance under 10^-13.
#[derive(Clone, Copy, PartialEq)]
#[repr(C, packed(4))]
struct Digest(u64, u32);

#[derive(Clone, Copy)]
enum Id<'a> {
    Integer(i64),
    Text(&'a str),
}

/// An id that has been checked.
#[derive(Clone, Copy)]
pub(crate) struct Key<'a> {
    id: Id<'a>,
    digest: Digest,
}

impl<'a> Key<'a> {
    #[inline]
    fn integer(number: i64) -> Self {
        // Each step can be undone, so no two numbers meet.
        let mixed = (number as u64 ^ *SEED).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mixed = (mixed ^ mixed >> 32).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        Self { id: Id::Integer(number), digest: Digest(mixed ^ mixed >> 32, 0) }
    }

    /// `None` for a blank. An error follows the cell's text.
    #[inline]
    pub fn of(cell: Cell<'a>) -> Result<Option<Self>, &'static str> {
        let whole = |number: f64, exact_up_to: f64| match number {
            _ if number.is_nan() => Ok(None),
            _ if number.abs() > exact_up_to => {
                Err("is too large for its floating-point column; store ids as integers or text")
            }
            _ if number != number as i64 as f64 => Err("is a fraction, not an id"),
            _ => Ok(Some(Self::integer(number as i64))),
        };
        match cell {
            Cell::Blank | Cell::Text("\\N") => Ok(None),
            Cell::Integer(number) => Ok(Some(Self::integer(number))),
            Cell::Text(text) => plain_integer(text).map(Self::integer).map_or_else(|| Self::text(text), Ok).map(Some),
            Cell::Single(number) => whole(number.into(), 2f64.powi(24)),
            Cell::Double(number) => whole(number, 2f64.powi(53)),
            Cell::Boolean(_) | Cell::Time(_) | Cell::Vector(_) => Err("is not an id"),
        }
    }

    #[inline]
    fn text(text: &'a str) -> Result<Self, &'static str> {
        match text.as_bytes() {
            bytes if bytes.len() > MAX_ID_BYTES => Err("is longer than the 1,024 bytes that an id may have"),
            bytes if memchr::memchr2(b'\n', b'\r', bytes).is_some() => {
                Err("is an id with a line break; is a quote out of place?")
            }
            [b'1'..=b'9', b'.' | b',', .., b'E', b'+', b'0'..=b'9', b'0'..=b'9'] => {
                Err("is an id that a spreadsheet has rounded; format the column as text and export it again")
            }
            bytes => {
                let hash = xxh3_128_with_seed(bytes, *SEED);
                Ok(Self { id: Id::Text(text), digest: Digest(hash as u64, (hash >> 64) as u32) })
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct IdColumn {
    ids: Ids,
    rows: HashTable<(Digest, u32)>,
}

impl IdColumn {
    #[inline]
    fn find(&self, Key { digest, .. }: &Key) -> Option<u32> {
        self.rows.find(digest.0, |(known, _)| known == digest).map(|&(_, row)| row)
    }

    pub fn intern(&mut self, key: Key) -> u32 {
        self.find(&key).unwrap_or_else(|| {
            let row = match key.id {
                Id::Text(text) => self.ids.intern(text),
                Id::Integer(number) => self.ids.intern(itoa::Buffer::new().format(number)),
            };
            self.rows.insert_unique(key.digest.0, (key.digest, row), |(digest, _)| digest.0);
            row
        })
    }

    /// Appends the row of each key. Lookups alone come first, since the CPU can overlap their cache misses.
    pub fn intern_all(&mut self, keys: &[Key], rows: &mut Vec<u32>) {
        let start = rows.len();
        rows.extend(keys.iter().map(|key| self.find(key).unwrap_or(NO_ID)));
        for (row, &key) in rows[start..].iter_mut().zip(keys).filter(|(row, _)| **row == NO_ID) {
            *row = self.intern(key);
        }
    }

    /// The ids in their final order, and the new row of each row given out so far.
    ///
    /// In a column of whole numbers, `17850.0` means `17850`, and a word such as `NULL` gets [`NO_ID`].
    pub fn finish(self) -> (Ids, Vec<u32>) {
        let Self { ids, .. } = self;
        let is_missing = |id: &str| is_null_word(id) || id.eq_ignore_ascii_case("nan");
        let present = || ids.iter().filter(|id| !is_missing(id));
        if present().next().is_none() || !present().all(|id| whole_number(id).is_some()) {
            return Ids::sorted(ids.iter());
        }
        let (sorted, rows) = Ids::sorted(present().filter_map(whole_number));
        let mut rows = rows.into_iter();
        (sorted, ids.iter().map(|id| if is_missing(id) { NO_ID } else { rows.next().unwrap_or(NO_ID) }).collect())
    }
}
