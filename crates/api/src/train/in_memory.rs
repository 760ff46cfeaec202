//! Training with no model directory, and publishing such a model later.

use std::sync::Arc;

use alsike_engine::ids::User;
use alsike_state::StateLocation;
use alsike_store::catalog::{CatalogReading, Listing};
use alsike_store::models::{Absorbed, Manifest, ModelDirectory, Provenance};

use super::amendments::with_hidden;
use super::gate;
use super::import::before_stored_events;
use super::job::Job;
use super::local::Local;
use super::options::{Params, TrainOptions};
use super::pipeline::id_type;
use super::progress::Observer;
use crate::availability::dropped_while_hidden;
use crate::deployment::Deployment;
use crate::error::{Error, Result};
use crate::live::{Overlay, Served};
use crate::storefront::Shape;

/// Trains as [`Deployment::train`] does, but with no live state, and writes nothing.
///
/// If the model is clearly worse than the popular list, its manifest's `refused` says so.
pub fn train_in_memory(options: &TrainOptions, observer: Observer) -> Result<Arc<Served>> {
    if matches!(options.recipe.params, Some(Params::Current)) {
        return Err(Error::Conflict("--params current needs --models"));
    }
    let nowhere = Deployment { models: ModelDirectory::nowhere(), state_location: StateLocation::Nowhere };
    let job = Job::new(&nowhere, &options.recipe, observer)?;
    let (model, record, _) = nowhere.fit_on(&Local, &job, options)?;
    let manifest = Manifest::unsaved(&model, record);
    Ok(Overlay::new(model, manifest, &nowhere.state_location, usize::MAX).served().clone())
}

impl Deployment {
    /// Writes a model as it was trained as a new version, and puts that in service unless the gate objects.
    ///
    /// Unless it was trained with this live state, every event stored there lies over it, as over an import.
    pub fn publish(&self, served: &Served, force: bool) -> Result<Manifest> {
        let trained = served.recommender.as_trained();
        let model = trained.model();
        let record = served.manifest.record.clone();
        let incumbent = self.incumbent()?;
        let mut state = self.state_under(incumbent.as_ref().map(|it| &it.manifest))?;
        let head = state.position()?;

        let is_from_here = || self.models.manifest(&served.manifest.version).is_ok();
        let has_forgotten = || (0..model.users.len() as u32).any(|row| served.is_forgotten(User(row)));
        if has_forgotten() && !is_from_here() {
            return Err(Error::Conflict(
                "the model holds deleted users or merged visitors, which only its own live state hides; train it again",
            ));
        }
        let absorbed = match head {
            Some(head) if record.absorbed.through(&head) > head.pruned => record.absorbed.clone(),
            head => Absorbed { position: head.map(before_stored_events), events: 0, ..record.absorbed.clone() },
        };

        let listing = model.catalog.clone().map(|catalog| Listing {
            catalog,
            embeddings: model.content.as_ref().map(|content| content.embeddings.clone()),
            encoders: record.encoders.clone(),
            reading: CatalogReading::default(),
        });
        let all_items = model.catalog.as_ref().map_or(&model.items, |catalog| &catalog.ids);
        let objection = incumbent.as_ref().and_then(|incumbent| {
            gate::too_few_events(served.manifest.events(), incumbent)
                .or_else(|| gate::lost_catalog(listing.as_ref(), &model.items, incumbent))
        });
        let objection = objection.or(record.refused.clone()).or(self.broken_scenario(Shape::of(&served.manifest))?);
        let in_service = incumbent.as_ref().and_then(|it| it.catalog.as_ref());
        let hidden = in_service.map(|earlier| dropped_while_hidden(earlier, model.catalog.as_deref()));
        let record = Provenance {
            item_id_type: id_type(None, incumbent.as_ref(), record.item_id_type, all_items)?,
            absorbed,
            replaces: incumbent.map(|it| it.manifest.version),
            refused: objection.filter(|_| !force),
            ..record
        };
        let manifest = self.models.save(&with_hidden(model.clone(), &hidden.unwrap_or_default()), record)?;
        self.release(manifest, &mut state)
    }
}
