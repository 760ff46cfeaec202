//! Turns the cells of an id column into row numbers.

use alsike_engine::ids::{Ids, MAX_ID_BYTES, whole_number};
use arrow_array::builder::LargeStringBuilder;

use crate::digests::{Digest, DigestRows};
use alsike_tables::error::Error;
use alsike_tables::table::{Cell, Chunk, is_null_mark, is_null_word};

/// In place of a row: the id is not known yet, or turned out to be a word for "missing".
pub(crate) const NO_ID: u32 = u32::MAX;

#[inline(always)]
pub(crate) fn is_blank(cell: Cell) -> bool {
    match cell {
        Cell::Blank => true,
        Cell::Text(text) => is_null_mark(text),
        Cell::Single(number) => number.is_nan(),
        Cell::Double(number) => number.is_nan(),
        _ => false,
    }
}

/// The id in a cell that is not blank. An error follows the cell's text.
fn spelled<'a>(cell: Cell<'a>, digits: &'a mut itoa::Buffer) -> Result<&'a str, &'static str> {
    let whole = |number: f64, exact_up_to: f64| match number {
        _ if number.abs() > exact_up_to => {
            Err("is too large for its floating-point column; store ids as integers or text")
        }
        _ if number != number as i64 as f64 => Err("is a fraction, not an id"),
        _ => Ok(number as i64),
    };
    match cell {
        Cell::Integer(number) => Ok(digits.format(number)),
        Cell::Single(number) => Ok(digits.format(whole(number.into(), 2f64.powi(24))?)),
        Cell::Double(number) => Ok(digits.format(whole(number, 2f64.powi(53))?)),
        Cell::Text(text) => match text.as_bytes() {
            bytes if bytes.len() > MAX_ID_BYTES => Err("is longer than the 1,024 bytes that an id may have"),
            bytes if memchr::memchr2(b'\n', b'\r', bytes).is_some() => {
                Err("is an id with a line break; is a quote out of place?")
            }
            [b'1'..=b'9', b'.' | b',', .., b'E', b'+', b'0'..=b'9', b'0'..=b'9'] => {
                Err("is an id that a spreadsheet has rounded; format the column as text and export it again")
            }
            _ => Ok(text),
        },
        Cell::Blank | Cell::Boolean(_) | Cell::Time(_) | Cell::Vector(_) => Err("is not an id"),
    }
}

#[derive(Default)]
pub(crate) struct IdColumn {
    ids: LargeStringBuilder,
    rows: DigestRows,
}

impl IdColumn {
    /// The row of each of these cells' ids, and [`NO_ID`] for blanks and for those that have yet to be interned.
    pub fn find_all(&self, chunk: &Chunk, rows: &[u32], column: usize) -> Vec<u32> {
        let digests: Vec<Digest> = rows.iter().map(|&row| Digest::of(chunk.cell(row as usize, column))).collect();
        let mut found = vec![NO_ID; rows.len()];
        self.rows.find_all(&digests, &mut found);
        found
    }

    /// The row of a cell's id, which is checked and added if it is new. `None` for a blank.
    pub fn intern(&mut self, chunk: &Chunk, row: usize, column: usize) -> Result<Option<u32>, Error> {
        let (cell, mut known) = (chunk.cell(row, column), [NO_ID]);
        let digest = Digest::of(cell);
        self.rows.find_all(&[digest], &mut known);
        if known != [NO_ID] || is_blank(cell) {
            return Ok(Some(known[0]).filter(|&row| row != NO_ID));
        }
        let mut digits = itoa::Buffer::new();
        self.ids.append_value(spelled(cell, &mut digits).map_err(|problem| chunk.error(row, column, problem))?);
        Ok(Some(self.rows.insert(digest)))
    }

    /// The ids in their final order, and the new row of each row given out so far.
    ///
    /// In a column of whole numbers, `17850.0` means `17850`, and a word such as `NA` gets [`NO_ID`].
    pub fn finish(self) -> (Ids, Vec<u32>) {
        let Self { mut ids, rows } = self;
        drop(rows);
        let ids = ids.finish();
        let all = || ids.iter().flatten();
        let is_missing = |id: &str| is_null_word(id) || id.eq_ignore_ascii_case("nan");
        let present = || all().filter(|id| !is_missing(id));
        if present().next().is_none() || !present().all(|id| whole_number(id).is_some()) {
            return Ids::sorted(all());
        }
        let (sorted, rows) = Ids::sorted(present().filter_map(whole_number));
        let mut rows = rows.into_iter();
        (sorted, all().map(|id| if is_missing(id) { NO_ID } else { rows.next().unwrap_or(NO_ID) }).collect())
    }
}
