//! Re-rank: puts the retrieved pool in list order, with the items that came or changed since training scored anew.

use super::retrieve::Scorer;
use crate::model::Model;
use crate::recommender::boosts::{Best, Boosts};
use crate::recommender::eligible::Eligible;
use crate::top::Scored;

pub(super) fn rerank(
    model: &Model,
    scorer: &dyn Scorer,
    eligible: &Eligible,
    boosts: &Boosts,
    pool: Best,
) -> Vec<Scored> {
    let count = pool.capacity();
    let floor = pool.floor();
    let mut list = pool.into_list();
    if model.fresh.is_empty() {
        return list;
    }
    // Adding zero turns -0 into 0, so that the two tie.
    let fresh = model.fresh.rankable().filter_map(|item| Some(Scored { item, score: scorer.score(item)? + 0.0 }));
    let fresh = fresh.filter(|it| it.score >= floor && eligible.allows(it.item));
    list.extend(fresh.map(|Scored { item, score }| Scored { item, score: boosts.apply(item, score) + 0.0 }));
    list.sort_by(|a, b| b.score.total_cmp(&a.score).then_with(|| model.id_order(a.item).cmp(&model.id_order(b.item))));
    list.truncate(count);
    list
}
