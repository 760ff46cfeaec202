//! Finds the quoted cells of delimited text, and whether a backslash or a second quote escapes a quote in them.

use std::ops::Range;

use memchr::{memchr_iter, memmem, memrchr};

#[derive(Default)]
pub(super) struct Quotes {
    cells: Vec<Range<usize>>,
    /// Where a quote opens that is still open at the end.
    pub open: Option<usize>,
    /// Whether `\"` is a quote inside a cell, as MySQL and PHP write it.
    pub backslashes: bool,
    /// Closing quotes that do not end their cell.
    misplaced: usize,
}

impl Quotes {
    /// Backslashes escape if they did in earlier text, or if the quotes make more sense that way.
    pub fn find(bytes: &[u8], separator: u8, backslashes: bool, is_whole: bool) -> Self {
        let faults = |quotes: &Self| quotes.misplaced + usize::from(is_whole && quotes.open.is_some());
        let found = Self::scan(bytes, separator, backslashes);
        if backslashes || faults(&found) == 0 || memmem::find(bytes, b"\\\"").is_none() {
            return found;
        }
        std::cmp::min_by_key(found, Self::scan(bytes, separator, true), faults)
    }

    fn scan(bytes: &[u8], separator: u8, backslashes: bool) -> Self {
        let is_edge = |&byte: &u8| byte == separator || byte == b'\n' || byte == b'\r';
        let is_escaped = |at: usize| bytes[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1;
        let mut quotes = Self { backslashes, ..Self::default() };
        let mut from = 0;
        for at in memchr_iter(b'"', bytes) {
            if at < from {
                continue;
            }
            from = at + 1;
            match quotes.open {
                // A quote inside a cell, as in `5" disk`, opens nothing.
                None => quotes.open = (at == 0 || is_edge(&bytes[at - 1])).then_some(at),
                Some(_) if backslashes && is_escaped(at) => {}
                Some(_) if bytes.get(from) == Some(&b'"') => from += 1,
                Some(start) => {
                    quotes.cells.push(start..at);
                    quotes.open = None;
                    quotes.misplaced += usize::from(!bytes.get(from).is_none_or(is_edge));
                }
            }
        }
        quotes
    }

    /// Where the last whole row of the scanned `bytes` ends.
    pub fn end_of_rows(&self, bytes: &[u8]) -> usize {
        let mut limit = self.open.unwrap_or(bytes.len());
        while let Some(at) = memrchr(b'\n', &bytes[..limit]).or_else(|| memrchr(b'\r', &bytes[..limit])) {
            let before = self.cells.partition_point(|cell| cell.start < at);
            match self.cells[..before].last().filter(|cell| cell.contains(&at)) {
                Some(cell) => limit = cell.start,
                None => return at + 1,
            }
        }
        0
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn backslashes_in_standard_csv_are_never_taken_for_escapes() {
        let mut rng = SmallRng::seed_from_u64(1);
        for _ in 0..2000 {
            let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
            for _ in 0..3 {
                let mut cell = || (0..rng.random_range(0..5)).map(|_| *b"a\\\",\n".choose(&mut rng).unwrap()).collect();
                writer.write_record::<[Vec<u8>; 2], _>([cell(), cell()]).unwrap();
            }
            let text = writer.into_inner().unwrap();
            let quotes = Quotes::find(&text, b',', false, true);
            assert_eq!((quotes.backslashes, quotes.end_of_rows(&text)), (false, text.len()));
        }
    }
}
