//! The threads that do the work.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use anyhow::{Result, ensure};
use rayon::{ThreadPool, ThreadPoolBuilder};

const MOST_THREADS: i64 = 1024;

/// The process that first did work. A fork has none of its threads, so it would wait for them for ever.
static FIRST_PROCESS: LazyLock<u32> = LazyLock::new(std::process::id);
static SHARED: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);

/// For a training or an enrichment, which would otherwise keep other callers' lists waiting.
pub fn own(threads: Option<i64>) -> Result<Arc<ThreadPool>> {
    LazyLock::force(&FIRST_PROCESS);
    ensure!(threads.is_none_or(|it| (1..=MOST_THREADS).contains(&it)), "threads must be between 1 and {MOST_THREADS}");
    // To rayon, 0 means one for each core.
    Ok(Arc::new(ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0) as usize).build()?))
}

pub fn shared() -> Result<Arc<ThreadPool>> {
    let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, pool)) = shared.as_ref().filter(|(owner, _)| *owner == std::process::id()) {
        return Ok(pool.clone());
    }
    let pool = own(None)?;
    // Dropping a parent's pool would take locks that its threads may have held at the fork.
    std::mem::forget(shared.replace((std::process::id(), pool.clone())));
    Ok(pool)
}

/// Does short work on the calling thread, since a hop to a pool costs as much as a list.
pub fn here<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    if *FIRST_PROCESS == std::process::id() { work() } else { shared()?.install(work) }
}
