//! Everything that one trained version knows. Parts are shared, so that the tuner can vary one cheaply.

use std::sync::Arc;

use crate::catalog::Catalog;
use crate::histories::Histories;
use crate::ids::{Ids, Item, User};
use crate::matrix::Matrix;
use crate::settings::Settings;
use crate::simd::dot;
use crate::solver::{Equation, Gram};
use crate::sparse::Sparse;
use crate::weighting::{Calibration, Weighting};

/// The factors of all users, or of all items.
pub struct Side {
    pub factors: Matrix,
    /// Empty unless the model is explicit.
    pub biases: Vec<f32>,
}

impl Side {
    #[inline]
    pub fn bias(&self, row: usize) -> f32 {
        self.biases.get(row).copied().unwrap_or(0.0)
    }
}

/// The solver's own result, with no trend in it.
pub struct Factors {
    pub users: Side,
    pub items: Side,
    pub item_gram: Gram,
}

#[derive(Clone)]
pub struct Model {
    pub settings: Settings,
    pub calibration: Calibration,
    pub users: Arc<Ids>,
    pub items: Arc<Ids>,
    pub factors: Arc<Factors>,
    pub histories: Arc<Histories>,
    /// Each item's score in the popular list, from 0 to 1.
    pub popularity: Arc<[f32]>,
    /// What each item's positive scores are multiplied by, above 0 and at most 1.
    pub trend: Arc<[f32]>,
    /// Items by items. Present when `settings.neighbours` is.
    pub neighbours: Option<Arc<Sparse>>,
    pub catalog: Option<Arc<Catalog>>,
}

impl Model {
    pub fn weighting(&self) -> Weighting<'_> {
        Weighting { settings: &self.settings, calibration: &self.calibration }
    }

    pub fn find_user(&self, id: &str) -> Option<User> {
        self.users.find(id).map(User)
    }

    pub fn find_item(&self, id: &str) -> Option<Item> {
        self.items.find(id).map(Item)
    }

    /// The equation that training's last step solved for each user.
    pub fn user_equation(&self) -> Equation<'_> {
        Equation {
            objective: self.settings.objective,
            factors: &self.factors.items.factors,
            biases: &self.factors.items.biases,
            mean_rating: self.calibration.mean_rating,
            gram: &self.factors.item_gram,
        }
    }

    /// The rating that an explicit model predicts. An unknown user or item has no bias and no factors.
    pub fn rating(&self, user: Option<User>, item: Option<Item>) -> f32 {
        let Factors { users, items, .. } = &*self.factors;
        self.calibration.mean_rating
            + user.map_or(0.0, |user| users.bias(user.row()))
            + item.map_or(0.0, |item| items.bias(item.row()))
            + user
                .zip(item)
                .map_or(0.0, |(user, item)| dot(users.factors.row(user.row()), items.factors.row(item.row())))
    }
}
