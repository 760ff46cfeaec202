//! Finds the separator, the header and the first row of data in the start of a delimited file.

use std::borrow::Cow;

use alsike_engine::time;

use super::Hints;
use super::numbers::{self, Marks};
use crate::names::normalized;

/// In the order of preference among equals.
const SEPARATORS: [&str; 6] = ["::", "\t", ";", ",", "|", " "];
const SAMPLE_ROWS: usize = 2000;
/// The header is among this many first rows that are not empty.
const HEADER_ROWS: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Separator(&'static str);

impl Separator {
    /// The separator as one byte, and whether cells may be quoted.
    pub fn byte(self) -> (u8, bool) {
        match self.0.as_bytes() {
            &[byte] => (byte, true),
            _ => (0x1f, false),
        }
    }

    /// Text that [`reader`](Self::reader) can split, with every byte still in its place.
    pub fn prepare(self, text: &[u8]) -> Cow<'_, [u8]> {
        let mut prepared = Cow::from(text);
        if self.0.len() > 1 {
            for at in memchr::memmem::find_iter(text, self.0) {
                prepared.to_mut()[at..at + 2].copy_from_slice(&[self.byte().0, b' ']);
            }
        }
        prepared
    }

    pub fn reader(self, prepared: &[u8]) -> csv::Reader<&[u8]> {
        let (byte, quoting) = self.byte();
        csv::ReaderBuilder::new()
            .delimiter(byte)
            .quoting(quoting)
            .has_headers(false)
            .flexible(true)
            .from_reader(prepared)
    }
}

struct Row {
    cells: Vec<String>,
    start: usize,
    end: usize,
}

impl Row {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    fn header_words(&self, hints: &Hints) -> usize {
        self.cells.iter().filter(|cell| cell.len() < 100 && hints.header_words.contains(&normalized(cell))).count()
    }

    fn holds_data(&self) -> bool {
        self.cells.iter().any(|cell| numbers::parse(cell, Marks::POINT).is_ok() || time::parse_date(cell).is_some())
    }
}

fn rows(sample: &[u8], is_cut: bool, separator: Separator) -> Vec<Row> {
    let prepared = separator.prepare(sample);
    let (mut reader, mut record, mut rows) = (separator.reader(&prepared), csv::ByteRecord::new(), Vec::new());
    let mut start = 0;
    while rows.len() < SAMPLE_ROWS && reader.read_byte_record(&mut record).unwrap_or(false) {
        let end = reader.position().byte() as usize;
        let row = Row {
            cells: record.iter().map(|cell| String::from_utf8_lossy(cell.trim_ascii()).into()).collect(),
            start,
            end,
        };
        if row.filled() > 0 && (!is_cut || end < sample.len() || rows.is_empty()) {
            rows.push(row);
        }
        start = end;
    }
    rows
}

/// The commonest value, the larger of equals, and how often it comes.
fn mode(values: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut values: Vec<usize> = values.collect();
    values.sort_unstable();
    values
        .chunk_by(|a, b| a == b)
        .map(|run| (run[0], run.len()))
        .max_by_key(|&(value, count)| (count, value))
        .unwrap_or((0, 0))
}

pub(super) struct Layout {
    pub separator: Separator,
    pub header: Option<Vec<String>>,
    pub width: usize,
    /// The offset of the first row of data.
    pub data_start: usize,
    pub marks: Vec<Marks>,
}

impl Layout {
    /// `is_cut` says that the sample ends before the file does. `None` if it has only empty rows.
    pub fn find(sample: &[u8], is_cut: bool, hints: &Hints) -> Option<Self> {
        let merit = |(separator, rows): &(Separator, Vec<Row>)| {
            let split = || rows.iter().map(|row| row.cells.len()).filter(|&cells| cells > 1);
            let words = rows
                .iter()
                .take(HEADER_ROWS)
                .filter(|row| row.cells.len() > 1)
                .map(|row| row.header_words(hints))
                .max();
            let is_plausible = 2 * split().count() >= rows.len() || words > Some(1);
            // Spaces are everywhere, so they come last; and with no separator at all, commas will do.
            match (separator.0, is_plausible) {
                (" ", true) if hints.several_columns => (2, 0, 0, 0),
                (" ", _) | (_, false) => (usize::from(separator.0 == ","), 0, 0, 0),
                _ => (3, words.unwrap_or(0), split().count(), mode(split()).1),
            }
        };
        let candidates = SEPARATORS.map(Separator).into_iter().rev().map(|it| (it, rows(sample, is_cut, it)));
        let (separator, rows) = candidates.max_by_key(merit)?;

        let (usual_width, _) = mode(rows.iter().map(|row| row.cells.len()));
        let (usually_filled, _) = mode(rows.iter().map(Row::filled));
        let is_title =
            |row: &Row| row.filled() < usually_filled.min(2) || 2 * row.cells.len() <= usual_width && usual_width > 3;
        let first = rows.iter().position(|row| !is_title(row))?;
        let words = |at: usize| rows[at].header_words(hints);
        // Below the first row it takes two usual names to make a header, since one may be a value.
        let is_named = |&at: &usize| words(at) > usize::from(at != first && rows[at].holds_data() || at > first + 5);
        let named = (0..rows.len().min(HEADER_ROWS))
            .rev()
            .filter(|&at| rows[at].filled() >= usually_filled.min(2))
            .filter(is_named)
            .max_by_key(|&at| words(at));
        let named = named
            .filter(|&at| words(at) > 1 || at == first || rows[at].filled() > rows[first].filled() || usual_width == 1);
        let stands_out =
            !rows[first].holds_data() && rows.len() > first + 1 && rows[first + 1..].iter().all(Row::holds_data);
        let header = named.or((stands_out && usual_width > 1).then_some(first));

        let data = &rows[header.map_or(first, |at| at + 1)..];
        let width = header.map_or(usual_width, |at| rows[at].cells.len());
        let cells = |column: usize| data.iter().filter_map(move |row| row.cells.get(column).map(String::as_str));
        let of_file = Marks::shown_by((0..width).flat_map(cells)).or(match separator.0 {
            "," => Some('.'),
            _ => None,
        });
        Some(Self {
            separator,
            width,
            data_start: header.map_or(rows[first].start, |at| rows[at].end),
            marks: (0..width).map(|column| Marks { decimal: Marks::shown_by(cells(column)).or(of_file) }).collect(),
            header: header.map(|at| rows[at].cells.clone()),
        })
    }

    pub fn names(&self) -> Vec<String> {
        let given = |column: usize| self.header.as_ref().map(|header| &header[column]).filter(|name| !name.is_empty());
        (0..self.width)
            .map(|column| given(column).cloned().unwrap_or_else(|| format!("column_{}", column + 1)))
            .collect()
    }
}
