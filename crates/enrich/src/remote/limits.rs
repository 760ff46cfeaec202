//! Limits on how many requests run at once, and how many start in a minute.

use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

use crate::sync::{lock, wait_while};

/// Spreads use evenly, since providers also enforce a minute's limit second by second.
pub(super) struct RateLimit {
    per_minute: Option<f64>,
    origin: Instant,
    /// In seconds from the origin.
    booked_until: Mutex<f64>,
}

impl RateLimit {
    pub fn new(per_minute: Option<f64>) -> Self {
        Self { per_minute, origin: Instant::now(), booked_until: Mutex::default() }
    }

    /// How long to wait before using `amount`. A negative amount gives back what was booked and not used.
    pub fn book(&self, amount: f64) -> Duration {
        let Some(per_minute) = self.per_minute else { return Duration::ZERO };
        let mut booked_until = lock(&self.booked_until);
        let now = self.origin.elapsed().as_secs_f64();
        let start = booked_until.max(now);
        *booked_until = start + 60.0 * amount / per_minute;
        Duration::from_secs_f64(start - now)
    }
}

pub(super) struct Semaphore {
    free: Mutex<usize>,
    freed: Condvar,
}

pub(super) struct Permit<'a>(&'a Semaphore);

impl Semaphore {
    pub fn new(count: usize) -> Self {
        Self { free: Mutex::new(count), freed: Condvar::new() }
    }

    pub fn take(&self) -> Permit<'_> {
        *wait_while(&self.freed, &self.free, |free| *free == 0) -= 1;
        Permit(self)
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        *lock(&self.0.free) += 1;
        self.0.freed.notify_one();
    }
}
