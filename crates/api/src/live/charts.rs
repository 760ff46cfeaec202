//! What live events add to the popular and trending lists.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use alsike_engine::histories::Pair;
use alsike_engine::ids::{Item, User};
use alsike_engine::model::Model;
use alsike_engine::popularity::{Chart, Scale, Votes};
use alsike_engine::time::Millis;
use foldhash::HashMap;

use super::served::Served;
use crate::requests::PopularKind;

/// Items that the version was not trained with have votes only up to this many, since anyone may invent their ids.
const MAX_UNTRAINED: usize = 100_000;
/// A chart of more items than this is not sorted again at once, but only after the next for each of them.
const SORTED_AT_ONCE: usize = 5000;
const REST_PER_ITEM: Duration = Duration::from_micros(2);

pub(super) struct LiveVotes {
    scale: Arc<Scale>,
    trained: HashMap<Item, Votes>,
    untrained: HashMap<Box<str>, Votes>,
    /// The time of the last event.
    latest: Millis,
    /// Counts the changes.
    edition: u64,
}

impl LiveVotes {
    pub fn new(scale: Arc<Scale>) -> Self {
        Self { scale, trained: HashMap::default(), untrained: HashMap::default(), latest: Millis::MIN, edition: 0 }
    }

    /// Counts all of a user's `live` events with one item, or with a `sign` of -1 takes them back.
    pub fn count(&mut self, model: &Model, user: Option<User>, (untrained_id, live): (Option<&str>, Pair), sign: f64) {
        let stored =
            user.filter(|_| untrained_id.is_none()).and_then(|user| model.histories.pair_with(user, live.item));
        let votes = self.scale.votes(model, stored, live);
        let has_room = model.content.is_some() && self.untrained.len() < MAX_UNTRAINED;
        match untrained_id {
            None => self.trained.entry(live.item).or_default().add(votes, sign),
            Some(id) if let Some(sum) = self.untrained.get_mut(id) => sum.add(votes, sign),
            Some(id) if has_room && sign > 0.0 => _ = self.untrained.insert(id.into(), votes),
            Some(_) => return,
        }
        self.latest = self.latest.max(live.last_time);
        self.edition += 1;
    }

    fn by_item(&self, model: &Model) -> Vec<(Item, Votes)> {
        let added = self.untrained.iter().filter_map(|(id, &votes)| Some((model.find_item(id)?, votes)));
        self.trained.iter().map(|(&item, &votes)| (item, votes)).chain(added).collect()
    }
}

struct Sorted {
    chart: Arc<Chart>,
    /// The edition of the votes, and the number of items, that it was made from.
    source: (u64, usize),
    rests_until: Instant,
}

/// The last chart of each kind.
pub(super) struct Charts {
    pub scale: Arc<Scale>,
    sorted: [Mutex<Option<Sorted>>; 2],
}

impl Charts {
    pub fn new(scale: Arc<Scale>) -> Self {
        Self { scale, sorted: Default::default() }
    }
}

impl Served {
    /// Whether a chart can be had without reading every history.
    pub(crate) fn has_chart(&self, kind: PopularKind) -> bool {
        kind == PopularKind::Popular || self.charts.scale.is_prepared()
    }

    pub(crate) fn chart(&self, kind: PopularKind) -> Arc<Chart> {
        let model = self.recommender.model();
        let mut last = self.charts.sorted[kind as usize].lock().unwrap_or_else(PoisonError::into_inner);
        let memory = self.memory();
        let votes = &memory.people.votes;
        let source = (votes.edition, model.items.len());
        if let Some(last) = last.as_ref().filter(|last| last.source == source || Instant::now() < last.rests_until) {
            return last.chart.clone();
        }
        let live = votes.by_item(model);
        let latest = votes.latest;
        drop(memory);
        let chart = Arc::new(match kind {
            PopularKind::Popular => self.charts.scale.popular(model, &live),
            PopularKind::Trending => self.charts.scale.trending(model, &live, latest),
        });
        let size = live.len().max(chart.order().len());
        let rest = if size > SORTED_AT_ONCE { REST_PER_ITEM * size as u32 } else { Duration::ZERO };
        *last = Some(Sorted { chart: chart.clone(), source, rests_until: Instant::now() + rest });
        chart
    }
}
