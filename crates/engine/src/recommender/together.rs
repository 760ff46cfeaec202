//! The list of what goes with a cart.

use super::eligible::Eligible;
use super::stages::Scorer;
use crate::ids::Item;
use crate::together::CartScores;
use crate::top::TopN;

impl Scorer for CartScores {
    #[inline]
    fn score(&self, item: Item) -> Option<f32> {
        self.get(item)
    }

    fn offer(&self, eligible: &Eligible, top: &mut TopN) {
        for scored in self.iter() {
            if scored.score >= top.floor() && eligible.allows(scored.item) {
                top.offer(scored.item, scored.score);
            }
        }
    }
}
