//! Tries settings, redoing only the parts of the model that they change, and keeps the best.

use std::sync::Arc;

use alsike_engine::model::Model;
use alsike_engine::settings::{Settings, Trend};
use alsike_engine::sparse::Sparse;

use super::knobs::{Knob, Way};
use crate::als::{Als, Finish};
use crate::assemble::TrainingSet;
use crate::choices::USUAL_BLEND;
use crate::error::Error;
use crate::evaluate::{biases_alone, neighbours_alone};
use crate::metrics::{Estimate, Items, Truth, TruthOptions};
use crate::progress::{Observer, Progress};
use crate::split::Split;

/// The length of the lists that are scored.
pub const K: usize = 20;
const MOST_USERS: usize = 10_000;
const MOST_RATINGS: usize = 300_000;
/// A trial stops short of the final fit's iterations: by then the order of settings is clear.
const TRIAL_ITERATIONS: usize = 6;
/// A fit is looked at after this many iterations, and dropped if it has under this share of the best's NDCG then.
/// The share is low because a strong penalty makes a slow start.
const EARLY_ITERATIONS: usize = 2;
const EARLY_SHARE: f64 = 0.6;
const EARLY_USERS: usize = 1000;
/// A step is taken if it gains this many standard errors.
const LEAST_GAIN: f64 = 0.3;
const MOST_TRIALS: usize = 250;
/// No fit is started once the fits so far have cost as much as this many of the first, or as
/// `FREE_WORK`, which is a few seconds.
const FREE_WORK: f64 = 2e10;
const MOST_WORK: f64 = 60.0;

/// What is being scored.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Whole,
    Popular,
    Neighbours,
}

#[derive(Clone)]
struct Trial {
    data: Arc<TrainingSet>,
    model: Model,
    /// For each held-out user or rating; higher is better.
    scores: Vec<f64>,
    early_score: f64,
}

pub(super) struct Trials<'a> {
    split: &'a Split,
    observer: Observer<'a>,
    pub truth: Truth,
    mode: Mode,
    best: Trial,
    tried: Vec<(Mode, Settings)>,
    work_left: f64,
}

/// Whether two settings give the same factors.
fn fit_alike(a: &Settings, b: &Settings) -> bool {
    let core = |it: &Settings| Settings {
        trend: Trend::default(),
        neighbours: None,
        popular_half_life_days: None,
        ..it.clone()
    };
    core(a) == core(b)
}

/// Proportional to the arithmetic of a fit: the passes over events, and the rotations.
fn work(model: &Model, settings: &Settings) -> f64 {
    let rows = (model.users.len() + model.items.len()) as f64;
    let width = settings.factors.max(64) as f64;
    width * (5.0 * model.histories.len() as f64 + rows * width)
}

impl<'a> Trials<'a> {
    pub fn new(split: &'a Split, start: Settings, observer: Observer<'a>) -> Result<Self, Error> {
        let trial_iterations = if start.objective.explicit { start.iterations } else { TRIAL_ITERATIONS };
        let start = Settings { iterations: start.iterations.min(trial_iterations), ..start };
        let data = Arc::new(TrainingSet::new(split.train.clone(), &start));
        let (calibration, problem) = data.problem(&start)?;
        let unfitted = Settings { neighbours: None, ..start.clone() };
        let model = data.model(&unfitted, calibration, Als::new(problem, &start).into_factors(), None);

        let options = TruthOptions { repeats: false, only_likes: true, items: Items::Known };
        let mut truth = Truth::new(&model, &split.test, options).sampled(start.seed, MOST_USERS);
        truth.ratings =
            truth.ratings.iter().copied().step_by(truth.ratings.len().div_ceil(MOST_RATINGS).max(1)).collect();

        let work_left = FREE_WORK.max(MOST_WORK * work(&model, &start));
        let best = Trial { data: data.clone(), model, scores: Vec::new(), early_score: 0.0 };
        let mut trials = Self { split, observer, truth, mode: Mode::Whole, best, tried: Vec::new(), work_left };
        observer(Progress::Trial { number: 1, setting: "the starting point", best: None });
        trials.best = trials.fit(data, &start)?.ok_or(Error::Diverged)?;
        trials.tried.push((Mode::Whole, start));
        Ok(trials)
    }

    pub fn best_model(&self) -> &Model {
        &self.best.model
    }

    /// How far the best model is ahead of the popular list or, for ratings, of biases alone.
    pub fn lead(&self) -> Result<Estimate, Error> {
        let Trial { data, model, scores, .. } = &self.best;
        let rival = match model.settings.objective.explicit {
            true => self.truth.scores(&biases_alone(data, model)?, usize::MAX, K, false),
            false => {
                let current = data.model(&model.settings, model.calibration, model.factors.clone(), None);
                self.truth.scores(&current, usize::MAX, K, true)
            }
        };
        Ok(Estimate::paired(scores, &rival))
    }

    pub fn count(&self) -> usize {
        self.tried.len()
    }

    fn scores(&self, model: &Model, users: usize) -> Vec<f64> {
        self.truth.scores(model, users, K, self.mode == Mode::Popular)
    }

    fn links(&self, data: &Arc<TrainingSet>, settings: &Settings) -> Option<Arc<Sparse>> {
        let links = settings.neighbours?.links;
        let best = &self.best.model;
        let is_same =
            Arc::ptr_eq(data, &self.best.data) && best.settings.neighbours.is_some_and(|old| old.links == links);
        Some(best.neighbours.clone().filter(|_| is_same).unwrap_or_else(|| data.links(settings, links)))
    }

    /// `None` if the fit was dropped.
    fn fit(&mut self, data: Arc<TrainingSet>, settings: &Settings) -> Result<Option<Trial>, Error> {
        self.work_left -= work(&self.best.model, settings);
        let (calibration, problem) = data.problem(settings)?;
        let mut als = Als::new(problem, settings);
        let mut early_score = 0.0;
        let model = |als: &Als| data.model(settings, calibration, als.factors(), None);
        for iteration in 1..=settings.iterations {
            if als.iterate(if iteration == settings.iterations { Finish::Plain } else { Finish::Quick }).is_err() {
                return Ok(None);
            }
            if iteration == EARLY_ITERATIONS && !settings.objective.explicit {
                let mut early = model(&als);
                // Without trend or neighbours, so that it compares with fits from before those changed.
                early.trend = vec![1.0; early.items.len()].into();
                early_score = Estimate::of(self.scores(&early, EARLY_USERS).into_iter()).mean;
                if early_score < EARLY_SHARE * self.best.early_score {
                    return Ok(None);
                }
            }
        }
        let model = Model { neighbours: self.links(&data, settings), ..model(&als) };
        Ok(Some(Trial { scores: self.scores(&model, usize::MAX), data, model, early_score }))
    }

    /// `None` if the settings are not worth a score: tried before, hopeless, or past the budget.
    fn run(&mut self, name: &str, settings: Settings) -> Result<Option<Trial>, Error> {
        let attempt = (self.mode, settings);
        if self.tried.contains(&attempt) || self.tried.len() >= MOST_TRIALS {
            return Ok(None);
        }
        let settings = attempt.1.clone();
        let Trial { data, model, early_score, scores } = self.best.clone();
        let needs_fit = !fit_alike(&settings, &model.settings);
        if needs_fit && self.work_left < 0.0 && settings.factors > 1 {
            return Ok(None);
        }
        self.tried.push(attempt);
        let mean = Estimate::of(scores.into_iter()).mean;
        let best = (self.mode == Mode::Whole).then(|| if mean < 0.0 { (-mean).sqrt() } else { mean });
        (self.observer)(Progress::Trial { number: self.tried.len(), setting: name, best });

        if needs_fit {
            let is_same_log = settings.event_weights == model.settings.event_weights;
            let data = if is_same_log { data } else { Arc::new(TrainingSet::new(self.split.train.clone(), &settings)) };
            return match self.fit(data, &settings) {
                Err(Error::NoLikes) => Ok(None),
                other => other,
            };
        }
        let model = data.model(&settings, model.calibration, model.factors, self.links(&data, &settings));
        Ok(Some(Trial { scores: self.scores(&model, usize::MAX), data, model, early_score }))
    }

    fn beats(challenger: &Trial, holder: &Trial, toll: f64) -> bool {
        let gain = Estimate::paired(&challenger.scores, &holder.scores);
        let size = Estimate::of(holder.scores.iter().copied()).mean.abs();
        // Ratings improve by far smaller shares than lists do.
        let toll = if holder.model.settings.objective.explicit { toll / 10.0 } else { toll };
        gain.mean > (LEAST_GAIN * gain.error).max(toll * size)
    }

    /// Turns each knob in turn, for as long as that helps.
    pub fn climb(&mut self, knobs: &[Knob]) -> Result<(), Error> {
        for knob in knobs {
            for way in [Way::Up, Way::Down] {
                let mut has_moved = false;
                loop {
                    let mut settings = self.best.model.settings.clone();
                    let trial = match (knob.turn)(&mut settings, way) {
                        Some(()) => self.run(&knob.name, settings)?,
                        None => None,
                    };
                    let toll = (knob.toll)(&self.best.model.settings, way);
                    let Some(better) = trial.filter(|trial| Self::beats(trial, &self.best, toll)) else { break };
                    (self.best, has_moved) = (better, true);
                }
                if has_moved {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Makes a change that may not pay until `knobs` have been turned, and undoes it if it still does not.
    pub fn branch(&mut self, change: impl FnOnce(&mut Settings), knobs: &[Knob]) -> Result<(), Error> {
        let mut settings = self.best.model.settings.clone();
        change(&mut settings);
        let Some(start) = self.run(&knobs[0].name, settings)? else { return Ok(()) };
        let before = std::mem::replace(&mut self.best, start);
        self.climb(knobs)?;
        if !Self::beats(&self.best, &before, 0.0) {
            self.best = before;
        }
        Ok(())
    }

    /// Tunes a baseline by its own score. `keep` copies from its best settings to the model's.
    pub fn climb_apart(
        &mut self,
        mode: Mode,
        knobs: &[Knob],
        keep: impl FnOnce(&Settings, &mut Settings),
    ) -> Result<(), Error> {
        let mut whole = self.best.clone();
        self.mode = mode;
        if mode == Mode::Neighbours {
            self.best.model = neighbours_alone(&whole.data, &whole.model, USUAL_BLEND);
        }
        self.best.scores = self.scores(&self.best.model, usize::MAX);
        self.tried.push((mode, self.best.model.settings.clone()));
        self.climb(knobs)?;
        keep(&self.best.model.settings, &mut whole.model.settings);
        (self.mode, self.best) = (Mode::Whole, whole);
        Ok(())
    }
}
