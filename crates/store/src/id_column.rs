//! Turns the cells of an id column into row numbers.

use alsike_engine::ids::{Ids, plain_integer, whole_number};
use foldhash::HashMap;

use crate::table::{Cell, is_null_word};

const MAX_ID_BYTES: usize = 1024;

/// The row of an id that turned out to be a word for "missing".
pub(crate) const NO_ID: u32 = u32::MAX;

/// An id that has been checked. Integers skip the hashing and comparing of text.
#[derive(Clone, Copy)]
pub(crate) enum Key<'a> {
    Integer(i64),
    Text(&'a str),
}

impl<'a> Key<'a> {
    /// `None` for a blank. An error follows the cell's text.
    #[inline]
    pub fn of(cell: Cell<'a>) -> Result<Option<Self>, &'static str> {
        let whole = |number: f64, exact_up_to: f64| match number {
            _ if number.is_nan() => Ok(None),
            _ if number.abs() > exact_up_to => {
                Err("is too large for its floating-point column; store ids as integers or text")
            }
            _ if number != number as i64 as f64 => Err("is a fraction, not an id"),
            _ => Ok(Some(Self::Integer(number as i64))),
        };
        match cell {
            Cell::Blank | Cell::Text("\\N") => Ok(None),
            Cell::Integer(number) => Ok(Some(Self::Integer(number))),
            Cell::Text(text) => plain_integer(text).map(Self::Integer).map_or_else(|| Self::text(text), Ok).map(Some),
            Cell::Single(number) => whole(number.into(), 2f64.powi(24)),
            Cell::Double(number) => whole(number, 2f64.powi(53)),
            Cell::Boolean(_) | Cell::Time(_) | Cell::Vector(_) => Err("is not an id"),
        }
    }

    fn text(text: &'a str) -> Result<Self, &'static str> {
        match text.as_bytes() {
            bytes if bytes.len() > MAX_ID_BYTES => Err("is longer than the 1,024 bytes that an id may have"),
            bytes if memchr::memchr2(b'\n', b'\r', bytes).is_some() => {
                Err("is an id with a line break; is a quote out of place?")
            }
            [b'1'..=b'9', b'.' | b',', .., b'E', b'+', b'0'..=b'9', b'0'..=b'9'] => {
                Err("is an id that a spreadsheet has rounded; format the column as text and export it again")
            }
            _ => Ok(Self::Text(text)),
        }
    }
}

#[derive(Default)]
pub(crate) struct IdColumn {
    ids: Ids,
    integers: HashMap<i64, u32>,
}

impl IdColumn {
    #[inline]
    pub fn intern(&mut self, key: Key) -> u32 {
        match key {
            Key::Text(text) => self.ids.intern(text),
            Key::Integer(number) => {
                *self.integers.entry(number).or_insert_with(|| self.ids.intern(itoa::Buffer::new().format(number)))
            }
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
