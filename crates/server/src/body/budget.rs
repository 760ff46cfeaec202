//! The memory that all requests share.
//!
//! | What | At most |
//! |---|---|
//! | Bodies, parsed requests, ranking and replies | `SHARED_BYTES`, or what one request needs if it is alone |
//! | The buffers of active connections, and their `FREE_BYTES` | About 100 KiB each for `ACTIVE_CONNECTIONS` |
//! | Connections that wait for their client | About 1 KiB each, and `HEAD_BYTES` in all for half-sent heads |

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::allocator;
use crate::error::ApiError;

const SHARED_BYTES: usize = 272 << 20;
/// Each request has this much outside the budget, so that large ones cannot crowd small ones out.
const FREE_BYTES: usize = 24 << 10;
const ACTIVE_CONNECTIONS: usize = 1024;
const HEAD_BYTES: usize = 8 << 20;
/// The allocator is told to return its free pages whenever requests have freed this much.
const TRIM_AFTER_BYTES: usize = 32 << 20;

/// How long a client may take over a request's head or body, or go without reading its reply.
pub(crate) const SLOW_CLIENT: Duration = Duration::from_secs(15);
/// How long it may do so while other connections wait for its place.
const SLOW_CLIENT_IN_A_CROWD: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(crate) struct MemoryBudget(Arc<Ledger>);

struct Ledger {
    taken: AtomicUsize,
    freed: AtomicUsize,
    active: Semaphore,
    heads: Semaphore,
}

impl MemoryBudget {
    pub fn new() -> Self {
        allocator::keep_at_most(TRIM_AFTER_BYTES);
        Self(Arc::new(Ledger {
            taken: AtomicUsize::new(0),
            freed: AtomicUsize::new(0),
            active: Semaphore::new(ACTIVE_CONNECTIONS),
            heads: Semaphore::new(HEAD_BYTES),
        }))
    }

    /// An empty share, for one request.
    pub fn share(&self) -> Share {
        Share { budget: self.clone(), bytes: 0 }
    }

    /// Waits for a place among the connections that have buffers.
    pub async fn activate(&self) -> Option<SemaphorePermit<'_>> {
        self.0.active.acquire().await.ok()
    }

    /// Whether so few places are left that no connection should keep one between requests.
    pub fn is_crowded(&self) -> bool {
        self.0.active.available_permits() < ACTIVE_CONNECTIONS / 8
    }

    /// Room for the start of a request's head, while the rest is awaited.
    pub fn hold_head(&self, bytes: usize) -> Option<SemaphorePermit<'_>> {
        self.0.heads.try_acquire_many(bytes as u32).ok()
    }

    /// Ends when an active connection should stop waiting for its client.
    pub async fn patience(self) {
        for _ in 0..SLOW_CLIENT.as_millis() / SLOW_CLIENT_IN_A_CROWD.as_millis() {
            tokio::time::sleep(SLOW_CLIENT_IN_A_CROWD).await;
            if self.0.active.available_permits() == 0 {
                return;
            }
        }
    }
}

/// The memory that one request holds, from the first byte of its body to the last of its reply.
pub(crate) struct Share {
    budget: MemoryBudget,
    bytes: usize,
}

fn charged(bytes: usize) -> usize {
    bytes.saturating_sub(FREE_BYTES)
}

impl Share {
    /// Call this before allocating. A request that is alone is never refused, since its own limits bound it.
    pub fn grow(&mut self, bytes: usize) -> Result<(), ApiError> {
        let held = charged(self.bytes);
        let more = charged(self.bytes + bytes) - held;
        if more > 0 {
            let take = |taken| (taken + more <= SHARED_BYTES || taken == held).then_some(taken + more);
            self.budget.0.taken.try_update(Relaxed, Relaxed, take).map_err(|_| ApiError::busy())?;
        }
        self.bytes += bytes;
        Ok(())
    }

    /// Holds `bytes` more for as long as `work` runs.
    pub fn during<T>(&mut self, bytes: usize, work: impl FnOnce() -> T) -> Result<T, ApiError> {
        self.grow(bytes)?;
        let result = work();
        self.shrink(bytes);
        Ok(result)
    }

    pub fn shrink(&mut self, bytes: usize) {
        self.shrink_to(self.bytes - bytes);
    }

    pub fn shrink_to(&mut self, bytes: usize) {
        let less = charged(self.bytes) - charged(bytes);
        self.bytes = bytes;
        if less > 0 {
            let Ledger { taken, freed, .. } = &*self.budget.0;
            if freed.fetch_add(less, Relaxed) + less >= TRIM_AFTER_BYTES {
                freed.store(0, Relaxed);
                allocator::trim();
            }
            taken.fetch_sub(less, Relaxed);
        }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}
