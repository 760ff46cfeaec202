//! The exact best items by the sum of a person's signals, found while scoring few.

use std::borrow::Cow;

use super::boosts::Best;
use super::eligible::Eligible;
use super::profile::Profile;
use super::query::Explanation;
use super::signals::{LinkSums, Signals};
use super::stages::Scorer;
use crate::ids::Item;
use crate::index::{Index, Visitor};
use crate::matrix::Block;
use crate::simd::{norm, prefetch};
use crate::top::{Scored, best_of};

/// Under boosts, items with more than this share of the last seed's links are left out of the scan and tried one by one.
const LOWERED_HEADROOM: f32 = 0.2;

pub(super) struct Personal<'a> {
    index: &'a Index,
    pub profile: &'a Profile<'a>,
    pub signals: Signals<'a>,
    constant: f32,
}

impl<'a> Personal<'a> {
    pub fn new(index: &'a Index, profile: &'a Profile<'a>) -> Self {
        let signals = Signals::new(profile);
        Self { index, profile, constant: signals.constant(), signals }
    }

    #[inline]
    pub fn total(&self, item: Item) -> f32 {
        self.signals.score(item) + self.constant
    }

    /// `score` is the item's own, or what the ranker made of it.
    pub fn explain(&self, Scored { item, score }: Scored, count: usize) -> Explanation {
        let history = self.profile.items();
        let mut shares = vec![0.0; history.len()];
        self.signals.explain(item, &mut shares);
        let gain = score - self.total(item);
        let support: f32 = shares.iter().map(|share| share.abs()).sum();
        match history.binary_search(&item.0) {
            _ if gain == 0.0 => {}
            // It is there because the person took it before.
            Ok(own) if gain > 0.0 || support == 0.0 => shares[own] += gain,
            _ if support > 0.0 => shares.iter_mut().for_each(|share| *share += gain * share.abs() / support),
            _ => shares.fill(gain / history.len() as f32),
        }
        let shares = history.iter().zip(shares).map(|(&item, score)| Scored { item: Item(item), score });
        let bias = self.profile.model.calibration.mean_rating + self.profile.model.item_bias(item);
        Explanation { bias, because: best_of(shares, count, |_| true) }
    }

    /// Scores the best linked items of each signal that has leaders. No other item gets more from that signal than
    /// the last of these seeds, so a scan that allows for so much finds the rest.
    fn scan(&self, query: &[Block], eligible: &Eligible, top: &mut Best) {
        let wanted = top.capacity();
        let count = if wanted <= LinkSums::LEADERS { LinkSums::LEADERS } else { 2 * wanted };
        let tries_links = top.reorders() && self.signals.links().filter(|links| links.leaders.is_some()).count() == 1;
        let mut offered = 0;
        let mut scan = Scan { scorer: self, eligible, top, seeded: Vec::new(), headroom: 0.0, waiting: None };
        for (links, leaders) in self.signals.links().filter_map(|links| Some((links, links.leaders.as_ref()?))) {
            // Under boosts a lone signal's other links are tried one by one, so its leaders need not all be eligible.
            let leaders_suffice = count == LinkSums::LEADERS
                && eligible.leaves_out(self.profile.items())
                && (tries_links || leaders.iter().all(|leader| eligible.allows(leader.item)));
            let seeds = match leaders_suffice {
                true => Cow::from(leaders),
                false => links.best(count, |item| eligible.allows(item)).into(),
            };
            for seed in seeds.iter() {
                if scan.linked_score(seed.item).is_some() && (!tries_links || eligible.allows(seed.item)) {
                    scan.top.offer(seed.item, self.total(seed.item));
                    offered += 1;
                }
            }
            scan.seeded.extend(seeds.last().map(|&last| (links, last)));
            scan.headroom += seeds.get(count - 1).map_or(0.0, |last| links.weight * last.score);
        }
        if let [(links, last_seed)] = scan.seeded[..]
            && tries_links
            && scan.headroom > 0.0
        {
            // Boosts lower the floor, and with the whole headroom under it the scan would go far deeper. A
            // narrow filter lowers it further.
            let share = if 4 * offered < count { 0.0 } else { LOWERED_HEADROOM };
            let cut = Scored { item: Item(u32::MAX), score: share * last_seed.score };
            scan.seeded[0].1 = cut;
            scan.headroom = links.weight * cut.score;
            eligible.scan_personal(self.index, query, &mut scan);
            scan.offer_links_between(links, [last_seed, cut], norm(query));
        } else if norm(query) > 0.0 || scan.seeded.len() > 1 || scan.top.reorders() {
            eligible.scan_personal(self.index, query, &mut scan);
        } else {
            // The seeds beat every other linked item, and items with no link all tie, so the first ids win.
            let is_unlinked = |item| self.signals.links().all(|links| links.trended(item) == 0.0);
            let items = (0..self.profile.model.items.len() as u32).map(Item);
            let first = items.filter(|&item| is_unlinked(item) && eligible.allows(item)).take(wanted);
            first.for_each(|item| scan.visit(item, 0.0));
        }
        scan.score_waiting(None);
    }
}

impl Scorer for Personal<'_> {
    fn score(&self, item: Item) -> Option<f32> {
        Some(self.total(item))
    }

    fn offer(&self, eligible: &Eligible, top: &mut Best) {
        let query = self.signals.query(self.index);
        let listed: Vec<&LinkSums> = self.signals.links().filter(|links| links.leaders.is_none()).collect();
        if listed.is_empty() {
            return self.scan(&query, eligible, top);
        }
        let is_in = |lists: &[&LinkSums], item| lists.iter().any(|links| links.sums.get(item) != 0.0);
        eligible.narrowed(|item| !is_in(&listed, item), |unlisted| self.scan(&query, unlisted, top));
        let reach = norm(&query);
        let all: Vec<&LinkSums> = self.signals.links().collect();
        for (at, links) in listed.iter().enumerate() {
            for item in links.sums.iter().map(|link| link.item) {
                let bound = reach * self.index.norm(item) + all.iter().map(|links| links.score(item)).sum::<f32>();
                if 1.001 * bound + self.constant >= top.floor() && eligible.allows(item) && !is_in(&listed[..at], item)
                {
                    top.offer(item, self.total(item));
                }
            }
        }
    }
}

/// Scores the items that the index brings up, apart from the seeds.
struct Scan<'a, 'b> {
    scorer: &'a Personal<'a>,
    eligible: &'a Eligible<'a>,
    top: &'a mut Best<'b>,
    /// Links, each with its last seed.
    seeded: Vec<(&'a LinkSums<'a>, Scored)>,
    /// The most that links add to an item that is no seed.
    headroom: f32,
    /// The last item that came up. It is scored when the next does, by when its factors have been fetched.
    waiting: Option<Item>,
}

impl Scan<'_, '_> {
    /// What the seeded links add to an item, or `None` for a seed.
    #[inline]
    fn linked_score(&self, item: Item) -> Option<f32> {
        self.seeded.iter().try_fold(0.0, |sum, (links, last_seed)| {
            let linked = Scored { item, score: links.trended(item) };
            let is_seed = Scored::list_order(&linked, last_seed).is_le() && links.sums.get(item) > 0.0;
            (!is_seed).then_some(sum + links.weight * linked.score)
        })
    }

    /// Scores the linked items after `last_seed`, up to and with `cut`, whose norms let them get in. `reach` is the
    /// norm of the query.
    fn offer_links_between(&mut self, links: &LinkSums, [last_seed, cut]: [Scored; 2], reach: f32) {
        // Trend is at most 1, so a sum under the cut needs no look at it.
        let eligible = self.eligible;
        for Scored { item, .. } in links.sums.iter().filter(|sum| sum.score >= cut.score && eligible.allows(sum.item)) {
            let linked = Scored { item, score: links.trended(item) };
            let bound = 1.001 * (reach * self.scorer.index.norm(item) + links.weight * linked.score);
            if bound >= self.net_floor()
                && Scored::list_order(&last_seed, &linked).is_lt()
                && Scored::list_order(&linked, &cut).is_le()
                && self.survives_boosts(item, bound)
            {
                self.fetch_and_score(item);
            }
        }
    }

    #[inline]
    fn fetch_and_score(&mut self, item: Item) {
        prefetch(self.scorer.profile.model.lifted_factors(item));
        self.score_waiting(Some(item));
    }

    #[inline]
    fn score_waiting(&mut self, next: Option<Item>) {
        if let Some(item) = std::mem::replace(&mut self.waiting, next) {
            self.top.offer(item, self.scorer.total(item));
        }
    }

    /// The floor allows for the largest boost, which most items do not get. `bound` lacks the constant.
    #[inline]
    fn survives_boosts(&self, item: Item, bound: f32) -> bool {
        let constant = self.scorer.constant;
        !self.top.reorders()
            || self.top.admits(item, bound + constant + 4.0 * f32::EPSILON * (bound.abs() + constant.abs()))
    }

    /// The floor less the constant, lowered by what adding the constant may round up.
    #[inline]
    fn net_floor(&self) -> f32 {
        let floor = self.top.floor();
        floor - self.scorer.constant - 4.0 * f32::EPSILON * (floor.abs() + self.scorer.constant.abs())
    }
}

impl Visitor for Scan<'_, '_> {
    #[inline]
    fn floor(&self) -> f32 {
        self.net_floor() - self.headroom
    }

    #[inline]
    fn expect(&self, item: Item, bound: f32) {
        if self.survives_boosts(item, bound + self.headroom) {
            prefetch(self.scorer.profile.model.lifted_factors(item));
        }
    }

    #[inline]
    fn visit(&mut self, item: Item, bound: f32) {
        let may_get_in = |linked| bound + linked >= self.net_floor() && self.survives_boosts(item, bound + linked);
        if self.survives_boosts(item, bound + self.headroom)
            && self.linked_score(item).is_some_and(may_get_in)
            && self.eligible.allows(item)
        {
            self.fetch_and_score(item);
        }
    }
}
