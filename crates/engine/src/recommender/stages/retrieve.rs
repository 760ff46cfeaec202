//! Retrieve: the exact best of the items that the indexes hold.

use crate::ids::Item;
use crate::model::Model;
use crate::recommender::boosts::Best;
use crate::recommender::eligible::Eligible;

/// Gives every item a score that depends on the model and the subject alone.
pub(in crate::recommender) trait Scorer {
    /// `None` for an item that has no place in such a list.
    fn score(&self, item: Item) -> Option<f32>;
    /// Offers each eligible item that may belong in `top`, once. No fresh item is eligible.
    fn offer(&self, eligible: &Eligible, top: &mut Best);
}

pub(in crate::recommender) fn retrieve<'a>(
    model: &Model,
    scorer: &dyn Scorer,
    eligible: &Eligible,
    mut top: Best<'a>,
) -> Best<'a> {
    match model.fresh.is_empty() {
        true => scorer.offer(eligible, &mut top),
        false => eligible.narrowed(|item| model.fresh.get(item).is_none(), |trained| scorer.offer(trained, &mut top)),
    }
    top
}
