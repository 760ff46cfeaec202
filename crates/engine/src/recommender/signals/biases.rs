//! The mean rating, the person's bias and the item's. Only explicit models have them.

use super::signal::{Coordinates, Signal};
use crate::ids::Item;
use crate::model::Model;
use crate::recommender::profile::Profile;

/// The person's bias is solved together with their factors, so the ALS signal explains it.
pub(super) struct Biases<'a>(&'a Profile<'a>);

impl<'a> Signal<'a> for Biases<'a> {
    fn new(profile: &'a Profile<'a>) -> Option<Self> {
        profile.model.settings.objective.explicit.then_some(Self(profile))
    }

    #[inline]
    fn score(&self, item: Item) -> f32 {
        self.0.model.item_bias(item)
    }

    fn constant(&self) -> f32 {
        self.0.model.calibration.mean_rating + self.0.factors().1
    }

    fn write_item(model: &Model, item: Item, out: &mut Coordinates) {
        if model.settings.objective.explicit {
            out.push(model.item_bias(item));
        }
    }

    fn write_query(&self, out: &mut Coordinates) {
        out.push(1.0);
    }
}
