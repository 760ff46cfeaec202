//! Keeps a list from being all of a kind. Both ways give a longer list the shorter one as its start, so pages agree.

use foldhash::{HashMap, HashSet};

use super::Eligible;
use crate::catalog::Column;
use crate::ids::Item;
use crate::model::Model;
use crate::simd::{dot, inverse_norm};
use crate::top::Scored;

/// Each place is filled from this many of the best items not yet placed.
pub(super) const WINDOW: usize = 100;

/// Limits on how many items may share a value. An item with no value is not limited.
pub(super) struct Caps<'a> {
    caps: Vec<(&'a Column, usize)>,
    counts: HashMap<(usize, u64), usize>,
    taken: HashSet<Item>,
}

impl<'a> Caps<'a> {
    pub fn new(caps: Vec<(&'a Column, usize)>) -> Self {
        Self { caps, counts: HashMap::default(), taken: HashSet::default() }
    }

    fn has_room(&self, item: Item) -> bool {
        self.caps.iter().enumerate().all(|(field, (column, most))| {
            column.keys(item.row()).all(|key| self.counts.get(&(field, key)).is_none_or(|count| count < most))
        })
    }

    /// Walks down the ranking and takes each item that has room, until there are `count`.
    pub fn rank(
        mut self,
        best: impl Fn(&Eligible, usize) -> Vec<Scored>,
        eligible: &Eligible,
        count: usize,
    ) -> Vec<Scored> {
        let (mut list, mut depth) = (Vec::new(), 4 * count);
        loop {
            // Full groups are left out of the next round, so it need not go deep to get past them.
            let is_open = |item| self.has_room(item) && !self.taken.contains(&item);
            let round = eligible.narrowed(is_open, |open| best(open, depth));
            for &scored in &round {
                if list.len() < count && self.has_room(scored.item) {
                    for (field, (column, _)) in self.caps.iter().enumerate() {
                        column
                            .keys(scored.item.row())
                            .for_each(|key| *self.counts.entry((field, key)).or_default() += 1);
                    }
                    self.taken.insert(scored.item);
                    list.push(scored);
                }
            }
            if list.len() == count || round.len() < depth {
                return list;
            }
            depth *= 2;
        }
    }
}

/// Maximal marginal relevance: each place goes to the item with the highest
/// `(1 - diversity) · relevance - diversity · its largest cosine with the last WINDOW items placed`.
/// Relevance is the score, scaled to run from 1 to 0 over the first window.
pub(super) fn diversify(model: &Model, ranked: Vec<Scored>, diversity: f32, count: usize) -> Vec<Scored> {
    struct Candidate {
        scored: Scored,
        inverse_norm: f32,
        likeness: f32,
    }
    let Some((best, last)) = ranked.first().zip(ranked[..ranked.len().min(WINDOW)].last()) else { return ranked };
    let (lowest, spread) = (last.score, (best.score - last.score).max(f32::MIN_POSITIVE));
    let worth =
        |it: &Candidate| (1.0 - diversity) * ((it.scored.score - lowest) / spread).max(-1e6) - diversity * it.likeness;
    let cosine = |a: &Candidate, b: &Candidate| {
        dot(model.item_factors(a.scored.item), model.item_factors(b.scored.item)) * a.inverse_norm * b.inverse_norm
    };
    let mut waiting = ranked.iter();
    let (mut window, mut placed) = (Vec::<Candidate>::new(), Vec::<Candidate>::new());
    while placed.len() < count {
        for &scored in waiting.by_ref().take(WINDOW - window.len()) {
            let mut entrant =
                Candidate { scored, inverse_norm: inverse_norm(model.item_factors(scored.item)), likeness: 0.0 };
            entrant.likeness =
                placed.iter().rev().take(WINDOW).map(|other| cosine(&entrant, other)).fold(0.0, f32::max);
            window.push(entrant);
        }
        // The window is in list order, so the first of equals wins.
        let Some(winner) = (0..window.len()).reduce(|a, b| if worth(&window[b]) > worth(&window[a]) { b } else { a })
        else {
            break;
        };
        let winner = window.remove(winner);
        for candidate in &mut window {
            candidate.likeness = candidate.likeness.max(cosine(candidate, &winner));
        }
        placed.push(winner);
    }
    placed.into_iter().map(|candidate| candidate.scored).collect()
}
