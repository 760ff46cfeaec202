//! Items that got an embedding since training. They are few, so they are scored one by one and no index is rebuilt.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use super::embeddings::is_present;
use super::{Content, TASK_ROWS};
use crate::ids::{Item, plain_integer};
use crate::matrix::{Block, Matrix, zeros};
use crate::model::Model;
use crate::simd::add_scaled;
use crate::top::Scored;

pub(crate) struct Fresh {
    pub embedding: Vec<Block>,
    /// For an item with no events. One with events keeps the factors that it was trained to.
    pub guess: Option<Guess>,
    /// Whether it has events or an embedding.
    pub is_rankable: bool,
    /// How many of the trained items come before it in the order of ids.
    place: usize,
}

/// What an item's embedding says of who will like it.
pub(crate) struct Guess {
    pub factors: Vec<Block>,
    pub bias: f32,
    pub lifted: Vec<Block>,
    pub links: Vec<Scored>,
}

#[derive(Clone, Default)]
pub struct FreshItems {
    items: HashMap<Item, Arc<Fresh>>,
    pub(crate) bits: FixedBitSet,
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
    pub(crate) fn guess(&self, item: Item) -> Option<&Guess> {
        self.get(item)?.guess.as_ref()
    }

    pub(crate) fn rankable(&self) -> impl Iterator<Item = Item> {
        self.items.iter().filter(|(_, it)| it.is_rankable).map(|(&item, _)| item)
    }
}

impl Model {
    /// The model with other embeddings for some ids, of which none is named twice. New ids get the next rows.
    pub fn with_embeddings(&self, changes: Vec<(&str, Vec<Block>)>) -> Self {
        let (Some(content), mut model) = (self.content.as_deref(), self.clone()) else { return self.clone() };
        let mut changed = Vec::new();
        for (id, embedding) in changes {
            match self.find_item(id) {
                Some(item) if self.embedding(item) != embedding => changed.push((item, embedding)),
                None if is_present(&embedding) => {
                    changed.push((Item(Arc::make_mut(&mut model.items).intern(id)), embedding))
                }
                _ => {}
            }
        }
        if model.items.len() > self.items.len() {
            let added = std::iter::repeat_n(content.scale.new_trend, model.items.len() - self.items.len());
            model.trend = self.trend.iter().copied().chain(added).collect();
        }
        for batch in changed.chunks(TASK_ROWS) {
            for ((item, embedding), guess) in batch.iter().zip(self.guesses(content, batch)) {
                let place = content.embeddings.items.place_of(model.items.get(item.0));
                let guess = Some(guess).filter(|_| !self.has_events(*item));
                let fresh = Arc::make_mut(&mut model.fresh);
                fresh.items.insert(
                    *item,
                    Arc::new(Fresh {
                        embedding: embedding.clone(),
                        is_rankable: guess.is_none() || is_present(embedding),
                        guess,
                        place,
                    }),
                );
                fresh.bits.grow_and_insert(item.row());
            }
        }
        model
    }

    fn guesses(&self, content: &Content, batch: &[(Item, Vec<Block>)]) -> Vec<Guess> {
        let directions = Matrix::directions(batch.len(), content.embeddings.rows.width(), |at| &batch[at].1);
        let mapped = content.map.apply(&directions, &self.settings.objective);
        let (boost, link_weight) = match (&content.lift, self.settings.content) {
            (Some(_), Some(settings)) => (content.scale.boost, settings.link_weight),
            _ => (1.0, 0.0),
        };
        let items: Vec<Item> = batch.iter().map(|(item, _)| *item).collect();
        let guess = |(at, mut links): (usize, Vec<Scored>)| {
            let scaled = |scale: f32| {
                let mut factors = zeros(self.settings.factors);
                add_scaled(&mut factors, scale * f32::from(is_present(&batch[at].1)), mapped.factors.row(at));
                factors
            };
            links.iter_mut().for_each(|link| link.score *= boost * link_weight);
            links.retain(|link| link.score > 0.0);
            Guess { factors: scaled(1.0), bias: mapped.bias(at), lifted: scaled(boost), links }
        };
        content.anchors.links(&items, &directions).into_iter().enumerate().map(guess).collect()
    }

    /// Sorts items by id, although those added since training lie at the end.
    pub(crate) fn id_order(&self, item: Item) -> impl Ord {
        let id = self.items.get(item.0);
        match self.fresh.get(item).filter(|_| item.row() >= self.factors.items.factors.rows()) {
            Some(fresh) => (fresh.place, false, self.items.are_numbers().then(|| plain_integer(id)), id),
            None => (item.row(), true, None, id),
        }
    }
}
