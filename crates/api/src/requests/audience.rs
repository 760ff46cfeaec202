//! The users who are most likely to take an item next.

use std::borrow::Cow;
use std::sync::Arc;

use alsike_engine::ids::{Item, User, json_integer};
use alsike_engine::recommender::{ListOptions, Source};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::invalid::Invalid;
use super::limits::{Bounded, within_limit};
use super::options::{MAX_FIELDS, RequestOptions};
use super::reply::ItemId;
use super::scalars::{Count, Id};
use crate::live::Served;

const DEFAULT_USERS: usize = 100;
const MAX_USERS: usize = 100_000;
const MAX_ITEMS: usize = 100;
/// Beyond those who are asked for, as many again are scored in full, and at least this many.
const LEAST_SPARE_USERS: usize = 5000;

#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
pub struct AudienceRequest {
    /// With several, a user counts by the one that suits them best. They need not be in stock.
    #[schema(min_items = 1, max_items = 100)]
    #[serde(deserialize_with = "Bounded::<_, MAX_ITEMS>::required")]
    pub item_ids: Vec<Id>,
    #[schema(value_type = Option<u32>, default = 100, minimum = 1, maximum = 100000)]
    pub num_users: Option<Count>,
    /// Keeps the users whose own lists hide the item, as after buying it. Those who dislike it stay out.
    pub include_seen: Option<bool>,
    /// Ranks only those users.
    pub only_seen: Option<bool>,
    /// The event types that hide an item, as for a list.
    #[schema(max_items = 1000)]
    #[serde(default, deserialize_with = "Bounded::<_, MAX_FIELDS>::optional")]
    pub hide_after: Option<Vec<String>>,
}

#[derive(Serialize, ToSchema)]
pub struct Audience<'a> {
    /// By falling score.
    pub users: Vec<Prospect>,
    pub model_version: &'a str,
    /// The ids that the model does not know, and ignored.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<Id>, required = false)]
    pub unknown_items: Vec<&'a Id>,
}

#[derive(Serialize, ToSchema)]
pub struct Prospect {
    #[schema(value_type = Id)]
    pub user_id: ItemId<'static>,
    /// That of the item in the user's own list.
    pub score: f32,
}

impl Audience<'_> {
    /// The id and score of each user, in order.
    pub fn ranked(&self) -> Vec<(String, f32)> {
        self.users.iter().map(|user| (user.user_id.to_string(), user.score)).collect()
    }
}

/// By falling score, and among equals in the order of the model's users.
fn keep_best(users: &mut Vec<(f32, usize)>, count: usize) {
    let order = |a: &(f32, usize), b: &(f32, usize)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
    if users.len() > count {
        users.select_nth_unstable_by(count, order);
        users.truncate(count);
    }
    users.sort_unstable_by(order);
}

impl Served {
    /// Finds the likeliest users by their taste, and then ranks those by the item's full score in their lists.
    pub fn audience<'a>(&'a self, request: &'a AudienceRequest) -> Result<Audience<'a>, Invalid> {
        let count = request.num_users.map_or(DEFAULT_USERS, |count| count.0);
        if !(1..=MAX_USERS).contains(&count) {
            return Err(Invalid::at("num_users", format!("must be between 1 and {MAX_USERS}")));
        }
        let ids = within_limit("item_ids", &request.item_ids, MAX_ITEMS)?;
        let items: Vec<Item> = ids.iter().filter_map(|id| id.item_of(self)).collect();
        if items.is_empty() {
            return Err(Invalid::at("item_ids", "needs at least one item that the model knows"));
        }
        let AudienceRequest { include_seen, only_seen, hide_after, .. } = request.clone();
        let options =
            RequestOptions { include_seen, only_seen, hide_after, ..RequestOptions::default() }.resolve(self)?;
        let options = ListOptions { count: 1, candidates: Some(items.iter().copied().collect()), ..options };

        let model = self.recommender.model();
        let recommender = self.recommender.with_items(model.catalog.clone(), Arc::default());
        let (changed, new_users) = self.changed_users();
        let stored = model.users.len();
        let id = |user: usize| {
            if user < stored { model.users.get(user as u32) } else { new_users.get((user - stored) as u32) }
        };
        let taste = |user: usize| {
            let profile = match user < stored && !changed.contains(user) {
                true => recommender.profile(Some(User(user as u32)), Vec::new()),
                false => self.profile(id(user)),
            };
            Some((recommender.taste_for(&profile, &items, &options)?, user))
        };
        let mut users: Vec<_> = (0..stored + new_users.len()).into_par_iter().filter_map(taste).collect();
        keep_best(&mut users, count + count.max(LEAST_SPARE_USERS));

        let score = |(_, user): (f32, usize)| {
            let list = recommender.recommend(&self.profile(id(user)), &options).ok()?;
            Some((list.items.first().filter(|_| list.source != Source::Popular)?.score, user))
        };
        let mut users: Vec<_> = users.into_par_iter().filter_map(score).collect();
        keep_best(&mut users, count);

        let are_numbers = model.users.are_numbers() && users.iter().all(|&(_, user)| json_integer(id(user)).is_some());
        let prospect = |(score, user): (f32, usize)| {
            let number = json_integer(id(user)).filter(|_| are_numbers);
            Prospect {
                user_id: number.map_or_else(|| ItemId::Text(Cow::Owned(id(user).into())), ItemId::Number),
                score,
            }
        };
        Ok(Audience {
            users: users.into_iter().map(prospect).collect(),
            model_version: &self.manifest.version,
            unknown_items: ids.iter().filter(|id| id.item_of(self).is_none()).collect(),
        })
    }
}
