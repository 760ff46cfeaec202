//! Reads one user's live events from the state, as for those who no longer fit in memory.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use alsike_state::{LiveEvent, State, StateLocation};

/// A state that failed is left alone for so many times as long as that took, so that lists go on from the model.
const REST: u32 = 10;
/// A failure as quick as this may be only a connection that the database closed, so it is tried again.
const QUICK: Duration = Duration::from_millis(100);

pub(super) struct Spill(Mutex<Reader>);

struct Reader {
    state: State,
    rests_until: Option<Instant>,
}

impl Spill {
    pub fn new(location: StateLocation) -> Self {
        Self(Mutex::new(Reader { state: State::new(location), rests_until: None }))
    }

    pub fn close(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).state.close();
    }

    pub fn is_merged(&self, visitor: &str) -> alsike_state::Result<bool> {
        let state = &mut self.0.lock().unwrap_or_else(PoisonError::into_inner).state;
        // The database may have closed a connection that was idle.
        state.is_merged(visitor).or_else(|_| state.is_merged(visitor))
    }

    pub fn events_of(&self, user: &str, range: Range<i64>) -> Option<Vec<(i64, LiveEvent)>> {
        let mut reader = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let start = Instant::now();
        if reader.rests_until.is_some_and(|until| start < until) {
            return None;
        }
        let mut events = reader.state.events_of(user, range.clone());
        if events.is_err() && start.elapsed() < QUICK {
            events = reader.state.events_of(user, range);
        }
        reader.rests_until = events.is_err().then(|| Instant::now() + REST * start.elapsed());
        events.ok()
    }
}
