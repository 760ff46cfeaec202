//! What follows what: directed links between items, and factors of them.
//!
//! A step is one event or, in a log of baskets, a user's events at one time.

use crate::accumulator::{Accumulator, links_by_row};
use crate::events::Event;
use crate::ids::{Item, User};
use crate::matrix::Matrix;
use crate::model::Model;
use crate::sparse::{CsrIndices, Sparse};
use crate::time::{Millis, UNDATED};

/// A walk starts from at most this many of an item's events, evenly spread.
const MAX_EVENTS_PER_ITEM: usize = 4000;

/// Items by items, and a row for each item.
pub struct Sequence {
    /// To what comes within a few steps.
    pub next: Sparse,
    /// To what comes within many.
    pub soon: Sparse,
    /// The product of an item's source and another's target says how often that comes near it.
    pub sources: Matrix,
    pub targets: Matrix,
}

/// What the events of one step share.
#[inline]
pub fn step_of(event: &Event, by_baskets: bool) -> (Millis, u32) {
    if by_baskets { (event.time, 0) } else { event.order() }
}

/// An event that is `d` steps after one of a source adds `decay^(d - 1)` to their link, which is then divided by the two
/// items' numbers of events, each to a power.
#[derive(Clone, Copy)]
pub struct Reach {
    pub steps: usize,
    /// It looks no further than this many events, which keeps the work linear in a log of large baskets.
    pub events: usize,
    pub decay: f32,
    /// What an event counts for if it is so far before.
    pub backward: f32,
    pub source_power: f32,
    pub target_power: f32,
    /// An item keeps its strongest.
    pub links: usize,
}

/// The liked events of all users that have a place in an order, one user after another.
pub struct Steps {
    /// The items of each step.
    steps: CsrIndices,
    users: Vec<u32>,
    /// The steps of each item.
    by_item: CsrIndices,
}

impl Steps {
    pub fn new(model: &Model, by_baskets: bool) -> Self {
        let histories = &model.histories;
        let weighting = model.weighting();
        let counts: Vec<bool> =
            [true].into_iter().chain(model.settings.types().map(|(_, class)| class.usual_weight() > 0.0)).collect();
        let mut steps = CsrIndices::default();
        let mut users = Vec::new();
        let mut items = Vec::new();
        for user in (0..model.users.len() as u32).map(User) {
            let liked = histories.of_ordinary(user, weighting).filter(|&pair| weighting.likes(pair));
            let liked: Vec<u32> = liked.map(|pair| pair.item.0).collect();
            let mut events = histories.events(user);
            events.retain(|it| {
                it.time != UNDATED && counts[usize::from(it.kind)] && liked.binary_search(&it.item).is_ok()
            });
            for step in events.chunk_by(|a, b| step_of(a, by_baskets) == step_of(b, by_baskets)) {
                items.clear();
                items.extend(step.iter().map(|event| event.item));
                items.sort_unstable();
                items.dedup();
                steps.push_row(items.iter().copied());
                users.push(user.0);
            }
        }
        let (by_item, _) = steps.transpose(model.items.len(), |_| ());
        Self { steps, users, by_item }
    }

    /// Adds the items of `others`, which are ever further from the step `from`.
    fn walk(
        &self,
        from: usize,
        others: impl Iterator<Item = usize>,
        reach: Reach,
        mut weight: f32,
        sums: &mut Accumulator,
    ) {
        let mut left = reach.events;
        for step in others.take(reach.steps).take_while(|&step| self.users[step] == self.users[from]) {
            let items = self.steps.row(step);
            // Of a basket that does not fit, a different part for each source.
            let stride = items.len().div_ceil(left);
            items.iter().skip(from % stride).step_by(stride).for_each(|&item| sums.add(Item(item), weight));
            left = left.saturating_sub(items.len());
            weight *= reach.decay;
            if left == 0 {
                break;
            }
        }
    }

    pub fn links(&self, reach: Reach) -> Sparse {
        let items = self.by_item.rows();
        let degree = |item: usize| self.by_item.range(item).len().max(1) as f32;
        let targets: Vec<f32> = (0..items).map(|item| degree(item).powf(-reach.target_power)).collect();
        links_by_row(items, |sums, source| {
            let all = self.by_item.row(source.row());
            let sampled = all.iter().step_by(all.len().div_ceil(MAX_EVENTS_PER_ITEM).max(1));
            let weight = all.len() as f32 / sampled.len() as f32 * degree(source.row()).powf(-reach.source_power);
            for step in sampled.map(|&step| step as usize) {
                self.walk(step, step + 1..self.users.len(), reach, weight, sums);
                if reach.backward > 0.0 {
                    self.walk(step, (0..step).rev(), reach, weight * reach.backward, sums);
                }
            }
            sums.best(&targets, reach.links, 1, |item| item != source)
        })
    }
}
