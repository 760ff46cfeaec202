//! The ranker's order of a person's best new items and of their own.
//!
//! Which items those are depends on the history alone. The new ones trade scores among themselves, so they stay above the
//! rest and a list is exact under any filter. The person's own get the scores that their logits would have among those.

use super::boosts::Best;
use super::eligible::Eligible;
use super::features::Describer;
use super::personal::Personal;
use super::stages::Scorer;
use crate::ids::Item;
use crate::ranker::Ranker;
use crate::top::Scored;

pub(super) struct Reranked<'a> {
    personal: &'a Personal<'a>,
    /// In the order of items.
    rescored: Vec<Scored>,
    /// No item scores more than this unless it is among `rescored`.
    ceiling: f32,
}

/// Rises with the logit, and passes through the `knots`, which are pairs of a logit and a score in falling order.
fn score_at(knots: &[(f32, f32)], logit: f32) -> f32 {
    let Some((&top, &bottom)) = knots.first().zip(knots.last()) else { return logit };
    let slope = (top.1 - bottom.1).max(0.1 * top.1.abs()).max(1e-6) / (top.0 - bottom.0).max(1.0);
    match knots.partition_point(|knot| knot.0 > logit) {
        0 => top.1 + slope * (logit - top.0),
        at if at == knots.len() => bottom.1 + slope * (logit - bottom.0),
        at => {
            let [above, below] = [knots[at - 1], knots[at]];
            below.1 + (above.1 - below.1) * (logit - below.0) / (above.0 - below.0)
        }
    }
}

impl<'a> Reranked<'a> {
    /// `best` are the best new items, or all that there are. The person's own are scored only `with_own`.
    pub fn new(
        personal: &'a Personal<'a>,
        describer: &Describer,
        ranker: &Ranker,
        best: &[Scored],
        with_own: bool,
    ) -> Self {
        // An item with no events keeps its place, since the ranker has never seen one taken.
        let (known, mut rescored): (Vec<_>, Vec<_>) =
            best.iter().partition(|scored| personal.profile.model.has_events(scored.item));
        let pool = describer.new_items(known);
        let mut by_logit: Vec<(f32, Item)> =
            ranker.of_new(&pool.features).into_iter().zip(pool.items.iter().map(|scored| scored.item)).collect();
        by_logit.sort_by(|a, b| b.0.total_cmp(&a.0));
        let traded = || by_logit.iter().zip(pool.items.iter().map(|scored| scored.score));
        rescored.extend(traded().map(|(&(_, item), score)| Scored { item, score }));

        let mut ceiling = best.last().map_or(f32::INFINITY, |last| last.score);
        match ranker.own.as_ref().filter(|_| with_own) {
            Some(network) => {
                let knots: Vec<(f32, f32)> = traded().map(|(&(logit, _), score)| (logit, score)).collect();
                let (own, others) = describer.own_items();
                let logits = network.logits(&own.features);
                let lowest = logits.iter().copied().reduce(f32::min).unwrap_or(-10.0);
                let lower = (0..others.len()).map(|place| lowest - 1.0 - place as f32 / others.len() as f32);
                let items = own.items.iter().map(|scored| scored.item).chain(others.iter().copied());
                let scored = |(item, logit)| Scored { item, score: score_at(&knots, logit) };
                rescored.extend(items.zip(logits.iter().copied().chain(lower)).map(scored));
            }
            None if with_own => ceiling = f32::INFINITY,
            None => {}
        }
        rescored.sort_unstable_by_key(|scored| scored.item);
        Self { personal, rescored, ceiling }
    }

    fn rescored(&self, item: Item) -> Option<f32> {
        self.rescored.binary_search_by_key(&item, |scored| scored.item).ok().map(|at| self.rescored[at].score)
    }
}

impl Scorer for Reranked<'_> {
    fn score(&self, item: Item) -> Option<f32> {
        self.rescored(item).or_else(|| self.personal.score(item))
    }

    fn offer(&self, eligible: &Eligible, top: &mut Best) {
        self.rescored.iter().filter(|it| eligible.allows(it.item)).for_each(|it| top.offer(it.item, it.score));
        if top.floor() <= self.ceiling {
            eligible.narrowed(|item| self.rescored(item).is_none(), |rest| self.personal.offer(rest, top));
        }
    }
}
