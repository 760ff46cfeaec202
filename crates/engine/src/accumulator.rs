//! Sums of votes for items.

use std::cell::RefCell;
use std::sync::Arc;

use rayon::prelude::*;

use crate::ids::Item;
use crate::simd::{LANES, Lanes, prefetch, with_lanes};
use crate::sparse::{CsrIndices, Sparse};
use crate::top::{Scored, best_of};

/// With more amounts than one for this many items, passing over all items costs less than listing the touched.
const DENSE_RATIO: usize = 8;
/// The first items of a row are fetched this many rows ahead.
const ROWS_AHEAD: usize = 4;
const FIRST_ROWS: usize = 256;
const ITEMS_AHEAD: usize = 80;
/// The sums of this many items fit the first cache. Each further range costs a visit to every row.
const LEAST_RANGE: usize = 5500;
const MOST_RANGES: usize = 6;
/// The items are dealt into this many groups, whose largest sums show how large the best are.
const GROUPS: usize = 512;

thread_local! {
    static SPARES: RefCell<Vec<(Vec<f32>, Vec<u32>)>> = RefCell::default();
}

/// What a row adds to its items: one amount for all, or a weight for each and what they are multiplied by.
pub(crate) trait Amounts: Copy {
    fn each(self) -> impl Iterator<Item = f32>;
    fn after(self, count: usize) -> Self;
    fn prefetch(self, _count: usize) {}
}

impl Amounts for f32 {
    fn each(self) -> impl Iterator<Item = f32> {
        std::iter::repeat(self)
    }

    fn after(self, _: usize) -> Self {
        self
    }
}

impl Amounts for (&[f32], f32) {
    fn each(self) -> impl Iterator<Item = f32> {
        self.0.iter().map(move |weight| weight * self.1)
    }

    fn after(self, count: usize) -> Self {
        (&self.0[count..], self.1)
    }

    fn prefetch(self, count: usize) {
        prefetch(&self.0[..count]);
    }
}

/// Positive sums for some items out of many. Its memory is reused, so it costs only what is added to it.
pub(crate) struct Accumulator {
    sums: Vec<f32>,
    touched: Vec<u32>,
    len: usize,
    /// Whether any item may have a sum, whatever `touched` says.
    is_dense: bool,
}

impl Accumulator {
    pub fn new(items: usize) -> Self {
        let (mut sums, mut touched) = SPARES.with_borrow_mut(Vec::pop).unwrap_or_default();
        sums.resize(items, 0.0);
        touched.resize(items + 1, 0);
        Self { sums, touched, len: 0, is_dense: false }
    }

    /// The sums of the voters' rows of `links`, each times its voter's score.
    pub fn of_links(links: &Sparse, voters: &[Scored], items: usize) -> Self {
        let mut accumulator = Self::new(items);
        let row = |voter: &Scored| {
            let (items, weights) = links.row(voter.item.row());
            (items, (weights, voter.score))
        };
        accumulator.add_rows(&mut voters.iter().map(row).collect::<Vec<_>>());
        accumulator
    }

    /// Each row holds ascending items and what to add to them. The rows are used up.
    pub fn add_rows<A: Amounts>(&mut self, rows: &mut [(&[u32], A)]) {
        // In a short loop the CPU looks their pages up side by side.
        for (items, amounts) in rows.iter().take(FIRST_ROWS) {
            prefetch(&items[..items.len().min(1)]);
            amounts.prefetch(items.len().min(1));
        }
        self.is_dense |= rows.iter().map(|(items, _)| items.len()).sum::<usize>() > self.sums.len() / DENSE_RATIO;
        if self.is_dense { add_by_range(&mut self.sums, rows) } else { self.add_and_list(rows) }
    }

    fn add_and_list<A: Amounts>(&mut self, rows: &[(&[u32], A)]) {
        let sums = &mut self.sums[..];
        let touched = &mut self.touched[..];
        let mut len = self.len;
        for (at, &(items, amounts)) in rows.iter().enumerate() {
            fetch_ahead(rows, at);
            for (&item, amount) in items.iter().zip(amounts.each()) {
                let sum = &mut sums[item as usize];
                // No branch: whether an item is new is a coin toss.
                touched[len] = item;
                len += usize::from(sum.to_bits() == 0);
                *sum += amount + f32::MIN_POSITIVE;
            }
        }
        self.len = len;
    }

    /// `amount` is positive.
    #[inline]
    pub fn add(&mut self, item: Item, amount: f32) {
        let sum = &mut self.sums[item.row()];
        self.touched[self.len] = item.0;
        self.len += usize::from(sum.to_bits() == 0);
        *sum += amount + f32::MIN_POSITIVE;
    }

    #[inline]
    pub fn get(&self, item: Item) -> f32 {
        self.sums[item.row()]
    }

    pub fn iter(&self) -> impl Iterator<Item = Scored> {
        let (listed, all) = if self.is_dense { (0, self.sums.len() as u32) } else { (self.len, 0) };
        let scored = |item: u32| Scored { item: Item(item), score: self.sums[item as usize] };
        self.touched[..listed].iter().copied().chain(0..all).map(scored).filter(|scored| scored.score > 0.0)
    }

    /// The `count` allowed items whose sums times their `scales` are largest. It is quickest if at most `barred` of
    /// the best are not allowed.
    pub fn best(&self, scales: &[f32], count: usize, barred: usize, allows: impl Fn(Item) -> bool) -> Vec<Scored> {
        for depth in [count + barred, 3 * (count + barred)].into_iter().filter(|&depth| self.is_dense && depth < GROUPS)
        {
            let leading = with_lanes!(|lanes| self.leading(lanes, scales, depth));
            let best = best_of(leading.into_iter(), count, &allows);
            if best.len() == count {
                return best;
            }
        }
        best_of(self.iter().map(|it| Scored { score: it.score * scales[it.item.row()], ..it }), count, allows)
    }

    /// All items from some positive floor up, which is set so that there are a few more than `count` if there can be.
    #[inline(always)]
    fn leading<L: Lanes>(&self, lanes: L, scales: &[f32], count: usize) -> Vec<Scored> {
        // As bits, which for positive floats are in the same order and quicker to compare.
        let mut largest = [1; GROUPS];
        for (sums, scales) in self.sums.chunks(GROUPS).zip(scales.chunks(GROUPS)) {
            for ((largest, sum), scale) in largest.iter_mut().zip(sums).zip(scales) {
                *largest = (sum * scale).to_bits().max(*largest);
            }
        }
        let floor = f32::from_bits(*largest.select_nth_unstable(GROUPS - count.max(1)).1);
        let scored = |row: usize| Scored { item: Item(row as u32), score: self.sums[row] * scales[row] };
        let mut leading = Vec::with_capacity(2 * count);
        let (sums, rest) = self.sums.as_chunks::<{ 8 * LANES }>();
        for (block, (sums, scales)) in sums.iter().zip(scales.as_chunks::<{ 8 * LANES }>().0).enumerate() {
            let mut hits = 0u64;
            for (at, (sums, scales)) in sums.as_chunks().0.iter().zip(scales.as_chunks().0).enumerate() {
                let products = lanes.mul(lanes.load(sums), lanes.load(scales));
                hits |= u64::from(lanes.at_least(products, lanes.splat(floor))) << (at * LANES);
            }
            while hits != 0 {
                leading.push(scored(block * 8 * LANES + hits.trailing_zeros() as usize));
                hits &= hits - 1;
            }
        }
        leading.extend((self.sums.len() - rest.len()..self.sums.len()).map(scored).filter(|it| it.score >= floor));
        leading
    }

    /// Sets these sums to zero. Nothing may be added afterwards.
    pub fn cancel(&mut self, items: impl Iterator<Item = Item>) {
        items.for_each(|item| self.sums[item.row()] = 0.0);
    }

    pub fn clear(&mut self) {
        match std::mem::take(&mut self.is_dense) {
            true => self.sums.fill(0.0),
            false => self.touched[..self.len].iter().for_each(|&item| self.sums[item as usize] = 0.0),
        }
        self.len = 0;
    }
}

/// Items by items. `row` is given an empty accumulator, and gives an item's links in any order.
pub(crate) fn links_by_row(items: usize, row: impl Fn(&mut Accumulator, Item) -> Vec<Scored> + Sync) -> Sparse {
    // In batches, so that the rows are never all held twice.
    const BATCH: usize = 16_384;
    let sorted_row = |accumulator: &mut Accumulator, source: u32| {
        let mut links = row(accumulator, Item(source));
        accumulator.clear();
        links.sort_unstable_by_key(|link| link.item);
        links
    };
    let mut pattern = CsrIndices::default();
    let mut values = Vec::new();
    for start in (0..items).step_by(BATCH) {
        let sources = (start as u32..(start + BATCH).min(items) as u32).into_par_iter();
        for links in sources.map_init(|| Accumulator::new(items), sorted_row).collect::<Vec<_>>() {
            pattern.push_row(links.iter().map(|link| link.item.0));
            values.extend(links.iter().map(|link| link.score));
        }
    }
    Sparse { pattern: Arc::new(pattern), values }
}

#[inline(always)]
fn fetch_ahead<A: Amounts>(rows: &[(&[u32], A)], at: usize) {
    if let Some((items, amounts)) = rows.get(at + ROWS_AHEAD) {
        prefetch(&items[..items.len().min(ITEMS_AHEAD)]);
        amounts.prefetch(items.len().min(ITEMS_AHEAD));
    }
}

/// Takes one range of items at a time, so that its sums stay in the first cache.
fn add_by_range<A: Amounts>(sums: &mut [f32], rows: &mut [(&[u32], A)]) {
    let range = sums.len().div_ceil(MOST_RANGES).max(LEAST_RANGE);
    for (start, sums) in (0..).step_by(range).zip(sums.chunks_mut(range)) {
        for at in 0..rows.len() {
            fetch_ahead(rows, at);
            let (items, amounts) = rows[at];
            let mut added = 0;
            for (&item, amount) in items.iter().zip(amounts.each()) {
                let Some(sum) = sums.get_mut(item as usize - start) else { break };
                *sum += amount + f32::MIN_POSITIVE;
                added += 1;
            }
            rows[at] = (&items[added..], amounts.after(added));
        }
    }
}

impl Drop for Accumulator {
    fn drop(&mut self) {
        self.clear();
        SPARES
            .with_borrow_mut(|spares| spares.push((std::mem::take(&mut self.sums), std::mem::take(&mut self.touched))));
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn dense_and_sparse_tallies_have_the_same_best() {
        let mut rng = SmallRng::seed_from_u64(1);
        for _ in 0..200 {
            let items = rng.random_range(1..20_000);
            let scales: Vec<f32> = (0..items).map(|_| *[0.5, 1.0, 1e-9].choose(&mut rng).unwrap()).collect();
            let lists: Vec<Vec<u32>> = (0..rng.random_range(0..9))
                .map(|_| (0..items as u32).filter(|_| rng.random_bool(0.1)).collect())
                .collect();
            let rows: Vec<_> = lists.iter().map(|items| (&items[..], rng.random_range(1..5) as f32)).collect();
            let count = rng.random_range(1..200);
            let barred = rng.random_range(0..400);
            let every = rng.random_range(2..9);
            let mut sparse = Accumulator::new(items);
            let mut dense = Accumulator::new(items);
            sparse.add_and_list(&rows);
            dense.is_dense = true;
            dense.add_rows(&mut rows.clone());
            let best = |accumulator: Accumulator| accumulator.best(&scales, count, barred, |item| item.0 % every != 0);
            assert_eq!(best(sparse), best(dense));
        }
    }
}
