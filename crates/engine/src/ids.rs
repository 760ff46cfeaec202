//! Text ids and their row numbers.

use std::cmp::Ordering;
use std::hash::BuildHasher;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub const MAX_ID_BYTES: usize = 1024;

/// A user's row in a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct User(pub u32);

/// An item's row in a model. Rows are in the order of ids, so this is also the order that breaks ties.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Item(pub u32);

impl User {
    pub fn row(self) -> usize {
        self.0 as usize
    }
}

impl Item {
    pub fn row(self) -> usize {
        self.0 as usize
    }
}

/// How JSON shows ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IdType {
    Number,
    String,
}

/// The integer that `text` spells, if it is that integer's only spelling: not `007`, `+7` or `-0`.
#[inline]
pub fn plain_integer(text: &str) -> Option<i64> {
    match text.as_bytes() {
        [b'0'] | [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..] => text.parse().ok(),
        _ => None,
    }
}

/// Like [`plain_integer`], within the range that JavaScript holds exactly.
pub fn json_integer(text: &str) -> Option<i64> {
    plain_integer(text).filter(|number| number.unsigned_abs() <= 1 << 53)
}

/// `17850` for `17850` and `17850.0`.
pub fn whole_number(id: &str) -> Option<&str> {
    let (whole, fraction) = id.split_once(['.', ',']).unwrap_or((id, "0"));
    // Not `1,000`, which may be a thousand.
    let is_zero = !fraction.is_empty() && fraction != "000" && fraction.bytes().all(|digit| digit == b'0');
    plain_integer(whole).filter(|_| is_zero).map(|_| whole)
}

/// Distinct strings, numbered from 0 in the order they were added.
#[derive(Clone, Debug, Default)]
pub struct Ids {
    text: String,
    ends: Vec<usize>,
    rows: HashTable<u32>,
    hasher: foldhash::fast::RandomState,
}

#[inline]
fn slice<'a>(text: &'a str, ends: &[usize], row: u32) -> &'a str {
    let start = row.checked_sub(1).map_or(0, |previous| ends[previous as usize]);
    &text[start..ends[row as usize]]
}

impl Ids {
    pub fn with_capacity(count: usize) -> Self {
        Self { ends: Vec::with_capacity(count), rows: HashTable::with_capacity(count), ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    #[inline]
    pub fn get(&self, row: u32) -> &str {
        slice(&self.text, &self.ends, row)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        (0..self.len() as u32).map(|row| self.get(row))
    }

    pub fn find(&self, id: &str) -> Option<u32> {
        self.rows.find(self.hasher.hash_one(id), |&row| self.get(row) == id).copied()
    }

    /// The row of `id`, which is added if it is new.
    #[inline]
    pub fn intern(&mut self, id: &str) -> u32 {
        let Self { text, ends, rows, hasher } = self;
        let same = |&row: &u32| slice(text, ends, row) == id;
        match rows.entry(hasher.hash_one(id), same, |&row| hasher.hash_one(slice(text, ends, row))) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                text.push_str(id);
                ends.push(text.len());
                *entry.insert(ends.len() as u32 - 1).get()
            }
        }
    }

    /// Sorts and deduplicates `ids`: by value if all are integers, else by bytes. Also gives the new row of each.
    pub fn sorted<'a>(ids: impl Iterator<Item = &'a str>) -> (Self, Vec<u32>) {
        let mut order: Vec<(i128, u32, &str)> = ids.zip(0..).map(|(id, row)| (0, row, id)).collect();
        let integer =
            |id: &str| plain_integer(id).map(i128::from).or_else(|| id.parse().ok().filter(|_| id.len() > 18));
        let numeric = order.par_iter().all(|(_, _, id)| integer(id).is_some());
        order.par_iter_mut().for_each(|(key, _, id)| {
            // A prefix in the key settles most comparisons without a visit to the text.
            let prefix = || (0..15).fold(0, |key, at| key << 8 | i128::from(*id.as_bytes().get(at).unwrap_or(&0)));
            *key = integer(id).filter(|_| numeric).unwrap_or_else(prefix);
        });
        order.par_sort_unstable_by(|a, b| match a.0.cmp(&b.0) {
            Ordering::Equal => a.2.cmp(b.2),
            decided => decided,
        });
        let mut sorted = Self::with_capacity(order.len());
        let mut new_rows = vec![0; order.len()];
        // Short loops, in which the CPU overlaps the cache misses.
        let Self { text, ends, rows, hasher } = &mut sorted;
        for repeats in order.chunk_by(|a, b| a.0 == b.0 && a.2 == b.2) {
            repeats.iter().for_each(|&(_, row, _)| new_rows[row as usize] = ends.len() as u32);
            text.push_str(repeats[0].2);
            ends.push(text.len());
        }
        let hash = |&row: &u32| hasher.hash_one(slice(text, ends, row));
        (0..ends.len() as u32).for_each(|row| _ = rows.insert_unique(hash(&row), row, hash));
        (sorted, new_rows)
    }

    /// `17850` for `17850.0` if these ids are numbers, as training read it; else `id` itself. The ids are sorted.
    pub fn spelling<'a>(&self, id: &'a str) -> &'a str {
        whole_number(id)
            .filter(|whole| whole.len() < id.len() && self.find(id).is_none() && self.are_numbers())
            .unwrap_or(id)
    }

    /// Of sorted ids.
    pub fn are_numbers(&self) -> bool {
        !self.is_empty() && [0, self.len() as u32 - 1].iter().all(|&end| plain_integer(self.get(end)).is_some())
    }

    /// How many of these sorted ids come before `id`.
    pub(crate) fn place_of(&self, id: &str) -> usize {
        let key = |id| (self.are_numbers().then(|| plain_integer(id)), id);
        self.ends.partition_point(|end| key(self.get(self.ends.element_offset(end).unwrap_or(0) as u32)) < key(id))
    }

    /// Numbers if every id can be one without loss.
    pub fn natural_type(&self) -> IdType {
        if self.iter().all(|id| json_integer(id).is_some()) { IdType::Number } else { IdType::String }
    }
}

impl<'a> FromIterator<&'a str> for Ids {
    fn from_iter<I: IntoIterator<Item = &'a str>>(source: I) -> Self {
        let source = source.into_iter();
        let mut ids = Self::with_capacity(source.size_hint().0);
        for id in source {
            ids.intern(id);
        }
        ids
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sorted(ids: &[&str]) -> Vec<String> {
        Ids::sorted(ids.iter().copied()).0.iter().map(String::from).collect()
    }

    #[test]
    fn integers_sort_by_value_and_anything_else_by_bytes() {
        assert_eq!(sorted(&["10", "18446744073709551615", "9", "-3", "9"]), ["-3", "9", "10", "18446744073709551615"]);
        assert_eq!(sorted(&["10", "9", "007"]), ["007", "10", "9"]);
    }

    #[test]
    fn a_float_spelling_means_the_number_only_among_numbers() {
        assert_eq!(Ids::from_iter(["7", "17850"]).spelling("17850.0"), "17850");
        assert_eq!(Ids::from_iter(["17850", "x"]).spelling("17850.0"), "17850.0");
    }

    #[test]
    fn only_exact_integers_are_json_numbers() {
        assert_eq!(Ids::from_iter(["0", "-4", "9007199254740992"]).natural_type(), IdType::Number);
        for odd in ["007", "+7", "-0", "9007199254740993", "1.0"] {
            assert_eq!(Ids::from_iter(["1", odd]).natural_type(), IdType::String, "{odd}");
        }
    }
}
