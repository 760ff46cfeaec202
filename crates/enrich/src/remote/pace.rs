//! Limits on how many requests run at once, and how many start in a minute.

use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

use crate::control::{lock, wait_while};

/// Spreads use evenly, since providers also enforce a minute's limit second by second.
pub(super) struct Pace {
    per_minute: Option<f64>,
    origin: Instant,
    /// In seconds from the origin.
    booked_until: Mutex<f64>,
}

impl Pace {
    pub fn new(per_minute: Option<f64>) -> Self {
        Self { per_minute, origin: Instant::now(), booked_until: Mutex::default() }
    }

    /// How long to wait before using `amount`. A negative amount gives back what was booked and not used.
    pub fn book(&self, amount: f64) -> Duration {
        let Some(per_minute) = self.per_minute else { return Duration::ZERO };
        let (mut booked_until, now) = (lock(&self.booked_until), self.origin.elapsed().as_secs_f64());
        let start = booked_until.max(now);
        *booked_until = start + 60.0 * amount / per_minute;
        Duration::from_secs_f64(start - now)
    }
}

pub(super) struct Slots {
    free: Mutex<usize>,
    freed: Condvar,
}

pub(super) struct Slot<'a>(&'a Slots);

impl Slots {
    pub fn new(count: usize) -> Self {
        Self { free: Mutex::new(count), freed: Condvar::new() }
    }

    pub fn take(&self) -> Slot<'_> {
        *wait_while(&self.freed, &self.free, |free| *free == 0) -= 1;
        Slot(self)
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        *lock(&self.0.free) += 1;
        self.0.freed.notify_one();
    }
}
