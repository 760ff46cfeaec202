//! RP3β (Paudel et al. 2016): links items by random walks through the users who liked both, with popular ends held back.

use std::sync::Arc;

use rayon::prelude::*;

use crate::accumulator::Accumulator;
use crate::histories::Histories;
use crate::ids::{Item, User};
use crate::settings::Links;
use crate::sparse::{CsrIndices, Sparse};
use crate::weighting::Weighting;

/// A walk goes on from a user to at most this many of their items, the latest. It keeps the work linear in events.
const MAX_ITEMS_PER_USER: usize = 500;
/// A walk goes from an item to at most this many of its users, evenly spread.
const MAX_USERS_PER_ITEM: usize = 4000;

/// The graph of likes, for walks from an item through its users to other items.
pub struct Rp3Beta {
    by_item: CsrIndices,
    by_user: CsrIndices,
    user_degrees: Vec<u32>,
}

impl Rp3Beta {
    pub fn new(histories: &Histories, weighting: Weighting, items: usize) -> Self {
        let users = histories.totals.pattern.rows() as u32;
        let likes = |user| histories.of_ordinary(User(user), weighting).filter(|pair| weighting.likes(pair.total));
        let mut all = CsrIndices::default();
        (0..users).for_each(|user| all.push_row(likes(user).map(|pair| pair.item.0)));
        let (by_item, _) = all.transpose(items, |_| ());
        let user_degrees: Vec<u32> = (0..all.rows()).map(|user| all.row(user).len() as u32).collect();
        drop(all);

        let mut by_user = CsrIndices::default();
        let mut kept = Vec::new();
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
    pub(crate) fn spread(&self, source: Item, user_weight: impl Fn(usize) -> f32, accumulator: &mut Accumulator) {
        let users = self.by_item.row(source.row());
        let sampled = users.iter().step_by(users.len().div_ceil(MAX_USERS_PER_ITEM).max(1));
        let stands_for = users.len() as f32 / sampled.len() as f32;
        let rows = sampled.map(|&user| (self.by_user.row(user as usize), stands_for * user_weight(user as usize)));
        accumulator.add_rows(&mut rows.collect::<Vec<_>>());
    }

    /// Each item's strongest links.
    pub fn links(&self, links: Links) -> Sparse {
        let items = self.by_item.rows();
        let user_weights: Vec<f32> = self.user_degrees.iter().map(|&n| (n as f32).powf(-links.user_power)).collect();
        let targets: Vec<f32> =
            (0..items as u32).map(|item| self.degree(Item(item)).max(1.0).powf(-links.target_power)).collect();
        let row = |accumulator: &mut Accumulator, source: u32| {
            let source = Item(source);
            self.spread(source, |user| user_weights[user], accumulator);
            let scale = self.degree(source).powf(-links.source_power);
            let mut row = accumulator.best(&targets, links.count, 1, |item| item != source);
            accumulator.clear();
            row.sort_unstable_by_key(|link| link.item);
            row.iter_mut().for_each(|link| link.score = (link.score * scale).powf(links.sharpness));
            row
        };
        // In batches, so that the rows are never all held twice.
        const BATCH: usize = 16_384;
        let mut pattern = CsrIndices::default();
        let mut values = Vec::new();
        for start in (0..items).step_by(BATCH) {
            let sources = (start as u32..(start + BATCH).min(items) as u32).into_par_iter();
            for row in sources.map_init(|| Accumulator::new(items), row).collect::<Vec<_>>() {
                pattern.push_row(row.iter().map(|link| link.item.0));
                values.extend(row.iter().map(|link| link.score));
            }
        }
        Sparse { pattern: Arc::new(pattern), values }
    }
}
