//! Keeps the best few of many scored items.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use crate::ids::Item;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scored {
    pub item: Item,
    pub score: f32,
}

impl Scored {
    /// Greater for a higher score, and among equal scores for a lower id.
    #[inline]
    fn key(self) -> u64 {
        // Adding zero turns -0 into 0, so that the two tie.
        let bits = (self.score + 0.0).to_bits();
        u64::from(if bits >> 31 == 0 { bits | 1 << 31 } else { !bits }) << 32 | u64::from(!self.item.0)
    }

    #[inline]
    fn from_key(key: u64) -> Self {
        let bits = (key >> 32) as u32;
        Self { item: Item(!(key as u32)), score: f32::from_bits(if bits >> 31 == 1 { bits ^ 1 << 31 } else { !bits }) }
    }

    /// The order of every list: by falling score, then by id.
    #[inline]
    pub fn list_order(a: &Self, b: &Self) -> Ordering {
        b.key().cmp(&a.key())
    }
}

pub struct TopN {
    capacity: usize,
    heap: BinaryHeap<Reverse<u64>>,
    floor: f32,
}

impl TopN {
    pub fn new(capacity: usize) -> Self {
        let floor = if capacity == 0 { f32::INFINITY } else { f32::NEG_INFINITY };
        Self { capacity, heap: BinaryHeap::with_capacity(capacity.min(4096)), floor }
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// An item that scores less than this cannot get in.
    #[inline]
    pub fn floor(&self) -> f32 {
        self.floor
    }

    #[inline]
    pub fn offer(&mut self, item: Item, score: f32) {
        if score < self.floor {
            return;
        }
        let key = Scored { item, score }.key();
        if self.heap.len() < self.capacity {
            self.heap.push(Reverse(key));
        } else if let Some(mut worst) = self.heap.peek_mut().filter(|worst| key > worst.0) {
            *worst = Reverse(key);
        }
        if let Some(worst) = self.heap.peek().filter(|_| self.heap.len() == self.capacity) {
            self.floor = Scored::from_key(worst.0).score;
        }
    }

    pub fn into_list(self) -> Vec<Scored> {
        let mut keys = self.heap.into_vec();
        keys.sort_unstable();
        keys.into_iter().map(|key| Scored::from_key(key.0)).collect()
    }
}

/// The best `count` allowed items in list order. Quicker than a [`TopN`] when nothing can be skipped unread.
pub fn best_of(scored: impl Iterator<Item = Scored>, count: usize, allows: impl Fn(Item) -> bool) -> Vec<Scored> {
    let mut keys = Vec::with_capacity((4 * count).min(4096));
    let mut floor = f32::NEG_INFINITY;
    let keep_best = |keys: &mut Vec<Reverse<u64>>| {
        let cut = keys.select_nth_unstable(count).1.0;
        keys.truncate(count);
        Scored::from_key(cut).score
    };
    for scored in scored {
        if scored.score >= floor && allows(scored.item) {
            keys.push(Reverse(scored.key()));
            if keys.len() > 3 * count {
                floor = keep_best(&mut keys);
            }
        }
    }
    if keys.len() > count {
        keep_best(&mut keys);
    }
    keys.sort_unstable();
    keys.into_iter().map(|key| Scored::from_key(key.0)).collect()
}
