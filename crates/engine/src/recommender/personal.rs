//! The score of an item for a person:
//!
//! ```text
//! implicit: trend · ((1 - weight) · x·y + weight · scale · votes)       a negative x·y is not multiplied by trend
//! explicit: mean + user bias + item bias + x·y
//! ```
//!
//! `votes` sums the links from the person's liked items, and `scale` brings them to the range of `x·y`.
//! For an item with few users, [`content`](crate::content) adds to `y`, and adds links of its own within the bracket.

use std::borrow::Cow;

use super::{Eligible, Profile, Scorer, Seen};
use crate::histories::Pair;
use crate::ids::Item;
use crate::index::{Index, Visitor};
use crate::matrix::{Block, floats_mut, zeros};
use crate::model::Model;
use crate::settings::Blend;
use crate::simd::{add_scaled, dot, norm, prefetch};
use crate::solver::RowSolver;
use crate::sparse::Sparse;
use crate::tally::Tally;
use crate::top::{Scored, TopN, best_of};
use crate::weighting::decay;

/// Only this many of a history's items vote, the strongest.
const MAX_VOTERS: usize = 1000;
/// At least this many of the most voted items are scored before the scan. Votes are scaled so that the best equals
/// the best `x·y` among this many of the most voted unseen items.
const LEAST_SEEDS: usize = 64;
/// About how many of the most voted items a person with a long history has seen.
const MOST_SEEN_LEADERS: usize = 100;
/// The least that this `x·y` is taken to be, since it may be negative.
const LEAST_SCALE: f32 = 1e-4;

/// Item vectors whose dot product with [`Personal::query`] bounds the score.
pub(super) fn index(model: &Model) -> Index {
    let (items, width) = (&model.factors.items, model.settings.factors);
    let explicit = model.settings.objective.explicit;
    Index::new(model.items.len(), width + usize::from(explicit), |item, out| {
        add_scaled(out, model.trend[item.row()], model.lifted_factors(item));
        if explicit {
            floats_mut(out)[width] = items.biases[item.row()];
        }
    })
}

#[derive(Debug)]
pub struct Explanation {
    /// The part of the score that no history item accounts for: an explicit model's mean and item bias.
    pub bias: f32,
    /// History items and their shares of the score, the largest first.
    pub because: Vec<Scored>,
}

/// The neighbours' part of the score.
struct Votes<'a> {
    links: &'a Sparse,
    voters: Vec<Scored>,
    tally: Tally,
    /// The most voted unseen items, with their votes times trend.
    leaders: Vec<Scored>,
    /// `weight · scale`
    worth: f32,
}

impl<'a> Votes<'a> {
    fn new(profile: &Profile<'a>, blend: Blend, links: &'a Sparse) -> Self {
        let (model, weighting) = (profile.model, profile.model.weighting());
        let liked = profile.liked().filter(|pair| model.has_events(pair.item));
        let latest = blend.half_life_days.and_then(|_| liked.map(|pair| pair.last_time).max()).unwrap_or(0);
        let latest = latest.min(model.calibration.reference_time.unwrap_or(latest));
        let vote = |pair: Pair| {
            let freshness = blend.half_life_days.map_or(1.0, |half_life| decay(pair.last_time, latest, half_life));
            let strength = match blend.history_power {
                0.0 => 1.0,
                power => weighting.strength(pair.total, pair.last_time).powf(power),
            };
            Scored { item: pair.item, score: strength * freshness }
        };
        let (mut voters, mut disliked) = (Vec::with_capacity(profile.items().len()), Vec::new());
        profile.pairs().for_each(|pair| match weighting.likes(pair.total) {
            true if model.has_events(pair.item) => voters.push(vote(pair)),
            true => {}
            false => disliked.push(pair.item),
        });
        if voters.len() > MAX_VOTERS {
            voters.select_nth_unstable_by(MAX_VOTERS, Scored::list_order);
            voters.truncate(MAX_VOTERS);
        }
        let mut tally = Tally::of_links(links, &voters, model.items.len());
        // What the person has seen and does not like gets no votes.
        tally.cancel(disliked.into_iter());

        let mut votes = Self { links, voters, tally, leaders: Vec::new(), worth: 0.0 };
        let seen = Seen::new(profile.items());
        votes.leaders = votes.best(model, LEAST_SEEDS, |item| !seen.contains(item));
        let (own, factors) =
            (profile.factors().0, |leader: &Scored| model.factors.items.factors.row(leader.item.row()));
        let taste = |(at, leader): (usize, &Scored)| {
            votes.leaders.get(at + 2).map(factors).inspect(|coming| prefetch(coming));
            dot(own, factors(leader)) * model.trend[leader.item.row()]
        };
        let best_taste = votes.leaders.iter().enumerate().map(taste).fold(LEAST_SCALE, f32::max);
        votes.worth = votes.leaders.first().map_or(0.0, |best| blend.weight * best_taste / best.score.max(1e-30));
        votes
    }

    /// The `count` allowed items with the most votes times trend.
    fn best(&self, model: &Model, count: usize, allows: impl Fn(Item) -> bool) -> Vec<Scored> {
        self.tally.best(&model.trend, count, (self.voters.len() / 2).min(MOST_SEEN_LEADERS), allows)
    }
}

pub(super) struct Personal<'a> {
    model: &'a Model,
    index: &'a Index,
    profile: &'a Profile<'a>,
    /// The profile's, looked up once.
    factors: &'a [Block],
    /// `1 - weight`
    taste_share: f32,
    /// The part of the score that is the same for every item.
    constant: f32,
    votes: Option<Votes<'a>>,
    /// The sums of the content links from the person's liked items to trained ones.
    linked: Option<Tally>,
    /// In ascending order, and only if there are content links.
    liked: Vec<Item>,
}

impl<'a> Personal<'a> {
    pub fn new(model: &'a Model, index: &'a Index, profile: &'a Profile<'a>) -> Self {
        let blend = model.settings.neighbours.zip(model.neighbours.as_deref());
        let liked: Vec<Item> = model.lift().into_iter().flat_map(|_| profile.liked()).map(|pair| pair.item).collect();
        let linked = model.lift().map(|lift| {
            let voters = liked.iter().filter(|&&item| model.has_events(item)).map(|&item| Scored { item, score: 1.0 });
            Tally::of_links(&lift.links, &voters.collect::<Vec<_>>(), model.items.len())
        });
        Self {
            factors: profile.factors().0,
            liked,
            linked,
            model,
            index,
            profile,
            taste_share: 1.0 - blend.map_or(0.0, |(blend, _)| blend.weight),
            constant: model.calibration.mean_rating + profile.factors().1,
            votes: blend.map(|(blend, links)| Votes::new(profile, blend, links)),
        }
    }

    fn query(&self) -> Vec<Block> {
        let (width, explicit) = (self.model.settings.factors, self.model.settings.objective.explicit);
        let mut query = zeros(width + usize::from(explicit));
        add_scaled(&mut query, self.taste_share, self.factors);
        if explicit {
            floats_mut(&mut query)[width] = 1.0;
        }
        query
    }

    /// `x·y`, and what it is multiplied by.
    #[inline]
    fn taste(&self, item: Item) -> (f32, f32) {
        let product = dot(self.factors, self.model.lifted_factors(item));
        (product, self.taste_share * if product > 0.0 { self.model.trend[item.row()] } else { 1.0 })
    }

    #[inline]
    fn trended_votes(&self, item: Item) -> f32 {
        self.votes.as_ref().map_or(0.0, |votes| votes.tally.get(item) * self.model.trend[item.row()])
    }

    #[inline]
    fn trended_links(&self, item: Item) -> f32 {
        let Some(linked) = &self.linked else { return 0.0 };
        let sum = match self.model.fresh.guess(item) {
            Some(guess) => guess.links.iter().filter(|link| self.likes(link.item)).map(|link| link.score).sum(),
            None => linked.get(item),
        };
        sum * self.taste_share * self.model.trend[item.row()]
    }

    fn likes(&self, item: Item) -> bool {
        self.liked.binary_search(&item).is_ok()
    }

    /// The part of the score that comes from other items.
    #[inline]
    fn support(&self, item: Item) -> f32 {
        self.votes.as_ref().map_or(0.0, |votes| votes.worth * self.trended_votes(item)) + self.trended_links(item)
    }

    #[inline]
    fn total(&self, item: Item) -> f32 {
        let (product, multiplier) = self.taste(item);
        product * multiplier + self.model.item_bias(item) + self.support(item) + self.constant
    }

    pub fn explain(&self, item: Item, count: usize) -> Explanation {
        let (model, history) = (self.model, self.profile.items());
        let mut shares = self.profile.with_equation(|equation, events| {
            RowSolver::new(equation).contributions(equation, events, self.factors, model.lifted_factors(item))
        });
        let (_, multiplier) = self.taste(item);
        shares.iter_mut().for_each(|share| *share *= multiplier);
        let mut credit = |source: Item, weight: Option<f32>| {
            if let (Some(weight), Ok(at)) = (weight, history.binary_search(&source.0)) {
                shares[at] += weight * model.trend[item.row()];
            }
        };
        let link = |links: &Sparse, source: Item| {
            let (items, weights) = links.row(source.row());
            items.binary_search(&item.0).ok().map(|at| weights[at])
        };
        if let Some(votes) = self.votes.as_ref().filter(|votes| votes.tally.get(item) > 0.0) {
            for voter in &votes.voters {
                credit(voter.item, link(votes.links, voter.item).map(|weight| votes.worth * voter.score * weight));
            }
        }
        for &source in self.liked.iter().filter(|&&source| model.has_events(source)) {
            let weight = match model.fresh.guess(item) {
                Some(guess) => guess.links.iter().find(|link| link.item == source).map(|link| link.score),
                None => model.lift().and_then(|lift| link(&lift.links, source)),
            };
            credit(source, weight.map(|weight| weight * self.taste_share));
        }
        let shares = history.iter().zip(shares).map(|(&item, score)| Scored { item: Item(item), score });
        let bias = model.calibration.mean_rating + model.item_bias(item);
        Explanation { bias, because: best_of(shares, count, |_| true) }
    }
}

/// Scores the items that the scan brings up, apart from the seeds.
struct Search<'a> {
    scorer: &'a Personal<'a>,
    eligible: &'a Eligible<'a>,
    top: &'a mut TopN,
    /// The last seed. Every item after it in the order of votes has yet to be scored.
    last_seed: Option<Scored>,
    /// What the score of such an item may have on top of its dot product.
    headroom: f32,
    /// The last item that came up. It is scored when the next does, by when its factors have been fetched.
    waiting: Option<Item>,
}

impl Search<'_> {
    #[inline]
    fn score_waiting(&mut self, next: Option<Item>) {
        if let Some(item) = std::mem::replace(&mut self.waiting, next) {
            self.top.offer(item, self.scorer.total(item));
        }
    }

    /// The floor less the constant, lowered by what adding the constant may round up.
    #[inline]
    fn net_floor(&self) -> f32 {
        let (floor, constant) = (self.top.floor(), self.scorer.constant);
        floor - constant - 4.0 * f32::EPSILON * (floor.abs() + constant.abs())
    }
}

impl Visitor for Search<'_> {
    #[inline]
    fn floor(&self) -> f32 {
        self.net_floor() - self.headroom
    }

    #[inline]
    fn visit(&mut self, item: Item, mut bound: f32) {
        if let Some((votes, last_seed)) = self.scorer.votes.as_ref().zip(self.last_seed) {
            let voted = Scored { item, score: self.scorer.trended_votes(item) };
            if Scored::list_order(&voted, &last_seed).is_le() && votes.tally.get(item) > 0.0 {
                return;
            }
            bound += votes.worth * voted.score;
        }
        if bound >= self.net_floor() && self.eligible.allows(item) {
            prefetch(self.scorer.model.lifted_factors(item));
            self.score_waiting(Some(item));
        }
    }
}

impl Scorer for Personal<'_> {
    fn score(&self, item: Item) -> Option<f32> {
        Some(self.total(item))
    }

    fn offer(&self, eligible: &Eligible, top: &mut TopN) {
        let Some(linked) = &self.linked else { return self.offer_unlinked(eligible, top) };
        eligible.narrowed(|item| linked.get(item) == 0.0, |unlinked| self.offer_unlinked(unlinked, top));
        let reach = self.taste_share * norm(self.factors);
        for item in linked.iter().map(|link| link.item) {
            if 1.001 * (reach * self.index.norm(item) + self.support(item)) >= top.floor() && eligible.allows(item) {
                top.offer(item, self.total(item));
            }
        }
    }
}

impl Personal<'_> {
    /// The most voted items are scored first. No other item has more votes than the last of them, so a scan that
    /// allows for that many finds the rest.
    fn offer_unlinked(&self, eligible: &Eligible, top: &mut TopN) {
        let (mut last_seed, mut headroom) = (None, 0.0);
        if let Some(votes) = &self.votes {
            let count = LEAST_SEEDS.max(2 * top.capacity());
            let seeds = match count == LEAST_SEEDS
                && eligible.is_unseen_only()
                && votes.leaders.iter().all(|it| eligible.allows(it.item))
            {
                true => Cow::from(&votes.leaders),
                false => votes.best(self.model, count, |item| eligible.allows(item)).into(),
            };
            seeds.iter().for_each(|seed| top.offer(seed.item, self.total(seed.item)));
            last_seed = seeds.last().copied();
            headroom = seeds.get(count - 1).map_or(0.0, |last| votes.worth * last.score);
        }
        let (query, count) = (self.query(), top.capacity());
        let mut search = Search { scorer: self, eligible, top, last_seed, headroom, waiting: None };
        if norm(&query) > 0.0 {
            eligible.scan(self.index, &query, &mut search);
        } else {
            // Every item without votes scores the same, so the first ids win.
            let unvoted = |item: &Item| self.trended_votes(*item) == 0.0 && eligible.allows(*item);
            let first = (0..self.model.items.len() as u32).map(Item).filter(unvoted).take(count);
            first.for_each(|item| search.visit(item, 0.0));
        }
        search.score_waiting(None);
    }
}
