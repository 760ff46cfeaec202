//! Users and their histories.

use alsike_engine::time::{self, UNDATED};
use axum::extract::State;
use axum::response::Response;
use serde::Serialize;
use utoipa::ToSchema;

use super::{PathId, Reply, Shared, json};
use crate::error::ApiError;
use crate::wire::{Id, ItemId};

const SAMPLE: usize = 50;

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
#[utoipa::path(get, path = "/users", tag = "Users", responses((status = 200, description = "Up to 50 ids", body = UserSample)))]
pub(crate) async fn sample_users(State(app): Shared) -> Response {
    let served = app.served();
    let users = &served.recommender.model().users;
    let rows = (0..users.len() as u32).step_by(users.len().div_ceil(SAMPLE).max(1));
    json(&UserSample { user_ids: rows.map(|row| users.get(row)).collect() })
}

/// Read a user's history
#[utoipa::path(get, path = "/users/{id}", tag = "Users", params(("id" = String, Path)), responses((status = 200, description = "The history", body = UserHistory)))]
pub(crate) async fn get_user(State(app): Shared, PathId(id): PathId) -> Reply {
    let served = app.served();
    let work = move |_: &dyn Fn() -> bool| {
        let user =
            served.recommender.model().find_user(&id).ok_or_else(|| ApiError::not_found("there is no such user"))?;
        let mut pairs: Vec<_> = served.recommender.profile(Some(user), Vec::new()).pairs().collect();
        pairs.sort_by_key(|pair| !pair.last_time);
        let history = pairs.iter().map(|pair| PastItem {
            item_id: served.item_id(pair.item),
            value: pair.total,
            timestamp: (pair.last_time != UNDATED).then(|| time::format(pair.last_time)),
        });
        Ok(json(&UserHistory { user_id: &id, history: history.collect() }))
    };
    app.pool.run(work).await
}
