//! The order of a person's history.

use super::profile::{Placed, Profile};
use crate::ids::Item;
use crate::sequence::step_of;
use crate::time::{Millis, UNDATED};
use crate::top::Scored;

/// Only this many of the latest items say what comes next.
const MAX_RECENT: usize = 64;
/// An item whose say is less than this has none.
const LEAST_SAY: f32 = 0.02;

impl Profile<'_> {
    /// `stored` are events of the model's, the latest first, each with its step. The person's other events go before them.
    pub(super) fn placed(&self, stored: impl Iterator<Item = (Item, (Millis, u32))>) -> impl Iterator<Item = Placed> {
        let by_baskets = self.model.settings.steps_are_baskets;
        let later = self.later_events().iter().enumerate().rev().map(move |(at, event)| {
            let is_in_basket = by_baskets && event.last_time != Millis::MAX;
            (event.item, (event.last_time, if is_in_basket { 0 } else { at as u32 + 1 }))
        });
        let mut current = None;
        let mut steps = 0;
        later.chain(stored).filter(|(_, (time, _))| *time != UNDATED).map(move |(item, step)| {
            steps += usize::from(current.replace(step) != Some(step));
            Placed { item, time: step.0, back: steps - 1 }
        })
    }

    /// The latest liked items that the model has events of, the latest first.
    pub(super) fn recent(&self) -> &[Placed] {
        self.recent.get_or_init(|| self.find_recent())
    }

    fn find_recent(&self) -> Vec<Placed> {
        let model = self.model;
        let entries = self.user().map_or(0..0, |user| model.histories.totals.pattern.range(user.row()));
        let events = entries.map(|entry| model.histories.last_event(entry));
        let mut stored: Vec<_> =
            events.map(|it| (Item(it.item), step_of(&it, model.settings.steps_are_baskets))).collect();
        let latest_first = |a: &(Item, _), b: &(Item, (Millis, u32))| b.1.cmp(&a.1).then(a.0.cmp(&b.0));
        if stored.len() > 2 * MAX_RECENT {
            stored.select_nth_unstable_by(2 * MAX_RECENT, latest_first);
            stored.truncate(2 * MAX_RECENT);
        }
        stored.sort_unstable_by(latest_first);
        let mut recent = Vec::<Placed>::new();
        for event in self.placed(stored.into_iter().filter(|&(item, _)| self.likes(item))) {
            let is_trained = model.has_events(event.item) && self.likes(event.item);
            if is_trained && recent.iter().all(|later| later.item != event.item) {
                recent.push(event);
            }
            if recent.len() == MAX_RECENT {
                break;
            }
        }
        let skipped = recent.first().map_or(0, |latest| latest.back);
        recent.iter_mut().for_each(|event| event.back -= skipped);
        recent
    }

    /// The recent items, each with a say that is multiplied by `decay` for each step back. The says add up to 1.
    pub(super) fn recent_voters(&self, decay: f32) -> Vec<Scored> {
        let voters = self.recent().iter().map(|it| Scored { item: it.item, score: decay.powi(it.back as i32) });
        let mut voters: Vec<Scored> = voters.take_while(|voter| voter.score >= LEAST_SAY).collect();
        let sum: f32 = voters.iter().map(|voter| voter.score).sum();
        voters.iter_mut().for_each(|voter| voter.score /= sum);
        voters
    }
}
