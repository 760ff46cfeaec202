//! From scores to a page of a list: retrieve, re-rank, rules, diversify, and the pins between.
//!
//! Each stage gives a longer list the shorter one as its start, so pages never overlap.

mod diversify;
mod pins;
mod rerank;
mod retrieve;
mod rules;

pub(super) use pins::Pins;
pub(super) use retrieve::{Scorer, retrieve};

use super::boosts::{Best, Boosts};
use super::eligible::Eligible;
use super::query::{ListOptions, QueryError};
use crate::model::Model;
use crate::top::Scored;

pub(super) fn rank(
    model: &Model,
    scorer: &dyn Scorer,
    eligible: &Eligible,
    (boosts, pins): (&Boosts, &Pins),
    options: &ListOptions,
) -> Result<Vec<Scored>, QueryError> {
    let wanted = options.offset + options.count;
    let depth = if options.diversity > 0.0 { wanted + diversify::WINDOW } else { wanted };
    let best = |eligible: &Eligible, count| {
        let pool = retrieve(model, scorer, eligible, Best::new(count, boosts));
        rerank::rerank(model, scorer, eligible, boosts, pool)
    };
    let capped = |eligible: &Eligible| match options.max_per.is_empty() {
        true => Ok(best(eligible, depth)),
        false => rules::Caps::new(model, &options.max_per, pins).map(|caps| caps.apply(best, eligible, depth)),
    };
    let mut list = match pins.is_empty() {
        true => capped(eligible)?,
        false => eligible.narrowed(|item| !pins.contains(item), capped)?,
    };
    if options.diversity > 0.0 {
        list = diversify::diversify(model, list, options.diversity, wanted);
    }
    pins.insert(&mut list, |item| scorer.score(item).map_or(0.0, |score| boosts.apply(item, score) + 0.0));
    list.truncate(wanted);
    list.drain(..options.offset.min(list.len()));
    Ok(list)
}
