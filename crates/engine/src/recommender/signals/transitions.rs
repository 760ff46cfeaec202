//! Factors of what follows what: the mean source vector of the person's latest items, times an item's target vector.

use super::signal::{Coordinates, Signal};
use crate::ids::Item;
use crate::matrix::{Block, zeros};
use crate::model::Model;
use crate::recommender::profile::Profile;
use crate::sequence::Sequence;
use crate::simd::{add_scaled, dot};
use crate::top::Scored;

/// What a step back does to an item's say, for each of two means.
const DECAYS: [f32; 2] = [0.5, 0.9];

pub(super) struct Transitions<'a> {
    history: &'a [u32],
    sequence: &'a Sequence,
    voters: [Vec<Scored>; 2],
    means: [Vec<Block>; 2],
    weights: [f32; 2],
    /// The weighted sum of the means.
    query: Vec<Block>,
}

impl Transitions<'_> {
    /// An item that came since training has no target vector.
    #[inline]
    fn times_target(&self, vector: &[Block], item: Item) -> f32 {
        let targets = &self.sequence.targets;
        if item.row() < targets.rows() { dot(vector, targets.row(item.row())) } else { 0.0 }
    }
}

impl<'a> Signal<'a> for Transitions<'a> {
    fn new(profile: &'a Profile<'a>) -> Option<Self> {
        let (weights, sequence) = profile.model.settings.sequence.zip(profile.model.sequence.as_deref())?;
        let voters = DECAYS.map(|decay| profile.recent_voters(decay));
        let means = voters.each_ref().map(|voters| {
            let mut mean = zeros(sequence.sources.width());
            voters.iter().for_each(|voter| add_scaled(&mut mean, voter.score, sequence.sources.row(voter.item.row())));
            mean
        });
        let query = zeros(sequence.sources.width());
        Some(Self { history: profile.items(), sequence, voters, means, weights: weights.factors, query })
    }

    fn scale_to(&mut self, best_taste: f32) {
        self.weights = self.weights.map(|weight| weight * best_taste);
        self.means.iter().zip(self.weights).for_each(|(mean, weight)| add_scaled(&mut self.query, weight, mean));
    }

    #[inline]
    fn score(&self, item: Item) -> f32 {
        self.times_target(&self.query, item)
    }

    #[inline]
    fn describe(&self, item: Item) -> [f32; 2] {
        self.means.each_ref().map(|mean| self.times_target(mean, item))
    }

    fn explain(&self, item: Item, shares: &mut [f32]) {
        for (voters, weight) in self.voters.iter().zip(self.weights) {
            for voter in voters {
                let product = self.times_target(self.sequence.sources.row(voter.item.row()), item);
                shares[self.history.partition_point(|&own| own < voter.item.0)] += weight * voter.score * product;
            }
        }
    }

    fn write_item(model: &Model, item: Item, out: &mut Coordinates) {
        if let Some(sequence) = model.sequence.as_deref().filter(|_| model.settings.sequence.is_some()) {
            out.push_scaled(1.0, sequence.targets.row(item.row()), sequence.targets.width());
        }
    }

    fn write_query(&self, out: &mut Coordinates) {
        out.push_scaled(1.0, &self.query, self.sequence.sources.width());
    }
}
