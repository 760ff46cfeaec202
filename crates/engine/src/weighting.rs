//! From what a user did with an item to the one number that the solver sees.

use serde::{Deserialize, Serialize};

use crate::outliers::Outliers;
use crate::pair::Pair;
use crate::settings::Settings;
use crate::time::{DAY, Millis};

/// The largest magnitude of one event's value. Beyond it, sums of squares leave the range of `f32`.
pub const MAX_VALUE: f32 = 1e12;

/// The strength of a rating at the middle of its scale.
const WEAK_LIKE: f32 = 0.25;

/// Decay stops here, so that a pair of any age is still a like or a dislike.
const LEAST_DECAY: f32 = 1e-6;

/// An event's part of its pair's total. A return counts against the item whether its quantity is 1 or -1.
#[inline]
pub fn weighted(value: f32, weight: f32) -> f32 {
    weight * if weight < 0.0 { value.abs() } else { value }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ValueKind {
    /// Repeats of a pair add up.
    Counts,
    /// The latest value of a pair stands.
    Ratings,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RatingScale {
    pub lowest: f32,
    pub highest: f32,
}

impl RatingScale {
    /// The smallest usual scale that holds both ratings.
    pub fn fitting(least: f32, most: f32) -> Option<Self> {
        let highest = [1.0, 5.0, 10.0, 100.0].into_iter().find(|&highest| most.max(-least) <= highest)?;
        Some(match least {
            ..0.0 => Self { lowest: -most.max(-least), highest: most.max(-least) },
            1.0.. if highest > 1.0 && highest < 100.0 => Self { lowest: 1.0, highest },
            0.5.. if highest == 5.0 => Self { lowest: 0.5, highest },
            _ => Self { lowest: 0.0, highest },
        })
    }

    pub fn contains(self, rating: f32) -> bool {
        (self.lowest..=self.highest).contains(&rating)
    }

    pub fn is_like(self, rating: f32) -> bool {
        self.liking(rating) > 0.0
    }

    /// From -1 at the bottom to 1 at the top, with a gap around 0 so that every rating says something.
    fn liking(self, rating: f32) -> f32 {
        let above_middle = (2.0 * rating - self.lowest - self.highest) / (self.highest - self.lowest);
        (WEAK_LIKE + (1.0 - WEAK_LIKE) * above_middle.abs()) * if above_middle < 0.0 { -1.0 } else { 1.0 }
    }
}

impl std::fmt::Display for RatingScale {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}..{}", self.lowest, self.highest)
    }
}

/// What training learned about its input, and a request needs in order to treat a history alike.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    pub values: ValueKind,
    pub rating_scale: Option<RatingScale>,
    /// Decay counts back from here, and later times are clamped to it.
    pub reference_time: Option<Millis>,
    /// The mean magnitude of strengths. Dividing by it keeps the meaning of `alpha` under any damping and decay.
    pub unit: f32,
    /// The rating that an explicit model predicts before biases and factors.
    pub mean_rating: f32,
    #[serde(default)]
    pub outliers: Outliers,
}

impl Calibration {
    /// One that leaves strengths as they are.
    pub fn new(values: ValueKind, rating_scale: Option<RatingScale>, reference_time: Option<Millis>) -> Self {
        Self { values, rating_scale, reference_time, unit: 1.0, mean_rating: 0.0, outliers: Outliers::default() }
    }
}

/// The share of weight left at `reference` of what happened at `time`.
pub fn decay(time: Millis, reference: Millis, half_life_days: f32) -> f32 {
    let age_days = reference.saturating_sub(time).max(0) as f32 / DAY as f32;
    (-age_days / half_life_days).exp2().max(LEAST_DECAY)
}

#[derive(Clone, Copy)]
pub struct Weighting<'a> {
    pub settings: &'a Settings,
    pub calibration: &'a Calibration,
}

impl Weighting<'_> {
    /// Whether the solver gets totals unchanged, strays aside.
    pub fn is_raw(self) -> bool {
        self.settings.plain || self.settings.objective.explicit
    }

    #[inline]
    fn standing(self, pair: Pair) -> f32 {
        if self.calibration.values == ValueKind::Counts { pair.standing() } else { pair.total }
    }

    /// A pair's value for the solver: positive for a like and negative for a dislike, or else the rating itself.
    #[inline]
    pub fn strength(self, pair: Pair) -> f32 {
        let total = self.standing(pair);
        let total = match self.calibration.outliers.is_stray(total) {
            false => total,
            // A stray may have swamped a like, so it is not held against the item.
            true if total < 0.0 && !self.settings.objective.explicit => 0.0,
            true => self.calibration.outliers.typical_total,
        };
        if self.is_raw() {
            return total;
        }
        let signed = self.calibration.rating_scale.map_or(total, |scale| scale.liking(total));
        if signed == 0.0 {
            return 0.0;
        }
        let freshness = match (self.calibration.reference_time, self.settings.half_life_days) {
            (Some(reference), Some(half_life)) => decay(pair.last_time, reference, half_life),
            _ => 1.0,
        };
        signed.abs().powf(self.settings.damping).copysign(signed) * freshness / self.calibration.unit
    }

    /// Whether a pair counts towards popularity and neighbours.
    #[inline]
    pub fn likes(self, pair: Pair) -> bool {
        let total = self.standing(pair);
        match self.calibration.rating_scale {
            Some(scale) if self.settings.objective.explicit || !self.settings.plain => scale.is_like(total),
            _ => total > 0.0,
        }
    }

    pub fn check_value(self, value: Option<f32>) -> Result<(), EventError> {
        match (value, self.calibration.rating_scale) {
            (Some(value), _) if !(-MAX_VALUE..=MAX_VALUE).contains(&value) => Err(EventError::TooLarge),
            (Some(value), Some(scale)) if !scale.contains(value) => Err(EventError::OffScale { value, scale }),
            (None, None) if self.settings.objective.explicit && self.settings.imported.is_some() => {
                Err(EventError::NoRating)
            }
            _ => Ok(()),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum EventError {
    #[error("a value must be a number within ±{MAX_VALUE:e}")]
    TooLarge,
    #[error("the value {value} is outside the model's rating scale, {scale}")]
    OffScale { value: f32, scale: RatingScale },
    #[error("the event needs a value, since the model came from Spark without its rating scale")]
    NoRating,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_smallest_usual_scale_is_chosen() {
        let scale = |least, most| RatingScale::fitting(least, most).map(|scale| scale.to_string());
        assert_eq!(scale(2.0, 4.0).unwrap(), "1..5");
        assert_eq!(scale(0.5, 5.0).unwrap(), "0.5..5");
        assert_eq!(scale(0.0, 10.0).unwrap(), "0..10");
        assert_eq!(scale(20.0, 80.0).unwrap(), "0..100");
        assert_eq!(scale(-1.0, 2.0).unwrap(), "-2..2");
        assert_eq!(scale(1.0, 1.0).unwrap(), "0..1");
        assert_eq!(scale(1.0, 4000.0), None);
    }

    #[test]
    fn the_middle_is_a_weak_like_and_below_it_a_dislike() {
        let scale = RatingScale { lowest: 1.0, highest: 5.0 };
        assert_eq!([1.0, 2.0, 3.0, 5.0].map(|rating| scale.liking(rating)), [-1.0, -0.625, WEAK_LIKE, 1.0]);
    }
}
