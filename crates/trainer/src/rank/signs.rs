//! Quick looks at a log, so that one with no order and no repeats pays for nothing more.

use alsike_engine::events::{Event, EventLog};
use alsike_engine::time::UNDATED;
use rayon::prelude::*;

use crate::split::hash;

/// Steps are baskets if the average one has this many events.
const LEAST_BASKET: f64 = 1.5;
/// With fewer coincidences than this, their ratio is noise.
const PRIOR_COINCIDENCES: f64 = 10.0;

/// A user's events that have a place in an order, the earliest first.
pub(super) fn in_order(log: &EventLog, user: usize) -> Vec<Event> {
    let mut events: Vec<Event> =
        log.range(user).map(|at| log.columns.get(at)).filter(|it| it.time != UNDATED).collect();
    events.sort_by_key(Event::order);
    events
}

pub(super) struct Signs {
    pub has_baskets: bool,
    /// How much more often two steps in a row are the same two items as elsewhere, than if histories were shuffled.
    pub order: f64,
    /// The share of events whose item the user took at an earlier time.
    pub repeats: f64,
}

/// How many pairs of `pairs` are equal.
fn coincidences(mut pairs: Vec<(u32, u32)>) -> f64 {
    pairs.retain(|(a, b)| a != b);
    pairs.par_sort_unstable();
    pairs.chunk_by(|a, b| a == b).map(|equal| (equal.len() * (equal.len() - 1) / 2) as f64).sum()
}

impl Signs {
    pub fn of(log: &EventLog, seed: u64) -> Self {
        let mut as_taken = Vec::new();
        let mut shuffled = Vec::new();
        let mut ordered = 0;
        let mut steps = 0;
        for user in 0..log.users.len() {
            let mut events = in_order(log, user);
            events.sort_by_key(|event| (event.order(), hash(!seed, user, event.item as usize)));
            let mut others: Vec<(u64, u32)> =
                events.iter().zip(0..).map(|(it, at)| (hash(seed, user, at), it.item)).collect();
            others.sort_unstable();
            for at in (1..events.len()).filter(|&at| events[at - 1].order() != events[at].order()) {
                as_taken.push((events[at - 1].item, events[at].item));
                shuffled.push((others[at - 1].1, others[at].1));
            }
            ordered += events.len();
            steps += events.chunk_by(|a, b| a.time == b.time).count();
        }
        let times = &log.columns.times;
        let pairs = (0..log.users.len()).flat_map(|user| log.pairs(user)).filter(|_| !times.is_empty());
        let repeats: usize = pairs.map(|pair| times[pair].chunk_by(|a, b| a == b).count() - 1).sum();
        Self {
            has_baskets: ordered as f64 >= LEAST_BASKET * steps.max(1) as f64,
            order: (coincidences(as_taken) + PRIOR_COINCIDENCES) / (coincidences(shuffled) + PRIOR_COINCIDENCES),
            repeats: repeats as f64 / log.len() as f64,
        }
    }
}
