//! Limits on what callers with no key may do, on one server.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::http::StatusCode;

use crate::error::ApiError;

/// Users share this many buckets by a hash, so the memory is fixed however many there are.
const BUCKETS: usize = 1 << 18;

#[derive(Clone, Copy)]
struct Rate {
    per_second: u32,
    /// How many may come at once.
    burst: u32,
}

const EVENTS_OF_ONE: Rate = Rate { per_second: 2, burst: 200 };
const EVENTS_OF_ALL: Rate = Rate { per_second: 5000, burst: 50_000 };
const VISITORS: Rate = Rate { per_second: 500, burst: 10_000 };

impl Rate {
    /// The generic cell rate algorithm: `paid_until` is when all that was let through would have come at this rate.
    fn next(self, paid_until: Duration, now: Duration, count: u32) -> Option<Duration> {
        let each = Duration::from_secs(1) / self.per_second;
        Some(paid_until.max(now) + each * count).filter(|&until| until <= now + each * self.burst)
    }
}

#[derive(Default)]
struct Paid {
    /// Empty until a token is first used.
    users: Vec<Duration>,
    all_users: Duration,
    visitors: Duration,
}

pub(crate) struct RateLimits {
    start: Instant,
    hasher: RandomState,
    paid: Mutex<Paid>,
}

fn too_many(what: &str) -> ApiError {
    ApiError::new(StatusCode::TOO_MANY_REQUESTS, format!("{what}; try again later"))
}

impl RateLimits {
    pub fn new() -> Self {
        Self { start: Instant::now(), hasher: RandomState::new(), paid: Mutex::default() }
    }

    /// For the events of a user with a token. A search for text counts as one.
    pub fn admit_events(&self, user: &str, count: usize) -> Result<(), ApiError> {
        let now = self.start.elapsed();
        let count = u32::try_from(count).unwrap_or(u32::MAX);
        let bucket = self.hasher.hash_one(user) as usize % BUCKETS;
        let paid = &mut *self.paid.lock().unwrap_or_else(PoisonError::into_inner);
        paid.users.resize(BUCKETS, Duration::ZERO);
        let own = EVENTS_OF_ONE.next(paid.users[bucket], now, count).ok_or_else(|| {
            let Rate { per_second, burst } = EVENTS_OF_ONE;
            too_many(&format!("a token may send {burst} events at once, and then {per_second} a second"))
        })?;
        let all = EVENTS_OF_ALL.next(paid.all_users, now, count);
        paid.all_users = all.ok_or_else(|| too_many("browsers are sending more events than this server takes"))?;
        paid.users[bucket] = own;
        Ok(())
    }

    pub fn admit_visitor(&self) -> Result<(), ApiError> {
        let paid = &mut *self.paid.lock().unwrap_or_else(PoisonError::into_inner);
        let next = VISITORS.next(paid.visitors, self.start.elapsed(), 1);
        paid.visitors = next.ok_or_else(|| too_many("more visitors are asking for tokens than this server takes"))?;
        Ok(())
    }
}
