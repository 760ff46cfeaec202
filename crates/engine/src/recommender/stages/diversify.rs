//! Diversify: keeps a list from being all of a kind.

use crate::model::Model;
use crate::simd::{dot, inverse_norm};
use crate::top::Scored;

/// Each place is filled from this many of the best items not yet placed.
pub(super) const WINDOW: usize = 100;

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
    let lowest = last.score;
    let spread = (best.score - last.score).max(f32::MIN_POSITIVE);
    let worth =
        |it: &Candidate| (1.0 - diversity) * ((it.scored.score - lowest) / spread).max(-1e6) - diversity * it.likeness;
    let cosine = |a: &Candidate, b: &Candidate| {
        dot(model.item_factors(a.scored.item), model.item_factors(b.scored.item)) * a.inverse_norm * b.inverse_norm
    };
    let mut waiting = ranked.iter();
    let mut window = Vec::<Candidate>::new();
    let mut placed = Vec::<Candidate>::new();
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
