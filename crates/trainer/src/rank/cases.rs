//! Holds out the end of a log, and asks at each held-out step what comes next.

use alsike_engine::events::{Event, EventLog};
use alsike_engine::histories::{Pair, types_of};
use alsike_engine::ids::{Item, User};
use alsike_engine::model::Model;
use alsike_engine::ranker::Features;
use alsike_engine::recommender::{ItemSet, Pool, Recommender};
use alsike_engine::sequence::step_of;
use alsike_engine::time::{Millis, UNDATED};
use rayon::prelude::*;

use super::signs::in_order;
use crate::split::{hash, is_drawn, time_cut};

const HELD_OUT_SHARE: f64 = 0.12;
const MOST_CASES: usize = 36_000;
/// One user's cases are much alike, and each carries the held-out events before it.
const MOST_CASES_EACH: usize = 12;
const MOST_EARLIER_EVENTS: usize = 500;
/// Of the users, for judging what was learned from the others.
const JUDGING_SHARE: f64 = 0.25;

/// From which time or position each user's events are held out.
pub(super) struct Cuts(Vec<Millis>);

/// A history, and what its user took next.
pub(super) struct Case {
    user: Option<User>,
    events: Vec<Pair>,
    wanted: ItemSet,
    pub judges: bool,
}

/// Candidates of one case.
pub(super) struct Candidates {
    pub features: Vec<Features>,
    pub is_wanted: Vec<bool>,
    /// How many of this sort were wanted, whether they are here or not.
    pub wanted: usize,
}

pub(super) struct Example {
    pub new: Candidates,
    pub own: Candidates,
    pub judges: bool,
}

impl Cuts {
    pub fn new(log: &EventLog, seed: u64) -> Self {
        let of_user = |user: usize| {
            let mut times: Vec<Millis> = in_order(log, user).iter().map(|event| event.time).collect();
            times.dedup();
            // Rounded at random, so that short histories give their share too.
            let rounding = hash(seed, user, 5) as f64 / u64::MAX as f64;
            let held = ((times.len() as f64 * HELD_OUT_SHARE + rounding) as usize).min(times.len().saturating_sub(1));
            times.get(times.len() - held).copied().unwrap_or(Millis::MAX)
        };
        let for_all = time_cut(log, HELD_OUT_SHARE);
        Self((0..log.users.len()).into_par_iter().map(|user| for_all.unwrap_or_else(|| of_user(user))).collect())
    }

    pub fn before(&self, log: &EventLog) -> EventLog {
        log.select(|user, at| log.columns.times.get(at).is_none_or(|&time| time == UNDATED || time < self.0[user]))
    }

    /// `model` was fitted on what is [`before`](Self::before).
    pub fn cases(&self, log: &EventLog, model: &Model) -> Vec<Case> {
        let settings = &model.settings;
        let types = types_of(log, settings);
        let items: Vec<Option<Item>> = log.items.iter().map(|id| model.find_item(id)).collect();
        let pair = |event: &Event| {
            let unit = settings.unit_of(log.items.get(event.item));
            Some(types[usize::from(event.kind)].pair(items[event.item as usize]?, event.value, unit, event.time))
        };
        let mut cases = Vec::new();
        let mut users: Vec<usize> = (0..log.users.len()).filter(|&user| self.0[user] != Millis::MAX).collect();
        users.sort_by_cached_key(|&user| hash(settings.seed, user, 6));
        let each = MOST_CASES.div_ceil(users.len().max(1)).clamp(2, MOST_CASES_EACH);
        for row in users {
            let user = model.find_user(log.users.get(row as u32));
            let judges = is_drawn(hash(settings.seed, row, 7), JUDGING_SHARE);
            let mut held = in_order(log, row);
            held.retain(|event| event.time >= self.0[row]);
            let by_baskets = settings.steps_are_baskets;
            let steps: Vec<&[Event]> = held.chunk_by(|a, b| step_of(a, by_baskets) == step_of(b, by_baskets)).collect();
            let stride = steps.len().div_ceil(each).max(1);
            let mut earlier = Vec::<Pair>::new();
            for (at, step) in steps.into_iter().enumerate() {
                let taken: Vec<Pair> = step.iter().filter_map(pair).collect();
                let wanted: ItemSet =
                    taken.iter().filter(|&&it| model.weighting().likes(it)).map(|it| it.item).collect();
                if at % stride == 0 && !wanted.is_empty() && (user.is_some() || !earlier.is_empty()) {
                    let events = earlier[earlier.len().saturating_sub(MOST_EARLIER_EVENTS)..].to_vec();
                    cases.push(Case { user, events, wanted, judges });
                }
                earlier.extend(taken);
            }
            if cases.len() >= MOST_CASES {
                break;
            }
        }
        cases
    }
}

/// With the best `count` new items of each case, and perhaps the user's own.
pub(super) fn examples<'a>(
    model: &Model,
    cases: impl IntoParallelIterator<Item = &'a Case>,
    count: usize,
    with_own: bool,
) -> Vec<Example> {
    let recommender = Recommender::new(model.clone());
    let example = |case: &Case| {
        let profile = recommender.profile(case.user, case.events.clone());
        let [new, own] = recommender.pools(&profile, count, with_own)?;
        let repeats = case.wanted.iter().filter(|item| profile.items().binary_search(&item.0).is_ok()).count();
        let candidates = |Pool { items, features }, wanted| {
            let is_wanted = items.iter().map(|scored| case.wanted.contains(scored.item)).collect();
            Candidates { features, is_wanted, wanted }
        };
        Some(Example {
            new: candidates(new, case.wanted.len() - repeats),
            own: candidates(own, repeats),
            judges: case.judges,
        })
    };
    cases.into_par_iter().filter_map(example).collect()
}
