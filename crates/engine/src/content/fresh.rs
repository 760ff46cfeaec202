//! Items that got an embedding since training. They are few, so they are scored one by one and no index is rebuilt.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use crate::ids::Item;
use crate::matrix::Block;
use crate::top::Scored;

pub(crate) struct Fresh {
    pub embedding: Vec<Block>,
    /// For an item with no events. One with events keeps the factors that it was trained to.
    pub cold_start: Option<ColdStartFactors>,
    /// Whether it has events or an embedding.
    pub is_rankable: bool,
    /// How many of the trained items come before it in the order of ids.
    pub place: usize,
}

/// What an item's embedding says of who will like it.
pub(crate) struct ColdStartFactors {
    pub factors: Vec<Block>,
    pub bias: f32,
    pub lifted: Vec<Block>,
    pub links: Vec<Scored>,
}

#[derive(Clone, Default)]
pub struct FreshItems {
    items: HashMap<Item, Arc<Fresh>>,
    bits: FixedBitSet,
}

impl FreshItems {
    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    #[inline]
    pub(crate) fn get(&self, item: Item) -> Option<&Fresh> {
        if self.bits.contains(item.row()) { self.items.get(&item).map(Arc::as_ref) } else { None }
    }

    #[inline]
    pub(crate) fn cold_start(&self, item: Item) -> Option<&ColdStartFactors> {
        self.get(item)?.cold_start.as_ref()
    }

    pub(crate) fn insert(&mut self, item: Item, fresh: Fresh) {
        self.items.insert(item, Arc::new(fresh));
        self.bits.grow_and_insert(item.row());
    }

    pub(crate) fn rankable(&self) -> impl Iterator<Item = Item> {
        self.items.iter().filter(|(_, it)| it.is_rankable).map(|(&item, _)| item)
    }
}
