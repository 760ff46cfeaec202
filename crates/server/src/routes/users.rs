//! Users and their histories.

use alsike_api::requests::{MergeRequest, UserHistory, storable_id};
use alsike_engine::ids::User;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;

use super::handler::{PathId, Reply, Shared, json};
use crate::body::Body;
use crate::error::ApiError;

const SAMPLE: usize = 50;
/// The memory that an entry of a history takes before it is written.
const ENTRY_BYTES: usize = 192;

#[derive(Serialize, ToSchema)]
struct UserSample<'a> {
    user_ids: Vec<&'a str>,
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
        let mut share = worker.memory.share();
        share.grow(served.history_length(&id) * ENTRY_BYTES)?;
        share.into_json_reply(&served.user_history(&id).ok_or_else(|| ApiError::not_found("there is no such user"))?)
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
/// So are those of the visitors who were merged into them.
#[utoipa::path(delete, path = "/users/{id}", tag = "Live", params(("id" = String, Path)), responses((status = 200, description = "They are forgotten", body = DeletedUser)))]
pub(crate) async fn delete_user(State(app): Shared, PathId(id): PathId) -> Reply {
    let user = storable_id("id", app.served().user_id(&id))?;
    app.writer.change(move |state| state.forget(&user)).await?;
    if app.served().may_have_shown {
        let worker = app.clone();
        // If there is no thread to spare, the follower does it within a second.
        app.chores.run(move || worker.recording.follow_people()).await.ok();
    }
    Ok(json(&DeletedUser { user_id: &id, deleted: true }))
}

#[derive(Serialize, ToSchema)]
struct MergedUser<'a> {
    user_id: &'a str,
    merged: bool,
}

/// Merge a visitor into a user, at login
///
/// The visitor's events become this user's for good: those so far, those still to come, and those in later files.
#[utoipa::path(post, path = "/users/{id}/merge", tag = "Live", params(("id" = String, Path)), request_body = MergeRequest, responses((status = 200, description = "They are merged", body = MergedUser), (status = 409, description = "The visitor was merged into another user", body = ApiError)))]
pub(crate) async fn merge_user(State(app): Shared, PathId(id): PathId, mut body: Body) -> Reply {
    let (visitor, user) = body.parse::<MergeRequest>()?.checked(&app.served(), &id)?;
    let ids = (visitor.clone(), user.clone());
    let arms = match app.served().storefront.running().next().is_some() {
        true => {
            app.chore(move |app| Ok(app.recording.recorder.arms_after_login(&app.served(), &ids.0, &ids.1))).await?
        }
        false => Vec::new(),
    };
    if !app.writer.decide(move |state| state.merge_into_arms(&visitor, &user, &arms)).await? {
        let detail = "from: this visitor was merged into another user; draw a new visitor id at each logout";
        return Err(ApiError::new(StatusCode::CONFLICT, detail));
    }
    Ok(json(&MergedUser { user_id: &id, merged: true }))
}
