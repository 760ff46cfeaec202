//! The list for someone we know nothing good about. An item with no events is never in it.

use super::eligible::Eligible;
use super::stages::Scorer;
use crate::ids::Item;
use crate::model::Model;
use crate::top::{Scored, TopN};

pub(super) fn order(model: &Model) -> Vec<Item> {
    let scored = model.popularity.iter().zip(0..).map(|(&score, row)| Scored { item: Item(row), score });
    let mut scored: Vec<Scored> = scored.filter(|it| model.has_events(it.item)).collect();
    scored.sort_unstable_by(Scored::list_order);
    scored.into_iter().map(|scored| scored.item).collect()
}

pub(super) struct Popular<'a> {
    pub model: &'a Model,
    pub order: &'a [Item],
}

impl Scorer for Popular<'_> {
    fn score(&self, item: Item) -> Option<f32> {
        self.model.has_events(item).then(|| self.model.popularity[item.row()])
    }

    fn offer(&self, eligible: &Eligible, top: &mut TopN) {
        let (items, enough) = eligible.shortlist().map_or((self.order, top.capacity()), |items| (items, items.len()));
        let allowed = items.iter().filter(|&&item| eligible.allows(item));
        for (item, score) in allowed.filter_map(|&item| Some((item, self.score(item)?))).take(enough) {
            top.offer(item, score);
        }
    }
}
