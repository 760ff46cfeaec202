//! The routes that return lists.

use alsike_api::requests::{
    self, Answer, Audience, AudienceRequest, BatchReply, BatchRequest, Invalid, ListReply, ListRequest, PopularRequest,
    PredictRequest, Question, SimilarRequest,
};
use axum::extract::State;

use super::handler::{Reply, Shared};
use super::ranking::{self, Attempt, Ranking};
use crate::access::Level;
use crate::app::App;
use crate::body::{Body, Buffer, Share, parser_bytes};
use crate::error::ApiError;

const AUDIENCE_BYTES_PER_USER: usize = 32;

type AnyList = Box<dyn ListRequest + Send + Sync>;

impl Ranking for AnyList {
    fn reply(&self, app: &App, share: Share, inline_bytes: Option<usize>) -> Result<Attempt, ApiError> {
        let served = app.served();
        let mut question = self.question(&served)?;
        let Some(bytes) = ranking::prepare(&served, [&mut question], inline_bytes) else {
            return Ok(Attempt::TooLarge(share));
        };
        ranking::attempt(share, bytes, || counted_answer(app, question))
    }
}

fn counted_answer<'a>(app: &App, question: Question<'a>) -> Result<Answer<'a>, Invalid> {
    let answer = question.answer()?;
    app.metrics.count_list(&answer.list, answer.question.options.count);
    Ok(answer)
}

/// Ranks a list and writes its reply, both within the request's share of memory.
pub(super) fn reply(app: &App, question: Question, mut share: Share) -> Reply {
    share.grow(question.memory_bytes())?;
    share.into_json_reply(&counted_answer(app, question)?)
}

/// Recommend items to a user or a visitor
#[utoipa::path(post, path = "/predict", tag = "Lists", request_body = PredictRequest, responses((status = 200, description = "The list", body = ListReply)))]
pub(crate) async fn predict(State(app): Shared, level: Level, body: Body) -> Reply {
    let parse = move |body: &mut Body| {
        let request: PredictRequest = body.parse()?;
        level.admit_list(&request)?;
        Ok(Box::new(request) as AnyList)
    };
    ranking::answer(app, level, body, parse).await
}

/// Find items like an item or a cart
#[utoipa::path(post, path = "/similar", tag = "Lists", request_body = SimilarRequest, responses((status = 200, description = "The list", body = ListReply)))]
pub(crate) async fn similar(State(app): Shared, level: Level, body: Body) -> Reply {
    ranking::answer(app, level, body, |body| Ok(Box::new(body.parse::<SimilarRequest>()?) as AnyList)).await
}

/// List what is popular, or trending
///
/// Live events count at once, and each user counts once for an item.
#[utoipa::path(post, path = "/popular", tag = "Lists", request_body = PopularRequest, responses((status = 200, description = "The list", body = ListReply)))]
pub(crate) async fn popular(State(app): Shared, level: Level, body: Body) -> Reply {
    ranking::answer(app, level, body, |body| Ok(Box::new(body.parse::<PopularRequest>()?) as AnyList)).await
}

/// List the users most likely to take an item next
#[utoipa::path(post, path = "/audience", tag = "Lists", request_body = AudienceRequest, responses((status = 200, description = "The users", body = Audience)))]
pub(crate) async fn audience(State(app): Shared, mut body: Body) -> Reply {
    app.chore(move |app| {
        let request: AudienceRequest = body.parse()?;
        let served = app.served();
        body.share.grow(served.manifest.users * AUDIENCE_BYTES_PER_USER)?;
        body.share.into_json_reply(&served.audience(&request)?)
    })
    .await
}

/// Answer several requests from one version of the model
///
/// If any request is invalid, the whole batch is refused.
#[utoipa::path(post, path = "/predict/batch", tag = "Lists", request_body = BatchRequest, responses((status = 200, description = "The lists", body = BatchReply)))]
pub(crate) async fn predict_batch(State(app): Shared, level: Level, body: Body) -> Reply {
    let worker = app.clone();
    app.pool.run(move |is_abandoned| batch_reply(&worker, level, body, is_abandoned)).await
}

/// Writes a [`BatchReply`] list by list, so that only its text is ever whole in memory.
fn batch_reply(app: &App, level: Level, body: Body, is_abandoned: &dyn Fn() -> bool) -> Reply {
    let (bytes, mut share) = body.into_parts();
    let requests = share.during(parser_bytes(&bytes), || requests::parse_batch(&bytes))??;
    let served = app.served();
    let mut reply = Buffer::new(share);
    reply.push(br#"{"results":["#)?;
    for (at, request) in requests.enumerate() {
        if is_abandoned() {
            return Err(ApiError::busy());
        }
        let placed = |invalid: Invalid| invalid.within(&format!("requests[{at}]"));
        let request = request.map_err(placed)?;
        level.admit_list(&request)?;
        let question = request.question(&served).map_err(placed)?;
        let ranking_bytes = question.memory_bytes();
        reply.share.grow(ranking_bytes)?;
        reply.push(if at == 0 { b"" } else { b"," })?;
        reply.push_json(&counted_answer(app, question).map_err(placed)?)?;
        reply.share.shrink(ranking_bytes);
    }
    reply.push(b"]}")?;
    Ok(reply.into_reply("application/json"))
}
