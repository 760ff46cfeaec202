//! Scores lists and predicted ratings against held-out events.

use std::collections::BTreeMap;

use alsike_engine::event_class::Marks;
use alsike_engine::events::EventLog;
use alsike_engine::histories::Histories;
use alsike_engine::ids::{Item, User};
use alsike_engine::model::Model;
use alsike_engine::quality::{Measure, Metrics};
use alsike_engine::recommender::{ItemSet, List, ListOptions, Profile, QueryError, Recommender};
use rayon::prelude::*;
use serde::Serialize;

use crate::split::hash;

/// A normal distribution has 95% of its mass within this many deviations.
const Z_95: f64 = 1.96;

/// Rows of held-out events, and how many of them no list could have held.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct TestRows {
    pub rows: usize,
    pub unknown_user: usize,
    pub unknown_item: usize,
    /// Rows whose pair was trained on.
    pub repeats: usize,
}

/// Which items count. Cold ones are in the model by their embeddings alone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Items {
    Known,
    Cold,
    All,
}

#[derive(Clone, Copy, Debug)]
pub struct TruthOptions {
    pub items: Items,
    /// Counts getting an item again, and so leaves seen items in the lists.
    pub repeats: bool,
    /// Counts only pairs that are likes, rather than all.
    pub only_likes: bool,
}

/// Held-out events in the rows of one model.
#[derive(Clone)]
pub struct Truth {
    pub wanted: Vec<(User, ItemSet)>,
    /// Every row but the strays, if the model predicts ratings.
    pub ratings: Vec<(Option<User>, Option<Item>, f32)>,
    pub counts: TestRows,
    options: ListOptions,
}

impl Truth {
    pub fn new(model: &Model, test: &EventLog, options: TruthOptions) -> Self {
        let items: Vec<Option<Item>> = test.items.iter().map(|id| model.find_item(id)).collect();
        let totals = Histories::from_log(test.clone(), &model.settings);
        let counts = TestRows { rows: test.len(), ..TestRows::default() };
        let mut truth = Self {
            wanted: Vec::new(),
            ratings: Vec::new(),
            counts,
            // No pair that was trained on can be a hit, so one that was only viewed is left out too.
            options: ListOptions {
                include_seen: options.repeats,
                hide_after: Some(Marks::ALL),
                ..ListOptions::default()
            },
        };
        for (row, id) in test.users.iter().enumerate() {
            let user = model.find_user(id);
            let mut wanted = Vec::new();
            for (events, pair) in test.pairs(row).zip(totals.of(User(row as u32))) {
                let item = items[pair.item.row()];
                let is_cold = item.is_some_and(|item| !model.has_events(item));
                if model.settings.objective.explicit && (is_cold || options.items != Items::Cold) {
                    let ratings = events.clone().map(|at| test.columns.get(at).value);
                    let ratings = ratings.filter(|&rating| !model.calibration.outliers.is_stray(rating));
                    truth.ratings.extend(ratings.map(|rating| (user, item, rating)));
                }
                let item = item.filter(|_| options.items == Items::All || is_cold == (options.items == Items::Cold));
                let Some((user, item)) = user.zip(item) else {
                    truth.counts.unknown_user += if user.is_none() { events.len() } else { 0 };
                    truth.counts.unknown_item += if item.is_none() { events.len() } else { 0 };
                    continue;
                };
                let is_repeat = model.histories.totals.pattern.row(user.row()).binary_search(&item.0).is_ok();
                truth.counts.repeats += if is_repeat { events.len() } else { 0 };
                if (options.repeats || !is_repeat) && (!options.only_likes || model.weighting().likes(pair)) {
                    wanted.push(item);
                }
            }
            truth.wanted.extend(user.filter(|_| !wanted.is_empty()).map(|user| (user, wanted.into_iter().collect())));
        }
        truth
    }

    /// At most this many users, in a random order, so that any first few are a fair sample.
    pub(crate) fn sampled(mut self, seed: u64, users: usize) -> Self {
        self.wanted.sort_by_key(|(user, _)| hash(seed, user.row(), 2));
        self.wanted.truncate(users);
        self
    }

    /// The NDCG of the first `users`, or the negated squared error of each rating. Higher is better.
    pub(crate) fn scores(&self, model: &Model, users: usize, k: usize, popular: bool) -> Vec<f64> {
        if model.settings.objective.explicit && !popular {
            return self.errors(model).into_iter().map(|error| -error * error).collect();
        }
        let lists = self.first_lists(users, &Recommender::new(model.clone()), k, popular);
        self.judge(&lists, k).iter().map(|judgement| judgement.ndcg).collect()
    }

    /// Whether getting an item again counts.
    pub(crate) fn has_repeats(&self) -> bool {
        self.options.include_seen
    }

    /// Ranks the items with no events alone.
    pub fn among_cold(mut self, model: &Model) -> Self {
        self.options.candidates =
            Some((0..model.items.len() as u32).map(Item).filter(|&item| !model.has_events(item)).collect());
        self
    }

    /// Each user's list. With `popular`, it is the list of a stranger who has seen the same items.
    pub fn lists(&self, recommender: &Recommender, k: usize, popular: bool) -> Vec<Vec<Item>> {
        self.first_lists(usize::MAX, recommender, k, popular)
    }

    fn first_lists(&self, users: usize, recommender: &Recommender, k: usize, popular: bool) -> Vec<Vec<Item>> {
        self.lists_by(users, recommender, k, |profile, options| match popular {
            true => recommender.popular(profile, options),
            false => recommender.recommend(profile, options),
        })
    }

    pub(crate) fn lists_by(
        &self,
        users: usize,
        recommender: &Recommender,
        k: usize,
        rank: impl Fn(&Profile, &ListOptions) -> Result<List, QueryError> + Sync,
    ) -> Vec<Vec<Item>> {
        let options = ListOptions { count: k, ..self.options.clone() };
        let list = |&(user, _): &(User, ItemSet)| {
            let list = rank(&recommender.profile(Some(user), Vec::new()), &options);
            list.expect("k is within the limits").items.iter().map(|scored| scored.item).collect()
        };
        self.wanted.par_iter().take(users).map(list).collect()
    }

    pub fn judge(&self, lists: &[Vec<Item>], k: usize) -> Vec<Judgement> {
        lists.iter().zip(&self.wanted).map(|(list, (_, wanted))| Judgement::new(list, wanted, k)).collect()
    }

    pub fn ranking_metrics(&self, lists: &[Vec<Item>], k: usize, items: usize) -> Metrics {
        let mut metrics = Metrics::default();
        let judgements = self.judge(lists, k);
        if judgements.is_empty() {
            return metrics;
        }
        let mut add = |measure, of: fn(&Judgement) -> f64| {
            let estimate = Estimate::of(judgements.iter().map(of));
            metrics.values.insert(measure, estimate.mean);
            metrics.intervals.insert(measure, estimate.interval().map(|end| end.clamp(0.0, 1.0)));
        };
        add(Measure::Recall, |it| it.recall);
        add(Measure::Ndcg, |it| it.ndcg);
        add(Measure::Precision, |it| it.precision);
        add(Measure::Map, |it| it.average_precision);
        add(Measure::Mrr, |it| it.reciprocal_rank);
        add(Measure::HitRate, |it| f64::from(it.recall > 0.0));
        metrics
            .values
            .insert(Measure::Coverage, ItemSet::from_iter(lists.iter().flatten().copied()).len() as f64 / items as f64);
        metrics
    }

    /// Each predicted rating less the true one.
    pub fn errors(&self, model: &Model) -> Vec<f64> {
        self.ratings.par_iter().map(|&(user, item, rating)| f64::from(model.rating(user, item) - rating)).collect()
    }
}

pub fn rating_metrics(errors: &[f64]) -> Metrics {
    let squared = Estimate::of(errors.iter().map(|error| error * error));
    let absolute = Estimate::of(errors.iter().map(|error| error.abs()));
    Metrics {
        values: BTreeMap::from([(Measure::Rmse, squared.mean.sqrt()), (Measure::Mae, absolute.mean)]),
        intervals: BTreeMap::from([
            (Measure::Rmse, squared.interval().map(|end| end.max(0.0).sqrt())),
            (Measure::Mae, absolute.interval().map(|end| end.max(0.0))),
        ]),
    }
}

/// How good one list is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Judgement {
    pub recall: f64,
    pub precision: f64,
    pub ndcg: f64,
    pub average_precision: f64,
    pub reciprocal_rank: f64,
}

impl Judgement {
    /// `list` has at most `k` items, and `wanted` at least one.
    pub fn new(list: &[Item], wanted: &ItemSet, k: usize) -> Self {
        let gain = |place: usize| 1.0 / (place as f64 + 2.0).log2();
        let mut hits = 0.0;
        let mut gains = 0.0;
        let mut precisions = 0.0;
        for place in (0..list.len()).filter(|&place| wanted.contains(list[place])) {
            hits += 1.0;
            gains += gain(place);
            precisions += hits / (place + 1) as f64;
        }
        let reachable = wanted.len().min(k);
        Self {
            recall: hits / wanted.len() as f64,
            precision: hits / k as f64,
            ndcg: gains / (0..reachable).map(gain).sum::<f64>(),
            average_precision: precisions / reachable as f64,
            reciprocal_rank: list
                .iter()
                .position(|&item| wanted.contains(item))
                .map_or(0.0, |at| 1.0 / (at + 1) as f64),
        }
    }
}

/// A mean and its standard error.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub mean: f64,
    pub error: f64,
}

impl Estimate {
    pub fn of(values: impl Iterator<Item = f64> + Clone) -> Self {
        let count = values.clone().count().max(1) as f64;
        let mean = values.clone().sum::<f64>() / count;
        let variance = values.map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0).max(1.0);
        Self { mean, error: (variance / count).sqrt() }
    }

    /// Of `a - b`, where both were measured on the same cases.
    pub fn paired(a: &[f64], b: &[f64]) -> Self {
        Self::of(a.iter().zip(b).map(|(a, b)| a - b))
    }

    pub fn interval(self) -> [f64; 2] {
        [self.mean - Z_95 * self.error, self.mean + Z_95 * self.error]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_hit_in_four_and_then_an_empty_list() {
        let wanted = ItemSet::from_iter([Item(0)]);
        let full = Judgement::new(&[0, 1, 2, 3].map(Item), &wanted, 4);
        assert_eq!(
            full,
            Judgement { recall: 1.0, precision: 0.25, ndcg: 1.0, average_precision: 1.0, reciprocal_rank: 1.0 }
        );
        let empty = Judgement::new(&[], &wanted, 4);
        assert_eq!(
            empty,
            Judgement { recall: 0.0, precision: 0.0, ndcg: 0.0, average_precision: 0.0, reciprocal_rank: 0.0 }
        );
    }

    #[test]
    fn late_hits_are_worth_less() {
        let judgement = Judgement::new(&[9, 0, 8, 1].map(Item), &ItemSet::from_iter([0, 1, 2].map(Item)), 4);
        assert!((judgement.ndcg - 0.498_189).abs() < 1e-6, "{judgement:?}");
        assert!((judgement.average_precision - 1.0 / 3.0).abs() < 1e-12);
        assert_eq!(judgement.reciprocal_rank, 0.5);
    }
}
