//! Keeps a version that looks like an accident out of service.

use alsike_engine::quality::Measure;
use alsike_store::models::{Absorbed, Manifest};
use alsike_trainer::Tuning;

use crate::summary::counted;

/// The reason to refuse a version that was trained on `events`, if there is one.
pub fn objection(events: usize, absorbed: &Absorbed, in_service: Option<&Manifest>, tuning: &Tuning) -> Option<String> {
    let has_writes = |absorbed: &Absorbed| absorbed.position.as_ref().is_some_and(|position| position.sequence > 0);
    if in_service.is_some_and(|manifest| has_writes(&manifest.record.absorbed)) && !has_writes(absorbed) {
        return Some("the version in service was trained with a live state, and without that --state live events are lost and deleted users come back".into());
    }
    if let Some(before) = in_service.map(Manifest::events).filter(|&before| 2 * events < before) {
        return Some(format!(
            "it comes from {}, less than half the {before} of the version in service",
            counted(events, "event")
        ));
    }
    let Tuning::Done(outcome) = tuning else { return None };
    let [low, high] = outcome.lead.interval();
    let (rival, measure) = match outcome.quality.model.values.contains_key(&Measure::Rmse) {
        true => ("biases alone, by RMSE", "squared error"),
        false => ("the popular list", "NDCG"),
    };
    let gap = format!("the gap in {measure} is {:.4} to {:.4}, at 95%", -high, -low);
    (high < 0.0).then(|| format!("on held-out events it is clearly worse than {rival} ({gap})"))
}
