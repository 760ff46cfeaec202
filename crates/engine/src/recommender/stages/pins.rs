//! Pins: items that hold a place of their own, whatever they score.

use crate::ids::Item;
use crate::recommender::query::{ItemSet, Pin};
use crate::top::Scored;

#[derive(Default)]
pub(in crate::recommender) struct Pins {
    /// By position.
    pins: Vec<Pin>,
    items: ItemSet,
}

impl Pins {
    /// An item that is pinned twice takes the earlier place.
    pub fn new(asked: &[Pin], allows: impl Fn(Item) -> bool) -> Self {
        let mut allowed: Vec<Pin> = asked.iter().copied().filter(|pin| allows(pin.item)).collect();
        allowed.sort_by_key(|pin| pin.position);
        let is_first = |&(at, pin): &(usize, &Pin)| allowed[..at].iter().all(|earlier| earlier.item != pin.item);
        let pins: Vec<Pin> = allowed.iter().enumerate().filter(is_first).map(|(_, &pin)| pin).collect();
        Self { items: pins.iter().map(|pin| pin.item).collect(), pins }
    }

    pub fn is_empty(&self) -> bool {
        self.pins.is_empty()
    }

    #[inline]
    pub fn contains(&self, item: Item) -> bool {
        self.items.contains(item)
    }

    pub fn items(&self) -> impl Iterator<Item = Item> {
        self.items.iter().copied()
    }

    /// A pin whose place is taken follows the one that has it, and one beyond the end of the list moves up.
    pub(super) fn insert(&self, list: &mut Vec<Scored>, score: impl Fn(Item) -> f32) {
        let mut first_free = 0;
        for &Pin { item, position } in &self.pins {
            let place = (position - 1).max(first_free).min(list.len());
            list.insert(place, Scored { item, score: score(item) });
            first_free = place + 1;
        }
    }
}
