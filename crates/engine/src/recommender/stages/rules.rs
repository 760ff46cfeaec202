//! Rules: what depends on the other items of the list. What depends on an item alone is in [`Eligible`].

use foldhash::{HashMap, HashSet};

use super::pins::Pins;
use crate::catalog::Column;
use crate::ids::Item;
use crate::model::Model;
use crate::recommender::eligible::Eligible;
use crate::recommender::query::QueryError;
use crate::top::Scored;

/// Limits on how many items may share a value. An item with no value is not limited.
pub(super) struct Caps<'a> {
    caps: Vec<(&'a Column, usize)>,
    counts: HashMap<(usize, u64), usize>,
    taken: HashSet<Item>,
}

impl<'a> Caps<'a> {
    pub fn new(model: &'a Model, max_per: &[(String, usize)], pins: &Pins) -> Result<Self, QueryError> {
        let cap = |(name, most): &(String, usize)| Ok((&*model.field(name)?.column, *most));
        let caps = max_per.iter().map(cap).collect::<Result<_, _>>().map_err(QueryError::MaxPerField)?;
        let mut caps = Self { caps, counts: HashMap::default(), taken: HashSet::default() };
        // A pin uses up room, but needs none.
        pins.items().for_each(|item| caps.take(item));
        Ok(caps)
    }

    fn take(&mut self, item: Item) {
        for (field, (column, _)) in self.caps.iter().enumerate() {
            column.keys(item.row()).for_each(|key| *self.counts.entry((field, key)).or_default() += 1);
        }
        self.taken.insert(item);
    }

    fn has_room(&self, item: Item) -> bool {
        self.caps.iter().enumerate().all(|(field, (column, most))| {
            column.keys(item.row()).all(|key| self.counts.get(&(field, key)).is_none_or(|count| count < most))
        })
    }

    /// Walks down the ranking and takes each item that has room, until there are `count`.
    pub fn apply(
        mut self,
        best: impl Fn(&Eligible, usize) -> Vec<Scored>,
        eligible: &Eligible,
        count: usize,
    ) -> Vec<Scored> {
        let mut list = Vec::new();
        let mut depth = 4 * count;
        loop {
            // Full groups are left out of the next round, so it need not go deep to get past them.
            let is_open = |item| self.has_room(item) && !self.taken.contains(&item);
            let round = eligible.narrowed(is_open, |open| best(open, depth));
            for &scored in &round {
                if list.len() < count && self.has_room(scored.item) {
                    self.take(scored.item);
                    list.push(scored);
                }
            }
            if list.len() == count || round.len() < depth {
                return list;
            }
            depth *= 2;
        }
    }
}
