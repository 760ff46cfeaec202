//! What a new version's catalogue takes over from the live state and from the version in service.

use std::sync::Arc;

use alsike_engine::catalog::Catalog;
use alsike_engine::model::Model;
use alsike_state::State;
use alsike_store::catalog::Listing;
use alsike_trainer::content;
use serde::{Deserialize, Serialize};

use crate::availability::{dropped_while_hidden, hiding};
use crate::error::Result;
use crate::live::PutEmbeddings;

#[derive(Default, Serialize, Deserialize)]
pub struct Amendments {
    put: PutEmbeddings,
    /// Items that the catalogue in service hides and the new one has dropped. Their events would list them again.
    hidden: Vec<String>,
}

impl Amendments {
    /// Also adds the embeddings of put items to `listing`, which was just read.
    pub(super) fn find(
        mut listing: Option<&mut Listing>,
        in_service: Option<&Catalog>,
        state: &mut State,
    ) -> Result<Self> {
        let put = PutEmbeddings::absorb(listing.as_deref_mut(), state)?;
        let catalog = listing.as_deref().map(|listing| &*listing.catalog);
        Ok(Self { put, hidden: in_service.map(|earlier| dropped_while_hidden(earlier, catalog)).unwrap_or_default() })
    }

    /// For another process, which has read the same catalogue for itself.
    pub fn add_embeddings(&self, listing: Option<&mut Listing>) {
        self.put.add_to(listing);
    }

    /// The model with a catalogue's fields, and with the items that only its embeddings can rank.
    pub fn attach(
        &self,
        mut model: Model,
        listing: Option<&Listing>,
        observer: alsike_trainer::Observer,
    ) -> Result<Model> {
        match listing.and_then(|listing| listing.embeddings.clone()) {
            Some(embeddings) => model = content::attach(model, embeddings, observer)?,
            None => model.settings.content = None,
        }
        model.catalog = listing.map(|listing| listing.catalog.clone());
        Ok(with_hidden(model, &self.hidden))
    }
}

pub(super) fn with_hidden(mut model: Model, hidden: &[String]) -> Model {
    if !hidden.is_empty() {
        model.catalog = Some(Arc::new(hiding(model.catalog.as_deref(), &model.items, hidden)));
    }
    model
}
