//! What the user fixed, and sound values for the rest.

use std::collections::BTreeMap;

use alsike_engine::event_class::EventClass;
use alsike_engine::event_types::EVERY_TYPE;
use alsike_engine::events::EventLog;
use alsike_engine::settings::{Blend, Links, Objective, RegScaling, Settings};
use alsike_engine::weighting::ValueKind;

use crate::error::Error;
use crate::sample::{Sample, Size};
use crate::units;

#[derive(Clone, Debug, Default)]
pub struct Choices {
    pub plain: bool,
    pub explicit: bool,
    pub nonnegative: bool,
    pub factors: Option<usize>,
    pub iterations: Option<usize>,
    pub alpha: Option<f32>,
    pub reg: Option<f32>,
    pub reg_scaling: Option<RegScaling>,
    pub seed: Option<u64>,
    pub event_weights: BTreeMap<String, f32>,
    /// For types whose names do not say, or mislead.
    pub event_classes: BTreeMap<String, EventClass>,
    /// The types that hide an item. By default purchases do, or else the strongest type that the log has.
    pub hide_after: Option<Vec<String>>,
    /// Earlier settings, to be used in place of tuning.
    pub params: Option<Settings>,
}

pub(crate) const USUAL_BLEND: Blend = Blend {
    weight: 0.5,
    history_power: 0.0,
    half_life_days: None,
    links: Links { count: 100, source_power: 0.6, user_power: 0.6, target_power: 0.3, sharpness: 1.0 },
};

impl Choices {
    /// Fails on a value out of range, before any events are read.
    pub fn check(&self) -> Result<(), Error> {
        if self.params.as_ref().and_then(|params| params.imported).is_some_and(|imported| !imported.has_objective) {
            return Err(Error::NoObjective);
        }
        Ok(self.applied_to(self.params.clone().unwrap_or_else(|| self.usual(None))).check()?)
    }

    pub fn is_plain(&self) -> bool {
        self.params.as_ref().map_or(self.plain, |params| params.plain)
    }

    pub fn is_explicit(&self) -> bool {
        self.explicit || self.params.as_ref().is_some_and(|params| params.objective.explicit)
    }

    pub(crate) fn starting_point(&self, log: &EventLog, whole: Size) -> Result<Settings, Error> {
        let kinds: Vec<String> = log.meaning.kinds.iter().filter(|kind| !kind.is_empty()).cloned().collect();
        let hiding = self.hide_after.iter().flatten().filter(|name| !["", EVERY_TYPE].contains(&name.as_str()));
        let is_unknown = |name: &&String| !kinds.contains(name) && !self.event_classes.contains_key(*name);
        if let Some(name) = self.event_weights.keys().chain(hiding).find(is_unknown) {
            return Err(Error::UnknownEventType { name: name.clone(), known: kinds });
        }
        let mut settings = self.applied_to(self.params.clone().unwrap_or_else(|| self.usual(Some((log, whole)))));
        settings.settle_types(&log.meaning);
        let is_lost = |name: &&String| self.event_classes.get(*name).is_some_and(|class| !class.is_rating());
        if let Some(name) =
            self.hide_after.iter().flatten().find(is_lost).filter(|_| log.meaning.values == ValueKind::Ratings)
        {
            return Err(Error::NoRating(name.clone()));
        }
        if !settings.plain {
            settings.units = units::find(&Sample::of(log, whole, settings.seed).log);
        }
        settings.check()?;
        Ok(settings)
    }

    fn applied_to(&self, mut settings: Settings) -> Settings {
        let objective = &mut settings.objective;
        objective.nonnegative |= self.nonnegative;
        objective.alpha = self.alpha.unwrap_or(objective.alpha);
        objective.reg = self.reg.unwrap_or(objective.reg);
        objective.reg_scaling = self.reg_scaling.unwrap_or(objective.reg_scaling);
        settings.imported = None;
        // These are learned anew each time.
        settings.sequence = None;
        settings.ranker = None;
        settings.steps_are_baskets = false;
        settings.factors = self.factors.unwrap_or(settings.factors);
        settings.iterations = self.iterations.unwrap_or(settings.iterations);
        settings.seed = self.seed.unwrap_or(settings.seed);
        settings.event_weights.extend(self.event_weights.clone());
        settings.given_classes = self.event_classes.clone();
        settings.hide_after = self.hide_after.clone();
        settings
    }

    /// Where the search starts, and what is used when there is too little data to search.
    fn usual(&self, log: Option<(&EventLog, Size)>) -> Settings {
        let is_bare = self.plain || self.explicit;
        let (users, items, events) = log.map_or((1, 1, 1), |(_, whole)| (whole.users, whole.items, whole.events));
        let density = events as f32 / (users as f32 * items as f32);
        let reg_scaling = self.reg_scaling.unwrap_or(match is_bare || self.reg.is_some() {
            true => RegScaling::None,
            false => RegScaling::Frequency,
        });
        let span_days =
            log.filter(|_| !self.plain).and_then(|(log, _)| log.timeline()).map(|timeline| timeline.span_days());
        let factors = if self.plain { 64 } else { (users.min(items) / 4).clamp(2, 64).next_power_of_two() };
        let objective = Objective {
            explicit: self.explicit,
            nonnegative: self.nonnegative,
            // The sparser the log, the more a like has to weigh against all the pairs that never met.
            alpha: if is_bare { 10.0 } else { (1.0 / density.sqrt()).clamp(2.0, 100.0).round() },
            reg: match reg_scaling {
                RegScaling::None if self.plain && events < 1000 => 0.1,
                RegScaling::None => 10.0,
                RegScaling::Count => 0.1,
                RegScaling::Frequency => (0.12 * density.sqrt()).min(0.02),
            },
            reg_scaling,
            bias_reg: 4.0,
        };
        let plain = Settings::plain(factors, objective);
        if self.plain {
            return plain;
        }
        Settings {
            plain: false,
            iterations: 8,
            item_prior: self.explicit,
            damping: if self.explicit { 1.0 } else { 0.5 },
            popular_half_life_days: span_days.map(|span| span / 8.0),
            ..plain
        }
    }
}
