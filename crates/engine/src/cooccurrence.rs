//! Which items share a group: a user's likes, or a basket.

use crate::accumulator::Accumulator;
use crate::histories::{Histories, Pair};
use crate::ids::{Item, User};
use crate::sparse::CsrIndices;
use crate::weighting::Weighting;

/// A walk goes on from a group to at most this many of its items, the latest. It keeps the work linear in events.
pub(crate) const MAX_ITEMS_PER_GROUP: usize = 500;
/// A walk goes from an item to at most this many of its groups, evenly spread.
const MAX_GROUPS_PER_ITEM: usize = 4000;

/// The graph for walks from an item through its groups to other items.
pub struct Cooccurrence {
    by_item: CsrIndices,
    by_group: CsrIndices,
    /// How many items each group has, those that no walk reaches included.
    pub(crate) sizes: Vec<u32>,
}

impl Cooccurrence {
    pub fn of_groups(by_group: CsrIndices, items: usize) -> Self {
        let (by_item, _) = by_group.transpose(items, |_| ());
        let sizes = (0..by_group.rows()).map(|group| by_group.row(group).len() as u32).collect();
        Self { by_item, by_group, sizes }
    }

    /// Each user's likes that `counts` holds for are a group.
    pub fn of_users(histories: &Histories, weighting: Weighting, items: usize, counts: impl Fn(Pair) -> bool) -> Self {
        let users = histories.totals.pattern.rows() as u32;
        let likes =
            |user| histories.of_ordinary(User(user), weighting).filter(|&pair| weighting.likes(pair) && counts(pair));
        let mut all = CsrIndices::default();
        (0..users).for_each(|user| all.push_row(likes(user).map(|pair| pair.item.0)));
        let Self { by_item, sizes, by_group } = Self::of_groups(all, items);
        drop(by_group);

        let mut by_group = CsrIndices::default();
        let mut kept = Vec::new();
        for user in 0..users {
            kept.clear();
            kept.extend(likes(user));
            if kept.len() > MAX_ITEMS_PER_GROUP {
                // Equal times are ordered by a hash, or every long history would lose the same items.
                let shuffle = |item: Item| (item.0 ^ user).wrapping_mul(0x9e37_79b9);
                kept.select_nth_unstable_by_key(MAX_ITEMS_PER_GROUP, |pair| (!pair.last_time, shuffle(pair.item)));
                kept.truncate(MAX_ITEMS_PER_GROUP);
                kept.sort_unstable_by_key(|pair| pair.item);
            }
            by_group.push_row(kept.iter().map(|pair| pair.item.0));
        }
        Self { by_item, by_group, sizes }
    }

    pub fn groups(&self) -> usize {
        self.sizes.len()
    }

    pub fn items(&self) -> usize {
        self.by_item.rows()
    }

    /// How many groups have the item.
    #[inline]
    pub fn degree(&self, item: Item) -> f32 {
        self.by_item.range(item.row()).len() as f32
    }

    /// Adds `weight(group)` to every item of every group of `source`, itself included. Gives the number of groups that
    /// each one walked through stands for.
    pub(crate) fn spread(&self, source: Item, weight: impl Fn(usize) -> f32, accumulator: &mut Accumulator) -> f32 {
        let groups = self.by_item.row(source.row());
        let sampled = groups.iter().step_by(groups.len().div_ceil(MAX_GROUPS_PER_ITEM).max(1));
        let stands_for = groups.len() as f32 / sampled.len() as f32;
        let rows = sampled.map(|&group| (self.by_group.row(group as usize), stands_for * weight(group as usize)));
        accumulator.add_rows(&mut rows.collect::<Vec<_>>());
        stands_for
    }
}
