//! What the figures come to: ship the model, stay with a simple rule, or get more data.

use std::cmp::Ordering;

use alsike_engine::quality::{Baseline, Measure, Metrics, Quality};

use crate::summary::counted;

/// With fewer users, the intervals themselves cannot be trusted.
const LEAST_USERS: usize = 50;
/// An interval wider than this share of its value could hide a gap that matters.
const WIDEST_INTERVAL: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Better,
    NoBetter,
    Worse,
    TooLittleData,
}

pub struct Verdict {
    pub outcome: Outcome,
    pub headline: String,
    pub sentences: Vec<String>,
}

/// `Greater` if `one` is clearly the better. Their 95% intervals must not overlap, which chance seldom brings about.
pub fn compare(one: &Metrics, other: &Metrics, measure: Measure) -> Ordering {
    let order = match one.intervals.get(&measure).zip(other.intervals.get(&measure)) {
        Some(([low, _], [_, other_high])) if low > other_high => Ordering::Greater,
        Some(([_, high], [other_low, _])) if high < other_low => Ordering::Less,
        _ => Ordering::Equal,
    };
    if measure.is_error() { order.reverse() } else { order }
}

pub fn has_enough(users: usize) -> bool {
    users >= LEAST_USERS
}

/// The name of a baseline that a shop could show with no model at all.
fn simple_rule(baseline: Baseline) -> Option<&'static str> {
    match baseline {
        Baseline::Popular => Some("the most popular items"),
        Baseline::RecentlyPopular => Some("the recently popular items"),
        Baseline::Follows => Some("what usually follows the last item"),
        Baseline::MostBought => Some("each user's most bought items"),
        Baseline::Neighbours | Baseline::Biases => None,
    }
}

fn value(metrics: &Metrics, measure: Measure) -> f64 {
    metrics.values.get(&measure).copied().unwrap_or_default()
}

fn in_hundred(metrics: &Metrics, measure: Measure) -> String {
    let share = 100.0 * value(metrics, measure);
    let digits = usize::from(share > 0.0 && share < 9.95);
    format!("{share:.digits$}")
}

fn outcome(quality: &Quality, rival: &Metrics) -> Outcome {
    let width = |metrics: &Metrics| metrics.intervals.get(&Measure::Ndcg).map_or(f64::MAX, |[low, high]| high - low);
    let higher = value(&quality.model, Measure::Ndcg).max(value(rival, Measure::Ndcg));
    match compare(&quality.model, rival, Measure::Ndcg) {
        _ if !has_enough(quality.users) => Outcome::TooLittleData,
        Ordering::Greater => Outcome::Better,
        Ordering::Less => Outcome::Worse,
        Ordering::Equal if width(&quality.model).max(width(rival)) > WIDEST_INTERVAL * higher => Outcome::TooLittleData,
        Ordering::Equal => Outcome::NoBetter,
    }
}

/// Holds the model against the best simple rule, by NDCG. `took` is what users did with an item, such as `bought`.
pub fn of(quality: &Quality, took: &str) -> Verdict {
    let rules = quality.baselines.iter().filter_map(|(&baseline, metrics)| Some((simple_rule(baseline)?, metrics)));
    let best = rules.max_by(|a, b| value(a.1, Measure::Ndcg).total_cmp(&value(b.1, Measure::Ndcg)));
    let Some((rule, rival)) = best.filter(|_| quality.users > 0) else {
        let sentences = vec!["No user could be scored: none has events both in training and held out.".into()];
        return Verdict { outcome: Outcome::TooLittleData, headline: "Too little data to tell".into(), sentences };
    };
    let outcome = outcome(quality, rival);
    let users = counted(quality.users, "user");
    let (headline, advice) = match outcome {
        Outcome::Better => (
            format!("Ship it: the model beats showing {rule}"),
            format!("Over {users}, the gap is too large to be chance. An experiment will tell what it earns."),
        ),
        Outcome::NoBetter => (
            format!("No better than showing {rule}"),
            format!(
                "Over {users}, the gap in how near the top those items came could be chance. Try other settings or more events."
            ),
        ),
        Outcome::Worse => (
            format!("Worse than showing {rule}"),
            format!("Over {users}, the gap is too large to be chance. Do not ship it with these settings."),
        ),
        Outcome::TooLittleData => (
            "Too little data to tell".into(),
            format!("With {users} scored, chance could explain these figures. Evaluate again with more events."),
        ),
    };
    let figures = |measure| (in_hundred(&quality.model, measure), in_hundred(rival, measure));
    let (hits, rival_hits) = figures(Measure::HitRate);
    let (found, rival_found) = figures(Measure::Recall);
    let k = quality.k;
    let mut sentences = vec![
        format!("{hits} of 100 users {took} something from their list of {k}, against {rival_hits} with {rule}."),
        format!("Of 100 items that a user {took}, their list held {found}, against {rival_found}."),
        advice,
    ];
    let neighbours = quality.baselines.get(&Baseline::Neighbours).filter(|_| has_enough(quality.users));
    if neighbours.is_some_and(|alone| compare(alone, &quality.model, Measure::Ndcg) == Ordering::Greater) {
        sentences.push("Neighbours alone do clearly better than this model, so try the default settings.".into());
    }
    Verdict { outcome, headline, sentences }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn metrics(ndcg: f64, margin: f64) -> Metrics {
        let values = [(Measure::Ndcg, ndcg), (Measure::HitRate, 2.0 * ndcg), (Measure::Recall, ndcg / 10.0)].into();
        Metrics { values, intervals: [(Measure::Ndcg, [ndcg - margin, ndcg + margin])].into() }
    }

    fn verdict(users: usize, ndcg: f64, margin: f64) -> Verdict {
        let baselines = [(Baseline::Popular, metrics(0.1, margin)), (Baseline::RecentlyPopular, metrics(0.24, margin))];
        let model = metrics(ndcg, margin);
        of(&Quality { split: String::new(), k: 20, users, model, baselines: baselines.into(), cold: None }, "bought")
    }

    #[test]
    fn the_model_is_held_against_the_best_rule() {
        for (users, ndcg, margin, outcome) in [
            (1000, 0.335, 0.01, Outcome::Better),
            (1000, 0.25, 0.01, Outcome::NoBetter),
            (1000, 0.2, 0.01, Outcome::Worse),
            (1000, 0.335, 0.1, Outcome::TooLittleData),
            (20, 0.335, 0.01, Outcome::TooLittleData),
            (0, 0.0, 0.0, Outcome::TooLittleData),
        ] {
            assert_eq!(verdict(users, ndcg, margin).outcome, outcome, "{users} users, {ndcg} ± {margin}");
        }
        assert_eq!(
            verdict(1000, 0.335, 0.01).sentences[0],
            "67 of 100 users bought something from their list of 20, against 48 with the recently popular items."
        );
    }
}
