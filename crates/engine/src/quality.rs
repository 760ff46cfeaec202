//! How good a model's lists were on held-out events, as stored with it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Means over users, or over rows for the errors of ratings. A measure that does not apply is left out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Metrics {
    #[serde(flatten)]
    pub values: BTreeMap<Measure, f64>,
    /// The ends of each 95% confidence interval.
    pub intervals: BTreeMap<Measure, [f64; 2]>,
}

impl Metrics {
    pub fn extend(&mut self, more: Self) {
        self.values.extend(more.values);
        self.intervals.extend(more.intervals);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    Rmse,
    Mae,
    Ndcg,
    Recall,
    Precision,
    Map,
    Mrr,
    HitRate,
    Coverage,
}

impl Measure {
    /// Whether it is an error of ratings, where lower is better, and not a measure of lists.
    pub fn is_error(self) -> bool {
        matches!(self, Self::Rmse | Self::Mae)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Baseline {
    Popular,
    RecentlyPopular,
    Neighbours,
    /// What most often came right after the user's last items.
    Follows,
    /// The user's own items, by how often they took them.
    MostBought,
    /// The mean rating plus a bias for each user and item.
    Biases,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Quality {
    /// Which events were held out, in words.
    pub split: String,
    /// The length of the lists.
    pub k: usize,
    /// How many users were scored.
    pub users: usize,
    pub model: Metrics,
    pub baselines: BTreeMap<Baseline, Metrics>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cold: Option<ColdQuality>,
}

/// On held-out events of the items that training saw no event of.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ColdQuality {
    pub items: usize,
    pub users: usize,
    /// With those items as the only candidates.
    pub among_cold: Metrics,
    /// The same candidates, ranked by their likeness to the user's items.
    pub content_similarity: Metrics,
    /// In lists from the whole catalogue.
    pub among_all: Metrics,
}
