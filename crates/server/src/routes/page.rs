//! A page of scenarios.

use alsike_api::live::Served;
use alsike_api::storefront::{PageReply, PageRequest};
use axum::extract::State;

use super::handler::{Reply, Shared};
use super::ranking::{self, Attempt, Ranking};
use super::search;
use crate::access::{Level, TokenUser};
use crate::app::App;
use crate::body::{Body, Share};
use crate::encoders::Input;
use crate::error::ApiError;

/// A browser's history is solved for each row, so it is kept to about what a visit has.
const MAX_TOKEN_HISTORY: usize = 500;

impl Ranking for PageRequest {
    fn may_embed(&self, app: &App) -> bool {
        app.writer.versions().may_embed(self)
    }

    fn reply(&self, app: &App, share: Share, inline_bytes: Option<usize>) -> Result<Attempt, ApiError> {
        let versions = app.writer.versions();
        let embed = |served: &Served, column: Option<&str>, text: &str| match inline_bytes {
            None => search::embed(app, served, column, Input::Text(text)),
            // The scenario has become a search since the request came.
            Some(_) => Err(ApiError::busy()),
        };
        let mut page = versions.page_with(self, &embed)?;
        let Some(bytes) = ranking::prepare(&versions.current, page.questions(), inline_bytes) else {
            return Ok(Attempt::TooLarge(share));
        };
        let mut shown = None;
        let attempt = ranking::attempt(share, bytes, || {
            let answer = page.answer()?;
            answer
                .rows
                .iter()
                .for_each(|row| app.metrics.count_list(&row.answer.list, row.answer.question.options.count));
            shown = Some(answer.shown());
            Ok(answer)
        })?;
        if shown.is_some_and(|shown| !app.recording.recorder.record(shown)) {
            app.metrics.lost_lists.inc_by(self.scenarios.len() as u64);
        }
        Ok(attempt)
    }
}

fn for_token(app: &App, mut request: PageRequest, user: String) -> Result<PageRequest, ApiError> {
    if request.user_id.as_ref().is_some_and(|id| app.served().user_id(&id.text()) != user) {
        return Err(ApiError::forbidden("user_id: a token is good for its own user alone"));
    }
    if request.history.as_ref().is_some_and(|history| history.len() > MAX_TOKEN_HISTORY) {
        return Err(ApiError::forbidden(format!(
            "history: with a token, it may have at most {MAX_TOKEN_HISTORY} entries"
        )));
    }
    if request.may_embed(app) {
        app.rates.admit_events(&user, request.scenarios.len())?;
    }
    request.user_id.get_or_insert(user.into());
    Ok(request)
}

/// Fill a page with the rows of several scenarios
///
/// No item comes twice. What is shown is recorded, for the reports of scenarios and experiments.
#[utoipa::path(post, path = "/page", tag = "Storefront", request_body = PageRequest, responses((status = 200, description = "The rows", body = PageReply)))]
pub(crate) async fn page(State(app): Shared, level: Level, TokenUser(user): TokenUser, body: Body) -> Reply {
    let worker = app.clone();
    let parse = move |body: &mut Body| match user {
        Some(user) => for_token(&worker, body.parse()?, user),
        None => body.parse(),
    };
    ranking::answer(app, level, body, parse).await
}
