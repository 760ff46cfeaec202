//! What reports call measures and baselines.

use alsike_engine::quality::{Baseline, ColdQuality, Measure, Metrics, Quality};

/// Such as `NDCG@20`.
pub fn heading(measure: Measure, k: usize) -> String {
    let label = match measure {
        Measure::Recall => "Recall",
        Measure::Ndcg => "NDCG",
        Measure::Precision => "Precision",
        Measure::Map => "MAP",
        Measure::Mrr => "MRR",
        Measure::HitRate => "Hit rate",
        Measure::Coverage => "Coverage",
        Measure::Rmse => "RMSE",
        Measure::Mae => "MAE",
    };
    if measure.is_error() { label.into() } else { format!("{label}@{k}") }
}

pub fn baseline(baseline: Baseline) -> &'static str {
    match baseline {
        Baseline::Popular => "Popular",
        Baseline::RecentlyPopular => "Recently popular",
        Baseline::Neighbours => "Neighbours alone",
        Baseline::Follows => "What usually follows",
        Baseline::MostBought => "User's most bought",
        Baseline::Biases => "Biases alone",
    }
}

/// The model and then each baseline.
pub fn rows(quality: &Quality) -> impl Iterator<Item = (&'static str, &Metrics)> + Clone {
    let baselines = quality.baselines.iter().map(|(&rival, metrics)| (baseline(rival), metrics));
    std::iter::once(("This model", &quality.model)).chain(baselines)
}

pub fn cold_rows(cold: &ColdQuality) -> impl Iterator<Item = (&'static str, &Metrics)> + Clone {
    let rows = [
        ("Among themselves", &cold.among_cold),
        ("By likeness alone", &cold.content_similarity),
        ("Among all items", &cold.among_all),
    ];
    rows.into_iter()
}
