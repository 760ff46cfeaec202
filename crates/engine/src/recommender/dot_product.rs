//! As much of a personal score as the dot product of two vectors can hold, for systems that know nothing else.

use super::profile::Profile;
use crate::ids::Item;
use crate::matrix::{Block, floats};
use crate::model::Model;

#[derive(Clone, Copy)]
pub struct DotProduct<'a> {
    model: &'a Model,
    /// Biases take two more coordinates: `(x, 1, mean + user bias) · (y, item bias, 1)`.
    has_biases: bool,
}

impl<'a> DotProduct<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self { model, has_biases: model.settings.objective.explicit && model.settings.imported.is_none() }
    }

    pub fn width(self) -> usize {
        self.model.settings.factors + 2 * usize::from(self.has_biases)
    }

    fn vector(self, factors: &[Block], scale: f32, biases: [f32; 2]) -> Vec<f32> {
        let scaled = floats(factors)[..self.model.settings.factors].iter().map(|value| value * scale);
        scaled.chain(biases).take(self.width()).collect()
    }

    pub fn item(self, item: Item) -> Vec<f32> {
        self.vector(self.model.lifted_factors(item), self.model.trend[item.row()], [self.model.item_bias(item), 1.0])
    }

    pub fn user(self, profile: &Profile) -> Vec<f32> {
        let (factors, bias) = profile.factors();
        self.vector(factors, 1.0, [1.0, self.model.calibration.mean_rating + bias])
    }

    /// In words, how the score differs from the product.
    pub fn differences(self) -> Vec<String> {
        let Model { settings, trend, .. } = self.model;
        let neighbours = settings.neighbours.map(|blend| {
            format!("the votes of item neighbours, which have {:.0}% of the weight, are left out", 100.0 * blend.weight)
        });
        let links = self.model.content_boost().map(|_| "the content links of new and rare items are left out".into());
        let has_trend = trend.iter().any(|&trend| trend != 1.0);
        let trend =
            has_trend.then(|| "trend is folded into the item vectors, and so also scales negative scores".into());
        let order = settings.sequence.map(|_| "the signals of what follows the latest items are left out".into());
        let ranker =
            settings.ranker.as_ref().map(|_| "the ranker, which puts the best items in order, is left out".into());
        [neighbours, links, trend, order, ranker].into_iter().flatten().collect()
    }
}
