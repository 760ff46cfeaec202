//! Text with all the items of one user or basket on each line.

use std::io::Read;

use serde::{Deserialize, Serialize};

use super::blocks::Stream;
use super::piped::Piped;
use super::records::Separator;
use crate::time;

/// The columns that such text is read as.
pub(super) const HEADER: [&str; 3] = ["user", "item", "place"];
/// Rows of one length, this wide and this many, are lists if they hold nothing but ids.
const LEAST_EVEN_WIDTH: usize = 6;
const LEAST_EVEN_ROWS: usize = 10;
/// So many baskets would not all start with different items.
const MANY_ROWS: usize = 100;

/// What a line stands for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RowPer {
    /// A user's id, and then their items.
    User,
    /// Items alone.
    Basket,
    /// The number of items, and then the items.
    CountedBasket,
}

impl RowPer {
    pub const NAMES: [(&str, Self); 3] =
        [("user", Self::User), ("basket", Self::Basket), ("counted-basket", Self::CountedBasket)];

    pub fn name(self) -> &'static str {
        Self::NAMES.iter().find(|(_, known)| *known == self).map_or("", |(name, _)| name)
    }

    /// What the `rows` of a file with no header look like, if they are no table.
    pub(super) fn shown_by(rows: &[&[String]]) -> Option<Self> {
        let rows: Vec<&[String]> = rows
            .iter()
            .map(|row| &row[..row.iter().rposition(|cell| !cell.is_empty()).map_or(0, |at| at + 1)])
            .collect();
        let cells = || rows.iter().flat_map(|row| row.iter());
        let is_recent = |cell: &String| time::parse(cell).is_some_and(time::is_recent);
        let has_times = |column: usize| rows.iter().all(|row| row.get(column).is_some_and(is_recent));
        let is_fraction = |cell: &String| cell.contains('.') && cell.parse::<f64>().is_ok();
        let mut lengths: Vec<usize> = rows.iter().map(|row| row.len()).collect();
        lengths.sort_unstable();
        let longest = *lengths.last()?;
        if longest < 3 || (0..lengths[0]).any(has_times) || cells().any(|cell| cell.is_empty() || is_fraction(cell)) {
            return None;
        }
        let runs = || lengths.chunk_by(|a, b| a == b);
        let commonest = runs().max_by_key(|run| run.len())?;
        let all_numbers = cells().all(|cell| cell.bytes().all(|byte| byte.is_ascii_digit()));
        let no_numbers = !cells().any(|cell| cell.parse::<f64>().is_ok());
        let firsts: foldhash::HashSet<&String> = rows.iter().filter_map(|row| row.first()).collect();
        let starts_with_user = firsts.len() == rows.len();
        let is_ragged = runs().count() >= 3 && 5 * commonest.len() < 4 * rows.len() && (longest >= 5 || no_numbers)
            || starts_with_user && all_numbers && longest >= lengths[0] + 2 && longest >= 5;
        let is_even = starts_with_user && all_numbers && longest >= LEAST_EVEN_WIDTH && rows.len() >= LEAST_EVEN_ROWS;
        let are_counted =
            rows.iter().all(|row| row.first().and_then(|cell| cell.parse().ok()) == row.len().checked_sub(1));
        (is_ragged || is_even).then_some(match () {
            _ if are_counted => Self::CountedBasket,
            _ if starts_with_user && firsts_stand_apart(&rows) => Self::User,
            _ => Self::Basket,
        })
    }

    /// CSV with a row for each item. A basket's user is its file and line.
    pub(super) fn as_csv(self, stream: Stream, separator: Separator, file: String) -> impl Read + Send {
        Piped::new(move |out| {
            let mut reader = csv::ReaderBuilder::new();
            reader.delimiter(separator.text.as_bytes()[0]).has_headers(false).flexible(true).trim(csv::Trim::All);
            let mut writer = csv::Writer::from_writer(out);
            writer.write_record(HEADER)?;
            for (line, record) in (1u64..).zip(reader.from_reader(stream).byte_records()) {
                let record = record?;
                let mut cells = record.iter().filter(|cell| !cell.is_empty());
                let first = if self == Self::Basket { None } else { cells.next() };
                let basket = format!("{file}:{line}");
                let user = first.filter(|_| self == Self::User).unwrap_or(basket.as_bytes());
                for (place, item) in (1u64..).zip(cells) {
                    writer.write_record([user, item, place.to_string().as_bytes()])?;
                }
            }
            Ok(writer.flush()?)
        })
    }
}

/// A few baskets may each start with another item by chance. Users also count upwards, or are spelled unlike items.
fn firsts_stand_apart(rows: &[&[String]]) -> bool {
    let numbers: Option<Vec<u64>> = rows.iter().map(|row| row.first()?.parse().ok()).collect();
    let stem = |cell: &String| cell.replace(|letter: char| letter.is_ascii_digit(), "");
    let stems = |skipped, taken| -> foldhash::HashSet<String> {
        rows.iter().flat_map(|row| row.iter().skip(skipped).take(taken)).map(stem).collect()
    };
    rows.len() >= MANY_ROWS
        || numbers.is_some_and(|it| it.is_sorted())
        || stems(0, 1).is_disjoint(&stems(1, usize::MAX))
}
