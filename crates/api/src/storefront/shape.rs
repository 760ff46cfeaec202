//! Whether a version can answer a scenario, told without loading it.

use std::collections::BTreeMap;
use std::sync::Arc;

use alsike_engine::catalog::{Column, Field, FieldType, ID_FIELD, find_field};
use alsike_engine::content::Space;
use alsike_engine::model::Lacking;
use alsike_engine::recommender::QueryError;
use alsike_engine::settings::Settings;
use alsike_engine::weighting::ValueKind;
use alsike_state::State;
use alsike_store::catalog::Listing;
use alsike_store::models::Manifest;

use super::Storefront;
use super::scenario::{Scenario, Subject};
use crate::error::Result;
use crate::live::Served;
use crate::requests::{Invalid, Kind, search};

/// What a version has that requests depend on.
#[derive(Clone)]
pub struct Shape {
    fields: Vec<Field>,
    spaces: Vec<Space>,
    /// Whether any of the spaces has an encoder.
    embeds_text: bool,
    settings: Settings,
    values: ValueKind,
}

fn blank_field(name: &str, kind: FieldType) -> Field {
    Field { name: name.into(), column: Arc::new(Column::new(kind)) }
}

impl Shape {
    /// Of a version as it was trained.
    pub(crate) fn of(manifest: &Manifest) -> Self {
        Self {
            fields: manifest.fields.iter().map(|field| blank_field(&field.name, field.kind)).collect(),
            spaces: manifest.content.iter().flat_map(|content| content.spaces.clone()).collect(),
            embeds_text: !manifest.record.encoders.is_empty(),
            settings: manifest.settings.clone(),
            values: manifest.calibration.values,
        }
    }

    /// Of a version that is being trained.
    pub(crate) fn of_new(listing: Option<&Listing>, settings: &Settings, values: ValueKind) -> Self {
        let embeddings = listing.and_then(|listing| listing.embeddings.as_deref());
        Self {
            fields: listing.map(|listing| listing.catalog.fields.clone()).unwrap_or_default(),
            spaces: embeddings.map(|embeddings| embeddings.spaces.clone()).unwrap_or_default(),
            embeds_text: listing.is_some_and(|listing| !listing.encoders.is_empty()),
            settings: settings.clone(),
            values,
        }
    }

    pub fn of_served(served: &Served) -> Self {
        let catalog = served.recommender.model().catalog.as_deref();
        Self { fields: catalog.map(|catalog| catalog.fields.clone()).unwrap_or_default(), ..Self::of(&served.manifest) }
    }

    /// With the fields that only live changes have given to items.
    pub(crate) fn with_live_fields(mut self, state: &mut State) -> Result<Self> {
        for (name, kind) in state.item_changes(0)?.into_iter().flat_map(|(_, change)| change.types) {
            if self.fields.iter().all(|field| !field.name.eq_ignore_ascii_case(&name)) {
                self.fields.push(blank_field(&name, kind));
            }
        }
        Ok(self)
    }

    fn check(&self, Scenario { request, subject, .. }: &Scenario) -> std::result::Result<(), Invalid> {
        let mut options = request.options.rules(&self.settings, self.values)?;
        options.explain = request.explain.map_or(0, |explain| explain.count());
        options.check_against(&self.fields)?;
        for name in request.options.fields.iter().flatten().filter(|name| !["*", ID_FIELD].contains(&name.as_str())) {
            let known = self.fields.iter().map(|field| field.name.as_str());
            find_field(known, name).map_err(|error| Invalid::at("fields", error))?;
        }
        let lacks_histories = self.settings.imported.is_some_and(|imported| !imported.has_histories);
        let column = request.column.as_deref();
        match (subject, &request.vector) {
            (Subject::Search | Subject::Similar(Kind::Content), _) if self.spaces.is_empty() => {
                Err(QueryError::NoEmbeddings.into())
            }
            (Subject::Search, Some(vector)) => search::space_of_vector(&self.spaces, column, vector).map(drop),
            (Subject::Search, None) if !self.embeds_text => Err(Invalid::at("text", search::NO_ENCODER)),
            (Subject::Search, None) => search::spaces_named(&self.spaces, column).map(drop),
            (Subject::Similar(Kind::Together), _) if lacks_histories => {
                Err(QueryError::Imported { asked: "the kind `together`", lacking: Lacking::Histories }.into())
            }
            (Subject::Person, _) if lacks_histories && options.explain > 0 => {
                Err(QueryError::Imported { asked: "explain", lacking: Lacking::Histories }.into())
            }
            _ => Ok(()),
        }
    }
}

/// The version in service, and those that may be named beside it.
pub struct Shapes {
    pub(crate) current: Shape,
    pub(crate) current_version: String,
    /// Or why the version cannot be served.
    pub(crate) named: BTreeMap<String, std::result::Result<Shape, String>>,
}

impl Shapes {
    /// A fill is ranked by the version of the row that it fills.
    pub(super) fn check(&self, storefront: &Storefront, scenario: &Scenario) -> std::result::Result<(), Invalid> {
        let shape = match scenario.request.model_version.as_ref().map(|version| self.named.get(version)) {
            None => &self.current,
            Some(Some(Ok(shape))) => shape,
            Some(Some(Err(reason))) => return Err(Invalid::at("model_version", reason)),
            Some(None) => return Err(Invalid::at("model_version", "was named meanwhile; try again")),
        };
        let chain = scenario.with_fills(&storefront.scenarios)?;
        shape.check(scenario)?;
        chain[1..].iter().try_for_each(|fill| shape.check(fill).map_err(|invalid| invalid.within("fill_from")))
    }
}
