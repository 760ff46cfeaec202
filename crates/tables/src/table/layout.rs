//! Finds the separator, the header and the first row of data in the start of a delimited file.

use crate::time;

use super::numbers::{self, Marks};
use super::records::{Separator, SplitRow, SplitRows};
use super::text::Span;
use crate::names::normalized;

const SAMPLE_ROWS: usize = 2000;
/// The header is among this many first rows that are not empty.
const HEADER_ROWS: usize = 50;

/// What helps to find the table in delimited text.
pub struct Hints {
    /// Names, normalised, that mark a header row.
    pub header_words: Vec<String>,
    /// Whether there must be several columns, so that spaces may be what separates them.
    pub several_columns: bool,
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
    let Ok(records) = SplitRows::split(sample, separator) else { return Vec::new() };
    let ends = records.rows.iter().skip(1).map(|next| next.start as usize).chain([sample.len()]);
    let filled = records.rows.iter().zip(ends).filter(|(record, _)| !records.is_filler(records.cells(record)));
    let whole = filled.enumerate().filter(|&(at, (_, end))| !is_cut || end < sample.len() || at == 0);
    let text = |cell: &Span| String::from_utf8_lossy(cell.of(&records.text).trim_ascii()).into();
    let row = |(_, (record, end)): (usize, (&SplitRow, usize))| Row {
        cells: records.cells(record).iter().map(text).collect(),
        start: record.start as usize,
        end,
    };
    whole.take(SAMPLE_ROWS).map(row).collect()
}

/// The rows, in the way of using `separator` that fits them.
fn best_reading(sample: &[u8], is_cut: bool, separator: Separator) -> (Separator, Vec<Row>) {
    let found = rows(sample, is_cut, separator);
    let width = found.iter().map(|row| row.cells.len()).find(|&cells| cells > 1).unwrap_or(1);
    // Databases write tab-separated text with quotes as they are.
    let takes_in_rows =
        |row: &Row| row.cells.iter().any(|cell| separator.takes_in_rows(cell.as_bytes(), row.cells.len(), width));
    let is_lined_up = || {
        let is_empty = |column: usize| found.iter().all(|row| row.cells[column].is_empty());
        let is_padded =
            found.first().is_some_and(|first| !first.holds_data() && first.cells.ends_with(&[String::new()]));
        found.iter().any(|row| row.cells.len() != width) || (0..width).any(is_empty) || is_padded
    };
    let other = match separator.text {
        "\t" if found.iter().any(takes_in_rows) => separator.unquoted(),
        " " if is_lined_up() => Separator { collapsing: true, ..separator },
        _ => return (separator, found),
    };
    (other, rows(sample, is_cut, other))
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
            match (separator.text, is_plausible) {
                (" ", true) if hints.several_columns => (2, 0, 0, 0),
                (" ", _) | (_, false) => (usize::from(separator.text == ","), 0, 0, 0),
                _ => (3, words.unwrap_or(0), split().count(), mode(split()).1),
            }
        };
        let occurs = |it: &Separator| it.text == "," || memchr::memmem::find(sample, it.text.as_bytes()).is_some();
        let candidates = Separator::ALL.into_iter().rev().filter(occurs).map(|it| best_reading(sample, is_cut, it));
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
        // pandas leaves its index without a name.
        let is_indexed = usual_width == 2 && rows[0].cells.len() == 2 && rows[0].cells[0].is_empty() && words(0) == 1;
        let header = named.or(is_indexed.then_some(0)).or((stands_out && usual_width > 1).then_some(first));

        let data = &rows[header.map_or(first, |at| at + 1)..];
        let width = header.map_or(usual_width, |at| rows[at].cells.len());
        let cells = |column: usize| data.iter().filter_map(move |row| row.cells.get(column).map(String::as_str));
        let of_file = Marks::shown_by((0..width).flat_map(cells)).or(match separator.text {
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
