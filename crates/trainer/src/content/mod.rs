//! Brings items with few events or none into a model, by their embeddings.

mod lift;
mod regress;
mod tune;
mod widen;

use std::sync::Arc;

use alsike_engine::content::Embeddings;
use alsike_engine::model::Model;

pub use tune::plan;

use crate::error::Error;
use crate::progress::{Observer, Progress};
use lift::Mapped;
use regress::Regression;
use tune::{LEAST_COLD_ITEMS, USUAL};
use widen::Widened;

const LANDMARKS: usize = 2048;
const MOST_FITTED_ITEMS: usize = 40_000;

/// The model with every item of `embeddings`, which include its own. Its catalogue is left out.
pub fn attach(mut model: Model, embeddings: Arc<Embeddings>, observer: Observer) -> Result<Model, Error> {
    observer(Progress::Content);
    let settings = *model.settings.content.get_or_insert(USUAL);
    let widened = Widened::new(model, embeddings, settings.rare_users);
    let map = Regression::new(&widened, settings.sharpness, LANDMARKS, MOST_FITTED_ITEMS).solve(settings.reg)?;
    let mapped = Mapped::new(&widened, map, settings.rare_users);
    if !widened.is_lifted() {
        return Ok(mapped.unlifted(settings));
    }
    let links = lift::links(&widened, settings.rare_users);
    // The catalogue may hold far more new items than the search held out, and they meet more known ones.
    let is_measurable = widened.users.len() - widened.scale.fitted_items >= LEAST_COLD_ITEMS;
    Ok(lift::within_fair_share(if is_measurable { settings.most_boost } else { settings.boost }, |boost| {
        mapped.lifted(&links, settings, boost)
    }))
}
