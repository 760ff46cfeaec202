//! Splits delimited text into rows and cells.

use std::borrow::Cow;
use std::ops::Range;

use super::text::Span;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Separator {
    pub text: &'static str,
    /// Whether cells may be quoted.
    pub quoting: bool,
    /// Whether several in a row are one, as spaces are that line columns up.
    pub collapsing: bool,
}

impl Separator {
    /// In the order of preference among equals.
    pub const ALL: [Self; 6] =
        [Self::of("::").unquoted(), Self::of("\t"), Self::of(";"), Self::of(","), Self::of("|"), Self::of(" ")];

    const fn of(text: &'static str) -> Self {
        Self { text, quoting: true, collapsing: false }
    }

    pub const fn unquoted(self) -> Self {
        Self { quoting: false, ..self }
    }

    pub fn byte(self) -> u8 {
        if let &[byte] = self.text.as_bytes() { byte } else { 0x1f }
    }

    /// Text that is separated by [`byte`](Self::byte), with every other byte still in its place.
    pub fn prepare(self, text: &[u8]) -> Cow<'_, [u8]> {
        let mut prepared = Cow::from(text);
        if self.text.len() > 1 {
            for at in memchr::memmem::find_iter(text, self.text) {
                prepared.to_mut()[at..at + 2].copy_from_slice(&[self.byte(), b' ']);
            }
        }
        prepared
    }

    /// Whether a quoted cell, one of `cells` in its row, makes whole rows of `width` cells if its quotes are mere text.
    /// Only for tabs, which people hardly write in their text but to indent it.
    pub fn takes_in_rows(self, cell: &[u8], cells: usize, width: usize) -> bool {
        let count = |byte| memchr::memchr_iter(byte, cell).count();
        self.text == "\t"
            && count(b'\n') > 0
            && count(b'\t') + cells - 1 == (count(b'\n') + 1) * (width.max(2) - 1)
            && !cell.windows(2).any(|pair| pair == b"\n\t")
    }
}

pub(super) struct Record {
    /// The offset of the row in the text that was split.
    pub start: u32,
    cells: Range<u32>,
}

#[derive(Default)]
pub(super) struct Records<'a> {
    /// What the spans refer to.
    pub text: Cow<'a, [u8]>,
    pub rows: Vec<Record>,
    cells: Vec<Span>,
}

impl<'a> Records<'a> {
    /// `text` is what [`Separator::prepare`] gave.
    pub fn split(text: &'a [u8], separator: Separator) -> csv::Result<Self> {
        let records = Self::in_place(text, separator).map_or_else(|| Self::unescaped(text, separator), Ok)?;
        Ok(if separator.collapsing { records.without_empty_cells() } else { records })
    }

    fn without_empty_cells(self) -> Self {
        let mut records = Self::default();
        for record in &self.rows {
            records.cells.extend(self.cells(record).iter().filter(|cell| !cell.range().is_empty()));
            records.end_row(record.start as usize);
        }
        Self { text: self.text, ..records }
    }

    /// Whether a row is empty, or is a rule or footer such as database shells print.
    #[inline]
    pub fn is_filler(&self, cells: &[Span]) -> bool {
        let mut filled = cells.iter().map(|cell| cell.of(&self.text).trim_ascii()).filter(|cell| !cell.is_empty());
        let is_rule = |cell: &[u8]| cell.len() > 1 && cell.iter().all(|byte| b"-+: ".contains(byte));
        match filled.next() {
            Some(first @ [b'-' | b'+' | b':', ..]) => is_rule(first) && filled.all(is_rule),
            Some(first @ [b'(', b'0'..=b'9', ..]) => {
                let line = std::iter::once(first).chain(filled).collect::<Vec<_>>().join(&b' ');
                let words = &line[1 + line[1..].iter().take_while(|byte| byte.is_ascii_digit()).count()..];
                matches!(words, b" row)" | b" rows)" | b" row affected)" | b" rows affected)")
            }
            Some(b"\\.") => cells.len() == 1,
            first => first.is_none(),
        }
    }

    #[inline]
    pub fn cells(&self, record: &Record) -> &[Span] {
        &self.cells[record.cells.start as usize..record.cells.end as usize]
    }

    #[inline]
    fn end_row(&mut self, start: usize) {
        let cells = self.rows.last().map_or(0, |last| last.cells.end)..self.cells.len() as u32;
        self.rows.push(Record { start: start as u32, cells });
    }

    fn unescaped(text: &[u8], separator: Separator) -> csv::Result<Self> {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(separator.byte()).quoting(separator.quoting).has_headers(false).flexible(true);
        let (mut reader, mut record, mut start) = (builder.from_reader(text), csv::ByteRecord::new(), 0);
        let (mut records, mut copy) = (Self::default(), Vec::with_capacity(text.len()));
        while reader.read_byte_record(&mut record)? {
            records.cells.extend(record.iter().map(|cell| Span::pushed(cell, &mut copy)));
            records.end_row(start);
            start = reader.position().byte() as usize;
        }
        Ok(Self { text: copy.into(), ..records })
    }

    /// Several times as fast, but `None` if there is a quote anywhere but around a cell.
    fn in_place(text: &'a [u8], separator: Separator) -> Option<Self> {
        let (separator, quoting) = (separator.byte(), separator.quoting);
        let (rows, cells) = (Vec::with_capacity(text.len() / 16), Vec::with_capacity(text.len() / 4));
        let mut records = Self { text: text.into(), rows, cells };
        let (mut start, mut from, mut quotes) = (0, 0, 0);
        for end in positions(text, |byte| (byte == separator) | (byte == b'\n') | (byte == b'\r')) {
            let quoted = match text[from..end] {
                [b'"', .., b'"'] if quoting => 1,
                [b'"', ..] if quoting => continue,
                _ => 0,
            };
            records.cells.push(Span::new(from + quoted..end - quoted));
            (from, quotes) = (end + 1, quotes + 2 * quoted);
            if text.get(end) != Some(&separator) {
                records.end_row(std::mem::replace(&mut start, from));
            }
        }
        (!quoting || memchr::memchr_iter(b'"', text).count() == quotes).then_some(records)
    }
}

/// The offsets of the wanted bytes, and then the length. Unlike `memchr`, it is quick when they lie close together.
#[inline]
pub(super) fn positions(text: &[u8], is_wanted: impl Fn(u8) -> bool) -> impl Iterator<Item = usize> {
    // Moves the low bits of a word's eight bytes into its top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let (mut read, mut mask) = (0, 0u64);
    std::iter::from_fn(move || {
        while mask == 0 {
            let rest = text.get(read..)?;
            mask = match rest.first_chunk::<64>() {
                Some(bytes) => {
                    let flags = bytes.map(|byte| u8::from(is_wanted(byte)));
                    let words = flags.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
                    words.rev().fold(0, |mask, word| mask << 8 | word.wrapping_mul(GATHER) >> 56)
                }
                None => rest.iter().rev().fold(1, |mask, &byte| mask << 1 | u64::from(is_wanted(byte))),
            };
            read += 64;
        }
        let at = read - 64 + mask.trailing_zeros() as usize;
        mask &= mask - 1;
        Some(at)
    })
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    /// Without empty lines, which only the slow way leaves out.
    fn table(records: &Records) -> Vec<Vec<Vec<u8>>> {
        let cells = |row| records.cells(row).iter().map(|span| span.of(&records.text).to_vec()).collect::<Vec<_>>();
        records.rows.iter().map(cells).filter(|cells| *cells != [b""]).collect()
    }

    #[test]
    fn splitting_in_place_agrees_with_the_csv_crate() {
        let pieces = ["a", "bcdefghijklmnopqrstuvwxyz", ",", ",", "\n", "\r\n", " ", "\"", ",\"x\",", "\n\"y,\n\"\n"];
        let (mut rng, mut compared) = (SmallRng::seed_from_u64(1), 0);
        for _ in 0..5000 {
            let text: String = (0..rng.random_range(0..25)).map(|_| *pieces.choose(&mut rng).unwrap()).collect();
            if let Some(records) = Records::in_place(text.as_bytes(), Separator::of(",")) {
                let expected = Records::unescaped(text.as_bytes(), Separator::of(",")).unwrap();
                assert_eq!(table(&records), table(&expected), "{text:?}");
                compared += 1;
            }
        }
        assert!(compared > 1000, "{compared}");
    }
}
