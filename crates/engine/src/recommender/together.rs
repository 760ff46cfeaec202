//! The list of what goes with a cart.

use super::boosts::Best;
use super::eligible::Eligible;
use super::stages::Scorer;
use crate::ids::Item;
use crate::together::CartScores;

impl Scorer for CartScores {
    #[inline]
    fn score(&self, item: Item) -> Option<f32> {
        self.get(item)
    }

    fn offer(&self, eligible: &Eligible, top: &mut Best) {
        for scored in self.iter() {
            if scored.score >= top.floor() && eligible.allows(scored.item) {
                top.offer(scored.item, scored.score);
            }
        }
    }
}
