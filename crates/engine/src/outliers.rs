//! Finds the values and users that are far beyond the rest of a log, so that no one client shapes the model.
//!
//! Sizes are counted by their power of two. Such counts add up exactly, so a cluster finds what one machine would.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::settings::Settings;
use crate::sparse::Sparse;

/// Nine users in ten, and nine totals in ten, are taken to be ordinary.
const BULK: f64 = 0.9;
/// An enormous user has 2^7 times the history of the bulk, and at least 2^11 items.
const USER_GAP: usize = 7;
const LEAST_ENORMOUS: usize = 11;
/// Stray totals lie beyond a gap of 2^10. A squared error feels them sooner, so for ratings 2^5 is enough.
const TOTAL_GAP: usize = 10;
const RATING_GAP: usize = 5;
/// A total of 2^24 times the median is stray, gap or no gap.
const ABOVE_MEDIAN: usize = 24;
/// The heavy users are the top hundredth by the sum of their strengths, and at least 20.
const HEAVY_RATIO: usize = 100;
const LEAST_HEAVY: usize = 20;
/// A dominant user has this many times the sum of the lightest heavy one, and this share of everyone's.
const DOMINANT_GAP: f64 = 32.0;
const DOMINANT_SHARE: f64 = 0.01;
const POWERS: usize = 64;

/// The default finds nothing out of the ordinary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outliers {
    /// The least magnitude of a stray total.
    pub stray_total: Option<f32>,
    /// What a stray total counts as: about the median, or the mean of ratings.
    pub typical_total: f32,
    /// The least length of an enormous history. Its user gets lists, and has no say in anyone else's.
    pub enormous_history: Option<usize>,
    /// How many items only enormous users have. Their factors are zero.
    pub ignored_items: usize,
    /// Whether a user whose strengths add up to far more than others' is scaled down.
    #[serde(default)]
    pub limits_dominant_users: bool,
}

impl Outliers {
    #[inline]
    pub fn is_stray(&self, total: f32) -> bool {
        self.stray_total.is_some_and(|least| total.abs() >= least)
    }

    #[inline]
    pub fn is_enormous(&self, history_length: usize) -> bool {
        self.enormous_history.is_some_and(|least| history_length >= least)
    }

    /// What each user's `strengths` are multiplied by where items learn from them: 0 for an enormous user, and for
    /// a dominant one what makes them merely heavy. Under a short half-life, one busy day is enough to dominate.
    pub fn user_weights(&self, strengths: &Sparse) -> Vec<f32> {
        let rows = (0..strengths.pattern.rows()).into_par_iter().map(|user| strengths.row(user).1);
        let mut weights: Vec<f32> = rows.clone().map(|row| f32::from(!self.is_enormous(row.len()))).collect();
        let heavy_users = (weights.len() / HEAVY_RATIO).max(LEAST_HEAVY);
        if !self.limits_dominant_users || weights.len() < 5 * heavy_users {
            return weights;
        }
        let sum = |(row, weight): (&[f32], &f32)| row.iter().map(|value| f64::from(weight * value.abs())).sum();
        let sums: Vec<f64> = rows.zip(&weights).map(sum).collect();
        let heavy = *sums.clone().select_nth_unstable_by(heavy_users, |a, b| b.total_cmp(a)).1;
        let dominant = (DOMINANT_GAP * heavy).max(DOMINANT_SHARE * sums.iter().sum::<f64>());
        for (weight, sum) in weights.iter_mut().zip(sums).filter(|(_, sum)| heavy > 0.0 && *sum > dominant) {
            *weight = (heavy / sum) as f32;
        }
        weights
    }
}

/// The power of two that `share` of the counts reach no higher than.
fn quantile(counts: &[usize], share: f64) -> usize {
    let wanted = share * counts.iter().sum::<usize>() as f64;
    (0..counts.len()).find(|&power| counts[..=power].iter().sum::<usize>() as f64 >= wanted).unwrap_or(0)
}

/// The least length of an enormous history, given how many users have each length.
pub fn enormous_length(lengths: impl Iterator<Item = (usize, usize)>) -> usize {
    let mut counts = [0; POWERS];
    lengths.for_each(|(length, users)| counts[length.max(1).ilog2() as usize] += users);
    1 << (quantile(&counts, BULK) + USER_GAP).max(LEAST_ENORMOUS)
}

/// Users whose histories are about equally long.
#[derive(Clone, Serialize, Deserialize)]
struct Cohort {
    users: usize,
    zeros: usize,
    /// The number and sum of their other totals, by the power of two of the magnitude. Any under 1 count as 1.
    totals: Vec<(usize, f64)>,
}

impl Default for Cohort {
    fn default() -> Self {
        Self { users: 0, zeros: 0, totals: vec![(0, 0.0); POWERS] }
    }
}

impl Cohort {
    fn add(&mut self, more: &Self) {
        self.users += more.users;
        self.zeros += more.zeros;
        self.totals.iter_mut().zip(&more.totals).for_each(|(own, more)| *own = (own.0 + more.0, own.1 + more.1));
    }
}

/// The sizes of histories and of their totals. Cohorts stay apart, so that enormous users cannot pass for the bulk.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Histogram(BTreeMap<usize, Cohort>);

impl Histogram {
    /// `totals` are users by items.
    pub fn of(totals: &Sparse) -> Self {
        let mut cohorts = BTreeMap::<usize, Cohort>::new();
        for (_, totals) in (0..totals.pattern.rows()).map(|user| totals.row(user)) {
            let cohort = cohorts.entry(1 << totals.len().max(1).ilog2()).or_default();
            cohort.users += 1;
            for &total in totals {
                let exponent = (total.abs().to_bits() >> 23) as usize;
                let (count, sum) = &mut cohort.totals[exponent.saturating_sub(127).min(POWERS - 1)];
                *count += usize::from(total != 0.0);
                *sum += f64::from(total);
                cohort.zeros += usize::from(total == 0.0);
            }
        }
        Self(cohorts)
    }

    pub fn add(&mut self, more: &Self) {
        more.0.iter().for_each(|(&length, cohort)| self.0.entry(length).or_default().add(cohort));
    }

    /// All but [`Outliers::ignored_items`], which takes the items.
    pub fn outliers(&self, settings: &Settings) -> Outliers {
        let enormous = enormous_length(self.0.iter().map(|(&length, cohort)| (length, cohort.users)));
        let mut ordinary = Cohort::default();
        self.0.range(..enormous).for_each(|(_, cohort)| ordinary.add(cohort));
        let counts: Vec<usize> = ordinary.totals.iter().map(|&(count, _)| count).collect();

        let gap = if settings.objective.explicit && !settings.plain { RATING_GAP } else { TOTAL_GAP };
        let median = quantile(&counts, 0.5);
        let mut highest = quantile(&counts, BULK);
        while let Some(next) = (highest + 1..POWERS.min(highest + gap)).find(|&power| counts[power] > 0) {
            highest = next;
        }
        let stray = (highest + gap).min(median + ABOVE_MEDIAN);
        let sane = ordinary.totals.iter().take(stray);
        let (count, sum) = sane.fold((ordinary.zeros, 0.0), |all, own| (all.0 + own.0, all.1 + own.1));
        let mean = (sum / count.max(1) as f64) as f32;
        Outliers {
            stray_total: Some((stray as f32).exp2()),
            typical_total: if settings.objective.explicit { mean } else { (median as f32).exp2() },
            enormous_history: Some(enormous),
            ignored_items: 0,
            limits_dominant_users: !settings.plain && !settings.objective.explicit,
        }
    }
}
