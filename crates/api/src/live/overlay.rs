//! One model version with the live state laid over it.

use std::sync::{Arc, Once, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use alsike_engine::histories::Pair;
use alsike_engine::ids::{Ids, User};
use alsike_engine::recommender::{Profile, Recommender};
use foldhash::HashMap;

use super::absorb::reaches;
use super::items::Listed;
use super::people::People;
use super::{EncoderInput, ItemChange, ItemEdit, ItemView, LiveEvent, Person, Position, State};
use crate::error::Result;
use alsike_store::models::{Manifest, ModelDirectory};

/// Requests wait for at most this many events to be applied.
const EVENTS_PER_LOCK: usize = 2000;

#[derive(Default)]
struct Memory {
    people: People,
    items: HashMap<String, ItemChange>,
}

/// What a request reads. Its model and its items never change; a later change makes a new one.
#[derive(Clone)]
pub struct Served {
    pub recommender: Recommender,
    pub manifest: Arc<Manifest>,
    /// For a server to prepare similar items once, when they are first asked for.
    pub similar_prepared: Arc<Once>,
    listed: Arc<Listed>,
    memory: Arc<RwLock<Memory>>,
}

impl Served {
    fn memory(&self) -> RwLockReadGuard<'_, Memory> {
        self.memory.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn memory_mut(&self) -> RwLockWriteGuard<'_, Memory> {
        self.memory.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// A user's id as the model spells it.
    pub fn user_id<'a>(&self, id: &'a str) -> &'a str {
        self.recommender.model().users.spelling(id)
    }

    pub fn person(&self, id: &str) -> Person {
        self.memory().people.person(self.recommender.model(), self.user_id(id))
    }

    pub fn profile(&self, id: &str) -> Profile<'_> {
        let person = self.person(id);
        self.recommender.profile(person.stored, person.live)
    }

    /// A user's live pairs with items that the model does not know, by item id.
    pub fn pairs_of_new_items(&self, id: &str) -> Vec<(Box<str>, Pair)> {
        self.memory().people.pairs_of_new_items(self.recommender.model(), self.user_id(id))
    }

    pub fn is_forgotten(&self, user: User) -> bool {
        self.memory().people.is_forgotten(user)
    }

    /// Every user of the model who is not forgotten, and then those known from live events alone.
    pub fn users(&self) -> Ids {
        let (memory, stored) = (self.memory(), &self.recommender.model().users);
        let kept = stored.iter().zip(0..).filter(|&(_, row)| !memory.people.is_forgotten(User(row))).map(|(id, _)| id);
        kept.chain(Ids::sorted(memory.people.active_ids()).0.iter()).collect()
    }

    pub fn item(&self, id: &str) -> Option<ItemView> {
        self.listed.view(&self.recommender, id, self.memory().items.get(id))
    }

    /// What the encoder of `space` would read once `edit` is made. `names` are the fields that it reads.
    pub fn encoder_input(&self, id: &str, edit: &ItemEdit, space: &str, names: &[String]) -> EncoderInput {
        let mut change = self.memory().items.get(id).cloned().unwrap_or_default();
        change.apply(edit.clone());
        self.listed.encoder_input(&self.manifest, (id, &change), space, names)
    }

    /// The items that have live changes.
    pub fn changed_items(&self) -> Vec<String> {
        self.memory().items.keys().cloned().collect()
    }

    /// About how much memory the live events take.
    pub fn live_bytes(&self) -> usize {
        self.memory().people.bytes()
    }
}

/// Keeps a [`Served`] up to date with a state.
pub struct Overlay {
    served: Arc<Served>,
    /// How far items and deletions have been read.
    position: Option<Position>,
    /// How far events have.
    events_through: i64,
}

impl Overlay {
    /// Loads a version, with nothing over it yet.
    pub fn load(models: &ModelDirectory, version: &str) -> Result<Self> {
        let (model, manifest) = models.load(version)?;
        let recommender = Recommender::new(model);
        // Sorted now, so that no request has to.
        recommender.most_popular();
        Ok(Self::bare(&recommender, Arc::new(manifest), Arc::new(Listed::of(&recommender))))
    }

    fn bare(recommender: &Recommender, manifest: Arc<Manifest>, listed: Arc<Listed>) -> Self {
        let served = Served {
            recommender: listed.hide_unavailable(recommender),
            manifest,
            similar_prepared: Arc::new(Once::new()),
            listed,
            memory: Arc::default(),
        };
        Self { served: Arc::new(served), position: None, events_through: 0 }
    }

    pub fn served(&self) -> &Arc<Served> {
        &self.served
    }

    /// Applies all that was written since the last call. After a failure, the next call goes on from there.
    pub fn catch_up(&mut self, state: &mut State) -> Result<()> {
        let Some(latest) = state.position()? else { return Ok(()) };
        if self
            .position
            .as_ref()
            .is_some_and(|seen| seen.state_id != latest.state_id || seen.sequence > latest.sequence)
        {
            // The state was replaced or restored, so what was read from it no longer holds.
            let Served { recommender, manifest, listed, .. } = &*self.served;
            let mut fresh = Self::bare(&recommender.as_trained(), manifest.clone(), listed.clone());
            fresh.catch_up(state)?;
            *self = fresh;
            return Ok(());
        }
        let absorbed =
            self.served.manifest.record.absorbed.position.as_ref().filter(|it| it.state_id == latest.state_id);
        let absorbed = absorbed.map(|position| position.sequence);
        if self.position.as_ref() != Some(&latest) {
            self.apply_marks(state, &latest, absorbed.unwrap_or(0))?;
        }
        let from = self.events_through.max(absorbed.unwrap_or(0));
        if from < latest.sequence {
            let (served, through) = (&self.served, &mut self.events_through);
            state.events(from..latest.sequence, |page| {
                for events in page.chunks(EVENTS_PER_LOCK) {
                    let mut memory = served.memory_mut();
                    for (sequence, event) in events {
                        if absorbed.is_some() || !was_in_files(served, event) {
                            memory.people.add(served.recommender.model(), *sequence, event);
                        }
                        *through = *sequence;
                    }
                }
                Ok(())
            })?;
            self.events_through = latest.sequence;
        }
        Ok(())
    }

    /// Items and deletions. A deletion goes before events: those that it leaves stored are later than it.
    fn apply_marks(&mut self, state: &mut State, latest: &Position, absorbed: i64) -> Result<()> {
        let after = self.position.as_ref().map_or(0, |seen| seen.sequence);
        let (changes, forgotten) = (state.item_changes(after)?, state.forgotten(after)?);
        if !changes.is_empty() {
            let recommender = self.served.listed.lay_over(&self.served.recommender, &self.served.manifest, &changes);
            self.served = Arc::new(Served { recommender, ..Served::clone(&self.served) });
        }
        let mut memory = self.served.memory_mut();
        memory.items.extend(changes);
        for mark in forgotten {
            let stored = self.served.recommender.model().find_user(&mark.user).filter(|_| mark.sequence > absorbed);
            memory.people.forget(&mark.user, stored);
        }
        self.position = Some(latest.clone());
        Ok(())
    }
}

/// For a version that was trained without this state: whether training would have taken the event for a copy.
fn was_in_files(served: &Served, event: &LiveEvent) -> bool {
    let (model, manifest) = (served.recommender.model(), &served.manifest);
    let is_held = || {
        let (user, item) = model.find_user(&event.user).zip(model.find_item(&event.item))?;
        model.histories.totals.pattern.row(user.row()).binary_search(&item.0).ok()
    };
    is_held().is_some()
        && event.received < manifest.record.absorbed.files_read
        && reaches(manifest.record.absorbed.files_reach, event.time)
}
