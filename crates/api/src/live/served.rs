//! One model version with the live state laid over it.

use std::sync::{Arc, Once, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use alsike_engine::histories::Pair;
use alsike_engine::ids::{Ids, User};
use alsike_engine::recommender::{ItemBits, Profile, Recommender};
use alsike_state::{ItemChange, ItemEdit, LiveEvent};
use alsike_store::models::Manifest;
use foldhash::HashMap;

use super::activity::{Activity, is_in_files};
use super::charts::Charts;
use super::items::{EncoderInput, ItemView, Listed};
use super::people::{People, Person};
use super::spill::Spill;
use crate::storefront::Storefront;

pub(super) struct Memory {
    pub people: People,
    pub items: HashMap<String, ItemChange>,
    /// The variants that users have kept through a login, by the [draw](crate::storefront::draw) that they replace.
    pub kept_variants: HashMap<u64, u8>,
    /// The user whom each visitor has become, since training or within the life of a token.
    pub logins: HashMap<String, String>,
}

/// What a request reads. Its model and its items never change; a later change makes a new one.
#[derive(Clone)]
pub struct Served {
    pub recommender: Recommender,
    pub manifest: Arc<Manifest>,
    /// For a server to prepare similar items once, when they are first asked for.
    pub similar_prepared: Arc<Once>,
    /// The saved scenarios and experiments.
    pub storefront: Arc<Storefront>,
    /// Whether pages may have been recorded, under this storefront or one that a restore has replaced.
    pub may_have_shown: bool,
    pub(super) charts: Arc<Charts>,
    pub(super) listed: Arc<Listed>,
    pub(super) memory: Arc<RwLock<Memory>>,
    pub(super) spill: Arc<Spill>,
}

impl Served {
    pub(super) fn memory(&self) -> RwLockReadGuard<'_, Memory> {
        self.memory.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn memory_mut(&self) -> RwLockWriteGuard<'_, Memory> {
        self.memory.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// A user's id as the model spells it.
    pub fn user_id<'a>(&self, id: &'a str) -> &'a str {
        self.recommender.model().users.spelling(id)
    }

    /// Hands over a user's live events, from memory or else from the state.
    fn with_activity<T>(&self, id: &str, read: impl FnOnce(&Activity) -> T) -> T {
        let memory = self.memory();
        match memory.people.activity(id) {
            Some(activity) => read(activity),
            None if memory.people.may_be_spilled(id) => {
                let range = memory.people.range.clone();
                drop(memory);
                let mut activity = Activity::default();
                let events = self.spill.events_of(id, range).unwrap_or_default();
                for (sequence, event) in &events {
                    activity.add(self.recommender.model(), &self.manifest, *sequence, event);
                }
                read(&activity)
            }
            None => read(&Activity::default()),
        }
    }

    /// The model's rows of the visitors who have become this user since it was trained.
    pub(crate) fn merged_into(&self, id: &str) -> Vec<User> {
        self.memory().people.merged_into(id).to_vec()
    }

    /// A user's events since training, in the order of their arrival. `None` if the state cannot be read.
    pub(crate) fn live_events(&self, id: &str) -> Option<Vec<(i64, LiveEvent)>> {
        let memory = self.memory();
        if memory.people.activity(id).is_none() && !memory.people.may_be_spilled(id) {
            return Some(Vec::new());
        }
        let range = memory.people.range.clone();
        drop(memory);
        let mut events = self.spill.events_of(id, range)?;
        events.retain(|(_, event)| !is_in_files(self.recommender.model(), event));
        Some(events)
    }

    pub fn person(&self, id: &str) -> Person {
        let model = self.recommender.model();
        let id = self.user_id(id);
        let mut live = self.with_activity(id, |activity| activity.pairs(model));
        live.splice(..0, self.merged_into(id).into_iter().flat_map(|visitor| model.histories.of(visitor)));
        live.sort_by_key(|pair| pair.last_time);
        Person { stored: model.find_user(id).filter(|&user| !self.is_forgotten(user)), live }
    }

    /// A user's stored history and live events together.
    pub fn profile(&self, id: &str) -> Profile<'_> {
        let person = self.person(id);
        self.recommender.profile(person.stored, person.live)
    }

    /// The state's number for a user's last live event with each item.
    pub(crate) fn sequences(&self, id: &str) -> std::collections::HashMap<Box<str>, i64> {
        self.with_activity(self.user_id(id), |activity| activity.sequences(self.recommender.model()))
    }

    /// A user's live pairs with items that the model does not know, by item id.
    pub fn pairs_of_new_items(&self, id: &str) -> Vec<(Box<str>, Pair)> {
        self.with_activity(self.user_id(id), |activity| activity.pairs_of_new_items(self.recommender.model()))
    }

    pub fn is_forgotten(&self, user: User) -> bool {
        self.memory().people.is_forgotten(user)
    }

    /// Every user of the model who is not forgotten, and then those known from live events alone.
    pub fn users(&self) -> Ids {
        let memory = self.memory();
        let stored = &self.recommender.model().users;
        let kept = stored.iter().zip(0..).filter(|&(_, row)| !memory.people.is_forgotten(User(row))).map(|(id, _)| id);
        kept.chain(Ids::sorted(memory.people.active_ids()).0.iter()).collect()
    }

    /// The rows of the users whose histories have changed since training, and the users who have no row.
    pub(crate) fn changed_users(&self) -> (ItemBits, Ids) {
        let model = self.recommender.model();
        let memory = self.memory();
        let mut changed = ItemBits::with_capacity(model.users.len());
        let active = memory.people.active_ids().filter_map(|id| model.find_user(id));
        changed.extend(active.chain(memory.people.forgotten()).map(User::row));
        (changed, Ids::sorted(memory.people.active_ids().filter(|id| model.find_user(id).is_none())).0)
    }

    /// The user whom a visitor has lately become.
    pub fn logged_in_as(&self, visitor: &str) -> Option<String> {
        let logins = &self.memory().logins;
        std::iter::successors(logins.get(visitor), |&user| logins.get(user)).take(logins.len()).last().cloned()
    }

    /// Whether a visitor has ever logged in, and so has become another user. It reads the state.
    pub fn has_logged_in(&self, visitor: &str) -> crate::Result<bool> {
        Ok(self.spill.is_merged(visitor)?)
    }

    pub(crate) fn kept_variant(&self, draw: u64) -> Option<usize> {
        self.memory().kept_variants.get(&draw).map(|&variant| variant.into())
    }

    /// The id as the catalogue spells it, if the item is listed or was put, and has not been removed.
    pub fn known_item<'a>(&self, id: &'a str) -> Option<&'a str> {
        let id = self.recommender.model().items.spelling(id);
        let is_known = self.memory().items.get(id).map_or_else(|| self.listed.row(id).is_some(), |it| !it.removed);
        is_known.then_some(id)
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
