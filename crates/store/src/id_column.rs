//! Turns the cells of an id column into row numbers.

use alsike_engine::ids::{Ids, MAX_ID_BYTES, whole_number};
use alsike_tables::error::Error;
use alsike_tables::table::{Among, Cell, Chunk, is_missing};

/// In place of a row: the id is not known yet, or turned out to be a word for "missing".
pub(crate) const NO_ID: u32 = u32::MAX;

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

/// Ids from 0 up to this are looked up by their value, in a table of at most 16 MB.
const DIRECT_IDS: usize = 1 << 22;

/// The rows of the ids that came as integers, which are found several times as fast as their text.
#[derive(Default)]
struct IntegerRows {
    direct: Vec<u32>,
    hashed: foldhash::HashMap<i64, u32>,
}

impl IntegerRows {
    #[inline]
    fn find(&self, id: i64) -> Option<u32> {
        match usize::try_from(id) {
            Ok(place @ ..DIRECT_IDS) => self.direct.get(place).copied().filter(|&row| row != NO_ID),
            _ => self.hashed.get(&id).copied(),
        }
    }

    fn insert(&mut self, id: i64, row: u32) {
        match usize::try_from(id) {
            Ok(place @ ..DIRECT_IDS) => {
                self.direct.resize(self.direct.len().max(place + 1), NO_ID);
                self.direct[place] = row;
            }
            _ => _ = self.hashed.insert(id, row),
        }
    }
}

#[derive(Default)]
pub(crate) struct IdColumn {
    ids: Ids,
    integers: IntegerRows,
}

impl IdColumn {
    /// The row of each of these cells' ids, and [`NO_ID`] for blanks and for those that have yet to be interned.
    pub fn find_all(&self, chunk: &Chunk, rows: &[u32], column: usize) -> Vec<u32> {
        let mut digits = itoa::Buffer::new();
        // Logs are often sorted by user, so most rows repeat the id before them.
        let mut previous = (Cell::Blank, NO_ID);
        let find = |&row: &u32| {
            let cell = chunk.cell(row as usize, column);
            if let Cell::Integer(id) = cell {
                return self.integers.find(id).unwrap_or(NO_ID);
            }
            if cell != previous.0 {
                // Text is checked once, when it is interned.
                let id = if let Cell::Text(text) = cell { Some(text) } else { spelled(cell, &mut digits).ok() };
                previous = (cell, id.and_then(|id| self.ids.find(id)).unwrap_or(NO_ID));
            }
            previous.1
        };
        rows.iter().map(find).collect()
    }

    /// The row of a cell's id, which is checked and added if it is new. `None` for a blank.
    pub fn intern(&mut self, chunk: &Chunk, row: usize, column: usize) -> Result<Option<u32>, Error> {
        let cell = chunk.cell(row, column);
        if cell.is_missing(Among::Ids) {
            return Ok(None);
        }
        let mut digits = itoa::Buffer::new();
        if let Cell::Integer(id) = cell {
            let known = self.integers.find(id);
            let row = known.unwrap_or_else(|| self.ids.intern(digits.format(id)));
            if known.is_none() {
                self.integers.insert(id, row);
            }
            return Ok(Some(row));
        }
        let id = spelled(cell, &mut digits).map_err(|problem| chunk.error(row, column, problem))?;
        Ok(Some(self.ids.intern(id)))
    }

    /// The ids in their final order, and the new row of each row given out so far.
    ///
    /// In a column of whole numbers, `17850.0` means `17850`, and a word such as `NA` gets [`NO_ID`].
    pub fn finish(self) -> (Ids, Vec<u32>) {
        let all = || self.ids.iter();
        let is_missing = |id: &str| is_missing(id, Among::Values);
        let present = || all().filter(|id| !is_missing(id));
        if present().next().is_none() || !present().all(|id| whole_number(id).is_some()) {
            return Ids::sorted(all());
        }
        let (sorted, rows) = Ids::sorted(present().filter_map(whole_number));
        let mut rows = rows.into_iter();
        (sorted, all().map(|id| if is_missing(id) { NO_ID } else { rows.next().unwrap_or(NO_ID) }).collect())
    }
}
