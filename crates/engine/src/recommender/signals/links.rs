//! What the signals that follow links from a history to other items have in common.

use super::trend;
use crate::accumulator::Accumulator;
use crate::ids::Item;
use crate::model::Model;
use crate::sparse::Sparse;
use crate::top::Scored;

/// About how many of the best linked items a person with a long history has seen.
const MOST_SEEN_LEADERS: usize = 100;

/// A trained item scores `weight · trend · Σ voter's score · link from the voter`.
pub(in crate::recommender) struct LinkSums<'a> {
    model: &'a Model,
    links: &'a Sparse,
    voters: Vec<Scored>,
    pub sums: Accumulator,
    pub weight: f32,
    /// The [best](Self::best) unseen items. With them, a scan starts from the best linked items and allows for the
    /// rest. Without, it leaves out every linked item, which suits links that few items have.
    pub leaders: Option<Vec<Scored>>,
}

impl<'a> LinkSums<'a> {
    /// How many leaders there are, if so many unseen items have links.
    pub const LEADERS: usize = 64;

    pub fn new(model: &'a Model, links: &'a Sparse, voters: Vec<Scored>, weight: f32) -> Self {
        let sums = Accumulator::of_links(links, &voters, model.items.len());
        Self { model, links, voters, sums, weight, leaders: None }
    }

    /// The sum times trend.
    #[inline]
    pub fn trended(&self, item: Item) -> f32 {
        self.sums.get(item) * trend::of(self.model, item)
    }

    #[inline]
    pub fn score(&self, item: Item) -> f32 {
        self.weight * self.trended(item)
    }

    /// The `count` allowed items with the largest [trended](Self::trended) sums.
    pub fn best(&self, count: usize, allows: impl Fn(Item) -> bool) -> Vec<Scored> {
        self.sums.best(&self.model.trend, count, (self.voters.len() / 2).min(MOST_SEEN_LEADERS), allows)
    }

    /// Adds each voter's part of the score to its place among the `history`'s `shares`.
    pub fn explain(&self, item: Item, history: &[u32], shares: &mut [f32]) {
        for voter in self.voters.iter().filter(|_| self.sums.get(item) > 0.0) {
            let (items, weights) = self.links.row(voter.item.row());
            if let (Ok(link), Ok(place)) = (items.binary_search(&item.0), history.binary_search(&voter.item.0)) {
                shares[place] += self.weight * voter.score * weights[link] * trend::of(self.model, item);
            }
        }
    }
}
