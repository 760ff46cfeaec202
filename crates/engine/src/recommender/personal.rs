//! The score of an item for a person:
//!
//! ```text
//! implicit: trend · ((1 - weight) · x·y + weight · scale · votes)       a negative x·y is not multiplied by trend
//! explicit: mean + user bias + item bias + x·y
//! ```
//!
//! `votes` sums the links from the person's liked items, and `scale` brings them to the range of `x·y`.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::{Eligible, ListOptions, Scorer};
use crate::histories::Pair;
use crate::ids::{Item, User};
use crate::index::{Index, Visitor};
use crate::matrix::{Block, floats_mut, zeros};
use crate::model::Model;
use crate::neighbours::Tally;
use crate::settings::Blend;
use crate::simd::{add_scaled, dot, norm};
use crate::solver::{Effort, RowSolver};
use crate::sparse::Sparse;
use crate::top::{Scored, TopN, best_of};
use crate::weighting::decay;

/// Only this many of a history's items vote, the strongest.
const MAX_VOTERS: usize = 1000;
/// At least this many of the most voted items are scored before the scan. Votes are scaled so that the best equals
/// the best `x·y` among this many of the most voted unseen items.
const LEAST_SEEDS: usize = 64;
/// The least that this `x·y` is taken to be, since it may be negative.
const LEAST_SCALE: f32 = 1e-4;

/// Item vectors whose dot product with [`Personal::query`] bounds the score.
pub(super) fn index(model: &Model) -> Index {
    let (items, width) = (&model.factors.items, model.settings.factors);
    let explicit = model.settings.objective.explicit;
    Index::new(model.items.len(), width + usize::from(explicit), |item, out| {
        add_scaled(out, model.trend[item.row()], items.factors.row(item.row()));
        if explicit {
            floats_mut(out)[width] = items.biases[item.row()];
        }
    })
}

/// A person's history, and the factors that follow from it.
pub struct Profile<'a> {
    model: &'a Model,
    user: Option<User>,
    /// The whole history, if it differs from the stored one.
    merged: Option<Vec<Pair>>,
    items: Cow<'a, [u32]>,
    solved: OnceCell<(Vec<Block>, f32)>,
}

impl<'a> Profile<'a> {
    pub(super) fn new(model: &'a Model, user: Option<User>, events: Vec<Pair>) -> Self {
        let merged = (!events.is_empty()).then(|| {
            let stored = user.into_iter().flat_map(|user| model.histories.of(user));
            Pair::merge_all(stored.chain(events).collect(), model.calibration.values)
        });
        let items = match (&merged, user) {
            (Some(pairs), _) => pairs.iter().map(|pair| pair.item.0).collect(),
            (None, Some(user)) => model.histories.totals.pattern.row(user.row()).into(),
            (None, None) => Cow::default(),
        };
        Self { model, user, merged, items, solved: OnceCell::new() }
    }

    /// Every item of the history, in ascending order.
    pub fn items(&self) -> &[u32] {
        &self.items
    }

    pub fn pairs(&self) -> impl Iterator<Item = Pair> + Clone {
        let stored =
            self.user.filter(|_| self.merged.is_none()).into_iter().flat_map(|user| self.model.histories.of(user));
        stored.chain(self.merged.iter().flatten().copied())
    }

    pub(super) fn left_out(&self, options: &ListOptions) -> &[u32] {
        if options.include_seen { &[] } else { self.items() }
    }

    pub(super) fn is_known(&self) -> bool {
        self.user.is_some()
    }

    /// Whether the history holds anything to recommend from.
    pub(super) fn has_taste(&self) -> bool {
        self.pairs().any(|pair| self.model.settings.objective.explicit || self.model.weighting().likes(pair.total))
    }

    fn strengths(&self) -> Vec<f32> {
        self.pairs().map(|pair| self.model.weighting().strength(pair.total, pair.last_time)).collect()
    }

    /// The factors and the bias: as stored, or solved as training would solve them.
    fn factors(&self) -> (&[Block], f32) {
        if let (Some(user), None) = (self.user, &self.merged) {
            let users = &self.model.factors.users;
            return (users.factors.row(user.row()), users.bias(user.row()));
        }
        let (factors, bias) = self.solved.get_or_init(|| {
            let (equation, mut factors, mut bias) =
                (self.model.user_equation(), zeros(self.model.settings.factors), 0.0);
            let events = (self.items(), &self.strengths()[..]);
            RowSolver::new(&equation).solve(&equation, events, Effort::EXACT, (&mut factors, &mut bias));
            (factors, bias)
        });
        (factors, *bias)
    }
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
        let liked = profile.pairs().filter(|pair| weighting.likes(pair.total));
        let latest = liked.clone().map(|pair| pair.last_time).max().unwrap_or(0);
        let latest = latest.min(model.calibration.reference_time.unwrap_or(latest));
        let vote = |pair: Pair| {
            let freshness = blend.half_life_days.map_or(1.0, |half_life| decay(pair.last_time, latest, half_life));
            let strength = match blend.history_power {
                0.0 => 1.0,
                power => weighting.strength(pair.total, pair.last_time).powf(power),
            };
            Scored { item: pair.item, score: strength * freshness }
        };
        let mut voters: Vec<Scored> = liked.map(vote).collect();
        if voters.len() > MAX_VOTERS {
            voters.select_nth_unstable_by(MAX_VOTERS, Scored::list_order);
            voters.truncate(MAX_VOTERS);
        }
        let mut tally = Tally::new(model.items.len());
        for voter in &voters {
            let (items, weights) = links.row(voter.item.row());
            tally.add(items.iter().zip(weights).map(|(&item, weight)| (item, weight * voter.score)));
        }
        // What the person has seen and does not like gets no votes.
        tally.cancel(profile.pairs().filter(|pair| !weighting.likes(pair.total)).map(|pair| pair.item));

        let mut votes = Self { links, voters, tally, leaders: Vec::new(), worth: 0.0 };
        votes.leaders = votes.best(model, LEAST_SEEDS, |item| profile.items().binary_search(&item.0).is_err());
        let taste = |leader: &Scored| {
            dot(profile.factors().0, model.factors.items.factors.row(leader.item.row()))
                * model.trend[leader.item.row()]
        };
        let best_taste = votes.leaders.iter().map(taste).fold(LEAST_SCALE, f32::max);
        votes.worth = votes.leaders.first().map_or(0.0, |best| blend.weight * best_taste / best.score.max(1e-30));
        votes
    }

    /// The `count` allowed items with the most votes times trend.
    fn best(&self, model: &Model, count: usize, allows: impl Fn(Item) -> bool) -> Vec<Scored> {
        let trended = |voted: Scored| Scored { score: voted.score * model.trend[voted.item.row()], ..voted };
        best_of(self.tally.iter().map(trended), count, allows)
    }
}

pub(super) struct Personal<'a> {
    model: &'a Model,
    index: &'a Index,
    profile: &'a Profile<'a>,
    /// `1 - weight`
    taste_share: f32,
    /// The part of the score that is the same for every item.
    constant: f32,
    votes: Option<Votes<'a>>,
}

impl<'a> Personal<'a> {
    pub fn new(model: &'a Model, index: &'a Index, profile: &'a Profile<'a>) -> Self {
        let blend = model.settings.neighbours.zip(model.neighbours.as_deref());
        Self {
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
        add_scaled(&mut query, self.taste_share, self.profile.factors().0);
        if explicit {
            floats_mut(&mut query)[width] = 1.0;
        }
        query
    }

    /// `x·y`, and what it is multiplied by.
    #[inline]
    fn taste(&self, item: Item) -> (f32, f32) {
        let product = dot(self.profile.factors().0, self.model.factors.items.factors.row(item.row()));
        (product, self.taste_share * if product > 0.0 { self.model.trend[item.row()] } else { 1.0 })
    }

    #[inline]
    fn trended_votes(&self, item: Item) -> f32 {
        self.votes.as_ref().map_or(0.0, |votes| votes.tally.get(item) * self.model.trend[item.row()])
    }

    #[inline]
    fn score(&self, item: Item) -> f32 {
        let (product, multiplier) = self.taste(item);
        let voted = self.votes.as_ref().map_or(0.0, |votes| votes.worth * self.trended_votes(item));
        product * multiplier + self.model.factors.items.bias(item.row()) + voted + self.constant
    }

    pub fn explain(&self, item: Item, count: usize) -> Explanation {
        let (model, history) = (self.model, self.profile.items());
        let equation = model.user_equation();
        let events = (history, &self.profile.strengths()[..]);
        let mut shares =
            RowSolver::new(&equation).contributions(&equation, events, self.profile.factors().0, item.row());
        let (_, multiplier) = self.taste(item);
        shares.iter_mut().for_each(|share| *share *= multiplier);
        if let Some(votes) = self.votes.as_ref().filter(|votes| votes.tally.get(item) > 0.0) {
            for voter in &votes.voters {
                let (items, weights) = votes.links.row(voter.item.row());
                if let (Ok(link), Ok(at)) = (items.binary_search(&item.0), history.binary_search(&voter.item.0)) {
                    shares[at] += votes.worth * model.trend[item.row()] * voter.score * weights[link];
                }
            }
        }
        let shares = history.iter().zip(shares).map(|(&item, score)| Scored { item: Item(item), score });
        let bias = model.calibration.mean_rating + model.factors.items.bias(item.row());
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
}

impl Search<'_> {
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
            self.top.offer(item, self.scorer.score(item));
        }
    }
}

impl Scorer for Personal<'_> {
    /// The most voted items are scored first. No other item has more votes than the last of them, so a scan that
    /// allows for that many finds the rest.
    fn offer(&self, eligible: &Eligible, top: &mut TopN) {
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
            seeds.iter().for_each(|seed| top.offer(seed.item, self.score(seed.item)));
            last_seed = seeds.last().copied();
            headroom = seeds.get(count - 1).map_or(0.0, |last| votes.worth * last.score);
        }
        let (query, count) = (self.query(), top.capacity());
        let mut search = Search { scorer: self, eligible, top, last_seed, headroom };
        if norm(&query) > 0.0 {
            return eligible.scan(self.index, &query, &mut search);
        }
        // Every item without votes scores the same, so the first ids win.
        let unvoted = |item: &Item| self.trended_votes(*item) == 0.0 && eligible.allows(*item);
        for item in (0..self.model.items.len() as u32).map(Item).filter(unvoted).take(count) {
            search.visit(item, 0.0);
        }
    }
}
