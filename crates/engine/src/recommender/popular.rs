//! The lists that are the same for everyone. An item with no events is never in one.

use super::boosts::Best;
use super::eligible::Eligible;
use super::stages::Scorer;
use crate::ids::Item;
use crate::model::Model;
use crate::popularity::Chart;
use crate::top::Scored;

pub(super) fn order(model: &Model) -> Vec<Item> {
    let scored = model.popularity.iter().zip(0..).map(|(&score, row)| Scored { item: Item(row), score });
    let mut scored: Vec<Scored> = scored.filter(|it| model.has_events(it.item)).collect();
    scored.sort_unstable_by(Scored::list_order);
    scored.into_iter().map(|scored| scored.item).collect()
}

/// The items of a chart, among all others in the order of training.
pub(super) struct Popular<'a> {
    pub model: &'a Model,
    pub order: &'a [Item],
    pub chart: &'a Chart,
}

impl Popular<'_> {
    /// `items` are in list order.
    fn offer_in_order(&self, items: impl Iterator<Item = Item>, eligible: &Eligible, top: &mut Best) {
        let mut wanted = top.enough();
        for (item, score) in items.filter_map(|item| Some((item, self.score(item)?))) {
            if score < top.floor() {
                return;
            }
            if top.admits(item, score) && eligible.allows(item) {
                top.offer(item, score);
                wanted -= 1;
            }
            if wanted == 0 {
                return;
            }
        }
    }
}

impl Scorer for Popular<'_> {
    fn score(&self, item: Item) -> Option<f32> {
        let trained = || self.model.has_events(item).then(|| self.chart.unlisted(self.model.popularity[item.row()]));
        self.chart.score(item).or_else(trained)
    }

    fn offer(&self, eligible: &Eligible, top: &mut Best) {
        if let Some(items) = eligible.shortlist() {
            let allowed = items.iter().filter(|&&item| eligible.allows(item));
            return allowed.filter_map(|&item| Some((item, self.score(item)?))).for_each(|it| top.offer(it.0, it.1));
        }
        // A chart may be newer than the request, and know items that were added meanwhile.
        let charted = eligible.walk(self.chart.order()).filter(|item| item.row() < self.model.items.len());
        self.offer_in_order(charted, eligible, top);
        let others = eligible.walk(self.order).filter(|&item| self.chart.score(item).is_none());
        self.offer_in_order(others, eligible, top);
    }
}
