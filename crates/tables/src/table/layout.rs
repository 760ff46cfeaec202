//! Finds the separator, the header and the first row of data in the start of a delimited file.

use crate::time;

use super::item_lists::RowPer;
use super::numbers::{self, Marks};
use super::quotes::Quotes;
use super::records::{Separator, SplitRow, SplitRows};
use super::text::Span;
use crate::names::normalized;

const SAMPLE_ROWS: usize = 2000;
/// The header is among this many first rows that are not empty.
const HEADER_ROWS: usize = 50;
/// It takes this many rows to show that the first is unlike them.
const LEAST_ROWS_BELOW: usize = 5;

/// What helps to find the table in delimited text.
pub struct Hints {
    /// Names, normalised, that mark a header row.
    pub header_words: Vec<String>,
    /// Whether there must be several columns, so that spaces may be what separates them.
    pub several_columns: bool,
}

impl Hints {
    pub(super) fn words_in(&self, cells: &[String]) -> usize {
        cells.iter().filter(|cell| cell.len() < 100 && self.header_words.contains(&normalized(cell))).count()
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
        hints.words_in(&self.cells)
    }

    fn holds_data(&self) -> bool {
        self.cells.iter().any(|cell| numbers::parse(cell, Marks::POINT).is_ok() || time::parse_date(cell).is_some())
    }
}

fn rows(sample: &[u8], is_cut: bool, separator: Separator) -> Vec<Row> {
    let Ok(records) = SplitRows::split(sample, separator) else { return Vec::new() };
    let ends = records.rows.iter().skip(1).map(|next| next.start as usize).chain([sample.len()]);
    let is_data = |cells: &[Span], end| !records.is_filler(cells) && !records.is_total(cells, end == sample.len());
    let filled = records.rows.iter().zip(ends).filter(|&(record, end)| is_data(records.cells(record), end));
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
    let backslashes = separator.quoting && Quotes::find(sample, separator.byte(), false, !is_cut).backslashes;
    let separator = Separator { backslashes, ..separator };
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

/// Whether the first row is a header of unknown words: none of its cells comes again, and it differs from the rows
/// below, where a column's cells all have digits, or every row shares a cell with another.
fn is_odd_one_out(first: &Row, below: &[Row]) -> bool {
    let mut counts = foldhash::HashMap::<(usize, &String), usize>::default();
    below.iter().flat_map(|row| row.cells.iter().enumerate()).for_each(|cell| *counts.entry(cell).or_default() += 1);
    let has_digit = |cell: &String| cell.bytes().any(|byte| byte.is_ascii_digit());
    let filled = |column: usize| below.iter().filter_map(move |row| row.cells.get(column)).filter(|it| !it.is_empty());
    let has_codes = |column| filled(column).count() >= LEAST_ROWS_BELOW && filled(column).all(has_digit);
    let is_linked = |row: &Row| row.cells.iter().enumerate().any(|cell| counts[&cell] > 1);
    let stem = |cell: &String| cell.replace(|letter: char| letter.is_ascii_digit(), "");
    let has_own_stems = || first.cells.iter().zip(&below[0].cells).all(|(name, cell)| stem(name) != stem(cell));
    !first.holds_data()
        && first.cells.iter().enumerate().all(|cell| cell.1.is_empty() || !counts.contains_key(&cell))
        && (!first.cells.iter().any(has_digit) && (0..first.cells.len()).any(has_codes)
            || below.len() >= 4 * LEAST_ROWS_BELOW && has_own_stems() && below.iter().all(is_linked))
}

/// pandas writes `0,1,2` above columns that have no names. It is no row if some column has no numbers.
fn numbers_the_columns(first: &Row, below: &[Row]) -> bool {
    let has_no_number =
        |column| below.iter().all(|row| row.cells.get(column).is_some_and(|it: &String| it.parse::<f64>().is_err()));
    first.cells.iter().zip(0..).all(|(cell, column)| cell.parse() == Ok(column))
        && first.cells.len() > 1
        && below.len() >= LEAST_ROWS_BELOW
        && (0..first.cells.len()).any(has_no_number)
}

#[derive(Clone)]
pub(super) struct Layout {
    pub separator: Separator,
    pub header: Option<Vec<String>>,
    pub width: usize,
    /// The offset of the first row of data.
    pub data_start: usize,
    pub marks: Vec<Marks>,
    /// Set if the rows look like lists of items, and not like a table.
    pub row_per: Option<RowPer>,
}

impl Layout {
    /// `is_cut` says that the sample ends before the file does. `None` if it has only empty rows.
    pub fn find(sample: &[u8], is_cut: bool, hints: &Hints, separators: &[Separator]) -> Option<Self> {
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
        let candidates = separators.iter().copied().rev().filter(occurs).map(|it| best_reading(sample, is_cut, it));
        let (separator, rows) = candidates.max_by_key(merit)?;

        let (usual_width, _) = mode(rows.iter().map(|row| row.cells.len()));
        let (usually_filled, _) = mode(rows.iter().map(Row::filled));
        let is_title =
            |row: &Row| row.filled() < usually_filled.min(2) || 2 * row.cells.len() <= usual_width && usual_width > 3;
        let first = rows.iter().position(|row| !is_title(row))?;
        let first = first + usize::from(numbers_the_columns(&rows[first], &rows[first + 1..]));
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
        let below = &rows[first + 1..];
        let is_above_data = !rows[first].holds_data() && !below.is_empty() && below.iter().all(Row::holds_data);
        let may_be_lists = hints.several_columns && named.is_none_or(|at| words(at) < 2) && !is_above_data;
        let row_per =
            may_be_lists.then(|| RowPer::shown_by(&Vec::from_iter(rows.iter().map(|row| &row.cells[..])))).flatten();
        let stands_out = is_above_data || row_per.is_none() && is_odd_one_out(&rows[first], below);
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
            row_per: row_per.filter(|_| header.is_none()),
        })
    }

    pub fn names(&self) -> Vec<String> {
        let given = |column: usize| self.header.as_ref().map(|header| &header[column]).filter(|name| !name.is_empty());
        (0..self.width)
            .map(|column| given(column).cloned().unwrap_or_else(|| format!("column_{}", column + 1)))
            .collect()
    }
}
