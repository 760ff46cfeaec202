//! Locks and lazy values.

use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};

/// A panic stops the run by itself, so a poisoned lock need not.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn wait_while<'a, T>(
    signal: &Condvar,
    mutex: &'a Mutex<T>,
    waits: impl FnMut(&mut T) -> bool,
) -> MutexGuard<'a, T> {
    signal.wait_while(lock(mutex), waits).unwrap_or_else(PoisonError::into_inner)
}

/// Made once, on first use. After a failure the next use tries again.
pub(crate) struct Lazy<T> {
    value: OnceLock<T>,
    making: Mutex<()>,
}

impl<T> Default for Lazy<T> {
    fn default() -> Self {
        Self { value: OnceLock::new(), making: Mutex::default() }
    }
}

impl<T> Lazy<T> {
    pub fn get<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
        let _making = lock(&self.making);
        match self.value.get() {
            Some(value) => Ok(value),
            None => make().map(|value| self.value.get_or_init(|| value)),
        }
    }
}
