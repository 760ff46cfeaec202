//! Directed links: the person's latest items vote for what usually follows them.

use super::links::LinkSums;
use super::signal::Signal;
use crate::ids::Item;
use crate::recommender::eligible::Seen;
use crate::recommender::profile::Profile;

/// For each of the four signals: whether it follows the far links, and what a step back does to an item's say.
const VOTING: [(bool, f32); 4] = [(false, 0.0), (false, 0.6), (true, 0.6), (true, 0.9)];

pub(super) struct Follows<'a, const N: usize> {
    history: &'a [u32],
    votes: LinkSums<'a>,
    /// What makes the votes of the best new item 1.
    unit: f32,
    weight: f32,
}

impl<'a, const N: usize> Signal<'a> for Follows<'a, N> {
    fn new(profile: &'a Profile<'a>) -> Option<Self> {
        let (weights, sequence) = profile.model.settings.sequence.zip(profile.model.sequence.as_deref())?;
        let (is_far, decay) = VOTING[N];
        let links = if is_far { &sequence.soon } else { &sequence.next };
        let mut votes = LinkSums::new(profile.model, links, profile.recent_voters(decay), 0.0);
        let seen = Seen::new(profile.items());
        let leaders = votes.best(LinkSums::LEADERS, |item| !seen.contains(item));
        let unit = leaders.first().map_or(0.0, |best| 1.0 / best.score.max(1e-20));
        votes.leaders = Some(leaders);
        Some(Self { history: profile.items(), votes, unit, weight: weights.links[N] })
    }

    fn scale_to(&mut self, best_taste: f32) {
        self.votes.weight = self.weight * self.unit * best_taste;
    }

    #[inline]
    fn score(&self, item: Item) -> f32 {
        self.votes.score(item)
    }

    #[inline]
    fn describe(&self, item: Item) -> [f32; 2] {
        [self.unit * self.votes.trended(item), self.votes.sums.get(item)]
    }

    fn explain(&self, item: Item, shares: &mut [f32]) {
        self.votes.explain(item, self.history, shares);
    }

    fn links(&self) -> Option<&LinkSums<'a>> {
        Some(&self.votes)
    }
}
