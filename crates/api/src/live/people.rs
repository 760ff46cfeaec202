//! Who has live events or was deleted, within a bound on memory.

use std::hash::BuildHasher;
use std::ops::Range;

use alsike_engine::histories::Pair;
use alsike_engine::ids::User;
use alsike_engine::model::Model;
use alsike_engine::recommender::ItemBits;
use alsike_state::{LiveEvent, Merge};
use alsike_store::models::Manifest;
use foldhash::{HashMap, HashSet};

use super::activity::Activity;
use super::charts::LiveVotes;

const BYTES_PER_USER: usize = 250;
const SPILL_FILTER_BITS: usize = 1 << 26;

/// What is known of one user.
#[derive(Clone, Debug, Default)]
pub struct Person {
    /// Their row in the model, unless they were deleted since.
    pub stored: Option<User>,
    /// Their live events, merged by item.
    pub live: Vec<Pair>,
}

pub(super) struct People {
    /// The numbers of the events that lie over the model: above the start, up to and with the end.
    pub range: Range<i64>,
    /// Each with the number of their last event.
    active: HashMap<Box<str>, (i64, Activity)>,
    /// A Bloom filter of the users whose events were dropped from memory. A false hit costs only a read of the state.
    spilled: ItemBits,
    /// The rows of those who were deleted or merged into a user.
    forgotten: HashSet<User>,
    /// For a user, the rows of the visitors who were merged into them since training.
    merged: HashMap<Box<str>, Vec<User>>,
    /// Those of users who were dropped from memory stay, and their later events add none.
    pub votes: LiveVotes,
    bytes: usize,
    memory_limit: usize,
}

fn bytes_of(id: &str, activity: &Activity) -> usize {
    BYTES_PER_USER + id.len() + activity.bytes
}

impl People {
    pub fn new(memory_limit: usize, votes: LiveVotes) -> Self {
        Self {
            range: 0..0,
            active: HashMap::default(),
            spilled: ItemBits::new(),
            forgotten: HashSet::default(),
            merged: HashMap::default(),
            votes,
            bytes: 0,
            memory_limit,
        }
    }

    /// Leaves out the events up to `absorbed`, and gives the number of the last that needs no reading.
    pub fn start_at(&mut self, absorbed: i64) -> i64 {
        self.range = absorbed..self.range.end.max(absorbed);
        self.range.end
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn activity(&self, id: &str) -> Option<&Activity> {
        self.active.get(id).map(|(_, activity)| activity)
    }

    fn spill_bit(&self, id: &str) -> usize {
        self.active.hasher().hash_one(id) as usize % SPILL_FILTER_BITS
    }

    pub fn may_be_spilled(&self, id: &str) -> bool {
        !self.spilled.is_empty() && self.spilled.contains(self.spill_bit(id))
    }

    pub fn is_forgotten(&self, user: User) -> bool {
        self.forgotten.contains(&user)
    }

    pub fn forgotten(&self) -> impl Iterator<Item = User> {
        self.forgotten.iter().copied()
    }

    pub fn active_ids(&self) -> impl Iterator<Item = &str> {
        self.active.keys().chain(self.merged.keys()).map(|id| &**id)
    }

    pub fn merged_into(&self, id: &str) -> &[User] {
        self.merged.get(id).map_or(&[], Vec::as_slice)
    }

    fn stored(&self, model: &Model, id: &str) -> Option<User> {
        model.find_user(id).filter(|&user| !self.is_forgotten(user))
    }

    fn count_all(&mut self, model: &Model, id: &str, activity: &Activity, sign: f64) {
        let stored = self.stored(model, id);
        activity.all_pairs().for_each(|pair| self.votes.count(model, stored, pair, sign));
    }

    fn take_activity(&mut self, model: &Model, id: &str) -> Option<(i64, Activity)> {
        let (sequence, activity) = self.active.remove(id)?;
        self.bytes -= bytes_of(id, &activity);
        self.count_all(model, id, &activity, -1.0);
        Some((sequence, activity))
    }

    /// Gives a user all that is a visitor's.
    pub fn merge(&mut self, model: &Model, Merge { visitor, user, sequence }: &Merge) {
        let is_spilled = [visitor, user].iter().any(|id| self.activity(id).is_none() && self.may_be_spilled(id));
        let both = [user, visitor].map(|id| self.take_activity(model, id));
        let mut rows = self.merged.remove(visitor.as_str()).unwrap_or_default();
        rows.extend(model.find_user(visitor).filter(|&row| self.forgotten.insert(row)));
        if !rows.is_empty() {
            self.merged.entry(user.as_str().into()).or_default().append(&mut rows);
        }
        if is_spilled {
            // The state has the events of both under the user's id.
            self.spilled.insert(self.spill_bit(user));
        } else if both.iter().any(Option::is_some) {
            let mut joined = Activity::default();
            both.into_iter().flatten().for_each(|(_, activity)| joined.join(model, activity));
            self.bytes += bytes_of(user, &joined);
            self.count_all(model, user, &joined, 1.0);
            self.active.insert(user.as_str().into(), (*sequence, joined));
        }
    }

    /// `stored` is the user's row, if the model still holds what is to be forgotten.
    pub fn forget(&mut self, model: &Model, id: &str, stored: Option<User>) {
        self.take_activity(model, id);
        self.merged.remove(id);
        self.forgotten.extend(stored);
    }

    pub fn add(&mut self, model: &Model, manifest: &Manifest, events: &[(i64, LiveEvent)]) {
        for (sequence, event) in events {
            self.range.end = *sequence;
            let id = event.user.as_str();
            let before = self.activity(id).map(|activity| bytes_of(id, activity));
            if before.is_none() && self.may_be_spilled(id) {
                continue;
            }
            let stored = self.stored(model, id);
            let (last_sequence, activity) = self.active.entry(id.into()).or_default();
            *last_sequence = *sequence;
            activity
                .pair_with(model, &event.item)
                .into_iter()
                .for_each(|pair| self.votes.count(model, stored, pair, -1.0));
            activity.add(model, manifest, *sequence, event);
            activity
                .pair_with(model, &event.item)
                .into_iter()
                .for_each(|pair| self.votes.count(model, stored, pair, 1.0));
            self.bytes += bytes_of(id, activity) - before.unwrap_or(0);
            if self.bytes > self.memory_limit {
                self.spill_least_recent();
            }
        }
    }

    /// A quarter of the users, and at least one.
    fn spill_least_recent(&mut self) {
        let mut sequences: Vec<i64> = self.active.values().map(|&(sequence, _)| sequence).collect();
        let cut = *sequences.select_nth_unstable(self.active.len() / 4).1;
        self.spilled.grow(SPILL_FILTER_BITS);
        let spilled: Vec<_> = self.active.extract_if(|_, (sequence, _)| *sequence <= cut).collect();
        for (id, (_, activity)) in spilled {
            self.bytes -= bytes_of(&id, &activity);
            self.spilled.insert(self.spill_bit(&id));
        }
    }
}
