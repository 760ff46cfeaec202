//! The parts of a model around its factors.

use std::sync::{Arc, OnceLock};

use alsike_engine::events::{EventLog, Meaning};
use alsike_engine::histories::Histories;
use alsike_engine::ids::Ids;
use alsike_engine::model::{Factors, Model};
use alsike_engine::neighbours::Walks;
use alsike_engine::settings::{Links, Settings, Trend};
use alsike_engine::sparse::Sparse;
use alsike_engine::time::Millis;
use alsike_engine::weighting::{Calibration, Weighting, decay};
use rayon::prelude::*;

use crate::als::Problem;
use crate::{Error, Observer, Progress};

/// The least that trend may multiply a score by, so that old items keep their order.
const LEAST_TREND: f64 = 1e-9;

/// Adds popularity, trend and neighbours to factors that were fitted elsewhere.
pub fn model_around(
    users: Arc<Ids>,
    items: Arc<Ids>,
    histories: Arc<Histories>,
    settings: &Settings,
    calibration: Calibration,
    factors: Arc<Factors>,
    observer: Observer,
) -> Model {
    Data::merged(users, items, histories, calibration).whole_model(settings, calibration, factors, observer)
}

/// A log with its repeats merged under one set of event weights.
pub(crate) struct Data {
    users: Arc<Ids>,
    items: Arc<Ids>,
    meaning: Meaning,
    reference_time: Option<Millis>,
    histories: Arc<Histories>,
    walks: OnceLock<Walks>,
}

impl Data {
    pub fn new(log: EventLog, settings: &Settings) -> Self {
        Self {
            users: log.users.clone(),
            items: log.items.clone(),
            meaning: log.meaning.clone(),
            reference_time: log.timeline().map(|timeline| timeline.reference),
            histories: Arc::new(Histories::from_log(log, &settings.event_weights)),
            walks: OnceLock::new(),
        }
    }

    /// The data that `model` was trained on.
    pub fn of(model: &Model) -> Self {
        Self::merged(model.users.clone(), model.items.clone(), model.histories.clone(), model.calibration)
    }

    fn merged(users: Arc<Ids>, items: Arc<Ids>, histories: Arc<Histories>, calibration: Calibration) -> Self {
        let Calibration { values, rating_scale, reference_time, .. } = calibration;
        let meaning = Meaning { values, rating_scale, kinds: Vec::new() };
        Self { users, items, meaning, reference_time, histories, walks: OnceLock::new() }
    }

    fn uncalibrated(&self) -> Calibration {
        let Meaning { values, rating_scale, .. } = self.meaning;
        Calibration { values, rating_scale, reference_time: self.reference_time, unit: 1.0, mean_rating: 0.0 }
    }

    pub fn problem(&self, settings: &Settings) -> Result<(Calibration, Problem), Error> {
        let mut calibration = self.uncalibrated();
        let strengths = |calibration: &Calibration| {
            let weighting = Weighting { settings, calibration };
            let pairs = (0..self.histories.len()).into_par_iter().map(|entry| self.histories.pair(entry));
            pairs.map(|pair| weighting.strength(pair.total, pair.last_time)).collect::<Vec<f32>>()
        };
        let mean = |values: &[f32], of: fn(f32) -> f32| {
            (values.iter().map(|&value| f64::from(of(value))).sum::<f64>() / values.len() as f64) as f32
        };
        let mut values = strengths(&calibration);
        if settings.objective.explicit {
            calibration.mean_rating = mean(&values, |rating| rating);
        } else if !values.iter().any(|&value| value > 0.0) {
            return Err(Error::NoLikes);
        } else if !settings.plain {
            calibration.unit = mean(&values, f32::abs);
            values.par_iter_mut().for_each(|value| *value /= calibration.unit);
        }
        let by_user = Sparse { pattern: self.histories.totals.pattern.clone(), values };
        Ok((calibration, Problem { by_user, items: self.items.len(), mean_rating: calibration.mean_rating }))
    }

    pub fn links(&self, settings: &Settings, links: Links) -> Arc<Sparse> {
        let weighting = Weighting { settings, calibration: &self.uncalibrated() };
        Arc::new(self.walks.get_or_init(|| Walks::new(&self.histories, weighting, self.items.len())).links(links))
    }

    /// How many users like each item, counted with decay if there is a half-life.
    fn likes(&self, settings: &Settings, half_life_days: Option<f32>) -> Vec<f64> {
        let weighting = Weighting { settings, calibration: &self.uncalibrated() };
        let decaying = self.reference_time.zip(half_life_days);
        let mut counts = vec![0.0; self.items.len()];
        for pair in (0..self.histories.len()).map(|entry| self.histories.pair(entry)) {
            let freshness = decaying.map_or(1.0, |(reference, half_life)| decay(pair.last_time, reference, half_life));
            counts[pair.item.row()] += f64::from(freshness * f32::from(weighting.likes(pair.total)));
        }
        counts
    }

    fn trend(&self, settings: &Settings) -> Arc<[f32]> {
        let Trend { half_life_days, strength, popularity } = settings.trend;
        if strength == 0.0 && popularity == 0.0 {
            return vec![1.0; self.items.len()].into();
        }
        let (recent, total) = rayon::join(|| self.likes(settings, half_life_days), || self.likes(settings, None));
        let factor = |(recent, total): (&f64, f64)| {
            ((recent + 0.5) / (total + 5.0)).powf(strength.into()) * (total + 5.0).powf(popularity.into())
        };
        share_of_largest(recent.iter().zip(total).map(factor).collect(), LEAST_TREND)
    }

    /// With the neighbours that `settings` ask for.
    pub fn whole_model(
        &self,
        settings: &Settings,
        calibration: Calibration,
        factors: Arc<Factors>,
        observer: Observer,
    ) -> Model {
        let neighbours = settings.neighbours.map(|blend| {
            observer(Progress::Neighbours);
            self.links(settings, blend.links)
        });
        self.model(settings, calibration, factors, neighbours)
    }

    pub fn model(
        &self,
        settings: &Settings,
        calibration: Calibration,
        factors: Arc<Factors>,
        neighbours: Option<Arc<Sparse>>,
    ) -> Model {
        Model {
            settings: settings.clone(),
            calibration,
            users: self.users.clone(),
            items: self.items.clone(),
            factors,
            histories: self.histories.clone(),
            popularity: share_of_largest(self.likes(settings, settings.popular_half_life_days), 0.0),
            trend: self.trend(settings),
            neighbours,
            catalog: None,
        }
    }
}

fn share_of_largest(values: Vec<f64>, least: f64) -> Arc<[f32]> {
    let largest = values.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    values.into_iter().map(|value| (value / largest).max(least) as f32).collect()
}
