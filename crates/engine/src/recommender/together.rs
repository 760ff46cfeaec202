//! The items that share a user with a cart, scored by `shared users / √(users of one · users of the other)`.

use super::{Eligible, Scorer};
use crate::ids::Item;
use crate::model::Model;
use crate::neighbours::Walks;
use crate::tally::Tally;
use crate::top::TopN;

pub(super) struct Together<'a> {
    walks: &'a Walks,
    tally: Tally,
}

impl<'a> Together<'a> {
    pub fn new(model: &Model, walks: &'a Walks, cart: &[Item]) -> Self {
        let mut tally = Tally::new(model.items.len());
        for &item in cart.iter().filter(|&&item| model.has_events(item)) {
            let weight = 1.0 / (walks.degree(item).sqrt() * cart.len() as f32);
            walks.spread(item, |_| weight, &mut tally);
        }
        Self { walks, tally }
    }
}

impl Scorer for Together<'_> {
    #[inline]
    fn score(&self, item: Item) -> Option<f32> {
        Some(self.tally.get(item)).filter(|&sum| sum > 0.0).map(|sum| (sum / self.walks.degree(item).sqrt()).min(1.0))
    }

    fn offer(&self, eligible: &Eligible, top: &mut TopN) {
        for item in self.tally.iter().map(|link| link.item) {
            if let Some(score) = self.score(item).filter(|&score| score >= top.floor() && eligible.allows(item)) {
                top.offer(item, score);
            }
        }
    }
}
