//! Searches for the settings that the user left open, one at a time, on held-out events.

mod knobs;
mod trials;

use alsike_engine::events::EventLog;
use alsike_engine::quality::Quality;
use alsike_engine::settings::{Blend, Settings, Trend};
use alsike_engine::weighting::ValueKind;

use crate::choices::Choices;
use crate::choices::USUAL_BLEND;
use crate::error::Error;
use crate::evaluate;
use crate::metrics::Estimate;
use crate::progress::Observer;
use crate::rank::Gains;
use crate::sample::{Sample, Size};
use crate::split::{Method, Split, SplitOptions};
use knobs::Knob;
pub use trials::K;
use trials::{Mode, Trials};

const HELD_OUT_SHARE: f64 = 0.15;
/// With fewer held-out users than this, a search would chase noise.
const LEAST_USERS: usize = 30;
const MOST_TUNED_EVENT_TYPES: usize = 6;

/// The settings to train with, and where they came from.
pub struct Plan {
    pub settings: Settings,
    pub tuning: Tuning,
    /// Present if order or repeats were worth a try.
    pub order: Option<Gains>,
}

pub enum Tuning {
    NotAsked,
    /// Too few users had events to hold out.
    TooLittleData,
    Done(Box<Outcome>),
}

pub struct Outcome {
    /// On the events that the settings were chosen on.
    pub quality: Quality,
    pub trials: usize,
    /// The share of users that the search used.
    pub sampled: f64,
    /// The best found for neighbours alone.
    pub blend: Blend,
    /// How much more NDCG the model has than the popular list, or less squared error than biases alone.
    pub lead: Estimate,
}

impl Tuning {
    pub fn quality(&self) -> Option<&Quality> {
        if let Self::Done(outcome) = self { Some(&outcome.quality) } else { None }
    }

    pub fn best_blend(&self) -> Blend {
        if let Self::Done(outcome) = self { outcome.blend } else { USUAL_BLEND }
    }
}

/// Searches from `start`; or, if `choices` reuse settings, only measures it.
pub(crate) fn search(
    log: &EventLog,
    whole: Size,
    choices: &Choices,
    start: Settings,
    observer: Observer,
) -> Result<Plan, Error> {
    let sample = Sample::of(log, whole, start.seed);
    let is_fixed = choices.params.is_some();
    // Few users rate on both sides of a date, and a rating model has no use for one.
    let method =
        start.objective.explicit.then(|| if log.timeline().is_some() { Method::UserTime } else { Method::Random });
    let options = SplitOptions { method, share: HELD_OUT_SHARE, seed: start.seed.wrapping_add(1), repeats: false };
    let untuned = || Ok(Plan { settings: start.clone(), tuning: Tuning::TooLittleData, order: None });
    let Some(split) = Split::new(&sample.log, options).filter(|split| split.test.users.len() >= LEAST_USERS) else {
        return untuned();
    };
    let mut on_sample = start.clone();
    if is_fixed || choices.reg.is_some() {
        on_sample.objective.reg /= sample.reg_correction(whole, &start.objective);
    }
    let mut trials = match Trials::new(&split, on_sample, observer) {
        Err(Error::NoLikes) => return untuned(),
        other => other?,
    };
    if trials.truth.wanted.len() < LEAST_USERS {
        return untuned();
    }

    let space =
        SearchSpace { choices, whole, train: &split.train, span_days: split.train.timeline().map(|it| it.span_days()) };
    let blend = if is_fixed { start.neighbours.unwrap_or(USUAL_BLEND) } else { space.search(&mut trials)? };
    let model = trials.best_model();
    let quality = evaluate::report(model, blend, &trials.truth, None, K, split.description.clone())?.quality;
    let outcome = Outcome { quality, trials: trials.count(), sampled: sample.share, blend, lead: trials.lead()? };

    let mut settings = Settings { iterations: start.iterations, ..model.settings.clone() };
    settings.objective.reg = match is_fixed || choices.reg.is_some() {
        true => start.objective.reg,
        false => settings.objective.reg * sample.reg_correction(whole, &settings.objective),
    };
    settings.check()?;
    Ok(Plan { settings, tuning: Tuning::Done(Box::new(outcome)), order: None })
}

/// Which settings are open, and the order in which they are searched.
struct SearchSpace<'a> {
    choices: &'a Choices,
    whole: Size,
    train: &'a EventLog,
    span_days: Option<f32>,
}

impl SearchSpace<'_> {
    /// The loss's own settings, in steps of `ratio`.
    fn loss(&self, ratio: f32) -> Vec<Knob> {
        let Choices { reg, alpha, reg_scaling, explicit, .. } = *self.choices;
        let knobs = [
            reg.is_none().then(|| knobs::reg(ratio)),
            (reg.is_some() && reg_scaling.is_none()).then(knobs::reg_scaling),
            (alpha.is_none() && !explicit).then(|| knobs::alpha(ratio, reg.is_none())),
            explicit.then(|| knobs::bias_reg(ratio)),
        ];
        knobs.into_iter().flatten().collect()
    }

    fn factors(&self) -> Vec<Knob> {
        let knob = || knobs::factors(self.whole.users, self.whole.items);
        self.choices.factors.is_none().then(knob).into_iter().collect()
    }

    fn recency(&self) -> Vec<Knob> {
        self.span_days
            .into_iter()
            .flat_map(|span| [knobs::trend_strength(span), knobs::trend_half_life(span)])
            .collect()
    }

    fn trend(&self) -> Vec<Knob> {
        self.recency().into_iter().chain([knobs::trend_popularity()]).collect()
    }

    /// Whether some pairs are stronger than others.
    fn has_strengths(&self) -> bool {
        let columns = &self.train.columns;
        let pairs = (0..self.train.users.len()).flat_map(|user| self.train.pairs(user));
        columns.values.iter().any(|&value| value != columns.values[0])
            || !columns.kinds.is_empty()
            || self.train.meaning.values == ValueKind::Counts && pairs.count() < self.train.len()
    }

    fn weighting(&self) -> Vec<Knob> {
        let mut counts: Vec<(usize, &String)> = self.train.meaning.kinds.iter().map(|kind| (0, kind)).collect();
        self.train.columns.kinds.iter().for_each(|&kind| counts[kind as usize].0 += 1);
        counts.sort_by_key(|&(count, _)| !count);
        // Only ratios matter, so the commonest type keeps its weight unless the user fixed another.
        let others = counts.iter().skip(usize::from(self.choices.event_weights.is_empty()));
        let open = others.filter(|(count, kind)| {
            *count > 0
                && self.train.meaning.file_kinds.contains(*kind)
                && !self.choices.event_weights.contains_key(*kind)
        });
        let damping = self.has_strengths().then(knobs::damping);
        (damping.into_iter().chain(self.span_days.map(knobs::half_life)))
            .chain(open.take(MOST_TUNED_EVENT_TYPES).map(|(_, kind)| knobs::event_weight(kind)))
            .collect()
    }

    /// Gives the best settings for neighbours alone.
    fn search(&self, trials: &mut Trials) -> Result<Blend, Error> {
        if let Some(span) = self.span_days {
            trials.climb_apart(Mode::Popular, &[knobs::popular_half_life(span)], |from, to| {
                to.popular_half_life_days = from.popular_half_life_days;
            })?;
        }
        let blend = if self.choices.explicit { self.for_ratings(trials)? } else { self.for_lists(trials)? };
        if !self.choices.explicit && self.choices.factors.is_none() && trials.lead()?.mean < 0.0 {
            // People here differ by no more than chance. One factor under a strong trend is the popular list.
            let nearly_popular = |it: &mut Settings| {
                it.trend = Trend { half_life_days: it.popular_half_life_days, strength: 3.0, popularity: 3.0 };
                (it.factors, it.neighbours) = (1, None);
            };
            trials.branch(nearly_popular, &[knobs::factors(self.whole.users, self.whole.items)])?;
        }
        Ok(blend)
    }

    fn for_ratings(&self, trials: &mut Trials) -> Result<Blend, Error> {
        trials.climb(&self.loss(2.0))?;
        if self.choices.reg.is_none() && self.choices.reg_scaling.is_none() {
            trials.branch(knobs::with_count_scaling, &[knobs::reg(1.4)])?;
        }
        trials.climb(&[knobs::item_prior()])?;
        trials.climb(&self.loss(1.4))?;
        trials.climb(&self.factors())?;
        trials.climb(&self.loss(1.15))?;
        Ok(USUAL_BLEND)
    }

    fn for_lists(&self, trials: &mut Trials) -> Result<Blend, Error> {
        // Trend goes early: it needs no fit, and it changes which fit is best.
        trials.climb(&self.recency())?;
        trials.climb(&self.loss(2.5))?;
        trials.climb(&self.weighting())?;
        trials.climb(&self.trend())?;
        trials.climb(&self.loss(1.5))?;

        let mut voting = knobs::links();
        voting.extend(self.has_strengths().then(knobs::history_power));
        voting.extend(self.span_days.map(knobs::vote_half_life));
        let mut blend = USUAL_BLEND;
        trials.climb_apart(Mode::Neighbours, &voting, |from, _| blend = from.neighbours.unwrap_or(blend))?;
        let blended =
            |settings: &mut Settings| settings.neighbours = Some(Blend { weight: USUAL_BLEND.weight, ..blend });
        trials.branch(blended, &[knobs::blend_weight()])?;

        // Factors go last, since they make every trial slower, and are worth only what they add to the blend.
        trials.climb(&self.factors())?;
        if trials.best_model().settings.factors < 64 {
            trials.climb(&self.loss(1.5))?;
        }
        trials.climb(&[knobs::sharpness(), knobs::blend_weight(), knobs::target_power(), knobs::sharpness()])?;
        trials.climb(&self.trend())?;
        trials.climb(&[knobs::blend_weight()])?;
        Ok(blend)
    }
}
