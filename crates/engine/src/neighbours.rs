//! Items linked by the users who liked both.

use std::cell::RefCell;
use std::sync::Arc;

use rayon::prelude::*;

use crate::histories::Histories;
use crate::ids::{Item, User};
use crate::settings::Links;
use crate::sparse::{Pattern, Sparse};
use crate::top::Scored;
use crate::weighting::Weighting;

/// A walk goes on from a user to at most this many of their items, the latest. It keeps the work linear in events.
const MAX_ITEMS_PER_USER: usize = 500;
/// A walk goes from an item to at most this many of its users, evenly spread.
const MAX_USERS_PER_ITEM: usize = 4000;

thread_local! {
    static SPARE_TALLIES: RefCell<Vec<(Vec<f32>, Vec<u32>)>> = RefCell::default();
}

/// Positive sums for a few items out of many. Its memory is reused, so it costs only what it touches.
pub(crate) struct Tally {
    sums: Vec<f32>,
    touched: Vec<u32>,
    len: usize,
}

impl Tally {
    pub fn new(items: usize) -> Self {
        let (mut sums, mut touched) = SPARE_TALLIES.with_borrow_mut(Vec::pop).unwrap_or_default();
        sums.resize(items, 0.0);
        touched.resize(items + 1, 0);
        Self { sums, touched, len: 0 }
    }

    #[inline]
    pub fn add(&mut self, amounts: impl Iterator<Item = (u32, f32)>) {
        let (sums, touched, mut len) = (&mut self.sums[..], &mut self.touched[..], self.len);
        for (item, amount) in amounts {
            let sum = &mut sums[item as usize];
            // No branch: whether an item is new is a coin toss.
            touched[len] = item;
            len += usize::from(sum.to_bits() == 0);
            *sum += amount + f32::MIN_POSITIVE;
        }
        self.len = len;
    }

    #[inline]
    pub fn get(&self, item: Item) -> f32 {
        self.sums[item.row()]
    }

    pub fn iter(&self) -> impl Iterator<Item = Scored> {
        let scored = |&item: &u32| Scored { item: Item(item), score: self.sums[item as usize] };
        self.touched[..self.len].iter().map(scored).filter(|scored| scored.score > 0.0)
    }

    /// Sets these sums to zero. Nothing may be added afterwards.
    pub fn cancel(&mut self, items: impl Iterator<Item = Item>) {
        items.for_each(|item| self.sums[item.row()] = 0.0);
    }

    pub fn clear(&mut self) {
        self.touched[..self.len].iter().for_each(|&item| self.sums[item as usize] = 0.0);
        self.len = 0;
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        self.clear();
        SPARE_TALLIES
            .with_borrow_mut(|spares| spares.push((std::mem::take(&mut self.sums), std::mem::take(&mut self.touched))));
    }
}

/// The graph of likes, for walks from an item through its users to other items.
pub struct Walks {
    by_item: Pattern,
    by_user: Pattern,
    user_degrees: Vec<u32>,
}

impl Walks {
    pub fn new(histories: &Histories, weighting: Weighting, items: usize) -> Self {
        let users = histories.totals.pattern.rows() as u32;
        let likes = |user| histories.of(User(user)).filter(|pair| weighting.likes(pair.total));
        let mut all = Pattern::default();
        (0..users).for_each(|user| all.push_row(likes(user).map(|pair| pair.item.0)));
        let (by_item, _) = all.transpose(items, |_| ());
        let user_degrees: Vec<u32> = (0..all.rows()).map(|user| all.row(user).len() as u32).collect();
        drop(all);

        let (mut by_user, mut kept) = (Pattern::default(), Vec::new());
        for user in 0..users {
            kept.clear();
            kept.extend(likes(user));
            if kept.len() > MAX_ITEMS_PER_USER {
                // Equal times are ordered by a hash, or every long history would lose the same items.
                let shuffle = |item: Item| (item.0 ^ user).wrapping_mul(0x9e37_79b9);
                kept.select_nth_unstable_by_key(MAX_ITEMS_PER_USER, |pair| (!pair.last_time, shuffle(pair.item)));
                kept.truncate(MAX_ITEMS_PER_USER);
                kept.sort_unstable_by_key(|pair| pair.item);
            }
            by_user.push_row(kept.iter().map(|pair| pair.item.0));
        }
        Self { by_item, by_user, user_degrees }
    }

    /// How many users liked the item.
    #[inline]
    pub(crate) fn degree(&self, item: Item) -> f32 {
        self.by_item.range(item.row()).len() as f32
    }

    /// Adds `user_weight(user)` to every item of every user of `source`, itself included.
    pub(crate) fn spread(&self, source: Item, user_weight: impl Fn(usize) -> f32, tally: &mut Tally) {
        let users = self.by_item.row(source.row());
        let sampled = users.iter().step_by(users.len().div_ceil(MAX_USERS_PER_ITEM).max(1));
        let stands_for = users.len() as f32 / sampled.len() as f32;
        for &user in sampled {
            let amount = stands_for * user_weight(user as usize);
            tally.add(self.by_user.row(user as usize).iter().map(|&item| (item, amount)));
        }
    }

    /// Each item's strongest links.
    pub fn links(&self, links: Links) -> Sparse {
        let items = self.by_item.rows();
        let user_weights: Vec<f32> = self.user_degrees.iter().map(|&n| (n as f32).powf(-links.user_power)).collect();
        let targets: Vec<f32> =
            (0..items as u32).map(|item| self.degree(Item(item)).powf(-links.target_power)).collect();
        let row = |(tally, row): &mut (Tally, Vec<Scored>), source: u32| {
            let source = Item(source);
            self.spread(source, |user| user_weights[user], tally);
            let scale = self.degree(source).powf(-links.source_power);
            row.clear();
            row.extend(
                (tally.iter().filter(|link| link.item != source))
                    .map(|link| Scored { score: link.score * targets[link.item.row()] * scale, ..link }),
            );
            tally.clear();
            if row.len() > links.count {
                row.select_nth_unstable_by(links.count, Scored::list_order);
                row.truncate(links.count);
            }
            row.sort_unstable_by_key(|link| link.item);
            row.iter_mut().for_each(|link| link.score = link.score.powf(links.sharpness));
            row.clone()
        };
        // In batches, so that the rows are never all held twice.
        const BATCH: usize = 16_384;
        let (mut pattern, mut values) = (Pattern::default(), Vec::new());
        for start in (0..items).step_by(BATCH) {
            let sources = (start as u32..(start + BATCH).min(items) as u32).into_par_iter();
            for row in sources.map_init(|| (Tally::new(items), Vec::new()), row).collect::<Vec<_>>() {
                pattern.push_row(row.iter().map(|link| link.item.0));
                values.extend(row.iter().map(|link| link.score));
            }
        }
        Sparse { pattern: Arc::new(pattern), values }
    }
}
