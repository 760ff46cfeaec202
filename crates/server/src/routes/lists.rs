//! The routes that return lists.

use alsike_engine::recommender::Recommender;
use axum::extract::State;
use serde::de::DeserializeOwned;

use super::{Body, Reply, Shared, json};
use crate::Served;
use crate::error::ApiError;
use crate::wire::{self, BatchReply, BatchRequest, Id, Invalid, ListReply, PredictRequest, Question, SimilarRequest};

/// A hop to the pool costs about as much as scanning a megabyte, so work that provably reads no more than this,
/// under a fifth of a millisecond, stays on the connection's thread.
const INLINE_WORK_BYTES: usize = 8 << 20;
const INLINE_BODY_BYTES: usize = 4 << 10;

trait ListRequest: DeserializeOwned + Send + 'static {
    fn user_id(&self) -> Option<&Id>;
    fn question<'a>(&self, recommender: &'a Recommender) -> Result<Question<'a>, Invalid>;
}

macro_rules! list_requests {
    ($($request:ty),*) => {$(
        impl ListRequest for $request {
            fn user_id(&self) -> Option<&Id> {
                self.user_id.as_ref()
            }

            fn question<'a>(&self, recommender: &'a Recommender) -> Result<Question<'a>, Invalid> {
                self.question(recommender)
            }
        }
    )*};
}
list_requests!(PredictRequest, SimilarRequest);

fn reply(served: &Served, request: &impl ListRequest, question: &Question) -> Reply {
    Ok(json(&ListReply::new(served, request.user_id(), question, &question.answer()?)))
}

async fn list<R: ListRequest>(State(app): Shared, Body(body): Body) -> Reply {
    let served = app.served();
    let mut parsed = None;
    if body.len() <= INLINE_BODY_BYTES {
        let request: R = wire::parse(&body)?;
        let question = request.question(&served.recommender)?;
        if question.work_bound().is_some_and(|bytes| bytes <= INLINE_WORK_BYTES) {
            return reply(&served, &request, &question);
        }
        parsed = Some(request);
    }
    let work = move |_: &dyn Fn() -> bool| {
        let request = parsed.map_or_else(|| wire::parse(&body), Ok)?;
        reply(&served, &request, &request.question(&served.recommender)?)
    };
    app.pool.run(work).await
}

/// Recommend items to a user or a visitor
#[utoipa::path(post, path = "/predict", tag = "Lists", request_body = PredictRequest, responses((status = 200, description = "The list", body = ListReply)))]
pub(crate) async fn predict(app: Shared, body: Body) -> Reply {
    list::<PredictRequest>(app, body).await
}

/// Find items like an item or a cart
#[utoipa::path(post, path = "/similar", tag = "Lists", request_body = SimilarRequest, responses((status = 200, description = "The list", body = ListReply)))]
pub(crate) async fn similar(app: Shared, body: Body) -> Reply {
    list::<SimilarRequest>(app, body).await
}

/// Answer several requests from one version of the model
///
/// If any request is invalid, the whole batch is refused.
#[utoipa::path(post, path = "/predict/batch", tag = "Lists", request_body = BatchRequest, responses((status = 200, description = "The lists", body = BatchReply)))]
pub(crate) async fn predict_batch(State(app): Shared, Body(body): Body) -> Reply {
    const MAX_REPLY_BYTES: usize = 256 << 20;
    let served = app.served();
    let work = move |is_abandoned: &dyn Fn() -> bool| {
        let batch: BatchRequest = wire::parse(&body)?;
        let (mut results, mut bytes) = (Vec::new(), 0);
        for (at, request) in batch.checked()?.iter().enumerate() {
            if is_abandoned() {
                return Err(ApiError::busy());
            }
            let placed = |invalid: Invalid| invalid.within(&format!("requests[{at}]"));
            let question = request.question(&served.recommender).map_err(placed)?;
            let reply = ListReply::new(&served, request.user_id(), &question, &question.answer().map_err(placed)?);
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
