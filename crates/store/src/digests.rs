//! Finds the row of an id by a digest of it, so that no text is read: that would cost two more cache misses.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use alsike_engine::matrix::Pages;
use alsike_engine::simd::prefetch;
use bytemuck::{Pod, Zeroable};
use xxhash_rust::xxh3::xxh3_128_with_seed;

use alsike_tables::table::Cell;

const SLOTS: usize = 4;
const LOOKUPS_AHEAD: usize = 24;
const LEAST_BUCKETS: usize = 64;

/// So that nobody can prepare two ids with one digest.
static SEED: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(0));

/// Numbers get different ones. Among 100 million texts, two share one with a chance under 10^-13.
#[derive(Clone, Copy)]
pub(crate) struct Digest(u64, u32);

impl Digest {
    /// A number and its text get different ones.
    #[inline(always)]
    pub fn of(cell: Cell) -> Self {
        // Each step can be undone, so no two numbers meet.
        let mixed = |bits: u64, kind: u32| {
            let mixed = (bits ^ *SEED).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            Self((mixed ^ mixed >> 32).wrapping_mul(0xbf58_476d_1ce4_e5b9), kind)
        };
        match cell {
            Cell::Text(text) => {
                let hash = xxh3_128_with_seed(text.as_bytes(), *SEED);
                Self(hash as u64, (hash >> 64) as u32)
            }
            Cell::Integer(number) => mixed(number as u64, 0),
            Cell::Single(number) => mixed(number.to_bits().into(), 1),
            Cell::Double(number) => mixed(number.to_bits(), 2),
            Cell::Blank | Cell::Boolean(_) | Cell::Time(_) | Cell::Vector(_) => mixed(0, 3),
        }
    }
}

/// One cache line. It fills from the left.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Bucket {
    /// The three words of each digest.
    words: [[u32; SLOTS]; 3],
    /// One more than the row, and so 0 for a free slot.
    rows: [u32; SLOTS],
}

fn words(Digest(first, second): Digest) -> [u32; 3] {
    [(first >> 32) as u32, first as u32, second]
}

/// Unlike in a general hash table, a lookup reads one cache line, which can be fetched ahead.
pub(crate) struct DigestRows {
    buckets: Pages<Bucket>,
    len: u32,
}

impl Default for DigestRows {
    fn default() -> Self {
        Self { buckets: Pages::zeroed(LEAST_BUCKETS), len: 0 }
    }
}

/// It rises with the first word, so that growing reads and writes in order.
#[inline(always)]
fn home(words: [u32; 3], buckets: usize) -> usize {
    ((u64::from(words[0]) * buckets as u64) >> 32) as usize
}

fn place(buckets: &mut [Bucket], words: [u32; 3], row: u32) {
    let mut at = home(words, buckets.len());
    while buckets[at].rows[SLOTS - 1] != 0 {
        at = (at + 1) % buckets.len();
    }
    let bucket = &mut buckets[at];
    let slot = bucket.rows.iter().filter(|&&row| row != 0).count();
    bucket.words.iter_mut().zip(words).for_each(|(known, word)| known[slot] = word);
    bucket.rows[slot] = row;
}

impl DigestRows {
    /// The row of each digest, or `u32::MAX`.
    pub fn find_all(&self, digests: &[Digest], rows: &mut [u32]) {
        let buckets = self.buckets.as_slice();
        for (index, (row, &digest)) in rows.iter_mut().zip(digests).enumerate() {
            if let Some(&coming) = digests.get(index + LOOKUPS_AHEAD) {
                prefetch(std::slice::from_ref(&buckets[home(words(coming), buckets.len())]));
            }
            let words = words(digest);
            let mut at = home(words, buckets.len());
            *row = loop {
                let Bucket { words: [a, b, c], rows } = &buckets[at];
                let is_match = |slot: usize| (a[slot] ^ words[0]) | (b[slot] ^ words[1]) | (c[slot] ^ words[2]) == 0;
                let found = (0..SLOTS).fold(0, |found, slot| found | (rows[slot] * u32::from(is_match(slot))));
                // Written as one test, since which of the two holds is a coin toss.
                if found | u32::from(rows[SLOTS - 1] == 0) != 0 {
                    break found.wrapping_sub(1);
                }
                at = (at + 1) % buckets.len();
            };
        }
    }

    /// Gives the next row to a digest that has none.
    pub fn insert(&mut self, digest: Digest) -> u32 {
        let count = self.buckets.as_slice().len();
        if self.len as usize >= count * SLOTS * 5 / 8 {
            let old = std::mem::replace(&mut self.buckets, Pages::zeroed(2 * count));
            for Bucket { words, rows } in old.as_slice() {
                for slot in (0..SLOTS).filter(|&slot| rows[slot] != 0) {
                    place(self.buckets.as_mut_slice(), words.map(|word| word[slot]), rows[slot]);
                }
            }
        }
        self.len += 1;
        place(self.buckets.as_mut_slice(), words(digest), self.len);
        self.len - 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_digest_keeps_its_row_as_the_table_grows() {
        let digests: Vec<Digest> = (0..20_000).map(|number| Digest::of(Cell::Integer(number << 20))).collect();
        let (mut table, mut rows) = (DigestRows::default(), vec![0; digests.len()]);
        let inserted: Vec<u32> = digests[..15_000].iter().map(|&digest| table.insert(digest)).collect();
        table.find_all(&digests, &mut rows);
        assert_eq!(inserted, Vec::from_iter(0..15_000));
        assert_eq!(rows, [inserted, vec![u32::MAX; 5000]].concat());
    }
}
