//! Saved requests, and their results.

use std::sync::Arc;

use alsike_api::results::ScenarioReport;
use alsike_api::storefront::{Edit, Refusal, ScenarioRequest};
use axum::extract::State;
use serde::Serialize;
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::handler::{PathId, Reply, Shared, json};
use crate::app::App;
use crate::body::Body;
use crate::error::ApiError;
use crate::{recording, reload};

/// Returns once the change is durable, and this server has loaded every version that it names.
pub(super) async fn apply(app: &Arc<App>, edit: Edit) -> Result<(), ApiError> {
    let (edit, shapes) = app
        .chore(move |app| Ok(app.config.deployment.shapes(&edit, Some(&app.served())).map(|shapes| (edit, shapes))?))
        .await?;
    app.writer.decide(move |state| edit.apply(state, &shapes)).await??;
    app.chore(|app| Ok(reload::load_named(app))).await.ok();
    Ok(())
}

#[derive(Serialize, ToSchema)]
struct NamedScenario<'a> {
    name: &'a str,
    #[serde(flatten)]
    #[schema(ignore)]
    saved: &'a Map<String, Value>,
}

#[derive(Serialize, ToSchema)]
struct Scenarios<'a> {
    /// By name. Each has the keys that it was saved with.
    scenarios: Vec<NamedScenario<'a>>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Deleted<'a> {
    pub name: &'a str,
    /// False if there was none.
    pub deleted: bool,
}

fn reply(app: &App, name: &str) -> Reply {
    let served = app.served();
    app.memory
        .share()
        .into_json_reply(&served.storefront.scenarios.get(name).ok_or_else(|| Refusal::no_scenario(name))?.saved)
}

/// List the scenarios
#[utoipa::path(get, path = "/scenarios", tag = "Storefront", responses((status = 200, description = "All of them", body = Scenarios)))]
pub(crate) async fn list_scenarios(State(app): Shared) -> Reply {
    let served = app.served();
    let scenarios = served.storefront.scenarios.iter().map(|(name, it)| NamedScenario { name, saved: &it.saved });
    app.memory.share().into_json_reply(&Scenarios { scenarios: scenarios.collect() })
}

/// Read a scenario
#[utoipa::path(get, path = "/scenarios/{name}", tag = "Storefront", params(("name" = String, Path)), responses((status = 200, description = "As it was saved", body = Object)))]
pub(crate) async fn get_scenario(State(app): Shared, PathId(name): PathId) -> Reply {
    reply(&app, &name)
}

/// Save a request as a scenario
///
/// It is checked against the version in service. Every replica has it within a second.
#[utoipa::path(put, path = "/scenarios/{name}", tag = "Storefront", params(("name" = String, Path)), request_body = ScenarioRequest, responses((status = 200, description = "As it is saved", body = Object), (status = 409, description = "It would break an experiment or another scenario", body = ApiError)))]
pub(crate) async fn put_scenario(State(app): Shared, PathId(name): PathId, body: Body) -> Reply {
    apply(&app, Edit::save_scenario(&name, &body)?).await?;
    reply(&app, &name)
}

/// Delete a scenario
#[utoipa::path(delete, path = "/scenarios/{name}", tag = "Storefront", params(("name" = String, Path)), responses((status = 200, description = "It is gone", body = Deleted), (status = 409, description = "An experiment or another scenario needs it", body = ApiError)))]
pub(crate) async fn delete_scenario(State(app): Shared, PathId(name): PathId) -> Reply {
    let deleted = app.served().storefront.scenarios.contains_key(&name);
    apply(&app, Edit::delete_scenario(&name)).await?;
    Ok(json(&Deleted { name: &name, deleted }))
}

/// Read what a scenario has shown and earned, by day
///
/// An event is credited to the list that its `list_id` names, or else to the last that showed its user the item: within
/// an hour for a click, and a week for a purchase.
#[utoipa::path(get, path = "/scenarios/{name}/report", tag = "Storefront", params(("name" = String, Path)), responses((status = 200, description = "Its results", body = ScenarioReport)))]
pub(crate) async fn scenario_report(State(app): Shared, PathId(name): PathId) -> Reply {
    let report = app.chore(move |app| Ok(recording::results(app)?.scenario_report(&name)?)).await?;
    app.memory.share().into_json_reply(&report)
}
