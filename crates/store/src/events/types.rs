//! What the names of event types mean.

use alsike_engine::weighting::{Calibration, RatingScale, ValueKind, Weighting, weighted};

/// Words in the name of an event type, and its weight before tuning. The first match counts.
const EVENT_WEIGHTS: [(&str, f32); 5] = [
    ("dislike unlike downvote thumbsdown notinterested", -3.0),
    ("return refund cancel", -5.0),
    ("remove unfav unsave unshare unwish", -2.0),
    ("purchase buy bought order transaction checkout", 5.0),
    ("cart basket wishlist fav like save share", 3.0),
];

/// `kind` is in lower case.
pub fn usual_event_weight(kind: &str) -> f32 {
    let kind: String = kind.chars().filter(char::is_ascii_alphabetic).collect();
    let is_match = |words: &str| words.split(' ').any(|word| kind.contains(word));
    // `view_cart` is a view, but `review` is not.
    let matched = EVENT_WEIGHTS.iter().find(|(words, _)| is_match(words)).filter(|_| !kind.starts_with("view"));
    matched.map_or(1.0, |&(_, weight)| weight)
}

/// What an event adds to its pair's total.
pub fn event_total(weighting: Weighting, value: Option<f32>, event: Option<&str>) -> f32 {
    let Calibration { values, rating_scale, .. } = *weighting.calibration;
    let weights = &weighting.settings.event_weights;
    let value = event_value(value, event, rating_scale);
    let Some(kind) = event.filter(|_| values == ValueKind::Counts).map(str::to_lowercase) else { return value };
    let unlisted = || unlisted_event_weight(&kind, !weights.is_empty(), weighting.settings.plain);
    weighted(value, weights.get(&kind).copied().unwrap_or_else(unlisted))
}

/// An event's value, which may have been stored under a model with another scale. With none, it counts 1 or gives
/// the highest rating; or the lowest, if its type is a dislike.
pub fn event_value(value: Option<f32>, event: Option<&str>, scale: Option<RatingScale>) -> f32 {
    let Some(scale) = scale else { return value.unwrap_or(1.0) };
    let is_dislike = event.is_some_and(|kind| usual_event_weight(&kind.to_lowercase()) < 0.0);
    value.unwrap_or(if is_dislike { scale.lowest } else { scale.highest }).max(scale.lowest).min(scale.highest)
}

/// The weight of a type that the files lacked. If they had no types, it only tells a like from a dislike.
pub fn unlisted_event_weight(kind: &str, files_have_types: bool, plain: bool) -> f32 {
    match (plain, files_have_types) {
        (true, _) => 1.0,
        (false, true) => usual_event_weight(kind),
        (false, false) => usual_event_weight(kind).signum(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn taking_something_back_counts_against_it() {
        for kind in ["return", "unfavorite", "un_save", "remove_from_cart"] {
            assert!([1.0, -1.0].iter().all(|&value| weighted(value, usual_event_weight(kind)) < 0.0), "{kind}");
        }
        assert_eq!(weighted(-1.0, usual_event_weight("purchase")), -5.0);
    }
}
