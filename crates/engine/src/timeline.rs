//! When the events of a log happened.

use crate::events::EventLog;
use crate::time::{DAY, Millis, UNDATED};

/// Quantiles of time come from at most this many events.
pub const TIME_SAMPLE: usize = 400_000;

/// The times of a log, without stray dates in the far future.
pub struct Timeline {
    sample: Vec<Millis>,
    /// The latest time.
    pub reference: Millis,
}

impl Timeline {
    /// The time before which about `share` of the events lie.
    pub fn quantile(&self, share: f64) -> Millis {
        self.sample[((self.sample.len() as f64 * share) as usize).min(self.sample.len() - 1)]
    }

    /// The length of the log, leaving out its oldest few events.
    pub fn span_days(&self) -> f32 {
        (self.reference - self.quantile(0.02)).max(1) as f32 / DAY as f32
    }
}

impl EventLog {
    /// When the events happened, or `None` if that says nothing: there are no times, or they are all the same.
    pub fn timeline(&self) -> Option<Timeline> {
        let dated = || self.columns.times.iter().copied().filter(|&time| time != UNDATED);
        let mut sample: Vec<Millis> = dated().step_by(self.len() / TIME_SAMPLE + 1).collect();
        sample.sort_unstable();
        // A time is stray if it lies farther beyond the bulk than the bulk's later half is long.
        let late = *sample.get(sample.len().saturating_sub(2 + sample.len() / 100))?;
        let limit = late + (late - sample[sample.len() / 2]).max(30 * DAY);
        sample.truncate(sample.partition_point(|&time| time <= limit));
        let reference = dated().filter(|&time| time <= limit).max()?;
        (sample[0] < reference).then_some(Timeline { sample, reference })
    }
}
