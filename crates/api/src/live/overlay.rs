//! Keeps a served version up to date with a state.

use std::sync::{Arc, Once, RwLock};

use alsike_engine::model::Model;
use alsike_engine::recommender::Recommender;
use alsike_state::{Position, State, StateLocation};
use alsike_store::models::Manifest;

use super::items::Listed;
use super::people::People;
use super::served::{Memory, Served};
use super::spill::Spill;
use crate::error::Result;

/// Requests wait for at most this many events to be applied.
const EVENTS_PER_LOCK: usize = 2000;

/// The one writer of a [`Served`].
pub struct Overlay {
    served: Arc<Served>,
    /// How far items and deletions have been read.
    position: Option<Position>,
    memory_limit: usize,
}

impl Overlay {
    /// With nothing over the model yet.
    pub(crate) fn new(model: Model, manifest: Manifest, state: &StateLocation, memory_limit: usize) -> Self {
        let recommender = Recommender::new(model);
        // Sorted now, so that no request has to.
        recommender.most_popular();
        let listed = Arc::new(Listed::of(&recommender, manifest.record.absorbed.files_read));
        let served = Served {
            recommender: listed.hide_unavailable(&recommender),
            manifest: Arc::new(manifest),
            similar_prepared: Arc::new(Once::new()),
            listed,
            memory: empty_memory(memory_limit),
            spill: Arc::new(Spill::new(state.clone())),
        };
        Self { served: Arc::new(served), position: None, memory_limit }
    }

    /// What requests read. It is replaced when an item changes.
    pub fn served(&self) -> &Arc<Served> {
        &self.served
    }

    /// How far the state has been read, if there is one.
    pub fn position(&self) -> Option<&Position> {
        self.position.as_ref()
    }

    /// Applies all that was written since the last call. After a failure, the next call goes on from there.
    pub fn catch_up(&mut self, state: &mut State) -> Result<()> {
        let Some(latest) = state.position()? else { return Ok(()) };
        if self
            .position
            .as_ref()
            .is_some_and(|seen| (&seen.state_id, seen.accepted) != (&latest.state_id, latest.accepted))
        {
            // Another state was accepted, so what was read from the old one no longer holds.
            let recommender = self.served.listed.hide_unavailable(&self.served.recommender.as_trained());
            let served = Served { recommender, memory: empty_memory(self.memory_limit), ..Served::clone(&self.served) };
            let mut fresh = Self { served: Arc::new(served), position: None, ..*self };
            fresh.catch_up(state)?;
            *self = fresh;
            return Ok(());
        }
        let absorbed = self.served.manifest.record.absorbed.through(&latest);
        if self.position.as_ref() != Some(&latest) {
            self.apply_items_and_deletions(state, absorbed)?;
            self.position = Some(latest.clone());
        }
        let mut unread = self.served.memory_mut().people.start_at(absorbed)..latest.sequence;
        while let Some(page) = state.next_events(&mut unread)? {
            for events in page.chunks(EVENTS_PER_LOCK) {
                self.served.memory_mut().people.add(self.served.recommender.model(), &self.served.manifest, events);
            }
            self.served.memory_mut().people.range.end = unread.start;
        }
        Ok(())
    }

    /// A deletion goes before events: those that it leaves stored are later than it.
    fn apply_items_and_deletions(&mut self, state: &mut State, absorbed: i64) -> Result<()> {
        let after = self.position.as_ref().map_or(0, |seen| seen.sequence);
        let changes = state.item_changes(after)?;
        let deletions = state.deletions(after)?;
        if !changes.is_empty() {
            let recommender = self.served.listed.lay_over(&self.served.recommender, &self.served.manifest, &changes);
            self.served = Arc::new(Served { recommender, ..Served::clone(&self.served) });
        }
        let mut memory = self.served.memory_mut();
        memory.items.extend(changes);
        for deletion in deletions {
            let stored = self.served.recommender.model().find_user(&deletion.user);
            memory.people.forget(&deletion.user, stored.filter(|_| deletion.sequence > absorbed));
        }
        Ok(())
    }
}

fn empty_memory(limit: usize) -> Arc<RwLock<Memory>> {
    Arc::new(RwLock::new(Memory { people: People::new(limit), items: Default::default() }))
}
