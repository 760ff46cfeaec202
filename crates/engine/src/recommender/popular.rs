//! The list for someone we know nothing good about.

use super::{Eligible, Scorer};
use crate::ids::Item;
use crate::model::Model;
use crate::top::{Scored, TopN};

pub(super) fn order(model: &Model) -> Vec<Item> {
    let mut scored: Vec<Scored> =
        model.popularity.iter().zip(0..).map(|(&score, row)| Scored { item: Item(row), score }).collect();
    scored.sort_unstable_by(Scored::list_order);
    scored.into_iter().map(|scored| scored.item).collect()
}

pub(super) struct Popular<'a> {
    pub scores: &'a [f32],
    pub order: &'a [Item],
}

impl Scorer for Popular<'_> {
    fn offer(&self, eligible: &Eligible, top: &mut TopN) {
        let (items, enough) = eligible.shortlist().map_or((self.order, top.capacity()), |items| (items, items.len()));
        for &item in items.iter().filter(|&&item| eligible.allows(item)).take(enough) {
            top.offer(item, self.scores[item.row()]);
        }
    }
}
