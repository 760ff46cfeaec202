//! What pages have shown, and what came of it: each scenario's results by day, and the reports of experiments.

mod daily;
mod export;
mod outcomes;
mod recorder;
mod report;
mod statistics;
mod verdict;

use std::time::Duration;

use alsike_engine::event_class::EventClass;
use alsike_engine::settings::Settings;
use alsike_engine::time::{DAY, Millis};
use alsike_state::shown::{Act, Counts, LATEST_FLUSH, ShownLog};
use alsike_state::{Deed, State, now};
use alsike_store::events::types::known_class;

pub use daily::{Day, Figures, ScenarioReport};
pub use outcomes::Outcomes;
pub use recorder::Recorder;
pub use report::{Lift, Lifts, Report, VariantReport};

use crate::deployment::Deployment;
use crate::error::Result;
use crate::storefront::Storefront;

/// How long shown lists are kept, and how much disk they may take. Counts by day outlast them.
#[derive(Clone, Copy)]
pub struct Retention {
    pub days: u32,
    pub bytes: u64,
}

/// Reads the log of shown lists, and keeps it up to date with the live state. Any number may do so at once.
pub struct Results {
    state: State,
    log: ShownLog,
    /// They say what each type of event is.
    pub settings: Settings,
    /// The most users of an experiment that a report holds in memory at a time.
    pub users_per_pass: usize,
}

fn class_of(settings: &Settings, event: &str) -> Option<EventClass> {
    let name = event.to_lowercase();
    settings.given_classes.get(&name).copied().or_else(|| known_class(&name, &settings.event_classes))
}

/// Anyone can say that they have bought something, so a browser's word counts only for clicks. Many shops send a return
/// as a purchase of a negative quantity.
fn act_of(class: Option<EventClass>, deed: Deed) -> Option<Act> {
    match (class?, deed.value.unwrap_or(1.0)) {
        (EventClass::View, _) => Some(Act::Click),
        _ if deed.is_from_browser => None,
        (EventClass::Return, _) | (EventClass::Purchase, ..0.0) => Some(Act::Refund),
        (EventClass::Purchase, count) if count > 0.0 => Some(Act::Purchase),
        _ => None,
    }
}

impl Deployment {
    pub fn results(&self) -> Result<Results> {
        let settings = self.models.manifest(&self.models.require_current()?)?.settings;
        Ok(Results { state: self.state()?, ..Results::unchecked(self, settings) })
    }
}

impl Results {
    /// For a server, whose writer is what checks that the state is the right one.
    pub fn unchecked(deployment: &Deployment, settings: Settings) -> Self {
        let location = &deployment.state_location;
        Self {
            state: State::new(location.clone()),
            log: ShownLog::of(location),
            settings,
            users_per_pass: outcomes::USERS_PER_PASS,
        }
    }

    /// Erases the pages of users who were deleted, and gives visitors' pages to the users whom they have become.
    pub fn follow_people(&mut self) -> Result<()> {
        let Some(head) = self.state.position()? else { return Ok(()) };
        self.log.follow_people(&mut self.state, &head)?;
        self.log.settle();
        Ok(())
    }

    /// Credits some more events to their lists, and says whether more are waiting. The latest are left until every
    /// replica has recorded the pages before them.
    pub fn follow(&mut self) -> Result<bool> {
        let Some(head) = self.state.position()? else { return Ok(false) };
        self.log.follow_people(&mut self.state, &head)?;
        self.follow_events(head.sequence.min((now() - LATEST_FLUSH) * 1000))
    }

    fn follow_events(&mut self, through: i64) -> Result<bool> {
        Ok(self
            .log
            .follow_events(&mut self.state, through, &|deed| act_of(class_of(&self.settings, deed.event), deed))?)
    }

    /// Credits every event that is stored now, and gives the storefront.
    fn catch_up(&mut self) -> Result<Storefront> {
        let Some(head) = self.state.position()? else { return Ok(Storefront::default()) };
        let wait = (head.sequence / 1000 + LATEST_FLUSH - now()).clamp(0, LATEST_FLUSH);
        std::thread::sleep(Duration::from_millis(wait as u64));
        self.follow_people()?;
        while self.follow_events(head.sequence)? {}
        Storefront::read(&mut self.state)
    }

    /// The sums of each scenario since it was first shown.
    pub fn totals(&mut self) -> Result<Vec<(String, Counts)>> {
        Ok(self.log.totals()?)
    }

    /// Drops some of the lists that are past `retention`, and says whether it did.
    pub fn prune_lists(&mut self, retention: Retention) -> Result<bool> {
        Ok(self.log.prune(now() - Millis::from(retention.days) * DAY, retention.bytes)?)
    }

    /// Drops the users of experiments that were deleted, or that ended longer ago than lists are kept.
    pub fn prune_exposures(&mut self, retention: Retention) -> Result<()> {
        let start = now();
        let storefront = Storefront::read(&mut self.state)?;
        let is_recent = |ended: Millis| start - ended < Millis::from(retention.days) * DAY;
        let kept = storefront.experiments.values().filter(|experiment| experiment.ended.is_none_or(is_recent));
        // One that starts meanwhile, even by a clock that is behind, is none of those that were deleted.
        Ok(self.log.retain_exposures(&Vec::from_iter(kept.map(|it| it.started)), start - DAY / 24)?)
    }

    /// Ends its connections. SQLite removes its log only with the last one.
    pub fn close(&mut self) {
        self.log.settle();
        self.log.close();
        self.state.close();
    }
}
