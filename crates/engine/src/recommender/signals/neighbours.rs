//! RP3β: the person's liked items vote for their neighbours.

use super::links::LinkSums;
use super::signal::Signal;
use super::trend;
use crate::histories::Pair;
use crate::ids::Item;
use crate::recommender::eligible::Seen;
use crate::recommender::profile::Profile;
use crate::settings::Blend;
use crate::simd::{dot, prefetch};
use crate::top::Scored;
use crate::weighting::decay;

/// Only this many of a history's items vote, the strongest.
const MAX_VOTERS: usize = 1000;
/// Votes are scaled to at least this, since the best `x·y` may be negative.
const LEAST_SCALE: f32 = 1e-4;

pub(super) struct NeighbourScores<'a> {
    history: &'a [u32],
    votes: LinkSums<'a>,
}

/// The liked items with their say, and the items that are not liked.
fn voters(profile: &Profile, blend: Blend) -> (Vec<Scored>, Vec<Item>) {
    let model = profile.model;
    let weighting = model.weighting();
    let liked = profile.liked().filter(|pair| model.has_events(pair.item));
    let latest = blend.half_life_days.and_then(|_| liked.map(|pair| pair.last_time).max()).unwrap_or(0);
    let latest = latest.min(model.calibration.reference_time.unwrap_or(latest));
    let vote = |pair: Pair| {
        let freshness = blend.half_life_days.map_or(1.0, |half_life| decay(pair.last_time, latest, half_life));
        let strength = match blend.history_power {
            0.0 => 1.0,
            power => weighting.strength(pair).powf(power),
        };
        Scored { item: pair.item, score: strength * freshness }
    };
    let mut voters = Vec::with_capacity(profile.items().len());
    let mut disliked = Vec::new();
    profile.pairs().for_each(|pair| match weighting.likes(pair) {
        true if model.has_events(pair.item) => voters.push(vote(pair)),
        true => {}
        false => disliked.push(pair.item),
    });
    if voters.len() > MAX_VOTERS {
        voters.select_nth_unstable_by(MAX_VOTERS, Scored::list_order);
        voters.truncate(MAX_VOTERS);
    }
    (voters, disliked)
}

/// The best `x·y` times trend among `leaders`.
fn best_taste(profile: &Profile, leaders: &[Scored]) -> f32 {
    let own = profile.factors().0;
    let factors = |leader: &Scored| profile.model.factors.items.factors.row(leader.item.row());
    let taste = |(at, leader): (usize, &Scored)| {
        leaders.get(at + 2).map(factors).inspect(|coming| prefetch(coming));
        dot(own, factors(leader)) * trend::of(profile.model, leader.item)
    };
    leaders.iter().enumerate().map(taste).fold(LEAST_SCALE, f32::max)
}

impl<'a> Signal<'a> for NeighbourScores<'a> {
    fn new(profile: &'a Profile<'a>) -> Option<Self> {
        let (blend, links) = profile.model.settings.neighbours.zip(profile.model.neighbours.as_deref())?;
        let (voters, disliked) = voters(profile, blend);
        let mut votes = LinkSums::new(profile.model, links, voters, 0.0);
        votes.sums.cancel(disliked.into_iter());
        let seen = Seen::new(profile.items());
        let leaders = votes.best(LinkSums::LEADERS, |item| !seen.contains(item));
        // The best votes are made to equal the best taste among the leaders, so that the two can be blended.
        if let Some(best) = leaders.first() {
            votes.weight = blend.weight * best_taste(profile, &leaders) / best.score.max(1e-30);
        }
        votes.leaders = Some(leaders);
        Some(Self { history: profile.items(), votes })
    }

    #[inline]
    fn score(&self, item: Item) -> f32 {
        self.votes.score(item)
    }

    fn explain(&self, item: Item, shares: &mut [f32]) {
        self.votes.explain(item, self.history, shares);
    }

    fn links(&self) -> Option<&LinkSums<'a>> {
        Some(&self.votes)
    }
}
