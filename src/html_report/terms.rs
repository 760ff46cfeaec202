//! What the report's terms mean, in plain words.

use alsike_engine::event_class::EventClass;
use alsike_engine::model::Model;
use alsike_engine::quality::{Baseline, Measure};
use alsike_engine::weighting::ValueKind;

pub fn measure(measure: Measure) -> &'static str {
    match measure {
        Measure::Rmse => "The typical error of a predicted rating, with large errors counting more. Lower is better.",
        Measure::Mae => "The mean error of a predicted rating. Lower is better.",
        Measure::Ndcg => "How near the top of the list the held-out items are, from 0 to 1.",
        Measure::Recall => "The share of a user's held-out items that their list holds.",
        Measure::Precision => "The share of a list's items that were held out for its user.",
        Measure::Map => "Precision, taken at each held-out item in the list and averaged, so early ones count more.",
        Measure::Mrr => {
            "1 if the first item of the list was held out, 1/2 if the second is the first that was, and so on."
        }
        Measure::HitRate => "The share of users whose list holds at least one of their held-out items.",
        Measure::Coverage => "The share of all items that are in somebody's list. It measures variety, not accuracy.",
    }
}

pub fn baseline(baseline: Baseline) -> &'static str {
    match baseline {
        Baseline::Popular => "The items with the most users, the same for everyone.",
        Baseline::RecentlyPopular => "The most popular items, with recent events counting more.",
        Baseline::Neighbours => "“People who took this also took that”, which is one part of the default model.",
        Baseline::Follows => "What most often came right after the user's last items.",
        Baseline::MostBought => "The user's own items, by how often they took them.",
        Baseline::Biases => "The mean rating, moved by how high this user and this item usually rate.",
    }
}

/// For the rows of `labels::cold_rows`, in their order.
pub const COLD_ROWS: [&str; 3] = [
    "The model ranks the new items alone.",
    "The same items, ranked only by how like the user's items their embeddings are.",
    "The new items compete with the whole catalogue.",
];

/// What a held-out event says that a user did with an item.
pub fn took(model: &Model) -> &'static str {
    let classes = &model.settings.event_classes;
    let has = |wanted: &[EventClass]| classes.values().any(|class| wanted.contains(class));
    match model.calibration.values {
        ValueKind::Ratings => "liked",
        _ if classes.contains_key("") => "bought or used",
        _ if !has(&[EventClass::Purchase]) => "looked at",
        _ if has(&[EventClass::View, EventClass::Intent]) => "looked at or bought",
        _ => "bought",
    }
}
