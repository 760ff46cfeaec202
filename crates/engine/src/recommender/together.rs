//! The items that share a user with a cart, scored by `shared users / √(users of one · users of the other)`.

use super::eligible::Eligible;
use super::stages::Scorer;
use crate::accumulator::Accumulator;
use crate::ids::Item;
use crate::model::Model;
use crate::rp3beta::Rp3Beta;
use crate::top::TopN;

pub(super) struct Together<'a> {
    graph: &'a Rp3Beta,
    accumulator: Accumulator,
}

impl<'a> Together<'a> {
    pub fn new(model: &Model, graph: &'a Rp3Beta, cart: &[Item]) -> Self {
        let mut accumulator = Accumulator::new(model.items.len());
        for &item in cart.iter().filter(|&&item| model.has_events(item)) {
            let weight = 1.0 / (graph.degree(item).sqrt() * cart.len() as f32);
            graph.spread(item, |_| weight, &mut accumulator);
        }
        Self { graph, accumulator }
    }
}

impl Scorer for Together<'_> {
    #[inline]
    fn score(&self, item: Item) -> Option<f32> {
        Some(self.accumulator.get(item))
            .filter(|&sum| sum > 0.0)
            .map(|sum| (sum / self.graph.degree(item).sqrt()).min(1.0))
    }

    fn offer(&self, eligible: &Eligible, top: &mut TopN) {
        for item in self.accumulator.iter().map(|link| link.item) {
            if let Some(score) = self.score(item).filter(|&score| score >= top.floor() && eligible.allows(item)) {
                top.offer(item, score);
            }
        }
    }
}
