//! Scores lists on each user's next item or basket, beside two lists that a query in SQL could give.

use std::collections::{BTreeMap, HashMap};

use alsike_engine::events::EventLog;
use alsike_engine::ids::{Item, User};
use alsike_engine::model::Model;
use alsike_engine::quality::{Baseline, Quality};
use alsike_engine::recommender::Recommender;
use alsike_engine::sequence::{Reach, Steps};
use alsike_engine::time::UNDATED;
use alsike_engine::top::{Scored, best_of};
use rayon::prelude::*;

use crate::metrics::{Items, Truth, TruthOptions};

/// Plain counts of what comes in the very next step.
const COUNTS: Reach =
    Reach { steps: 1, events: 256, decay: 1.0, backward: 0.0, source_power: 0.0, target_power: 0.0, links: 1000 };

fn items_of(best: Vec<Scored>) -> Vec<Item> {
    best.into_iter().map(|scored| scored.item).collect()
}

/// Each user's liked items, by the number of their events.
pub(crate) fn most_bought(model: &Model, truth: &Truth, k: usize) -> Vec<Vec<Item>> {
    let list = |user: User| {
        let liked = model.histories.of(user).filter(|&pair| model.weighting().likes(pair));
        let mut counted: Vec<_> = liked
            .map(|pair| (model.histories.events_with(user, pair.item).count(), pair.last_time, pair.item))
            .collect();
        counted.sort_unstable_by(|a, b| b.cmp(a));
        counted.into_iter().take(k).map(|(_, _, item)| item).collect()
    };
    truth.wanted.par_iter().map(|&(user, _)| list(user)).collect()
}

fn usual_followers(model: &Model, truth: &Truth, k: usize) -> Vec<Vec<Item>> {
    let links = Steps::new(model, true).links(COUNTS);
    let list = |user: User| {
        let last_time = model.histories.of(user).map(|pair| pair.last_time).max();
        let mut counts = HashMap::<u32, f32>::new();
        for pair in model.histories.of(user).filter(|pair| Some(pair.last_time) == last_time) {
            let (items, weights) = links.row(pair.item.row());
            items.iter().zip(weights).for_each(|(&item, weight)| *counts.entry(item).or_default() += weight);
        }
        let seen = model.histories.totals.pattern.row(user.row());
        let scored = counts.into_iter().map(|(item, score)| Scored { item: Item(item), score });
        items_of(best_of(scored, k, |item| truth.has_repeats() || seen.binary_search(&item.0).is_err()))
    };
    truth.wanted.par_iter().map(|&(user, _)| list(user)).collect()
}

/// On what each user of `test` took at their first time or position there. `None` if there is no order to go by.
pub fn next_step(model: &Model, test: &EventLog, options: TruthOptions, k: usize) -> Option<Quality> {
    let times = &test.columns.times;
    if times.is_empty() || model.settings.objective.explicit {
        return None;
    }
    let first_of = |user| times[test.range(user)].iter().copied().filter(|&time| time != UNDATED).min();
    let firsts: Vec<_> = (0..test.users.len()).map(first_of).collect();
    let next = test.select(|user, at| Some(times[at]) == firsts[user]);
    let truth_of = |repeats| Truth::new(model, &next, TruthOptions { items: Items::Known, repeats, ..options });
    // Where people take things again, leaving that out would score only a part of their next basket.
    let with_repeats = truth_of(true);
    let repeats = options.repeats || 100 * with_repeats.counts.repeats >= with_repeats.counts.rows.max(1);
    let truth = if repeats { with_repeats } else { truth_of(false) };
    if truth.wanted.is_empty() {
        return None;
    }

    let measure = |lists: Vec<Vec<Item>>| truth.ranking_metrics(&lists, k, model.items.len());
    let recommender = Recommender::new(model.clone());
    let mut baselines = BTreeMap::from([
        (Baseline::Popular, measure(truth.lists(&recommender, k, true))),
        (Baseline::Follows, measure(usual_followers(model, &truth, k))),
    ]);
    baselines.extend(repeats.then(|| (Baseline::MostBought, measure(most_bought(model, &truth, k)))));
    let split = format!("each user's next item or basket, {} repeats", if repeats { "with" } else { "without" });
    let own = measure(truth.lists(&recommender, k, false));
    Some(Quality { split, k, users: truth.wanted.len(), model: own, baselines, cold: None })
}
