//! Users and their histories.

use std::cmp::Reverse;

use alsike_api::requests::{Id, ItemId, storable_id};
use alsike_engine::ids::User;
use alsike_tables::time::{self, UNDATED};
use axum::extract::State;
use serde::Serialize;
use utoipa::ToSchema;

use super::handler::{PathId, Reply, Shared, json};
use crate::error::ApiError;

const SAMPLE: usize = 50;
/// The memory that an entry of a history takes before it is written.
const ENTRY_BYTES: usize = 192;

#[derive(Serialize, ToSchema)]
struct UserSample<'a> {
    user_ids: Vec<&'a str>,
}

#[derive(Serialize, ToSchema)]
struct UserHistory<'a> {
    user_id: &'a str,
    /// One entry for each item, the latest first. Sent as `history`, it gives the user's own list.
    history: Vec<PastItem<'a>>,
}

#[derive(Serialize, ToSchema)]
struct PastItem<'a> {
    #[schema(value_type = Id)]
    item_id: ItemId<'a>,
    /// The sum of the values, each times its event weight; or the latest rating.
    value: f32,
    /// Of the last event.
    #[serde(skip_serializing_if = "Option::is_none")]
    timestamp: Option<String>,
}

/// List a few users to try
#[utoipa::path(get, path = "/users", tag = "Live", responses((status = 200, description = "Up to 50 ids", body = UserSample)))]
pub(crate) async fn sample_users(State(app): Shared) -> Reply {
    let served = app.served();
    let users = &served.recommender.model().users;
    let rows = (0..users.len() as u32).step_by(users.len().div_ceil(SAMPLE).max(1));
    app.memory.share().into_json_reply(&UserSample {
        user_ids: rows.filter(|&row| !served.is_forgotten(User(row))).map(|row| users.get(row)).collect(),
    })
}

/// Read a user's history
#[utoipa::path(get, path = "/users/{id}", tag = "Live", params(("id" = String, Path)), responses((status = 200, description = "The history", body = UserHistory)))]
pub(crate) async fn get_user(State(app): Shared, PathId(id): PathId) -> Reply {
    let worker = app.clone();
    let work = move |_: &dyn Fn() -> bool| {
        let served = worker.served();
        let profile = served.profile(&id);
        let new_items = served.pairs_of_new_items(&id);
        let mut share = worker.memory.share();
        share.grow((profile.items().len() + new_items.len()) * ENTRY_BYTES)?;
        let known = profile.pairs().map(|pair| (ItemId::of(&served, pair.item), pair));
        let mut pairs: Vec<_> =
            known.chain(new_items.iter().map(|(item, pair)| (ItemId::shown(&served, item), *pair))).collect();
        if pairs.is_empty() {
            return Err(ApiError::not_found("there is no such user"));
        }
        pairs.sort_by_key(|(_, pair)| Reverse(pair.last_time));
        let history = pairs.into_iter().map(|(item_id, pair)| PastItem {
            item_id,
            value: pair.total,
            timestamp: (pair.last_time != UNDATED).then(|| time::format(pair.last_time)),
        });
        share.into_json_reply(&UserHistory { user_id: &id, history: history.collect() })
    };
    app.pool.run(work).await
}

#[derive(Serialize, ToSchema)]
struct DeletedUser<'a> {
    user_id: &'a str,
    deleted: bool,
}

/// Forget a user
///
/// Their events so far are dropped from every version's lists and from every later training, whatever the files hold.
#[utoipa::path(delete, path = "/users/{id}", tag = "Live", params(("id" = String, Path)), responses((status = 200, description = "They are forgotten", body = DeletedUser)))]
pub(crate) async fn delete_user(State(app): Shared, PathId(id): PathId) -> Reply {
    let user = storable_id("id", app.served().user_id(&id))?;
    app.writer.change(move |state| state.forget(&user)).await?;
    Ok(json(&DeletedUser { user_id: &id, deleted: true }))
}
