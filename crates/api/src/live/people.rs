//! The live events that the model in service has not absorbed, merged by user and item.

use alsike_engine::histories::Pair;
use alsike_engine::ids::{Item, User};
use alsike_engine::model::Model;
use foldhash::{HashMap, HashSet};

use super::LiveEvent;

/// About this much memory is spent on live events. Beyond it, the users who were last active longest ago get their
/// lists from the model alone, until training absorbs their stored events.
const MAX_BYTES: usize = 1 << 30;
const BYTES_PER_USER: usize = 200;

/// What is known of one user.
#[derive(Clone, Debug, Default)]
pub struct Person {
    /// Their row in the model, unless they were forgotten since.
    pub stored: Option<User>,
    /// One for each item.
    pub live: Vec<Pair>,
}

#[derive(Default)]
struct Activity {
    pairs: Vec<Pair>,
    /// Items that the version was not trained with, by id. The pairs' own items mean nothing.
    elsewhere: Vec<(Box<str>, Pair)>,
    last_sequence: i64,
    bytes: usize,
}

#[derive(Default)]
pub(super) struct People {
    active: HashMap<Box<str>, Activity>,
    forgotten: HashSet<User>,
    bytes: usize,
}

impl People {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn person(&self, model: &Model, id: &str) -> Person {
        let activity = self.active.get(id);
        let elsewhere =
            activity.into_iter().flat_map(|activity| &activity.elsewhere).filter(|_| !model.fresh.is_empty());
        let added = elsewhere.filter_map(|(item, pair)| Some(Pair { item: model.find_item(item)?, ..*pair }));
        Person {
            stored: model.find_user(id).filter(|user| !self.forgotten.contains(user)),
            live: activity.into_iter().flat_map(|activity| activity.pairs.iter().copied()).chain(added).collect(),
        }
    }

    pub fn pairs_of_new_items(&self, model: &Model, id: &str) -> Vec<(Box<str>, Pair)> {
        let elsewhere = self.active.get(id).into_iter().flat_map(|activity| &activity.elsewhere);
        elsewhere.filter(|(item, _)| model.find_item(item).is_none()).cloned().collect()
    }

    pub fn is_forgotten(&self, user: User) -> bool {
        self.forgotten.contains(&user)
    }

    pub fn active_ids(&self) -> impl Iterator<Item = &str> {
        self.active.keys().map(|id| &**id)
    }

    /// `stored` is the user's row, if the model still holds what is to be forgotten.
    pub fn forget(&mut self, id: &str, stored: Option<User>) {
        self.bytes -= self.active.remove(id).map_or(0, |activity| activity.bytes);
        self.forgotten.extend(stored);
    }

    pub fn add(&mut self, model: &Model, sequence: i64, event: &LiveEvent) {
        // A request that began before an item was added must not meet its row.
        let item = model.find_item(&event.item).filter(|item| item.row() < model.factors.items.factors.rows());
        let total = alsike_store::events::types::event_total(model.weighting(), event.value, event.event.as_deref());
        let pair = Pair { item: item.unwrap_or(Item(0)), total, last_time: event.time };
        let merged = |earlier: Pair| Pair::merged([earlier, pair], model.calibration.values);
        let activity = self.active.entry(event.user.as_str().into()).or_default();
        let before = activity.bytes;
        activity.bytes = before.max(BYTES_PER_USER + event.user.len());
        // Vectors may be half empty.
        match item {
            Some(item) => match activity.pairs.binary_search_by_key(&item, |pair| pair.item) {
                Ok(at) => activity.pairs[at] = merged(activity.pairs[at]),
                Err(at) => {
                    activity.pairs.insert(at, pair);
                    activity.bytes += 2 * size_of::<Pair>();
                }
            },
            None => match activity.elsewhere.binary_search_by(|(id, _)| (**id).cmp(&event.item)) {
                Ok(at) => activity.elsewhere[at].1 = merged(activity.elsewhere[at].1),
                Err(at) => {
                    activity.elsewhere.insert(at, (event.item.as_str().into(), pair));
                    activity.bytes += 2 * size_of::<(Box<str>, Pair)>() + event.item.len();
                }
            },
        }
        activity.last_sequence = sequence;
        self.bytes += activity.bytes - before;
        if self.bytes > MAX_BYTES {
            self.drop_least_recent();
        }
    }

    /// A quarter of the users, and at least one.
    fn drop_least_recent(&mut self) {
        let mut sequences: Vec<i64> = self.active.values().map(|activity| activity.last_sequence).collect();
        let cut = *sequences.select_nth_unstable(self.active.len() / 4).1;
        self.active.retain(|_, activity| activity.last_sequence > cut);
        self.bytes = self.active.values().map(|activity| activity.bytes).sum();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_active_leave_memory_first() {
        let activity =
            |user: i64| (user.to_string().into(), Activity { last_sequence: user, bytes: 10, ..Activity::default() });
        let mut people = People { active: (0..8).map(activity).collect(), bytes: 80, ..People::default() };
        people.drop_least_recent();
        let mut left: Vec<&str> = people.active_ids().collect();
        left.sort_unstable();
        assert_eq!((left, people.bytes()), (vec!["3", "4", "5", "6", "7"], 50));
    }
}
