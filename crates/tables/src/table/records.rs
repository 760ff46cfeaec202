//! Splits delimited text into rows and cells.

use std::borrow::Cow;
use std::ops::Range;

use super::missing::{Among, is_missing};
use super::numbers::{self, Marks};
use super::text::Span;

const SURE_TOTALS: [&str; 5] = ["grand total", "subtotal", "total result", "gesamtergebnis", "total général"];
const TOTALS: [&str; 5] = ["total", "totals", "sum", "summe", "gesamt"];

/// Whether a cell starts with the first two letters of one of those labels.
#[inline(always)]
pub(super) fn starts_like_total(cell: &[u8]) -> bool {
    let [first, second, ..] = *cell else { return false };
    matches!([first | 0x20, second | 0x20], [b'g', b'r' | b'e'] | [b's', b'u'] | [b't', b'o'])
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Separator {
    pub text: &'static str,
    /// Whether cells may be quoted.
    pub quoting: bool,
    /// Whether several in a row are one, as spaces are that line columns up.
    pub collapsing: bool,
    /// Whether a backslash escapes inside quotes.
    pub backslashes: bool,
}

impl Separator {
    /// In the order of preference among equals.
    pub const ALL: [Self; 6] =
        [Self::of("::").unquoted(), Self::of("\t"), Self::of(";"), Self::of(","), Self::of("|"), Self::of(" ")];

    pub const COMMA: Self = Self::of(",");

    const fn of(text: &'static str) -> Self {
        Self { text, quoting: true, collapsing: false, backslashes: false }
    }

    pub const fn unquoted(self) -> Self {
        Self { quoting: false, ..self }
    }

    pub fn byte(self) -> u8 {
        if let &[byte] = self.text.as_bytes() { byte } else { 0x1f }
    }

    /// Text that is separated by [`byte`](Self::byte), with every other byte still in its place.
    fn prepare(self, text: &[u8]) -> Cow<'_, [u8]> {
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

pub(super) struct SplitRow {
    /// The offset of the row in the text that was split.
    pub start: u32,
    cells: Range<u32>,
}

#[derive(Default)]
pub(super) struct SplitRows {
    /// What the spans refer to.
    pub text: Vec<u8>,
    pub rows: Vec<SplitRow>,
    cells: Vec<Span>,
}

impl SplitRows {
    pub fn split(text: &[u8], separator: Separator) -> csv::Result<Self> {
        let text = separator.prepare(text);
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(separator.byte()).quoting(separator.quoting).has_headers(false).flexible(true);
        builder.escape(separator.backslashes.then_some(b'\\'));
        let mut reader = builder.from_reader(&text[..]);
        let mut record = csv::ByteRecord::new();
        let mut records = Self { text: Vec::with_capacity(text.len() + 1), ..Self::default() };
        let mut start = 0;
        while reader.read_byte_record(&mut record)? {
            let first_cell = records.cells.len() as u32;
            let cells = record.iter().filter(|cell| !(separator.collapsing && cell.is_empty()));
            records.cells.extend(cells.map(|cell| Span::pushed(cell, &mut records.text)));
            records.rows.push(SplitRow { start, cells: first_cell..records.cells.len() as u32 });
            start = reader.position().byte() as u32;
        }
        Ok(records)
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

    /// Whether a row is a report's sum: a label such as `Grand Total`, and then only numbers. A bare `Total` could be
    /// an id, so it also takes a blank cell or the end of the table.
    #[inline]
    pub fn is_total(&self, cells: &[Span], is_last: bool) -> bool {
        let texts = || cells.iter().map(|cell| cell.of(&self.text).trim_ascii());
        let mut filled = texts().filter(|cell| !cell.is_empty());
        let Some(label) = filled.next().map(|label| label.strip_suffix(b":").unwrap_or(label)) else { return false };
        let is_among = |labels: &[&str]| labels.iter().any(|known| label.eq_ignore_ascii_case(known.as_bytes()));
        let is_label = is_among(&SURE_TOTALS) || is_among(&TOTALS) && (is_last || texts().any(<[u8]>::is_empty));
        let is_sum = |cell: &[u8]| {
            let text = String::from_utf8_lossy(cell);
            numbers::parse(text.trim_end_matches('%'), Marks::POINT).is_ok() || is_missing(&text, Among::Values)
        };
        is_label && cells.len() > 1 && filled.all(|cell| is_sum(cell) || cell.eq_ignore_ascii_case(b"total"))
    }

    #[inline]
    pub fn cells(&self, record: &SplitRow) -> &[Span] {
        &self.cells[record.cells.start as usize..record.cells.end as usize]
    }
}
