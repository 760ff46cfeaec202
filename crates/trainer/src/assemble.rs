//! The parts of a model around its factors.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use alsike_engine::events::EventLog;
use alsike_engine::histories::Histories;
use alsike_engine::ids::Ids;
use alsike_engine::model::{Factors, Model};
use alsike_engine::outliers::Histogram;
use alsike_engine::popularity;
use alsike_engine::rp3beta::Rp3Beta;
use alsike_engine::settings::{Links, Settings, Trend};
use alsike_engine::sparse::Sparse;
use alsike_engine::weighting::{Calibration, Weighting, decay};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::als::Problem;
use crate::error::Error;
use crate::progress::{Observer, Progress};
use crate::{sequence, together};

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
) -> Result<Model, Error> {
    TrainingSet::merged(users, items, histories, calibration).whole_model(settings, calibration, factors, observer)
}

/// What the solver sees of each pair.
pub fn strengths(histories: &Histories, weighting: Weighting) -> Sparse {
    let pairs = (0..histories.len()).into_par_iter().map(|entry| histories.pair(entry));
    let values = pairs.map(|pair| weighting.strength(pair)).collect();
    Sparse { pattern: histories.totals.pattern.clone(), values }
}

/// What calibration needs to know of strengths that were taken with a unit of 1.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct StrengthSums {
    pub pairs: usize,
    signed: f64,
    magnitudes: f64,
    has_likes: bool,
}

impl StrengthSums {
    pub fn of(strengths: &[f32]) -> Self {
        let one = |&it: &f32| Self { pairs: 1, signed: it.into(), magnitudes: it.abs().into(), has_likes: it > 0.0 };
        strengths.iter().map(one).fold(Self::default(), Self::plus)
    }

    fn times(self, weight: f64) -> Self {
        Self { signed: weight * self.signed, magnitudes: weight * self.magnitudes, ..self }
    }

    pub fn plus(self, more: Self) -> Self {
        Self {
            pairs: self.pairs + more.pairs,
            signed: self.signed + more.signed,
            magnitudes: self.magnitudes + more.magnitudes,
            has_likes: self.has_likes | more.has_likes,
        }
    }

    pub fn calibrate(self, settings: &Settings, uncalibrated: Calibration) -> Result<Calibration, Error> {
        let mean = |sum: f64| (sum / self.pairs as f64) as f32;
        match settings {
            _ if settings.objective.explicit => Ok(Calibration { mean_rating: mean(self.signed), ..uncalibrated }),
            _ if !self.has_likes => Err(Error::NoLikes),
            Settings { plain: true, .. } => Ok(uncalibrated),
            _ => Ok(Calibration { unit: mean(self.magnitudes), ..uncalibrated }),
        }
    }
}

/// A log with its repeats merged under one set of event weights.
pub(crate) struct TrainingSet {
    users: Arc<Ids>,
    items: Arc<Ids>,
    /// With a unit of 1 and a mean rating of 0.
    uncalibrated: Calibration,
    histories: Arc<Histories>,
    graph: OnceLock<Rp3Beta>,
}

impl TrainingSet {
    pub fn new(log: EventLog, settings: &Settings) -> Self {
        let reference_time = log.timeline().map(|timeline| timeline.reference);
        let mut calibration = Calibration::new(log.meaning.values, log.meaning.rating_scale, reference_time);
        let users = log.users.clone();
        let items = log.items.clone();
        let histories = Arc::new(Histories::from_log(log, settings));
        calibration.outliers = Histogram::of(&histories.totals).outliers(settings);
        let mut data = Self::merged(users, items, histories, calibration);
        let mut is_ignored = vec![true; data.items.len()];
        data.ordinary_entries().for_each(|entries| {
            data.histories.totals.pattern.columns[entries].iter().for_each(|&item| is_ignored[item as usize] = false);
        });
        data.uncalibrated.outliers.ignored_items = is_ignored.into_iter().filter(|&ignored| ignored).count();
        data
    }

    /// The data that `model` was trained on.
    pub fn of(model: &Model) -> Self {
        Self::merged(model.users.clone(), model.items.clone(), model.histories.clone(), model.calibration)
    }

    fn merged(users: Arc<Ids>, items: Arc<Ids>, histories: Arc<Histories>, calibration: Calibration) -> Self {
        let uncalibrated = Calibration { unit: 1.0, mean_rating: 0.0, ..calibration };
        Self { users, items, uncalibrated, histories, graph: OnceLock::new() }
    }

    /// Where the pairs of each user lie, enormous users aside.
    fn ordinary_entries(&self) -> impl Iterator<Item = Range<usize>> {
        let entries = (0..self.users.len()).map(|user| self.histories.totals.pattern.range(user));
        entries.filter(|entries| !self.uncalibrated.outliers.is_enormous(entries.len()))
    }

    pub fn problem(&self, settings: &Settings) -> Result<(Calibration, Problem), Error> {
        let mut by_user = strengths(&self.histories, Weighting { settings, calibration: &self.uncalibrated });
        let weights = self.uncalibrated.outliers.user_weights(&by_user).into_iter().enumerate();
        let weights = weights.filter(|&(_, weight)| weight > 0.0);
        let sums = weights.map(|(user, weight)| StrengthSums::of(by_user.row(user).1).times(weight.into()));
        let calibration =
            sums.fold(StrengthSums::default(), StrengthSums::plus).calibrate(settings, self.uncalibrated)?;
        if calibration.unit != 1.0 {
            by_user.values.par_iter_mut().for_each(|value| *value /= calibration.unit);
        }
        Ok((calibration, Problem { by_user, items: self.items.len(), calibration }))
    }

    pub fn links(&self, settings: &Settings, links: Links) -> Arc<Sparse> {
        let weighting = Weighting { settings, calibration: &self.uncalibrated };
        Arc::new(self.graph.get_or_init(|| Rp3Beta::new(&self.histories, weighting, self.items.len())).links(links))
    }

    /// How many users like each item, counted with decay if there is a half-life. Where some only looked and others
    /// bought, each counts by their class, and the average one as 1.
    fn likes(&self, settings: &Settings, half_life_days: Option<f32>) -> Vec<f64> {
        let weighting = Weighting { settings, calibration: &self.uncalibrated };
        let decaying = self.uncalibrated.reference_time.zip(half_life_days);
        let mut counts = vec![0.0; self.items.len()];
        let mut dated = 0.0;
        let mut likes = 0usize;
        let mut misdated = Vec::new();
        let pairs = self.ordinary_entries().flatten().map(|entry| self.histories.pair(entry));
        pairs.filter(|&pair| weighting.likes(pair)).for_each(|pair| {
            let say = popularity::say(pair.marks);
            likes += 1;
            counts[pair.item.row()] += say
                * match decaying {
                    Some((reference, _)) if pair.last_time > reference => return misdated.push((pair.item, say)),
                    Some((reference, half_life)) => f64::from(decay(pair.last_time, reference, half_life)),
                    None => 1.0,
                };
            dated += say;
        });
        // A like from a wrong clock is of unknown age, so it counts as much as the average one.
        let freshness = counts.iter().sum::<f64>().max(f64::MIN_POSITIVE) / dated.max(f64::MIN_POSITIVE);
        misdated.iter().for_each(|(item, say)| counts[item.row()] += say * freshness);
        let mean_say = (dated + misdated.iter().map(|(_, say)| say).sum::<f64>()) / likes as f64;
        counts.iter_mut().filter(|_| likes > 0).for_each(|count| *count /= mean_say);
        counts
    }

    /// Of each item, and of one with no events.
    pub fn trend(&self, settings: &Settings) -> (Arc<[f32]>, f32) {
        let Trend { half_life_days, strength, popularity } = settings.trend;
        if strength == 0.0 && popularity == 0.0 {
            return (vec![1.0; self.items.len()].into(), 1.0);
        }
        let (recent, total) = rayon::join(|| self.likes(settings, half_life_days), || self.likes(settings, None));
        let factor = |(recent, total): (&f64, f64)| {
            ((recent + 0.5) / (total + 5.0)).powf(strength.into()) * (total + 5.0).powf(popularity.into())
        };
        let factors: Vec<f64> = recent.iter().zip(total).map(factor).collect();
        let new = (factor((&0.0, 0.0)) / largest(&factors)).clamp(LEAST_TREND, 1.0);
        (share_of_largest(factors, LEAST_TREND), new as f32)
    }

    /// With the neighbours and the order that `settings` ask for, and a measure of what goes together.
    pub fn whole_model(
        &self,
        settings: &Settings,
        calibration: Calibration,
        factors: Arc<Factors>,
        observer: Observer,
    ) -> Result<Model, Error> {
        let neighbours = settings.neighbours.map(|blend| {
            observer(Progress::Neighbours);
            self.links(settings, blend.links)
        });
        let mut model = self.model(settings, calibration, factors, neighbours);
        together::tune(&mut model);
        if settings.sequence.is_some() {
            observer(Progress::Order);
            model.sequence = Some(Arc::new(sequence::fit(&model)?));
        }
        Ok(model)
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
            trend: self.trend(settings).0,
            neighbours,
            sequence: None,
            catalog: None,
            content: None,
            fresh: Arc::default(),
        }
    }
}

fn largest(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::MIN_POSITIVE, f64::max)
}

fn share_of_largest(values: Vec<f64>, least: f64) -> Arc<[f32]> {
    let largest = largest(&values);
    values.into_iter().map(|value| (value / largest).max(least) as f32).collect()
}
