//! The row that a scenario would give, before it is saved.

use serde::Deserialize;
use serde_json::{Map, Value as Json};
use utoipa::ToSchema;

use super::page::{Embed, PageRequest};
use super::scenario::{Scenario, ScenarioRequest};
use super::versions::Versions;
use crate::requests::rules::params_by_name;
use crate::requests::{HistoryEntry, Id, Invalid, Param, Question};

/// A scenario, and what a page would send with it.
#[derive(Deserialize, ToSchema)]
pub struct PreviewRequest {
    /// As for `PUT /scenarios/{name}`.
    #[schema(value_type = ScenarioRequest)]
    pub scenario: Map<String, Json>,
    /// As a variant of an experiment has them: keys that replace the scenario's own.
    #[schema(value_type = Option<Object>)]
    pub overrides: Option<Map<String, Json>>,
    /// As for `/page`, like the keys that follow.
    pub user_id: Option<Id>,
    pub history: Option<Vec<HistoryEntry>>,
    pub item_ids: Option<Vec<Id>>,
    pub text: Option<String>,
    #[schema(value_type = Option<Object>)]
    #[serde(default, deserialize_with = "params_by_name")]
    pub params: Option<Vec<(String, Param)>>,
}

/// A request for a preview whose keys have been checked.
pub struct Preview {
    scenario: Scenario,
    page: PageRequest,
}

impl PreviewRequest {
    pub fn checked(self) -> Result<Preview, Invalid> {
        let Self { scenario, overrides, user_id, history, item_ids, text, params } = self;
        let scenario = Scenario::new(scenario)?.overridden(&overrides.unwrap_or_default())?;
        Ok(Preview { scenario, page: PageRequest { scenarios: Vec::new(), user_id, history, item_ids, text, params } })
    }
}

impl Preview {
    /// What `/page` would ask, outside any experiment.
    pub fn question<'a, E: From<Invalid>>(
        &'a self,
        versions: &'a Versions,
        embed: Embed<E>,
    ) -> Result<Question<'a>, E> {
        if versions.get(self.scenario.request.model_version.as_deref()).is_none() {
            let reason = "can be previewed only while it is in service, or a saved scenario or an experiment names it";
            return Err(Invalid::at("model_version", reason).into());
        }
        versions.question(&self.scenario, ("preview", &self.page), embed)
    }
}
