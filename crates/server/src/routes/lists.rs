//! The routes that return lists.

use std::sync::Arc;

use alsike_api::requests::{
    self, Answer, BatchReply, BatchRequest, Invalid, ListReply, ListRequest, PredictRequest, Question, SimilarRequest,
};
use axum::extract::State;

use super::handler::{Reply, Shared};
use crate::access::Level;
use crate::app::App;
use crate::body::{Body, Buffer, MAX_KEYLESS_BYTES, Share, parser_bytes};
use crate::error::ApiError;

/// A hop to the pool costs about as much as scanning a megabyte, so work that provably reads no more than this,
/// about a third of a millisecond, stays on the connection's thread.
const INLINE_WORK_BYTES: usize = 16 << 20;
/// The most inline work if every connection asked the same at once, which is what `/health` may have to wait for.
const INLINE_ROUND_BYTES: usize = 1 << 30;
/// Most scans of a large catalogue end early, so this much of one is tried before the hop.
const TRIED_SCAN_BYTES: usize = 2 << 20;

type Parse = fn(&mut Body, Level) -> Result<Box<dyn ListRequest + Send + Sync>, ApiError>;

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

/// Lets other requests catch up, so that all are read, then all ranked, then all sent. The index stays in the cache
/// and clients are woken less often, which under load gives a quarter more requests a second.
async fn take_turns(connections: usize) {
    if connections > 1 {
        tokio::task::yield_now().await;
    }
}

async fn list(app: Arc<App>, level: Level, mut body: Body, parse: Parse) -> Reply {
    // A caller with no key is always checked here, and so never queues a request that is not allowed.
    let parsed = (body.len() <= MAX_KEYLESS_BYTES).then(|| parse(&mut body, level)).transpose()?;
    if level < Level::Api {
        // What it may ask for is small, however many entries its ignored keys had.
        body.share.shrink_to(body.len());
    }
    // With more clients than the queue holds, everything goes through it, so that the surplus is refused quickly.
    let connections = app.metrics.connections.get().max(1) as usize;
    if let Some(request) = parsed.as_ref().filter(|_| connections <= app.config.queue) {
        let served = app.served();
        let mut question = request.question(&served)?;
        let most = INLINE_WORK_BYTES.min(INLINE_ROUND_BYTES / connections);
        let is_small = |question: &Question| question.work_bound().is_some_and(|bytes| bytes <= most);
        if !is_small(&question) {
            question.options.scan_limit = Some(TRIED_SCAN_BYTES);
        }
        if is_small(&question) {
            take_turns(connections).await;
            match body.share.during(question.memory_bytes(), || counted_answer(&app, question))? {
                Err(invalid) if invalid.is_past_scan_limit => {}
                answer => {
                    let reply = body.share.into_json_reply(&answer?);
                    take_turns(connections).await;
                    return reply;
                }
            }
        }
    }
    let worker = app.clone();
    let work = move |_: &dyn Fn() -> bool| {
        let request = parsed.map_or_else(|| parse(&mut body, level), Ok)?;
        // Taken only now, so that waiting requests keep no earlier catalogue alive.
        let served = worker.served();
        reply(&worker, request.question(&served)?, body.share)
    };
    app.pool.run(work).await
}

/// Recommend items to a user or a visitor
#[utoipa::path(post, path = "/predict", tag = "Lists", request_body = PredictRequest, responses((status = 200, description = "The list", body = ListReply)))]
pub(crate) async fn predict(State(app): Shared, level: Level, body: Body) -> Reply {
    let parse: Parse = |body, level| {
        let request: PredictRequest = body.parse()?;
        level.admit_list(&request)?;
        Ok(Box::new(request))
    };
    list(app, level, body, parse).await
}

/// Find items like an item or a cart
#[utoipa::path(post, path = "/similar", tag = "Lists", request_body = SimilarRequest, responses((status = 200, description = "The list", body = ListReply)))]
pub(crate) async fn similar(State(app): Shared, level: Level, body: Body) -> Reply {
    let served = app.served();
    served.similar_prepared.call_once(|| {
        let recommender = served.recommender.clone();
        std::thread::spawn(move || recommender.prepare_similar());
    });
    drop(served);
    list(app, level, body, |body, _| Ok(Box::new(body.parse::<SimilarRequest>()?))).await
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
