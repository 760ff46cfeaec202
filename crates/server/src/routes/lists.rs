//! The routes that return lists.

use alsike_api::live::Served;
use axum::extract::State;
use axum::http::StatusCode;
use serde::de::DeserializeOwned;

use super::{Caller, Reply, Shared, json};
use crate::body::Body;
use crate::error::ApiError;
use crate::metrics::Metrics;
use alsike_api::requests::{
    self, BatchReply, BatchRequest, Id, Invalid, ListReply, PredictRequest, Question, SimilarRequest,
};

/// A hop to the pool costs about as much as scanning a megabyte, so work that provably reads no more than this,
/// about a third of a millisecond, stays on the connection's thread.
const INLINE_WORK_BYTES: usize = 16 << 20;
/// And no more than this if every connection asked the same at once, which is what `/health` may have to wait for.
const INLINE_ROUND_BYTES: usize = 1 << 30;
/// Most scans of a large catalogue end early, so this much of one is tried before the hop.
const TRIED_SCAN_BYTES: usize = 2 << 20;
const INLINE_BODY_BYTES: usize = 4 << 10;

trait ListRequest: DeserializeOwned + Send + 'static {
    fn user_id(&self) -> Option<&Id>;
    fn question<'a>(&self, served: &'a Served) -> Result<Question<'a>, Invalid>;
}

macro_rules! list_requests {
    ($($request:ty),*) => {$(
        impl ListRequest for $request {
            fn user_id(&self) -> Option<&Id> {
                self.user_id.as_ref()
            }

            fn question<'a>(&self, served: &'a Served) -> Result<Question<'a>, Invalid> {
                self.question(served)
            }
        }
    )*};
}
list_requests!(PredictRequest, SimilarRequest);

pub(super) fn reply<'a>(
    user_id: Option<&'a Id>,
    question: &'a Question,
    metrics: &Metrics,
) -> Result<ListReply<'a>, Invalid> {
    let list = question.answer()?;
    metrics.count_list(&list, question.options.count);
    Ok(ListReply::new(user_id, question, &list))
}

/// Lets other requests catch up, so that all are read, then all ranked, then all sent. The index stays in the cache
/// and clients are woken less often, which under load gives a quarter more requests a second.
async fn take_turns(connections: usize) {
    if connections > 1 {
        tokio::task::yield_now().await;
    }
}

async fn list<R: ListRequest>(
    State(app): Shared,
    body: Body,
    admit: impl Fn(&R) -> Result<(), ApiError> + Send + 'static,
) -> Reply {
    let (served, mut parsed) = (app.served(), None);
    let parse = move |body: &[u8]| {
        let request = requests::parse(body)?;
        admit(&request).map(|()| request)
    };
    // With more clients than the queue holds, everything goes through it, so that the surplus is refused quickly.
    let connections = app.metrics.connections.get().max(1) as usize;
    if body.len() <= INLINE_BODY_BYTES && connections <= app.config.queue {
        let request = parse(&body)?;
        let mut question = request.question(&served)?;
        let most = INLINE_WORK_BYTES.min(INLINE_ROUND_BYTES / connections);
        let is_small = |question: &Question| question.work_bound().is_some_and(|bytes| bytes <= most);
        if !is_small(&question) {
            question.options.scan_limit = Some(TRIED_SCAN_BYTES);
        }
        if is_small(&question) {
            take_turns(connections).await;
            let answered = reply(request.user_id(), &question, &app.metrics).map(|reply| json(&reply));
            if !answered.as_ref().is_err_and(|invalid| invalid.is_past_scan_limit) {
                take_turns(connections).await;
                return Ok(answered?);
            }
        }
        parsed = Some(request);
    }
    let metrics = app.metrics.clone();
    let work = move |_: &dyn Fn() -> bool| {
        let request = parsed.map_or_else(|| parse(&body), Ok)?;
        Ok(json(&reply(request.user_id(), &request.question(&served)?, &metrics)?))
    };
    app.pool.run(work).await
}

/// Recommend items to a user or a visitor
#[utoipa::path(post, path = "/predict", tag = "Lists", request_body = PredictRequest, responses((status = 200, description = "The list", body = ListReply)))]
pub(crate) async fn predict(app: Shared, anonymous: Caller, body: Body) -> Reply {
    let admit = move |request: &PredictRequest| match anonymous.is_none() || request.is_basic() {
        true => Ok(()),
        false => Err(ApiError::new(
            StatusCode::FORBIDDEN,
            "without a key, only user_id, num_recommendations and offset may be sent",
        )),
    };
    list(app, body, admit).await
}

/// Find items like an item or a cart
#[utoipa::path(post, path = "/similar", tag = "Lists", request_body = SimilarRequest, responses((status = 200, description = "The list", body = ListReply)))]
pub(crate) async fn similar(app: Shared, body: Body) -> Reply {
    let served = app.served();
    served.similar_prepared.call_once(|| {
        let recommender = served.recommender.clone();
        std::thread::spawn(move || recommender.prepare_similar());
    });
    list(app, body, |_: &SimilarRequest| Ok(())).await
}

/// Answer several requests from one version of the model
///
/// If any request is invalid, the whole batch is refused.
#[utoipa::path(post, path = "/predict/batch", tag = "Lists", request_body = BatchRequest, responses((status = 200, description = "The lists", body = BatchReply)))]
pub(crate) async fn predict_batch(State(app): Shared, body: Body) -> Reply {
    const MAX_REPLY_BYTES: usize = 256 << 20;
    let (served, metrics) = (app.served(), app.metrics.clone());
    let work = move |is_abandoned: &dyn Fn() -> bool| {
        let batch: BatchRequest = requests::parse(&body)?;
        let (mut results, mut bytes) = (Vec::new(), 0);
        for (at, request) in batch.checked()?.iter().enumerate() {
            if is_abandoned() {
                return Err(ApiError::busy());
            }
            let placed = |invalid: Invalid| invalid.within(&format!("requests[{at}]"));
            let question = request.question(&served).map_err(placed)?;
            let reply = reply(request.user_id(), &question, &metrics).map_err(placed)?;
            let result = serde_json::value::to_raw_value(&reply).expect("replies have only text keys");
            bytes += result.get().len();
            if bytes > MAX_REPLY_BYTES {
                return Err(Invalid::at("requests", "would make a reply of over 256 MiB; send fewer at a time").into());
            }
            results.push(result);
        }
        Ok(json(&BatchReply { results }))
    };
    app.pool.run(work).await
}
