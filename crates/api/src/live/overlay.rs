//! Keeps a served version up to date with a state.

use std::sync::{Arc, Once, RwLock};

use alsike_engine::model::Model;
use alsike_engine::popularity::Scale;
use alsike_engine::recommender::Recommender;
use alsike_engine::time::Millis;
use alsike_state::shown::sequence_before;
use alsike_state::{ItemChange, Mismatch, Position, State, StateLocation, now};
use alsike_store::models::Manifest;

use super::charts::{Charts, LiveVotes};
use super::items::Listed;
use super::people::People;
use super::served::{Memory, Served};
use super::spill::Spill;
use crate::error::Result;
use crate::storefront::{Storefront, TOKEN_SECONDS, draw};

/// Requests wait for at most this many events to be applied.
const EVENTS_PER_LOCK: usize = 2000;

/// The one writer of a [`Served`].
pub struct Overlay {
    served: Arc<Served>,
    /// How far items, deletions and merges have been read.
    position: Option<Position>,
    memory_limit: usize,
    /// Whether items are hidden on the word of a state that was refused.
    is_in_doubt: bool,
}

impl Overlay {
    /// With nothing over the model yet.
    pub(crate) fn new(model: Model, manifest: Manifest, state: &StateLocation, memory_limit: usize) -> Self {
        let recommender = Recommender::new(model);
        // Sorted now, so that no request has to.
        let most_popular = recommender.most_popular().first().copied();
        let scale = Arc::new(Scale::new(recommender.model(), most_popular, manifest.record.absorbed.files_read));
        let listed = Arc::new(Listed::of(&recommender, manifest.record.absorbed.files_read));
        let served = Served {
            recommender: listed.hide_unavailable(&recommender),
            manifest: Arc::new(manifest),
            similar_prepared: Arc::new(Once::new()),
            listed,
            storefront: Arc::default(),
            may_have_shown: false,
            memory: empty_memory(memory_limit, &scale),
            charts: Arc::new(Charts::new(scale)),
            spill: Arc::new(Spill::new(state.clone())),
        };
        Self { served: Arc::new(served), position: None, memory_limit, is_in_doubt: false }
    }

    /// Ends the connection that requests read users' events through. SQLite removes its log only with the last one.
    pub fn close(&self) {
        self.served.spill.close();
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
        let latest = state.position();
        if matches!(latest, Err(alsike_state::Error::Mismatch { mismatch: Mismatch::Earlier, .. })) {
            self.hide_doubtful_items(state)?;
        }
        let Some(latest) = latest? else { return Ok(()) };
        let is_replaced = |seen: &Position| seen.state_id != latest.state_id || seen.accepted != latest.accepted;
        if self.is_in_doubt || self.position.as_ref().is_some_and(is_replaced) {
            // What was read from the state that this one replaces no longer holds.
            let recommender = self.served.listed.hide_unavailable(&self.served.recommender.as_trained());
            let scale = &self.served.charts.scale;
            let served = Served {
                recommender,
                storefront: Arc::default(),
                memory: empty_memory(self.memory_limit, scale),
                charts: Arc::new(Charts::new(scale.clone())),
                ..Served::clone(&self.served)
            };
            let mut fresh = Self { served: Arc::new(served), position: None, is_in_doubt: false, ..*self };
            fresh.catch_up(state)?;
            *self = fresh;
            return Ok(());
        }
        let absorbed = self.served.manifest.record.absorbed.through(&latest);
        if self.position.as_ref() != Some(&latest) {
            self.apply_all_but_events(state, &latest, absorbed)?;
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

    fn lay_over(&mut self, changes: &[(String, ItemChange)]) {
        let recommender = self.served.listed.lay_over(&self.served.recommender, &self.served.manifest, changes);
        self.served = Arc::new(Served { recommender, ..Served::clone(&self.served) });
    }

    /// Until someone says whether memory or a restored state is right, an item that either hides stays out of lists.
    fn hide_doubtful_items(&mut self, state: &mut State) -> Result<()> {
        if self.is_in_doubt {
            return Ok(());
        }
        let mut changes = state.item_changes(0)?;
        changes.retain(|(_, change)| change.removed || change.available == Some(false));
        for (id, change) in &mut changes {
            let remembered = self.served.memory_mut().items.get(id).cloned().unwrap_or_default();
            *change = ItemChange { available: Some(false), ..remembered };
        }
        self.lay_over(&changes);
        self.served.memory_mut().items.extend(changes);
        self.is_in_doubt = true;
        Ok(())
    }

    /// A deletion goes before merges and events: those that it leaves stored are later than it.
    fn apply_all_but_events(&mut self, state: &mut State, latest: &Position, absorbed: i64) -> Result<()> {
        let after = self.position.as_ref().map_or(0, |seen| seen.sequence);
        let changes = state.item_changes(after)?;
        let deletions = state.deletions(after)?;
        let oldest_token = sequence_before(now() - 1000 * Millis::from(TOKEN_SECONDS));
        let merges = state.merges(latest, after.max(absorbed.min(oldest_token)))?;
        let has_new_documents = latest.documents != self.position.as_ref().map_or(0, |seen| seen.documents);
        let storefront = match has_new_documents {
            true => Arc::new(Storefront::new(&state.documents(latest)?)),
            false => self.served.storefront.clone(),
        };
        // With other experiments, what is kept of them is read anew.
        let kept_after = if has_new_documents { 0 } else { after };
        let kept = if storefront.running().next().is_some() { state.assignments(kept_after)? } else { Vec::new() };
        if !changes.is_empty() {
            self.lay_over(&changes);
        }
        let may_have_shown = latest.documents > 0 || latest.accepted > 0;
        if has_new_documents || may_have_shown != self.served.may_have_shown {
            self.served =
                Arc::new(Served { storefront: storefront.clone(), may_have_shown, ..Served::clone(&self.served) });
        }
        let model = self.served.recommender.model();
        let mut memory = self.served.memory_mut();
        if has_new_documents {
            memory.kept_variants.clear();
        }
        memory.items.extend(changes);
        for deletion in deletions {
            memory.logins.remove(&deletion.user);
            let stored = model.find_user(&deletion.user);
            memory.people.forget(model, &deletion.user, stored.filter(|_| deletion.sequence > absorbed));
            storefront.running().for_each(|running| _ = memory.kept_variants.remove(&draw(running.id, &deletion.user)));
        }
        merges.iter().filter(|merge| merge.sequence > absorbed).for_each(|merge| memory.people.merge(model, merge));
        memory.logins.extend(merges.into_iter().map(|merge| (merge.visitor, merge.user)));
        memory
            .kept_variants
            .extend(kept.into_iter().map(|(user, arm)| (draw(arm.experiment, &user), arm.variant as u8)));
        Ok(())
    }
}

fn empty_memory(limit: usize, scale: &Arc<Scale>) -> Arc<RwLock<Memory>> {
    let people = People::new(limit, LiveVotes::new(scale.clone()));
    Arc::new(RwLock::new(Memory {
        people,
        items: Default::default(),
        kept_variants: Default::default(),
        logins: Default::default(),
    }))
}
