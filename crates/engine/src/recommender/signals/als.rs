//! Taste: the dot product `x·y` of a person's ALS factors and an item's.

use super::signal::{Coordinates, Signal};
use super::trend;
use crate::ids::Item;
use crate::matrix::Block;
use crate::model::Model;
use crate::recommender::profile::Profile;
use crate::simd::dot;
use crate::solver::RowSolver;

/// The share of the score that neighbours leave.
pub(super) fn weight(model: &Model) -> f32 {
    1.0 - model.settings.neighbours.filter(|_| model.neighbours.is_some()).map_or(0.0, |blend| blend.weight)
}

pub(super) struct AlsTaste<'a> {
    model: &'a Model,
    profile: &'a Profile<'a>,
    factors: &'a [Block],
    weight: f32,
}

impl AlsTaste<'_> {
    /// `x·y`, and what it is multiplied by.
    #[inline]
    fn product(&self, item: Item) -> (f32, f32) {
        let product = dot(self.factors, self.model.lifted_factors(item));
        (product, self.weight * trend::for_score(self.model, item, product))
    }
}

impl<'a> Signal<'a> for AlsTaste<'a> {
    fn new(profile: &'a Profile<'a>) -> Option<Self> {
        Some(Self { model: profile.model, profile, factors: profile.factors().0, weight: weight(profile.model) })
    }

    #[inline]
    fn score(&self, item: Item) -> f32 {
        let (product, multiplier) = self.product(item);
        product * multiplier
    }

    fn explain(&self, item: Item, shares: &mut [f32]) {
        let parts = self.profile.with_equation(|equation, events| {
            RowSolver::new(equation).contributions(equation, events, self.factors, self.model.lifted_factors(item))
        });
        let (_, multiplier) = self.product(item);
        shares.iter_mut().zip(parts).for_each(|(share, part)| *share += part * multiplier);
    }

    fn write_item(model: &Model, item: Item, out: &mut Coordinates) {
        out.push_scaled(trend::of(model, item), model.lifted_factors(item), model.settings.factors);
    }

    fn write_query(&self, out: &mut Coordinates) {
        out.push_scaled(self.weight, self.factors, self.model.settings.factors);
    }
}
