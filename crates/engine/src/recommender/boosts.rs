//! Boosts: factors on the scores of the items that pass a condition.

use std::sync::Arc;

use quick_cache::sync::Cache;

use super::conditions::Passing;
use crate::ids::Item;
use crate::top::{Scored, TopN};

/// An item's boosts together raise it by no more than this, and sink a negative score by no more.
const MOST_FACTOR: f32 = 1e12;
const CACHED_SETS: usize = 4096;

#[inline]
fn times(factor: f32, by: f32) -> f32 {
    (factor * by).min(MOST_FACTOR)
}

/// A negative score is divided, or a boost would sink its item.
#[inline]
fn boosted(score: f32, factor: f32) -> f32 {
    (if score < 0.0 { score / factor.max(1.0 / MOST_FACTOR) } else { score * factor }).clamp(f32::MIN, f32::MAX)
}

/// The largest factor of any item, for each set of conditions and factors. Boosts often exclude each other, and then
/// it is far less than their product.
pub(super) struct LargestFactors(Cache<Vec<(u64, u32)>, f32>);

impl LargestFactors {
    pub fn new() -> Self {
        Self(Cache::new(CACHED_SETS))
    }
}

pub(super) struct Boosts {
    rules: Vec<(Arc<Passing>, f32)>,
    /// At least 1.
    largest: f32,
}

impl Boosts {
    pub const NONE: &Self = &Self { rules: Vec::new(), largest: 1.0 };

    pub fn new(rules: Vec<(Arc<Passing>, f32)>, known: &LargestFactors) -> Self {
        let mut boosts = Self { rules, largest: 1.0 };
        if boosts.rules.iter().any(|&(_, by)| by > 1.0) {
            let key = Vec::from_iter(boosts.rules.iter().map(|(passing, by)| (passing.serial, by.to_bits())));
            let largest = known.0.get_or_insert_with(&key, || Ok::<_, ()>(boosts.find_largest()));
            boosts.largest = largest.unwrap_or(f32::MAX);
        }
        boosts
    }

    /// Follows the rules through each word of bits, and drops a branch as soon as it has no item.
    fn find_largest(&self) -> f32 {
        fn largest(rules: &[(Arc<Passing>, f32)], word: usize, items: usize, factor: f32) -> f32 {
            let Some(((passing, by), rest)) = rules.split_first().filter(|_| items != 0) else {
                return if items == 0 { 0.0 } else { factor };
            };
            let bits = passing.items.as_slice()[word];
            largest(rest, word, items & bits, times(factor, *by)).max(largest(rest, word, items & !bits, factor))
        }
        let words = 0..self.rules[0].0.items.as_slice().len();
        words.map(|word| largest(&self.rules, word, usize::MAX, 1.0)).fold(1.0, f32::max)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    #[inline]
    pub fn apply(&self, item: Item, score: f32) -> f32 {
        if self.is_empty() {
            return score;
        }
        let matching = self.rules.iter().filter(|(passing, _)| passing.items.contains(item.row()));
        boosted(score, matching.fold(1.0, |factor, (_, by)| times(factor, *by)))
    }

    /// No item that scores less than this before its boosts reaches `floor` after them.
    #[inline]
    fn least_score(&self, floor: f32) -> f32 {
        if self.is_empty() {
            return floor;
        }
        let least = if floor < 0.0 { floor * self.largest } else { floor / self.largest };
        least - 4.0 * f32::EPSILON * least.abs() - f32::MIN_POSITIVE
    }
}

/// The best items by their boosted scores. Scorers speak to it in their own scores, and so need to know no boosts.
pub(super) struct Best<'a> {
    top: TopN,
    boosts: &'a Boosts,
    floor: f32,
}

impl<'a> Best<'a> {
    /// `count` is at least 1.
    pub fn new(count: usize, boosts: &'a Boosts) -> Self {
        Self { top: TopN::new(count), boosts, floor: f32::NEG_INFINITY }
    }

    pub fn capacity(&self) -> usize {
        self.top.capacity()
    }

    /// Whether an item may get in before one that scores more.
    #[inline]
    pub fn reorders(&self) -> bool {
        !self.boosts.is_empty()
    }

    /// How many of a scorer's best items are certain to hold all of these.
    pub fn enough(&self) -> usize {
        if self.reorders() { usize::MAX } else { self.capacity() }
    }

    /// No item that scores less than this can get in.
    #[inline]
    pub fn floor(&self) -> f32 {
        self.floor
    }

    /// Whether this item can get in, if it scores at most `bound`.
    #[inline]
    pub fn admits(&self, item: Item, bound: f32) -> bool {
        self.boosts.apply(item, bound) >= self.top.floor()
    }

    #[inline]
    pub fn offer(&mut self, item: Item, score: f32) {
        if score >= self.floor {
            self.top.offer(item, self.boosts.apply(item, score));
            self.floor = self.boosts.least_score(self.top.floor());
        }
    }

    /// With the boosted scores.
    pub fn into_list(self) -> Vec<Scored> {
        self.top.into_list()
    }
}
