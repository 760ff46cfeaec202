//! Everything that one trained version knows. Parts are shared, so that the tuner can vary one cheaply.

use std::sync::Arc;

use crate::catalog::{Catalog, Field, UnknownField};
use crate::content::{Content, ContentBoost, FreshItems};
pub use crate::factors::{Factors, Side};
use crate::histories::Histories;
use crate::ids::{Ids, Item, User};
use crate::matrix::Block;
use crate::sequence::Sequence;
use crate::settings::{Imported, Objective, RegScaling, Settings};
use crate::simd::dot;
use crate::solver::Equation;
use crate::sparse::Sparse;
use crate::weighting::{Calibration, Weighting};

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
    /// Present when `settings.sequence` is.
    pub sequence: Option<Arc<Sequence>>,
    pub catalog: Option<Arc<Catalog>>,
    /// Present when the catalogue had embeddings. Items with no events are then among `items`, with mapped factors.
    pub content: Option<Arc<Content>>,
    /// Items changed since training. New ones have rows in `items`, `trend` and `catalog` alone.
    pub fresh: Arc<FreshItems>,
}

/// What a request needs and a model from Spark may lack.
#[derive(Debug, thiserror::Error)]
pub enum Lacking {
    #[error(
        "Spark saves no regParam, alpha or implicitPrefs; give --implicit-prefs and --reg when the model is imported or served"
    )]
    Objective,
    #[error("Spark saves no histories; import the model with --events")]
    Histories,
}

impl Model {
    pub fn weighting(&self) -> Weighting<'_> {
        Weighting { settings: &self.settings, calibration: &self.calibration }
    }

    pub fn find_user(&self, id: &str) -> Option<User> {
        self.users.find(id).map(User)
    }

    pub(crate) fn field(&self, name: &str) -> Result<&Field, UnknownField> {
        self.catalog.as_deref().ok_or_else(|| UnknownField { name: name.into(), known: Vec::new() })?.field(name)
    }

    pub fn find_item(&self, id: &str) -> Option<Item> {
        self.items.find(id).map(Item)
    }

    #[inline]
    pub fn has_events(&self, item: Item) -> bool {
        self.content.as_ref().is_none_or(|content| content.users.get(item.row()).is_some_and(|&users| users > 0))
    }

    /// The solver's factors, or for an item with no events the mapped ones.
    #[inline]
    pub fn item_factors(&self, item: Item) -> &[Block] {
        self.fresh
            .cold_start(item)
            .map_or_else(|| self.factors.items.factors.row(item.row()), |cold_start| &cold_start.factors)
    }

    #[inline]
    pub fn item_bias(&self, item: Item) -> f32 {
        self.fresh.cold_start(item).map_or_else(|| self.factors.items.bias(item.row()), |cold_start| cold_start.bias)
    }

    #[inline]
    pub fn content_boost(&self) -> Option<&ContentBoost> {
        self.content.as_ref()?.lift.as_deref()
    }

    /// The factors that a person's are multiplied by.
    #[inline]
    pub fn lifted_factors(&self, item: Item) -> &[Block] {
        let trained = || self.content_boost().map_or(&self.factors.items.factors, |lift| &lift.factors).row(item.row());
        self.fresh.cold_start(item).map_or_else(trained, |cold_start| &cold_start.lifted)
    }

    /// Every space, side by side. Empty for a model with no content.
    #[inline]
    pub fn embedding(&self, item: Item) -> &[Block] {
        let trained = || self.content.as_ref().map_or(&[][..], |content| content.embeddings.rows.row(item.row()));
        self.fresh.get(item).map_or_else(trained, |fresh| &fresh.embedding)
    }

    /// Whether a user, or a visitor, can be solved from their history.
    pub fn check_solvable(&self, user: Option<User>) -> Result<(), Lacking> {
        match (self.settings.imported, user) {
            (Some(Imported { has_objective: false, .. }), _) => Err(Lacking::Objective),
            (Some(_), Some(user)) if self.histories.of(user).len() == 0 => Err(Lacking::Histories),
            _ => Ok(()),
        }
    }

    /// The equation that training's last step solved for a user with these values.
    pub fn user_equation(&self, values: &[f32]) -> Equation<'_> {
        // The penalty is fixed here, since items that came in by their content were no rows of training.
        let objective = self.settings.objective;
        let factors = &self.factors.items.factors;
        let fitted = self.content.as_ref().map_or(factors.rows(), |content| content.scale.fitted_items);
        let fitted = fitted.saturating_sub(self.calibration.outliers.ignored_items);
        let reg = objective.penalty(objective.counted(values) as f32, fitted);
        Equation {
            objective: Objective { reg, reg_scaling: RegScaling::None, ..objective },
            factors,
            ignored_rows: 0,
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
