//! What all the threads of a run share: the budget, and whether to stop.

use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

use crate::cache::Cache;
use crate::error::{Error, ModelError};
use crate::sync::{lock, wait_while};

#[derive(Default)]
struct RunState {
    is_stopped: bool,
    error: Option<Error>,
    spent: f64,
    /// The most that each request in flight can cost.
    reserved: Vec<f64>,
}

#[derive(Default)]
pub(crate) struct Control {
    pub max_cost: Option<f64>,
    state: Mutex<RunState>,
    settled: Condvar,
    stopped: Condvar,
}

impl Control {
    pub fn new(max_cost: Option<f64>) -> Self {
        Self { max_cost, ..Self::default() }
    }

    /// Only the first error is kept, since later ones follow from it.
    pub fn stop(&self, error: Option<Error>) {
        let mut state = lock(&self.state);
        if !std::mem::replace(&mut state.is_stopped, true) {
            state.error = error;
        }
        self.stopped.notify_all();
    }

    pub fn is_stopped(&self) -> bool {
        lock(&self.state).is_stopped
    }

    pub fn outcome(&self) -> Result<(), Error> {
        lock(&self.state).error.take().map_or(Ok(()), Err)
    }

    /// Sets aside the most that a request can cost, waiting for others to cost less than they might have.
    pub fn reserve(&self, most: f64) -> Result<(), ModelError> {
        let Some(limit) = self.max_cost else { return Ok(()) };
        let fits = |state: &RunState| {
            most == 0.0 || state.spent + state.reserved.iter().sum::<f64>() + most <= limit * (1.0 + 1e-9)
        };
        let mut state = wait_while(&self.settled, &self.state, |state| !fits(state) && !state.reserved.is_empty());
        if !fits(&state) {
            let spent = state.spent;
            return Err(ModelError::OverBudget(format!(
                "{spent:.4} is spent, and one more request could pass --max-cost {limit}"
            )));
        }
        state.reserved.push(most);
        Ok(())
    }

    pub fn settle(&self, reserved: f64, cost: f64) {
        let mut state = lock(&self.state);
        state.spent += cost;
        if let Some(at) = state.reserved.iter().position(|&it| it == reserved) {
            state.reserved.swap_remove(at);
        }
        self.settled.notify_all();
    }
}

/// What a call to a model must respect: the run's budget, a deadline and a cache.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub control: &'a Control,
    /// Set when someone is waiting for the answer.
    pub deadline: Option<Instant>,
    pub cache: Option<&'a Cache>,
}

impl Call<'_> {
    /// `wanted`, or what is left until the deadline.
    pub fn within(&self, wanted: Duration) -> Duration {
        self.deadline.map_or(wanted, |deadline| wanted.min(deadline.saturating_duration_since(Instant::now())))
    }

    /// Fails at once if the run stops, or if the wait would outlast the deadline. `reason` says why one waits.
    pub fn sleep(&self, time: Duration, reason: &str) -> Result<(), ModelError> {
        if self.deadline.is_some_and(|deadline| Instant::now() + time >= deadline) {
            return Err(ModelError::Fatal(reason.into()));
        }
        let Control { state, stopped, .. } = self.control;
        match stopped.wait_timeout_while(lock(state), time, |state| !state.is_stopped) {
            Ok((state, _)) if !state.is_stopped => Ok(()),
            _ => Err(ModelError::Fatal("the run has stopped".into())),
        }
    }
}
