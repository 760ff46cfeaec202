//! Holds shown pages in memory until they are written together, so that no request waits for a disk.

use std::sync::{Mutex, MutexGuard, PoisonError};

use alsike_engine::time::Millis;
use alsike_state::shown::{ShownLog, ShownPage, Tally};
use alsike_state::{Arm, StateLocation, now, secret};

use crate::error::Result;
use crate::live::Served;

/// Pages wait for a log that is down until they take this much. Later ones are lost, and counted.
const MOST_WAITING_BYTES: usize = 32 << 20;
/// With no pages, a recorder still says this often that it is alive.
const HEARTBEAT: Millis = 2000;

#[derive(Default)]
struct Batch {
    pages: Vec<ShownPage>,
    bytes: usize,
    lost: Tally,
}

struct Output {
    log: ShownLog,
    /// A batch that may not have been stored. It is sent again as it is, so that it counts once.
    unconfirmed: Option<Batch>,
    last_write: Option<Millis>,
}

/// Call [`flush`](Self::flush) a few times a second, and [`close`](Self::close) at the end.
pub struct Recorder {
    name: String,
    waiting: Mutex<Batch>,
    output: Mutex<Output>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Recorder {
    pub fn new(state: &StateLocation) -> Self {
        let output = Output { log: ShownLog::of(state), unconfirmed: None, last_write: None };
        Self { name: secret::<8>(), waiting: Mutex::default(), output: output.into() }
    }

    /// False if there is no room for the page, so that its lists are only counted as lost.
    pub fn record(&self, page: ShownPage) -> bool {
        let mut waiting = lock(&self.waiting);
        let has_room = waiting.bytes + page.bytes() <= MOST_WAITING_BYTES;
        if has_room {
            waiting.bytes += page.bytes();
            waiting.pages.push(page);
        } else {
            page.slots.into_iter().for_each(|slot| waiting.lost.entry(slot).or_default().lost += 1);
        }
        has_room
    }

    /// Makes it known that pages may come from here, so that even a crash before the first is written is counted.
    pub fn announce(&self) {
        lock(&self.output).last_write.get_or_insert(0);
    }

    /// Once this succeeds, every page that was recorded before it is stored.
    pub fn flush(&self) -> Result<()> {
        let Output { log, unconfirmed, last_write } = &mut *lock(&self.output);
        if let Some(batch) = unconfirmed {
            log.record(&self.name, &batch.pages, &batch.lost)?;
        }
        let batch = unconfirmed.insert(std::mem::take(&mut *lock(&self.waiting)));
        if !batch.pages.is_empty() || !batch.lost.is_empty() || last_write.is_some_and(|last| now() - last > HEARTBEAT)
        {
            log.record(&self.name, &batch.pages, &batch.lost)?;
            *last_write = Some(now());
        }
        *unconfirmed = None;
        Ok(())
    }

    /// The variants that a user is to keep when `visitor` logs in as them: in each running experiment, the one that
    /// either of the two saw first, or else the visitor's. Only those are given that the user is not in already.
    pub fn arms_after_login(&self, served: &Served, visitor: &str, user: &str) -> Vec<Arm> {
        // A log that is down must not stop logins.
        self.flush().ok();
        let log = &mut lock(&self.output).log;
        let seen = [visitor, user].map(|id| log.exposures_of(id).unwrap_or_default()).concat();
        let arms = served.storefront.running().filter_map(|running| {
            let first = seen.iter().filter(|it| it.arm.experiment == running.id).min_by_key(|it| it.time);
            let arm = first.map_or_else(|| running.arm_of(served, visitor), |first| first.arm);
            (arm != running.arm_of(served, user)).then_some(arm)
        });
        arms.collect()
    }

    /// Stores what is left, and notes that nothing was lost.
    pub fn close(&self) -> Result<()> {
        if lock(&self.output).last_write.is_some() || !lock(&self.waiting).pages.is_empty() {
            self.flush()?;
            let log = &mut lock(&self.output).log;
            log.sign_off(&self.name)?;
            log.settle();
            log.close();
        }
        Ok(())
    }
}
