//! A scenario's row, before the scenario is saved.

use alsike_api::live::Served;
use alsike_api::requests::ListReply;
use alsike_api::storefront::PreviewRequest;
use axum::extract::State;
use axum::http::StatusCode;

use super::handler::{Reply, Shared};
use super::search;
use crate::body::Body;
use crate::encoders::Input;
use crate::error::ApiError;

/// A scenario is parsed into a tree, which takes many times its text.
const MAX_BODY_BYTES: usize = 256 << 10;
const TREE_BYTES_PER_BYTE: usize = 256;

/// Preview a scenario
///
/// Gives the row that `/page` would. Nothing is saved, and nothing counts in any report.
#[utoipa::path(post, path = "/preview", tag = "Storefront", request_body = PreviewRequest, responses((status = 200, description = "The list", body = ListReply)))]
pub(crate) async fn preview(State(app): Shared, mut body: Body) -> Reply {
    if body.len() > MAX_BODY_BYTES {
        return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "a preview may take at most 256 KiB"));
    }
    body.share.grow(TREE_BYTES_PER_BYTE * body.len())?;
    // It may wait for an encoder, so it stays off the pool that ranks lists.
    app.chore(move |app| {
        let preview = body.parse::<PreviewRequest>()?.checked()?;
        let versions = app.writer.versions();
        let embed =
            |served: &Served, column: Option<&str>, text: &str| search::embed(app, served, column, Input::Text(text));
        let question = preview.question(&versions, &embed)?;
        body.share.grow(question.memory_bytes())?;
        body.share.into_json_reply(&question.answer()?)
    })
    .await
}
