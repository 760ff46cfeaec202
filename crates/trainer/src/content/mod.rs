//! Brings items with few events or none into a model, by their embeddings.

mod lift;
mod regress;
mod tune;
mod widen;

use std::sync::Arc;

use alsike_engine::content::Embeddings;
use alsike_engine::model::Model;
use alsike_engine::settings::ContentSettings;

pub use tune::plan;

use crate::{Error, Observer, Progress};
use lift::Mapped;
use regress::Regression;
use widen::Widened;

/// Where the search starts, and what is used when there is too little data to search.
const USUAL: ContentSettings =
    ContentSettings { sharpness: 2.0, reg: 0.4, link_weight: 1.0, boost: 0.6, most_boost: 0.6, rare_users: 2.0 };
/// With fewer, their share of the lists says little.
const LEAST_COLD_ITEMS: usize = 20;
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
