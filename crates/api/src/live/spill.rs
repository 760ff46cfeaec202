//! Reads one user's live events from the state, as for those who no longer fit in memory.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use alsike_state::{LiveEvent, State, StateLocation};

/// A state that failed is left alone for this long, so that lists go on from the model.
const REST: Duration = Duration::from_secs(30);

pub(super) struct Spill(Mutex<Reader>);

struct Reader {
    state: State,
    failed_at: Option<Instant>,
}

impl Spill {
    pub fn new(location: StateLocation) -> Self {
        Self(Mutex::new(Reader { state: State::new(location), failed_at: None }))
    }

    pub fn events_of(&self, user: &str, range: Range<i64>) -> Option<Vec<(i64, LiveEvent)>> {
        let mut reader = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if reader.failed_at.is_some_and(|failed_at| failed_at.elapsed() < REST) {
            return None;
        }
        let events = reader.state.events_of(user, range);
        reader.failed_at = events.is_err().then(Instant::now);
        events.ok()
    }
}
