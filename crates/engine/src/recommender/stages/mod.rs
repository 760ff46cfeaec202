//! From scores to a page of a list: retrieve, re-rank, rules, diversify.
//!
//! Each stage gives a longer list the shorter one as its start, so pages never overlap.

mod diversify;
mod rerank;
mod retrieve;
mod rules;

pub(super) use retrieve::{Scorer, retrieve};

use super::eligible::Eligible;
use super::query::{ListOptions, QueryError};
use crate::model::Model;
use crate::top::Scored;

pub(super) fn rank(
    model: &Model,
    scorer: &dyn Scorer,
    eligible: &Eligible,
    options: &ListOptions,
) -> Result<Vec<Scored>, QueryError> {
    let wanted = options.offset + options.count;
    let depth = if options.diversity > 0.0 { wanted + diversify::WINDOW } else { wanted };
    let best = |eligible: &Eligible, count| {
        let pool = retrieve(model, scorer, eligible, count);
        rerank::rerank(model, scorer, eligible, pool)
    };
    let mut list = match options.max_per.is_empty() {
        true => best(eligible, depth),
        false => rules::Caps::new(model, &options.max_per)?.apply(best, eligible, depth),
    };
    if options.diversity > 0.0 {
        list = diversify::diversify(model, list, options.diversity, wanted);
    }
    list.drain(..options.offset.min(list.len()));
    Ok(list)
}
