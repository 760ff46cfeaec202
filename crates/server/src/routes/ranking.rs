//! Where a request for lists is answered: on its connection's thread if it is small, and otherwise on the pool.

use std::sync::Arc;

use alsike_api::live::Served;
use alsike_api::requests::{Invalid, Question};
use axum::response::Response;
use serde::Serialize;

use super::handler::Reply;
use crate::access::Level;
use crate::app::App;
use crate::body::{Body, MAX_KEYLESS_BYTES, Share};
use crate::error::ApiError;

/// A hop to the pool costs about as much as scanning a megabyte, so a list that provably reads no more than this,
/// about a third of a millisecond, stays on the connection's thread.
const INLINE_WORK_BYTES: usize = 16 << 20;
/// The most inline work if every connection asked the same at once, which is what `/health` may have to wait for.
const INLINE_ROUND_BYTES: usize = 1 << 30;
/// Most scans of a large catalogue end early, so this much of one is tried before the hop.
const TRIED_SCAN_BYTES: usize = 4 << 20;
/// A page may do the inline work of this many lists.
const INLINE_ROWS: usize = 4;

pub(super) enum Attempt {
    Answered(Response),
    /// The share comes back, for another attempt on the pool.
    TooLarge(Share),
}

pub(super) trait Ranking: Send + Sync + 'static {
    /// With `inline_bytes`, a list may read only so much.
    fn reply(&self, app: &App, share: Share, inline_bytes: Option<usize>) -> Result<Attempt, ApiError>;

    /// Whether it may wait for an encoder, and so has to stay off the pool as well.
    fn may_embed(&self, _: &App) -> bool {
        false
    }
}

/// Gives the memory that the questions take, unless they are to be answered inline and cannot be.
pub(super) fn prepare<'q, 'a: 'q>(
    served: &Served,
    questions: impl IntoIterator<Item = &'q mut Question<'a>>,
    inline_bytes: Option<usize>,
) -> Option<usize> {
    let mut memory = 0;
    for (row, question) in questions.into_iter().enumerate() {
        if question.asks_by_taste() {
            served.similar_prepared.call_once(|| {
                let recommender = served.recommender.clone();
                std::thread::spawn(move || recommender.prepare_similar());
            });
        }
        if let Some(most) = inline_bytes {
            let is_small = |question: &Question| question.work_bound().is_some_and(|bytes| bytes <= most);
            let mut limits = [most, TRIED_SCAN_BYTES].into_iter().filter(|_| row < INLINE_ROWS);
            limits.find(|&limit| is_small(question.limit_scan(limit)))?;
        }
        memory += question.memory_bytes();
    }
    Some(memory)
}

/// Ranks within `memory` more bytes, and writes the reply.
pub(super) fn attempt<T: Serialize>(
    mut share: Share,
    memory: usize,
    rank: impl FnOnce() -> Result<T, Invalid>,
) -> Result<Attempt, ApiError> {
    share.grow(memory)?;
    match rank() {
        Err(invalid) if invalid.is_past_scan_limit => {
            share.shrink(memory);
            Ok(Attempt::TooLarge(share))
        }
        answer => share.into_json_reply(&answer?).map(Attempt::Answered),
    }
}

/// Lets other requests catch up, so that all are read, then all ranked, then all sent. The index stays in the cache
/// and clients are woken less often, which under load gives a quarter more requests a second.
async fn take_turns(connections: usize) {
    if connections > 1 {
        tokio::task::yield_now().await;
    }
}

pub(super) async fn answer<R: Ranking>(
    app: Arc<App>,
    level: Level,
    mut body: Body,
    parse: impl FnOnce(&mut Body) -> Result<R, ApiError> + Send + 'static,
) -> Reply {
    // A caller with no key is always checked here, and so never queues a request that is not allowed.
    let is_short = body.len() <= MAX_KEYLESS_BYTES;
    let (request, mut share) = match is_short || level < Level::Api {
        true => (parse(&mut body)?, body.into_parts().1),
        false => app.pool.run(move |_| Ok((parse(&mut body)?, body.into_parts().1))).await?,
    };
    if level == Level::Basic {
        // What it may ask for is small, however many entries its ignored keys had.
        share.shrink_to(MAX_KEYLESS_BYTES);
    }
    // With more clients than the queue holds, everything goes through it, so that the surplus is refused quickly.
    let connections = app.metrics.connections.get().max(1) as usize;
    let may_embed = request.may_embed(&app);
    if connections <= app.config.queue && !may_embed && is_short {
        take_turns(connections).await;
        match request.reply(&app, share, Some(INLINE_WORK_BYTES.min(INLINE_ROUND_BYTES / connections)))? {
            Attempt::TooLarge(returned) => share = returned,
            Attempt::Answered(reply) => {
                take_turns(connections).await;
                return Ok(reply);
            }
        }
    }
    let worker = app.clone();
    // The version is taken only now, so that waiting requests keep no earlier catalogue alive.
    let work = move || match request.reply(&worker, share, None)? {
        Attempt::Answered(reply) => Ok(reply),
        Attempt::TooLarge(_) => Err(ApiError::busy()),
    };
    if may_embed { app.encoders.run(work).await? } else { app.pool.run(move |_| work()).await }
}
