//! When the events of a log happened.

use crate::events::EventLog;
use crate::outliers::enormous_length;
use crate::time::{DAY, Millis, is_dated, position_of};

/// Quantiles of time come from at most this many events.
pub const TIME_SAMPLE: usize = 400_000;

/// A time is stray if a gap parts it from the bulk of the log. One event in this many may be, at each end.
const STRAY_RATIO: usize = 10;
/// More than one event in this many make a burst, which may follow a longer quiet spell than a few events may.
const BURST_RATIO: usize = 500;
/// The longest gap before a burst is the length of the log, and before a few events an eighth of it; or else these.
const BURST_GAP: Millis = 270 * DAY;
const FEW_GAP: Millis = 30 * DAY;

/// The times of a log, without those of wrong clocks and enormous users.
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
    /// Whether most events have a position in place of a time.
    pub fn has_positions(&self) -> bool {
        2 * self.columns.times.iter().filter(|&&time| position_of(time).is_some()).count() > self.len()
    }

    /// Tells whether a user has far more events than the rest.
    pub fn enormous_users(&self) -> impl Fn(usize) -> bool {
        let least = enormous_length(self.offsets.windows(2).map(|ends| (ends[1] - ends[0], 1)));
        move |user| self.offsets[user + 1] - self.offsets[user] >= least
    }

    /// The times of all dated events but those of enormous users.
    pub fn ordinary_times(&self) -> impl Iterator<Item = Millis> + Clone {
        let times = &self.columns.times;
        let is_enormous = self.enormous_users();
        let mut spans = Vec::new();
        let mut start = 0;
        for user in (0..self.users.len()).filter(|&user| !times.is_empty() && is_enormous(user)) {
            spans.push(&times[start..self.offsets[user]]);
            start = self.offsets[user + 1];
        }
        spans.push(&times[start..]);
        spans.into_iter().flatten().copied().filter(|&time| is_dated(time))
    }

    /// When the events happened, or `None` if that says nothing: there are no times, or they are all the same.
    pub fn timeline(&self) -> Option<Timeline> {
        if !self.meaning.has_times {
            return None;
        }
        let times = self.ordinary_times();
        let mut sample: Vec<Millis> = times.clone().step_by(self.len() / TIME_SAMPLE + 1).collect();
        sample.sort_unstable();
        let count = sample.len();
        let first = count / STRAY_RATIO;
        let last = count.checked_sub(1)?.saturating_sub(first.max(1));
        // The bulk leaves out a fifth of the events, which this makes up for.
        let length = (sample[last] - sample[first]) / 4 * 5;
        let longest_gap = |beyond: usize| match beyond > (count / BURST_RATIO).max(1) {
            true => length.max(BURST_GAP),
            false => (length / 8).max(FEW_GAP),
        };
        let gap_before = |at: usize| sample[at] - sample[at - 1];
        let start = (1..=first).rfind(|&at| gap_before(at) > longest_gap(count)).unwrap_or(0);
        let end = (last + 1..count).find(|&at| gap_before(at) > longest_gap(count - at)).unwrap_or(count);
        let limit = sample[end - 1] + longest_gap(0);
        let reference = times.filter(|&time| time <= limit).max()?;
        (sample[start] < reference).then(|| Timeline { sample: sample[start..end].to_vec(), reference })
    }
}
