//! Trend adds nothing of its own. It multiplies what the other signals say in an item's favour, by at most 1.

use crate::ids::Item;
use crate::model::Model;

#[inline]
pub(super) fn of(model: &Model, item: Item) -> f32 {
    model.trend[item.row()]
}

/// What `score` is multiplied by. A negative one stays as it is, or being out of fashion would raise it.
#[inline]
pub(super) fn for_score(model: &Model, item: Item, score: f32) -> f32 {
    if score > 0.0 { of(model, item) } else { 1.0 }
}
